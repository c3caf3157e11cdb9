import { execFileSync } from "node:child_process";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";

// The tests start Node hundreds of times, and these flags save about a quarter of a daemon's start.
// The benchmark runs without them, as users do.

/** A test's process is gone before V8's optimising and tidying pay off. */
export const SHORT_LIVED = [
  ...["--max-opt=1", "--liftoff-only", "--single-threaded", "--no-memory-reducer", "--no-flush-bytecode"],
  ...["--min-semi-space-size=4", "--initial-old-space-size=96"],
  // The daemon sets this itself, and V8 refuses the snapshot's compiled code once a flag has changed.
  "--semi-space-growth-factor=1",
];

/** Snapshots a Node that has just started and has run none of our code. conda-forge's Node comes without such a one. */
export function makeSnapshot(folder: string): void {
  const [script, blob] = [join(folder, "empty.js"), join(folder, "node.blob")];
  writeFileSync(script, "");
  execFileSync(process.execPath, [...SHORT_LIVED, "--snapshot-blob", blob, "--build-snapshot", script], { env: {} });
  // Some tests run Tandem as another user.
  for (const path of [folder, blob]) chmodSync(path, 0o755);
  process.env.TEST_NODE_SNAPSHOT = blob;
}

export function quickNodeFlags(): string[] {
  const blob = process.env.TEST_NODE_SNAPSHOT;
  return blob ? [...SHORT_LIVED, "--snapshot-blob", blob] : [];
}
