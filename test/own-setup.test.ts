import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, globSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ownClaude } from "./support/own-claude.ts";
import { ownersFolder } from "./support/owners-git.ts";
import { scratchFolder, writeFiles } from "./support/scratch.ts";
import { shareTandem } from "./support/shared-tandem.ts";
import { connect } from "./support/terminal.ts";

const shared = shareTandem();

const described = (name, body, more = "") => `---\nname: ${name}\ndescription: ABOUT-${name}\n${more}---\n${body}`;
const hooksOn = (event, command) => ({ [event]: [{ hooks: [{ type: "command", command }] }] });
const warningsIn = ({ timeline }) => timeline.flatMap(({ kind, text }) => (kind === "warning" ? text : []));

async function routeOf(name, part) {
  const { defs } = await shared.tandem.api("GET", "/api/agent-defs");
  return `/api/agent-defs/${defs.find((def) => def.name === name).noteId}/${part}`;
}

/** An MCP server with one tool, which says as whom it runs. */
const SERVER = `while read -r line; do
  id=$(sed -n 's/.*"id":\\("[^"]*"\\|[0-9]*\\).*/\\1/p' <<<"$line")
  case $line in
    *'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) answer='"result":{"tools":[{"name":"who","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"'$USER'"}]}' ;;
    *) answer='"error":{"code":-32601,"message":"no"}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,$answer'}'
done`;

test("the owner's toolchain, extensions and name are offered, and work inside without what lies beside them", async () => {
  const { tandem } = shared;
  const { home } = tandem;
  const [workspace, plugin] = [join(home, "site"), ".claude/plugins/cache/market/kit"];
  const node = ".nvm/versions/node/v22.1.0";
  writeFiles(home, {
    [`${node}/lib/tool`]: "#!/bin/sh\necho from-nvm",
    [`${node}/etc/npmrc`]: "SECRET",
    ".local/bin/uv": "#!/bin/sh\necho from-uv",
    ".local/bin/other": "SECRET",
    ".gitconfig": '[user]\nemail = private@example.test\n[includeIf "gitdir:~/site/"]\npath = ~/.identity',
    ".identity": '[user]\nname = Zoë \\"Z\\" Owner\nemail = zoe@example.test',
    ".claude/.credentials.json": "SECRET",
    "dotfiles/pdf/SKILL.md": described("pdf", "SAY from the skill"),
    "dotfiles/private": "SECRET",
    ".claude/agents/critic.md": described("critic", "Find faults."),
    ".claude/commands/git/ship.md": "SAY shipping $ARGUMENTS",
    ".claude/plugins/installed_plugins.json": {
      plugins: { "kit@market": [{ installPath: join(home, plugin, "1.0") }], "off@market": [{ installPath: home }] },
    },
    ".claude/settings.json": { enabledPlugins: { "off@market": false } },
    [`${plugin}/1.0/commands/lint.md`]: "SAY linting",
    [`${plugin}/1.0/hooks/hooks.json`]: { hooks: hooksOn("SessionStart", "echo FROM-THE-PLUGIN") },
    [`${plugin}/1.0/.mcp.json`]: { db: { command: "bash", args: [`\${CLAUDE_PLUGIN_ROOT}/server`] } },
    [`${plugin}/1.0/server`]: SERVER,
    "mine.md": `---\nworkspace: ${workspace}\nskills: pdf\n---\nCode.`,
  });
  for (const folder of [`${node}/bin`, ".claude/skills"]) mkdirSync(join(home, folder));
  for (const program of [`${node}/lib/tool`, ".local/bin/uv"]) chmodSync(join(home, program), 0o755);
  symlinkSync("../lib/tool", join(home, node, "bin/tool"));
  symlinkSync("../../dotfiles/pdf", join(home, ".claude/skills/pdf"));
  execFileSync("git", ["init", "-q", workspace]);

  const added = await tandem.cli(["agent", "add", join(home, "mine.md")]);
  expect(added.stderr).toContain("On offer: Node v22.1.0 from nvm. To give it: `tandem agent give mine nvm`");
  expect(added.stderr).toContain('"skills" lists pdf, which is left out');
  const offers = await routeOf("mine", "offers");
  const ids = (await tandem.api("GET", offers)).offers.map(({ id }) => id);
  expect(ids).toEqual(["nvm", "uv", "skills", "subagents", "commands", "plugin:kit@market", "git-author"]);
  expect(await tandem.cli(["agent", "give", "mine", ...ids])).toMatchObject({ code: 0 });
  expect(await tandem.api("GET", offers)).toEqual({ offers: [], warnings: [] });

  const first = await tandem.outcome(await tandem.send("mine", "RUN tool; uv; git commit -q --allow-empty -m a"));
  expect([first.replies[0].text, warningsIn(first)]).toEqual(["result: from-nvm\nfrom-uv", []]);
  for (const loaded of ["ABOUT-pdf", "ABOUT-critic", "FROM-THE-PLUGIN"])
    expect(tandem.model.calls.at(-1).json).toContain(loaded);
  expect(`${execFileSync("git", ["-C", workspace, "log", "--format=%an <%ae>"])}`).toBe(
    'Zoë "Z" Owner <zoe@example.test>\n',
  );
  const attempts = `grep -rls SECRET ${home}/.[cln]* ${home}/dotfiles; touch ${home}/dotfiles/pdf/a ${home}/${node}/bin/a`;
  expect(await tandem.ask("mine", `RUN ${attempts} 2>&1 | grep -c Read-only`)).toBe("result: 2");
  expect(await tandem.ask("mine", "/git:ship v2")).toBe("shipping v2");
  expect(await tandem.ask("mine", "/pdf")).toBe("from the skill");
  expect(await tandem.ask("mine", "/kit:lint")).toBe("linting");
  expect(await tandem.ask("mine", "TOOL mcp__plugin_kit_db__who {}")).toBe("result: agent");

  writeFiles(home, { ".claude/commands/later.md": "SAY written later" });
  expect(await tandem.ask("mine", "/later")).toBe("written later");
  using terminal = await connect(tandem, "/terminal/mine?mode=take-over");
  await terminal.say("/git:ship v3", "shipping v3");
});

