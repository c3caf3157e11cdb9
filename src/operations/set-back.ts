import type { SetBack } from "../core/ports/operations.ts";
import type { Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";

/**
 * Keeps each wait as long as it was meant to be after the clock has been set back: a retry, a hold, a claim, a look at
 * a vault. Jobs are left out, since they wait for a time of day, and are lined up anew.
 */
export async function shortenWaits(tx: Tx, lanes: Lanes, { byMs }: SetBack): Promise<void> {
  const now = new Date().toISOString();
  const earlier = (time: string) => (time > now ? new Date(Date.parse(time) - byMs).toISOString() : time);

  for (const { scope, since, until } of await tx.selectFrom("holds").selectAll().execute()) {
    const times = { since: earlier(since), until: earlier(until) };
    await tx.updateTable("holds").set(times).where("scope", "=", scope).execute();
  }
  const connected = tx.selectFrom("attached_sessions").selectAll().where("live_until", ">", now);
  for (const { channel, id, live_until } of await connected.execute()) {
    await tx
      .updateTable("attached_sessions")
      .set({ live_until: earlier(live_until) })
      .where((row) => row.and({ channel, id }))
      .execute();
  }
  await lanes.reschedule(tx, (lane, dueAt) => (lane.startsWith("job:note:") ? dueAt : earlier(dueAt)));
}

/** A token that was made while the clock was ahead would last that much longer. Its lifetime now counts from here. */
export async function shortenTokens(tx: Tx): Promise<void> {
  const now = new Date().toISOString();
  for (const table of ["tokens", "oauth_records"] as const) {
    const ahead = tx.selectFrom(table).select(["id", "created_at", "expires_at"]).where("created_at", ">", now);
    for (const { id, created_at, expires_at } of await ahead.execute()) {
      const aheadMs = Date.parse(created_at) - Date.parse(now);
      const times = {
        created_at: now,
        expires_at: expires_at && new Date(Date.parse(expires_at) - aheadMs).toISOString(),
      };
      await tx.updateTable(table).set(times).where("id", "=", id).execute();
    }
  }
}
