import { mkdir, readdir, rename, rm, stat, statfs } from "node:fs/promises";
import { join } from "node:path";
import { diskFull, isDiskFull, messageOf } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import { readSettings } from "../db/settings.ts";
import type { Basics } from "../queue/lanes.ts";
import { requireBackupFolder, saveArchive } from "./backup-files.ts";
import { BACKUPS, DATABASE, stamp } from "./layout.ts";

/** The number gives their order, whatever the clock said. */
const NAME = /^daily-(\d+)-(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z\.(?:tar\.gz|db)$/;
const UNFINISHED = "daily.partial";
const RETRY_MS = 3600_000;
/** A backup leaves this much of the disk free: a twentieth, within these bounds. */
const RESERVE_BYTES = { least: 50 * 2 ** 20, most: 2 * 2 ** 30 };
const ROOM_CHECK_BYTES = 4 * 2 ** 20;

const DAY_MS = 24 * 3600_000;
/** A clock that is put right by less than this causes no second backup. */
const SLACK_MS = DAY_MS / 2;

export interface DailyBackupsDeps extends Basics<"db" | "log"> {
  dataDir: string;
  version: string;
}

/** Backs the data folder up once a day, into itself. Older backups go only when a new one is whole and sound. */
export function createDailyBackups({ db, log, dataDir, version }: DailyBackupsDeps) {
  const folder = join(dataDir, BACKUPS);
  const partial = join(folder, UNFINISHED);
  const stopping = new AbortController();
  let failure: { cause: string; at: number } | undefined;

  async function list() {
    const names = await readdir(folder).catch(() => []);
    const dailies = names.flatMap((name) => {
      const [, number, year, month, day, ...time] = NAME.exec(name) ?? [];
      return number
        ? { name, number: Number(number), at: Date.parse(`${year}-${month}-${day}T${time.join(":")}Z`) }
        : [];
    });
    return dailies.sort((one, other) => one.number - other.number);
  }

  /** The database is copied in the data folder first, and a linked `backups` may be on another disk. */
  async function requireRoom(bytes: number): Promise<void> {
    for (const { bavail, blocks, bsize } of [await statfs(dataDir), await statfs(folder)]) {
      const reserve = Math.min(Math.max((blocks * bsize) / 20, RESERVE_BYTES.least), RESERVE_BYTES.most);
      if (bavail * bsize - bytes < reserve) throw diskFull();
    }
  }

  /** Without room for the workspaces, the database alone is better than nothing. */
  async function make(file: string): Promise<void> {
    const { copyChecked, createBackup } = await import("./backup.ts");
    await mkdir(requireBackupFolder(dataDir), { recursive: true, mode: 0o700 });
    // What a crash left behind.
    for (const name of await readdir(folder)) if (name.startsWith(UNFINISHED)) await rm(join(folder, name));
    await requireRoom((await stat(join(dataDir, DATABASE))).size);
    let checkedAt = -Infinity;
    async function onProgress(bytes: number): Promise<void> {
      if (bytes - checkedAt < ROOM_CHECK_BYTES) return;
      checkedAt = bytes;
      await requireRoom(ROOM_CHECK_BYTES);
    }
    try {
      const { archive } = createBackup({ dataDir, version, withSecretKey: true });
      await saveArchive(archive, `${file}.tar.gz`, { partial, onProgress, signal: stopping.signal });
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      await copyChecked(dataDir, partial);
      await rename(partial, `${file}.db`);
    }
  }

  return {
    stop: () => stopping.abort(),

    async runIfDue(): Promise<void> {
      if (failure && performance.now() - failure.at < RETRY_MS) return;
      const [{ keepBackups }, before] = [await readSettings(db), await list()];
      if (keepBackups === 0 || !isBackupDue(timesOf(before), Date.now())) return;
      try {
        await make(join(folder, `daily-${(before.at(-1)?.number ?? 0) + 1}-${stamp()}`));
      } catch (error) {
        if (stopping.signal.aborted) return;
        failure = { cause: isDiskFull(error) ? "The disk is too full." : messageOf(error), at: performance.now() };
        return log.error({ cause: failure.cause }, "the daily backup failed");
      }
      failure = undefined;
      const all = await list();
      // Copies of the database alone never take the place of the last backup that has the workspaces.
      const lastWhole = all.findLastIndex(({ name }) => !name.endsWith(".db"));
      const surplus = surplusBackups(timesOf(all), keepBackups).filter((index) => index !== lastWhole);
      for (const { name } of all.filter((_, index) => surplus.includes(index))) await rm(join(folder, name));
      log.info({ file: all.at(-1)?.name, removed: surplus.length }, "the daily backup is made");
    },

    async finding(): Promise<Finding> {
      const check = "backup";
      const latest = (await list()).at(-1);
      if ((await readSettings(db)).keepBackups === 0) return { check, status: "ok", detail: "Daily backups are off." };
      if (failure) {
        const fix = "Mend the cause. Tandem tries again each hour, and keeps the earlier backups.";
        return { check, status: "fail", detail: `The daily backup failed. ${failure.cause}`, fix };
      }
      if (!latest) return { check, status: "ok", detail: "The first daily backup comes ten minutes after the start." };
      const detail = `The latest daily backup is ${join(folder, latest.name)}.`;
      if (!latest.name.endsWith(".db")) return { check, status: "ok", detail };
      const fix = "Free some space, or run `tandem backup` to another disk.";
      return { check, status: "warn", detail: `${detail} The disk had no room for the agents' workspaces.`, fix };
    },
  };
}

const timesOf = (dailies: { at: number }[]) => dailies.map(({ at }) => at);

// These take the times at which the daily backups were made, in the order of their making.

/** A backup is due unless one is dated within the past day. So a clock that is set back neither stops nor repeats them. */
export function isBackupDue(times: number[], now: number): boolean {
  return !times.some((time) => time <= now + SLACK_MS && now - time < DAY_MS);
}

/**
 * The places of the backups to remove, once a new one has been made. One that comes after an odd gap may be the work of
 * a wrong clock, so it is kept besides the others, and is the first to go if the next one shows that it was.
 */
export function surplusBackups(times: number[], keep: number): number[] {
  const [previous = Infinity, newest = 0] = times.slice(-2);
  const isUsualGap = newest >= previous && newest - previous < 2 * DAY_MS;
  const isMisdated = (index: number) => {
    const [before = 0, time = 0, after = 0] = [times[index - 1], times[index], times[index + 1]];
    return before <= after && (time < before || time > after);
  };
  const older = [...times.keys()].slice(0, -1);
  const inTurn = [...older.filter(isMisdated), ...older.filter((index) => !isMisdated(index))];
  return inTurn.slice(0, Math.max(times.length - keep - (isUsualGap ? 0 : 1), 0));
}
