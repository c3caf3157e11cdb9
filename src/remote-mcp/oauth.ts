// The steps of OAuth against a remote server. This loads the MCP library, so it is imported on first use.

import { randomBytes } from "node:crypto";
import * as mcp from "@modelcontextprotocol/client";
import { hasCode, messageOf, TandemError } from "../core/errors.ts";
import type { SignInOptions } from "../core/mcp-servers.ts";
import type { RemoteServer } from "../core/ports/gateway.ts";
import { oneLine } from "../core/text.ts";
import { MAY_BE_SSE, sendWithinOrigin } from "../gateway/mcp-relay.ts";
import { createUpstream } from "../gateway/upstream.ts";
import { describeClient, type OwnAddresses } from "./client-metadata.ts";
import { createDiscoveryFetch, isHttpsOrLocal, zoneOfServer } from "./discovery-fetch.ts";
import type { Attempt, Registration, SignIn, Tokens } from "./sign-in-store.ts";

const ATTEMPT_MS = 15 * 60_000;
const CHALLENGE_MS = 15_000;

/** The issuer's codes for a temporary fault. After any other refusal, only a new sign-in helps. */
const TEMPORARY_ERRORS = ["server_error", "temporarily_unavailable", "too_many_requests", "slow_down"];

/** Some issuers refuse with a 200. */
const REFUSALS = [200, 400, 401, 403];

const HELLO = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "tandem", version: "1" } };

const failure = (message: string) => new TandemError("mcp_failed", message);

/** Calls the server without a token, since its refusal says where to sign in. */
async function readChallenge({ url, headers }: RemoteServer) {
  const upstream = createUpstream();
  const others = Object.entries(headers).filter(([name]) => name.toLowerCase() !== "authorization");
  /** Without a method, it asks for the stream. */
  async function call(method?: string, params?: object, session?: string | string[]) {
    const { answer } = await sendWithinOrigin(upstream, {
      ...{ subject: "It", url, method: method ? "POST" : "GET", signal: AbortSignal.timeout(CHALLENGE_MS) },
      body: Buffer.from(method ? JSON.stringify({ jsonrpc: "2.0", id: method, method, params }) : ""),
      headers: {
        ...Object.fromEntries(others),
        ...(session && { "mcp-session-id": session }),
        accept: "application/json, text/event-stream",
        "content-type": "application/json",
      },
    });
    const {
      statusCode: status = 0,
      headers: { "www-authenticate": header = "", "mcp-session-id": begun },
    } = answer;
    const peer = answer.socket?.remoteAddress;
    answer.destroy();
    return { status, header, peer, session: begun };
  }
  async function firstRefusal() {
    const hello = await call("initialize", HELLO);
    // An SSE-only server takes no POST at this address.
    if (MAY_BE_SSE.includes(hello.status)) return call();
    // Some servers greet anyone, and refuse only the next step.
    const next = hello.status === 200 ? await call("tools/list", {}, hello.session) : hello;
    return next.status === 401 ? next : hello;
  }
  try {
    const { status, header, peer } = await firstRefusal();
    return {
      ...mcp.extractWWWAuthenticateParams(new Response(null, { headers: { "www-authenticate": header } })),
      status,
      zone: await zoneOfServer(new URL(url), peer),
    };
  } finally {
    upstream.close();
  }
}

async function discover(server: RemoteServer) {
  const { url } = server;
  const { status, zone, resourceMetadataUrl, scope } = await readChallenge(server);
  const fetchFn = createDiscoveryFetch({ url, zone });
  const found = await mcp.discoverOAuthServerInfo(url, { resourceMetadataUrl, fetchFn });
  const { authorizationServerUrl: issuerUrl, authorizationServerMetadata: metadata, resourceMetadata } = found;
  if (!metadata && !resourceMetadata && status !== 401)
    throw failure(`It asks for none, and answered with ${status}. Test it, to see whether it works as it is.`);
  const resource = resourceMetadata?.resource;
  // Otherwise a server could have tokens issued to it that are good at another.
  if (resource && !mcp.checkResourceAllowed({ requestedResource: url, configuredResource: resource }))
    throw failure(`It asks for a token for ${oneLine(resource, 200)}, which is not its own address.`);
  const offered = scope ?? resourceMetadata?.scopes_supported?.join(" ");
  return { url, zone, issuerUrl, metadata, resource, offered };
}

