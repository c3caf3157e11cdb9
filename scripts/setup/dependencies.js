import { copyFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { say } from "../../bin/launcher/report.js";
import { runStep } from "../../bin/launcher/tied-process.js";
import { refresh } from "./refresh.js";

/** @typedef {{ version?: string, optional?: boolean, os?: string[], cpu?: string[], libc?: string[] }} Package */
/** @typedef {{ os: string, cpu: string, libc: string }} Machine */

/** npm's own list of what it installed. Going by it, an `npm install` made by hand counts as done. */
const RECORD = ".package-lock.json";

/**
 * Installs the packages of the lock file, unless they are all there.
 * @param {string} root
 * @param {string} node
 */
export function ensureDependencies(root, node) {
  /** @param {string} project */
  const missingFrom = (project) =>
    missingPackages(readPackages(join(root, "package-lock.json")), installedIn(project), thisMachine());
  return refresh({
    folder: join(root, "node_modules"),
    record: RECORD,
    isCurrent: () => missingFrom(root).length === 0,
    async make(staging) {
      say("Installing npm packages.");
      for (const file of ["package.json", "package-lock.json", ".npmrc"]) {
        if (existsSync(join(root, file))) copyFileSync(join(root, file), join(staging, file));
      }
      await npmCi(staging, node);
      // npm succeeds even when an optional package fails to download, and the `claude` binary is in one.
      const missing = missingFrom(staging);
      if (missing.length > 0) throw new Error(`npm left out ${missing.join(", ")}. Check the network and try again.`);
      return join(staging, "node_modules");
    },
  });
}

/**
 * The paths of the locked packages that this machine needs and does not have in the locked version.
 * @param {Record<string, Package>} locked
 * @param {Record<string, Package>} installed
 * @param {Machine} machine
 */
export function missingPackages(locked, installed, machine) {
  /** @param {Package} entry */
  const isNeeded = ({ optional, os, cpu, libc }) =>
    !optional || (os?.includes(machine.os) && cpu?.includes(machine.cpu) && (libc?.includes(machine.libc) ?? true));
  return Object.entries(locked)
    .filter(([path, entry]) => path !== "" && isNeeded(entry) && installed[path]?.version !== entry.version)
    .map(([path]) => path);
}

/**
 * @param {string} project
 * @param {string} node
 */
function npmCi(project, node) {
  // The log level is given because `npm start --silent` would otherwise hide this npm's errors too.
  const flags = ["--ignore-scripts", "--include=dev", "--include=optional", "--no-audit", "--no-fund"];
  // Under `npm install --global` or `npm pack --dry-run`, this npm would inherit that too.
  const args = ["ci", "--prefix", project, ...flags, "--loglevel=error", "--global=false", "--dry-run=false"];
  // npm skips optional packages that ask for a newer Node than its own, so it runs on ours where it can.
  const npmCli = process.env.npm_execpath;
  return npmCli?.endsWith("npm-cli.js") ? runStep(node, [npmCli, ...args]) : runStep("npm", args);
}

/** @param {string} project */
function installedIn(project) {
  try {
    const listed = Object.entries(readPackages(join(project, "node_modules", RECORD)));
    return Object.fromEntries(listed.filter(([path]) => existsSync(join(project, path))));
  } catch {
    return {};
  }
}

/**
 * @param {string} lockFile
 * @returns {Record<string, Package>}
 */
function readPackages(lockFile) {
  return JSON.parse(readFileSync(lockFile, "utf8")).packages;
}

/** @returns {Machine} */
function thisMachine() {
  const musl = process.platform === "linux" && readFileSync("/proc/self/maps", "utf8").includes("/ld-musl-");
  return { os: process.platform, cpu: process.arch, libc: musl ? "musl" : "glibc" };
}
