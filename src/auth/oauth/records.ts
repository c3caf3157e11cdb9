import { hash } from "node:crypto";
import { type Adapter, type AdapterPayload, errors } from "oidc-provider";
import { type Db, transact } from "../../db/database.ts";
import { removeGrant } from "./clients.ts";

/** Anyone can register and ask for consent, so only the newest of each are kept. */
const MAX_UNAPPROVED = 200;
const UNAPPROVED_SECONDS = 30 * 24 * 3600;
/** For a browser that never takes the answer back to the client. */
const UNUSED_GRANT_SECONDS = 15 * 60;
const SECRET_KINDS = ["AuthorizationCode", "AccessToken", "RefreshToken"];

const inSeconds = (seconds: number) => new Date(Date.now() + seconds * 1000).toISOString();
const nothing = async () => undefined;

/** Keeps one kind of oidc-provider's objects in our database. Codes and tokens are stored only as hashes. */
export function createRecords(db: Db, kind: string): Adapter {
  const keyOf = (id: string) => ({ kind, id: SECRET_KINDS.includes(kind) ? hash("sha256", id) : id });

  async function upsert(id: string, { jti: _, ...payload }: AdapterPayload, seconds = UNAPPROVED_SECONDS) {
    const row = {
      payload_json: JSON.stringify(payload),
      expires_at: inSeconds(kind === "Grant" ? UNUSED_GRANT_SECONDS : seconds),
    };
    await transact(db, async (tx) => {
      await tx
        .insertInto("oauth_records")
        .values({ ...keyOf(id), ...row, grant_id: payload.grantId, created_at: inSeconds(0) })
        .onConflict((conflict) => conflict.columns(["kind", "id"]).doUpdateSet(row))
        .execute();
      if (kind === "Grant") await keepUntil(tx, { kind: "Client", id: String(payload.clientId) }, null);
      if (kind === "Client" || kind === "Interaction") await dropOldest(tx, kind);
      if (kind === "AuthorizationCode" || kind === "RefreshToken")
        await keepUntil(tx, { kind: "Grant", id: String(payload.grantId) }, row.expires_at);
    });
  }

  return {
    // The owner's sign-in is Tandem's own, and consent is asked each time, so the provider has no session to keep.
    upsert: kind === "Session" ? nothing : upsert,
    findByUid: nothing,
    findByUserCode: nothing,

    async find(id) {
      const row = await db
        .selectFrom("oauth_records")
        .select(["payload_json", "consumed_at"])
        .where((stored) => stored.and(keyOf(id)))
        .where((stored) => stored("expires_at", "is", null).or("expires_at", ">", inSeconds(0)))
        .executeTakeFirst();
      if (!row) return undefined;
      return { ...JSON.parse(row.payload_json), ...(kind !== "Client" && { jti: id, consumed: row.consumed_at }) };
    },

    async consume(id) {
      const { numUpdatedRows } = await db
        .updateTable("oauth_records")
        .set({ consumed_at: inSeconds(0) })
        .where((stored) => stored.and(keyOf(id)))
        .where("consumed_at", "is", null)
        .executeTakeFirstOrThrow();
      // Two requests at once both pass the provider's own check.
      if (numUpdatedRows === 0n) throw new errors.InvalidGrant("already used");
    },

    async destroy(id) {
      await db
        .deleteFrom("oauth_records")
        .where((stored) => stored.and(keyOf(id)))
        .execute();
    },

    revokeByGrantId: async (grantId) => void (await removeGrant(db, grantId)),
  };
}

/** A client stays once it is approved, and a grant for as long as its newest code or refresh token. */
function keepUntil(db: Db, key: { kind: string; id: string }, expires_at: string | null) {
  return db
    .updateTable("oauth_records")
    .set({ expires_at })
    .where((stored) => stored.and(key))
    .execute();
}

function dropOldest(db: Db, kind: string) {
  const newest = db
    .selectFrom("oauth_records")
    .select("id")
    .where("kind", "=", kind)
    .where("expires_at", "is not", null)
    .orderBy("created_at", "desc")
    .limit(MAX_UNAPPROVED);
  return db
    .deleteFrom("oauth_records")
    .where("kind", "=", kind)
    .where("expires_at", "is not", null)
    .where("id", "not in", newest)
    .execute();
}
