import type { Command } from "commander";
import type { Thread } from "../../core/message.ts";
import { dollars } from "../../core/text.ts";
import { path } from "../client.ts";
import { print, printList } from "../console.ts";
import type { Context } from "../context.ts";

export function addThreadCommands(program: Command, context: Context): void {
  const thread = program.command("thread").description("list, rename, reset and delete threads");

  thread
    .command("list")
    .description("list threads, the most recently active first")
    .argument("[channel]")
    .option("--json")
    .action(async (channel: string | undefined, options: { json?: boolean }) => {
      const { threads } = await context.client.call<{ threads: Thread[] }>(
        "GET",
        channel ? path`/api/threads?channel=${channel}` : "/api/threads",
      );
      printList(threads, options, {
        ID: (listed) => listed.id,
        CHANNEL: (listed) => listed.channel,
        STATUS: (listed) => listed.status,
        TURNS: (listed) => listed.turnCount,
        COST: (listed) => dollars(listed.usage.costUsd),
        TITLE: (listed) => listed.title,
      });
    });

  thread
    .command("rename")
    .description("give a thread a title")
    .argument("<id>")
    .argument("<title...>")
    .action(async (id: string, title: string[]) => {
      await context.client.call("PATCH", path`/api/threads/${id}`, { title: title.join(" ") });
      print("Renamed.");
    });

  thread
    .command("reset")
    .description("go on in a new session; the messages stay")
    .argument("<id>")
    .action(async (id: string) => {
      await context.client.call("POST", path`/api/threads/${id}/reset`);
      print("The next message starts a new session.");
    });

  thread
    .command("rm")
    .description("delete a thread with its messages, notes, files and checkpoint")
    .argument("<id>")
    .action(async (id: string) => {
      await context.client.call("DELETE", path`/api/threads/${id}`);
      print("Deleted.");
    });
}
