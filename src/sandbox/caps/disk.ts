import { statfsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { MB, type PassedCap } from "../../core/caps.ts";
import type { Child } from "../child.ts";

/** What folders that are over their cap may still gain, so that an agent can hold a conversation and delete files. */
const SLACK_BYTES = 16 * MB;
/** What a process may add once that is used up, since the CLI cannot run without writing its logs. */
const LOG_BYTES = MB / 4;
/** Agents leave a twentieth of the disk free, up to this, so that the database can still be written. */
const MOST_RESERVED_BYTES = 1024 * MB;
/** Files that others delete can hide an agent's growth, so one that is at work is measured this often anyway. */
const REMEASURE_MS = 5 * 60_000;

interface Disk {
  freeBytes: number;
  totalBytes: number;
}

interface Usage {
  size: number;
  /** The smallest that the files have been in this process. */
  least: number;
  /** What the folders that outlast a process have gained while over the cap: in all, and in this process. */
  gained: { inAll: number; here: number };
}

/** The size up to which the private files may grow, and the cap that they then pass. */
export function allowance(capMb: number, { size, least, gained }: Usage, disk: Disk) {
  const reserved = Math.min(disk.totalBytes / 20, MOST_RESERVED_BYTES);
  const room = size + disk.freeBytes - reserved;
  const limit: PassedCap =
    room < capMb * MB
      ? { cap: "minFreeDiskMb", limit: Math.ceil(reserved / MB) }
      : { cap: "maxPrivateDiskMb", limit: capMb };
  const capBytes = Math.min(room, capMb * MB);
  const slackLeft = Math.max(SLACK_BYTES - gained.inAll, LOG_BYTES - gained.here);
  const bytes = Math.max(capBytes, Math.min(least + SLACK_BYTES, size + slackLeft));
  return { bytes, limit, isOver: size > capBytes };
}

const sum = (sizes: Iterable<number>) => Iterator.from(sizes).reduce((all, one) => all + one, 0);

/** How far the folders are above their smallest sizes, which `smallest` keeps and this brings up to date. */
function gainOf(sizes: Map<string, number>, smallest: Map<string, number>): number {
  for (const [path, size] of sizes) smallest.set(path, Math.min(size, smallest.get(path) ?? size));
  return sum(sizes.entries().map(([path, size]) => size - (smallest.get(path) ?? size)));
}

interface DiskMeterOptions {
  folders: { home: string; session: string };
  capMb: number;
  measureAll(): ReturnType<typeof sizesOf>;
  /** The smallest that each folder has been since it passed its cap. All sandboxes share it, so a new one gets no new slack. */
  smallestOverCap: Map<string, number>;
}

/**
 * Tells whether a sandbox's private files have passed their cap. Measuring them reads every folder, while the disk's
 * free space costs one call. So they are measured again only once the whole disk has lost as much as they may gain.
 */
export function createDiskMeter({ folders, capMb, measureAll, smallestOverCap }: DiskMeterOptions) {
  const folder = folders.home;
  let free = diskOf(folder).freeBytes;
  let leastLasting = Number.POSITIVE_INFINITY;
  let [least, headroom] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
  let measuredAt = 0;
  let measuring: Promise<PassedCap | undefined> | undefined;

  function measure(): Promise<PassedCap | undefined> {
    [measuredAt, headroom] = [performance.now(), 0];
    measuring = Promise.try(measureAll)
      .then((sizes) => {
        const size = sum(sizes.values());
        // The session's folder goes with the process.
        const lasting = new Map(sizes.entries().filter(([path]) => path !== folders.session));
        const lastingSize = sum(lasting.values());
        [least, leastLasting] = [Math.min(least, size), Math.min(leastLasting, lastingSize)];
        const gained = { inAll: gainOf(lasting, smallestOverCap), here: lastingSize - leastLasting };
        const { bytes, limit, isOver } = allowance(capMb, { size, least, gained }, diskOf(folder));
        if (!isOver) for (const path of lasting.keys()) smallestOverCap.delete(path);
        // Added, since what the disk has lost meanwhile may have been missed.
        headroom += bytes - size;
        return size > bytes ? limit : undefined;
      })
      .finally(() => {
        measuring = undefined;
      });
    return measuring;
  }

  // The first measure is the base of all others. A look waits for it only once much has been written, or if
  // the files are known to be over the cap.
  measure().catch(() => {});

  return async function look({ isThorough = false } = {}): Promise<PassedCap | undefined> {
    const { freeBytes } = diskOf(folder);
    headroom -= Math.max(0, free - freeBytes);
    free = freeBytes;
    if (least === Number.POSITIVE_INFINITY && headroom > -SLACK_BYTES && !smallestOverCap.has(folder)) return undefined;
    const found = await measuring;
    const isDue = headroom < 0 || (isThorough && performance.now() - measuredAt > REMEASURE_MS);
    return found ?? measuring ?? (isDue ? measure() : undefined);
  };
}

/** What each path takes of the disk. A file that has several names counts once, and no link is followed. */
export async function sizesOf(paths: string[], startDu: (args: string[]) => Child): Promise<Map<string, number>> {
  const du = startDu(["-sk", "--", ...paths]);
  // It takes the files that go while it counts for faults, and still gives each sum.
  const [output, { code, stderr }] = await Promise.all([text(du.pipe(1)), du.ended]);
  if (code === null || !output) throw new Error(`du did not finish. ${stderr}`);
  return new Map(Array.from(output.matchAll(/^(\d+)\t(.*)$/gm), ([, kib, path = ""]) => [path, Number(kib) * 1024]));
}

function diskOf(folder: string): Disk {
  const { bavail, blocks, bsize } = statfsSync(folder);
  return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
}
