import type { Command } from "commander";
import type { Delivery } from "../../channels/deliveries.ts";
import { TandemError } from "../../core/errors.ts";
import type { Finding } from "../../core/finding.ts";
import type { ListedChannel } from "../../http/api/shapes.ts";
import { path } from "../client.ts";
import { print, printList, shownTime } from "../console.ts";
import type { Context } from "../context.ts";
import { addAccessCommands } from "./channel-access.ts";
import { addAddCommand } from "./channel-add.ts";
import { printFindings } from "./doctor.ts";

export function addChannelCommands(program: Command, context: Context): void {
  const channel = program
    .command("channel")
    .description("add, list and remove channels, and say who may write to a bot");

  addAddCommand(channel, context);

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
    .command("deliveries")
    .description("list what came to a webhook or a watched folder, or the mail that a mailbox refused")
    .argument("<name>")
    .option("--json")
    .action(async (name: string, options: { json?: boolean }) => {
      const { deliveries } = await context.client.call<{ deliveries: Delivery[] }>(
        "GET",
        path`/api/channels/${name}/deliveries`,
      );
      printList(deliveries, options, {
        TIME: ({ at }) => shownTime(at),
        WHAT: ({ summary }) => summary,
        OUTCOME: ({ outcome, message }) => (outcome === "taken" && message ? message.state : outcome),
        MESSAGE: ({ message }) => message?.id,
        REASON: ({ reason }) => reason,
      });
    });

  channel
    .command("list")
    .description("list the channels, and who answers each")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList((await context.client.call<{ channels: ListedChannel[] }>("GET", "/api/channels")).channels, options, {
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
