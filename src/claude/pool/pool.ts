import { createHash, randomUUID } from "node:crypto";
import type { Agent } from "../../core/agent.ts";
import {
  type ClaudeProcess,
  type ClaudeProcessDeps,
  type ProcessRequest,
  startClaudeProcess,
} from "../claude-process.ts";
import { stampStartFiles } from "../start/start-files.ts";
import { readWorkspaceRules, type WorkspaceRules } from "../start/workspace-rules.ts";
import { COST, costOfEnding, firstToGo, type Occupant } from "./eviction.ts";

/** How long an idle process is kept for the sake of background tasks and web servers that are still running. */
const BACKGROUND_LIMIT_MS = 12 * 3600_000;

export interface PoolDeps extends ClaudeProcessDeps {
  /** For running and warm processes together. Must be at least the number of turns that run at once. */
  maxProcesses: number;
  /** How many of those may have been started for threads that nobody has asked for yet. */
  maxSpares?: number;
  idleMs: number;
}

/** The turn that has a process. */
export interface PoolUser {
  isAsking(): boolean;
  /** Ends the turn, which is to go on when its person has answered. */
  park(): void;
}

export interface Slot {
  threadId: string;
  agent: Agent;
  audience: string;
  /** Absent once the process is to serve no further turn. */
  fingerprint?: string;
  /** Until its first turn, the state of the files that it has read at its start. */
  startFiles?: string;
  isSpare?: boolean;
  /** Absent while the process starts. */
  claude?: ClaudeProcess;
  user?: PoolUser;
  /** Absent from `acquire` until `release`. */
  idle?: { since: number; timer: NodeJS.Timeout };
  /** It ends as soon as it is released. */
  retired?: boolean;
  /** Set once a new process waits for this one's end. */
  makesWay?: PromiseWithResolvers<void>;
}

