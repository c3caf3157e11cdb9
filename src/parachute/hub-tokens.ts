import { z } from "zod";
import { hasCode, messageOf } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import type { Hub, HubIssuer } from "../core/ports/hub.ts";
import { AGENT_SCOPES, canonicalScope } from "../core/principal.ts";
import { callHub, readOperatorToken } from "./hub-client.ts";

/** Our own name, then Parachute Agent's. */
const AUDIENCES = ["tandem", "agent"];
/** The hub's names for itself, in the tokens that only its admin can have it make. */
const HUB_CLIENTS = ["parachute-hub", "parachute-hub-spa"];
/** From this version on, a hub refuses a token request whose `resource` is not a vault, and MCP clients must send one. */
const VAULTS_ONLY_SINCE = "0.7.13";
const KEYS_MS = 5 * 60_000;
const REVOCATIONS_MS = 60_000;
/** While something is open under a hub's token. */
const LIVE_REVOCATIONS_MS = 900;
const RETRY_MS = 10_000;
/** While there is no answer to fall back on, every token is refused, so the hub is asked sooner. */
const FIRST_RETRY_MS = 1000;

const Keys = z.object({ keys: z.array(z.looseObject({ kty: z.string() })) });
const Revocations = z.object({ jtis: z.array(z.string()).transform((jtis) => new Set(jtis)) });
const Claims = z.object({
  sub: z.string().min(1),
  jti: z.string().min(1),
  exp: z.number(),
  scope: z.string().default(""),
  client_id: z.string().default(""),
});

/** A clock that is set back makes a copy old too. */
const ageOf = (time: number) => Math.abs(Date.now() - time);

function claimsIn(principalId: string) {
  const [, exp, jti = ""] = /^hub:([^:]+):(.*)$/s.exec(principalId) ?? [];
  return { exp: Number(exp), jti };
}

/** Checks the hub's tokens. The hub is not called until a request needs it. */
export function createHubIssuer(hub: Hub, log: Log): HubIssuer {
  /** Reads one of the hub's documents, unless a copy younger than `maxAgeMs` is at hand. An outage leaves the last good one. */
  function remembered<Shape extends z.ZodType>(path: string, shape: Shape) {
    let copy: z.output<Shape> | undefined;
    let reading: Promise<void> | undefined;
    let readAt = 0;
    let triedAt = 0;

    async function read(): Promise<void> {
      try {
        copy = await callHub(hub, path, shape);
        readAt = triedAt = Date.now();
      } catch (error) {
        log.warn({ path, reason: messageOf(error) }, "the hub could not be read");
        triedAt = Date.now();
      }
      reading = undefined;
    }

    async function get(maxAgeMs: number, pauseMs = RETRY_MS) {
      if (ageOf(triedAt) >= (copy ? pauseMs : FIRST_RETRY_MS) && ageOf(readAt) >= maxAgeMs) {
        reading ??= read();
        await reading;
      }
      return copy;
    }

    /** The copy at hand, without waiting for the one that this may ask for. */
    function peek(maxAgeMs: number) {
      void get(maxAgeMs, triedAt > readAt ? RETRY_MS : 0);
      return copy;
    }

    return { get, peek };
  }

  const keys = remembered("/.well-known/jwks.json", Keys);
  const health = remembered("/health", z.object({ version: z.string().optional() }));
  const revocations = remembered("/.well-known/parachute-revocation.json", Revocations);

  async function claimsOf(token: string, keysMaxAgeMs: number): Promise<unknown> {
    const { createLocalJWKSet, jwtVerify } = await import("jose");
    const demands = { algorithms: ["RS256"], issuer: hub.origins, audience: AUDIENCES };
    try {
      return (await jwtVerify(token, createLocalJWKSet((await keys.get(keysMaxAgeMs)) ?? { keys: [] }), demands))
        .payload;
    } catch (error) {
      const mayBeNewKey = hasCode(error, "ERR_JWKS_NO_MATCHING_KEY", "ERR_JWS_SIGNATURE_VERIFICATION_FAILED");
      return mayBeNewKey && keysMaxAgeMs > 0 ? claimsOf(token, 0) : undefined;
    }
  }

  /** A hub lets each of its users consent to any scope of ours, `tandem:admin` too, but Tandem has one owner. */
  async function isGuest({ sub, client_id }: z.output<typeof Claims>): Promise<boolean> {
    if (HUB_CLIENTS.includes(client_id)) return false;
    const { decodeJwt } = await import("jose");
    const admin = await readOperatorToken(hub)
      .then((token) => decodeJwt(token).sub)
      .catch(() => undefined);
    // Without the admin's name, any consent may be a guest's. The clients that ask for one all have a UUID.
    return admin ? sub !== admin : z.guid().safeParse(client_id).success;
  }

  const isRevoked = (principalId: string) =>
    revocations.peek(LIVE_REVOCATIONS_MS)?.jtis.has(claimsIn(principalId).jti) === true;

  return {
    origin: hub.origin,
    origins: hub.origins,
    metadata: () => callHub(hub, "/.well-known/oauth-authorization-server", z.looseObject({ issuer: z.string() })),

    async signsInClients() {
      const version = (await health.get(KEYS_MS))?.version ?? "0";
      return version.localeCompare(VAULTS_ONLY_SINCE, "en", { numeric: true }) < 0;
    },

    async verify(token) {
      const claims = Claims.safeParse(await claimsOf(token, KEYS_MS)).data;
      if (!claims || (await isGuest(claims))) return undefined;
      const revoked = await revocations.get(REVOCATIONS_MS);
      if (!revoked || revoked.jtis.has(claims.jti)) return undefined;
      // The hub's vault scopes are for its own vaults, even one that is called `default`.
      const scopes = claims.scope.split(" ").map(canonicalScope);
      return { id: `hub:${claims.exp}:${claims.jti}`, scopes: AGENT_SCOPES.filter((scope) => scopes.includes(scope)) };
    },

    isRevoked,
    isValid: (principalId) => claimsIn(principalId).exp * 1000 > Date.now() && !isRevoked(principalId),
    loadRevocations: async () => void (await revocations.get(REVOCATIONS_MS)),
  };
}
