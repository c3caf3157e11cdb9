import { once } from "node:events";
import { request } from "node:http";
import * as fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { SOAK } from "./support/soak.ts";
import { startTandem } from "./support/tandem.ts";

let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  tandem = await startTandem({
    env: { TANDEM_PUBLIC_URL: "https://home.example.test/tandem" },
    agents: [{ name: "other" }],
  });
});
afterAll(() => tandem[Symbol.asyncDispose]());

const SEND = "/api/channels/assistant/send";

async function operations() {
  const { paths } = await tandem.api("GET", "/openapi.json");
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
  );
}

/** With headers that `fetch` would not send, and without ever sending the body that they announce. */
async function statusFor(path, headers, method = "GET") {
  const outgoing = request(tandem.url + path, { method, headers, agent: false }).on("error", () => {});
  outgoing.flushHeaders();
  const [response] = await once(outgoing, "response");
  outgoing.destroy();
  return response.statusCode;
}

describe("tokens", () => {
  test("are needed on every route but a few that tell nothing", async () => {
    const open = [];
    for (const { method, path } of await operations()) {
      const concrete = path.replace("{vault}", "default").replace(/\{\w+\}/g, "assistant");
      const statuses = [(await tandem.request(method, concrete, undefined, "")).status];
      statuses.push((await tandem.request(method, `/agent${concrete}`, undefined, "tandem_wrong")).status);
      if (statuses.some((status) => status !== 401)) open.push(`${method} ${path}`);
    }
    expect(open.filter((route) => /\/(api|vault|terminal)\b/.test(route)).sort()).toEqual([
      "GET /api/session",
      "POST /api/session",
      "POST /api/session/hub",
    ]);
    expect(await tandem.api("GET", "/agent/health", undefined, "")).toEqual({
      status: "ok",
      version: expect.any(String),
    });
  });

  test("are checked before the body is read", async () => {
    expect(await statusFor(SEND, { "content-length": "100" }, "POST")).toBe(401);
  });

  test("give their own scope and no other, but admin gives all", async () => {
    const calls = [
      ["GET", "/api/channels/assistant/messages"],
      ["POST", "/api/channels/assistant/stop"],
      ["GET", "/api/agents"],
      ["GET", "/vault/default/api/notes"],
    ];
    const statuses = async (scope) => {
      const token = await tandem.mint(scope);
      return Promise.all(
        calls.map(async ([method, path]) => (await tandem.request(method, path, undefined, token)).status),
      );
    };
    expect(await statuses("agent:read")).toEqual([200, 403, 403, 403]);
    expect(await statuses("tandem:send")).toEqual([403, 200, 403, 403]);
    expect(await statuses("agent:write vault:default:write")).toEqual([403, 403, 403, 200]);
    expect(await statuses("agent:admin")).toEqual([200, 200, 200, 200]);
  });

  test("for one channel show nothing of another", async () => {
    const id = await tandem.send("other", "/help");
    const token = await tandem.mint("agent:read agent:send", { channel: "assistant" });
    const status = async (method, path) => (await tandem.request(method, path, undefined, token)).status;
    expect(await status("GET", "/api/channels/assistant/messages")).toBe(200);
    for (const path of [
      "/api/channels/other/messages",
      `/api/messages/${id}`,
      "/api/threads?channel=other",
      "/api/agent-defs",
    ]) {
      expect(await status("GET", path)).toBe(403);
    }
    expect(await status("POST", `/api/messages/${id}/retry`)).toBe(403);
    expect(
      JSON.stringify([
        await tandem.api("GET", "/api/threads", undefined, token),
        await tandem.api("GET", "/health", undefined, token),
      ]),
    ).not.toContain("other");
  });

  test("end when they expire or are revoked, and a ticket opens one stream", async () => {
    const status = async (token) => (await tandem.request("GET", "/api/holds", undefined, token)).status;
    const brief = await tandem.mint("agent:read", { ttlSeconds: 1 });
    await expect.poll(() => status(brief)).toBe(401);
    const { id, token } = await tandem.api("POST", "/api/tokens", { scope: "agent:read" });
    await tandem.api("DELETE", `/api/tokens/${id}`);
    expect(await status(token)).toBe(401);

    const { ticket } = await tandem.api("POST", "/api/ui/sse-ticket");
    expect([await status(ticket), await statusFor(`/api/holds?ticket=${ticket}`, {})]).toEqual([401, 401]);
    const stream = `/api/channels/assistant/turn-events?ticket=${ticket}`;
    expect([await statusFor(stream, {}), await statusFor(stream, {})]).toEqual([200, 401]);
  });
});

test("a foreign Host or Origin is refused, and the owner's proxy is not", async () => {
  const status = (headers) => statusFor("/health", headers);
  expect(await status({ host: "evil.example.test" })).toBe(403);
  expect(await status({ origin: "http://evil.example.test" })).toBe(403);
  expect(await status({ origin: "http://127.0.0.1:1" })).toBe(403);
  expect(await status({ origin: "null" })).toBe(403);
  expect(await status({ host: "localhost:8000", origin: "http://localhost:8000" })).toBe(200);
  expect(await status({ host: "home.example.test", origin: "https://home.example.test" })).toBe(200);
});

