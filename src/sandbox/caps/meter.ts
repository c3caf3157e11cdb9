import { readdirSync, readFileSync, statfsSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { type Caps, MB, type PassedCap } from "../../core/caps.ts";
import { outputOf } from "../child.ts";

export type ProcessCaps = Pick<Caps, "maxSandboxMemoryMb" | "maxSandboxProcesses">;

/** Tells whether a sandbox has passed its cap on memory or on processes. */
export interface ProcessMeter {
  /** Whether the kernel holds the sandbox to those caps. Otherwise it can pass them until the next look. */
  isEnforced: boolean;
  look(): Promise<PassedCap | undefined>;
  /** Whether a cap is what has ended the sandbox's program, with this exit code. */
  blame?(code: number | null): PassedCap | undefined;
}

export const passed = (caps: ProcessCaps, cap: keyof ProcessCaps): PassedCap => ({ cap, limit: caps[cap] });

const sum = (numbers: number[]) => numbers.reduce((total, one) => total + one, 0);

/** A number from a file of `Name: value` or `name value` lines. */
export const fieldOf = (text: string, name: string) =>
  Number(new RegExp(`^${name}:?\\s+(\\d+)`, "m").exec(text)?.[1] ?? 0);

/** For a process or a control group, which may go at any moment. */
export function readIfThere(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch {
    return "";
  }
}

/** Memory that no file backs, in KiB. The kernel can drop the rest, so it takes nothing from anyone. */
interface Held {
  own: number;
  shared: number;
}

/** Adds up what the sandbox's own /proc shows, and its files in /tmp and /dev/shm, which are memory too. */
export function procMeter(initPid: number, caps: ProcessCaps): ProcessMeter {
  const root = `/proc/${initPid}/root`;

  function exceeds(processes: Held[]): boolean {
    // A file in /dev/shm mostly shows a second time, as the shared memory of those who have mapped it.
    const shared = Math.max(sum(processes.map((one) => one.shared)), tmpfsKib(root, "/dev/shm"));
    const kib = sum(processes.map((one) => one.own)) + shared + tmpfsKib(root, "/tmp");
    return kib * 1024 > caps.maxSandboxMemoryMb * MB;
  }

  return {
    isEnforced: false,
    async look() {
      const ids = numbersIn(`${root}/proc`);
      if (ids.length > caps.maxSandboxProcesses) return passed(caps, "maxSandboxProcesses");
      const processes = ids.map((id) => readProcess(`${root}/proc/${id}`));
      if (sum(processes.map((one) => one.threads)) > caps.maxSandboxProcesses)
        return passed(caps, "maxSandboxProcesses");
      // That sum counts a page once for each process that shares it. The exact one makes the kernel walk every page.
      const isOver = exceeds(processes) && exceeds(await Array.fromAsync(processes, shareOf));
      return isOver ? passed(caps, "maxSandboxMemoryMb") : undefined;
    },
  };
}

function numbersIn(folder: string): string[] {
  try {
    return readdirSync(folder).filter(Number);
  } catch {
    return [];
  }
}

function readProcess(path: string): Held & { path: string; threads: number } {
  const status = readIfThere(`${path}/status`);
  const threads = fieldOf(status, "Threads");
  // Once its first thread has ended, only a process's other threads show its memory.
  const other = threads > 1 && !/^RssAnon/m.test(status) && numbersIn(`${path}/task`)[1];
  if (other) return readProcess(`${path}/task/${other}`);
  const own = fieldOf(status, "RssAnon") + fieldOf(status, "VmSwap");
  return { path, threads, own, shared: fieldOf(status, "RssShmem") };
}

/** A process's part of the pages that it has in common with others. */
async function shareOf({ path, ...whole }: Held & { path: string }): Promise<Held> {
  const rollup = await readFile(`${path}/smaps_rollup`, "latin1").catch(() => "");
  if (!rollup.includes("Pss_Anon"))
    return readIfThere(`${path}/status`).includes("RssAnon") ? whole : { own: 0, shared: 0 };
  return { own: fieldOf(rollup, "Pss_Anon") + fieldOf(rollup, "SwapPss"), shared: fieldOf(rollup, "Pss_Shmem") };
}

/** Nothing where the owner has put a folder of the host at that path. */
function tmpfsKib(root: string, path: string): number {
  const TMPFS = 0x01021994;
  try {
    const { type, blocks, bfree, bsize } = statfsSync(root + path);
    return type === TMPFS && statSync(root + path).dev !== statSync(path).dev ? ((blocks - bfree) * bsize) / 1024 : 0;
  } catch {
    return 0;
  }
}

/** For macOS, which has no /proc. It finds the processes below `pid`, and those left in their process groups. */
export function psMeter(ps: string, pid: number, caps: ProcessCaps): ProcessMeter {
  let groups = new Set([pid]);
  return {
    isEnforced: false,
    async look() {
      const table = await outputOf([ps, "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "rss="]);
      const all = table
        .trim()
        .split("\n")
        .map((line) => {
          const [id = 0, parent = 0, group = 0, kib = 0] = line.trim().split(/\s+/).map(Number);
          return { id, parent, group, kib };
        });
      const children = Map.groupBy(all, ({ parent }) => parent);
      const inside = new Set(all.filter(({ group }) => groups.has(group)));
      for (const { id } of inside) for (const child of children.get(id) ?? []) inside.add(child);
      groups = new Set([...inside].map(({ group }) => group));
      if (inside.size > caps.maxSandboxProcesses) return passed(caps, "maxSandboxProcesses");
      const isOver = sum([...inside].map(({ kib }) => kib)) * 1024 > caps.maxSandboxMemoryMb * MB;
      return isOver ? passed(caps, "maxSandboxMemoryMb") : undefined;
    },
  };
}
