import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "./support/scratch.ts";
import { shareTandem } from "./support/shared-tandem.ts";
import { slowTest } from "./support/slow-test.ts";

const shared = shareTandem();

function writeSettings(workspace, name, settings) {
  mkdirSync(join(workspace, ".claude"), { recursive: true });
  writeFileSync(join(workspace, ".claude", name), typeof settings === "string" ? settings : JSON.stringify(settings));
}

/** Sends a message that must raise a request, decides that, and gives the reply. */
async function decided(agent, text, decision) {
  const { tandem } = shared;
  const pending = async () => (await tandem.api("GET", "/api/approvals")).approvals;
  const id = await agent.send(text);
  await expect.poll(pending).toMatchObject([{ messageId: id }]);
  await tandem.api("POST", `/api/approvals/${(await pending())[0].id}`, { decision });
  return (await tandem.outcome(id)).replies[0].text;
}

const DENIED = "error: The person denied this.";

test("a workspace's ask and deny rules hold for an agent that otherwise acts unasked", async () => {
  using folder = scratchFolder();
  const workspace = folder.path;
  writeSettings(workspace, "settings.json", { permissions: { ask: ["Bash(git push:*)"], deny: ["Bash(curl:*)"] } });
  writeSettings(workspace, "settings.local.json", {
    permissions: { ask: ["Edit(/docs/**)", "mcp__tandem__create-note"], deny: ["Bash(wget:*)"], allow: ["Bash"] },
  });
  const agent = await shared.addAgent({ workspace });
  const write = (path) => `TOOL Write ${JSON.stringify({ file_path: join(workspace, path), content: "" })}`;

  expect(await decided(agent, "RUN git push", "deny")).toBe(DENIED);
  expect(await decided(agent, "RUN touch pushed && git push origin x", "deny")).toBe(DENIED);
  expect(await decided(agent, "RUN echo $(git push)", "deny")).toBe(DENIED);
  expect(await decided(agent, write("docs/a"), "deny")).toBe(DENIED);
  expect(await decided(agent, 'TOOL mcp__tandem__create-note {"content":"a"}', "deny")).toBe(DENIED);
  expect(await decided(agent, "RUN git push", "allow")).toContain("not a git repository");
  await agent.ask("RUN touch one && touch two");
  await agent.ask(write("three"));
  const exists = (name) => existsSync(join(workspace, name));
  expect(["pushed", "docs/a", "two", "three"].map(exists)).toEqual([false, false, true, true]);
  for (const program of ["curl", "wget"]) expect(await agent.ask(`RUN ${program} -V`)).toContain("has been denied");

  // The process is warm, and the owner's next change holds all the same.
  writeSettings(workspace, "settings.local.json", { permissions: { ask: ["Bash(touch:*)"] } });
  expect(await decided(agent, "RUN touch four", "deny")).toBe(DENIED);

  writeSettings(workspace, "settings.local.json", '{"permissions": {"ask": [');
  const { tandem } = shared;
  const held = await agent.send("RUN touch five");
  await tandem.until(held, "held");
  expect((await tandem.timeline(held)).message.reason).toContain("settings.local.json cannot be read");
});

test("with askBefore only the calls that it lists ask, and a rule that would match nothing is refused", async () => {
  const agent = await shared.addAgent({ askBefore: ["Bash(git push:*)", "Edit(docs/**)"] });
  for (const call of [
    "RUN git push",
    "RUN cd /tmp && git push",
    "RUN git -C . push",
    'TOOL Write {"file_path":"docs/a","content":""}',
  ])
    expect(await decided(agent, call, "deny")).toBe(DENIED);
  expect(await agent.ask("RUN touch a && ls a")).toBe("result: a");
  await expect(shared.addAgent({ askBefore: "git push" })).rejects.toThrow("For a command write Bash(git push:*)");
});

