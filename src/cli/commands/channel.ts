import { resolve } from "node:path";
import type { Command } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { Finding } from "../../core/finding.ts";
import type { AccessRules } from "../../core/ports/access.ts";
import { path } from "../client.ts";
import { print, printList, readSecret } from "../console.ts";
import type { Context } from "../context.ts";
import { addAccessCommands, printInvitation } from "./channel-access.ts";
import { printFindings } from "./doctor.ts";

type Listed = { name: string; transport: string; agent?: string; config?: { agent?: string } };
type AddOptions = { agent?: string; transport?: string; vault?: string; apiRoot?: string; stateDir?: string };

export function addChannelCommands(program: Command, context: Context): void {
  const channel = program
    .command("channel")
    .description("add, list and remove channels, and say who may write to a bot");

  channel
    .command("add")
    .description("add a channel, or change one")
    .argument("<name>")
    .option("--agent <agent>", "who answers it; default: the agent that lists it")
    .option("--transport <transport>", "vault, http-ui, or telegram, which asks for the bot's token")
    .option("--vault <name>", "the vault that holds a vault channel's messages")
    .option("--api-root <url>", "a Telegram Bot API server of your own")
    .option("--state-dir <folder>", "where the bot's access.json is, if not in the state folder")
    .action((name: string, options: AddOptions) => add(context, name, options));

  channel
    .command("status")
    .description("say who answers a channel, and what is wrong with it")
    .argument("<name>")
    .option("--json")
    .action(async (name: string, options: { json?: boolean }) => {
      const route = path`/api/channels/${name}/test`;
      printFindings((await context.client.call<{ findings: Finding[] }>("POST", route)).findings, options);
    });

  channel
    .command("list")
    .description("list the channels, and who answers each")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList((await context.client.call<{ channels: Listed[] }>("GET", "/api/channels")).channels, options, {
        NAME: (listed) => listed.name,
        TRANSPORT: (listed) => listed.transport,
        AGENT: (listed) => listed.agent ?? "(none)",
      });
    });

  channel
    .command("rm")
    .description("remove a channel; its messages stay")
    .argument("<name>")
    .action(async (name: string) => {
      const { removed } = await context.client.call<{ removed: boolean }>("DELETE", path`/api/channels/${name}`);
      if (!removed)
        throw new TandemError(
          "unknown_channel",
          `There is no channel named "${name}". \`tandem channel list\` shows them.`,
        );
      print(`Removed ${name}.`);
    });

  addAccessCommands(channel, context);
}

async function add(context: Context, name: string, { transport: asked, stateDir, ...given }: AddOptions) {
  const { call } = context.client;
  const { channels } = await call<{ channels: Listed[] }>("GET", "/api/channels");
  const old = channels.find((channel) => channel.name === name);
  const transport = asked ?? old?.transport ?? "vault";
  const config = { ...given, stateDir: stateDir && resolve(stateDir) };
  if (transport !== "telegram") {
    await call("POST", "/api/channels", { name, transport, config });
    return print(`Saved ${name}.`);
  }

  const agents = channels.filter((channel) => channel.name === channel.agent);
  const agent = given.agent ?? (old ? old.config?.agent : agents.length === 1 ? agents[0]?.name : undefined);
  const token = asked || given.apiRoot ? await readSecret("Paste the bot's token from @BotFather") : undefined;
  await call("POST", "/api/channels", { name, transport, config: { ...config, agent, token } });
  print(`Saved ${name}. ${agent ?? "Whichever agent lists it, or else an attached session,"} answers it.`);
  const { people } = await call<AccessRules>("GET", path`/api/channels/${name}/access`);
  if (people.length === 0) await printInvitation(context, name);
}
