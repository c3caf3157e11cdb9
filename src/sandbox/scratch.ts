import { lstatSync, mkdirSync, mkdtempSync, readdirSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { hasCode } from "../core/errors.ts";
import { refusal } from "./access.ts";

/** A private folder for one sandbox. Its path is short, since a socket's may have about 100 bytes. */
export interface Scratch extends AsyncDisposable {
  path: string;
}

/** Makes the folder, and removes those that a killed daemon left. */
export async function createScratch(): Promise<Scratch> {
  const parent = privateParent();
  const stale = readdirSync(parent).filter((name) => !isRunning(Number.parseInt(name, 10)));
  await Promise.allSettled(stale.map((name) => remove(join(parent, name))));
  const path = mkdtempSync(join(parent, `${process.pid}-`));
  return { path, [Symbol.asyncDispose]: () => remove(path) };
}

const remove = (path: string) => rm(path, { recursive: true, force: true, maxRetries: 3 });

/** Holds the folders of all this user's sandboxes. */
export const scratchParent = () => join(realpathSync("/tmp"), `tandem-sandboxes-${process.getuid?.()}`);

function privateParent(): string {
  const parent = scratchParent();
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  const stats = lstatSync(parent);
  if (!stats.isDirectory() || stats.uid !== process.getuid?.() || stats.mode & 0o077) {
    throw refusal(`${parent} is not a private folder of this user, so sockets are not safe in it. Remove it.`);
  }
  return parent;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !hasCode(error, "ESRCH");
  }
}
