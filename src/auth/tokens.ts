import { createHash, randomBytes } from "node:crypto";
import { z } from "zod";
import type { Db } from "../db/database.ts";
import { SLUG } from "../model/agent.ts";
import { TandemError } from "../model/errors.ts";
import { AGENT_SCOPES, type Principal, VAULT_ACCESS } from "../model/principal.ts";

const DAY_SECONDS = 24 * 3600;
const TICKET_SECONDS = 60;
const SCOPES = [...AGENT_SCOPES, ...VAULT_ACCESS.map((access) => `vault:default:${access}`)];

const scopes = z
  .string()
  .transform((text): string[] => text.toLowerCase().match(/[^\s,]+/g) ?? [])
  .pipe(
    z
      .array(
        z
          .string()
          .transform((scope) => scope.replace(/^(tandem|channel):/, "agent:"))
          .pipe(z.enum(SCOPES)),
      )
      .min(1),
  );

export const TokenRequest = z
  .strictObject({
    scope: scopes,
    channel: z.string().regex(SLUG).optional(),
    scoped_tags: z.array(z.string().trim().regex(/[^#]/)).min(1).optional(),
    ttlSeconds: z
      .int()
      .positive()
      .max(3650 * DAY_SECONDS)
      .default(90 * DAY_SECONDS),
  })
  .refine((request) => !request.scope.includes("agent:admin") || !(request.channel || request.scoped_tags), {
    path: ["scope"],
    error:
      "cannot be agent:admin on a token that is limited to a channel or to tags, since an admin can make any token",
  });

export type Tokens = ReturnType<typeof createTokens>;

/** Bearer tokens: random, stored only as hashes, and revocable at once. */
export function createTokens({ db }: { db: Db }) {
  const hashOf = (token: string) => createHash("sha256").update(token).digest("hex");

  async function issue(principal: Principal, ttlSeconds: number, singleUse: boolean) {
    const token = `tandem_${randomBytes(32).toString("base64url")}`;
    const id = randomBytes(6).toString("hex");
    const created_at = new Date().toISOString();
    const expires_at = new Date(Date.now() + ttlSeconds * 1000).toISOString();
    const row = { id, hash: hashOf(token), principal_json: JSON.stringify(principal), created_at, expires_at };
    await db.deleteFrom("tokens").where("expires_at", "<", created_at).execute();
    await db
      .insertInto("tokens")
      .values({ ...row, single_use: Number(singleUse) })
      .execute();
    return { id, token, expires_at };
  }

  const live = () =>
    db.selectFrom("tokens").selectAll().where("single_use", "=", 0).where("expires_at", ">", new Date().toISOString());

  return {
    mint({ scope, channel, scoped_tags, ttlSeconds }: z.output<typeof TokenRequest>) {
      const scopedTags = scoped_tags?.map((tag) => tag.replace(/^#+/, ""));
      return issue({ scopes: scope, channel, scopedTags }, ttlSeconds, false);
    },

    async verify(token: string): Promise<Principal | undefined> {
      const row = await live().where("hash", "=", hashOf(token)).executeTakeFirst();
      return row && JSON.parse(row.principal_json);
    },

    /** A browser's EventSource cannot send a header, so it gets a ticket that is safe to put in a URL. */
    mintTicket({ channel }: Principal) {
      return issue({ scopes: ["agent:read"], channel }, TICKET_SECONDS, true);
    },

    async redeemTicket(ticket: string): Promise<Principal | undefined> {
      const row = await db
        .deleteFrom("tokens")
        .where((token) => token.and({ hash: hashOf(ticket), single_use: 1 }))
        .where("expires_at", ">", new Date().toISOString())
        .returning("principal_json")
        .executeTakeFirst();
      return row && JSON.parse(row.principal_json);
    },

    async list(): Promise<(Principal & { id: string; created_at: string; expires_at: string })[]> {
      const rows = await live().orderBy("created_at").execute();
      return rows.map(({ id, principal_json, created_at, expires_at }) => ({
        id,
        ...JSON.parse(principal_json),
        created_at,
        expires_at,
      }));
    },

    async revoke(id: string): Promise<void> {
      const { numDeletedRows } = await db.deleteFrom("tokens").where("id", "=", id).executeTakeFirstOrThrow();
      if (numDeletedRows === 0n)
        throw new TandemError("not_found", `No token has the id "${id}". \`tandem token list\` shows them.`);
    },
  };
}