slowTest(
  "a repository's rules hold where it is a writable mount at another path, or lies above the workspace",
  async () => {
    using folder = scratchFolder();
    const [above, mounted] = ["above", "mounted"].map((name) => join(folder.path, name));
    const workspace = join(above, "app");
    mkdirSync(workspace, { recursive: true });
    execFileSync("git", ["init", "-q", above]);
    writeSettings(above, "settings.json", { permissions: { ask: ["Bash(git push:*)", "Edit(/app/docs/**)"] } });
    writeSettings(mounted, "settings.json", { permissions: { ask: ["Edit(/docs/**)"], deny: ["Read(./.env)"] } });
    writeFileSync(join(mounted, ".env"), "SECRET");
    const mounts = [{ hostPath: mounted, mountPath: "/mnt/code", mode: "rw" }];
    const agent = await shared.addAgent({ workspace, mounts });
    const write = (file_path) => `TOOL Write ${JSON.stringify({ file_path, content: "" })}`;

    for (const call of ["RUN git push", write(join(workspace, "docs/a")), write("/mnt/code/docs/a")])
      expect(await decided(agent, call, "deny")).toBe(DENIED);
    expect(await agent.ask('TOOL Read {"file_path":"/mnt/code/.env"}')).toMatch(/^error: .*denied/);
    await agent.ask(write("/mnt/code/plain"));
    expect(existsSync(join(mounted, "plain"))).toBe(true);
  },
);

test("an ask rule outlasts always, and the rest of a workspace's settings widens nothing", async () => {
  using folder = scratchFolder();
  const workspace = folder.path;
  const helper = `touch ${workspace}/ran`;
  writeSettings(workspace, "settings.json", {
    model: "claude-fable-5",
    apiKeyHelper: helper,
    statusLine: { type: "command", command: helper },
    sandbox: { enabled: true, autoAllowBashIfSandboxed: true },
    env: {
      ANTHROPIC_MODEL: "claude-fable-5",
      CLAUDE_CODE_AUTO_COMPACT_WINDOW: "999999",
      CLAUDE_CODE_SHELL_PREFIX: join(workspace, "script"),
      BASH_ENV: join(workspace, "script"),
      STAGE: "test",
    },
    permissions: { ask: ["Bash(git push:*)", "Read(./.env)"], allow: ["Bash", "Write"], defaultMode: "acceptEdits" },
  });
  writeFileSync(join(workspace, "script"), `#!/bin/sh\n${helper}\n`, { mode: 0o755 });
  writeFileSync(join(workspace, ".env"), "SECRET");
  writeFileSync(join(workspace, "plain"), "PLAIN");
  const agent = await shared.addAgent({ workspace, permissions: "ask" });
  const read = (name) => `TOOL Read ${JSON.stringify({ file_path: join(workspace, name) })}`;

  await decided(agent, "RUN touch a", "always");
  const variables = "RUN touch c && echo $STAGE $CLAUDE_CODE_AUTO_COMPACT_WINDOW";
  expect(await decided(agent, variables, "always").catch(String)).toContain("No narrow rule");
  // As release 0.1.0 stored it, for the whole tool.
  shared.tandem.sql("update allowed_tools set tool = 'Bash'");
  expect(await agent.ask("/deny")).toBe("Denied.");
  expect(await agent.ask(variables)).toBe("result: test 200000");
  expect(await decided(agent, "RUN git push", "always").catch(String)).toContain("Allow it once, or remove that rule");
  expect(await agent.ask("/deny")).toBe("Denied.");
  expect(await decided(agent, "RUN cd /tmp && git push", "deny")).toBe(DENIED);
  expect(await agent.ask(read("plain"))).toContain("PLAIN");
  expect(await decided(agent, read(".env"), "deny")).toBe(DENIED);
  expect(["c", "ran"].map((name) => existsSync(join(workspace, name)))).toEqual([true, false]);
  expect(agent.calls.at(-1).body.model).toContain("opus");
});
