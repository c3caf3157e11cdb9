import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { REPO } from "../support/checkout.ts";
import { oddText, oddValue } from "../support/odd-values.ts";
import { slowTest } from "../support/slow-test.ts";
import { SOAK } from "../support/soak.ts";
import { startTandem } from "../support/tandem.ts";

const ROUNDS = SOAK ? 100 : 10;
const SEED = 20_261_225;
/** In everything that the owner has stored, and in no request. */
const PRIVATE = "whisper";

let tandem: Awaited<ReturnType<typeof startTandem>>;
let operations: { method: string; path: string }[];
let known: string[];

beforeAll(async () => {
  tandem = await startTandem({
    // With no credential messages are held, so a random definition never runs.
    env: { TANDEM_API_KEY: undefined, TANDEM_LOG: "error" },
    nodeArgs: ["--import", join(REPO, "test/support/no-way-out.ts")],
    agents: [{ name: PRIVATE }],
  });
  const { noteId } = await tandem.define({ name: "scout", systemPrompt: PRIVATE });
  const files = [{ name: PRIVATE, base64: btoa(PRIVATE) }];
  const { id, threadId } = await tandem.api("POST", "/api/channels/scout/send", { text: PRIVATE, files });
  await tandem.api("POST", "/api/jobs", {
    id: "scout",
    channel: "scout",
    message: PRIVATE,
    schedule: { cron: "0 0 1 1 *" },
  });
  await tandem.api("POST", "/api/channels", { name: "scratch", transport: "http-ui" });
  const [{ files: stored }] = await tandem.messages("scout");
  known = ["scout", "scout", "scout", "scratch", "default", "fresh", noteId, id, threadId, stored[0].id];

  const { paths } = await tandem.api("GET", "/openapi.json");
  operations = Object.entries(paths)
    .flatMap(([path, methods]) => Object.entries(methods).map(([method, rest]) => ({ path, method, ...rest })))
    .sort((one, other) => Number(one.method === "delete") - Number(other.method === "delete"));
});
afterAll(() => tandem[Symbol.asyncDispose]());

function requestsFor({ path, method, parameters, requestBody }) {
  const escaped = (value) =>
    encodeURIComponent((typeof value === "string" ? value : JSON.stringify(value)).toWellFormed());
  const segment = fc.oneof(
    {
      weight: 5,
      arbitrary: fc.constantFrom(...(path.startsWith("/vault/") ? [...known, ...Array(9).fill("default")] : known)),
    },
    { weight: 2, arbitrary: oddText(known).map(escaped) },
    { weight: 1, arbitrary: fc.constantFrom("%", "%C0%AF", "%2e%2e", "a/b") },
  );
  const parts = path.split(/\{\w+\}|\*/);
  const query = parameters
    .filter((parameter) => parameter.in === "query")
    .map(({ name, schema }) =>
      fc.oneof(
        fc.constant(""),
        fc.constant(""),
        oddValue(schema, known).map((value) => `${name}=${escaped(value)}&`),
      ),
    );
  const json = oddValue(requestBody?.content["application/json"]?.schema ?? {}, known).map((value) =>
    JSON.stringify(value),
  );
  const broken = fc.oneof(
    json.map((text) => text.slice(0, -1)),
    oddText(known),
    fc.constant("[".repeat(5000)),
  );
  return fc.record({
    method: fc.constant(method.toUpperCase()),
    path: fc
      .tuple(fc.array(segment, { minLength: parts.length, maxLength: parts.length }), ...query)
      .map(([values, ...pairs]) => `${String.raw({ raw: parts }, ...values)}?${pairs.join("")}`),
    body:
      method === "get"
        ? fc.constant(undefined)
        : fc.oneof({ weight: 6, arbitrary: json }, { weight: 1, arbitrary: broken }),
    headers: fc.record(
      {
        "content-type": fc.constantFrom(
          "application/json",
          "application/json",
          "multipart/form-data; boundary=",
          "application/x-www-form-urlencoded",
        ),
        accept: fc.constant("application/json, text/event-stream"),
        cookie: fc.constantFrom("=", "a=%ZZ"),
        "last-event-id": fc.constantFrom("x", "-1", "1e99"),
        "mcp-session-id": fc.constantFrom("x", "%"),
        "x-forwarded-host": fc.constantFrom("[", "a b", "home.test"),
        "x-forwarded-proto": fc.constantFrom("https", ":"),
      },
      { requiredKeys: ["content-type", "accept"] },
    ),
  });
}

/** Not `fetch`, which would tidy the path. Of a stream, the first piece is read. */
async function send({ body, headers, ...line }, authorization) {
  const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
  const sent = request(tandem.url, {
    ...line,
    headers: { ...headers, ...length, ...(authorization && { authorization }) },
  });
  const [response] = await once(sent.end(body), "response");
  let text = "";
  for await (const chunk of response) {
    text += chunk;
    if (response.headers["content-type"]?.includes("event-stream")) break;
  }
  return { status: response.statusCode, text: text + JSON.stringify(response.headers) };
}

async function faultsWith(authorizations, isFault) {
  const faults = [];
  for (const operation of operations) {
    const samples = await Array.fromAsync(await fc.sample(requestsFor(operation), { seed: SEED, numRuns: ROUNDS }));
    for (const [round, odd] of samples.entries()) {
      const answer = await send(odd, authorizations[round % authorizations.length]);
      if (isFault(answer, operation))
        faults.push(`${answer.status} for ${JSON.stringify(odd).slice(0, 400)}: ${answer.text.slice(0, 200)}`);
    }
  }
  return faults;
}

test("without a valid token no route gives data, and only the public ones do anything", async () => {
  expect(operations.length).toBeGreaterThan(100);
  const isFault = ({ status, text }, { security }) =>
    status === 500 || text.includes(PRIVATE) || (security.length > 0 && status < 300);
  const wrong = [undefined, undefined, "Bearer", "Bearer a.b.c", `Bearer ${tandem.token}x`, "Basic Og=="];
  expect(await faultsWith(wrong, isFault)).toEqual([]);
});

slowTest("no request of the owner's makes a route fail", async () => {
  const succeeded = new Set();
  const faults = await faultsWith([`Bearer ${tandem.token}`], ({ status }, operation) => {
    if (status < 400) succeeded.add(operation);
    return status === 500;
  });
  // Requests that were all turned away at the door would prove nothing.
  expect(succeeded.size).toBeGreaterThan(operations.length / 2);
  expect(
    tandem
      .output()
      .split("\n")
      .filter((line) => line.includes('"level":50'))
      .slice(0, 5),
  ).toEqual([]);
  expect(faults).toEqual([]);
  await tandem.restart();
  expect(await tandem.api("GET", "/health")).toMatchObject({ status: "ok" });
});
