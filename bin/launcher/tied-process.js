import { spawn } from "node:child_process";
import { once } from "node:events";
import { basename } from "node:path";

/** @import { SpawnOptions } from "node:child_process" */

/**
 * Reads the id of a process group, then waits for a second line, the all-clear. If its input closes instead, we have
 * died, and it kills the group. Being a process of its own, it also ends a child that is busy or suspended.
 */
const LIFELINE = 'read -r group && [ -n "$group" ] && { read -r _ || kill -s KILL -- "-$group"; }';

/**
 * Starts a program in a process group of its own that does not outlive this process, even after a SIGKILL.
 * @param {string} program
 * @param {string[]} args
 * @param {SpawnOptions} options
 */
export function spawnTied(program, args, options) {
  const lifeline = spawn("/bin/sh", ["-c", LIFELINE], { detached: true, stdio: ["pipe", "ignore", "ignore"], env: {} });
  const lifelineGone = once(lifeline, "exit");
  // If someone kills the lifeline, the child's own outcome is still the one to report.
  lifeline.stdin.on("error", () => {});
  const child = spawn(program, args, { ...options, detached: true });
  lifeline.stdin.write(`${child.pid ?? ""}\n`);

  /** @type {Promise<{ code: number | null, signal: NodeJS.Signals | null }>} */
  const exited = once(child, "exit")
    .then(([code, signal]) => ({ code, signal }))
    .finally(() => {
      lifeline.stdin.end("\n");
      return lifelineGone;
    });
  return { child, exited };
}

/**
 * Runs one step of set-up, and throws if it fails. Its output goes to stderr, and stdin is kept for the command.
 * @param {string} program
 * @param {string[]} args
 * @param {SpawnOptions} [options]
 */
export async function runStep(program, args, options) {
  const { code, signal } = await spawnTied(program, args, { ...options, stdio: ["ignore", 2, 2] }).exited;
  if (code === 0) return;
  throw new Error(`"${[basename(program), ...args].join(" ")}" ended with ${signal ?? `status ${code}`}.`);
}