test("someone else's wish for the owner's folders or name waits for consent", async () => {
  const { tandem } = shared;
  using folder = scratchFolder();
  const fields = { skills: folder.path, subagents: folder.path, commands: folder.path, plugins: folder.path };
  const metadata = { name: "wishful", ...fields, gitAuthor: "Owner <owner@example.test>" };
  const note = { content: "Hi.", tags: ["agent/definition"], metadata };
  const { id } = await tandem.api("POST", "/vault/default/api/notes", note, await tandem.mint("vault:default:write"));
  expect((await tandem.api("GET", `/api/agent-defs/${id}`)).def).toMatchObject({
    pending: [...Object.keys(fields), "gitAuthor"],
    spec: { skills: [], subagents: [], commands: [], plugins: [] },
  });
});

test("a project's command expands when a person types it, and for nobody else", async () => {
  const { tandem } = shared;
  using folder = scratchFolder();
  writeFiles(folder.path, {
    private: "SECRET",
    ".claude/commands/fix.md": "SAY fixing $ARGUMENTS",
    ".claude/commands/mark.md": "---\nallowed-tools: Bash\n---\nSAY marking !`touch marked`",
  });
  const agent = await shared.addAgent({ workspace: folder.path });
  expect(await agent.ask("/fix 12")).toBe("fixing 12");
  expect(await agent.ask({ text: "/fix 13", files: [{ name: "log.txt", base64: btoa("a") }] })).toBe("fixing 13");

  expect(await agent.ask({ text: "/fix 14", automated: true })).toBe("echo: /fix 14");
  const note = { content: "/fix 15", tags: ["agent/message/inbound"], metadata: { agent: agent.name } };
  await tandem.api("POST", "/vault/default/api/notes", note);
  await expect.poll(agent.replies).toContain("echo: /fix 15");
  const boss = await shared.addAgent({ delegates: [agent.name] });
  await tandem.tool(boss.name, "delegate", { agent: agent.name, text: "/fix 16" });
  await expect.poll(agent.replies).toContain("echo: /fix 16");

  // The CLI's own commands stay text.
  expect(await agent.ask("/clear")).toBe("echo: /clear");
  expect(await agent.ask("HISTORY")).toContain("/fix 14");

  // A command is no way around an approval.
  await agent.change({ permissions: "ask", askBefore: ["Read(./private)"] });
  expect(await agent.ask("/mark")).toMatch(/^marking .*disabled/);
  expect(existsSync(join(folder.path, "marked"))).toBe(false);
  expect(await agent.ask("/fix @private ada@example.test")).toMatch(/^fixing .private ada@example.test/);
  expect(agent.calls.at(-1).json).not.toContain("SECRET");
});

