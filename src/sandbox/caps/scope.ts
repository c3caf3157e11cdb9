import { randomBytes } from "node:crypto";
import { existsSync, watch } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { MB, type PassedCap } from "../../core/caps.ts";
import { messageOf } from "../../core/errors.ts";
import type { Log } from "../../core/log.ts";
import { outputOf } from "../child.ts";
import type { Programs } from "../programs.ts";
import { fieldOf, type ProcessCaps, type ProcessMeter, passed, readIfThere } from "./meter.ts";

const CGROUPS = "/sys/fs/cgroup";
const MANAGER = ["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"];
const WAIT_SECONDS = 5;
/** After a failure, sandboxes start without the delay of another try for this long. */
const RETRY_MS = 10 * 60_000;
/** The kernel ends a process with SIGKILL, and systemd may then end the rest with SIGTERM. */
const ENDED_BY_SIGNAL = [137, 143];

/**
 * Has systemd put a sandbox's process 1, which must have no children yet, into a scope with these caps. Gives nothing
 * where there is no systemd with cgroup v2, or where it refuses.
 */
export function createScopes(programs: Programs, log: Log) {
  let failedAt = Number.NEGATIVE_INFINITY;

  return async (
    initPid: number,
    caps: ProcessCaps,
    cleanup: AsyncDisposableStack,
  ): Promise<ProcessMeter | undefined> => {
    const { XDG_RUNTIME_DIR, DBUS_SESSION_BUS_ADDRESS } = process.env;
    const isRoot = process.getuid?.() === 0;
    const hasManager = existsSync(isRoot ? "/run/systemd/system" : `${XDG_RUNTIME_DIR}/systemd`);
    const busctl = hasManager && existsSync(`${CGROUPS}/cgroup.controllers`) && programs.find("busctl");
    if (!busctl || performance.now() - failedAt < RETRY_MS) return undefined;

    const unit = `tandem-${randomBytes(6).toString("hex")}.scope`;
    const properties = [
      ["PIDs", "au", 1, initPid],
      ["Slice", "s", "tandem.slice"],
      ["MemoryMax", "t", caps.maxSandboxMemoryMb * MB],
      ["MemorySwapMax", "t", 0],
      ["TasksMax", "t", caps.maxSandboxProcesses],
      ["CollectMode", "s", "inactive-or-failed"],
    ];
    const call = ["StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", properties.length, ...properties.flat(), 0];
    const command = [busctl, isRoot ? "--system" : "--user", `--timeout=${WAIT_SECONDS}`, "call", ...MANAGER, ...call];
    try {
      await outputOf(command.map(String), { env: { XDG_RUNTIME_DIR, DBUS_SESSION_BUS_ADDRESS } });
      return meterOf(await groupOf(initPid, unit), caps, cleanup);
    } catch (error) {
      failedAt = performance.now();
      log.warn({ error: messageOf(error) }, "systemd gave a sandbox no scope, so a watchdog holds it to its caps");
      return undefined;
    }
  };
}

/** systemd answers first, and moves the process a moment later. */
async function groupOf(pid: number, unit: string): Promise<string> {
  for (const until = performance.now() + WAIT_SECONDS * 1000; performance.now() < until; await sleep(1)) {
    const [, path] = /^0::(.*)$/m.exec(readIfThere(`/proc/${pid}/cgroup`)) ?? [];
    if (path?.endsWith(`/${unit}`)) return CGROUPS + path;
  }
  throw new Error(`The sandbox was not moved into ${unit}.`);
}

/** Throws if systemd may not hand out the memory or the pids controller, since their files are then missing. */
function meterOf(group: string, caps: ProcessCaps, cleanup: AsyncDisposableStack): ProcessMeter {
  let found: PassedCap | undefined;
  let wasFull = false;

  function read(): PassedCap | undefined {
    const memory = readIfThere(`${group}/memory.events`);
    // Cached files fill a group too, and the kernel then only drops some.
    wasFull ||= fieldOf(memory, "max") > 0;
    if (fieldOf(memory, "oom") > 0) found ??= passed(caps, "maxSandboxMemoryMb");
    if (fieldOf(readIfThere(`${group}/pids.events`), "max") > 0) found ??= passed(caps, "maxSandboxProcesses");
    return found;
  }

  // The group goes with its last process, so its counts are read as they change.
  for (const name of ["memory.events", "pids.events"])
    cleanup.adopt(watch(`${group}/${name}`, read).on("error", read), (watcher) => watcher.close());

  return {
    isEnforced: true,
    look: async () => read(),
    blame: (code) =>
      read() ?? (wasFull && ENDED_BY_SIGNAL.includes(code ?? 0) ? passed(caps, "maxSandboxMemoryMb") : undefined),
  };
}
