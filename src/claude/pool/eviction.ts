/** What a process is doing, as far as that decides whether it can make way for another. */
export interface Occupant {
  /** `asking`: its turn waits for a person. `settling`: it is about to be idle. */
  state: "running" | "asking" | "settling" | "idle";
  isSpare?: boolean;
  /** It has ended, or could serve no further turn. */
  isUseless?: boolean;
  /** Background commands, web servers or subagents. */
  hasWork?: boolean;
  /** Programs that Claude does not keep track of, such as a server that is still starting. */
  hasOtherProcesses?: boolean;
}

/** What is lost with a process: nothing, a quick start, a turn's last step, or work. */
export const COST = { spare: 0, useless: 1, idle: 2, otherProcesses: 3, asking: 4, work: 5, askingWithWork: 6 };

/** Undefined for one that must stay. */
export function costOfEnding({ state, isSpare, isUseless, hasWork, hasOtherProcesses }: Occupant): number | undefined {
  if (state === "running") return undefined;
  if (state === "asking") return hasWork ? COST.askingWithWork : COST.asking;
  if (hasWork) return COST.work;
  if (isSpare) return COST.spare;
  if (isUseless) return COST.useless;
  return hasOtherProcesses ? COST.otherProcesses : COST.idle;
}

/** The process to end when another is needed. `all` has the least recently used first. */
export function firstToGo<One extends Occupant>(all: One[]): One | undefined {
  const costs = all.map((one) => costOfEnding(one) ?? Infinity);
  const least = Math.min(...costs);
  return least < Infinity ? all[costs.indexOf(least)] : undefined;
}
