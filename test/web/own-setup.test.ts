import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { writeFiles } from "../support/scratch.ts";

test("an owner gives an agent their toolchain and skills, approves its server, and imports a session", async () => {
  await using web = await startWeb();
  const { tandem } = web;
  const workspace = join(tandem.home, "site");
  const said = (type, uuid, parentUuid, content) => ({ type, uuid, parentUuid, cwd: workspace, message: { content } });
  const session = [
    said("user", "1", null, "Why is the <b>menu</b> slow?"),
    said("assistant", "2", "1", "It sorts twice."),
  ];
  writeFiles(tandem.home, {
    ".rustup/toolchains/stable-x86_64-unknown-linux-gnu/bin/cargo": "",
    ".claude/skills/pdf/SKILL.md": "Read PDFs.",
    [`.claude/projects/${workspace.replace(/\W/g, "-")}/${randomUUID()}.jsonl`]: session
      .map((entry) => JSON.stringify(entry))
      .join("\n"),
    "site/.mcp.json": { mcpServers: { db: { command: "npx", args: [`database-server-${"x".repeat(60)}\u202E`] } } },
  });
  const { noteId } = await tandem.define({ name: "coder", workspace, mode: "multi-threaded" });
  await using page = await web.open(`/agents/${noteId}`);
  const press = (name) => page.getByRole("button", { name }).click();

  await page.getByText("\\u{202e}").waitFor();
  await page.getByText("skills: pdf").waitFor();
  await checkPage(page, "own-setup");
  await press("Approve: The MCP server db");
  await page.getByRole("button", { name: "Take back" }).waitFor();
  await press("Give it: Rust stable from rustup");
  await page.getByText("Rust stable from rustup").waitFor({ state: "detached" });
  await press("Give it: Your skills");
  await page.getByText("From your own set-up").waitFor({ state: "detached" });
  expect((await tandem.api("GET", `/api/agent-defs/${noteId}`)).def.spec).toMatchObject({
    skills: [join(tandem.home, ".claude/skills")],
    path: [expect.stringContaining("stable-x86_64-unknown-linux-gnu/bin")],
  });

  await page.goto(`${tandem.url}/app/chat/coder`);
  await press("Import a session");
  await page.getByRole("dialog").getByText("Why is the <b>menu</b> slow?").waitFor();
  await checkPage(page, "import-session");
  await press("Go on from Why");
  await page.getByRole("log").getByText("It sorts twice.").waitFor();
});
