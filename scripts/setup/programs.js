import { spawnSync } from "node:child_process";
import { delimiter } from "node:path";
import { createInterface } from "node:readline";
import { isatty } from "node:tty";
import { say } from "../../bin/launcher/report.js";
import { findPrograms } from "../../bin/launcher/search-path.js";
import { findPostgres } from "./postgres.js";
import { planPrograms } from "./program-plan.js";

/**
 * Installs the system programs that are missing, if it may, and otherwise says how to.
 * @param {import("./program-plan.js").Purpose} purpose
 * @returns {Promise<boolean>} Whether all of them are there now.
 */
export async function ensurePrograms(purpose) {
  // Some systems keep `ip` and the package manager in folders that are not on an ordinary user's PATH.
  const searchPath = [process.env.PATH, "/usr/sbin", "/sbin"].join(delimiter);
  const host = {
    platform: process.platform,
    has: (/** @type {string} */ command) =>
      command === "initdb" ? findPostgres() !== undefined : findPrograms(command, searchPath).length > 0,
    isRoot: process.getuid?.() === 0,
    onTerminal: isatty(0) && isatty(2),
  };
  const plan = planPrograms(purpose, host);
  if (!plan) return true;

  say(`These programs are missing: ${plan.missing.join(", ")}.`);
  if (plan.action === "install" || (plan.action === "ask" && (await confirm(`Run "${plan.commands.join(" && ")}"?`)))) {
    for (const command of plan.commands) install(command, searchPath);
  }
  const rest = planPrograms(purpose, host);
  if (!rest) return true;
  say(
    `Install them with ${rest.commands.length > 0 ? `this command:\n  ${rest.commands.join(" && ")}` : "your package manager."}`,
  );
  return false;
}

/**
 * Unlike other steps, this one is not tied to our life: sudo needs the terminal, and a package manager that is killed
 * halfway leaves the system broken. Its status is ignored, as one dead repository fails an `apt-get update` that is
 * good enough; what counts is whether the programs are there afterwards.
 * @param {string} command
 * @param {string} searchPath
 */
function install(command, searchPath) {
  say(`Running "${command}".`);
  const env = { ...process.env, PATH: searchPath, DEBIAN_FRONTEND: "noninteractive" };
  spawnSync(command, { shell: true, env, stdio: ["ignore", 2, 2] });
}

/** @param {string} question */
async function confirm(question) {
  process.stderr.write(`tandem: ${question} [y/N] `);
  const lines = createInterface({ input: process.stdin });
  const { value: answer = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}
