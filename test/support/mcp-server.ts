import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { listen } from "./gateway-rig.ts";

export const OWN_CLIENT = { client_id: "made-by-hand", client_secret: "made-up-client-secret" };

/**
 * The official SDK's MCP server, behind its OAuth router. Whoever visits the page for signing in agrees at once.
 * Refresh tokens rotate, and a second use of one ends the whole sign-in.
 * `/mcp` speaks Streamable HTTP, `/sessions` the same with sessions,
 * `/sse` only the older transport, and `/moved` redirects to the first.
 * With `ownRedirect`, nobody can register, and OWN_CLIENT has that address. `publish` gives it a public one.
 */
export async function startMcpServer({ ownRedirect, publish = (url) => url } = {}) {
  const app = createMcpExpressApp({ allowedHosts: ["127.0.0.1", "tracker.outside.test"] });
  const http = createServer(app);
  const direct = `http://127.0.0.1:${await listen(http)}`;
  const origin = publish(direct);
  const clients = new Map([[OWN_CLIENT.client_id, { ...OWN_CLIENT, redirect_uris: [ownRedirect] }]]);
  const [codes, accessTokens, refreshTokens, streams] = [new Map(), new Map(), new Map(), new Map()];
  const server = {
    ...{ direct, origin, url: `${origin}/mcp`, issued: [], grants: [], refreshes: 0 },
    /** What a test may change. */
    ...{ lifetime: 3600, requiredScopes: [], issuerFault: undefined, onRefresh: async () => {} },
    /** Ends the access tokens, which their holder cannot know. */
    expire: () => accessTokens.clear(),
    revoke() {
      for (const grant of server.grants) grant.isRevoked = true;
    },
    /** Forgets its sessions, and ends their streams. */
    async restart() {
      const open = [...streams.values()];
      streams.clear();
      for (const transport of open) await transport.close();
    },
    [Symbol.dispose]: () => http.close().closeAllConnections(),
  };

  function issue(grant) {
    const [access_token, refresh_token] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    accessTokens.set(access_token, grant);
    refreshTokens.set(refresh_token, grant);
    grant.latest = refresh_token;
    server.issued.push(access_token, refresh_token);
    return { access_token, refresh_token, token_type: "Bearer", expires_in: server.lifetime };
  }

  const provider = {
    clientsStore: {
      getClient: (id) => clients.get(id),
      ...(!ownRedirect && { registerClient: (client) => clients.set(client.client_id, client) && client }),
    },
    async authorize(client, { redirectUri, state, scopes, codeChallenge, resource }, response) {
      const code = randomUUID();
      codes.set(code, { clientId: client.client_id, scopes, codeChallenge, resource: resource?.href });
      response.redirect(`${redirectUri}?${new URLSearchParams({ code, state })}`);
    },
    async challengeForAuthorizationCode(_, code) {
      if (!codes.has(code)) throw new InvalidGrantError("Unknown code");
      return codes.get(code).codeChallenge;
    },
    async exchangeAuthorizationCode(_, code) {
      const grant = codes.get(code);
      codes.delete(code);
      server.grants.push(grant);
      return issue(grant);
    },
    async exchangeRefreshToken(_, token) {
      server.refreshes++;
      const grant = refreshTokens.get(token);
      if (grant.latest !== token) grant.isRevoked = true;
      if (grant.isRevoked) throw new InvalidGrantError("Revoked");
      const tokens = issue(grant);
      await server.onRefresh();
      return tokens;
    },
    async verifyAccessToken(token) {
      const grant = accessTokens.get(token);
      if (!grant || grant.isRevoked) throw new InvalidTokenError("Unknown token");
      return { token, clientId: grant.clientId, scopes: grant.scopes, expiresAt: Date.now() / 1000 + 60 };
    },
    async revokeToken(_, { token }) {
      refreshTokens.get(token).isRevoked = true;
    },
  };

  app.post("/token", (_, response, next) =>
    server.issuerFault ? response.status(server.issuerFault.status).json(server.issuerFault) : next(),
  );
  const noLimit = { rateLimit: false };
  app.use(
    mcpAuthRouter({
      ...{ provider, issuerUrl: new URL(origin), scopesSupported: ["read"] },
      ...{ authorizationOptions: noLimit, clientRegistrationOptions: noLimit },
      ...{ tokenOptions: noLimit, revocationOptions: noLimit },
    }),
  );
  const resourceMetadataUrl = `${origin}/.well-known/oauth-protected-resource`;
  const signedIn = (...call) =>
    requireBearerAuth({ verifier: provider, resourceMetadataUrl, requiredScopes: server.requiredScopes })(...call);

  function createTools() {
    const mcp = new McpServer({ name: "tracker", version: "1" });
    const say = (text) => ({ content: [{ type: "text", text }] });
    mcp.registerTool("whoami", { description: "Says who is calling, and with which token." }, ({ authInfo }) =>
      say(`${authInfo.scopes.join(" ")} with ${authInfo.token}`),
    );
    mcp.registerTool("list_issues", { description: "Lists the <b>open</b> issues." }, () => say("None."));
    return mcp;
  }

  app.all("/moved", (_, response) => response.redirect(307, "/mcp"));
  app.all("/mcp", signedIn, async (request, response) => {
    if (request.method !== "POST") return response.status(405).end();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await createTools().connect(transport);
    await transport.handleRequest(request, response, request.body);
  });
  app.all("/sessions", signedIn, async (request, response) => {
    const id = request.headers["mcp-session-id"];
    // As the SDK's examples do, where the protocol asks for a 404.
    if (id && !streams.has(id)) return response.status(400).end("No valid session ID provided");
    const transport =
      streams.get(id) ??
      new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (begun) => streams.set(begun, transport),
      });
    if (!id) await createTools().connect(transport);
    await transport.handleRequest(request, response, request.body);
  });
  app.get("/sse", signedIn, async (_, response) => {
    const transport = new SSEServerTransport("/messages", response);
    streams.set(transport.sessionId, transport);
    response.on("close", () => streams.delete(transport.sessionId));
    await createTools().connect(transport);
  });
  app.post("/messages", signedIn, (request, response) =>
    streams.get(request.query.sessionId).handlePostMessage(request, response, request.body),
  );
  return server;
}

export const routeOf = (agent, server) => `/api/agents/${agent}/mcp-servers/${server}`;

/** Visits an issuer's page, and gives the address that the browser is sent back to. */
export const agreeAt = async (url) => (await fetch(url, { redirect: "manual" })).headers.get("location");

/** Signs in as a browser on the daemon's machine does. */
export async function signIn(tandem, agent, server, options = {}) {
  const { url } = await tandem.api("POST", `${routeOf(agent, server)}/sign-in`, options);
  const page = await fetch(await agreeAt(url));
  if (!page.ok) throw new Error(await page.text());
}
