import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import type { Agent } from "../../core/agent.ts";
import { EVERYONE, FIRST_OWNER } from "../../core/audience.ts";
import { messageOf, TandemError } from "../../core/errors.ts";
import { isMisspellingOf } from "../../core/misspelling.ts";
import type { Config } from "../../daemon/config.ts";
import type { Daemon } from "../../daemon/daemon.ts";
import { commandName, print, remark } from "../console.ts";
import { type Context, createContext } from "../context.ts";
import { UsageError } from "../exit-codes.ts";
import { loggingFailure } from "../failures.ts";
import { isAttendedFirstStart, offerSetup } from "../setup/first-start.ts";
import { signInLink } from "./open.ts";
import { tryService } from "./service.ts";

export function addServeCommand(program: Command, context: Context): void {
  const action = () => loggingFailure(Boolean(program.opts().demo), () => serve(program, context.config));
  program.command("serve").description("run the daemon").action(action);
  program.action(() => {
    const [word] = program.args;
    if (!word) return action();
    const names = program.commands.map((command) => command.name());
    const meant = names.filter((name) => isMisspellingOf(word, name)).map((name) => `\`tandem ${name}\``);
    const hint = meant.length > 0 ? `Did you mean ${meant.join(" or ")}?` : "`tandem --help` lists them.";
    throw new UsageError(`There is no command "${word}". ${hint}`);
  });
}

export function addWorkerCommand(program: Command, context: Context): void {
  program
    .command("worker")
    .description("run the turns of a cluster, and nothing else")
    .action(() => loggingFailure(Boolean(program.opts().demo), () => work(context.config)));
}

async function serve(program: Command, config: Config): Promise<void> {
  let nextStep = "";
  const ending = await run(
    async () => (await import("../../daemon/daemon.ts")).startDaemon(config),
    async (daemon, stopping) => {
      const { isFirstRun, agent } = await greet(daemon, config);
      await remarkOnSandbox(daemon);
      if (!isFirstRun || !isAttendedFirstStart(config)) return undefined;
      nextStep = `\`tandem chat ${agent?.name ?? "AGENT"}\``;
      // This is the daemon itself, so it uses its own token.
      const context = createContext(program, { ...process.env, TANDEM_TOKEN: undefined });
      if (await offerSetup(context, stopping).catch((error) => remark(`tandem: ${messageOf(error)}`)))
        return "make-way";
      if (!stopping.aborted)
        remark(`Tandem runs until Ctrl-C. Use the link above or, in another terminal, ${nextStep}.`);
      return undefined;
    },
  );
  if (ending !== "make-way") return;
  if (await tryService(config)) return remark(`Use the link above, or ${nextStep}.`);
  remark("So Tandem goes on in this terminal.");
  await serve(program, config);
}

async function work(config: Config): Promise<void> {
  if (!config.databaseUrl || config.maxTurns === 0) {
    throw new TandemError(
      "invalid_config",
      "A worker runs a cluster's turns. Set TANDEM_DATABASE_URL and TANDEM_SECRET_KEY as on the other nodes, and TANDEM_MAX_TURNS to at least 1.",
    );
  }
  await run(
    async () => (await import("../../daemon/daemon.ts")).startWorker(config),
    async (worker) => {
      const { services, deployment } = worker;
      print(
        `Tandem ${services.version} is working as ${deployment.cluster?.self.name}, on up to ${config.maxTurns} turns at once.`,
      );
      await remarkOnSandbox(worker);
      return undefined;
    },
  );
}

/** Runs until a signal comes, or until `attend` has it make way for the service. */
async function run<Started extends Omit<Daemon, "url">>(
  start: () => Promise<Started>,
  attend: (started: Started, stopping: AbortSignal) => Promise<"make-way" | undefined>,
): Promise<"make-way" | "stopped"> {
  // V8 would grow its young generation to over 100 MB under load. Keeping it small costs no measurable time.
  setFlagsFromString("--semi-space-growth-factor=1");
  const { promise: stopRequested, resolve: onStop, reject: fail } = Promise.withResolvers<void>();
  const stopping = new AbortController();
  using listening = new DisposableStack();
  function listen(event: string, listener: (cause: unknown) => void, how: "on" | "once" = "on"): void {
    process[how](event, listener);
    listening.defer(() => process.off(event, listener));
  }
  stopping.signal.addEventListener("abort", () => onStop());
  // A second signal finds no listener and ends the process at once, which is as safe as any crash.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) listen(signal, () => stopping.abort(), "once");
  // A closed terminal or log pipe must not end the daemon.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners("error").on("error", () => {});
  {
    await using started = await start();
    const { services, deployment } = started;
    const { log, version } = services;
    // Nothing restarts a daemon that was started by hand, and all its work is in the database, so it goes on.
    process
      .removeAllListeners("unhandledRejection")
      .on("unhandledRejection", (err) => log.error({ err }, "unhandled rejection"));
    listen("uncaughtExceptionMonitor", (err) => log.error({ err }, "Tandem has crashed"));
    log.info({ version }, "Tandem has started");
    if ((await attend(started, stopping.signal)) === "make-way") return "make-way";
    void deployment.mustStop?.then(fail);
    await stopRequested;
    log.info({}, "Tandem is stopping");
    if (deployment.cluster) print("Draining: running turns may finish. Signal again to stop at once.");
  }
  print("Tandem has stopped.");
  return "stopped";
}

async function remarkOnSandbox({ sandbox }: Pick<Daemon, "sandbox">): Promise<void> {
  const [finding] = await sandbox.inspect();
  if (finding?.status === "fail") remark(`${finding.detail} ${finding.fix} Until then, messages are held.`);
}

const hasAllNotes = ({ vault }: Agent) => vault.notes === "all" && vault.access !== "read" && !vault.tags;

async function greet({ url, services, deployment }: Daemon, { demo, dataDir, host, publicUrl }: Config) {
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
  return { isFirstRun, agent };
}
