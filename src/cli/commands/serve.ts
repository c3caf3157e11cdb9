import type { Command } from "commander";
import { TandemError } from "../../model/errors.ts";
import type { Config } from "../config.ts";
import type { Context } from "../context.ts";
import type { Daemon } from "../daemon.ts";
import { commandName, print, remark } from "../terminal.ts";
import { signInLink } from "./open.ts";

export function addServeCommand(program: Command, context: Context): void {
  program
    .command("serve")
    .description("run the daemon")
    .action(() => serve(context.config));
  program
    .helpCommand(true)
    .allowExcessArguments()
    .action(() => {
      const [word] = program.args;
      if (word)
        throw new TandemError("invalid_request", `There is no command "${word}". \`tandem --help\` lists them.`);
      return serve(context.config);
    });
}

async function serve(config: Config): Promise<void> {
  const { promise: stopRequested, resolve: requestStop } = Promise.withResolvers<unknown>();
  // A second signal finds no listener and ends the process at once, which is as safe as any crash.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, requestStop);
  // A closed terminal or log pipe must not end the daemon.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners("error").on("error", () => {});

  const { startDaemon } = await import("../daemon.ts");
  {
    await using daemon = await startDaemon(config);
    // Nothing restarts a daemon that was started by hand, and all its work is in the database, so it goes on.
    process.on("unhandledRejection", (err) => daemon.services.log.error({ err }, "unhandled rejection"));
    await greet(daemon, config);
    await stopRequested;
  }
  print("Tandem has stopped.");
}

async function greet({ url, services, sandbox }: Daemon, { demo, dataDir, host, publicUrl }: Config): Promise<void> {
  const tandem = commandName();
  const link = signInLink(url, (await services.tokens.mintLink()).token);
  const hasCredential = await services.credentials.named("operator");
  const [agent] = await services.definitions.agents();
  const example = demo ? `--demo ${agent?.name} 'RUN uname -a'` : `${agent?.name} 'Hello'`;
  const lines = [
    `Tandem ${services.version} is listening on ${url}`,
    host && `It also listens on ${host}, without TLS: use a network that you trust, such as a tailnet.`,
    publicUrl && `Its public address is ${publicUrl}. \`${tandem} open --public\` prints a link for another device.`,
    `Its data is in ${dataDir}`,
    demo && "This is the demo: the real Claude Code runs in the real sandbox, but the model is a script.",
    !hasCredential &&
      `There is no model credential yet, so messages are held. Store one in the web app, or with: ${tandem} login`,
    `Sign in with this link, once, within an hour: ${link}`,
    agent && `Or, in another terminal: ${tandem} ask ${example}`,
  ];
  print(lines.filter(Boolean).join("\n"));

  const [finding] = await sandbox.inspect();
  if (finding?.status === "fail") remark(`${finding.detail} ${finding.fix} Until then, messages are held.`);
}
