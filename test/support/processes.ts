import { execFileSync } from "node:child_process";

function table() {
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" })
    .trim()
    .split("\n");
  return lines
    .map((line) => /^\s*(\d+)\s+(\d+)\s+(\S+)\s+(.*)$/.exec(line))
    .filter((match) => match && !match[3].startsWith("Z"))
    .map(([, pid, parent, , command]) => ({ pid: Number(pid), parent: Number(parent), command }));
}

/** The live processes below `pid`, at any depth. */
export function descendantsOf(pid, all = table()) {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}

/** Those of these processes that are still alive. */
export function survivorsOf(processes) {
  const alive = table();
  return processes.filter(({ pid, command }) => alive.some((other) => other.pid === pid && other.command === command));
}

export const claudesBelow = (pid) => descendantsOf(pid).filter(({ command }) => /^\S*claude -p /.test(command));
