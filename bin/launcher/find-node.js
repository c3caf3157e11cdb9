import { readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { cachedNode } from "./fetch-node.js";
import { canRunTandem, isNewEnough, NODE_NEEDED } from "./node-version.js";
import { findPrograms } from "./search-path.js";

/**
 * The path of a Node on this machine that can run Tandem, if there is one.
 * @param {NodeJS.ProcessEnv} env
 * @param {{ version: string, execPath: string }} [current]
 */
export function findNode(env, current = process) {
  if (env.TANDEM_NODE) return chosenNode(resolve(env.TANDEM_NODE));
  if (isNewEnough(current.version)) return current.execPath;
  return findPrograms("node", env.PATH).find(canRunTandem) ?? cachedNode(env) ?? managedNodes(env).find(canRunTandem);
}

/** @param {string} node */
function chosenNode(node) {
  if (canRunTandem(node)) return node;
  throw new Error(
    `TANDEM_NODE is ${node}, which is not a working Node ${NODE_NEEDED} or later. Correct it or unset it.`,
  );
}

/**
 * The versions that nvm, fnm, Volta, asdf, mise and nodenv keep, newest first within each.
 * @param {NodeJS.ProcessEnv} env
 */
function managedNodes(env) {
  const home = env.HOME || homedir();
  const data = env.XDG_DATA_HOME || join(home, ".local/share");
  const fnmFolders = env.FNM_DIR
    ? [env.FNM_DIR]
    : [join(data, "fnm"), join(home, ".fnm"), join(home, "Library/Application Support/fnm")];
  return [
    ...versionsIn(join(env.NVM_DIR || join(home, ".nvm"), "versions/node")),
    ...fnmFolders.flatMap((fnm) => versionsIn(join(fnm, "node-versions"))).map((path) => join(path, "installation")),
    ...versionsIn(join(env.VOLTA_HOME || join(home, ".volta"), "tools/image/node")),
    ...versionsIn(join(env.ASDF_DATA_DIR || join(home, ".asdf"), "installs/nodejs")),
    ...versionsIn(join(env.MISE_DATA_DIR || join(data, "mise"), "installs/node")),
    ...versionsIn(join(env.NODENV_ROOT || join(home, ".nodenv"), "versions")),
  ].map((prefix) => join(prefix, "bin/node"));
}

/** @param {string} folder */
function versionsIn(folder) {
  try {
    return readdirSync(folder)
      .filter(isNewEnough)
      .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
      .map((version) => join(folder, version));
  } catch {
    return [];
  }
}
