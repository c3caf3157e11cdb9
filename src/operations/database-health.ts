import { statSync } from "node:fs";
import { join } from "node:path";
import { findDamage, lossOf } from "../db/damage.ts";
import { messageOf } from "../model/errors.ts";
import type { Finding } from "../model/finding.ts";
import type { Log } from "../model/log.ts";
import { restoreAdvice } from "./backup-files.ts";
import { DATABASE } from "./layout.ts";

const LEAST_PAUSE_MS = 60_000;
/** However large the database and however often it is asked about, reading it takes this share of the time at most. */
const SHARE = 1 / 500;

export const SOUND: Finding = { check: "database", status: "ok", detail: "The database is sound and up to date." };
export const IN_POSTGRES: Finding = {
  ...SOUND,
  detail: "PostgreSQL answers, and is up to date. Tandem makes no backups of it: use pg_dump.",
};

/** Watches the SQLite file under a running daemon, whose own connection may go on from memory as if all were well. */
export function createDatabaseHealth({ dataDir, log }: { dataDir: string; log: Log }) {
  const file = join(dataDir, DATABASE);
  const { ino } = statSync(file);
  let damage: string | undefined;
  // The start has read all of it.
  let nextAt = performance.now() + LEAST_PAUSE_MS;
  let reading: Promise<void> | undefined;

  async function read(): Promise<void> {
    const startedAt = performance.now();
    damage = await findDamage(file).catch((error) => `unreadable (${messageOf(error)})`);
    if (damage) log.error({ damage }, "the database is not sound");
    nextAt = performance.now() + Math.max((performance.now() - startedAt) / SHARE, LEAST_PAUSE_MS);
    reading = undefined;
  }

  /** With `isThorough` it reads the whole file first. Otherwise it answers at once, and does that now and then. */
  return async function examine(isThorough = false): Promise<Finding> {
    const loss = lossOf(file) ?? (statSync(file).ino === ino ? undefined : "not the file that Tandem has open");
    if (!loss && (isThorough || performance.now() >= nextAt)) reading ??= read();
    if (isThorough) await reading;
    const fault = loss ?? damage;
    if (!fault) return SOUND;
    const fix = `Stop Tandem. ${restoreAdvice(dataDir)}`;
    return { check: "database", status: "fail", detail: `The database ${file} is ${fault}.`, fix };
  };
}
