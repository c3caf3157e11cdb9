import { createHash, randomBytes } from "node:crypto";
import { z } from "zod";
import { SLUG } from "../core/agent.ts";
import { ignoring, TandemError } from "../core/errors.ts";
import { Line } from "../core/message.ts";
import type { Person } from "../core/person.ts";
import {
  AGENT_SCOPES,
  audiencesOf,
  canonicalScope,
  hasScope,
  MEMBER_SCOPES,
  type Principal,
  type Scope,
} from "../core/principal.ts";
import type { Db, Row } from "../db/database.ts";
import { recordRevoked } from "../db/revoked.ts";
import { listPeople, requireActive } from "../people/people.ts";

const DAY_SECONDS = 24 * 3600;
const TICKET_SECONDS = 60;
const DOWNLOAD_SECONDS = 300;
const LINK_SECONDS = 3600;
const SIGN_IN_SECONDS = 30 * DAY_SECONDS;
/** Short, since signing out of the hub does not end it, and the app renews it for as long as the hub's own lasts. */
const HUB_SIGN_IN_SECONDS = 12 * 3600;
/** Long enough to be read the next morning. */
const INVITATION_SECONDS = 3 * DAY_SECONDS;
/** A vault's name keeps its case, unless it is the embedded one's. */
const foldScope = (scope: string) => scope.replace(/^[^:]+|[^:]+$|:default:/gi, (part) => part.toLowerCase());

const KnownScope = z
  .string()
  .refine(
    (scope) => AGENT_SCOPES.some((one) => one === scope) || /^vault:[\w-]{1,64}:(read|write|admin)$/.test(scope),
    `must be one of ${AGENT_SCOPES.join(", ")}, or vault:NAME:read, :write or :admin`,
  );

const scopes = z
  .string()
  .transform((text): string[] => (text.match(/[^\s,]+/g) ?? []).map(foldScope))
  .pipe(z.array(z.string().transform(canonicalScope).pipe(KnownScope)).min(1));

