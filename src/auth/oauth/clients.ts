import { hash } from "node:crypto";
import { TandemError } from "../../core/errors.ts";
import type { Principal } from "../../core/principal.ts";
import type { Db } from "../../db/database.ts";
import { recordRevoked } from "../../db/revoked.ts";
import type { Resource } from "./resources.ts";

export type Clients = ReturnType<typeof createClients>;

/** Reads what the issuer has stored. A daemon whose clients are all signed in never loads the issuer itself. */
export function createClients({ db, onRevoke }: { db: Db; onRevoke?(id: string): Promise<void> }) {
  const live = (kind: string) =>
    db
      .selectFrom("oauth_records")
      .selectAll()
      .where("kind", "=", kind)
      .where("expires_at", ">", new Date().toISOString());

  async function nameOf(clientId: string): Promise<string> {
    const { payload_json } = await db
      .selectFrom("oauth_records")
      .select("payload_json")
      .where((stored) => stored.and({ kind: "Client", id: clientId }))
      .executeTakeFirstOrThrow();
    return JSON.parse(payload_json).client_name;
  }

  async function renewalOf(grantId: string): Promise<string | undefined> {
    const newest = live("RefreshToken").where("grant_id", "=", grantId).orderBy("created_at", "desc").limit(1);
    return (await newest.executeTakeFirst())?.created_at;
  }

  return {
    /** Whoever holds this access token, if it was issued for this resource. */
    async verify(token: string, { path, channel }: Resource): Promise<Principal | undefined> {
      const row = await live("AccessToken")
        .where("id", "=", hash("sha256", token))
        .where("grant_id", "in", live("Grant").clearSelect().select("id"))
        .executeTakeFirst();
      if (!row) return undefined;
      const { aud, scope, grantId } = JSON.parse(row.payload_json);
      const expiresAt = row.expires_at ?? undefined;
      return aud === path ? { id: grantId, expiresAt, scopes: scope.split(" "), channel } : undefined;
    },

    async list() {
      const grants = await live("Grant").orderBy("created_at").execute();
      return Array.fromAsync(grants, async ({ id, payload_json, created_at }) => {
        const { clientId, resources } = JSON.parse(payload_json);
        const [[url = "", scope = ""] = []] = Object.entries<string>(resources);
        return {
          id,
          name: await nameOf(clientId),
          channel: /\/mcp\/([^/]+)$/.exec(url)?.[1],
          scopes: scope.split(" "),
          created_at,
          renewed_at: (await renewalOf(id)) ?? created_at,
        };
      });
    },

    async revoke(id: string): Promise<void> {
      if (await removeGrant(db, id)) return onRevoke?.(id);
      throw new TandemError("not_found", `No client has the id "${id}". \`tandem client list\` shows them.`);
    },
  };
}

/** Removes a grant with its tokens, and says whether there was one. The registration stays, so the client can ask again. */
export async function removeGrant(db: Db, id: string): Promise<boolean> {
  const { numDeletedRows } = await db
    .deleteFrom("oauth_records")
    .where((stored) => stored.or([stored.and({ kind: "Grant", id }), stored("grant_id", "=", id)]))
    .executeTakeFirstOrThrow();
  if (numDeletedRows === 0n) return false;
  await recordRevoked(db, id);
  return true;
}
