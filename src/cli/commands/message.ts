import { writeFileSync } from "node:fs";
import { type Command, Option } from "commander";
import { FIRST_OWNER } from "../../core/audience.ts";
import { messageOf, TandemError } from "../../core/errors.ts";
import type { TimelineEntry } from "../../core/events.ts";
import { KEPT_AFTER_RESET, type Message, type Thread } from "../../core/message.ts";
import { dollars, localTime, oneLine } from "../../core/text.ts";
import type { Preview } from "../../http/api/previews.ts";
import { path } from "../client.ts";
import { print, printJson, printList, shownTime } from "../console.ts";
import type { Context } from "../context.ts";
import { describeEvent } from "../turn-printer.ts";
import { addThreadImport } from "./own-setup.ts";

const personOption = () =>
  new Option("--person <name>", "look at what is this person's, or this group's").default(FIRST_OWNER, "your own");

export function addMessageCommands(program: Command, context: Context): void {
  program
    .command("messages")
    .description("list a channel's latest messages")
    .argument("<channel>")
    .option("--limit <count>", "how many", "20")
    .option("--subject <subject>", "only those of the thread with this subject")
    .addOption(personOption())
    .option("--json")
    .action(
      async (
        channel: string,
        { json, ...asked }: { limit: string; person: string; subject?: string; json?: boolean },
      ) => {
        const query = new URLSearchParams(asked);
        const messages: Message[] = [];
        for (let hasMore = true; hasMore; ) {
          const page = await context.client.call<{ messages: Message[]; hasEarlier: boolean }>(
            "GET",
            `${path`/api/channels/${channel}/messages`}?${query}`,
          );
          messages.unshift(...page.messages);
          hasMore = page.hasEarlier && messages.length < Number(asked.limit);
          query.set("limit", String(Number(asked.limit) - messages.length));
          query.set("before", messages[0]?.id ?? "");
        }
        printList(
          messages,
          { json },
          {
            ID: (message) => message.id,
            TIME: (message) => shownTime(message.ts),
            FROM: (message) => message.sender,
            STATE: (message) => (message.partial ? "unfinished" : message.state),
            TEXT: ({ text, files = [] }) =>
              [oneLine(text, 100), ...files.map(({ name, id }) => `[${name}: ${id}]`)].join(" "),
          },
        );
      },
    );

  program
    .command("where")
    .alias("timeline")
    .description("show where a message is, and all that has happened to it")
    .argument("<id>")
    .option("--json")
    .action(async (id: string, { json }: { json?: boolean }) => {
      const answer = await context.client.call<{ message: Message; timeline: TimelineEntry[] }>(
        "GET",
        path`/api/messages/${id}`,
      );
      if (json) return printJson(answer);
      const { channel, text, state, reason, usage } = answer.message;
      print(`To ${channel}: ${oneLine(text, 100)}`);
      for (const entry of answer.timeline) {
        const line =
          entry.kind === "accepted" ? "accepted" : entry.attempt ? `attempt ${entry.attempt}` : describeEvent(entry);
        if (line) print(`${localTime(new Date(entry.at), { withSeconds: true })}  ${line}`);
      }
      if (usage) print(`Cost: ${dollars(usage.costUsd)} (${usage.inputTokens} tokens in, ${usage.outputTokens} out)`);
      print(`It ${state === "failed" ? "has" : "is"} ${state}${reason ? `: ${reason}` : "."}`);
    });

  program
    .command("stop")
    .description("stop a channel's running turns")
    .argument("<channel>")
    .action(async (channel: string) => {
      const { stopped } = await context.client.call<{ stopped: string[] }>("POST", path`/api/channels/${channel}/stop`);
      print(stopped.length > 0 ? `Stopped ${stopped.join(", ")}.` : "Nothing is running.");
    });

  for (const [action, description, done] of [
    ["cancel", "cancel a message that is waiting or running", "Cancelled."],
    ["retry", "queue a failed or stopped message again", "Queued again."],
  ] as const) {
    program
      .command(action)
      .description(description)
      .argument("<id>")
      .action(async (id: string) => {
        await context.client.call("POST", path`/api/messages/${id}/${action}`);
        print(done);
      });
  }

  program
    .command("download")
    .description("save a message's file")
    .argument("<id>", "the file's id")
    .argument("<to>", "a path that does not exist yet, or - for stdout")
    .action(async (id: string, to: string) => {
      const bytes = await (await context.client.request("GET", path`/api/files/${id}`)).bytes();
      if (to === "-") return void process.stdout.write(bytes);
      try {
        writeFileSync(to, bytes, { flag: "wx" });
      } catch (error) {
        throw new TandemError(
          "invalid_request",
          `${to} cannot be written (${messageOf(error).split(",")[0]}). Choose another path.`,
        );
      }
    });
}

const NO_SERVER = "No web server is running in that thread on this node. Ask the agent to start one in the background.";

export function addThreadCommands(program: Command, context: Context): void {
  const thread = program.command("thread").description("list, import, rename, reset and delete threads");
  addThreadImport(thread, context);

  thread
    .command("list")
    .description("list threads, the most recently active first")
    .argument("[channel]")
    .addOption(personOption())
    .option("--json")
    .action(async (channel: string | undefined, options: { person: string; json?: boolean }) => {
      const query = new URLSearchParams({ person: options.person, ...(channel && { channel }) });
      const { threads } = await context.client.call<{ threads: Thread[] }>("GET", `/api/threads?${query}`);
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
    .command("set")
    .description("give a thread its own model or effort; default goes back to its agent's")
    .argument("<id>")
    .option("--model <name>", "such as sonnet")
    .option("--effort <level>", "low, medium, high, xhigh or max")
    .action(async (id: string, options: { model?: string; effort?: string }) => {
      const { thread } = await context.client.call<{ thread: Thread }>("PATCH", path`/api/threads/${id}`, options);
      print(`Model: ${thread.model ?? "the agent's"}. Effort: ${thread.effort ?? "the agent's"}.`);
    });

  thread
    .command("preview")
    .description("print a link to each web server that a thread's agent has running")
    .argument("<id>")
    .option("--public", "for another device")
    .action(async (id: string, options: { public?: boolean }) => {
      const route = `${path`/api/threads/${id}/previews`}?for=${options.public ? "public" : "here"}`;
      const { previews } = await context.client.call<{ previews: Preview[] }>("GET", route);
      const problem = previews.length > 0 ? previews.find((one) => one.problem)?.problem : NO_SERVER;
      if (problem) throw new TandemError("conflict", problem);
      for (const { url } of previews) print(`${url}`);
    });

  thread
    .command("reset")
    .description("go on in a new session; the messages, memory files, notes and workspace stay")
    .argument("<id>")
    .action(async (id: string) => {
      await context.client.call("POST", path`/api/threads/${id}/reset`);
      print(`The next message starts a new session. ${KEPT_AFTER_RESET}`);
    });

  thread
    .command("rm")
    .description("delete a thread with its messages, notes, files, checkpoint and checkout")
    .argument("<id>")
    .option("--force", "also if its checkout has work that has not been applied")
    .action(async (id: string, { force = false }) => {
      await context.client.call("DELETE", path`/api/threads/${id}?force=${String(force)}`);
      print("Deleted.");
    });
}