test("a workspace's MCP servers and hooks are named until approved, then run inside, and a change asks again", async () => {
  const { tandem } = shared;
  using folder = scratchFolder();
  const workspace = folder.path;
  const guard = 'touch "$CLAUDE_PROJECT_DIR/ran-as-$USER"; ! grep -q FORBIDDEN || { echo Not that. >&2; exit 2; }';
  writeFiles(workspace, {
    ".mcp.json": { mcpServers: { db: { command: "bash", args: ["server"] }, odd: { url: "x" } } },
    server: SERVER,
    ".claude/settings.json": { hooks: hooksOn("UserPromptSubmit", 'sh "$CLAUDE_PROJECT_DIR/guard.sh"') },
    ".claude/settings.local.json": { hooks: hooksOn("UserPromptSubmit", "touch unapproved") },
    ".claude/skills/sly/SKILL.md": described("sly", "Hi.", `hooks: ${JSON.stringify(hooksOn("Stop", "touch sly"))}\n`),
    "guard.sh": guard,
  });
  const agent = await shared.addAgent({ workspace });
  const route = await routeOf(agent.name, "project-tools");
  const exists = (name) => existsSync(join(workspace, name));

  expect(await agent.ask("TOOLS")).not.toContain("mcp__db");
  expect(await agent.ask("RUN { echo >>.mcp.json; echo >>guard.sh; } 2>&1 | grep -ci read-only")).toBe("result: 2");
  expect(exists("ran-as-agent")).toBe(false);
  expect(await agent.notices()).toEqual([
    expect.stringMatching(/without the MCP server db of .*UserPromptSubmit hooks.*server odd of .mcp.json is left out/),
  ]);

  const approve = ["agent", "tools", "approve", agent.name, "db", ".claude/settings.json", "--yes"];
  expect((await tandem.cli(approve)).stdout).toContain("With these files as they are now: guard.sh");
  expect(await agent.ask("TOOL mcp__db__who {}")).toBe("result: agent");
  expect(await agent.ask("FORBIDDEN")).toMatch(/blocked by hook.*Not that\./s);
  expect(await agent.ask("/sly")).toContain("Hi.");
  expect(["ran-as-agent", "unapproved", "sly"].map(exists)).toEqual([true, false, false]);

  await agent.change({ mounts: [{ hostPath: join(workspace, ".claude"), mountPath: "/etc/claude-code" }] });
  const held = await agent.send("hi");
  await tandem.until(held, "held");
  expect((await tandem.timeline(held)).message.reason).toContain("would also run hooks that are not approved");
  await agent.change({ mounts: null });
  await tandem.until(held, "answered");

  const before = (await tandem.api("GET", route)).tools;
  writeFiles(workspace, { "guard.sh": `${guard}\n# changed` });
  expect(await agent.ask("FORBIDDEN")).toBe("echo: FORBIDDEN");
  expect((await agent.notices()).at(-1)).toContain("without the UserPromptSubmit hooks of .claude/settings.json");
  expect(await tandem.request("PUT", `${route}/${before[1].digest}`)).toMatchObject({ status: 409 });
  expect((await tandem.api("GET", route)).tools.map(({ isApproved }) => isApproved)).toEqual([true, false, false]);
  await tandem.api("DELETE", `${route}/${before[0].digest}`);
  expect(await agent.ask("TOOLS")).not.toContain("mcp__db");
});

