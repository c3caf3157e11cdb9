import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "vitest";
import { capsOf, MB } from "../../core/caps.ts";
import { DEFAULT_SETTINGS } from "../../core/settings.ts";
import { killProcess } from "../child.ts";
import { allowance, isNearlyFull } from "./disk.ts";
import { psMeter } from "./meter.ts";

test.each([
  [2048, null, 1024],
  [65_536, null, 8192],
  [2048, 4000, 4000],
])("a machine with %i MB and a setting of %s gives a sandbox %i MB", (machine, maxSandboxMemoryMb, expected) => {
  expect(capsOf({ ...DEFAULT_SETTINGS, maxSandboxMemoryMb }, machine * MB).maxSandboxMemoryMb).toBe(expected);
});

test.each([
  ["under the cap, they may grow to it", { size: 10, least: 10, free: 50_000 }, 1000, "maxPrivateDiskMb"],
  ["just under it, likewise", { size: 995, least: 995, free: 50_000 }, 1000, "maxPrivateDiskMb"],
  ["over it from the start, by a little", { size: 1500, least: 1500, free: 50_000 }, 1516, "maxPrivateDiskMb"],
  ["what was deleted above it cannot come back", { size: 1500, least: 1200, free: 50_000 }, 1216, "maxPrivateDiskMb"],
  ["never beyond twice the cap", { size: 3000, least: 3000, free: 50_000 }, 2000, "maxPrivateDiskMb"],
  ["on a disk that is nearly full, to its reserve", { size: 10, least: 10, free: 1124 }, 110, "minFreeDiskMb"],
  ["within the reserve, by a little", { size: 10, least: 10, free: 500 }, 26, "minFreeDiskMb"],
])("private files: %s", (_, { size, least, free }, expected, cap) => {
  const disk = { freeBytes: free * MB, totalBytes: 100_000 * MB, freeInodes: 1 };
  const { bytes, limit } = allowance(1000, { size: size * MB, least: least * MB }, disk);
  expect([bytes / MB, limit.cap]).toEqual([expected, cap]);
});

test("a shell may add a little to files of any size, so that its person can delete them", () => {
  const disk = { freeBytes: 0, totalBytes: 100_000 * MB, freeInodes: 1 };
  expect(allowance(1000, { size: 3000 * MB, least: 3000 * MB }, disk, true).bytes / MB).toBe(3016);
});

test.each([
  [103, 100_000, 1, false],
  [102, 100_000, 1, true],
  [11, 2000, 1, false],
  [50_000, 100_000, 0.01, false],
  [50_000, 100_000, 0.001, true],
])("%i MB free of %i, and %f of the inodes: nearly full is %s", (free, total, freeInodes, expected) => {
  expect(isNearlyFull({ freeBytes: free * MB, totalBytes: total * MB, freeInodes })).toBe(expected);
});

test("without /proc, ps finds a program's descendants and their orphans", async () => {
  const script = "(sleep 600 &); sleep 600 & echo started; wait";
  const child = spawn("sh", ["-c", script], { detached: true });
  try {
    await once(child.stdout, "data");
    const look = (maxSandboxProcesses: number, maxSandboxMemoryMb: number) =>
      psMeter("/bin/ps", Number(child.pid), { maxSandboxProcesses, maxSandboxMemoryMb }).look();
    expect(await look(3, 100)).toBeUndefined();
    expect(await look(2, 100)).toEqual({ cap: "maxSandboxProcesses", limit: 2 });
    expect(await look(3, 0.1)).toEqual({ cap: "maxSandboxMemoryMb", limit: 0.1 });
  } finally {
    killProcess(-Number(child.pid));
  }
});
