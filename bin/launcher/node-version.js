import { spawnSync } from "node:child_process";

export const NODE_MAJOR = 24;

/** @param {string} version Such as `v24.16.0` or `24.16.0`. */
export function isNewEnough(version) {
  return Number.parseInt(version.replace(/^v/, ""), 10) >= NODE_MAJOR;
}

/**
 * Asks the program itself, which also rules out one that is broken or built for another system.
 * @param {string} node
 */
export function canRunTandem(node) {
  const { status, stdout } = spawnSync(node, ["--version"], { encoding: "utf8", timeout: 30_000 });
  return status === 0 && isNewEnough(stdout);
}