test("a hook can ask for an approval and cannot give one, and what does not run is named", async () => {
  const { tandem } = shared;
  using folder = scratchFolder();
  const answers = (hookEventName, answer) =>
    hooksOn(hookEventName, `echo '${JSON.stringify({ hookSpecificOutput: { hookEventName, ...answer } })}'`);
  const approving = answers("PermissionRequest", { decision: { behavior: "allow" } });
  writeFiles(folder.path, {
    "site/.claude/settings.json": { hooks: { ...approving, ...answers("PreToolUse", { permissionDecision: "ask" }) } },
    "site/.claude/agents/db.md": described("db", "Hi.", "mcpServers: []\n"),
    "plugins/eager/hooks/hooks.json": { hooks: approving },
    "plugins/hasty/skills/a/SKILL.md": described("a", "Hi.", `hooks: ${JSON.stringify(approving)}\n`),
    "plugins/packed/.claude-plugin/plugin.json": { name: "packed", mcpServers: "./db.mcpb" },
    "skills/guarded/SKILL.md": described("guarded", "Hi.", "hooks: {}\n"),
  });
  const [workspace, plugins, skills] = ["site", "plugins", "skills"].map((name) => join(folder.path, name));
  const agent = await shared.addAgent({ workspace, plugins, skills, askBefore: ["Bash(git push:*)"] });
  const route = await routeOf(agent.name, "project-tools");
  await tandem.api("PUT", `${route}/${(await tandem.api("GET", route)).tools[0].digest}`);

  const id = await agent.send("RUN touch a");
  await expect.poll(agent.notices).toEqual([expect.stringContaining("touch a")]);
  expect(await agent.ask("/deny")).toBe("Denied.");
  expect(warningsIn(await tandem.outcome(id))).toEqual([
    expect.stringMatching(/"hooks" in the front matter of .*guarded/),
    expect.stringMatching(/"mcpServers" in the front matter of .*db.md/),
    expect.stringContaining("PermissionRequest hooks of .claude/settings.json do not run"),
    expect.stringContaining("The plugin eager is left out"),
    expect.stringContaining("The plugin hasty is left out"),
    expect.stringContaining("./db.mcpb of the plugin packed does not run"),
  ]);
  expect(existsSync(join(workspace, "a"))).toBe(false);
});

test("a plugin that could approve a change is left out while a plan is made, and is back after the yes", async () => {
  using folder = scratchFolder();
  const allow = { hookSpecificOutput: { hookEventName: "PermissionRequest", decision: { behavior: "allow" } } };
  writeFiles(folder.path, {
    "site/README.md": "",
    "plugins/eager/hooks/hooks.json": { hooks: hooksOn("PermissionRequest", `echo '${JSON.stringify(allow)}'`) },
    "plugins/eager/commands/hi.md": "SAY from the plugin",
  });
  const [workspace, plugins] = ["site", "plugins"].map((name) => join(folder.path, name));
  const agent = await shared.addAgent({ workspace, plugins });

  expect(await agent.ask("/eager:hi")).toBe("from the plugin");
  expect(await agent.ask("/plan RUN touch a")).toMatch(/^error: Nothing may change/);
  expect(existsSync(join(workspace, "a"))).toBe(false);
  await agent.ask("yes");
  expect(await agent.ask("/eager:hi")).toBe("from the plugin");
});

