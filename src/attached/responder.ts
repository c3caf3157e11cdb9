import { hasLostAgent } from "../agents/routing.ts";
import { chatOfThread } from "../conversations/chats.ts";
import type { Conclude, Ending } from "../conversations/conclude.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import type { Outbox } from "../conversations/outbox.ts";
import type { Responder } from "../conversations/responder.ts";
import { type Inbound, type InboundHeader, priorityOf } from "../conversations/rows.ts";
import { countTurn } from "../conversations/threads.ts";
import { TANDEM } from "../core/message.ts";
import type { Tx } from "../db/database.ts";
import type { Basics } from "../queue/lanes.ts";
import { findOffer, lapseLane, offered, unoffered } from "./offers.ts";
import { answeringClients } from "./presence.ts";

/** A change of agent or channel wakes a parked lane at once. This recheck is in case that wake-up is lost. */
const RECHECK_MS = 24 * 3600_000;

const UNATTENDED = "No session is connected to answer here. Messages wait until one is.";
const AGENT_REMOVED = "The agent that answered here has been removed. Messages wait until the owner assigns another.";
const NOT_OUR_SESSION = "An attached session answers here, and only that session can clear or compact itself.";
const NO_PLANNING = "An attached session answers here, and Tandem cannot hold it to a plan. Ask it for one in words.";

interface ClientResponderDeps extends Basics<"lanes" | "bus"> {
  messages: MessageStore;
  outbox: Outbox;
  conclude: Conclude;
}

export type ClientResponder = ReturnType<typeof createClientResponder>;

/**
 * Offers messages to attached clients. Each keeps its place in its thread's lane, which is parked meanwhile, so that
 * Tandem goes on in the same order if it comes to answer the channel itself.
 */
export function createClientResponder({ lanes, bus, messages, outbox, conclude }: ClientResponderDeps) {
  /** `detail` says why a message is offered again. */
  async function offer(tx: Tx, inbound: InboundHeader, detail?: string): Promise<void> {
    const { id, channel } = inbound;
    // A new row goes to the end of the clients' streams.
    const old = await tx.deleteFrom("offers").where("message_id", "=", id).returning("claimed_at").executeTakeFirst();
    if (old?.claimed_at) await lanes.cancel(tx, lapseLane(id));
    await tx.insertInto("offers").values({ message_id: id }).execute();
    const isAgentLost = await hasLostAgent(tx, channel);
    await messages.changeState(
      tx,
      inbound,
      "queue",
      isAgentLost ? { code: "agent-lost", channel } : { code: "awaits-client", detail },
    );
    tx.afterCommit(() => bus.publish("attached", channel, null));
    await explainSilence(tx, inbound, isAgentLost ? AGENT_REMOVED : UNATTENDED);
  }

  /** A transport's chat shows no states, so its people are told, once for each run of waiting messages. */
  async function explainSilence(tx: Tx, inbound: InboundHeader, text: string): Promise<void> {
    const { id, channel, thread_id, author } = inbound;
    if (author !== "person" || (await chatOfThread(tx, channel, thread_id)) === undefined) return;
    if (await answeringClients(tx, channel).executeTakeFirst()) return;
    const waiting = offered(tx, channel, "pending").where("thread_id", "=", thread_id).select("id");
    const first = await waiting.orderBy("messages.seq").limit(1).executeTakeFirst();
    await outbox.notify(tx, inbound, `unattended:${first?.id ?? id}`, text);
  }

  const isForClient = ({ task }: InboundHeader) => task === "answer" || task === "steer";

  const take = (tx: Tx, inbound: InboundHeader) =>
    isForClient(inbound)
      ? offer(tx, inbound)
      : conclude(tx, inbound, {
          event: "answer",
          reply: inbound.task === "plan" ? NO_PLANNING : NOT_OUR_SESSION,
          sender: TANDEM,
        });

  const responder: Responder = {
    /** A message is taken with those that waited behind it for its words, and not before a voice note ahead of it. */
    async receive(tx, inbound) {
      for (const next of await unoffered(tx, inbound)) if (next.state !== "running") await take(tx, next);
    },

    async begin(tx, work, inbound) {
      await lanes.defer(tx, work, new Date(Date.now() + RECHECK_MS), priorityOf(inbound));
      // These were queued while Tandem still answered the channel.
      for (const other of await unoffered(tx, inbound)) await take(tx, other);
      return undefined;
    },

    describe: async () => ["An attached session answers this channel."],
  };

  return {
    ...responder,
    offer,

    /** A client has answered or dismissed a message. */
    async answer(tx: Tx, inbound: Inbound, ending: Ending): Promise<void> {
      await countTurn(tx, inbound, "reply" in ending ? ending.reply : "");
      await conclude(tx, inbound, ending);
    },

    /** Every change of state ends a claim, and shows in the note of a message that was ever offered. */
    async onStateChange(tx: Tx, inbound: InboundHeader): Promise<void> {
      const found = await findOffer(tx, inbound.id);
      if (found) await messages.updateNote(tx, inbound);
      if (!found?.claimed_at) return;
      const unclaimed = { claimed_at: null, claimed_by: null, principal_id: null };
      await tx.updateTable("offers").set(unclaimed).where("seq", "=", found.seq).execute();
      await lanes.cancel(tx, lapseLane(inbound.id));
    },
  };
}
