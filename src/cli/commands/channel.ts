import type { Command } from "commander";
import { TandemError } from "../../model/errors.ts";
import { path } from "../client.ts";
import type { Context } from "../context.ts";
import { print, printList } from "../terminal.ts";

type Listed = { name: string; transport: string; agent?: string };

export function addChannelCommands(program: Command, context: Context): void {
  const channel = program.command("channel").description("add, list and remove channels");

  channel
    .command("add")
    .description("add a vault channel, or change who answers it")
    .argument("<name>")
    .option("--agent <agent>", "who answers it; default: the agent that lists it")
    .action(async (name: string, { agent }: { agent?: string }) => {
      await context.client.call("POST", "/api/channels", { name, transport: "vault", config: { agent } });
      print(`Saved ${name}.`);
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
}
