import { assignAdvice, hasLostAgent, type Routing, requireChannel, routeChannel } from "../agents/routing.ts";
import { chatOfThread } from "../conversations/chats.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { type Inbound, inboundInState, priorityOf } from "../conversations/rows.ts";
import { TandemError } from "../core/errors.ts";
import { OPEN_STATES } from "../core/message.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { Db, Tx } from "../db/database.ts";
import type { Lanes, Work } from "../queue/lanes.ts";
import { claimedIds, dropClaim } from "./offer-rows.ts";
import { answering } from "./presence.ts";

/** A change of agent or channel wakes a parked lane at once. This is for one whose waking was lost. */
const RECHECK_MS = 24 * 3600_000;

export const WAITING = "It waits for an attached session.";
const UNATTENDED = "No session is connected to answer here. Messages wait until one is.";
const AGENT_REMOVED = "The agent that answered here has been removed. Messages wait until the owner assigns another.";
export const NOT_OUR_SESSION = "An attached session answers here, and only that session can clear or compact itself.";

/** Whether sessions of the owner's own answer a channel. They do unless Tandem runs an agent for it. */
export const isAttached = ({ agent }: Routing) => agent?.backend !== "programmatic";

/** Once this is false, the offers that are left wait for Tandem. */
export async function takesSessions(db: Db, channel: string): Promise<boolean> {
  const routing = await routeChannel(db, channel);
  return routing !== undefined && isAttached(routing);
}

export async function requireAttached(db: Db, channel: string): Promise<void> {
  if (isAttached(await requireChannel(db, channel))) return;
  throw new TandemError("conflict", `Tandem answers ${channel} itself. For a session to, set "backend" to attached.`);
}

/** Whether a message is for whoever answers, and not a command to a session of Tandem's. */
export const isOfferable = ({ task }: Inbound) => task === "answer" || task === "steer";

/** The messages of a channel that sessions can claim, or have claimed. */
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

/** The threads whose lanes are parked. */
export function parkedThreads(db: Db) {
  return db
    .selectFrom("messages")
    .innerJoin("offers", "offers.message_id", "messages.id")
    .select("thread_id")
    .where("state", "in", OPEN_STATES);
}

export type Offers = ReturnType<typeof createOffers>;

/**
 * Puts messages to attached sessions. Each keeps its place in its thread's lane, which is parked meanwhile, so that
 * Tandem goes on in the same order if it comes to answer the channel itself.
 */
export function createOffers({ lanes, outbox, bus }: { lanes: Lanes; outbox: Outbox; bus: Bus }) {
  async function offer(tx: Tx, inbound: Inbound, reason = WAITING): Promise<void> {
    await dropClaim(tx, lanes, inbound.id);
    await tx.deleteFrom("offers").where("message_id", "=", inbound.id).execute();
    await tx.insertInto("offers").values({ message_id: inbound.id }).execute();
    const isAgentLost = await hasLostAgent(tx, inbound.channel);
    const lostReason = `The agent of ${inbound.channel} has been removed. ${assignAdvice(inbound.channel)}`;
    await outbox.setState(tx, inbound, "queued", isAgentLost ? lostReason : reason);
    tx.afterCommit(() => bus.publish("attached", inbound.channel, null));
    await explainSilence(tx, inbound, isAgentLost ? AGENT_REMOVED : UNATTENDED);
  }

  /** A transport's chat shows no states, so its people are told, once for each run of waiting messages. */
  async function explainSilence(tx: Tx, inbound: Inbound, text: string): Promise<void> {
    const { id, channel, thread_id, author } = inbound;
    if (author !== "person" || (await chatOfThread(tx, channel, thread_id)) === undefined) return;
    if (await answering(tx, channel).executeTakeFirst()) return;
    const waiting = offered(tx, channel, "pending").where("thread_id", "=", thread_id).select("id");
    const first = await waiting.orderBy("messages.seq").limit(1).executeTakeFirst();
    await outbox.notify(tx, inbound, `unattended:${first?.id ?? id}`, text);
  }

  return {
    offer,

    /** The front of a lane is for a session. So is all that was lined up behind it while Tandem still answered. */
    async park(tx: Tx, work: Work, inbound: Inbound): Promise<void> {
      const unoffered = await inboundInState(tx, inbound.thread_id, ...OPEN_STATES)
        .where("id", "not in", offered(tx, inbound.channel, "pending").select("id"))
        .where("id", "not in", claimedIds(tx))
        .orderBy("seq")
        .execute();
      for (const other of unoffered.filter(isOfferable)) await offer(tx, other);
      await lanes.defer(tx, work, new Date(Date.now() + RECHECK_MS), priorityOf(inbound));
    },

    /** Tandem has begun to answer a thread: what is behind `inbound` no longer waits for a session, nor is with one. */
    async withdraw(tx: Tx, inbound: Inbound): Promise<void> {
      const behind = await inboundInState(tx, inbound.thread_id, "queued", "running")
        .where("id", "!=", inbound.id)
        .where("reason", "is not", null)
        .where("id", "in", tx.selectFrom("offers").select("message_id"))
        .execute();
      for (const other of behind) await outbox.setState(tx, other, "queued");
    },
  };
}
