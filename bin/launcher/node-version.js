import { spawnSync } from "node:child_process";

const NODE_MAJOR = 24;
/** Earlier ones cannot be told of a private authority once they have started. */
const NODE_MINOR = 5;
export const NODE_NEEDED = `${NODE_MAJOR}.${NODE_MINOR}`;

/** @param {string} version Such as `v24.16.0` or `24.16.0`. */
export function isNewEnough(version) {
  const [major = 0, minor = 0] = version.replace(/^v/, "").split(".").map(Number);
  return major > NODE_MAJOR || (major === NODE_MAJOR && minor >= NODE_MINOR);
}

/**
 * Asks the program itself, which also rules out one that is broken or built for another system.
 * @param {string} node
 */
export function canRunTandem(node) {
  const { status, stdout } = spawnSync(node, ["--version"], { encoding: "utf8", timeout: 30_000 });
  return status === 0 && isNewEnough(stdout);
}