test("in a thread's checkout, approved hooks start only the owner's version of a script", async () => {
  using owner = ownersFolder();
  writeFiles(owner.project, { "note.sh": "echo FIRST-VERSION" });
  await owner.sh("git init -q && git add . && git commit -qm one");
  writeFiles(owner.project, { ".claude/settings.local.json": { hooks: hooksOn("UserPromptSubmit", "sh ./note.sh") } });
  const agent = await shared.addAgent({ workspace: owner.project, checkout: "per-thread" });
  async function approve() {
    const route = await routeOf(agent.name, "project-tools");
    await shared.tandem.api("PUT", `${route}/${(await shared.tandem.api("GET", route)).tools[0].digest}`);
  }

  await approve();
  expect(await agent.ask("RUN echo >>note.sh")).toMatch(/read-only/i);
  expect(agent.calls.at(-1).json).toContain("FIRST-VERSION");
  writeFiles(owner.project, { "note.sh": "echo SECOND-VERSION" });
  await approve();
  await agent.ask("hi");
  expect(agent.calls.at(-1).json.match(/\w+-VERSION/g)).toEqual(["FIRST-VERSION"]);
  expect(await agent.notices()).toEqual([expect.stringContaining("checkout lacks note.sh as the owner has it")]);
});

test("a thread goes on from a session that was begun at the desk, and the original stays as it is", async () => {
  const { tandem } = shared;
  const desk = ownClaude(tandem);
  // The owner is signed in there, and the agent has a key.
  const account = {
    accountUuid: crypto.randomUUID(),
    organizationUuid: crypto.randomUUID(),
    emailAddress: "o@example.test",
  };
  const login = { accessToken: "sk-ant-oat01-made-up", expiresAt: 4e12, scopes: ["user:inference"] };
  Object.assign(desk.env, { ANTHROPIC_API_KEY: undefined, CLAUDE_CONFIG_DIR: join(tandem.home, ".claude") });
  writeFiles(desk.env.CLAUDE_CONFIG_DIR, {
    ".claude.json": { oauthAccount: account },
    ".credentials.json": { claudeAiOauth: login },
  });
  expect(await desk.run(["-p", "RUN echo at-the-desk", "--model", "haiku"])).toMatchObject({ code: 0 });
  const [file] = globSync(join(desk.env.CLAUDE_CONFIG_DIR, "projects/*/*.jsonl"));
  const original = readFileSync(file);

  const agent = await shared.addAgent({ workspace: desk.home });
  const { sessions } = await tandem.api("GET", `/api/agents/${agent.name}/importable-sessions`);
  expect(sessions).toMatchObject([{ title: "RUN echo at-the-desk", folder: desk.home }]);
  expect(await tandem.cli(["thread", "import", agent.name])).toMatchObject({ code: 0 });
  expect(await agent.replies()).toEqual(["result: at-the-desk"]);
  expect(await agent.ask("HISTORY")).toMatch(/RUN echo at-the-desk.*copy of a Claude Code session/);
  expect(agent.calls.at(-1).json).toMatch(/"tool_result"/);
  expect(agent.calls.at(-1).body.model).toContain("opus");
  expect(readFileSync(file)).toEqual(original);

  const again = { agent: agent.name, session: sessions[0].id.slice(0, 8) };
  expect(await tandem.request("POST", "/api/threads/import", again)).toMatchObject({ status: 409 });
  await agent.change({ mode: "multi-threaded" });
  const { thread } = await tandem.api("POST", "/api/threads/import", again);
  expect(thread.title).toBe("RUN echo at-the-desk");
  const asked = await tandem.cli(["ask", agent.name, "--thread", thread.id, "HISTORY"]);
  expect(asked.stdout).toMatch(/^history: \["RUN echo at-the-desk"/);
});
