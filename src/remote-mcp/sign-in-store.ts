import type { AuthorizationServerMetadata, OAuthClientInformationMixed } from "@modelcontextprotocol/client";
import { holderById } from "../agents/identity/holders.ts";
import { UnreadableSecret } from "../core/secret.ts";
import { type Db, transact } from "../db/database.ts";
import { removeSecrets, type Secrets } from "../db/secrets.ts";
import type { Zone } from "./discovery-fetch.ts";

export const KIND = "mcp-sign-in";

/** One server of one agent. The agent goes by its id, since it may be renamed while a token is being renewed. */
export interface ServerKey {
  definitionId: string;
  name: string;
}

/** What Tandem is known as to the issuer of a server's tokens. */
export interface Registration {
  /** The server's address. Its tokens go nowhere else. */
  url: string;
  zone: Zone;
  issuerUrl: string;
  /** Absent for an old server that has the default endpoints. */
  metadata?: AuthorizationServerMetadata;
  resource?: string;
  client: OAuthClientInformationMixed;
  redirectUri: string;
  scope?: string;
  /** Whether the owner has given the client, or the scope. The next sign-in then has the same. */
  isOwnClient: boolean;
  isOwnScope: boolean;
}

export interface Tokens {
  access: string;
  refresh?: string;
  /** In epoch milliseconds. */
  issuedAt: number;
  expiresAt?: number;
}

export interface SignIn extends Registration {
  signedInAt: string;
  /** Absent once the issuer has refused to renew them. */
  tokens?: Tokens;
  /** The server has refused even a new token. That may pass, so the tokens stay. */
  isRefused?: boolean;
  /** What the server has asked for since, beyond `scope`. */
  missingScope?: string;
}

/** A sign-in that waits for the browser to come back. */
export interface Attempt extends Registration {
  state: string;
  verifier: string;
  expiresAt: number;
  isAnswered?: boolean;
  error?: string;
}

export interface Stored {
  signIn?: SignIn;
  attempt?: Attempt;
  /** It was sealed with another key. */
  isUnreadable?: boolean;
}

export type SignInStore = ReturnType<typeof createSignInStore>;

/** Keeps each server's sign-in as one secret of its agent's, so that it is sealed, renamed and deleted as those are. */
export function createSignInStore({ db, secrets }: { db: Db; secrets: Secrets }) {
  /** By the server's name. */
  async function readUnder(from: Db, agent: string): Promise<Map<string, Stored>> {
    const all = await secrets.readAll(from, KIND, agent);
    const open = (value: string | UnreadableSecret): Stored =>
      value instanceof UnreadableSecret ? { isUnreadable: true } : JSON.parse(value);
    return new Map(Array.from(all, ([name, value]) => [name, open(value)]));
  }

  async function find(from: Db, { definitionId, name }: ServerKey) {
    const holder = await holderById(from, definitionId);
    if (holder?.state !== "current") return undefined;
    return { agent: holder.name, stored: (await readUnder(from, holder.name)).get(name) ?? {} };
  }

  return {
    readUnder: (agent: string) => readUnder(db, agent),
    read: async (key: ServerKey): Promise<Stored> => (await find(db, key))?.stored ?? {},

    /** Stores what `change` makes of it, unless that is undefined or the agent is gone. Gives what was there, if so. */
    update: (key: ServerKey, change: (stored: Stored) => Stored | undefined) =>
      transact(db, async (tx) => {
        const found = await find(tx, key);
        const changed = found && change(found.stored);
        if (!changed) return undefined;
        const place = { kind: KIND, scope: found.agent, name: key.name } as const;
        if (changed.signIn || changed.attempt) await secrets.put(tx, place, JSON.stringify(changed));
        else await removeSecrets(tx, place);
        return found.stored;
      }),
  };
}
