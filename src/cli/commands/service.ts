import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import writeFileAtomic from "write-file-atomic";
import { messageOf, TandemError } from "../../core/errors.ts";
import { oneLine } from "../../core/text.ts";
import type { Config } from "../../daemon/config.ts";
import { findDaemon, findWorker } from "../../daemon/daemon-file.ts";
import { SERVICE_LOG, SERVICE_VARIABLES } from "../../operations/layout.ts";
import { launchd, type Manager, systemd, variablesFile } from "../../operations/service-files.ts";
import { print, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { withLoggedCause } from "../failures.ts";

const OURS =
  /^(TANDEM_\w+|PARACHUTE_\w+|PORT|TZ|(HTTPS?|NO)_PROXY|(https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|GIT_SSL_CAINFO)$/;
const IS_PATH = /_(HOME|DIR|PATH|CERTS|FILE|CAINFO)$/;
const START_WAIT_MS = 20_000;
/** launchd kills a service that has taken 20 seconds to stop. */
const STOP_WAIT_MS = 30_000;

export function addServiceCommands(program: Command, context: Context): void {
  const service = program.command("service").description("have systemd or launchd keep the daemon running");
  service
    .command("install")
    .description("start Tandem now and at each boot, with the variables, --host and --public-url of this command")
    .option("--worker", "run `tandem worker` in place of `tandem serve`")
    .option("--no-start", "only write the files")
    .action((options: { worker?: boolean; start: boolean }) => install(context.config, options));
  service
    .command("status")
    .description("show what the service manager says of it")
    .action(() => {
      const [tool = "", ...args] = installed(context.config).status;
      process.exitCode = spawnSync(tool, args, { stdio: "inherit" }).status ?? 1;
    });
  service
    .command("uninstall")
    .description("stop the service and remove it. The data stays")
    .action(() => uninstall(context.config));
}

async function uninstall(config: Config): Promise<void> {
  const manager = installed(config);
  const { file } = manager;
  const failure = await stop(manager);
  if (failure) remark(`warning: ${failure}`);
  for (const path of [file, join(config.dataDir, SERVICE_VARIABLES)]) rmSync(path, { force: true });
  print(`Removed ${file}.`);
}

/** Whether a service manager answers here, and has no Tandem yet, which might be another folder's. */
export function canInstallService(config: Config): boolean {
  const { file, probe } = managerFor(config);
  return !existsSync(file) && runAll([probe]) === undefined;
}

/** Installs and starts the service, or else says why not and leaves nothing of it. */
export async function tryService(config: Config): Promise<boolean> {
  try {
    await install(config, { start: true });
    return true;
  } catch (error) {
    remark(`tandem: ${messageOf(error)}`);
    if (existsSync(managerFor(config).file)) await uninstall(config);
    return false;
  }
}

/** A daemon that was started by hand is none of the service's business, even if one is installed. */
export function serviceState(config: Config): "none" | "running" | "stopped" {
  const manager = managerFor(config);
  if (!existsSync(manager.file) || !existsSync(join(config.dataDir, SERVICE_VARIABLES))) return "none";
  if (!findDaemon(config) && !findWorker(config)) return "stopped";
  return runAll([manager.status]) ? "none" : "running";
}

/** Starts the service anew, with the variables that it was installed with. */
export async function restartService(config: Config): Promise<void> {
  const manager = installed(config);
  const before = findDaemon(config) ?? findWorker(config);
  await stop(manager);
  await startUp(manager, config, before?.pid);
}

async function install(config: Config, { worker, start }: { worker?: boolean; start: boolean }): Promise<void> {
  const manager = managerFor(config, worker ? "worker" : "serve");
  const isUpdate = existsSync(manager.file);
  const before = findDaemon(config) ?? findWorker(config);
  if (start && before && !isUpdate) {
    throw new TandemError("already_running", `Tandem is running (process ${before.pid}). Stop it, and install again.`);
  }
  (await import("../../daemon/state.ts")).makeDataDir(config);
  // Keys may be among the variables, so they go where no agent can read.
  writeFileAtomic.sync(join(config.dataDir, SERVICE_VARIABLES), variablesFile(variablesOf(config)), { mode: 0o600 });
  mkdirSync(dirname(manager.file), { recursive: true });
  writeFileAtomic.sync(manager.file, manager.content);
  print(`Wrote ${manager.file}.`);
  if (!start) return print(`To start it: ${byHand(manager)}`);
  if (isUpdate) await stop(manager);
  await startUp(manager, config, before?.pid);
}

const byHand = ({ start }: Manager) => start.map((words) => words.join(" ")).join(" && ");

async function startUp(manager: Manager, config: Config, formerPid?: number): Promise<void> {
  const failure = runAll(manager.start);
  if (failure) throw new TandemError("not_running", `${failure} From a login of your own, run: ${byHand(manager)}`);
  if (manager.linger && runAll([manager.linger])) {
    remark("warning: it stops when you log out. To keep it running: sudo loginctl enable-linger $USER");
  }
  const where = await started(config, formerPid);
  if (!where) {
    const error = new TandemError("not_running", `The service has not come up (its own log: ${manager.log}).`);
    throw await withLoggedCause(error, config.dataDir);
  }
  print(`Tandem is running ${where}. Its log: ${manager.log}`);
}

/** Resolves when the service has gone. Says why if it has not. */
async function stop({ stop, status, stopsLater }: Manager): Promise<string | undefined> {
  const failure = runAll(stop);
  const giveUpAt = Date.now() + STOP_WAIT_MS;
  while (stopsLater && !runAll([status])) {
    if (Date.now() > giveUpAt) return failure ?? "The service has not stopped.";
    await sleep(100);
  }
  return failure;
}

async function started(config: Config, formerPid?: number): Promise<string | undefined> {
  for (const giveUpAt = Date.now() + START_WAIT_MS; Date.now() < giveUpAt; await sleep(100)) {
    const daemon = findDaemon(config);
    if (daemon && daemon.pid !== formerPid) return `on ${daemon.url}`;
    if ((findWorker(config)?.pid ?? formerPid) !== formerPid) return "as a worker";
  }
  return undefined;
}

function variablesOf({ host, publicUrl, previewUrl }: Config): Record<string, string> {
  const given = {
    ...process.env,
    // These two point commands at a daemon, and are none of a daemon's own business.
    TANDEM_URL: undefined,
    TANDEM_TOKEN: undefined,
    TANDEM_HOST: host,
    TANDEM_PUBLIC_URL: publicUrl?.href,
    TANDEM_PREVIEW_URL: previewUrl?.href.replace("//", "//*."),
  };
  const kept = Object.entries(given).flatMap(([name, value]) => {
    if (!OURS.test(name) || !value?.trim()) return [];
    // A service starts in another folder.
    return [[name, IS_PATH.test(name) && !value.startsWith("~") ? resolve(value.trim()) : value]];
  });
  return Object.fromEntries(kept);
}

function managerFor({ dataDir, demo }: Config, role = "serve"): Manager {
  const service = {
    name: demo ? "tandem-demo" : "tandem",
    // This Node is the one that the launcher found, so no second process stays resident.
    command: [
      process.execPath,
      `--env-file=${join(dataDir, SERVICE_VARIABLES)}`,
      realpathSync(process.argv[1] ?? ""),
      role,
      ...(demo ? ["--demo"] : []),
    ],
    // npm puts a checkout's own tools on the PATH of its scripts.
    path: (process.env.PATH ?? "")
      .split(delimiter)
      .filter((folder) => !folder.includes("/node_modules/"))
      .join(delimiter),
    logFile: join(dataDir, SERVICE_LOG),
  };
  return process.platform === "darwin"
    ? launchd(service, homedir(), process.getuid?.() ?? 0)
    : systemd(service, process.env.XDG_CONFIG_HOME || join(homedir(), ".config"));
}

function installed(config: Config): Manager {
  const manager = managerFor(config);
  if (existsSync(manager.file)) return manager;
  throw new TandemError("not_found", `There is no ${manager.file}. \`tandem service install\` writes it.`);
}

/** Says why the first that fails did. */
function runAll(commands: string[][]): string | undefined {
  for (const [tool = "", ...args] of commands) {
    const { status, stderr, error } = spawnSync(tool, args, { encoding: "utf8" });
    if (status !== 0)
      return `\`${[tool, ...args].join(" ")}\` failed (${error ? `there is no ${tool}` : oneLine(stderr, 300)}).`;
  }
  return undefined;
}
