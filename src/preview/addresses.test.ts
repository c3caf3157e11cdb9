import { expect, test } from "vitest";
import { placePreview, sharesDomain } from "./addresses.ts";
import { isFromElsewhere } from "./headers.ts";

const url = "http://127.0.0.1:1941";
const place = (base, addresses = {}, isShared = false) =>
  placePreview("p1", new URL(base), { url, ...addresses }, isShared);

test.each([
  ["http://127.0.0.1:1941", {}, { origin: "http://p1.localhost:1941" }],
  ["http://localhost:8080", {}, { origin: "http://p1.localhost:8080" }],
  ["http://127.0.0.1:1939/agent", {}, { origin: "http://p1.localhost:1941" }],
  ["http://my-server:1941", { host: "100.64.0.1" }, { hostname: "100.64.0.1" }],
  ["http://192.168.1.5:1941", { host: "0.0.0.0" }, { hostname: "[::ffff:c0a8:105]" }],
  ["https://example.com/tandem", { previewUrl: new URL("https://example.net") }, { origin: "https://p1.example.net" }],
])("from %s with %j, a preview is at %j", (base, addresses, placing) => {
  expect(place(base, addresses)).toEqual(placing);
});

test.each([
  ["https://example.com", { host: "100.64.0.1" }, false],
  ["http://my-server:1941", { host: "0.0.0.0" }, false],
  ["http://my-server:1941", { host: "100.64.0.1" }, true],
])("from %s with %j, shared: %s, there is no safe place", (base, addresses, isShared) => {
  expect(() => place(base, addresses, isShared)).toThrow("--preview-url");
});

test.each([
  ["dev.example.com", "tandem.example.com", true],
  ["dev.my-server", "my-server", true],
  ["a.example.co.uk", "example.co.uk", true],
  ["example.co.uk", "other.co.uk", false],
  ["example.net", "example.com", false],
])("%s and %s share cookies: %s", (one, other, isShared) => {
  expect(sharesDomain(one, other)).toBe(isShared);
});

test.each([
  ["GET", { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" }, false],
  ["POST", { "sec-fetch-site": "same-site", "sec-fetch-dest": "document" }, true],
  ["GET", { "sec-fetch-site": "same-site", "sec-fetch-dest": "script" }, true],
  ["GET", { "upgrade-insecure-requests": "1", referer: "http://other/" }, false],
  ["GET", { referer: "http://own:2/" }, true],
  ["GET", { upgrade: "websocket", origin: "http://other" }, true],
  ["POST", { origin: "null" }, true],
  ["POST", { origin: "http://own" }, false],
])("a %s with %j is from elsewhere: %s", (method, headers, isForeign) => {
  expect(isFromElsewhere({ method, headers }, "http://own")).toBe(isForeign);
});
