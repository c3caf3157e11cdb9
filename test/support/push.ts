import { createECDH, randomBytes, randomUUID } from "node:crypto";
import { decrypt } from "http_ece";
import { importJWK, jwtVerify } from "jose";
import { startFakeServer, Violation } from "./fake-server.ts";

/** A push service, which checks what the real ones do, and the browsers' side of it, which decrypts. */
export async function startPushService(publish) {
  const browsers = new Map();

  async function checkSender({ headers }, browser) {
    const [, token, key] = /^vapid t=(\S+), ?k=(\S+)$/.exec(headers.get("authorization")) ?? [];
    if (key !== browser.serverKey) throw new Violation("The key is not the one that the browser subscribed with");
    const point = Buffer.from(key, "base64url");
    const [x, y] = [point.subarray(1, 33), point.subarray(33)].map((half) => half.toString("base64url"));
    const { payload } = await jwtVerify(token, await importJWK({ kty: "EC", crv: "P-256", x, y }, "ES256"), {
      audience: server.url,
    });
    if (!/^(mailto|https):/.test(payload.sub) || /localhost|\.local\b/.test(payload.sub))
      throw new Violation("BadJwtToken");
  }

  const server = await startFakeServer(
    async (request) => {
      const browser = browsers.get(request.url);
      const status = browser.statuses.shift();
      if (status) return new Response(null, { status });
      await checkSender(request, browser);
      const body = Buffer.from(await request.bytes());
      if (body.length > 4096) throw new Violation("The body is over 4,096 bytes");
      if (!/^\d+$/.test(request.headers.get("ttl")) || request.headers.get("content-encoding") !== "aes128gcm")
        throw new Violation("It lacks its TTL or its encoding");
      browser.pushes.push(JSON.parse(decrypt(body, { version: "aes128gcm", ...browser.secrets })));
      return new Response(null, { status: 201 });
    },
    undefined,
    publish,
  );

  return {
    ...server,
    /** A browser's subscription. The service answers with its `statuses` first. */
    subscribe(serverKey) {
      const [privateKey, authSecret] = [createECDH("prime256v1"), randomBytes(16).toString("base64url")];
      const keys = { p256dh: privateKey.generateKeys("base64url"), auth: authSecret };
      const subscription = { endpoint: `${server.url}/${randomUUID()}`, keys };
      const browser = { subscription, serverKey, secrets: { privateKey, authSecret }, pushes: [], statuses: [] };
      browsers.set(subscription.endpoint, browser);
      return browser;
    },
  };
}

/** Calls the API as a signed-in browser does. */
export async function signIn(tandem) {
  const { code } = await tandem.api("POST", "/api/sign-in-links");
  const { headers } = await fetch(`${tandem.url}/sign-in?code=${code}`, { redirect: "manual" });
  const [cookie] = headers.get("set-cookie").split(";");
  return async (method, path, body) => {
    const sent = { cookie, origin: tandem.url, "content-type": "application/json" };
    return (await fetch(tandem.url + path, { method, headers: sent, body: JSON.stringify(body) })).json();
  };
}
