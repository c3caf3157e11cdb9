import { statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { handOver } from "../bin/launcher/hand-over.js";
import { ENTRY, provideNode } from "../bin/launcher/launch.js";
import { fail, say } from "../bin/launcher/report.js";
import { spawnTied } from "../bin/launcher/tied-process.js";
import { dieWithNpm, ROOT } from "./npm-script.js";
import { ensureBuild, isSource } from "./setup/build.js";
import { ensureDependencies } from "./setup/dependencies.js";
import { ensurePrograms } from "./setup/programs.js";

// `npm run dev` runs a daemon that restarts when src changes, behind Vite's server for the web app.
// `npm run dev -- ARGS` is `tandem ARGS` against that daemon.

const POLL_MS = 300;
const HOME = join(ROOT, ".dev");
const webPort = Number(process.env.PORT || 5173);
const daemonPort = webPort + 1;
const [webUrl, daemonUrl] = [`http://127.0.0.1:${webPort}`, `http://127.0.0.1:${daemonPort}`];
const words = process.argv.slice(2);
const tandem = [ENTRY, ...(process.env.TANDEM_DEV_MODEL === "real" ? [] : ["--demo"]), ...words];

// These may name the developer's own state, database, hub or key. Every child inherits this environment.
for (const name of Object.keys(process.env)) {
  if (/^(TANDEM|PARACHUTE)_/.test(name) && !/^TANDEM_(NODE|LOG|SANDBOX)$/.test(name)) delete process.env[name];
}
Object.assign(process.env, {
  PARACHUTE_HOME: HOME,
  PARACHUTE_AGENT_STATE_DIR: join(HOME, "agent"),
  PORT: String(daemonPort),
});

dieWithNpm();
await ensurePrograms("run").catch(fail);
const node = await provideNode().catch(fail);
await ensureDependencies(ROOT, node).catch(fail);

if (words.length > 0) {
  await ensureBuild(ROOT, node, ["cli"]).catch(fail);
  await handOver(node, tandem, process.env.INIT_CWD).catch(fail);
}

/** @type {ReturnType<typeof spawnTied> | undefined} */
let daemon;
let isStopping = false;
const web = spawnTied(node, ["node_modules/.bin/vite", "web", "--configLoader=native", `--port=${webPort}`], {
  cwd: ROOT,
  env: { ...process.env, DAEMON_URL: daemonUrl },
  stdio: ["ignore", "inherit", "inherit"],
});
void web.exited.then(() => isStopping || fail("The web app's server has ended. If its port is taken, set PORT."));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);

let lastTried = "";
while (!isStopping) {
  // A file can go between the listing and the reading, and the next look will do.
  const sources = await stampOf(join(ROOT, "src")).catch(() => lastTried);
  if (sources !== lastTried) await restart();
  lastTried = sources;
  await sleep(POLL_MS);
}

/**
 * Changes whenever a file in the folder does. Node 20's recursive `watch` loses a file that an editor replaces.
 * @param {string} folder
 */
async function stampOf(folder) {
  const names = await readdir(folder, { recursive: true });
  return names
    .filter(isSource)
    .map((name) => `${name} ${statSync(join(folder, name)).mtimeMs}`)
    .join();
}

/** A build that fails leaves the daemon as it is. */
async function restart() {
  try {
    await ensureBuild(ROOT, node, ["cli"]);
  } catch {
    return say("The build failed. Waiting for a change in src.");
  }
  await end(daemon);
  if (isStopping) return;
  daemon = spawnTied(node, tandem, { stdio: ["ignore", "pipe", "inherit"] });
  // Vite passes on whatever is not the web app, so the daemon's links work there too.
  createInterface({ input: /** @type {NodeJS.ReadableStream} */ (daemon.child.stdout) }).on("line", (line) =>
    console.log(line.replaceAll(daemonUrl, webUrl)),
  );
  void daemon.exited.then(({ code }) => code && say("The daemon has failed. Waiting for a change in src."));
}

async function stop() {
  if (isStopping) return;
  isStopping = true;
  await Promise.all([end(daemon), end(web)]);
  process.exit();
}

/** @param {ReturnType<typeof spawnTied> | undefined} program */
function end(program) {
  program?.child.kill("SIGTERM");
  return program?.exited;
}
