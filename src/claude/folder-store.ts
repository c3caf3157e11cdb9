import { renameSync } from "node:fs";
import { chmod, lstat, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Agent } from "../core/agent.ts";
import { hasCode, TandemError } from "../core/errors.ts";
import type { FolderStore, StoredFolder } from "../core/ports/agent-folders.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import type { Folders } from "./folders.ts";

const IN_USE = "The agent is at work in that folder. Stop it or wait for its turn to end, and close its terminals.";

export interface FolderStoreDeps {
  folders: Pick<Folders, "agentsRoot" | "nameOf" | "makeTemporary">;
  runner: Pick<TurnRunner, "processes" | "retire">;
  /** Those on this machine. */
  terminals: { agents(): Agent[] };
}

export function createFolderStore({ folders, runner, terminals }: FolderStoreDeps): FolderStore {
  const { agentsRoot, nameOf: idOf } = folders;
  const ids = async () => (await entriesOf(agentsRoot)).filter((entry) => entry.isDirectory()).map(({ name }) => name);

  async function describe(id: string): Promise<StoredFolder> {
    const path = join(agentsRoot, id);
    return { id, path, bytes: await sizeOf(path), hasGit: (await entriesOf(join(path, "git"))).length > 0 };
  }

  const userOf = (id: string) =>
    [...terminals.agents(), ...runner.processes().map(({ agent }) => agent)].find(
      ({ definitionId }) => idOf(definitionId) === id,
    );

  return {
    idOf,
    list: async () => Array.fromAsync(await ids(), describe),

    async remove(id) {
      if (!(await ids()).includes(id)) return [];
      const folder = await describe(id);
      const definitionId = userOf(id)?.definitionId;
      if (definitionId !== undefined) await runner.retire({ definitionId });
      const aside = await folders.makeTemporary();
      try {
        // A process could swap a folder for a link while it is being emptied, and so have the owner's files removed.
        // Nothing is awaited between the check and the move, so none can start in between.
        if (userOf(id)) throw new TandemError("conflict", IN_USE);
        renameSync(folder.path, join(aside, id));
        await makeWritable(aside);
      } finally {
        await rm(aside, { recursive: true, force: true });
      }
      return [folder];
    },
  };
}

/** A working agent's files come and go, and it may have made some unreadable. */
const unlessGone = (error: unknown) =>
  hasCode(error, "ENOENT", "ENOTDIR", "EACCES", "ENAMETOOLONG") ? undefined : Promise.reject(error);

async function entriesOf(folder: string) {
  return (await readdir(folder, { withFileTypes: true }).catch(unlessGone)) ?? [];
}

/** Links are not followed. */
async function sizeOf(folder: string): Promise<number> {
  const entries = await entriesOf(folder);
  const files = entries.filter((entry) => entry.isFile());
  const stats = await Promise.all(files.map(({ name }) => lstat(join(folder, name)).catch(unlessGone)));
  let bytes = stats.reduce((sum, stat) => sum + (stat?.size ?? 0), 0);
  for (const entry of entries) if (entry.isDirectory()) bytes += await sizeOf(join(folder, entry.name));
  return bytes;
}

/** Go's module cache, for one, is made of read-only folders. */
async function makeWritable(folder: string): Promise<void> {
  await chmod(folder, 0o700).catch(unlessGone);
  for (const entry of await entriesOf(folder)) if (entry.isDirectory()) await makeWritable(join(folder, entry.name));
}
