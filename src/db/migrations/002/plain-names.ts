import type { Db } from "../../database.ts";

const TURN_COLUMNS = { chat: "notice_channel", begun: "commits", cut: "lost_attempt", rollover: "new_session_reason" };

/** Gives stored things the names that the code has for them. */
export async function usePlainNames(db: Db): Promise<void> {
  await db.schema.alterTable("homes").renameTo("placements").execute();
  for (const [from, to] of Object.entries(TURN_COLUMNS))
    await db.schema.alterTable("turns").renameColumn(from, to).execute();
  await db.schema.alterTable("work").renameColumn("strikes", "failures").execute();
  // 0.1.0 counted outages and kills without a limit, so its counts would have work given up before a single try.
  await db.updateTable("work").set({ failures: 0 }).execute();
  for (const row of await db.selectFrom("definitions").selectAll().execute()) {
    const renamed = { approved_json: renameHome(row.approved_json), serving_json: renameHome(row.serving_json) };
    await db.updateTable("definitions").set(renamed).where("note_id", "=", row.note_id).execute();
  }
}

function renameHome(specJson: string | null): string | null {
  if (specJson === null) return null;
  const { home, ...spec } = JSON.parse(specJson);
  return JSON.stringify({ ...spec, definedIn: home });
}
