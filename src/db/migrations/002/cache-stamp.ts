import { sql } from "kysely";
import type { Db } from "../../database.ts";
import { isPostgres } from "../../dialect.ts";
import { required } from "../columns.ts";

const WATCHED = [
  "agent_names",
  "approvals",
  "channels",
  "definitions",
  "holds",
  "offers",
  "people",
  "secrets",
  "settings",
];

/** The stamp is random, since a count would come round again after a restore. */
export async function addCacheStamp(db: Db): Promise<void> {
  await db.schema.createTable("cache_stamp").addColumn("stamp", "text", required).execute();
  await db.insertInto("cache_stamp").values({ stamp: "" }).execute();
  for (const statement of isPostgres(db) ? postgresTriggers() : sqliteTriggers()) await sql.raw(statement).execute(db);
}

function* postgresTriggers() {
  yield `create function renew_cache_stamp() returns trigger language plpgsql
    as 'begin update cache_stamp set stamp = gen_random_uuid(); return null; end'`;
  for (const table of WATCHED)
    yield `create trigger renew_cache_stamp after insert or update or delete on ${table}
      for each row execute function renew_cache_stamp()`;
}

function* sqliteTriggers() {
  for (const table of WATCHED) {
    for (const event of ["insert", "update", "delete"])
      yield `create trigger ${table}_${event} after ${event} on ${table}
        begin update cache_stamp set stamp = hex(randomblob(16)); end`;
  }
}
