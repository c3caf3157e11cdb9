import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { hasCode, TandemError } from "../../core/errors.ts";
import type { TurnEvent } from "../../core/events.ts";
import { AGENT, type Message, OPEN_STATES, type Thread } from "../../core/message.ts";
import type { Topics } from "../../core/ports/bus.ts";
import { decodeText } from "../../core/text.ts";
import { type Client, path } from "../client.ts";
import { readUserFile } from "../console.ts";
import type { Context } from "../context.ts";
import { createTurnPrinter, type TurnPrinter } from "../turn-printer.ts";

const RECONNECT = { everyMs: 250, forMs: 60_000 };

interface Options {
  subject?: string;
  thread?: string;
  new?: boolean;
  file: string[];
  wait?: boolean;
  final?: boolean;
  automated?: boolean;
}

interface MessageStatus {
  message: Message;
  answerChannel: string;
  replies: Message[];
  timeline: (TurnEvent | { kind: "accepted" })[];
}

export function addAskCommand(program: Command, context: Context): void {
  program
    .command("ask")
    .description("send a message and print the reply as it comes")
    .argument("<agent>", "an agent or a channel")
    .argument("<text...>", "the message, or - to read it from stdin")
    .option("--subject <subject>", "the thread, for a multi-threaded agent")
    .option("--thread <id>", "a thread to go on with, from `tandem thread list`")
    .addOption(new Option("--new", "open a new thread for it").conflicts("thread"))
    .option("--file <path>", "attach a file; may be repeated", (file, files: string[]) => [...files, file], [])
    .option("--wait", "keep waiting when the message is held")
    .option("--final", "print only the last part of the reply, once it is complete")
    .option("--automated", "no person wrote this, so the agent may stay silent")
    // A text may well start with a dash, as a list does. Only a word that looks like an option is refused as one.
    .allowUnknownOption()
    .action(async (channel: string, words: string[], options: Options) => {
      const stray = !process.argv.includes("--") && words.find((word) => /^--?[a-z][\w-]*(=|$)/i.test(word));
      if (stray)
        throw new TandemError("invalid_request", `There is no option ${stray}. To send it as text, put -- before it.`);
      const body = {
        id: randomUUID(),
        text: words.join(" ") === "-" ? decodeText(await buffer(process.stdin), "The message") : words.join(" "),
        subject: options.subject,
        threadId: options.thread,
        newThread: options.new,
        automated: options.automated,
        files: options.file.map((file) => ({ name: basename(file), base64: readUserFile(file).toString("base64") })),
      };
      const isReplied = await ask(context.client, channel, body, options);
      process.exitCode = isReplied ? 0 : 1;
    });
}

async function ask(
  client: Client,
  channel: string,
  body: object,
  { wait, final, automated }: Options,
): Promise<boolean> {
  const printer = createTurnPrinter(client, { onlyFinal: final });
  const isOver = ({ state }: Message) => !OPEN_STATES.some((open) => open === state) || (state === "held" && !wait);
  let watched = channel;
  let id: string | undefined;
  let lostAt: number | undefined;

  while (true) {
    const watching = new AbortController();
    try {
      // Listening comes first, so that no word is missed. After a lost connection the same id sends nothing new.
      const events = await listen(client, watched, watching.signal);
      lostAt = undefined;
      id ??= (await client.call<{ id: string }>("POST", path`/api/channels/${channel}/send`, body)).id;
      const look = () => statusOf(client, id ?? "");
      let status = await look();
      if (status.answerChannel !== watched) {
        watched = status.answerChannel;
        continue;
      }
      printer.catchUp(status.replies);
      if (!isOver(status.message)) await follow(events, id, printer, wait);
      status = await look();
      if (isOver(status.message)) {
        const isReplied = printer.finish(await withReport(client, status));
        if (await isPlanProposed(client, status.message)) printer.aside(howToGoOn(channel, status.message));
        return isReplied || (automated === true && status.message.state === "answered");
      }
      // A rename ends the stream.
      watched = status.answerChannel;
    } catch (error) {
      const isLost = hasCode(error, "not_running") || error instanceof TypeError;
      if (!isLost || id === undefined) throw error;
      if (lostAt === undefined)
        printer.aside(`The connection to Tandem is lost. Message ${id} is safe; waiting for it to come back.`);
      lostAt ??= Date.now();
      if (Date.now() - lostAt > RECONNECT.forMs) return false;
      await sleep(RECONNECT.everyMs);
    } finally {
      watching.abort();
    }
  }
}

/** The chat is told so too, but only after the reply that ends this command. */
async function isPlanProposed(client: Client, { threadId }: Message): Promise<boolean> {
  const answer = await client.call<{ thread: Thread }>("GET", path`/api/threads/${threadId}`).catch(() => undefined);
  return answer?.thread.planning === "proposed";
}

const howToGoOn = (channel: string, { threadId }: Message) =>
  `A plan is waiting. To go ahead: \`tandem ask ${channel} --thread ${threadId} yes\`.`;

const statusOf = (client: Client, id: string) => client.call<MessageStatus>("GET", path`/api/messages/${id}`);

/** If Claude reported on the message's subagent in its reply to another, that reply is the rest of the answer. */
async function withReport(client: Client, status: MessageStatus): Promise<MessageStatus> {
  const { message, replies, timeline } = status;
  const pointer = timeline.find((event) => event.kind === "reported_in");
  const other = pointer && (await statusOf(client, pointer.id));
  const report = other?.replies.findLast(({ sender }) => sender === AGENT);
  return report ? { ...status, message: { ...message, reason: undefined }, replies: [...replies, report] } : status;
}

async function listen(client: Client, channel: string, signal: AbortSignal) {
  const { body } = await client.request("GET", path`/api/channels/${channel}/turn-events`, undefined, signal);
  return body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()) ?? [];
}

/** Narrates one message's events until it has ended or is held, or the stream ends. */
async function follow(
  events: Awaited<ReturnType<typeof listen>>,
  id: string,
  printer: TurnPrinter,
  wait?: boolean,
): Promise<void> {
  for await (const { data } of events) {
    const event: Topics["turn"] = JSON.parse(data);
    if (event.messageId !== id) continue;
    if (event.kind === "done" || event.kind === "error") return;
    if (event.kind === "state" && event.state === "held" && !wait) return;
    printer.tell(event);
  }
}
