import { hash, randomBytes } from "node:crypto";

export const REDIRECT = "http://localhost:5555/callback";

/** An OAuth client of the issuer at `base`, with as much of a browser as consent takes. It never visits its redirect. */
export async function registerClient(tandem, { base = tandem.url, ...metadata } = {}) {
  const registered = await fetch(`${base}/oauth/register`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ client_name: "Test client", redirect_uris: [REDIRECT], ...metadata }),
  });
  if (registered.status !== 201) throw new Error(`Registration failed: ${await registered.text()}`);
  const { client_id } = await registered.json();
  const verifier = randomBytes(32).toString("base64url");

  async function post(path, fields, at = base) {
    const response = await fetch(at + path, { method: "POST", body: form({ client_id, ...fields }) });
    return { status: response.status, body: await response.json().catch(() => undefined) };
  }

  const client = {
    id: client_id,
    post,

    authorizeUrl(path, params = {}) {
      const query = form({
        ...{ client_id, response_type: "code", redirect_uri: REDIRECT, state: "s1", resource: base + path },
        ...{ code_challenge: hash("sha256", verifier, "base64url"), code_challenge_method: "S256" },
        ...params,
      });
      return `${base}/oauth/authorize?${query}`;
    },

    /** Gives the parameters that the redirect would get. The owner grants `grant`, or else all that is asked for. */
    async authorize(path, { grant, ...params } = {}) {
      return Object.fromEntries((await consent(tandem, client.authorizeUrl(path, params), grant)).searchParams);
    },

    exchange: (code, fields = {}) =>
      post("/oauth/token", {
        grant_type: "authorization_code",
        code,
        code_verifier: verifier,
        redirect_uri: REDIRECT,
        ...fields,
      }),
    refresh: (refresh_token, fields = {}, at = base) =>
      post("/oauth/token", { grant_type: "refresh_token", refresh_token, ...fields }, at),

    /** The whole flow. Gives the token endpoint's answer. */
    signIn: async (path, params) => (await client.exchange((await client.authorize(path, params)).code)).body,
  };
  return client;
}

/** An access token for the MCP endpoint at `path`, got the way a client gets one. */
export async function oauthToken(tandem, path, params) {
  return (await (await registerClient(tandem)).signIn(path, params)).access_token;
}

/** Visits an authorization URL and answers as the owner. Gives the URL that the browser would be sent back to. */
export async function consent(tandem, url, grant) {
  const begun = await fetch(url, { redirect: "manual" });
  const location = begun.headers.get("location");
  if (!location) throw new Error(`No redirect: ${begun.status} ${await begun.text()}`);
  if (!location.includes("/oauth/consent/")) return new URL(location);
  const cookie = begun.headers
    .getSetCookie()
    .map((line) => line.split(";")[0])
    .join("; ");
  const headers = { cookie, authorization: `Bearer ${tandem.token}` };
  const scopes = grant ?? (await (await fetch(`${location}/request`, { headers })).json()).scopes;
  const decided = await fetch(`${location}/request`, { method: "POST", headers, body: JSON.stringify({ scopes }) });
  const resumed = await fetch((await decided.json()).next, { headers: { cookie }, redirect: "manual" });
  return new URL(resumed.headers.get("location"));
}

const form = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== undefined));
