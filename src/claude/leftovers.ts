import { constants, existsSync, renameSync } from "node:fs";
import { open, realpath, rm, unlink } from "node:fs/promises";
import { join } from "node:path";
import { ignoring } from "../core/errors.ts";
import { entriesOf, insideHeld, isInboxCopy, unlessGone } from "../core/files.ts";
import type { Folders } from "./folders.ts";

/** Where each start of the CLI leaves logs in its home folder, on Linux and on macOS. `*` is any folder. */
const LOG_FOLDERS = [".cache", "Library/Caches"].map((cache) => `${cache}/claude-cli-nodejs/*/*`.split("/"));
const LOG_NAME = /^(\d{4}-\d\d-\d\dT\d\d)-\d\d-\d\d-\d+Z\.(jsonl|txt)$/;
const LOG_KEPT_MS = 24 * 3600_000;

/** Empties the inboxes of the threads that have no process, and the CLI's logs once they are a day old. */
export async function clearLeftovers(folders: Folders, isInUse: (threadId: string) => boolean): Promise<void> {
  for (const { name: threadId } of await entriesOf(folders.inboxRoot)) {
    const hasProcess = () => isInUse(threadId) || existsSync(folders.sessionOf(threadId));
    const inbox = join(folders.inboxRoot, threadId);
    const copies = hasProcess() ? [] : (await entriesOf(inbox)).filter(({ name }) => isInboxCopy(name));
    if (copies.length === 0) continue;
    const aside = await folders.makeTemporary();
    try {
      // A start makes the session's folder first. Nothing is awaited between the check and the moves.
      for (const { name } of hasProcess() ? [] : copies) renameSync(join(inbox, name), join(aside, name));
    } catch (error) {
      unlessGone(error);
    }
    await rm(aside, { recursive: true, force: true });
  }

  const before = new Date(Date.now() - LOG_KEPT_MS).toISOString();
  for (const home of [
    ["*", "home"],
    ["*", "people", "*", "home"],
  ])
    for (const logs of LOG_FOLDERS) {
      const root = await realpath(folders.agentsRoot).catch(unlessGone);
      if (root) await removeLogs(root, { path: root, flags: constants.O_RDONLY }, [...home, ...logs], before);
    }
}

/** An agent may be at work in its home, and can put a link anywhere in it. So each folder is held, and no link followed. */
async function removeLogs(realPath: string, at: { path: string; flags: number }, steps: string[], before: string) {
  await using folder = await open(at.path, at.flags | constants.O_DIRECTORY)
    .catch(ignoring("ELOOP"))
    .catch(unlessGone);
  if (!folder) return;
  const inside = insideHeld(folder, realPath);
  const [step, ...rest] = steps;
  const names = step && step !== "*" ? [step] : (await entriesOf(inside.path)).map(({ name }) => name);
  for (const name of names) {
    const path = `${inside.path}/${name}`;
    if (step) await removeLogs(join(realPath, name), { ...inside, path }, rest, before);
    else if ((LOG_NAME.exec(name)?.[1] ?? before) < before)
      await unlink(path).catch(ignoring("EISDIR", "EPERM")).catch(unlessGone);
  }
}
