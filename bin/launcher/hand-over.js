import { constants } from "node:os";
import { spawnTied } from "./tied-process.js";

/** @type {NodeJS.Signals[]} */
const FORWARDED = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR2", "SIGWINCH"];
const ECHO_MS = 500;

/**
 * Runs a program in place of this process, as far as a Node without `exec` can: same input and output, same signals,
 * same end. The child is outside the terminal's process group, so a signal reaches it only through us, and only once.
 * @param {string} program
 * @param {string[]} args
 * @param {string} [cwd]
 */
export async function handOver(program, args, cwd) {
  const { child, exited } = spawnTied(program, args, { stdio: "inherit", cwd });
  const isEcho = createEchoFilter();
  for (const signal of FORWARDED) {
    process.on(signal, () => isEcho(signal, performance.now()) || child.kill(signal));
  }
  process.on("SIGTSTP", function suspend() {
    child.kill("SIGSTOP");
    // With no listener the signal suspends us, and the call returns when the shell resumes us.
    process.off("SIGTSTP", suspend).kill(process.pid, "SIGTSTP");
    process.on("SIGTSTP", suspend);
    child.kill("SIGCONT");
  });

  const { code, signal } = await exited;
  if (!signal) process.exit(code);
  process.removeAllListeners(signal).kill(process.pid, signal);
  // Process 1 of a container survives its own signals.
  process.exit(128 + constants.signals[signal]);
}

/** One Ctrl-C arrives twice under npm, from the terminal and from npm. A resize is never an echo: the last one counts. */
export function createEchoFilter() {
  /** @type {Map<NodeJS.Signals, number>} */
  const lastPassed = new Map();
  return (/** @type {NodeJS.Signals} */ signal, /** @type {number} */ nowMs) => {
    if (signal !== "SIGWINCH" && nowMs - (lastPassed.get(signal) ?? -Infinity) < ECHO_MS) return true;
    lastPassed.set(signal, nowMs);
    return false;
  };
}
