import { randomUUID } from "node:crypto";
import { routeChannel } from "../agents/routing.ts";
import { AGENT, finalText, textsIn, wholeText } from "../core/message.ts";
import type { SaidPart } from "../core/ports/turn.ts";
import { clip } from "../core/text.ts";
import { type Db, startsWith, type Tx } from "../db/database.ts";
import type { MessageStore } from "./message-store.ts";
import type { Outbox } from "./outbox.ts";
import { selectReply } from "./reply-parts.ts";
import { type InboundHeader, partsOf, textOf, updateTurn } from "./rows.ts";

const UNSENT_LENGTH = 20_000;

/** When words are posted. */
type Occasion =
  | "reply"
  /** Claude begins to wait for its subagents. */
  | "interim"
  | "before-question"
  /** The message has ended before its answer was complete. */
  | "partial"
  /** A background command has ended, after the message was answered. */
  | "background";

/** Starts the key of all that an agent posts with its tools while it works on a message. */
export const postKey = (inboundId: string) => `post:${inboundId}:`;

export const saidIn = ({ said_json }: InboundHeader): SaidPart[] => JSON.parse(said_json ?? "[]");

/** Keeps what Claude has said for the message's reply, which a later attempt may complete. */
export async function addToSaid(tx: Tx, inbound: InboundHeader, parts: SaidPart[]): Promise<InboundHeader> {
  if (parts.length === 0) return inbound;
  const said_json = JSON.stringify([...saidIn(inbound), ...parts]);
  await updateTurn(tx, inbound.id).set({ said_json }).execute();
  return { ...inbound, said_json };
}

export async function latestReplyTo(db: Db, inboundId: string) {
  const row = await db
    .selectFrom("messages")
    .select(["id", "channel", "text_json"])
    .where((row) => row.and({ in_reply_to: inboundId, sender: AGENT, direction: "outbound" }))
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirst();
  return row && { id: row.id, channel: row.channel, text: textOf(row) };
}

export type Replies = ReturnType<typeof createReplies>;

/** Turns what Claude has said into messages: all of it, and none of it twice. */
export function createReplies({ messages, outbox }: { messages: MessageStore; outbox: Outbox }) {
  /** Gives the message that holds the answer, which may be one that the agent posted earlier in its turn. */
  async function post(tx: Tx, inbound: InboundHeader, newParts: SaidPart[], occasion: Occasion = "reply") {
    const stored = occasion === "background" || occasion === "before-question" ? [] : saidIn(inbound);
    if (stored.length > 0) await updateTurn(tx, inbound.id).set({ said_json: null }).execute();
    const said = [...stored, ...newParts];

    // Most answers are one text at the first attempt, and need neither of these queries.
    const isPlain = occasion === "reply" && said.length === 1 && !inbound.commits && !inbound.lost_attempt;
    const earlier = isPlain || occasion === "background" ? [] : await postedFor(tx, inbound);
    const agent = isPlain ? undefined : (await routeChannel(tx, inbound.channel))?.agent;
    const { parts, unsent, repeatsPost } = selectReply(said, {
      replies: agent?.replies ?? "whole",
      mayBeSilent: inbound.author !== "person" || occasion !== "reply" || earlier.length > 0,
      posted: earlier.flatMap((message) => textsIn(partsOf(message))),
    });
    if (unsent.length > 0)
      await messages.record(tx, inbound, { kind: "unsent", text: clip(unsent.join("\n\n"), UNSENT_LENGTH) });

    const text = wholeText(parts);
    const isReply = occasion !== "background" && !repeatsPost;
    const content = { text, parts, isReply, isPartial: occasion === "partial", sender: AGENT };
    const row = text ? await outbox.post(tx, inbound, { ...content, key: randomUUID() }) : undefined;
    if (row && isReply) return { id: row.id, text };

    const answer = earlier.findLast((one) => textOf(one).trim() === finalText(said).trim()) ?? earlier.at(-1);
    if (!answer || occasion !== "reply") return undefined;
    await tx.updateTable("messages").set({ in_reply_to: inbound.id }).where("id", "=", answer.id).execute();
    return { id: answer.id, text: textOf(answer) };
  }

  return { post };
}

/** What the agent has already sent to a message's chat while it worked on it. */
function postedFor(tx: Tx, { id, seq, thread_id, answer_channel }: InboundHeader) {
  return tx
    .selectFrom("messages")
    .selectAll()
    .where((row) => row.and({ thread_id, channel: answer_channel, sender: AGENT, direction: "outbound", partial: 0 }))
    .where("seq", ">", seq)
    .where((row) => row.or([row("in_reply_to", "=", id), startsWith("source_id", postKey(id))]))
    .orderBy("seq")
    .execute();
}
