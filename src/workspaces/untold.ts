import { appendFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

// Notices that came while nobody was listening, as after a terminal or a crash. They wait in the agent's private
// folder, outside all that it can write, for its next turn.

const fileIn = (agentFolder: string) => join(agentFolder, "notices");

/** A notice is one line. One for an agent that has been removed is dropped. */
export function keepUntold(agentFolder: string, notice: string): void {
  if (existsSync(agentFolder)) appendFileSync(fileIn(agentFolder), `${notice}\n`);
}

export function takeUntold(agentFolder: string): string[] {
  const file = fileIn(agentFolder);
  if (!existsSync(file)) return [];
  const notices = readFileSync(file, "utf8").split("\n").filter(Boolean);
  rmSync(file);
  return notices;
}
