import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Child, killProcess, startChild } from "./child.ts";
import { FD } from "./entry.ts";

const INIT_PID = /"child-pid": *(\d+)\D/;

export interface OuterProcess {
  child: Child;
  /** On Linux, the host's id for process 1 of the sandbox. */
  initPid: Promise<number | undefined>;
  /** Resolves when the entry shell runs inside and waits for its script. */
  standing: Promise<unknown>;
}

/** Starts a sandbox's outermost process with the descriptors of `FD` and then `extra`, and has `cleanup` end all that is in it. */
export function spawnOuterProcess(
  command: string[],
  extra: ("pipe" | number)[],
  cleanup: AsyncDisposableStack,
): OuterProcess {
  const hasInit = process.platform === "linux";
  const child = startChild(command, ["pipe", "pipe", hasInit ? "pipe" : "ignore", ...extra]);
  const standing = child.said(FD.script);
  // A backend may fail before it waits for this.
  standing.catch(() => {});
  const initPid = hasInit
    ? child
        .said(FD.info, (info) => INIT_PID.test(info))
        .then(
          (info) => Number(INIT_PID.exec(info)?.[1]),
          () => undefined,
        )
    : Promise.resolve(undefined);

  cleanup.defer(async () => {
    child.kill();
    const pid = await initPid;
    // The kernel lets a namespace's process 1 finish only after every other process in it has gone.
    if (pid && isAlive(pid)) killProcess(pid);
    while (pid && isAlive(pid)) await sleep(2);
    await child.ended;
    for (const fd of [0, FD.script, FD.files]) child.pipe(fd).destroy();
  });
  return { child, initPid, standing };
}

/** Whether a sandbox's process 1 still runs. One that has since been given its id is not number 1 of a namespace. */
export function isAlive(initPid: number): boolean {
  try {
    const status = readFileSync(`/proc/${initPid}/status`, "utf8");
    return /^State:\s+[^ZX\s]/m.test(status) && /^NSpid:.*\t1$/m.test(status);
  } catch {
    return false;
  }
}
