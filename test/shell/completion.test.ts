import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/command-tree.ts";
import { complete } from "../../src/cli/completion.ts";
import { onTerminal, withPrograms } from "../support/pty.ts";
import { slowTest } from "../support/slow-test.ts";
import { startTandem } from "../support/tandem.ts";

const NAMES = { agent: ["scout"], channel: ["scout", "slack"] };

test.each([
  ["cha", ["chat", "changes", "channel"]],
  ["comp", ["completion"]],
  ["--demo agent ren", ["rename"]],
  ["--host agent ag", ["agent"]],
  ["help doc", ["doctor"]],
  ["ask ", ["scout"]],
  ["ask --subject s", []],
  ["ask --subject tea s", ["scout"]],
  ["ask scout s", []],
  ["ask scout --no", ["--no-wait"]],
  ["ask scout --de", ["--demo"]],
  ["ask scout -- --no", []],
  ["timeline --j", ["--json"]],
  ["messages s", ["scout", "slack"]],
  ["agent show ", ["scout"]],
  ["agent add ", []],
  ["channel rm sl", ["slack"]],
  ["secret set KEY --agent ", ["scout"]],
  ["logs --level ", ["info", "warn", "error"]],
  ["completion ", ["bash", "zsh", "fish"]],
  ["nonsense ", []],
])("after `tandem %s`, Tab offers %j", async (line, words) => {
  const lines = await complete(createProgram(), line.split(" "), async (kind) => NAMES[kind]);
  expect(lines.map((one) => one.split("\t")[0])).toEqual(words);
});

const SHELLS = {
  "bash --norc": 'eval "$(tandem completion bash)"',
  "zsh -f": 'eval "$(tandem completion zsh)"',
  "fish --no-config": "tandem completion fish | source",
};

slowTest("each shell completes commands, names, options and files, and runs nothing of the line", async () => {
  await using tandem = await startTandem({ agents: [{ name: "scout" }] });
  writeFileSync(join(tandem.home, "report.txt"), "");
  for (const [program, setUp] of Object.entries(SHELLS)) {
    await using shell = onTerminal(withPrograms(tandem.env), `exec ${program}`);
    shell.type(`${setUp}; echo "is"ready\r`);
    await shell.at("isready", "tandem as\tsco\t--no-w\t--fil\trepo\thi\r");
    await expect
      .poll(() => tandem.messages("scout"), { message: program })
      .toContainEqual(
        expect.objectContaining({ text: "hi", files: [expect.objectContaining({ name: "report.txt" })] }),
      );
    await tandem.idle();
    for (const { id } of (await tandem.api("GET", "/api/threads")).threads)
      await tandem.api("DELETE", `/api/threads/${id}`);
    shell.type('tandem ask scout "$(touch ran)" --no-w\t\x15echo "is"done\r');
    await shell.at("isdone");
    expect([program, existsSync(join(tandem.home, "ran"))]).toEqual([program, false]);
  }
});
