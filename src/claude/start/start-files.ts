import { lstat } from "node:fs/promises";
import { join } from "node:path";
import type { Agent } from "../../core/agent.ts";
import { EXTENSION_KINDS } from "../../core/extensions.ts";
import { entriesOf } from "../../core/files.ts";
import { MEMORY_FOLDER, MEMORY_INDEX } from "../../core/ports/memory.ts";
import type { PrivateFolders } from "../../core/ports/sandbox.ts";

/** Of each folder. The upper levels come first, and hold what the CLI lists. */
const MOST_ENTRIES = 200;

/**
 * The CLI reads its memory, its instructions, its skills and the state of git once, as it starts. This changes when one
 * of those does, so that a process which was started ahead can be told from one that would start now.
 */
export async function stampStartFiles(agent: Agent, own: Pick<PrivateFolders, "home" | "workspace">): Promise<string> {
  const workspace = agent.workspace ?? own.workspace;
  const folders = [join(workspace, ".claude"), ...EXTENSION_KINDS.flatMap((kind) => agent[kind] ?? [])];
  const markdown = (await entriesOf(workspace)).map(({ name }) => name).filter((name) => name.endsWith(".md"));
  const likelyFirst = markdown.sort((one, other) => Number(isUpperCase(other)) - Number(isUpperCase(one)));
  const paths = [
    join(own.home, MEMORY_FOLDER, MEMORY_INDEX),
    ...[...likelyFirst.slice(0, MOST_ENTRIES), ".git/HEAD", ".git/logs/HEAD"].map((name) => join(workspace, name)),
    ...(await Promise.all(folders.map(pathsBelow))).flat(),
  ];
  const stats = await Promise.all(paths.map((path) => lstat(path).catch(() => undefined)));
  return stats.flatMap((stat, at) => (stat && !stat.isDirectory() ? [paths[at], stat.ctimeMs, stat.size] : [])).join();
}

/** Such as `CLAUDE.md`, `CLAUDE.local.md` and `AGENTS.md`. */
const isUpperCase = (name: string) => /^[A-Z]+\./.test(name);

async function pathsBelow(top: string): Promise<string[]> {
  const [paths, folders] = [[] as string[], [top]];
  for (const folder of folders) {
    for (const entry of (await entriesOf(folder)).slice(0, MOST_ENTRIES - paths.length)) {
      paths.push(join(folder, entry.name));
      if (entry.isDirectory()) folders.push(join(folder, entry.name));
    }
    if (paths.length === MOST_ENTRIES) break;
  }
  return paths;
}
