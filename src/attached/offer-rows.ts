import type { MirroredMessage } from "../core/ports/mirror.ts";
import type { Db, Tx } from "../db/database.ts";
import type { Row } from "../db/tables/work.ts";
import type { Lanes } from "../queue/lanes.ts";
import { defineLane } from "../queue/lanes.ts";

/** Holds one row, which is due when the claim on this message lapses. */
export const lapseLane = defineLane<null>("lapse");

export function findOffer(db: Db, messageId: string) {
  return db.selectFrom("offers").selectAll().where("message_id", "=", messageId).executeTakeFirst();
}

/** The ids of the messages that sessions have claimed. */
export const claimedIds = (db: Db) => db.selectFrom("offers").select("message_id").where("claimed_at", "is not", null);

/** Ends the claim on a message, if there is one. Says whether the message was ever put to sessions. */
export async function dropClaim(tx: Tx, lanes: Lanes, messageId: string): Promise<boolean> {
  const offer = await findOffer(tx, messageId);
  if (offer?.claimed_at) {
    const unclaimed = { claimed_at: null, claimed_by: null, principal_id: null };
    await tx.updateTable("offers").set(unclaimed).where("seq", "=", offer.seq).execute();
    await lanes.cancel(tx, lapseLane(messageId));
  }
  return offer !== undefined;
}

/** What the note of a message says, if the message was ever put to sessions. */
export async function claimOf(db: Db, { id, state }: Row<"messages">): Promise<MirroredMessage["claim"]> {
  const offer = await findOffer(db, id);
  const isWaiting = state === "queued" || state === "held";
  const status = state === "running" ? "in-flight" : isWaiting ? "pending" : "handled";
  return offer && { status, claimedAt: offer.claimed_at ?? "" };
}
