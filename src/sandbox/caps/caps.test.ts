import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "vitest";
import { capsOf, MB } from "../../core/caps.ts";
import { DEFAULT_SETTINGS } from "../../core/settings.ts";
import { killProcess } from "../child.ts";
import { allowance } from "./disk.ts";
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
  ["over it from the start, by a little", { size: 3000, least: 3000, free: 50_000 }, 3016, "maxPrivateDiskMb"],
  ["what was deleted above it cannot come back", { size: 2500, least: 2000, free: 50_000 }, 2016, "maxPrivateDiskMb"],
  ["on a disk that is nearly full, to its reserve", { size: 10, least: 10, free: 1124 }, 110, "minFreeDiskMb"],
  ["within the reserve, by a little", { size: 10, least: 10, free: 500 }, 26, "minFreeDiskMb"],
  [
    "what earlier processes added counts",
    { size: 3010, least: 3010, free: 50_000, added: 10 },
    3016,
    "maxPrivateDiskMb",
  ],
  ["once that is used up, by the CLI's logs", { size: 90, least: 90, free: 500, added: 80 }, 90.25, "minFreeDiskMb"],
])("private files: %s", (_, { size, least, free, added = 0 }, expected, cap) => {
  const disk = { freeBytes: free * MB, totalBytes: 100_000 * MB };
  const gained = { inAll: (added + size - least) * MB, here: (size - least) * MB };
  const { bytes, limit } = allowance(1000, { size: size * MB, least: least * MB, gained }, disk);
  expect([bytes / MB, limit.cap]).toEqual([expected, cap]);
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
