import { type Routing, requireChannel, routeChannel } from "../agents/routing.ts";
import { type InboundHeader, inboundInState } from "../conversations/rows.ts";
import { TandemError } from "../core/errors.ts";
import { OPEN_STATES } from "../core/message.ts";
import { isKnownEmpty } from "../db/cache.ts";
import type { Db, Row } from "../db/database.ts";
import { defineLane } from "../queue/lanes.ts";

/** Holds one row, which is due when the claim on this message lapses. */
export const lapseLane = defineLane<null>("lapse");

export async function findOffer(db: Db, messageId: string) {
  if (await isKnownEmpty(db, "offers", () => db.selectFrom("offers"))) return undefined;
  return db.selectFrom("offers").selectAll().where("message_id", "=", messageId).executeTakeFirst();
}

/** The ids of the messages that clients have claimed. */
const claimedIds = (db: Db) => db.selectFrom("offers").select("message_id").where("claimed_at", "is not", null);

/** What the note of a message says, if the message was ever offered to clients. */
export async function claimOf(db: Db, { id, state }: Row<"messages">) {
  const offer = await findOffer(db, id);
  const isWaiting = state === "queued" || state === "held";
  const status = state === "running" ? "in-flight" : isWaiting ? "pending" : "handled";
  return offer && ({ status, claimedAt: offer.claimed_at ?? "" } as const);
}

/** Whether clients of the owner's own answer a channel. They do unless Tandem runs an agent for it. */
export const isAttached = ({ agent }: Routing) => agent?.backend !== "programmatic";

/** As `isAttached`, and false for a channel that is gone. Once it is false, Tandem's turns answer what was offered. */
export async function takesClients(db: Db, channel: string): Promise<boolean> {
  const routing = await routeChannel(db, channel);
  return routing !== undefined && isAttached(routing);
}

export async function requireAttached(db: Db, channel: string): Promise<void> {
  if (isAttached(await requireChannel(db, channel))) return;
  throw new TandemError("conflict", `Tandem answers ${channel} itself. For a session to, set "backend" to attached.`);
}

/** The messages of a channel that clients can claim, or have claimed. */
export function offered(db: Db, channel: string, as: "pending" | "claimed") {
  const offers = db
    .selectFrom("offers")
    .innerJoin("messages", "messages.id", "offers.message_id")
    .innerJoin("turns", "turns.message_id", "messages.id")
    .where("channel", "=", channel);
  return as === "pending"
    ? offers.where("state", "=", "queued")
    : offers.where("state", "=", "running").where("claimed_at", "is not", null);
}

/** The threads whose lanes wait for a client. */
export function parkedThreads(db: Db) {
  return db
    .selectFrom("messages")
    .innerJoin("offers", "offers.message_id", "messages.id")
    .select("thread_id")
    .distinct()
    .where("state", "in", OPEN_STATES)
    .execute();
}

/** A thread's open messages that are neither on offer nor claimed, up to the first that waits for its words. */
export async function unoffered(db: Db, { thread_id, channel }: InboundHeader): Promise<InboundHeader[]> {
  const open = await inboundInState(db, thread_id, ...OPEN_STATES)
    .where("id", "not in", offered(db, channel, "pending").select("id"))
    .where("id", "not in", claimedIds(db))
    .execute();
  const end = open.findIndex(({ awaits_words }) => awaits_words);
  return end < 0 ? open : open.slice(0, end);
}
