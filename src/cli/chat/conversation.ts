import type { z } from "zod";
import { FIRST_OWNER } from "../../core/audience.ts";
import { type Command, parseCommand } from "../../core/commands.ts";
import { TandemError } from "../../core/errors.ts";
import type { MessageMarks } from "../../core/events.ts";
import type { Message, Thread } from "../../core/message.ts";
import { type Client, path } from "../client.ts";
import { type Draft, exchange, type Sent, subjectWarning } from "../exchange.ts";
import type { Screen } from "../screen.ts";
import { createTurnPrinter, describeEvent } from "../turn-printer.ts";

/** Without a thread, these would be about the agent's latest, which may be another conversation. */
const NEED_A_THREAD: Command["name"][] = ["stop", "steer", "new", "compact", "diff", "undo", "preview"];
/** These open a thread, as a message does. */
const OPEN_A_THREAD: Command["name"][] = ["plan", "model", "effort"];

export type Place = Pick<Draft, "subject" | "threadId" | "newThread">;

/** Messages to one thread of a channel. The first one settles which thread that is, unless `place` names it. */
export async function openConversation(client: Client, channel: string, place: Place, signal?: AbortSignal) {
  const latest = async (query: Record<string, string>) => {
    const route = `${path`/api/channels/${channel}/messages`}?${new URLSearchParams({ ...query, limit: "20" })}`;
    return (
      await client.call<{ messages: (Message & z.infer<typeof MessageMarks>)[] }>("GET", route, undefined, signal)
    ).messages;
  };
  if (place.threadId) await requireThread(client, channel, place.threadId);
  const { person = FIRST_OWNER } = await client.call<{ person?: string }>("GET", "/api/session");
  const history = await latest(place.threadId ? { threadId: place.threadId } : { main: "true", person });
  let threadId = place.newThread ? undefined : history.at(-1)?.threadId;
  let seen = new Set(history.map(({ id }) => id));
  let nextPlace = place;
  /** The messages that are on their way or being followed, each as the promise of its id. */
  const open = new Set<Promise<Sent | undefined>>();
  let lastSent: Promise<unknown> = Promise.resolve();

  async function rememberThread(draft: Draft, sent: Sent, screen: Screen): Promise<void> {
    nextPlace = { threadId: sent.threadId };
    const warning = await subjectWarning(client, draft, sent, signal);
    if (warning) screen.remark(warning);
  }

  /** The first look at a thread only notes what it has, which is history. */
  async function markShown({ id, threadId: its }: Message): Promise<void> {
    if (its !== nextPlace.threadId) return;
    const messages = await latest({ threadId: its });
    for (const message of messages) if (its !== threadId || message.inReplyTo === id) seen.add(message.id);
    threadId = its;
  }

  return {
    threadId: () => nextPlace.threadId,

    /** Sends a message and shows its turn. Says whether it got a reply. */
    async say(text: string, screen: Screen): Promise<boolean> {
      const command = parseCommand(text)?.name;
      const { promise: stored, resolve: onStored } = Promise.withResolvers<Sent | undefined>();
      const before = lastSent;
      lastSent = stored;
      open.add(stored);
      using printer = createTurnPrinter(client, screen);
      try {
        // The one before may be about to open the thread.
        await before;
        const isPlaced = Boolean(threadId ?? nextPlace.threadId ?? nextPlace.subject ?? nextPlace.newThread);
        if (command && !isPlaced && NEED_A_THREAD.includes(command))
          throw new TandemError("conflict", `/${command} is about a conversation, and this one has not begun.`);
        const draft = { text, ...nextPlace };
        async function onSent(sent: Sent): Promise<void> {
          if (!command || isPlaced || OPEN_A_THREAD.includes(command)) await rememberThread(draft, sent, screen);
          onStored(sent);
        }
        const { message, reply } = await exchange(client, channel, draft, { printer, signal, onSent });
        await markShown(message);
        return reply !== undefined;
      } finally {
        onStored(undefined);
        open.delete(stored);
      }
    },

    /** Ends this conversation's own messages, and no one else's turn. The latest goes first, so that it never starts. */
    async stop(): Promise<void> {
      // It may have ended by itself meanwhile, which its turn then shows.
      for (const sent of (await Promise.all(open)).toReversed())
        if (sent) await client.call("POST", path`/api/messages/${sent.id}/cancel`).catch(() => {});
    },

    /** Shows what has come outside a followed turn: a job's result, a late report, the answer to a held message. */
    async showNews(screen: Screen): Promise<void> {
      if (!threadId || open.size > 0) return;
      const lookedAfter = lastSent;
      const messages = await latest({ threadId });
      if (lastSent !== lookedAfter) return;
      for (const { id, direction, sender, text, asks, request, files = [] } of messages) {
        if (direction === "inbound" || seen.has(id) || (asks && request?.state !== "pending")) continue;
        if (text) screen.write(`${text}\n`);
        const attached = describeEvent({ kind: "message", id, sender, text: "", files });
        if (attached) screen.remark(attached);
      }
      seen = new Set(messages.map(({ id }) => id));
    },
  };
}

async function requireThread(client: Client, channel: string, id: string): Promise<void> {
  const { thread } = await client.call<{ thread: Thread }>("GET", path`/api/threads/${id}`);
  if (thread.channel !== channel)
    throw new TandemError("invalid_request", `That thread is in ${thread.channel}. Name that in place of ${channel}.`);
}
