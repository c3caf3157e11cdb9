import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { oneLine } from "../core/text.ts";
import { startChild } from "../sandbox/child.ts";

const TIMEOUT_MS = 300_000;

export class ProgramFailed extends Error {
  readonly exitCode: number | null;

  constructor(exitCode: number | null, stderr: string) {
    super(oneLine(stderr, 400) || `a program ended with ${exitCode ?? "a signal"}`);
    this.exitCode = exitCode;
  }
}

export interface RunOptions {
  input?: string | Uint8Array | Readable;
  env?: Record<string, string>;
}

/** Runs a program on the host to its end. Rejects if it had to be ended, or could not start. */
export async function run(program: string, args: string[], { input = "", env }: RunOptions = {}) {
  const child = startChild([program, ...args], [], env);
  using _deadline = setTimeout(child.kill, TIMEOUT_MS);
  // A program may end before it has read its input, and its exit code says whether that is a fault.
  pipeline(input instanceof Readable ? input : Readable.from([input]), child.pipe(0)).catch(() => {});
  const [stdout, { code, stderr }] = await Promise.all([buffer(child.pipe(1)), child.ended]);
  if (code === null) throw new Error(`${program} did not finish. ${stderr}`);
  return { code, stdout, stderr };
}
