import { sql } from "kysely";
import type { Db } from "./database.ts";
import { lossOf } from "./sqlite/damage.ts";
import { openFile } from "./sqlite/file.ts";

// A restore takes data back in time, but must let nobody back in. So the present database's record of what has been
// revoked is carried into the backup's. Both are opened as they are, and either may have an older schema.

const REVOKED = "revoked:";

/** A row of `settings`, or with a `channel`, of `channel_state`. */
export type Revocation = { channel: string | null; key: string; value_json: string };

/**
 * Selects all revocations. The present password counts as one, since it has revoked every earlier password. A group
 * whose id has changed is revoked under its former id too, which is the one that an older backup has.
 */
const REVOCATIONS = `
  select null as channel, key, value_json from settings where key like '${REVOKED}%' or key = 'mark:password'
  union all select channel, key, value_json from channel_state where key like '${REVOKED}%'
  union all select channel, replace(key, 'moved:', '${REVOKED}'), 'true' from channel_state where key like 'moved:%'
    and (channel, '${REVOKED}' || trim(value_json, '"')) in (select channel, key from channel_state)`;

const isRevoked = (column: string) => `'${REVOKED}' || ${column} in (select key from settings)`;

/** Notes the id of a token, a sign-in, a grant or a person, so that an older backup cannot bring it back. */
export async function recordRevoked(db: Db, id: string): Promise<void> {
  await db
    .insertInto("settings")
    .values({ key: REVOKED + id, value_json: "true" })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/** The change to a channel's state that takes an account or a group off its list, and notes that for a restore. */
export const shutOutEntry = (party: string) => ({ [`allowed:${party}`]: undefined, [REVOKED + party]: true });

/** The change that undoes `shutOutEntry`. */
export const admittedEntry = (party: string, entry: object) => ({
  [`allowed:${party}`]: entry,
  [REVOKED + party]: undefined,
});

export const listRevoked = async (db: Db) => (await sql.raw<Revocation>(REVOCATIONS).execute(db)).rows;

/** The revocations that a database file has on record. Nothing if it is lost or too damaged to tell. */
export function readRevoked(file: string): Revocation[] | undefined {
  if (lossOf(file)) return undefined;
  try {
    using database = openFile(file, { readonly: true });
    return database.prepare<[], Revocation>(REVOCATIONS).all();
  } catch {
    return undefined;
  }
}

/**
 * Puts revocations on a database file's record, and applies them. It also deletes all pairing links, since there is no
 * record of which have been used.
 */
export function applyRevoked(file: string, revocations: Revocation[]): void {
  using database = openFile(file);
  const toSettings = database.prepare("insert or replace into settings (key, value_json) values (:key, :value_json)");
  const toChannel = database.prepare(`insert or replace into channel_state (channel, key, value_json)
    select name, :key, :value_json from channels where name = :channel`);
  database.transaction(() => {
    for (const row of revocations) (row.channel === null ? toSettings : toChannel).run(row);
    database.exec(`
      delete from tokens where ${isRevoked("id")};
      delete from oauth_records where (kind = 'Grant' and ${isRevoked("id")}) or ${isRevoked("grant_id")};
      delete from channel_state where key like 'invite:%' or (channel, key) in
        (select channel, replace(key, '${REVOKED}', 'allowed:') from channel_state where key like '${REVOKED}%')`);
    if (!database.prepare("select 1 from sqlite_schema where name = 'people'").get()) return;
    const remove = database.prepare(`update people set removed_at = ? where removed_at is null and ${isRevoked("id")}`);
    remove.run(new Date().toISOString());
  })();
}
