import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { UnsecuredJWT } from "jose";
import { afterEach, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { startHub } from "../../test/support/hub.ts";
import { scratchFolder } from "../../test/support/scratch.ts";
import { findHub } from "./find-hub.ts";
import { createHubIssuer } from "./hub-tokens.ts";
import { createMinter, examineHub } from "./minter.ts";

const QUIET = { info() {}, warn() {}, error() {} };
const fromWindows = (text) => `\uFEFF${text}\r\n`;
const pass = (seconds) => vi.setSystemTime(Date.now() + seconds * 1000);

let fake: Awaited<ReturnType<typeof startHub>>;
let home: string;
const put = (name, content) => writeFileSync(join(home, name), content);
const found = () => findHub({ home, origin: fake.origin, otherOrigins: ["https://box.example"] });

beforeAll(async () => {
  fake = await startHub();
  return () => fake[Symbol.dispose]();
});
beforeEach(() => {
  const folder = scratchFolder();
  home = folder.path;
  Object.assign(fake, { isDown: false, requests: [], minted: [] });
  vi.useFakeTimers({ toFake: ["Date"] });
  return () => folder[Symbol.dispose]();
});
afterEach(() => vi.useRealTimers());

describe("finding the hub", () => {
  test("takes a variable or an install, and makes the daemon's own calls on loopback", () => {
    expect(findHub({ home, otherOrigins: ["https://box.example"] })).toBeUndefined();
    expect(findHub({ home, origin: "https://box.example", otherOrigins: ["http://127.0.0.1:7"] })).toMatchObject({
      origin: "https://box.example",
      url: "http://127.0.0.1:7",
      isInstalled: false,
    });
    put("services.json", "{ broken");
    expect(findHub({ home })).toMatchObject({ origin: "http://127.0.0.1:1939", isInstalled: true });
  });

  test.each([
    ['{"hubOrigin": "https://box.example/", "canonicalFqdn": "other.example"}'],
    ['\uFEFF{"canonicalFqdn": "Box.example"}\r\n'],
    [fromWindows('{"canonicalFqdn": " box.example ", "hubOrigin": ""}')],
  ])("reads the exposed address from form %#", (content) => {
    put("operator.token", "");
    put("expose-state.json", content);
    expect(findHub({ home })).toMatchObject({ origin: "https://box.example", problem: undefined });
  });

  test("passes over a cut-off file, and names it", () => {
    put("operator.token", "");
    put("expose-state.json", '{"hubOrigin": "https://bo');
    expect(findHub({ home }).problem).toContain(join(home, "expose-state.json"));
  });
});

describe("a hub's token", () => {
  let verify: ReturnType<typeof createHubIssuer>["verify"];
  beforeEach(() => {
    verify = createHubIssuer(found(), QUIET).verify;
  });

  test("has our scopes under either of their names, and never a vault's", async () => {
    expect(await verify(await fake.sign("tandem:read agent:write channel:admin vault:default:admin"))).toEqual({
      id: expect.stringMatching(/^hub:/),
      scopes: ["agent:read", "agent:write"],
    });
    expect(await verify(await fake.sign("agent:send", { iss: "https://box.example" }))).toEqual({
      id: expect.stringMatching(/^hub:/),
      scopes: ["agent:send"],
    });
    expect(fake.requests).toHaveLength(2);
  });

  test.each([
    ["another issuer", { iss: "https://other.example" }],
    ["a vault's audience", { aud: "vault.default" }],
    ["the audience of the program before Parachute Agent", { aud: "channel" }],
    ["the operator's audience", { aud: "operator" }],
    ["an end in the past", { exp: 1 }],
    ["no end", { exp: undefined }],
    ["no id to revoke it by", { jti: undefined }],
    ["no subject", { sub: undefined }],
  ])("with %s is refused", async (_, claims) => {
    expect(await verify(await fake.sign("tandem:admin", claims))).toBeUndefined();
  });

  test("that is unsigned, altered or no JWT is refused", async () => {
    const [header, , signature] = (await fake.sign("tandem:read")).split(".");
    const admin = await fake.sign("tandem:admin");
    const forged = [
      new UnsecuredJWT(await fake.claimsOf(admin)).encode(),
      `${header}.${admin.split(".")[1]}.${signature}`,
      "a.b",
    ];
    for (const token of forged) expect(await verify(token)).toBeUndefined();
  });

  test("that one of the hub's other users consented to is refused", async () => {
    const guest = { sub: "guest", client_id: randomUUID() };
    expect(await verify(await fake.sign("tandem:admin", guest))).toBeUndefined();
    put("operator.token", fake.operatorToken);
    expect(await verify(await fake.sign("tandem:admin", guest))).toBeUndefined();
    expect(await verify(await fake.sign("tandem:admin", { client_id: guest.client_id }))).toBeDefined();
    expect(await verify(await fake.sign("tandem:send", { sub: "a-script" }))).toBeDefined();
  });

  test("is refused within a minute of its revocation, and an outage changes no verdict", async () => {
    const [kept, revoked] = [await fake.sign("tandem:read"), await fake.sign("tandem:read")];
    expect(await verify(revoked)).toBeDefined();
    fake.revoked.push((await fake.claimsOf(revoked)).jti);
    pass(60);
    expect(await verify(revoked)).toBeUndefined();
    fake.isDown = true;
    pass(3600);
    expect([await verify(kept), await verify(revoked)]).toMatchObject([{ scopes: ["agent:read"] }, undefined]);
  });

  test("is refused until the revocation list has been read once", async () => {
    const token = await fake.sign("tandem:read");
    fake.isDown = /revocation/;
    expect(await verify(token)).toBeUndefined();
    fake.isDown = false;
    pass(1);
    expect(await verify(token)).toBeDefined();
  });

  test("under a new key is accepted, but a stream of bad ones does not hammer the hub", async () => {
    await verify(await fake.sign("tandem:read"));
    using other = await startHub();
    const foreign = await other.sign("tandem:admin", { iss: fake.origin });
    pass(10);
    for (const _ of [1, 2])
      expect(await Promise.all([verify(foreign), verify(foreign)])).toEqual([undefined, undefined]);
    expect(fake.requests.filter((path) => path.includes("jwks"))).toHaveLength(2);
    await fake.rotateKey();
    pass(10);
    expect(await verify(await fake.sign("tandem:read"))).toBeDefined();
  });
});

describe("minting", () => {
  const grant = { scope: "vault:notes:write" };

  test("shares one token, renews it at half time, and rides out an outage while it lasts", async () => {
    put("operator.token", fromWindows(` ${fake.operatorToken} `));
    const minter = createMinter(found());
    const [first, twin] = await Promise.all([minter.token(grant), minter.token(grant)]);
    expect(fake.minted).toEqual([{ ...grant, aud: "vault.notes", expires_in: 3600, token: twin }]);
    pass(1790);
    expect(await minter.token(grant)).toBe(first);
    pass(20);
    const second = await minter.token(grant);
    expect(second).not.toBe(first);
    fake.isDown = true;
    pass(3000);
    expect(await minter.token(grant)).toBe(second);
    pass(601);
    await expect(minter.token(grant)).rejects.toMatchObject({ code: "hub_unavailable" });
  });

  test("names the cause of a refusal, and recovers once the operator's token is mended", async () => {
    const minter = createMinter(found());
    const fix = /operator\.token .*parachute auth rotate-operator/;
    await expect(minter.token(grant)).rejects.toThrow(fix);
    const utf16 = Buffer.from(fromWindows(fake.operatorToken), "utf16le");
    for (const content of [
      "",
      "two words",
      utf16,
      fake.operatorToken.slice(0, 200),
      await fake.sign("vault:notes:read"),
    ]) {
      put("operator.token", content);
      await expect(minter.token(grant)).rejects.toThrow(fix);
    }
    put("operator.token", fake.operatorToken);
    await expect(minter.token({ scope: "parachute:host:admin" })).rejects.toThrow(/not grantable.*Check the scope/);
    expect((await fake.claimsOf(await minter.token(grant))).scope).toBe(grant.scope);
  });
});

test.each([
  ["0.7.9", true],
  ["0.7.12-rc.2", true],
  ["0.7.13", false],
  ["0.10.0", false],
])("MCP clients are sent to a hub of version %s: %s", async (version, expected) => {
  using other = await startHub({ version });
  expect(await createHubIssuer(findHub({ home, origin: other.origin }), QUIET).signsInClients()).toBe(expected);
});

test("the doctor tells a hub that works from one that goes by another name", async () => {
  put("operator.token", fake.operatorToken);
  expect(await examineHub(found())).toMatchObject({ status: "ok" });
  const misnamed = { ...found(), origins: ["https://box.example"] };
  expect((await examineHub(misnamed)).detail).toContain(`calls itself ${fake.origin}`);
});
