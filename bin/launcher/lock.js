import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { say } from "./report.js";

const RENEW_MS = 5_000;
/** Process ids are reused, so a claim also lapses when nobody renews it. */
const LAPSE_MS = 120_000;

/**
 * Runs `work` in one process at a time. A holder that dies, however it dies, does not block the next.
 *
 * Each process claims with a file named after its id, then looks for other claims and withdraws if it sees one.
 * Of two that overlap, the later always sees the earlier, and no lock ever has to be taken over.
 * @template T
 * @param {string} folder
 * @param {() => Promise<T>} work
 */
export async function withLock(folder, work) {
  const own = String(process.pid);
  const claim = () => writeFileSync(join(folder, own), own);
  const withdraw = () => rmSync(join(folder, own), { force: true });
  mkdirSync(folder, { recursive: true });
  for (let tries = 1; ; tries++) {
    claim();
    const rival = readdirSync(folder).find((name) => name !== own && isLiveClaim(folder, name));
    if (!rival) break;
    withdraw();
    if (tries === 10) say(`Waiting for process ${rival}, which is setting up too.`);
    await sleep(50 + Math.random() * 100);
  }
  const renewal = setInterval(claim, RENEW_MS);
  try {
    return await work();
  } finally {
    clearInterval(renewal);
    withdraw();
  }
}

/**
 * @param {string} folder
 * @param {string} name
 */
function isLiveClaim(folder, name) {
  const stats = statSync(join(folder, name), { throwIfNoEntry: false });
  if (!stats || Date.now() - stats.mtimeMs > LAPSE_MS) return false;
  try {
    return process.kill(Number(name), 0);
  } catch (error) {
    // Another user's process cannot be signalled, but it is there.
    return /** @type {NodeJS.ErrnoException} */ (error).code === "EPERM";
  }
}
