import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/scratch.ts";
import { judge } from "../../channels/access-rules.ts";
import { readAccessFile } from "./access-file.ts";
import { isGroup } from "./address.ts";

async function read(content) {
  using folder = scratchFolder();
  const path = join(folder.path, "access.json");
  writeFileSync(path, typeof content === "string" || content instanceof Buffer ? content : JSON.stringify(content));
  const file = await readAccessFile(path);
  return {
    policy: "pairing",
    ...(file.policy && { policy: file.policy }),
    people: file.people,
    groups: file.groups,
    file,
    isGroup,
  };
}

/** For person 1 and stranger 2: in private, in group -5, and in group -6. */
function verdicts(rules) {
  const word = (chat, user) => {
    const { is, mayApprove, requireMention } = judge(rules, chat ?? user, user);
    return is === "admitted" ? `${mayApprove ? "approves" : "writes"}${requireMention ? "@" : ""}` : is;
  };
  return ["1", "2"].map((user) => [undefined, "-5", "-6"].map((chat) => word(chat, user)).join(" "));
}

test.each([
  [{}, "unknown refused refused", "unknown refused refused"],
  // Parachute Agent's form.
  [{ dmPolicy: "allowlist", allowFrom: ["1"] }, "approves approves approves", "refused refused refused"],
  [
    { dmPolicy: "allowlist", allowFrom: ["1"], allowInChats: ["-5"] },
    "refused approves unknown",
    "refused writes refused",
  ],
  [{ dmPolicy: "open", allowFrom: ["1"] }, "approves approves approves", "writes writes writes"],
  // The plugin's form.
  [{ allowFrom: ["1"], groups: { "-5": {} }, pending: {} }, "approves approves@ unknown", "unknown writes@ refused"],
  [
    { dmPolicy: "allowlist", allowFrom: ["1"], groups: { "-5": { requireMention: false, allowFrom: ["2"] } } },
    "approves refused unknown",
    "refused approves refused",
  ],
  [
    { dmPolicy: "disabled", allowFrom: ["1"], groups: { "-5": {} } },
    "refused refused refused",
    "refused refused refused",
  ],
])("the access file %j", async (content, ...expected) => {
  expect(verdicts(await read(content))).toEqual(expected);
});

const CLEAN = '{\n"allowFrom": ["1"]\n}';

test.each([
  ["with a byte order mark and CRLF", `\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`],
  ["with a number for an id", '{"allowFrom": [1]}'],
  ["with spaces around an id", '{"allowFrom": [" 1 "]}'],
])("an access file %s reads the same", async (_, content) => {
  expect((await read(content)).people).toEqual([{ id: "1", isFromFile: true }]);
});

test.each([
  ["", "It is not valid JSON"],
  [Buffer.from(`\uFEFF${CLEAN}`, "utf16le"), "It is not UTF-8 text"],
  ["[]", "It must be an object"],
  ['{"allowFrom": ["@ada"]}', '"allowFrom[0]" must be a Telegram id'],
  ['{"groups": {"555": {}}}', '"groups" must have groups\' ids as its keys'],
  ['{"dmPolicy": "friends"}', '"dmPolicy" must be one of'],
  ['{"mentionPatterns": ["("]}', '"mentionPatterns[0]" must be a regular expression'],
  [" ".repeat(2 ** 20 + 1), "at most 1 MB"],
])("invalid access file %# says why", async (content, why) => {
  await expect(read(content)).rejects.toThrow(why);
});
