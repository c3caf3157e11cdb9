import { routeChannel } from "../agents/routing.ts";
import type { Conclude } from "../conversations/conclude.ts";
import type { Enqueuer } from "../conversations/enqueue.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import { AGENT, TERMINAL } from "../core/message.ts";
import type { Spoken } from "../core/ports/terminal.ts";
import { clip, oneLine } from "../core/text.ts";
import type { Row, Tx } from "../db/database.ts";

/** The agent can write its own transcript, and so as much of this as it likes. */
const MOST_AT_ONCE = 50;
const SHOWN_LENGTH = 50_000;

export interface SpokenDeps {
  messages: MessageStore;
  enqueuer: Pick<Enqueuer, "store">;
  conclude: Conclude;
}

/** Adds what was said in a take-over to its thread's messages. None gets a turn, goes to a chat app, or bears a person's name. */
export async function keepSpoken(
  tx: Tx,
  { messages, enqueuer, conclude }: SpokenDeps,
  thread: Row<"threads">,
  spoken: Spoken[],
) {
  const { id: threadId, channel, audience, definition_id, subject } = thread;
  if (!(await routeChannel(tx, channel))) return;
  const about = { channel, audience, person: audience, source: `terminal:${threadId}` };
  for (const said of spoken.slice(-MOST_AT_ONCE)) {
    const [id, text] = [oneLine(said.id, 100), clip(said.text, SHOWN_LENGTH)];
    if (said.isClaudes) {
      const row = { ...about, source_id: id, thread_id: threadId, definition_id, subject, text };
      const stored = await messages.insert(tx, { ...row, direction: "outbound", sender: AGENT });
      if (stored) await messages.announceMessage(tx, stored, stored);
    } else {
      const typed = { ...about, sourceId: id, threadId, text, answerChannel: channel };
      const stored = await enqueuer.store(tx, { ...typed, author: "person", sender: TERMINAL });
      if (stored) await conclude(tx, stored, { event: "answer" });
    }
  }
}
