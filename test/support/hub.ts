import { generateKeyPairSync, randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { jwtVerify, SignJWT } from "jose";

const DAY = 24 * 3600;
const AGENT = "parachute_hub_session";
const BAR = `<style>.pc-chrome { position: sticky; top: 0; z-index: 100; height: 32px; display: flex; gap: 1rem;
  background: var(--bg-soft, #f3f0ea); color: var(--fg, #2c2a26) }
  .pc-chrome button { background: none; border: 0; color: var(--accent, #4a7c59) }</style><header class="pc-chrome" role="banner">
  Parachute <form method="POST" action="/logout"><button>Leave the hub</button></form></header>`;

const newKey = () => ({
  kid: randomBytes(32).toString("base64url"),
  ...generateKeyPairSync("rsa", { modulusLength: 2048 }),
});
const failure = (status, error, error_description) => Response.json({ error, error_description }, { status });
const redirect = (location, cookie) => new Response(null, { status: 302, headers: { location, "set-cookie": cookie } });

/**
 * A Parachute hub on loopback, as version 0.7.15 behaves: its keys, revocations, minting and sign-in, and its proxy to
 * `hub.target` at /agent. It has no authorization endpoint, and `version` changes only what /health says.
 */
export async function startHub({ version = "0.7.15" } = {}) {
  const admin = randomUUID();
  let key = newKey();

  async function mint(incoming) {
    const bearer = incoming.headers.authorization?.slice("Bearer ".length);
    if (!bearer) return failure(401, "unauthenticated", "Authorization: Bearer <token> required");
    const held = await hub.claimsOf(bearer).catch(() => undefined);
    if (!held) return failure(401, "unauthenticated", "bearer token invalid");
    if (!held.scope.includes("parachute:host:auth"))
      return failure(403, "insufficient_scope", "bearer token holds no minting authority");
    const { scope, audience, expires_in = 90 * DAY, permissions } = await json(incoming);
    if (!scope) return failure(400, "invalid_request", "scope is required and must be a non-empty string");
    if (scope.startsWith("parachute:host:")) return failure(400, "invalid_scope", `scope ${scope} is not grantable`);
    const token = await hub.sign(scope, { permissions, exp: now() + expires_in, ...(audience && { aud: audience }) });
    const { jti, exp, aud } = await hub.claimsOf(token);
    hub.minted.push({ scope, aud, expires_in, token });
    return Response.json({ jti, token, expires_at: new Date(exp * 1000).toISOString(), scope, permissions });
  }

  async function moduleToken({ headers }) {
    const user = new RegExp(`${AGENT}=(\\w+)`).exec(headers.cookie ?? "")?.[1];
    if (!user) return failure(401, "unauthenticated", "no admin session");
    if (user !== "admin") return failure(403, "not_admin", "restricted to the hub admin");
    const token = await hub.sign("tandem:admin", { client_id: "parachute-hub-spa", exp: now() + 600 });
    return Response.json({ token, expires_at: new Date(Date.now() + 600_000).toISOString(), scopes: ["tandem:admin"] });
  }

  const routes = {
    "/.well-known/jwks.json": () =>
      Response.json({ keys: [{ ...key.publicKey.export({ format: "jwk" }), kid: key.kid, alg: "RS256", use: "sig" }] }),
    "/.well-known/parachute-revocation.json": () =>
      Response.json({ generated_at: new Date().toISOString(), jtis: hub.revoked }),
    "/.well-known/oauth-authorization-server": () =>
      Response.json({
        issuer: hub.origin,
        authorization_endpoint: `${hub.origin}/oauth/authorize`,
        token_endpoint: `${hub.origin}/oauth/token`,
        registration_endpoint: `${hub.origin}/oauth/register`,
        jwks_uri: `${hub.origin}/.well-known/jwks.json`,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      }),
    "/health": () => Response.json({ status: "ok", service: "parachute-hub", version }),
    "/api/auth/mint-token": mint,
    "/admin/module-token/tandem": moduleToken,
    // Signs `hub.user` in at once, where the real one shows a form.
    "/login": (_, query) => redirect(query.get("next"), `${AGENT}=${hub.user}; HttpOnly; Path=/`),
    "/logout": () => redirect("/", `${AGENT}=; Max-Age=0; Path=/`),
    "/": () => new Response("The hub"),
  };

  /** Without the prefix, the Host and any subprotocol, and with nothing to say what the prefix was. */
  function forward({ url, method, headers: { host, "sec-websocket-protocol": _, ...headers } }) {
    // A WebSocket gets neither of these.
    const added = !headers.upgrade && { "x-forwarded-host": host, "x-forwarded-proto": "http" };
    return request(hub.target + (url.slice("/agent".length) || "/"), {
      method,
      headers: { ...headers, ...added, "x-parachute-layer": "loopback", "accept-encoding": "identity" },
    });
  }

  function proxy(incoming, outgoing) {
    const upstream = forward(incoming).on("response", async (answer) => {
      const { "content-length": _, ...headers } = answer.headers;
      const isPage = headers["content-type"]?.includes("text/html");
      if (isPage) headers["content-security-policy"] = "frame-ancestors 'self'; object-src 'none'; base-uri 'self'";
      outgoing.writeHead(answer.statusCode, headers).flushHeaders();
      if (isPage) outgoing.end((await text(answer)).replace("<body>", `$&${BAR}`));
      else answer.on("error", () => outgoing.destroy()).pipe(outgoing);
    });
    incoming.pipe(upstream.on("error", () => outgoing.destroy()));
    outgoing.on("close", () => upstream.destroy());
  }

  const server = createServer(async (incoming, outgoing) => {
    const { pathname, searchParams } = new URL(incoming.url, hub.origin);
    if (/^\/agent(\/|$)/.test(pathname)) return proxy(incoming, outgoing);
    hub.requests.push(pathname);
    if (hub.isDown === true || hub.isDown?.test?.(pathname)) return outgoing.destroy();
    const answer = await (routes[pathname]?.(incoming, searchParams) ?? new Response("not found", { status: 404 }));
    outgoing.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  server.on("upgrade", (incoming, near) => {
    const upstream = forward(incoming).on("upgrade", ({ headers }, far, head) => {
      const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
      near.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`);
      near.write(head);
      near.pipe(far.on("error", () => near.destroy())).pipe(near);
    });
    for (const refusal of ["response", "error"]) upstream.on(refusal, () => near.destroy());
    near.on("error", () => upstream.destroy());
    upstream.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const hub = {
    origin: `http://127.0.0.1:${server.address().port}`,
    /** The daemon's address. */
    target: "",
    /** True, or a pattern of the paths that get no answer. The proxy stays up. */
    isDown: false,
    ...{ user: "admin", revoked: [], minted: [], requests: [] },

    /** A token as the hub mints it. `claims` add to the usual ones, or replace them. */
    sign(scope, claims = {}) {
      const [kind, vault] = scope.split(":");
      return new SignJWT({
        ...{
          scope,
          client_id: "parachute-hub",
          vault_scope: [],
          sub: admin,
          iss: hub.origin,
          iat: now(),
          exp: now() + 90 * DAY,
        },
        ...{ aud: kind === "vault" ? `vault.${vault}` : kind, jti: randomBytes(16).toString("base64url") },
        ...claims,
      })
        .setProtectedHeader({ alg: "RS256", kid: key.kid })
        .sign(key.privateKey);
    },
    claimsOf: async (token) => (await jwtVerify(token, key.publicKey)).payload,
    async rotateKey() {
      key = newKey();
      hub.operatorToken = await signOperator();
    },

    /** For `startTandem({ env })`: installs the operator's token in that home, and names this hub. */
    env(home) {
      mkdirSync(join(home, ".parachute"), { recursive: true });
      writeFileSync(join(home, ".parachute/operator.token"), `${hub.operatorToken}\n`);
      return { PARACHUTE_HUB_ORIGIN: hub.origin };
    },
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
  const signOperator = () =>
    hub.sign("hub:admin parachute:host:admin parachute:host:auth vault:admin", {
      aud: "operator",
    });
  hub.operatorToken = await signOperator();
  return hub;
}

const now = () => Math.floor(Date.now() / 1000);
