import { expect, test } from "vitest";
import { pullRequestUrl } from "./push.ts";

test.each([
  ["git@forge.test:acme/site.git", "", "https://forge.test/acme/site/compare/b?expand=1"],
  ["ssh://git@forge.test:2222/acme/site", "", "https://forge.test/acme/site/compare/b?expand=1"],
  ["https://me:token@forge.test:8443/acme/site.git/", "", "https://forge.test:8443/acme/site/compare/b?expand=1"],
  ["/srv/site.git", "", undefined],
  [
    "git@forge.test:acme/site.git",
    "remote: See https://forge.test/security\nremote:   https://forge.test/acme/site/-/merge_requests/new?b  \n",
    "https://forge.test/acme/site/-/merge_requests/new?b",
  ],
])("the pull request for a push to %s, which said %j", (remote, said, link) => {
  expect(pullRequestUrl(remote, "b", said)).toBe(link);
});