test("a link signs in once, with a cookie that other sites cannot use, and a password is rate-limited", async () => {
  const [link] = /http:\S+sign-in\S+/.exec(tandem.output());
  const open = () =>
    fetch(link, { redirect: "manual" }).then(({ headers }) => [headers.get("location"), headers.get("set-cookie")]);
  const [location, setCookie] = await open();
  expect([location, setCookie]).toEqual(["app/", expect.stringContaining("HttpOnly")]);
  expect(await open()).toEqual(["app/?link=used", null]);

  const [cookie] = setCookie.split(";");
  expect(await statusFor("/api/agents", { cookie })).toBe(200);
  expect(await statusFor("/api/agents", { cookie, "sec-fetch-site": "same-site" })).toBe(401);
  expect(await statusFor("/api/session", { cookie, "content-length": "0" }, "DELETE")).toBe(200);
  expect(await statusFor("/api/agents", { cookie })).toBe(401);

  await tandem.api("PUT", "/api/password", { password: "correct horse" });
  const statuses = [];
  for (const password of ["correct horse", ..."abcde", "correct horse"]) {
    statuses.push((await tandem.request("POST", "/api/session", { password }, "")).status);
  }
  expect(statuses).toEqual([200, 401, 401, 401, 401, 401, 429]);
});

describe("bad input", () => {
  test.each([
    [SEND, '{"text":', 400, "not valid JSON"],
    [SEND, "null", 400, "must be an object, not null"],
    [SEND, "", 400, '"text" is required'],
    [SEND, { text: 7 }, 400, '"text" must be a string, not a number'],
    [SEND, { text: " \n" }, 400, '"text" is empty'],
    [SEND, { text: "x", files: [{ name: "a", base64: "%%" }] }, 400, '"files[0].base64"'],
    [SEND, { text: "é".repeat(524_289) }, 413, '"text" is over 1 MB'],
    ["/api/channels/nobody/send", { text: "hi" }, 404, "No agent or channel is named nobody"],
    ["/api/agent-defs", { name: "two words" }, 400, '"name"'],
    [
      "/api/agents",
      { name: "x", workspace: "/no/such/folder" },
      400,
      '"workspace" is /no/such/folder, which does not exist',
    ],
    ["/api/agents", { name: "x", workspace: "~/.parachute" }, 400, "hidden from agents"],
    ["/api/agents", { name: true }, 400, '"name" must be a string'],
    ["/api/channels", { name: "x", transport: "pigeon" }, 400, '"transport"'],
    ["/api/tokens", { scope: "agent:root" }, 400, '"scope[0]"'],
  ])("to %s is refused by name (case %#)", async (path, body, status, words) => {
    expect(await tandem.request("POST", path, body)).toMatchObject({
      status,
      body: { error: expect.stringContaining(words), code: expect.any(String) },
    });
  });

  test("that announces too large a body is refused at once", async () => {
    expect(
      await statusFor(SEND, { authorization: `Bearer ${tandem.token}`, "content-length": `${2 ** 30}` }, "POST"),
    ).toBe(413);
  });

  test("of any shape, to any route, is never a 500", async () => {
    // Left out: what takes seconds, and what would have a later call reach out to a made-up address.
    const all = (await operations()).filter(
      ({ path }) => !/doctor|password|credentials\/(check|claude)|terminal/.test(path),
    );
    const word = fc.oneof(
      fc.constantFrom("assistant", "default", "__proto__", "constructor", "%", "\0", "\ud800", "-1", "1e999"),
      fc.string(),
    );
    const value = fc.oneof(word, fc.jsonValue({ maxDepth: 2 }), fc.dictionary(word, word, { maxKeys: 2 }));
    const call = fc.constantFrom(...all).chain(({ method, path, parameters, requestBody }) => {
      const fields = Object.keys(requestBody?.content["application/json"].schema.properties ?? {});
      const anyOf = (names, of) => fc.record(Object.fromEntries(names.map((name) => [name, of])), { requiredKeys: [] });
      const query = anyOf(
        parameters.filter((one) => one.in === "query").map(({ name }) => name),
        word,
      );
      return fc.tuple(word, query, fc.oneof(value, anyOf(fields, value))).map(([segment, search, body]) => ({
        method,
        url: `${path.replace("{vault}", "default").replace(/\{\w+\}/g, () => encodeURIComponent(segment.toWellFormed()))}?${new URLSearchParams(search)}`,
        body: method === "GET" ? undefined : JSON.stringify(body),
      }));
    });
    await fc.assert(
      fc.asyncProperty(call, async ({ method, url, body }) => {
        const answer = await fetch(tandem.url + url, {
          method,
          body,
          headers: { authorization: `Bearer ${tandem.token}` },
        });
        // A stream would never end.
        await (answer.headers.get("content-type")?.includes("event-stream") ? answer.body.cancel() : answer.text());
        expect(answer.status).toBeLessThan(500);
      }),
      { seed: 1941, numRuns: SOAK ? 1500 : 150 },
    );
  });
});
