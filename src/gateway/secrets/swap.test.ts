import { expect, test } from "vitest";
import { swapPlaceholders } from "./swap.ts";

const SECRETS = [{ name: "KEY", value: "real$&value", hosts: [] }];
const KEY = "tandem_placeholder_KEY";
const swap = (url, headers) => swapPlaceholders(SECRETS, new URL(url), headers);

test.each([
  ["authorization", `Bearer ${KEY}`, "Bearer real$&value"],
  ["authorization", `Token token="${KEY}"`, 'Token token="real$&value"'],
  ["authorization", `basic ${btoa(`adé:${KEY}`)}`, `Basic ${btoa("adé:real$&value")}`],
  ["authorization", `Basic ${btoa(`${KEY}:`)}`, `Basic ${btoa("real$&value:")}`],
  ["authorization", `Basic ${KEY}`, "Basic real$&value"],
  ["authorization", `Bearer ${KEY}_2`, `Bearer ${KEY}_2`],
  ["x-api-key", KEY, "real$&value"],
  ["apikey", KEY, "real$&value"],
  ["private-token", KEY, "real$&value"],
])("%s: %s is sent as %s", (name, given, sent) => {
  expect(swap("https://a.test", { [name]: given }).headers).toEqual({ [name]: sent });
});

test.each(["user-agent", "content-type", "cookie", "x-title", "x-amz-meta-key", "idempotency-key", "x-monkey"])(
  "%s, which a server may store, gets no secret",
  (name) => expect(() => swap("https://a.test", { [name]: KEY })).toThrow(`not in ${name}.`),
);

test("a URL gets no secret", () => {
  expect(() => swap(`https://a.test/?key=${KEY}`, {})).toThrow("not in the URL.");
});

test("plain HTTP carries a secret on loopback alone", () => {
  const headers = { authorization: `Basic ${btoa(`a:${KEY}`)}` };
  for (const host of ["a.test", "a.test:443", "192.168.1.5", "127.0.0.1.a.test", "localhost.a.test"])
    expect(() => swap(`http://${host}`, headers)).toThrow("KEY is not sent over plain HTTP");
  for (const host of ["localhost", "127.0.0.1:3000", "[::1]"])
    expect(swap(`http://${host}`, headers).used).toEqual(SECRETS);
});
