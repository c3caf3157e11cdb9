import { sql } from "kysely";
import type { Db } from "../../database.ts";
import { isPostgres } from "../../dialect.ts";

/**
 * Makes a message's text its last column. SQLite reads through a long value to get at those after it, so a filter on
 * any of them read the whole text of each message. PostgreSQL keeps long values apart.
 */
export async function putTextsLast(db: Db): Promise<void> {
  if (isPostgres(db)) return;
  const statements = [
    "alter table messages rename parts_json to former_parts",
    "alter table messages rename text_json to former_text",
    "alter table messages add parts_json text",
    `alter table messages add text_json text not null default '""'`,
    "update messages set parts_json = former_parts, text_json = former_text, former_parts = null, former_text = ''",
    "alter table messages drop former_parts",
    "alter table messages drop former_text",
  ];
  for (const statement of statements) await sql.raw(statement).execute(db);
}
