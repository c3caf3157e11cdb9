import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { oneLine } from "../model/text.ts";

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
  env?: Record<string, string | undefined>;
}

/** Runs a program on the host to its end, with nothing of the daemon's environment. Rejects if it had to be ended. */
export async function run(program: string, args: string[], { input = "", env }: RunOptions = {}) {
  const child = spawn(program, args, { cwd: "/", env: { PATH: "/usr/bin:/bin", ...env }, timeout: TIMEOUT_MS });
  // A program may end before it has read its input, and its exit code says whether that is a fault.
  pipeline(input instanceof Readable ? input : Readable.from([input]), child.stdin).catch(() => {});
  const [stdout, stderr] = await Promise.all([buffer(child.stdout), text(child.stderr), once(child, "close")]);
  if (child.exitCode === null) throw new Error(`${program} was ended by ${child.signalCode}`);
  return { code: child.exitCode, stdout, stderr };
}
