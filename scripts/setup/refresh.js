import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { withLock } from "../../bin/launcher/lock.js";

/** Inside the folder that is being made, so that renames never cross file systems. */
const WORK = ".setup";

/**
 * @typedef {object} Product
 * @property {string} folder
 * @property {string} record The file in `folder` that `isCurrent` goes by.
 * @property {() => boolean} isCurrent
 * @property {(staging: string) => Promise<string>} make Makes new contents under `staging`, and returns their folder.
 */

/**
 * Brings a generated folder up to date. The new contents are made aside and renamed in, so a failure leaves the old
 * ones, and a running daemon that loads a module late does not meet a half-written folder.
 * @param {Product} product
 */
export async function refresh({ folder, record, isCurrent, make }) {
  if (isCurrent()) return;
  await withLock(join(folder, WORK, "lock"), async () => {
    if (isCurrent()) return;
    const staging = join(folder, WORK, "staging");
    rmSync(staging, { recursive: true, force: true });
    mkdirSync(staging);
    try {
      swapIn(await make(staging), folder, record, join(staging, "old"));
    } finally {
      rmSync(staging, { recursive: true, force: true });
    }
  });
}

/**
 * The record goes first and comes last, so an interrupted swap never passes for current.
 * @param {string} fresh
 * @param {string} folder
 * @param {string} record
 * @param {string} discard
 */
function swapIn(fresh, folder, record, discard) {
  mkdirSync(discard);
  rmSync(join(folder, record), { force: true });
  const old = readdirSync(folder);
  for (const name of new Set([...old, ...readdirSync(fresh)])) {
    if (name === WORK || name === record) continue;
    if (old.includes(name)) renameSync(join(folder, name), join(discard, name));
    if (existsSync(join(fresh, name))) renameSync(join(fresh, name), join(folder, name));
  }
  renameSync(join(fresh, record), join(folder, record));
}
