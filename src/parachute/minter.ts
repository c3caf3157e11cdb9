import { z } from "zod";
import { hasCode, messageOf, TandemError } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import type { Hub, HubGrant, Minter } from "../core/ports/hub.ts";
import { badOperatorToken, callHub, readOperatorToken } from "./hub-client.ts";

const HOUR_SECONDS = 3600;

const Minted = z.object({ token: z.string().regex(/^[\x21-\x7e]+$/), expires_at: z.iso.datetime() });

interface Held {
  token: string;
  mintedAt: number;
  renewAt: number;
  endsAt: number;
}

/** Mints with the operator's token. What it mints is kept only in this process. */
export function createMinter(hub: Hub): Minter {
  const held = new Map<string, Held>();
  const underway = new Map<string, Promise<Held>>();

  async function mint({ scope, audience, lifetime = HOUR_SECONDS }: HubGrant): Promise<Held> {
    const { token, expires_at } = await callHub(hub, "/api/auth/mint-token", Minted, {
      method: "POST",
      headers: { authorization: `Bearer ${await readOperatorToken(hub)}`, "content-type": "application/json" },
      body: JSON.stringify({ scope, audience, expires_in: lifetime }),
    }).catch((error: TandemError) => {
      if (error.code !== "hub_refused") throw error;
      if (error.details.hub_status !== 400) throw badOperatorToken(hub, `is not good enough (${error.message})`);
      throw new TandemError(
        "hub_refused",
        `The hub mints no token for "${scope}" (${error.message}). Check the scope.`,
      );
    });
    const endsAt = Date.parse(expires_at);
    return { token, mintedAt: Date.now(), endsAt, renewAt: (Date.now() + endsAt) / 2 };
  }

  return {
    async token(grant) {
      const key = JSON.stringify([grant.scope, grant.audience, grant.lifetime]);
      const old = held.get(key);
      if (old && Date.now() >= old.mintedAt && Date.now() < old.renewAt) return old.token;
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

/** Checks the hub by using it. Tandem runs without it, so nothing here is a failure. */
export async function examineHub(hub: Hub): Promise<Finding> {
  const warning = (detail: string): Finding => ({ check: "hub", status: "warn", detail });
  if (hub.problem) return warning(hub.problem);
  try {
    const { issuer } = await callHub(hub, "/.well-known/oauth-authorization-server", z.object({ issuer: z.string() }));
    if (!hub.origins.includes(issuer)) {
      return warning(`The hub calls itself ${issuer}, so its tokens are refused. Set PARACHUTE_HUB_ORIGIN to that.`);
    }
    await createMinter(hub).token({ scope: "tandem:read", lifetime: 60 });
    return { check: "hub", status: "ok", detail: `The hub at ${hub.origin} answers, and mints tokens.` };
  } catch (error) {
    const rest = hasCode(error, "hub_unavailable") ? " Local tokens and the embedded vault work without it." : "";
    return warning(messageOf(error) + rest);
  }
}
