import { statfsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { MB, type PassedCap } from "../../core/caps.ts";
import type { Child } from "../child.ts";
import { unavailable } from "../diagnosis.ts";

/** What a process may add to files that are over their cap, so that an agent can hold a conversation and delete some. */
const SLACK_BYTES = 16 * MB;
/** Agents leave a twentieth of the disk free, up to this, so that the database can still be written. */
const MOST_RESERVED_BYTES = 1024 * MB;
/** Files that others delete can hide an agent's growth, so one that is at work is measured this often anyway. */
const REMEASURE_MS = 5 * 60_000;

interface Disk {
  freeBytes: number;
  totalBytes: number;
  /** The part of its inodes that is free. */
  freeInodes: number;
}

const reserveOf = ({ totalBytes }: Disk) => Math.min(totalBytes / 20, MOST_RESERVED_BYTES);
const reserveCap = (disk: Disk): PassedCap => ({ cap: "minFreeDiskMb", limit: Math.ceil(reserveOf(disk) / MB) });

/**
 * The size up to which the private files may grow, and the cap that they then pass. `least` is the smallest that they
 * have been in this process. Slack goes beyond the cap only for files that were over it already. What is written between
 * two looks stays, so it ends at twice the cap.
 */
export function allowance(
  capMb: number,
  { size, least }: { size: number; least: number },
  disk: Disk,
  isShell = false,
) {
  const cap = capMb * MB;
  const room = size + disk.freeBytes - reserveOf(disk);
  const withSlack = isShell ? least + SLACK_BYTES : Math.min(least + SLACK_BYTES, least > cap ? 2 * cap : cap);
  const limit: PassedCap = room < cap ? reserveCap(disk) : { cap: "maxPrivateDiskMb", limit: capMb };
  return { bytes: Math.max(Math.min(room, cap), withSlack), limit };
}

/** Nine tenths of the reserve are gone, or as many inodes. Empty files and deleted open ones show in no folder's size. */
export function isNearlyFull(disk: Disk): boolean {
  return Math.min(disk.freeBytes, disk.freeInodes * disk.totalBytes) < reserveOf(disk) / 10;
}

/** The rest of a nearly full disk is the database's. */
export function requireRoom(folder: string): void {
  if (!isNearlyFull(diskOf(folder))) return;
  throw unavailable({
    cause: "The disk of Tandem's state folder has almost no space or no inodes left",
    fix: "Free some. `tandem usage --disk` shows what takes the space. An agent's shell in the web app still opens.",
  });
}

interface DiskMeterOptions {
  home: string;
  capMb: number;
  isShell?: boolean;
  measureAll(): ReturnType<typeof sizesOf>;
  hasOtherProcesses(): boolean;
  /** The homes whose files were within their cap at the last measure. All sandboxes share it. */
  withinCap: Set<string>;
}

/**
 * Tells whether a sandbox's private files have passed their cap. Measuring them reads every folder, while the disk's
 * free space costs one call. So they are measured again only once the whole disk has lost as much as they may gain.
 */
export function createDiskMeter({ home, capMb, isShell, measureAll, hasOtherProcesses, withinCap }: DiskMeterOptions) {
  let free = diskOf(home).freeBytes;
  let least = Number.POSITIVE_INFINITY;
  // The first measure of many files takes seconds, which a turn need not wait for if they were within the cap before.
  let headroom = withinCap.has(home) ? SLACK_BYTES : -1;
  let [measuredAt, lostSinceMeasure] = [0, 0];
  let measuring: Promise<PassedCap | undefined> | undefined;

  function measure(): Promise<PassedCap | undefined> {
    [measuredAt, lostSinceMeasure] = [performance.now(), 0];
    measuring = Promise.try(measureAll)
      .then((sizes) => {
        const size = sizes.values().reduce((all, one) => all + one, 0);
        least = Math.min(least, size);
        const { bytes, limit } = allowance(capMb, { size, least }, diskOf(home), isShell);
        withinCap[size > capMb * MB ? "delete" : "add"](home);
        // What was written while they were measured may have been missed.
        headroom = bytes - size - lostSinceMeasure;
        return size > bytes ? limit : undefined;
      })
      .catch((error) => {
        // Or else every look would read all the folders again.
        headroom = SLACK_BYTES;
        throw error;
      })
      .finally(() => {
        measuring = undefined;
      });
    return measuring;
  }

  measure().catch(() => {});

  return async function look({ isThorough = false } = {}): Promise<PassedCap | undefined> {
    const disk = diskOf(home);
    if (!isShell && isNearlyFull(disk) && hasOtherProcesses()) return reserveCap(disk);
    const lost = Math.max(0, free - disk.freeBytes);
    [free, headroom, lostSinceMeasure] = [disk.freeBytes, headroom - lost, lostSinceMeasure + lost];
    if (headroom >= 0 && !isThorough) return undefined;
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
  const { bavail, blocks, bsize, files, ffree } = statfsSync(folder);
  // Btrfs has no fixed number of inodes, and reports none.
  return { freeInodes: files ? ffree / files : 1, freeBytes: bavail * bsize, totalBytes: blocks * bsize };
}