type Discovered = Awaited<ReturnType<typeof discover>>;

function scopeFor({ offered, metadata }: Discovered, given: string | undefined, former?: SignIn): string | undefined {
  const scope = given ?? mcp.computeScopeUnion(offered, former?.scope, former?.missingScope);
  // Some issuers give no refresh token without it.
  const offline = scope && metadata?.scopes_supported?.includes("offline_access") ? "offline_access" : undefined;
  return mcp.computeScopeUnion(scope, offline);
}

async function register(found: Discovered, own: OwnAddresses, scope: string | undefined) {
  const { metadata, issuerUrl } = found;
  const needsClient = (why: string) =>
    new TandemError(
      "mcp_client_needed",
      `${why} Make an OAuth app at that service, with the redirect address ${own.redirectUri}, and give its client ID.`,
    );
  if (metadata && !metadata.registration_endpoint) {
    // The issuer has to fetch that document, which it cannot do from a tailnet, so registering comes first.
    if (metadata.client_id_metadata_document_supported && own.clientUrl) return { client_id: own.clientUrl };
    throw needsClient("It lets no program register by itself.");
  }
  const clientMetadata = mcp.resolveClientMetadata({
    clientMetadata: describeClient(own),
    redirectUrl: own.redirectUri,
  });
  try {
    return await mcp.registerClient(issuerUrl, {
      metadata,
      clientMetadata,
      scope,
      fetchFn: createDiscoveryFetch(found),
    });
  } catch (error) {
    if (!(error instanceof mcp.RegistrationRejectedError)) throw error;
    if (error.status >= 500 || error.status === 429)
      throw failure(`It answered with ${error.status}. Try again later.`);
    if (!metadata) throw failure("It offers none. Store a token for it instead.");
    throw needsClient(`It refused to register Tandem (${error.status}).`);
  }
}

/** Finds the server's issuer and registers there. Gives the page on which the owner agrees, and what to keep meanwhile. */
export async function begin(server: RemoteServer, options: SignInOptions, own: OwnAddresses, before?: SignIn) {
  const found = await discover(server).catch(explain);
  const { offered: _, ...facts } = found;
  const former = before?.url === server.url && before.issuerUrl === found.issuerUrl ? before : undefined;
  const ownScope = options.scope ?? (former?.isOwnScope ? former.scope : undefined);
  const scope = scopeFor(found, ownScope, former);
  const given = options.clientId
    ? { client: { client_id: options.clientId, client_secret: options.clientSecret }, redirectUri: own.redirectUri }
    : former?.isOwnClient && former;
  const { client, redirectUri } = given || {
    client: await register(found, own, scope).catch(explain),
    redirectUri: own.redirectUri,
  };
  const state = randomBytes(32).toString("base64url");
  const { authorizationUrl: url, codeVerifier: verifier } = await mcp
    .startAuthorization(found.issuerUrl, {
      ...found,
      clientInformation: client,
      redirectUrl: redirectUri,
      scope,
      state,
    })
    .catch(explain);
  // The owner's browser goes there, and must not be handed a script or the daemon's own neighbours.
  if (!isHttpsOrLocal(url, found.zone)) throw failure("Its page for signing in is not https.");
  const attempt: Attempt = {
    ...{ ...facts, client, redirectUri, scope, state, verifier },
    isOwnClient: Boolean(given),
    isOwnScope: ownScope !== undefined,
    expiresAt: Date.now() + ATTEMPT_MS,
  };
  return { url: url.href, attempt };
}

const tokenRequestOptions = (registration: Registration) => ({
  metadata: registration.metadata,
  clientInformation: registration.client,
  resource: registration.resource,
  fetchFn: createDiscoveryFetch(registration),
});

