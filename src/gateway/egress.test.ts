import * as fc from "fast-check";
import { expect, test } from "vitest";
import { hostAddresses, isPublic } from "./addresses.ts";
import { judgeAddresses, judgeDestination, mayPassOnName, parseDestination } from "./egress.ts";

const OWN = ["203.0.113.7", "2001:db8::7"];
const open = (...egress) => ({ network: "open", egress });
const restricted = (...egress) => ({ network: "restricted", egress });
const judge = (policy, authority) => judgeDestination(policy, parseDestination(authority), OWN);

test.each([
  ["Example.COM.:443", "example.com"],
  ["bücher.example:443", "xn--bcher-kva.example"],
  ["0x7f.1:443", "127.0.0.1"],
  ["2130706433:443", "127.0.0.1"],
  ["0177.0.0.01.:443", "127.0.0.1"],
  ["１２７。０。０。１:443", "127.0.0.1"],
  ["0:443", "0.0.0.0"],
  ["[0:0:0:0:0:0:0:1]:443", "::1"],
  ["[::FFFF:10.0.0.1]:443", "10.0.0.1"],
])("%s names the host %s", (authority, host) => {
  expect(parseDestination(authority)).toEqual({ host, port: 443 });
});

test.each([
  ...["", "a.example", "a.example:0", "a.example:65536", ":80", "::1:80", "[fe80::1%eth0]:80", "1.2.3.4.5:80"],
  ...[
    "a.example@b.example:80",
    "a.example/b:80",
    "a..example:80",
    "127.1..:80",
    "*.example:80",
    `${"a".repeat(254)}:1`,
  ],
])("%j is not a destination", (authority) => {
  expect(parseDestination(authority)).toBeUndefined();
});

test.each([
  [open(), "example.com:443", "if trusted"],
  [open(), "example.com:80", "if trusted"],
  [open(), "example.com:5432", "never"],
  [open(), "intranet:443", "never"],
  [open(), "db.internal:443", "never"],
  [open({ host: "db.internal" }), "db.internal:5432", "always"],
  [open({ host: "example.com", port: 22 }), "example.com:5432", "never"],
])("under %j, a company's proxy is given the name in %s: %s", (policy, authority, when) => {
  expect(mayPassOnName(policy, parseDestination(authority), false)).toBe(when === "always");
  expect(mayPassOnName(policy, parseDestination(authority), true)).toBe(when !== "never");
});

test.each([
  ...["0.0.0.0", "10.1.2.3", "100.100.100.200", "127.9.9.9", "169.254.1.1", "172.31.255.255", "192.168.0.1"],
  ...["224.0.0.1", "255.255.255.255", "::", "::1", "::192.0.2.1", "fd00::1", "fe80::1%eth0", "ff02::1", "2001::1"],
  ...["::ffff:127.0.0.1", "64:ff9b::10.0.0.1", "2002:c0a8:1::1", "::ffff:203.0.113.7", "64:ff9b::203.0.113.7", ...OWN],
])("%s is not public", (address) => {
  expect(isPublic(address, OWN)).toBe(false);
});

test.each(["192.0.2.1", "198.51.100.1", "203.0.113.8", "172.32.0.0", "100.128.0.0", "2001:db8::8"])(
  "%s is public",
  (address) => expect(isPublic(address, OWN)).toBe(true),
);

test("an IPv4 address gets one verdict however it is written or wrapped", async () => {
  const property = fc.property(fc.nat(2 ** 32 - 1), (number) => {
    const dotted = [24, 16, 8, 0].map((shift) => (number >>> shift) & 255).join(".");
    const groups = `${(number >>> 16).toString(16)}:${(number & 0xffff).toString(16)}`;
    const hosts = [
      number,
      `0x${number.toString(16)}`,
      `[::ffff:${dotted}]`,
      `[64:ff9b::${groups}]`,
      `[2002:${groups}::]`,
    ];
    for (const host of hosts) expect("addresses" in judge(open(), `${host}:80`)).toBe(isPublic(dotted, OWN));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("the host's own addresses include loopback", () => {
  expect(hostAddresses()).toContain("127.0.0.1");
});

test("a restricted network resolves listed names alone", () => {
  const policy = restricted({ host: "a.example", port: 443 }, { host: "*.b.example" });
  for (const listed of ["A.example.:443", "x.b.example:22", "x.y.b.example:80"]) {
    expect(judge(policy, listed)).toBe("resolve");
  }
  for (const target of ["a.example:80", "x.a.example:443", "b.example:443", "xb.example:443", "192.0.2.1:443"]) {
    expect(judge(policy, target)).toEqual({ target, reason: expect.stringContaining(`allow ${target}, add it`) });
  }
});

test.each([open, restricted])("a private address passes only if it is listed with its port (%#)", (network) => {
  const policy = network({ host: "10.0.0.5", port: 5432 }, { host: "fd00:0::5" });
  expect(judge(policy, "[::ffff:10.0.0.5]:5432")).toEqual({ addresses: ["10.0.0.5"] });
  expect(judge(policy, "[fd00::5]:1")).toEqual({ addresses: ["fd00::5"] });
  expect(judge(policy, "10.0.0.5:22")).toMatchObject({ target: "10.0.0.5:22" });
  expect(judge(policy, "[fd00::6]:22")).toMatchObject({ target: "[fd00::6]:22" });
});

test.each([open, restricted])("localhost means the loopback address, listed or asked for (%#)", (network) => {
  const named = network({ host: "localhost", port: 5432 });
  expect(judge(named, "localhost:5432")).toEqual({ addresses: ["127.0.0.1", "::1"] });
  expect(judge(named, "127.0.0.1:5432")).toEqual({ addresses: ["127.0.0.1"] });
  expect(judge(named, "127.0.0.2:5432")).toHaveProperty("reason");
  expect(judge(named, "localhost:22")).toHaveProperty("reason");
  expect(judge(network({ host: "127.0.0.1" }), "LOCALHOST.:80")).toEqual({ addresses: ["127.0.0.1"] });
});

test("listing a name does not open the private addresses that it resolves to", () => {
  const name = { host: "db.example", port: 5432 };
  expect(judgeAddresses(restricted(name), name, ["10.0.0.5"], OWN)).toEqual({
    target: "10.0.0.5:5432",
    reason: expect.stringMatching(/^db.example is 10.0.0.5.* add 10.0.0.5:5432 to/),
  });
  const mixed = ["10.0.0.5", "192.0.2.1", "203.0.113.7"];
  expect(judgeAddresses(restricted(name), name, mixed, OWN)).toEqual({ addresses: ["192.0.2.1"] });
  expect(judgeAddresses(restricted(name, { host: "10.0.0.5" }), name, mixed, OWN)).toEqual({
    addresses: ["10.0.0.5", "192.0.2.1"],
  });
});
