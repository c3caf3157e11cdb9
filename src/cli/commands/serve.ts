import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import type { Agent } from "../../core/agent.ts";
import { EVERYONE, FIRST_OWNER } from "../../core/audience.ts";
import { TandemError } from "../../core/errors.ts";
import type { Config } from "../../daemon/config.ts";
import type { Daemon } from "../../daemon/daemon.ts";
import { commandName, print, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { UsageError } from "../exit-codes.ts";
import { signInLink } from "./open.ts";

export function addServeCommand(program: Command, context: Context): void {
  program
    .command("serve")
    .description("run the daemon")
    .action(() => serve(context.config));
  program.action(() => {
    const [word] = program.args;
    if (word) throw new UsageError(`There is no command "${word}". \`tandem --help\` lists them.`);
    return serve(context.config);
  });
}

export function addWorkerCommand(program: Command, context: Context): void {
  program
    .command("worker")
    .description("run the turns of a cluster, and nothing else")
    .action(() => work(context.config));
}

function serve(config: Config): Promise<void> {
  return run(
    async () => (await import("../../daemon/daemon.ts")).startDaemon(config),
    (daemon) => greet(daemon, config),
  );
}

function work(config: Config): Promise<void> {
  if (!config.databaseUrl || config.maxTurns === 0) {
    throw new TandemError(
      "invalid_config",
      "A worker runs a cluster's turns. Set TANDEM_DATABASE_URL and TANDEM_SECRET_KEY as on the other nodes, and TANDEM_MAX_TURNS to at least 1.",
    );
  }
  return run(
    async () => (await import("../../daemon/daemon.ts")).startWorker(config),
    async ({ services, deployment }) =>
      print(
        `Tandem ${services.version} is working as ${deployment.cluster?.self.name}, on up to ${config.maxTurns} turns at once.`,
      ),
  );
}

async function run<Started extends Omit<Daemon, "url">>(
  start: () => Promise<Started>,
  greet: (started: Started) => Promise<void>,
): Promise<void> {
  // V8 would grow its young generation to over 100 MB under load. Keeping it small costs no measurable time.
  setFlagsFromString("--semi-space-growth-factor=1");
  const { promise: stopRequested, resolve: requestStop, reject: fail } = Promise.withResolvers<unknown>();
  // A second signal finds no listener and ends the process at once, which is as safe as any crash.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, requestStop);
  // A closed terminal or log pipe must not end the daemon.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners("error").on("error", () => {});
  {
    await using started = await start();
    const { services, sandbox, deployment } = started;
    // Nothing restarts a daemon that was started by hand, and all its work is in the database, so it goes on.
    process.on("unhandledRejection", (err) => services.log.error({ err }, "unhandled rejection"));
    await greet(started);
    const [finding] = await sandbox.inspect();
    if (finding?.status === "fail") remark(`${finding.detail} ${finding.fix} Until then, messages are held.`);
    void deployment.mustStop?.then(fail);
    await stopRequested;
    if (deployment.cluster) print("Draining: running turns may finish. Signal again to stop at once.");
  }
  print("Tandem has stopped.");
}

const hasAllNotes = ({ vault }: Agent) => vault.notes === "all" && vault.access !== "read" && !vault.tags;

async function greet({ url, services, deployment }: Daemon, { demo, dataDir, host, publicUrl }: Config): Promise<void> {
  const tandem = commandName();
  const link = signInLink(url, (await services.tokens.mintLink(FIRST_OWNER)).token);
  const hasCredential = await services.credentials.has("operator");
  const { length: unreadable } = await services.credentials.unreadable();
  const [agent] = await services.definitions.agents();
  const isFirstRun = (await services.threads.list({ audiences: EVERYONE, limit: 1, offset: 0 })).length === 0;
  const example = demo ? `--demo ${agent?.name} hello` : `${agent?.name} 'Hello'`;
  const lines = [
    `Tandem ${services.version} is listening on ${url}`,
    host && `It also listens on ${host}, without TLS: use a network that you trust, such as a tailnet.`,
    publicUrl && `Its public address is ${publicUrl}. \`${tandem} open --public\` prints a link for another device.`,
    deployment.cluster
      ? `It is the node ${deployment.cluster.self.name} of a cluster, with its own files in ${dataDir}`
      : `Its data is in ${dataDir}`,
    demo && "This is the demo: the real Claude Code runs in the real sandbox, but the model is a script.",
    !hasCredential &&
      `There is no model credential yet, so messages are held. Store one in the web app, or with: ${tandem} login`,
    unreadable > 0 &&
      `The key of ${unreadable} stored secret${unreadable === 1 ? "" : "s"} is missing, so what needs one waits. Home in the web app lists them, as does: ${tandem} doctor`,
    isFirstRun &&
      agent &&
      hasAllNotes(agent) &&
      `The agent ${agent.name} can read, change and delete all your notes; one that you add gets only the notes that it creates, unless you grant more.`,
    `Sign in with this link, once, within an hour: ${link}`,
    agent && `Or, in another terminal: ${tandem} ask ${example}`,
  ];
  const notices = (await services.parachute.findings()).flatMap(({ detail, fix }) => (fix ? `${detail} ${fix}` : []));
  print(lines.filter(Boolean).join("\n"));
  for (const notice of notices) remark(notice);
}
