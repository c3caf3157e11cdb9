import { statfsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { MB, type PassedCap } from "../../core/caps.ts";
import type { Child } from "../child.ts";

/** What a sandbox may still add when it starts above its cap, so that it can hold a conversation and delete files. */
const SLACK_BYTES = 16 * MB;
/** Agents leave a twentieth of the disk free, up to this, so that the database can still be written. */
const MOST_RESERVED_BYTES = 1024 * MB;
/** Files that others delete can hide an agent's growth, so one that is at work is measured this often anyway. */
const REMEASURE_MS = 5 * 60_000;

interface Disk {
  freeBytes: number;
  totalBytes: number;
}

/** The size up to which the private files may grow, and the cap that they then pass. `least` is the smallest that they have been. */
export function allowance(capMb: number, { size, least }: { size: number; least: number }, disk: Disk) {
  const reserved = Math.min(disk.totalBytes / 20, MOST_RESERVED_BYTES);
  const room = size + disk.freeBytes - reserved;
  const limit: PassedCap =
    room < capMb * MB
      ? { cap: "minFreeDiskMb", limit: Math.ceil(reserved / MB) }
      : { cap: "maxPrivateDiskMb", limit: capMb };
  return { bytes: Math.max(Math.min(room, capMb * MB), least + SLACK_BYTES), limit };
}

/**
 * Tells whether a sandbox's private files have passed their cap. Measuring them reads every folder, while the disk's
 * free space costs one call. So they are measured again only once the whole disk has lost as much as they may gain.
 */
export function createDiskMeter(folder: string, capMb: number, measureAll: () => ReturnType<typeof sizesOf>) {
  let free = diskOf(folder).freeBytes;
  let [least, headroom] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
  let measuredAt = 0;
  let measuring: Promise<PassedCap | undefined> | undefined;

  function measure(): Promise<PassedCap | undefined> {
    [measuredAt, headroom] = [performance.now(), 0];
    measuring = Promise.try(measureAll)
      .then((sizes) => {
        const size = sizes.values().reduce((sum, one) => sum + one, 0);
        least = Math.min(least, size);
        const { bytes, limit } = allowance(capMb, { size, least }, diskOf(folder));
        // Added, since what the disk has lost meanwhile may have been missed.
        headroom += bytes - size;
        return size > bytes ? limit : undefined;
      })
      .finally(() => {
        measuring = undefined;
      });
    return measuring;
  }

  // The first measure is the base of all others. A look waits for it only once much has been written.
  measure().catch(() => {});

  return async function look({ isThorough = false } = {}): Promise<PassedCap | undefined> {
    const { freeBytes } = diskOf(folder);
    headroom -= Math.max(0, free - freeBytes);
    free = freeBytes;
    if (least === Number.POSITIVE_INFINITY && headroom > -SLACK_BYTES) return undefined;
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
