import { type IOType, spawn } from "node:child_process";
import { Socket } from "node:net";
import type { Readable } from "node:stream";

const STDERR_KEPT = 8192;
/** Ends a program that hangs. All that is waited for here takes milliseconds. */
const WAIT_MS = 60_000;

/** A program on the host, in a process group of its own and with nothing of the daemon's environment. */
export interface Child {
  /** The daemon's end of a descriptor that was given as `"pipe"`. */
  pipe(fd: number): Socket;
  /** Resolves when it has exited and nothing holds its stderr any more. Never rejects. */
  ended: Promise<{ code: number | null; stderr: string }>;
  /** Resolves with what came from `fd` once that passes the test. Rejects with its stderr if it ends first. */
  said(fd: number, test?: (text: string) => boolean): Promise<string>;
  kill(): void;
}

/** `extra` are its descriptors from 3 on, and `env` its variables beside PATH. */
export function startChild(
  [command = "", ...args]: string[],
  extra: (IOType | number)[] = [],
  env: Record<string, string> = {},
): Child {
  const child = spawn(command, args, {
    stdio: ["pipe", "pipe", "pipe", ...extra],
    env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin", ...env },
    cwd: "/",
    detached: true,
  });
  let stderr = "";
  let isRunning = true;
  const exit = new Promise<number | null>((resolve) => {
    child.once("exit", resolve).once("error", (error) => {
      stderr += error.message;
      resolve(null);
    });
  });
  // A pipe breaks when the child ends, and `ended` tells of that.
  for (const stream of child.stdio) stream?.on("error", () => {});

  function pipe(fd: number): Socket {
    const stream = child.stdio[fd];
    if (!(stream instanceof Socket)) throw new Error(`Descriptor ${fd} of ${command} is not a pipe.`);
    return stream;
  }

  function kill(): void {
    if (isRunning && child.pid) killProcess(-child.pid);
  }

  pipe(2)
    .setEncoding("utf8")
    .on("data", (text) => {
      stderr = (stderr + text).slice(-STDERR_KEPT);
    });
  const stderrClosed = closed(pipe(2));
  const ended = exit.then(async (code) => {
    kill();
    isRunning = false;
    // On macOS a process that left the group can hold stderr for good.
    const timer = setTimeout(() => pipe(2).destroy(), 2000);
    await stderrClosed;
    clearTimeout(timer);
    return { code, stderr };
  });

  return {
    pipe,
    ended,
    kill,
    said: (fd, test = () => true) =>
      new Promise((resolve, reject) => {
        let text = "";
        const timer = setTimeout(kill, WAIT_MS);
        pipe(fd).on("data", function listen(chunk) {
          text += chunk;
          if (!test(text)) return;
          pipe(fd).off("data", listen);
          clearTimeout(timer);
          resolve(text);
        });
        ended.then(({ stderr }) => {
          clearTimeout(timer);
          reject(new Error(stderr));
        });
      }),
  };
}

/** Runs a short program to its end, and returns its stdout. Rejects with its stderr. */
export async function runToEnd(command: string[], input = ""): Promise<string> {
  const child = startChild(command);
  const timer = setTimeout(child.kill, WAIT_MS);
  child.pipe(0).end(input);
  const [output, { code, stderr }] = await Promise.all([child.pipe(1).toArray(), child.ended]);
  clearTimeout(timer);
  if (code !== 0) throw new Error(stderr);
  return Buffer.concat(output).toString();
}

export function killProcess(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has gone already.
  }
}

const closed = (stream: Readable) => new Promise((resolve) => stream.once("close", resolve));