/** Gets the tokens for what the browser has brought back. */
export async function finish(attempt: Attempt, answer: URLSearchParams): Promise<Tokens> {
  const [authorizationCode, iss] = [answer.get("code"), answer.get("iss") ?? undefined];
  if (!authorizationCode) {
    const error = answer.get("error");
    throw failure(
      error === "access_denied" ? "It was refused there." : `It ended with "${oneLine(error ?? "no code", 60)}".`,
    );
  }
  const { issuerUrl, verifier: codeVerifier, redirectUri } = attempt;
  const options = { ...tokenRequestOptions(attempt), authorizationCode, iss, codeVerifier, redirectUri };
  return tokensIn(await mcp.exchangeAuthorization(issuerUrl, options).catch(explain));
}

/**
 * Gets new tokens, or undefined if the issuer has ended the sign-in. An agent may read what this throws, so it quotes
 * nothing that the issuer says.
 */
export async function refresh(signIn: SignIn, refreshToken: string): Promise<Tokens | undefined> {
  const options = tokenRequestOptions(signIn);
  let status = 0;
  async function fetchFn(url: string | URL, init?: RequestInit): Promise<Response> {
    const response = await options.fetchFn(url, init);
    status = response.status;
    return response;
  }
  try {
    return tokensIn(await mcp.refreshAuthorization(signIn.issuerUrl, { ...options, fetchFn, refreshToken }));
  } catch (error) {
    const isRefusal = error instanceof mcp.OAuthError && !TEMPORARY_ERRORS.includes(error.code);
    if (isRefusal && REFUSALS.includes(status)) return undefined;
    throw Object(error).cause instanceof TandemError
      ? Object(error).cause
      : failure(`Its issuer has a fault (${status}).`);
  }
}

/** Tells the issuer that the tokens are no longer wanted (RFC 7009). Says whether it has taken note. */
export async function revoke(signIn: SignIn): Promise<boolean> {
  const { metadata, client, tokens } = signIn;
  const endpoint = metadata && "revocation_endpoint" in metadata ? metadata.revocation_endpoint : undefined;
  if (typeof endpoint !== "string" || !tokens) return false;
  const { client_id, client_secret } = client;
  const method = mcp.selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []);
  const body = new URLSearchParams({ token: tokens.refresh ?? tokens.access, client_id });
  if (client_secret && method === "client_secret_post") body.set("client_secret", client_secret);
  const basic = `Basic ${Buffer.from(`${client_id}:${client_secret}`).toString("base64")}`;
  const headers = method === "client_secret_basic" ? { authorization: basic } : undefined;
  const response = await createDiscoveryFetch(signIn)(endpoint, { method: "POST", headers, body }).catch(() => {});
  return response?.ok ?? false;
}

function tokensIn({ access_token: access, refresh_token: refresh, expires_in }: mcp.OAuthTokens): Tokens {
  if (!/^[\x21-\x7e]{1,8192}$/.test(access)) throw failure("Its token does not fit into a header.");
  const issuedAt = Date.now();
  return { access, refresh, issuedAt, expiresAt: expires_in ? issuedAt + expires_in * 1000 : undefined };
}

/** Words a failure of the library's for the owner. */
function explain(error: unknown): never {
  if (error instanceof TandemError) throw error;
  if (error instanceof Error && error.cause instanceof TandemError) throw error.cause;
  if (error instanceof mcp.IssuerMismatchError)
    throw failure("The answer came from another issuer than the one that it names.");
  if (error instanceof mcp.OAuthError && error.code === "invalid_client")
    throw failure("Its issuer does not accept this client ID and secret. Check both.");
  if (error instanceof mcp.OAuthError)
    throw failure(`Its issuer said: ${oneLine(`${error.code}. ${error.message}`, 200)}`);
  if (error instanceof SyntaxError || Object(error).name === "ZodError" || hasCode(error, "ERR_INVALID_URL"))
    throw failure("What it says about signing in is not valid OAuth.");
  throw failure(oneLine(messageOf(error), 300));
}
