import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { hasCode, TandemError } from "../core/errors.ts";
import type { TimelineEntry } from "../core/events.ts";
import { AGENT, type Message, OPEN_STATES, type Thread, type Upload } from "../core/message.ts";
import type { Topics } from "../core/ports/bus.ts";
import { oneLine } from "../core/text.ts";
import { type Client, path } from "./client.ts";
import type { TurnPrinter } from "./turn-printer.ts";

const RECONNECT = { everyMs: 250, forMs: 60_000 };

export interface Draft {
  text: string;
  subject?: string;
  threadId?: string;
  newThread?: boolean;
  automated?: boolean;
  files?: Upload[];
}

export interface Sent {
  id: string;
  threadId: string;
}

interface MessageStatus {
  message: Message;
  answerChannel: string;
  replies: Message[];
  timeline: TimelineEntry[];
}

interface Following {
  printer: TurnPrinter;
  /** Whether to go on while the message is held. */
  wait?: boolean;
  /** Ends the following, and not the turn. */
  signal?: AbortSignal;
  onSent?(sent: Sent): unknown;
}

export async function send(client: Client, channel: string, draft: Draft, signal?: AbortSignal): Promise<Sent> {
  const body = { id: randomUUID(), ...draft };
  const { id, threadId } = await client.call<Sent>("POST", path`/api/channels/${channel}/send`, body, signal);
  return { id, threadId };
}

/** Sends a message and shows its turn, also across a restart of the daemon, until the message has ended or is held. */
export async function exchange(
  client: Client,
  channel: string,
  draft: Draft,
  { printer, wait, signal, onSent }: Following,
): Promise<{ message: Message; reply?: Message }> {
  const isOver = ({ state }: Message) => !OPEN_STATES.some((open) => open === state) || (state === "held" && !wait);
  let watched = channel;
  let sent: Sent | undefined;
  let lostAt: number | undefined;

  while (true) {
    const watching = new AbortController();
    const ended = AbortSignal.any([watching.signal, ...(signal ? [signal] : [])]);
    try {
      // Listening comes first, so that no word is missed.
      const events = await listen(client, watched, ended);
      lostAt = undefined;
      if (!sent) {
        sent = await send(client, channel, draft, ended);
        await onSent?.(sent);
      }
      let status = await statusOf(client, sent.id, ended);
      if (status.answerChannel !== watched) {
        watched = status.answerChannel;
        continue;
      }
      printer.catchUp(status.replies);
      if (!isOver(status.message)) await follow(events, sent.id, printer, wait);
      status = await statusOf(client, sent.id, ended);
      if (isOver(status.message))
        return { message: status.message, reply: printer.finish(await withReport(client, status)) };
      // A rename ends the stream.
      watched = status.answerChannel;
    } catch (error) {
      signal?.throwIfAborted();
      const isLost = hasCode(error, "not_running") || error instanceof TypeError;
      if (!isLost || !sent) throw error;
      if (lostAt === undefined)
        printer.aside(`The connection to Tandem is lost. Message ${sent.id} is safe; waiting for it to come back.`);
      lostAt ??= Date.now();
      if (Date.now() - lostAt > RECONNECT.forMs)
        throw new TandemError("not_running", `Tandem has not come back. ${howToFollow(sent)}`);
      await sleep(RECONNECT.everyMs);
    } finally {
      watching.abort();
    }
  }
}

export const howToFollow = ({ id }: Sent) => `The message is stored. To follow it: \`tandem where ${id}\`.`;

/** For remarks alone, so it is undefined if the thread cannot be read, as with a token that may only send. */
export async function peekAtThread(client: Client, id: string, signal?: AbortSignal): Promise<Thread | undefined> {
  const answer = client.call<{ thread: Thread }>("GET", path`/api/threads/${id}`, undefined, signal);
  return (await answer.catch(() => undefined))?.thread;
}

/** Says why, if a message's subject did not choose its thread. */
export async function subjectWarning(client: Client, draft: Draft, sent: Sent, signal?: AbortSignal) {
  const thread = draft.subject === undefined ? undefined : await peekAtThread(client, sent.threadId, signal);
  if (!thread || thread.subject === oneLine(draft.subject ?? "", 200)) return undefined;
  const why = draft.threadId
    ? "--thread has chosen the thread"
    : thread.isMain
      ? `${thread.channel} keeps one thread. Add --new for another, or set its "mode" to multi-threaded`
      : "it is blank";
  return `warning: --subject has no effect, since ${why}.`;
}

const statusOf = (client: Client, id: string, signal?: AbortSignal) =>
  client.call<MessageStatus>("GET", path`/api/messages/${id}`, undefined, signal);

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
