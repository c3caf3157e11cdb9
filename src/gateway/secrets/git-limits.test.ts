import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { limitToRepository, readPush, rejectionOf } from "./git-limits.ts";

const SECRET = { name: "KEY", value: "", hosts: [], repository: "acme/site", ownBranch: true, branch: "mine" };
const [NONE, SOME] = ["0".repeat(40), "a".repeat(40)];
const packets = (...lines) =>
  `${lines.map((line) => (line.length + 4).toString(16).padStart(4, "0") + line).join("")}0000`;
const byteByByte = (text) => Readable.from([...Buffer.from(text, "latin1")].map((byte) => Buffer.of(byte)));

const limit = (request, headers = {}) => {
  const [method, path] = request.split(" ");
  return limitToRepository(SECRET, { method, url: new URL(`https://forge.test${path}`), headers });
};

test.each([
  "GET /api/v1/user",
  "GET /acme/site",
  "GET /acme/site.git/info/refs",
  "GET /acme/site.git/info/refs?service=git-upload-pack&_method=DELETE",
  "GET /acme/site-2.git/info/refs?service=git-upload-pack",
  "GET /acme/site.wiki.git/info/refs?service=git-upload-pack",
  "POST /acme/site.git/../other.git/git-receive-pack",
  "POST /acme/site.git/%2e%2e/other.git/git-receive-pack",
  "POST /acme/site.git/git-receive-pack/",
  "POST /acme/site.git/info/lfs/objects/batch",
  "POST /api/v1/repos/acme/site/git-upload-pack",
  "PUT /acme/site.git/git-receive-pack",
])("a secret for one repository does not serve %s", (request) => {
  expect(() => limit(request)).toThrow("KEY works only for fetching and pushing acme/site with git.");
});

test("git's requests keep git's own headers alone, and a compressed push is refused", () => {
  const headers = { authorization: "a", "x-http-method-override": "DELETE", "content-type": "text/plain", cookie: "c" };
  expect(limit("POST /acme/site/git-receive-pack", headers)).toEqual({
    isPush: true,
    headers: { authorization: "a", "content-type": "application/x-git-receive-pack-request" },
  });
  expect(() => limit("POST /acme/site/git-receive-pack", { "content-encoding": "gzip" })).toThrow("is compressed");
});

test("a push's commands are read wherever the chunks break, and no byte of it is lost", async () => {
  const text = `${packets(`shallow ${SOME}\n`, `${NONE} ${SOME} refs/heads/mine\0 report-status`)}PACK\xff`;
  const body = byteByByte(text);
  const push = await readPush(body);
  expect(push.commands).toEqual([{ ref: "refs/heads/mine", deletes: false }]);
  expect(rejectionOf([SECRET], push)).toBeUndefined();
  expect(Buffer.concat([push.start, await buffer(body)]).toString("latin1")).toBe(text);
});

test.each([
  [`${NONE} ${SOME} refs/heads/mine/x`, "own branch, mine"],
  [`${NONE} ${SOME} refs/heads/voilà`, "own branch, mine"],
  [`${NONE} ${SOME} refs/tags/mine`, "own branch, mine"],
  [`${NONE} ${SOME} refs/for/main`, "own branch, mine"],
  [`${"a".repeat(64)} ${"0".repeat(64)} refs/heads/mine`, "cannot delete"],
  [`${NONE} ${SOME} refs/heads/mine\0 push-options`, "no push options"],
])("a push is rejected whose second command is %j", async (command, reason) => {
  const sent = Buffer.from(command).toString("latin1");
  const push = await readPush(byteByByte(packets(`${NONE} ${SOME} refs/heads/mine`, sent)));
  expect(rejectionOf([SECRET], push).toString()).toContain(reason);
});

test.each([
  ["", "no whole list"],
  ["0001", "not in git's format"],
  ["+123", "not in git's format"],
  [packets(`${NONE} ${SOME} refs/heads/mine`).slice(0, -2), "no whole list"],
  [`0000${packets(`${NONE} ${SOME} refs/heads/main`)}`, "no whole list"],
  [packets(`${NONE} ${SOME} refs/heads/mine\n${NONE} ${SOME} refs/heads/main`), "an unknown command"],
  [packets(`shallow ${SOME}`), "no commands"],
  [packets("push-cert\0 report-status"), "is signed"],
])("the push %j is refused unread", async (text, reason) => {
  await expect(readPush(byteByByte(text))).rejects.toThrow(reason);
});

test("an endless list of commands is refused", async () => {
  const some = Buffer.from(packets(`${NONE} ${SOME} refs/heads/mine`).slice(0, -4).repeat(1000));
  await expect(readPush(Readable.from(Array(100).fill(some)))).rejects.toThrow("too many refs");
});
