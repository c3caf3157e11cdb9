import { existsSync, statSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { messageOf } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import type { Log } from "../core/log.ts";
import type { Db } from "../db/database.ts";
import { hasTables } from "../db/migrate.ts";
import { copyOpenDatabase } from "../db/sqlite/copy.ts";
import { findDamage, lossOf } from "../db/sqlite/damage.ts";
import { restoreAdvice } from "./backup-files.ts";
import { BACKUPS, DATABASE, stamp, USED } from "./layout.ts";

const LEAST_PAUSE_MS = 60_000;
/** However large the database and however often it is asked about, reading it takes this share of the time at most. */
const SHARE = 1 / 500;

export const SOUND: Finding = { check: "database", status: "ok", detail: "The database is sound and up to date." };
export const IN_POSTGRES: Finding = {
  ...SOUND,
  detail: "PostgreSQL answers, and is up to date. A cluster has no daily backups: run `tandem backup`.",
};

const EMPTIED: Finding = {
  check: "database",
  status: "fail",
  detail: "The PostgreSQL database no longer has Tandem's tables.",
  fix: "Stop every node, and bring the data back with `tandem restore FILE`.",
};

/** Notices a database that is emptied under a running node. An outage is no damage, and never delays the answer. */
export function createPostgresHealth({ db }: { db: Db }) {
  let finding = IN_POSTGRES;
  let reading: Promise<void> | undefined;

  async function read(): Promise<void> {
    finding = (await hasTables(db).catch(() => finding === IN_POSTGRES)) ? IN_POSTGRES : EMPTIED;
    reading = undefined;
  }

  return async function examine(isThorough = false): Promise<Finding> {
    reading ??= read();
    if (isThorough) await reading;
    return finding;
  };
}

/** Watches the SQLite file under a running daemon, whose own connection may go on from memory as if all were well. */
export function createSqliteHealth({ db, dataDir, log }: { db: Db; dataDir: string; log: Log }) {
  const file = join(dataDir, DATABASE);
  const { ino } = statSync(file);
  const isDeleted = () => statSync(file, { throwIfNoEntry: false })?.ino !== ino;
  let damage: string | undefined;
  // The start has read all of it.
  let nextAt = performance.now() + LEAST_PAUSE_MS;
  let reading: Promise<void> | undefined;
  let rescued: string | undefined;
  let rescuing: Promise<void> | undefined;

  async function read(): Promise<void> {
    const startedAt = performance.now();
    damage = await findDamage(file).catch((error) => `unreadable (${messageOf(error)})`);
    if (damage) log.error({ damage }, "the database is not sound");
    nextAt = performance.now() + Math.max((performance.now() - startedAt) / SHARE, LEAST_PAUSE_MS);
    reading = undefined;
  }

  /** The open connection is then all that is left of the data, so a copy is made through it. */
  async function rescueIfDeleted(): Promise<void> {
    // A data folder that is deleted whole is meant to go.
    if (!isDeleted() || !existsSync(join(dataDir, USED))) return;
    rescued ??= join(dataDir, BACKUPS, `rescued-${stamp()}.db`);
    const copy = rescued;
    rescuing ??= mkdir(dirname(copy), { recursive: true, mode: 0o700 })
      .then(() => copyOpenDatabase(db, copy))
      .then(
        () => log.error({ copy }, "the database's file is gone, and a copy has been made of what is open"),
        (err) => log.error({ err }, "the database's file is gone, and what is open could not be copied"),
      )
      .finally(() => {
        rescuing = undefined;
      });
    await rescuing;
  }

  /** With `isThorough` it reads the whole file first. Otherwise it answers at once, and does that now and then. */
  async function examine(isThorough = false): Promise<Finding> {
    if (!rescued) await rescueIfDeleted();
    const loss = lossOf(file) ?? (isDeleted() ? "not the file that Tandem has open" : undefined);
    if (!loss && (isThorough || performance.now() >= nextAt)) reading ??= read();
    if (isThorough) await reading;
    const fault = loss ?? damage;
    if (!fault) return SOUND;
    const fix = `Stop Tandem. ${restoreAdvice(dataDir)}`;
    return { check: "database", status: "fail", detail: `The database ${file} is ${fault}.`, fix };
  }

  return { examine, rescueIfDeleted };
}
