import { type IOType, spawn } from "node:child_process";
import { Server, Socket } from "node:net";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { oneLine } from "../core/text.ts";

const STDERR_KEPT = 8192;
/** Ends a program that hangs. All that is waited for here takes milliseconds. */
const WAIT_MS = 60_000;
/** The same for a program that is run to its end, such as git in a large repository. */
const RUN_MS = 300_000;

/** With `"ipc"`, it can hand listening sockets to the daemon. */
export type Descriptor = IOType | "ipc" | number | Socket;

export type Child = ReturnType<typeof startChild>;

/**
 * Starts a program on the host, in a process group of its own and with nothing of the daemon's environment.
 * `extra` are its descriptors from 3 on, and `env` its variables beside PATH.
 */
export function startChild([command = "", ...args]: string[], extra: Descriptor[] = [], env: NodeJS.ProcessEnv = {}) {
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

  /** The daemon's end of a descriptor that was given as `"pipe"`. */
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
    pid: child.pid,
    pipe,
    /** Resolves when it has exited and nothing holds its stderr any more. Never rejects. */
    ended,
    kill,
    /** `take` is called in the order in which the sockets were sent. */
    onServer: (take: (server: Server) => void) =>
      void child.on("message", (_, handle) => handle instanceof Server && take(handle)),
    /** Resolves once all that it has handed over has arrived. */
    disconnected: async () =>
      void (child.connected && (await new Promise((resolve) => child.once("disconnect", resolve)))),
    /** Resolves with what came from `fd` once that passes the test. Rejects with its stderr if it ends first. */
    said: (fd: number, test = (_: string) => true) =>
      new Promise<string>((resolve, reject) => {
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

/** As `startChild`, for a program that is to end with a sandbox. */
export function startHelper(cleanup: AsyncDisposableStack, ...start: Parameters<typeof startChild>): Child {
  // The numbers of the sandbox's descriptors may stand for other files by now.
  if (cleanup.disposed) throw new Error("The sandbox has ended");
  const child = startChild(...start);
  // A sandbox can last for days, and must not keep each helper that has ended.
  let running: Child | undefined = child;
  void child.ended.then(() => {
    running = undefined;
  });
  cleanup.defer(async () => {
    running?.kill();
    await running?.ended;
  });
  return child;
}

export class ProgramFailed extends Error {
  readonly exitCode: number | null;
  readonly stdout: string;

  constructor(exitCode: number | null, stderr: string, stdout = "") {
    super(oneLine(stderr, 400) || `a program ended with ${exitCode ?? "a signal"}`);
    this.exitCode = exitCode;
    this.stdout = stdout;
  }
}

export interface RunOptions {
  input?: string | Uint8Array | Readable;
  /** An undefined value unsets a default. */
  env?: NodeJS.ProcessEnv;
  /** Given the end of its stderr, when it has ended. */
  onStderr?(text: string): void;
}

/** Runs a program on the host to its end. Rejects if it had to be ended, or could not start. */
export async function run(command: string[], { input = "", env, onStderr }: RunOptions = {}) {
  const child = startChild(command, [], env);
  using _deadline = setTimeout(child.kill, RUN_MS);
  // A program may end before it has read its input, and its exit code says whether that is a fault.
  pipeline(input instanceof Readable ? input : Readable.from([input]), child.pipe(0)).catch(() => {});
  const [stdout, { code, stderr }] = await Promise.all([buffer(child.pipe(1)), child.ended]);
  if (code === null) throw new Error(`${command[0]} did not finish. ${stderr}`);
  onStderr?.(stderr);
  return { code, stdout, stderr };
}

/** As `run`, but gives its stdout, and rejects with its stderr unless it succeeds. */
export async function outputOf(command: string[], options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await run(command, options);
  if (code !== 0) throw new ProgramFailed(code, stderr, stdout.toString());
  return stdout.toString();
}

export function killProcess(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has gone already.
  }
}

const closed = (stream: Readable) => new Promise((resolve) => stream.once("close", resolve));
