import type { Db } from "../../database.ts";

/** The reasons whose codes logic reads. */
const CODES = new Map<string | null, string>([
  ["The thread has been taken over in a terminal.", "taken-over"],
  ["An attached session has claimed it.", "claimed"],
]);

const asReason = (sentence: string | null) =>
  JSON.stringify(CODES.has(sentence) ? { code: CODES.get(sentence) } : { code: "other", detail: sentence });

/** A reason becomes a code with its data, and a thread's status is derived from its messages. */
export async function storeReasonCodes(db: Db): Promise<void> {
  await db.schema.alterTable("threads").dropColumn("status").execute();
  await db.updateTable("turns").set({ stop: "stopped" }).where("stop", "is not", null).execute();
  for (const [table, key] of [
    ["messages", "id"],
    ["holds", "scope"],
  ] as const) {
    await db.schema.alterTable(table).renameColumn("reason", "reason_json").execute();
    const rows = db
      .selectFrom(table)
      .select([`${key} as key`, "reason_json"])
      .where("reason_json", "is not", null);
    for (const row of await rows.execute())
      await db
        .updateTable(table)
        .set({ reason_json: asReason(row.reason_json) })
        .where(key, "=", row.key)
        .execute();
  }
}
