import { MEMORY_FOLDER } from "../core/ports/memory.ts";
import { listed } from "../workspaces/notices.ts";
import type { Synced } from "./sync-part.ts";

/** These are made again when they are missing. */
const CACHES = [".cache", ".npm"];

/** Each has the limit to itself, so that a large workspace does not keep the memory from following. */
export const PARTS = {
  memory: { root: "home", label: "memory", includes: (name: string) => name === MEMORY_FOLDER },
  home: { root: "home", label: "home folder", includes: (name: string) => ![MEMORY_FOLDER, ...CACHES].includes(name) },
  workspace: { root: "workspace", label: "private workspace", includes: () => true },
};
export type Part = keyof typeof PARTS;
export const ALL = Object.keys(PARTS) as Part[];

export function noticesOf(label: string, { conflicts, isRestored, unread }: Synced): string[] {
  const why = isRestored
    ? "differ from the backup that was restored. The backup's"
    : "were changed on two nodes at once. The later";
  return [
    conflicts.length > 0 &&
      `Files in the agent's ${label} ${why} version of each has its name, and the other is kept beside it: ${listed(conflicts)}.`,
    unread.length > 0 &&
      `These in the agent's ${label} stay on this node, since they cannot be read, have a name that cannot be stored, or have a hard link elsewhere: ${listed(unread)}.`,
  ].filter((text) => text !== false);
}
