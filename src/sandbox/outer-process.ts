import { closeSync, openSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Child, killProcess, startChild } from "./child.ts";
import { FD } from "./entry.ts";

const INIT_PID = /"child-pid": *(\d+)\D/;

/** Counted from the field after the command's name. */
const START_TIME_FIELD = 19;

export interface OuterProcess {
  child: Child;
  /** On Linux, the host's id for process 1 of the sandbox. */
  initPid: Promise<number | undefined>;
  /** Resolves when the entry shell runs inside and waits for its script. */
  ready: Promise<unknown>;
}

/** Starts a sandbox's outermost process with the descriptors of `FD` and then `extra`, and has `cleanup` end all that is in it. */
export function spawnOuterProcess(
  command: string[],
  extra: ("pipe" | number)[],
  cleanup: AsyncDisposableStack,
): OuterProcess {
  const hasInit = process.platform === "linux";
  const child = startChild(command, ["pipe", "pipe", hasInit ? "pipe" : "ignore", ...extra]);
  const ready = child.said(FD.script);
  // A backend may fail before it waits for this.
  ready.catch(() => {});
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
  return { child, initPid, ready };
}

/** Whether a sandbox's process 1 still runs. One that has since been given its id is not number 1 of a namespace. */
function isAlive(initPid: number): boolean {
  try {
    const status = readFileSync(`/proc/${initPid}/status`, "utf8");
    return /^State:\s+[^ZX\s]/m.test(status) && /^NSpid:.*\t1$/m.test(status);
  } catch {
    return false;
  }
}

/** Descriptors of a sandbox's network and mount namespaces, and of the user namespace that governs them. */
export type Namespaces = Record<"user" | "net" | "mnt", number>;

/** Opens them while bubblewrap is still setting up. Throws its stderr if it has failed. */
export async function openNamespaces(
  { initPid, child }: OuterProcess,
  opened: DisposableStack,
): Promise<{ initPid: number; namespaces: Namespaces }> {
  const pid = await initPid;
  const open = (name: string) => opened.adopt(openSync(`/proc/${pid}/ns/${name}`, "r"), closeSync);
  try {
    while (pid && isAlive(pid)) {
      // Until its ids are mapped, a program that enters the namespace has no rights in it.
      if (readFileSync(`/proc/${pid}/gid_map`).length > 0)
        return { initPid: pid, namespaces: { user: open("user"), net: open("net"), mnt: open("mnt") } };
      await sleep(1);
    }
  } catch (error) {
    if (pid && isAlive(pid)) throw error;
  }
  throw new Error((await child.ended).stderr);
}

/** A sandbox's processes in the order of their ids, each with its time of start, since an id can be used again. */
export function listProcesses(initPid: number): string[] | undefined {
  const proc = `/proc/${initPid}/root/proc`;
  try {
    const ids = readdirSync(proc).map(Number).filter(Boolean);
    return ids.sort((a, b) => a - b).map((id) => `${id} ${startTime(`${proc}/${id}/stat`)}`);
  } catch {
    return undefined;
  }
}

function startTime(statFile: string): string | undefined {
  try {
    return readFileSync(statFile, "utf8").split(") ").at(-1)?.split(" ")[START_TIME_FIELD];
  } catch {
    return undefined;
  }
}
