import { createPrivateKey } from "node:crypto";
import Provider, { errors, interactionPolicy, type KoaContextWithOIDC, type ResourceServer } from "oidc-provider";
import type { Log } from "../../core/log.ts";
import { canonicalScope } from "../../core/principal.ts";
import type { Db } from "../../db/database.ts";
import type { Secrets } from "../../db/secrets.ts";
import { createRecords } from "./records.ts";
import { ENDPOINTS, resourceNamed } from "./resources.ts";

const MINUTE = 60;
const DAY = 24 * 60 * MINUTE;

/** Many clients ask for these by habit. They grant nothing here, and every client gets a refresh token. */
const IGNORED_SCOPES = ["openid", "offline_access"];

/** What comes before an Ed25519 seed in PKCS #8 (RFC 8410). */
const ED25519_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

export interface ProviderDeps {
  db: Db;
  secrets: Secrets;
  log: Log;
}

/** oidc-provider as an OAuth 2.1 server for public clients, with the owner as its one account. */
export function createProvider(issuer: string, { db, secrets, log }: ProviderDeps): Provider {
  const seed = Buffer.concat([ED25519_PREFIX, secrets.derive("oauth signing")]);
  const { Prompt, Check } = interactionPolicy;

  const provider = new Provider(issuer, {
    adapter: (kind) => createRecords(db, kind),
    routes: ENDPOINTS,
    // Both keys come from the secret key, so every node of a cluster has the same ones.
    jwks: { keys: [createPrivateKey({ key: seed, format: "der", type: "pkcs8" }).export({ format: "jwk" })] },
    cookies: { keys: [secrets.derive("oauth cookies")] },
    responseTypes: ["code"],
    clientAuthMethods: ["none"],
    clientDefaults: {
      // A native client may come back on any loopback port (RFC 8252).
      application_type: "native",
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
      id_token_signed_response_alg: "Ed25519",
    },
    features: {
      registration: { enabled: true, issueRegistrationAccessToken: false },
      revocation: { enabled: true, allowedPolicy: (_, client, token) => token.clientId === client.clientId },
      resourceIndicators: {
        defaultResource(_context, _client, granted) {
          if (granted) return granted;
          throw new errors.InvalidTarget("resource is required. Set it to the URL of the MCP endpoint.");
        },
        useGrantedResource: () => true,
        getResourceServerInfo: resourceServer,
      },
      devInteractions: { enabled: false },
      dPoP: { enabled: false },
      pushedAuthorizationRequests: { enabled: false },
      rpInitiatedLogout: { enabled: false },
      userinfo: { enabled: false },
    },
    interactions: {
      policy: [
        new Prompt(
          { name: "consent", requestable: true },
          new Check("owner", "The owner must consent.", "consent_required", ({ oidc }) => !oidc.result?.consent),
        ),
        new Prompt({ name: "login", requestable: true }),
      ],
      url: (_, { uid }) => `${issuer}/oauth/consent/${uid}`,
    },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    issueRefreshToken: () => true,
    rotateRefreshToken: true,
    expiresWithSession: () => false,
    // A grant's row goes with its last refresh token, long before this.
    ttl: {
      Interaction: 15 * MINUTE,
      Session: MINUTE,
      AccessToken: 60 * MINUTE,
      RefreshToken: 90 * DAY,
      Grant: 3650 * DAY,
    },
    renderError(context, { error, error_description }) {
      context.type = "text";
      context.body = `Tandem cannot sign this program in: ${error_description} (${error}).\n\nStart again from the program. If it keeps failing, remove the server there and add it again.\n`;
    },
  });
  provider.proxy = true;
  provider.on("server_error", (_, err) => log.error({ err }, "the OAuth issuer failed"));
  return provider;
}

function resourceServer({ oidc }: KoaContextWithOIDC, indicator: string): ResourceServer {
  const { params = {}, route, issuer } = oidc;
  const resource = resourceNamed(indicator, issuer);
  if (!resource || Array.isArray(params.resource)) {
    throw new errors.InvalidTarget(`resource must be one URL, ${issuer}/mcp/CHANNEL or ${issuer}/vault/default/mcp.`);
  }
  const [read, write] = resource.scopes;
  if (route === "authorization") {
    const asked = (String(params.scope ?? "").match(/\S+/g) ?? [])
      .map(canonicalScope)
      .filter((scope) => !IGNORED_SCOPES.includes(scope));
    const foreign = asked.find((scope) => scope !== read && scope !== write);
    if (foreign) throw new errors.InvalidScope(`This resource has only the scopes ${read} and ${write}.`, foreign);
    // No client can connect without reading, and one that names no scope asks for both.
    params.scope = asked.length === 0 || asked.includes(write) ? `${read} ${write}` : read;
  }
  return { audience: resource.path, scope: `${read} ${write}`, accessTokenFormat: "opaque" };
}
