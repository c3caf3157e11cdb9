import { auth } from "@modelcontextprotocol/client";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { consent, REDIRECT, registerClient } from "./support/oauth.ts";
import { startProxy } from "./support/proxy.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";

const VAULT = "/vault/default/mcp";
const PAST = "2020-01-01T00:00:00.000Z";

let tandem: Awaited<ReturnType<typeof startTandem>>;
let client: Awaited<ReturnType<typeof registerClient>>;
beforeAll(async () => {
  tandem = await startTandem();
  client = await registerClient(tandem);
});
afterAll(() => tandem[Symbol.asyncDispose]());

function mcp(path, token, { method = "tools/list", params, headers, url = tandem.url } = {}) {
  return fetch(url + path, {
    method: "POST",
    headers: {
      ...{ "content-type": "application/json", accept: "application/json, text/event-stream" },
      ...(token && { authorization: `Bearer ${token}` }),
      ...headers,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
  });
}
const statusAt = async (...call) => (await mcp(...call)).status;
const read = async (path, headers) => (await fetch(tandem.url + path, { headers })).json();
const register = (body) =>
  fetch(`${tandem.url}/oauth/register`, { method: "POST", headers: { "content-type": "application/json" }, body });
const INVALID_GRANT = { status: 400, body: { error: "invalid_grant" } };

/** The official SDK finds the issuer from the endpoint's address alone, and signs in. */
async function signInWithSdk(daemon, serverUrl) {
  const kept = {};
  const provider = {
    redirectUrl: REDIRECT,
    clientMetadata: { client_name: "SDK", redirect_uris: [REDIRECT], token_endpoint_auth_method: "client_secret_post" },
    redirectToAuthorization: async (url) => Object.assign(kept, { back: await consent(daemon, url) }),
  };
  for (const name of ["ClientInformation", "Tokens", "CodeVerifier", "DiscoveryState"]) {
    provider[`save${name}`] = (value) => Object.assign(kept, { [name]: value });
    provider[name[0].toLowerCase() + name.slice(1)] = () => kept[name];
  }
  const challenge = (await mcp("", undefined, { url: serverUrl })).headers.get("www-authenticate");
  const resourceMetadataUrl = new URL(/resource_metadata="(.*?)"/.exec(challenge)[1]);
  await auth(provider, { serverUrl, resourceMetadataUrl });
  const { code, iss } = Object.fromEntries(kept.back.searchParams);
  await auth(provider, { serverUrl, resourceMetadataUrl, authorizationCode: code, iss });
  return kept.Tokens.access_token;
}

describe("discovery", () => {
  test.each(["", "/agent"])("at %j the official SDK gets from a 401 to a token", async (prefix) => {
    const token = await signInWithSdk(tandem, tandem.url + prefix + VAULT);
    expect([await statusAt(VAULT, token), await statusAt(`/agent${VAULT}`, token)]).toEqual([200, 200]);
  });

  test("a resource is named by the address that the client used, whether or not the channel exists", async () => {
    const document = "/.well-known/oauth-protected-resource";
    expect(await read(`${document}/mcp/nobody`)).toEqual({
      resource: `${tandem.url}/mcp/nobody`,
      authorization_servers: [tandem.url],
      scopes_supported: ["agent:read", "agent:write"],
      bearer_methods_supported: ["header"],
    });
    for (const path of [`/agent${document}/mcp/a`, `${document}/agent/mcp/a`]) {
      expect((await read(path)).resource).toBe(`${tandem.url}/agent/mcp/a`);
    }
    const forwarded = { "x-forwarded-host": "box.example, inner", "x-forwarded-proto": "https" };
    expect((await read(`${document}/mcp/a`, forwarded)).resource).toBe("https://box.example/agent/mcp/a");
    expect((await read("/.well-known/oauth-authorization-server/mcp/a")).issuer).toBe(tandem.url);
    for (const path of ["", "/api/tokens", "/mcp/a/b"]) expect((await read(document + path)).code).toBe("not_found");
  });
});

describe("a token", () => {
  test("is good at its own resource alone", async () => {
    const { access_token: channel, scope } = await client.signIn("/mcp/assistant");
    expect(scope).toBe("agent:read agent:write");
    const refused = await mcp(VAULT, channel);
    expect(refused.status).toBe(401);
    expect(refused.headers.get("www-authenticate")).toBe(
      `Bearer resource_metadata="${tandem.url}/.well-known/oauth-protected-resource${VAULT}", error="invalid_token"`,
    );
    expect((await tandem.request("GET", "/api/channels/assistant/messages", undefined, channel)).status).toBe(401);
    expect([await statusAt("/mcp/other", channel), await statusAt("/agent/mcp/assistant", channel)]).toEqual([
      401, 400,
    ]);
    const { access_token: vault, refresh_token } = await client.signIn(VAULT);
    expect((await tandem.request("GET", "/vault/default/api/notes", undefined, vault)).status).toBe(401);
    expect(await statusAt(VAULT, refresh_token)).toBe(401);
    expect(await statusAt(`${VAULT}?access_token=${vault}`)).toBe(401);
    const elsewhere = await client.refresh(refresh_token, { resource: `${tandem.url}/mcp/assistant` });
    expect(elsewhere).toMatchObject({ status: 400, body: { error: "invalid_target" } });
  });

  test("has only the scopes that the owner left ticked, also after a refresh", async () => {
    const first = await client.signIn(VAULT, { grant: ["vault:default:read", "agent:admin"] });
    const wider = await client.refresh(first.refresh_token, { scope: "vault:default:write" });
    expect(wider).toMatchObject({ status: 400, body: { error: "invalid_scope" } });
    const { access_token, scope } = (await client.refresh(first.refresh_token)).body;
    expect(scope).toBe("vault:default:read");
    const tools = await (await mcp(VAULT, access_token)).text();
    expect([tools.includes("query-notes"), tools.includes('"create-note"')]).toEqual([true, false]);
  });

  test("with too little scope is told what to ask for", async () => {
    const refused = await mcp(VAULT, await tandem.mint("agent:send"));
    expect(refused.status).toBe(403);
    expect(refused.headers.get("www-authenticate")).toContain(
      'error="insufficient_scope", scope="vault:default:read vault:default:write"',
    );
  });

  test("expires, and each refresh token is good once: a second use ends the grant", async () => {
    const first = await client.signIn(VAULT);
    tandem.sql("update oauth_records set expires_at = ? where kind = 'AccessToken'", PAST);
    expect(await statusAt(VAULT, first.access_token)).toBe(401);
    const second = (await client.refresh(first.refresh_token)).body;
    expect(await statusAt(VAULT, second.access_token)).toBe(200);
    expect(await client.refresh(first.refresh_token)).toMatchObject(INVALID_GRANT);
    expect(await statusAt(VAULT, second.access_token)).toBe(401);
    expect(await client.refresh(second.refresh_token)).toMatchObject(INVALID_GRANT);
  });

  test("can be given up by its client, and by no other", async () => {
    const { access_token, refresh_token: token } = await client.signIn(VAULT);
    const other = await registerClient(tandem);
    await other.post("/oauth/revoke", { token });
    expect(await other.refresh(token)).toMatchObject(INVALID_GRANT);
    expect(await statusAt(VAULT, access_token)).toBe(200);
    expect((await client.post("/oauth/revoke", { token })).status).toBe(200);
    expect(await statusAt(VAULT, access_token)).toBe(401);

    const second = await client.signIn(VAULT);
    await client.post("/oauth/revoke", { token: second.access_token });
    expect(await client.refresh(second.refresh_token)).toMatchObject(INVALID_GRANT);
  });

  test("is in neither the database nor the log, and outlasts a restart", async () => {
    const { access_token, refresh_token } = await client.signIn(VAULT);
    const kept = JSON.stringify(tandem.sql("select * from oauth_records")) + tandem.output();
    expect([kept.includes(access_token), kept.includes(refresh_token)]).toEqual([false, false]);
    expect(tandem.output()).not.toMatch(/oidc-provider/);
    tandem.env.PORT = new URL(tandem.url).port;
    await tandem.restart();
    expect(await statusAt(VAULT, access_token)).toBe(200);
    expect((await client.refresh(refresh_token)).status).toBe(200);
  });
});

describe("an authorization", () => {
  test.each([
    ["no PKCE", { code_challenge: undefined, code_challenge_method: undefined }, "invalid_request"],
    ["plain PKCE", { code_challenge_method: "plain" }, "invalid_request"],
    ["no resource", { resource: undefined }, "invalid_target"],
    ["another server's resource", { resource: "https://example.com/mcp/a" }, "invalid_target"],
    ["the admin scope", { scope: "agent:read agent:admin" }, "invalid_scope"],
    ["the vault's scope for a channel", { scope: "vault:default:read" }, "invalid_scope"],
    ["no questions asked", { prompt: "none" }, "consent_required"],
    ["the owner's no", { grant: [] }, "access_denied"],
  ])("with %s is refused", async (_, params, error) => {
    const answer = await client.authorize("/mcp/a", params);
    expect(answer).toMatchObject({ error, state: "s1", iss: tandem.url });
    expect(answer.code).toBeUndefined();
  });

  test("takes scopes as clients write them", async () => {
    const params = { scope: "openid offline_access tandem:read", prompt: "login consent" };
    expect((await client.signIn("/mcp/a", params)).scope).toBe("agent:read");
  });

  test("returns to any port of the registered loopback address, and nowhere else", async () => {
    const redirect_uri = "http://localhost:6001/callback";
    const { code } = await client.authorize(VAULT, { redirect_uri });
    expect(await client.exchange(code)).toMatchObject(INVALID_GRANT);
    for (const changed of [{ redirect_uri: "http://localhost:5555/<b>" }, { client_id: "<b>\0" }]) {
      const refused = await fetch(client.authorizeUrl(VAULT, changed), { redirect: "manual" });
      expect([refused.status, refused.headers.get("location")]).toEqual([400, null]);
      expect(refused.headers.get("content-type")).toMatch(/^text\/plain/);
    }
    expect(
      (await client.exchange((await client.authorize(VAULT, { redirect_uri })).code, { redirect_uri })).status,
    ).toBe(200);
  });

  test("gives a code that needs its verifier and works once", async () => {
    const { code } = await client.authorize(VAULT);
    expect(await client.exchange(code, { code_verifier: "x".repeat(43) })).toMatchObject(INVALID_GRANT);
    const { access_token } = (await client.exchange(code)).body;
    expect(await statusAt(VAULT, access_token)).toBe(200);
    expect(await client.exchange(code)).toMatchObject(INVALID_GRANT);
    expect(await statusAt(VAULT, access_token)).toBe(401);

    const raced = (await client.authorize(VAULT)).code;
    const answers = await Promise.all([1, 2, 3, 4].map(() => client.exchange(raced)));
    expect(answers.filter(({ status }) => status === 200).length).toBeLessThan(2);
  });

  test("is decided only by the owner, in the browser that began it", async () => {
    const begun = await fetch(client.authorizeUrl(VAULT), { redirect: "manual" });
    const cookie = begun.headers
      .getSetCookie()
      .map((line) => line.split(";")[0])
      .join("; ");
    const body = JSON.stringify({ scopes: ["vault:default:read"] });
    const decide = async (headers) =>
      (await fetch(`${begun.headers.get("location")}/request`, { method: "POST", headers, body })).status;
    const owner = { authorization: `Bearer ${tandem.token}` };
    expect(await decide({ cookie })).toBe(401);
    expect(await decide(owner)).toBe(404);
    expect(await decide({ cookie, ...owner, origin: "https://example.com" })).toBe(403);
    expect(await decide({ cookie, ...owner })).toBe(200);
  });

  test("refuses another site's page at every endpoint", async () => {
    const headers = { origin: "http://localhost:5555" };
    for (const path of ["/oauth/register", "/oauth/token", VAULT])
      expect(await statusAt(path, tandem.token, { headers })).toBe(403);
  });
});

test("the owner lists clients and revokes one, which may then ask again", async () => {
  const named = await registerClient(tandem, { client_name: "Lap\u202etop\n\u001b[2J" });
  const { access_token, refresh_token } = await named.signIn(VAULT);
  await named.signIn("/agent/mcp/assistant");
  const listed = async () =>
    (await tandem.api("GET", "/api/clients")).clients.filter(({ name }) => name === "Laptop [2J");
  const [vault, channel] = await listed();
  expect([vault.channel, channel.channel]).toEqual([undefined, "assistant"]);
  expect((await tandem.cli(["client", "list"])).stdout).toMatch(`${channel.id}  Laptop [2J`);

  expect(await tandem.cli(["client", "revoke", vault.id])).toMatchObject({ code: 0 });
  expect(await statusAt(VAULT, access_token)).toBe(401);
  expect(await named.refresh(refresh_token)).toMatchObject(INVALID_GRANT);
  expect(await listed()).toEqual([channel]);
  expect((await tandem.request("DELETE", `/api/clients/${vault.id}`)).status).toBe(404);
  expect(await statusAt(VAULT, (await named.signIn(VAULT)).access_token)).toBe(200);
});

describe("registration", () => {
  test.each([
    ["{", "invalid_client_metadata"],
    ["[]", "invalid_client_metadata"],
    ["{}", "invalid_redirect_uri"],
    ['{"redirect_uris": ["http://example.com/back"]}', "invalid_redirect_uri"],
    ...[
      ...[
        "javascript:alert(1)",
        " JavaScript://a/%0aalert(1)",
        "java\tscript:alert(1)",
        "vbscript:x",
        "data:text/html,x",
      ],
      ...["file:///etc/passwd", "blob:https://example.com/x", "about:blank", "view-source:https://example.com"],
      ...["ws://example.com/", "smb://example.com/x", "intent://x", "ms-msdt:/id", "search-ms:query=x", "no scheme"],
      ...["chrome://settings", "chrome-extension://x/", "microsoft-edge:https://example.com", "web+x://y"],
    ].map((uri) => [JSON.stringify({ redirect_uris: [uri] }), "invalid_redirect_uri"]),
    ['{"redirect_uris": ["https://example.com/#back"]}', "invalid_redirect_uri"],
  ])("of %s is refused", async (body, error) => {
    const refused = await register(body);
    expect([refused.status, (await refused.json()).error]).toEqual([400, error]);
  });

  test.each(["cursor://anysphere.cursor-mcp/oauth/callback", "com.example.app:/back"])(
    "takes a native app's %s, and sends the code there",
    async (redirect_uri) => {
      const client = await registerClient(tandem, { redirect_uris: [redirect_uri] });
      const back = await consent(tandem, client.authorizeUrl(VAULT, { redirect_uri }));
      expect(back.href.split("?")[0]).toBe(redirect_uri);
      const { body } = await client.exchange(back.searchParams.get("code"), { redirect_uri });
      expect(await statusAt(VAULT, body.access_token)).toBe(200);
    },
  );

  test("fetches no address that a client names", async () => {
    using bait = await startProxy(() => "", "/none");
    const metadata = {
      redirect_uris: ["https://example.com/back"],
      jwks_uri: `${bait.url}x`,
      sector_identifier_uri: `${bait.url}x`,
    };
    const registered = await register(JSON.stringify(metadata));
    expect([registered.status, bait.strays]).toEqual([201, []]);
    expect(await registered.json()).not.toHaveProperty("jwks_uri");
  });

  test("is limited in size and rate, and strangers push out only each other", async () => {
    expect((await register(" ".repeat(40_000))).status).toBe(413);
    const body = JSON.stringify({ redirect_uris: [REDIRECT] });
    const count = () =>
      tandem.sql("select id from oauth_records where kind = 'Client' and expires_at is not null").length;
    while (count() <= 200) {
      tandem.sql(
        "insert into oauth_records select kind, id || ?, null, payload_json, ?, expires_at, null from oauth_records where kind = 'Client' and expires_at is not null",
        count(),
        PAST,
      );
    }
    const statuses = [];
    while (statuses.length < 31) statuses.push((await register(body)).status);
    expect([statuses[0], statuses.at(-1), count()]).toEqual([201, 429, 200]);
    expect(await statusAt(VAULT, (await client.signIn(VAULT)).access_token)).toBe(200);
  });
});

slowTest("under a proxy's prefix, the nodes of a cluster take turns in one sign-in", async () => {
  const nodes = [];
  let turn = 0;
  using proxy = await startProxy(() => nodes[turn++ % 2].url, "/tandem");
  const env = { TANDEM_PUBLIC_URL: proxy.url };
  await using first = await startTandem({ database: "postgres", env });
  await using second = await startTandem({ database: first.database, env });
  nodes.push(first, second);
  const token = await signInWithSdk({ token: await first.mint("agent:admin") }, proxy.url + VAULT);
  const statuses = () => Promise.all(nodes.map(({ url }) => statusAt(VAULT, token, { url })));
  expect(await statuses()).toEqual([200, 200]);
  const [{ id }] = (await first.api("GET", "/api/clients")).clients;
  await second.api("DELETE", `/api/clients/${id}`);
  expect(await statuses()).toEqual([401, 401]);
});
