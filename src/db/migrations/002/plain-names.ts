import type { Db } from "../../database.ts";

/** Gives "home" and "chat" one meaning each in what is stored. */
export async function usePlainNames(db: Db): Promise<void> {
  await db.schema.alterTable("homes").renameTo("placements").execute();
  await db.schema.alterTable("turns").renameColumn("chat", "notice_channel").execute();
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
