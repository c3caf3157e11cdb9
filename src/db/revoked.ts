import { type Db, startsWith } from "./database.ts";
import { lossOf } from "./sqlite/damage.ts";
import { openFile } from "./sqlite/file.ts";

const REVOKED = "revoked:";

/** Notes the id of a token, a sign-in or a grant that is being revoked, so that an older backup cannot bring it back. */
export async function recordRevoked(db: Db, id: string): Promise<void> {
  await db
    .insertInto("settings")
    .values({ key: REVOKED + id, value_json: "true" })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function listRevoked(db: Db): Promise<string[]> {
  const rows = await db.selectFrom("settings").select("key").where(startsWith("key", REVOKED)).execute();
  return rows.map(({ key }) => key.slice(REVOKED.length));
}

// A restore opens both databases as they are, without migrating either.

/** The revocations that a database file has on record. Nothing if it is lost or too damaged to tell. */
export function readRevoked(file: string): string[] | undefined {
  if (lossOf(file)) return undefined;
  try {
    using database = openFile(file, { readonly: true });
    const keys = database.prepare<[string], string>("select key from settings where key like ?").pluck();
    return keys.all(`${REVOKED}%`).map((key) => key.slice(REVOKED.length));
  } catch {
    return undefined;
  }
}

/** Revokes these tokens, sign-ins and grants in a database file, and puts them on its record for the next restore. */
export function applyRevoked(file: string, ids: string[]): void {
  using database = openFile(file);
  const statements = [
    "delete from tokens where id = :id",
    "delete from oauth_records where (kind = 'Grant' and id = :id) or grant_id = :id",
    `insert or ignore into settings (key, value_json) values ('${REVOKED}' || :id, 'true')`,
  ].map((text) => database.prepare(text));
  database.transaction(() => {
    for (const id of ids) for (const statement of statements) statement.run({ id });
  })();
}
