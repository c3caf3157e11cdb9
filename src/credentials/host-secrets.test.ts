import { expect, test } from "vitest";
import { authorizationForPush } from "./host-secrets.ts";

const OWN = "tandem/thread-12345678";
const SECRETS = [
  { name: "SITE", value: "for-site", hosts: ["forge.test"], repository: "acme/site", ownBranch: true, branch: OWN },
  { name: "DOCS", value: "for-docs", hosts: ["forge.test"], repository: "acme/docs" },
  { name: "ANY", value: "for-any", hosts: ["*.example.test", "localhost:3000", "other.test:8443"] },
];

test.each([
  ["https://forge.test/acme/site.git", OWN, "x-access-token:for-site"],
  ["https://ada%40home@FORGE.test:443/acme/site/", OWN, "ada@home:for-site"],
  ["https://forge.test/acme/docs", "main", "x-access-token:for-docs"],
  ["https://git.example.test/any/thing", "main", "x-access-token:for-any"],
  ["https://other.test:8443/a", "main", "x-access-token:for-any"],
  ["http://127.0.0.1:3000/a", "main", "x-access-token:for-any"],
  ["https://forge.test/acme/site.git", "main"],
  ["https://forge.test/acme/site.git", `${OWN}/x`],
  ["https://forge.test/acme/site-2.git", OWN],
  ["https://forge.test/acme/site.git/../other.git", OWN],
  ["http://forge.test/acme/site.git", OWN],
  ["https://forge.test:8443/acme/site.git", OWN],
  ["https://forge.test@elsewhere.test/acme/site.git", OWN],
  ["https://example.test/a", "main"],
  ["https://notexample.test/a", "main"],
  ["https://other.test/a", "main"],
  ["ssh://git@localhost:3000/a", "main"],
  ["git@forge.test:acme/site.git", OWN],
])("a push to %s, of %s, is sent as %s", (url, branch, pair = undefined) => {
  expect(authorizationForPush(SECRETS, url, branch)).toBe(pair && `Basic ${btoa(pair)}`);
});