export const TokenRequest = z
  .strictObject({
    name: Line.optional().describe("To tell it from others in the list."),
    scope: scopes.optional().describe("With person, the default is all that they may do."),
    person: z.string().optional().describe("Whose it is, by name. It then reaches only what is theirs."),
    channel: z.string().regex(SLUG).optional(),
    scoped_tags: z.array(z.string().trim().regex(/[^#]/)).min(1).optional(),
    ttlSeconds: z
      .int()
      .positive()
      .max(3650 * DAY_SECONDS)
      .default(90 * DAY_SECONDS),
  })
  .refine(({ scope, person }) => scope ?? person, { path: ["scope"], error: "is required, unless you name a person" });

type Kind = Row<"tokens">["kind"];

export type Tokens = ReturnType<typeof createTokens>;

/** Every proof of identity that Tandem hands out: random, stored only as a hash, and revocable at once. */
export function createTokens({ db, onRevoke }: { db: Db; onRevoke?(id: string): Promise<void> }) {
  const hashOf = (token: string) => createHash("sha256").update(token).digest("hex");
  const now = () => new Date().toISOString();
  const live = (kind: Kind) =>
    db.selectFrom("tokens").selectAll().where("kind", "=", kind).where("expires_at", ">", now());

  async function issue(kind: Kind, principal: Principal, ttlSeconds: number, label?: string) {
    const token = `tandem_${randomBytes(32).toString("base64url")}`;
    const id = randomBytes(6).toString("hex");
    const expires_at = new Date(Date.now() + ttlSeconds * 1000).toISOString();
    await db
      .insertInto("tokens")
      .values({
        id,
        kind,
        label,
        hash: hashOf(token),
        principal_json: JSON.stringify(principal),
        created_at: now(),
        expires_at,
      })
      .execute();
    return { id, token, expires_at };
  }

  async function revoke(id: string): Promise<void> {
    const { numDeletedRows } = await db.deleteFrom("tokens").where("id", "=", id).executeTakeFirstOrThrow();
    if (numDeletedRows === 0n) {
      throw new TandemError("not_found", `No token or sign-in has the id "${id}". \`tandem token list\` shows them.`);
    }
    await recordRevoked(db, id);
    await onRevoke?.(id);
  }

  return {
    async mint({ name, scope, person, channel, scoped_tags, ttlSeconds }: z.output<typeof TokenRequest>) {
      const whose = person === undefined ? undefined : principalOf(await requireActive(db, person));
      const scopes = scope ?? whose?.scopes ?? [];
      if (scopes.includes("agent:admin") && (channel || scoped_tags)) {
        throw new TandemError(
          "invalid_request",
          `"scope" cannot be agent:admin on a token that is limited to a channel or to tags, since an admin can make any token.`,
        );
      }
      if (whose?.isMember && !scopes.every((one) => hasScope(whose, one as Scope)))
        throw new TandemError("invalid_request", `"scope" for a member can be only ${MEMBER_SCOPES.join(", ")}.`);
      const scopedTags = scoped_tags?.map((tag) => tag.replace(/^#+/, ""));
      return issue("bearer", { ...whose, scopes, channel, scopedTags }, ttlSeconds, name);
    },

    /** A browser's EventSource cannot send a header, so it gets a ticket that is safe to put in a URL. */
    mintTicket(principal: Principal) {
      const { id, channel, person, isMember } = principal;
      const audiences = audiencesOf(principal);
      return issue("ticket", { id, scopes: ["agent:read"], channel, person, isMember, audiences }, TICKET_SECONDS);
    },

    mintDownload: ({ id }: Principal, channel: string, fileId: string) =>
      issue("download", { id, scopes: [], channel }, DOWNLOAD_SECONDS, fileId),
    mintLink: async (person: string) => issue("link", principalOf(await requireActive(db, person)), LINK_SECONDS),

    mintInvitation: (person: Person) => issue("link", principalOf(person), INVITATION_SECONDS),

    async mintSignIn(person: string, browser: string, hubTokenId?: string) {
      const principal = { ...principalOf(await requireActive(db, person)), hubTokenId };
      return issue("sign-in", principal, hubTokenId ? HUB_SIGN_IN_SECONDS : SIGN_IN_SECONDS, browser);
    },

    /** Extends a sign-in, at most once a day, and gives its new end. One that was made through a hub is not extended. */
    async renewSignIn({ id, hubTokenId }: Principal): Promise<Date | undefined> {
      if (!id || hubTokenId) return undefined;
      const end = new Date(Date.now() + SIGN_IN_SECONDS * 1000);
      const due = new Date(end.getTime() - DAY_SECONDS * 1000).toISOString();
      if (!(await live("sign-in").where("id", "=", id).where("expires_at", "<", due).executeTakeFirst()))
        return undefined;
      await db.updateTable("tokens").set({ expires_at: end.toISOString() }).where("id", "=", id).execute();
      return end;
    },

    async verify(kind: "bearer" | "sign-in" | "link", token: string): Promise<Principal | undefined> {
      const row = await live(kind).where("hash", "=", hashOf(token)).executeTakeFirst();
      return row && { ...JSON.parse(row.principal_json), id: row.id };
    },

    async findDownload(token: string): Promise<(Principal & { channel: string; fileId: string }) | undefined> {
      const row = await live("download").where("hash", "=", hashOf(token)).executeTakeFirst();
      return row && { ...JSON.parse(row.principal_json), fileId: row.label ?? "" };
    },

    /** Uses up a token that is good once. */
    async redeem(kind: "ticket" | "link", token: string): Promise<Principal | undefined> {
      const row = await db
        .deleteFrom("tokens")
        .where((stored) => stored.and({ hash: hashOf(token), kind }))
        .where("expires_at", ">", now())
        .returning(["id", "principal_json"])
        .executeTakeFirst();
      // An invitation lasts days, so a restored backup would make it good again.
      if (row && kind === "link") await recordRevoked(db, row.id);
      return row && JSON.parse(row.principal_json);
    },

    async list(kind: "bearer" | "sign-in") {
      const rows = await live(kind).orderBy("created_at").execute();
      const names = new Map((await listPeople(db)).map(({ id, name }) => [id, name]));
      return rows.map(({ id, principal_json, label, created_at, expires_at }) => {
        const { scopes, channel, scopedTags, person }: Principal = JSON.parse(principal_json);
        return {
          id,
          scopes,
          channel,
          scopedTags,
          person: person && names.get(person),
          label: label ?? undefined,
          created_at,
          expires_at,
        };
      });
    },

    revoke,

    /** Ends every token, sign-in and open link of a person's. */
    async revokeAllOf(person: string): Promise<void> {
      for (const { id, principal_json } of await db.selectFrom("tokens").select(["id", "principal_json"]).execute())
        if (JSON.parse(principal_json).person === person) await revoke(id).catch(ignoring("not_found"));
    },
  };
}

function principalOf({ id, name, role }: Person): Principal {
  if (role === "group")
    throw new TandemError("invalid_request", `${name} is a group, which cannot sign in. Name a person.`);
  return role === "owner"
    ? { person: id, scopes: ["agent:admin"] }
    : { person: id, scopes: MEMBER_SCOPES, isMember: true };
}
