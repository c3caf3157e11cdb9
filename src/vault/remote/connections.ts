import { randomBytes } from "node:crypto";
import { messageOf, TandemError } from "../../core/errors.ts";
import type { Hub, Minter } from "../../core/ports/hub.ts";
import { isSameSecret } from "../../core/secret.ts";
import { type Db, type Row, transact } from "../../db/database.ts";
import type { Secrets } from "../../db/secrets.ts";
import type { Access } from "./wire.ts";

const ADMIN_TOKEN_SECONDS = 60;
const WEBHOOK = "/webhook";

/** Where a vault is. */
export type Address = Pick<Row<"remote_vaults">, "name" | "url" | "remote_name">;

export const tokenKey = (name: string) => ({ kind: "vault", scope: "", name }) as const;
export const webhookKey = (name: string) => tokenKey(name + WEBHOOK);

export const isLoopback = (url: string) => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);

function noSuchVault(name: string): TandemError {
  return new TandemError("unknown_vault", `There is no vault named "${name}". \`tandem vault list\` shows them.`, {
    vault: name,
  });
}

export interface ConnectionsDeps {
  db: Db;
  secrets: Secrets;
  hub?: Hub;
  minter?: Minter;
}

export type Connections = ReturnType<typeof createConnections>;

/** The stored addresses and secrets of remote vaults. They are read for each request, so a change holds on every node. */
export function createConnections({ db, secrets, hub, minter }: ConnectionsDeps) {
  const refused = new Set<string>();
  const all = (from: Db = db) => from.selectFrom("remote_vaults").selectAll().orderBy("name");
  const find = (name: string, from: Db = db) => all(from).where("name", "=", name).executeTakeFirst();
  const sealed = (from: Db = db) => secrets.read(from, "vault", "");

  /** A token from the hub opens the hub's own vault of that name, so no other server may be sent one. */
  const isHubs = (url: string) => hub !== undefined && (isLoopback(url) || hub.origins.includes(url));

  /** A token that was given comes first, until it is refused: one that a hub handed out ends after 90 days. */
  async function accessTo(address: Address, given: string | undefined, verb: "write" | "admin"): Promise<Access> {
    const { name, url, remote_name } = address;
    const base = `${url}/vault/${remote_name}`;
    const mints = minter !== undefined && isHubs(url);
    const byHand =
      given === undefined ? undefined : { base, token: given, discard: () => mints && Boolean(refused.add(given)) };
    if (byHand && !(mints && (refused.has(byHand.token) || verb === "admin"))) return byHand;
    const lacking = (why: string, needs?: "token") =>
      new TandemError("vault_unavailable", `Tandem has no token for the vault ${name}. ${why}`, { needs });
    if (!mints) throw lacking(`Give it one with \`tandem vault token ${name}\`.`, "token");
    try {
      const lifetime = verb === "admin" ? ADMIN_TOKEN_SECONDS : undefined;
      const token = await minter.token({ scope: `vault:${remote_name}:${verb}`, lifetime });
      const discard = () => {
        minter.discard(token);
        return true;
      };
      return { base, token, discard };
    } catch (error) {
      if (byHand) return byHand;
      throw lacking(messageOf(error));
    }
  }

  async function require(name: string): Promise<Row<"remote_vaults">> {
    const row = await find(name);
    if (!row) throw noSuchVault(name);
    return row;
  }

  return {
    find,
    require,
    isHubs,
    accessTo,
    list: (from?: Db) => all(from).execute(),
    givenToken: async (name: string) => (await sealed()).get(name),
    access: async (name: string, verb: "write" | "admin") =>
      accessTo(await require(name), (await sealed()).get(name), verb),

    /** Good for this vault's webhooks and for nothing else. It is made on first use. */
    webhookSecret: (name: string): Promise<string> =>
      transact(db, async (tx) => {
        const stored = (await sealed(tx)).get(webhookKey(name).name);
        const secret = stored ?? randomBytes(32).toString("base64url");
        if (!stored) await secrets.put(tx, webhookKey(name), secret);
        return secret;
      }),

    /** The vaults whose webhook secret this is. */
    async holdersOf(secret: string): Promise<string[]> {
      return [...(await sealed())]
        .filter(([key, value]) => key.endsWith(WEBHOOK) && isSameSecret(value, secret))
        .map(([key]) => key.slice(0, -WEBHOOK.length));
    },
  };
}
