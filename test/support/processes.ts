import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";

/** Every process, as `{pid, parent, state, command()}`. Tests poll this, and /proc is five times quicker than `ps`. */
const table = () => (existsSync("/proc/self/stat") ? fromProc() : fromPs()).filter(({ state }) => state !== "Z");

function fromProc() {
  function read(pid, name) {
    try {
      return readFileSync(`/proc/${pid}/${name}`, "utf8");
    } catch {
      return ""; // It has just ended.
    }
  }
  return readdirSync("/proc").flatMap((pid) => {
    const [, state, parent] = (Number(pid) && /^.*\) (\S) (\d+)/s.exec(read(pid, "stat"))) || [];
    const command = () =>
      read(pid, "cmdline")
        .replace(/\0+$/, "")
        .replace(/[\0\n]/g, " ");
    return state ? { pid: Number(pid), parent: Number(parent), state, command } : [];
  });
}

function fromPs() {
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" });
  return [...lines.matchAll(/^ *(\d+) +(\d+) +(\S)\S* +(.*)$/gm)].map(([, pid, parent, state, command]) => ({
    pid: Number(pid),
    parent: Number(parent),
    state,
    command: () => command,
  }));
}

/** The live processes below `pid`, at any depth. */
export function descendantsOf(pid, all = table()) {
  return all
    .filter(({ parent }) => parent === pid)
    .flatMap((child) => [{ pid: child.pid, parent: pid, command: child.command() }, ...descendantsOf(child.pid, all)]);
}

/** Those of these processes that are still alive. */
export function survivorsOf(processes) {
  const alive = table();
  return processes.filter(({ pid, command }) => alive.some((one) => one.pid === pid && one.command() === command));
}

export const claudesBelow = (pid) => descendantsOf(pid).filter(({ command }) => /^\S*claude -p /.test(command));
