import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { TandemError } from "../model/errors.ts";
import type { Hub, HubGrant, Minter } from "../model/hub.ts";
import { decodeText } from "../model/text.ts";
import { callHub } from "./hub-client.ts";

const HOUR_SECONDS = 3600;
const NEW_OPERATOR_TOKEN = "Run `parachute auth rotate-operator` for a new one.";

const Minted = z.object({ token: z.string().regex(/^[\x21-\x7e]+$/), expires_at: z.iso.datetime() });

interface Held {
  token: string;
  renewAt: number;
  endsAt: number;
}

/** Mints with the operator's token, which is read each time because the hub replaces it now and then. */
export function createMinter(hub: Hub): Minter {
  const held = new Map<string, Held>();
  const underway = new Map<string, Promise<Held>>();

  async function mint({ scope, audience, lifetime = HOUR_SECONDS }: HubGrant): Promise<Held> {
    const file = join(hub.home, "operator.token");
    const { token, expires_at } = await callHub(hub, "/api/auth/mint-token", Minted, {
      method: "POST",
      headers: { authorization: `Bearer ${await readOperatorToken(file)}`, "content-type": "application/json" },
      body: JSON.stringify({ scope, audience, expires_in: lifetime }),
    }).catch((error: TandemError) => {
      if (error.code !== "hub_refused") throw error;
      const fix =
        error.details.hub_status === 400 ? `Check the scope "${scope}".` : `That is ${file}. ${NEW_OPERATOR_TOKEN}`;
      throw new TandemError("hub_refused", `${error.message} ${fix}`);
    });
    const endsAt = Date.parse(expires_at);
    return { token, endsAt, renewAt: (Date.now() + endsAt) / 2 };
  }

  return {
    async token(grant) {
      const key = JSON.stringify([grant.scope, grant.audience, grant.lifetime]);
      const old = held.get(key);
      if (old && Date.now() < old.renewAt) return old.token;
      const minting = underway.get(key) ?? mint(grant).finally(() => underway.delete(key));
      underway.set(key, minting);
      try {
        const fresh = await minting;
        held.set(key, fresh);
        return fresh.token;
      } catch (error) {
        // Renewing at half time leaves the other half for the hub to come back.
        if (old && Date.now() < old.endsAt) return old.token;
        throw error;
      }
    },

    discard(token) {
      for (const [key, one] of held) if (one.token === token) held.delete(key);
    },
  };
}

async function readOperatorToken(file: string): Promise<string> {
  const token = await readFile(file).then(
    (bytes) => decodeText(bytes).trim(),
    () => undefined,
  );
  if (token && /^[\w-]+\.[\w-]+\.[\w-]+$/.test(token)) return token;
  const problem = token === undefined ? "cannot be read" : "does not hold a token";
  throw new TandemError("hub_refused", `${file} ${problem}, so the hub will mint nothing. ${NEW_OPERATOR_TOKEN}`);
}
