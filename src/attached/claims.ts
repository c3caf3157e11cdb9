import { chatOfThread } from "../conversations/chats.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import { type Inbound, loadInbound } from "../conversations/rows.ts";
import { TandemError } from "../core/errors.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { type Basics, workerOf } from "../queue/lanes.ts";
import { findOffer, lapseLane, offered, takesClients } from "./offers.ts";
import type { Caller } from "./presence.ts";
import type { ClientResponder } from "./responder.ts";

export const CLAIM_MINUTES = 15;

const RELEASED = "A session gave it back.";
const REVOKED = "A session claimed it with a token that is no longer valid.";
const LAPSED = `A session claimed it, and gave no answer in ${CLAIM_MINUTES} minutes.`;

interface ClaimsDeps extends Basics<"db" | "lanes"> {
  messages: MessageStore;
  offer: ClientResponder["offer"];
}

/** The messages that wait on a channel, in the order in which they are handed out. People's pass those of agents. */
export function pendingIn(db: Db, channel: string) {
  return offered(db, channel, "pending")
    .orderBy((row) => row("author", "=", "agent"))
    .orderBy("messages.seq");
}

/**
 * The message that a client has claimed last, and is presumably working on. With claims in several chats there is no
 * telling, and a guess would show one person what is another's.
 */
export async function lastClaimedBy(
  db: Db,
  { channel, session }: Caller,
): Promise<Inbound | "several chats" | undefined> {
  const claims = await offered(db, channel, "claimed")
    .select(["id", "thread_id"])
    .where("claimed_by", session === undefined ? "is" : "=", session ?? null)
    .orderBy("claimed_at", "desc")
    .execute();
  const chats = await Array.fromAsync(claims, ({ thread_id }) => chatOfThread(db, channel, thread_id));
  if (new Set(chats).size > 1) return "several chats";
  return claims[0] && loadInbound(db, claims[0].id);
}

export type Claims = ReturnType<typeof createClaims>;

/** Gives each message to one client at a time. A claim is a row, so it outlives the connection and the daemon. */
export function createClaims({ db, lanes, messages, offer }: ClaimsDeps) {
  const lapseWorker = workerOf(lapseLane, {
    concurrency: 1,
    maxAttempts: 5,
    giveUp: lanes.setAside,
    run: (work) =>
      transact(db, async (tx) => {
        // Whatever ends a claim cancels this work, so the claim still stands.
        await lanes.finish(tx, work);
        const messageId = work.owner;
        if (await findOffer(tx, messageId)) await offer(tx, await loadInbound(tx, messageId), LAPSED);
      }),
  });

  return {
    lapseWorker,

    /** The first message that waits, which is now this client's. */
    async claim(tx: Tx, { channel, session, principalId }: Caller): Promise<Inbound | undefined> {
      const first = await pendingIn(tx, channel).select("id").limit(1).executeTakeFirst();
      if (!first || !(await takesClients(tx, channel))) return undefined;
      const inbound = await loadInbound(tx, first.id);
      const now = new Date();
      await messages.changeState(tx, inbound, "start", { code: "claimed" });
      await tx
        .updateTable("offers")
        .set({ claimed_at: now.toISOString(), claimed_by: session, principal_id: principalId })
        .where("message_id", "=", inbound.id)
        .execute();
      const dueAt = new Date(now.getTime() + CLAIM_MINUTES * 60_000);
      await lanes.add(tx, lapseLane(inbound.id), null, { dueAt });
      return inbound;
    },

    /** The principals that have claims. */
    holders: () => db.selectFrom("offers").select("principal_id").where("principal_id", "is not", null).execute(),

    /** Offers again all that was claimed with a token or an OAuth grant. */
    revoke: (principalId: string): Promise<void> =>
      transact(db, async (tx) => {
        const claimed = tx.selectFrom("offers").select("message_id").where("principal_id", "=", principalId);
        for (const { message_id } of await claimed.orderBy("seq").execute())
          await offer(tx, await loadInbound(tx, message_id), REVOKED);
      }),

    /** Puts a message back. One that waits already stays as it is. */
    async release(tx: Tx, inbound: Inbound): Promise<void> {
      if (inbound.state === "queued") return;
      if (!(await findOffer(tx, inbound.id))?.claimed_at) {
        throw new TandemError(
          "conflict",
          `Message ${inbound.id} is ${inbound.state}, so there is no claim to release.`,
        );
      }
      await offer(tx, inbound, RELEASED);
    },
  };
}
