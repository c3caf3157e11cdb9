import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { say } from "../bin/launcher/report.js";
import { ROOT } from "./npm-script.js";

// Installs the latest commit in each way that a user might, with the Node and npm that run this script, and uses it.

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "tandem-install-")));
const gitUrl = `git+${pathToFileURL(join(ROOT, ".git"))}`;
/** npm's own settings stay, and what it adds for the scripts of this checkout goes. */
const outside = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_(registry|cache))|INIT_CWD|NODE$)/.test(name)),
  ),
  PATH: process.env.PATH?.split(":")
    .filter((folder) => !folder.includes("/node_modules/"))
    .join(":"),
};

try {
  say(`Packing, on Node ${process.version}.`);
  const tarball = join(scratch, npm(scratch, "pack", gitUrl).trim().split("\n").at(-1) ?? "");
  const ways = {
    "the tarball, globally": ["--global", tarball],
    "the git URL, globally": ["--global", "--install-links", gitUrl],
    "the tarball, in a project": [tarball],
    "the git URL, in a project": [gitUrl],
  };
  for (const [way, args] of Object.entries(ways)) {
    say(`Installing ${way}.`);
    const folder = mkdtempSync(join(scratch, "way-"));
    await use(install(folder, args), folder).then(
      () => console.log(`ok: ${way}`),
      (error) => {
        console.log(`FAILED: ${way}: ${error}`);
        process.exitCode = 1;
      },
    );
    rmSync(folder, { recursive: true, force: true });
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}

/**
 * @param {string} cwd
 * @param {string[]} args
 */
function npm(cwd, ...args) {
  return execFileSync("npm", [...args, "--loglevel=error"], {
    cwd,
    env: outside,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  });
}

/**
 * @param {string} folder
 * @param {string[]} args
 * @returns {string} The folder that has the commands.
 */
function install(folder, args) {
  const prefix = join(folder, "installed");
  mkdirSync(prefix);
  const isGlobal = args.includes("--global");
  if (!isGlobal) writeFileSync(join(prefix, "package.json"), '{"private": true}');
  npm(prefix, "install", ...args, ...(isGlobal ? ["--prefix", prefix] : []));
  return join(prefix, isGlobal ? "bin" : "node_modules/.bin");
}

/**
 * The main job: a sandboxed turn of the real CLI, and the web app.
 * @param {string} bins
 * @param {string} home
 */
async function use(bins, home) {
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
  const options = { cwd: home, env: { PATH: outside.PATH, HOME: home, XDG_CACHE_HOME: cache, PORT: "0" } };
  const daemon = spawn(join(bins, "tandem"), ["--demo"], { ...options, stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(daemon, "close");
  try {
    const [greeting] = await Promise.race([once(daemon.stdout, "data"), ended]);
    const [url] = /http:\S+/.exec(String(greeting)) ?? [];
    if (!url) throw new Error("The daemon did not start.");

    const ask = ["ask", "--demo", "assistant", "RUN echo $((6 * 7))"];
    const reply = execFileSync(join(bins, "tandem"), ask, { ...options, encoding: "utf8", stdio: "pipe" });
    if (reply.trim() !== "result: 42") throw new Error(`The agent said: ${reply}`);

    const [, script] = /<script[^>]* src="([^"]+)"/.exec(await (await fetch(`${url}/app/`)).text()) ?? [];
    if (!script || !(await fetch(new URL(script, `${url}/app/`))).ok) throw new Error("The web app is not served.");
    for (const bin of ["parachute-agent", "parachute-agent-bridge"]) execFileSync(join(bins, bin), ["--help"], options);
  } finally {
    daemon.kill();
    await ended;
  }
}
