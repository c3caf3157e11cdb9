import { routeChannel } from "../agents/routing.ts";
import type { Conclude } from "../conversations/conclude.ts";
import type { Enqueuer } from "../conversations/enqueue.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import { AGENT, TERMINAL } from "../core/message.ts";
import type { TerminalMessage } from "../core/ports/terminal.ts";
import { clip, oneLine } from "../core/text.ts";
import type { Row, Tx } from "../db/database.ts";

/** The agent can write its own transcript, and so as much of this as it likes. */
const MOST_AT_ONCE = 50;
const SHOWN_LENGTH = 50_000;

export interface KeepDeps {
  messages: MessageStore;
  enqueuer: Pick<Enqueuer, "store">;
  conclude: Conclude;
}

/** Adds what was said in a take-over to its thread's messages. None gets a turn, goes to a chat app, or bears a person's name. */
export async function keepMessages(
  tx: Tx,
  { messages, enqueuer, conclude }: KeepDeps,
  thread: Row<"threads">,
  said: TerminalMessage[],
) {
  const { id: threadId, channel, audience, definition_id, subject } = thread;
  // The agent may only read a channel whose answers go elsewhere.
  if ((await routeChannel(tx, channel))?.answerChannel !== channel) return;
  const about = { channel, audience, person: audience, source: `terminal:${threadId}` };
  for (const one of said.slice(-MOST_AT_ONCE)) {
    const [id, text] = [oneLine(one.id, 100), clip(one.text, SHOWN_LENGTH)];
    if (one.isClaudes) {
      const row = { ...about, source_id: id, thread_id: threadId, definition_id, subject, text };
      const stored = await messages.insert(tx, { ...row, direction: "outbound", sender: AGENT });
      if (stored) await messages.announceMessage(tx, stored, stored);
    } else {
      const typed = { ...about, sourceId: id, threadId, text };
      const stored = await enqueuer.store(tx, { ...typed, author: "person", sender: TERMINAL });
      if (stored) await conclude(tx, stored, { event: "answer" });
    }
  }
}