/** Keeps one process for each recent thread, up to a cap. */
export function createPool(deps: PoolDeps) {
  /** By thread, the least recently used first. */
  const slots = new Map<string, Slot>();

  /** By thread, the processes that are on their way out. The next one needs the same folder. */
  const ending = new Map<string, Promise<void>>();

  async function evict(threadId: string): Promise<void> {
    const slot = slots.get(threadId);
    slots.delete(threadId);
    clearTimeout(slot?.idle?.timer);
    if (slot?.claude) ending.set(threadId, slot.claude.dispose());
    try {
      if (slot?.claude) await ending.get(threadId)?.finally(() => ending.delete(threadId));
    } finally {
      slot?.makesWay?.resolve();
    }
  }

  const staying = () => [...slots.values()].filter(({ makesWay }) => !makesWay);
  const occupants = () => staying().map((slot) => ({ ...occupantOf(slot), slot }));
  const unused = () =>
    occupants().filter((one) => one.state === "idle" && (costOfEnding(one) ?? 0) <= COST.otherProcesses);

  /**
   * Ends one process if the pool is over its cap. A turn may choose one that is not idle, and waits for its release.
   * Other callers end only idle ones, since two early starts could otherwise wait for each other.
   */
  function makeRoom({ isForTurn }: { isForTurn: boolean }): Promise<void> | undefined {
    if (staying().length <= deps.maxProcesses) return undefined;
    const slot = firstToGo(isForTurn ? occupants() : unused())?.slot;
    if (!slot) return undefined;
    if (slot.idle) return evict(slot.threadId);
    slot.makesWay = Promise.withResolvers();
    slot.user?.park();
    return slot.makesWay.promise;
  }

  function markIdle(slot: Slot, since: number): void {
    const expire = () => {
      const isAtWork = slot.claude?.hasBackground || slot.claude?.servers.isProbing();
      const isNeeded = isAtWork && performance.now() - since < BACKGROUND_LIMIT_MS;
      return isNeeded ? markIdle(slot, since) : void evict(slot.threadId);
    };
    slot.idle = { since, timer: setTimeout(expire, deps.idleMs) };
  }

  /** Ends the matching processes: the idle ones now, the others when they are released. */
  async function retire(matches: (slot: Slot) => boolean): Promise<void> {
    const matching = [...slots.values()].filter(matches);
    for (const slot of matching) slot.retired = true;
    await Promise.all(matching.filter(({ idle }) => idle).map(({ threadId }) => evict(threadId)));
  }

  /** Files that cannot be read count as changed. */
  const stampOf = ({ agent, audience }: ProcessRequest) =>
    stampStartFiles(agent, deps.folders.ownOf(agent, audience)).catch(() => randomUUID());

  return {
    retire,
    processOf: (threadId: string) => slots.get(threadId)?.claude,

    list: () =>
      [...slots.values()].map(({ threadId, agent, audience, claude }) => ({
        threadId,
        agent,
        audience,
        hasBackground: Boolean(claude?.hasBackground),
      })),

    markStale: (threadId: string) => void delete slots.get(threadId)?.fingerprint,

    /**
     * Whether to start a thread's process ahead of its turn, or to renew one that was started so. In a full pool it
     * takes the slot of an idle process, never of one at work. A spare may never be used, so it needs more than half
     * of the slots to be idle, unless another spare is among them.
     */
    mayWarm(threadId: string, isSpare: boolean): boolean {
      const own = slots.get(threadId);
      if (own) return own.startFiles !== undefined;
      if (staying().length < deps.maxProcesses) return true;
      const idle = unused();
      const fewest = isSpare && !idle.some((one) => one.isSpare) ? Math.max(1, deps.maxProcesses / 2) : 0;
      return idle.length > fewest;
    },

    /**
     * The thread's warm process if it stands at the checkpoint and its sandbox holds, else a new one. Follow with
     * `release`. Without a `user`, it is started ahead of its turn.
     */
    async acquire(request: ProcessRequest, use: Pick<Slot, "user" | "isSpare">): Promise<ClaudeProcess | undefined> {
      const { threadId, agent, audience } = request;
      const rules = { ...readWorkspaceRules(agent), project: deps.readProjectTools(agent) };
      const slot: Slot = { ...use, threadId, agent, audience, fingerprint: fingerprintOf(request, rules) };
      const old = slots.get(threadId);
      clearTimeout(old?.idle?.timer);
      slots.delete(threadId);
      const spares = slot.isSpare ? staying().filter(({ isSpare }) => isSpare) : [];
      const surplus = spares.reverse().slice((deps.maxSpares ?? 1) - 1);
      const dropped = retire((one) => surplus.includes(one));
      slots.set(threadId, slot);

      // `old` is in no slot now, so nothing may throw before it has been taken over or ended.
      const warm = old?.fingerprint === slot.fingerprint ? old?.claude : undefined;
      const isFit = warm && (await beginTurn(warm, request).catch(() => false));
      const startFiles = old?.startFiles !== undefined || !slot.user ? await stampOf(request) : undefined;
      if (!slot.user) slot.startFiles = startFiles;
      if (isFit && old?.startFiles === startFiles) {
        slot.claude = warm;
      } else {
        await Promise.all([
          old?.claude?.dispose(),
          ending.get(threadId),
          dropped,
          makeRoom({ isForTurn: slot.user !== undefined }),
        ]);
        slot.claude = await startClaudeProcess(deps, request, rules);
      }
      return slot.claude;
    },

    async release(threadId: string, { keepWarm, usedTools }: { keepWarm: boolean; usedTools: boolean }): Promise<void> {
      const slot = slots.get(threadId);
      if (slot) slot.user = undefined;
      if (keepWarm) await slot?.claude?.workspace.endTurn({ usedTools });
      // A process that could not load its tools never tries again, so the next turn gets a new one.
      const isWhole = slot?.claude && (!slot.claude.lacksTools || slot.claude.hasBackground);
      if (!keepWarm || !isWhole || slot.retired || slot.makesWay) return evict(threadId);
      markIdle(slot, performance.now());
      // The pool can be over its cap, if a process was started while none could be ended.
      await makeRoom({ isForTurn: false });
    },
  };
}

function occupantOf({ claude, user, idle, isSpare, fingerprint }: Slot): Occupant {
  if (user && !user.isAsking()) return { state: "running" };
  return {
    isSpare,
    state: user ? "asking" : idle ? "idle" : "settling",
    isUseless: fingerprint === undefined || claude?.exitReason !== undefined,
    hasWork: claude?.hasBackground || claude?.servers.isProbing() || (user && claude?.tasks.hasSubagents()),
    hasOtherProcesses: claude?.hasOtherProcesses(),
  };
}

/** Readies a warm process for a turn. False if it cannot serve one. */
async function beginTurn(claude: ClaudeProcess, { session, isPlanning }: ProcessRequest): Promise<boolean> {
  if (claude.dependsOnPlanning && Boolean(isPlanning) !== Boolean(claude.request.isPlanning)) return false;
  return isAtCheckpoint(claude, session) && !claude.isStale() && claude.workspace.beginTurn();
}

export function isAtCheckpoint(claude: ClaudeProcess, session: { id: string; bytes: number }): boolean {
  const { exitReason, sessionId, transcript } = claude;
  // One empty session is as good as another: its id is stored only with its first checkpoint.
  const isSame = sessionId === session.id || session.bytes === 0;
  return exitReason === undefined && isSame && transcript.length === session.bytes;
}

/** Covers all that is fixed when a process starts. */
function fingerprintOf(
  { agent, audience, env, credentialKind, gateway }: ProcessRequest,
  rules: WorkspaceRules,
): string {
  return createHash("sha256")
    .update(JSON.stringify([agent, audience, env, credentialKind, gateway.remoteServers, gateway.hostSecrets, rules]))
    .digest("hex");
}
