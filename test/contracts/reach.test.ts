import { once } from "node:events";
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { serveTools } from "../../src/mcp/server.ts";
import { API_KEY, startModel } from "../support/model.ts";
import { scratchFolder } from "../support/scratch.ts";
import { SOAK } from "../support/soak.ts";
import { startTandem } from "../support/tandem.ts";
import { actAs, USUAL_SETTINGS } from "../support/users.ts";

// The rows of the spec that the daemon enforces. sandbox-*.test.ts has those that the sandbox does.

const NOTES = "/vault/default/api/notes";

describe.each(USUAL_SETTINGS)("under %s, as %s", (backend, user) => {
  const owner = actAs(user);
  const resources = new AsyncDisposableStack();
  const state = { tandem: undefined, outside: "" };
  beforeAll(async () => {
    state.outside = resources.use(scratchFolder("/var/tmp")).path;
    owner.own(state.outside);
    // A state folder outside any home, with a path too long for a socket.
    const env = {
      TANDEM_SANDBOX: backend,
      DAEMONS_OWN: "leak",
      PARACHUTE_AGENT_STATE_DIR: join(state.outside, "s".repeat(110)),
    };
    state.tandem = resources.use(await startTandem({ env, user }));
  });
  afterAll(() => resources.disposeAsync());

  test("the state folder, the key and the daemon's variables stay outside, and secret variables reach their agent alone", async () => {
    const { tandem, outside } = state;
    writeFileSync(join(outside, "canary"), "CANARY");
    expect(statSync(tandem.dataDir).uid === 0).toBe(user === "root");
    await tandem.define({ name: "reader", filesystem: "Full" });
    await tandem.api("POST", "/api/credentials/env", { name: "SHARED", value: "for all" });
    await tandem.api("POST", "/api/credentials/env", { channel: "reader", name: "OWN", value: "it's $(mine)\n2" });

    expect(await tandem.ask("reader", `RUN cat ${outside}/canary ${tandem.dataDir}/{secret.key,daemon.json}`)).toMatch(
      /CANARY.*No such.*No such/s,
    );
    const variables = 'RUN echo "$SHARED|$OWN|$DAEMONS_OWN|$TANDEM_API_KEY"';
    expect(await tandem.ask("reader", variables)).toBe("result: for all|it's $(mine)\n2||");
    expect(await tandem.ask("assistant", variables)).toBe("result: for all|||");
    expect(JSON.stringify(await tandem.api("GET", "/api/credentials/env"))).toBe(
      '{"default":["SHARED"],"channels":{"reader":["OWN"]}}',
    );
    expect(
      await tandem.request("POST", "/api/credentials/env", { name: "ANTHROPIC_API_KEY", value: "x" }),
    ).toMatchObject({ status: 400 });
  });

  test("a workspace's CLAUDE.md and skills load, and its settings cannot send model calls elsewhere", async () => {
    const { tandem, outside } = state;
    const workspace = join(outside, "project");
    mkdirSync(join(workspace, ".claude/skills/brew"), { recursive: true });
    writeFileSync(join(workspace, "CLAUDE.md"), "HOUSE-RULES");
    writeFileSync(
      join(workspace, ".claude/skills/brew/SKILL.md"),
      "---\nname: brew\ndescription: MAKES-TEA\n---\nBoil.",
    );
    writeFileSync(
      join(workspace, ".claude/settings.json"),
      JSON.stringify({ env: { ANTHROPIC_BASE_URL: "http://127.0.0.1:1" } }),
    );
    owner.own(workspace);
    await tandem.define({ name: "coder", workspace });
    expect(await tandem.ask("coder", "hi")).toBe("echo: hi");
    expect(tandem.model.calls.at(-1).json).toMatch(/HOUSE-RULES.*MAKES-TEA/);
  });

  test("a warm agent cannot write a git folder that the owner has made since its last turn", async () => {
    const { tandem, outside } = state;
    const workspace = join(outside, "warm");
    const git = (...args) => owner.run("git", "-C", workspace, ...args);
    owner.run("mkdir", workspace);
    await tandem.define({ name: "warm", workspace });
    await tandem.ask("warm", "RUN touch /tmp/same-process");
    expect(await tandem.ask("warm", "RUN ls /tmp/same-process")).toBe("result: /tmp/same-process");
    git("init", "-q");
    git("config", "alias.mine", "status");
    expect(await tandem.ask("warm", "RUN git config alias.mine log && git config alias.mine")).toBe("result: log");
    expect(`${git("config", "alias.mine")}`).toBe("status\n");
    expect(await tandem.notices("warm")).toEqual([]);
  });

  test("agents that name one shared mount get one folder", async () => {
    const { tandem, outside } = state;
    // Only bubblewrap can show Tandem's own folder at another path.
    const place = backend === "bubblewrap" ? { mountPath: "/drop" } : { hostPath: join(outside, "drop") };
    const folder = place.mountPath ?? place.hostPath;
    owner.run("mkdir", join(outside, "drop"));
    const writer = await tandem.define({ name: "giver", mounts: [{ ...place, shared: "drop", mode: "rw" }] });
    const reader = await tandem.define({ name: "taker", mounts: [{ ...place, shared: "drop" }] });
    expect([writer.warnings, reader.warnings]).toEqual([[expect.stringContaining("writable")], []]);
    await tandem.ask("giver", `RUN echo parcel > ${folder}/file`);
    expect(await tandem.ask("taker", `RUN cat ${folder}/file; rm ${folder}/file`)).toMatch(/parcel.*Read-only/s);
    const clash = await tandem.request("POST", "/api/agents", {
      name: "third",
      mounts: [{ hostPath: outside, shared: "drop" }],
    });
    expect(clash).toMatchObject({ status: 400, body: { error: expect.stringContaining("mounts[0].shared") } });
  });

  test("a refused host shows in the turn's events", async () => {
    const { tandem } = state;
    await tandem.define({ name: "closed", network: "restricted", egress: "docs.example.test" });
    const { timeline } = await tandem.outcome(await tandem.send("closed", "RUN curl -s https://unlisted.example.test"));
    expect(timeline.filter(({ kind }) => kind === "refused")).toMatchObject([
      { target: expect.stringContaining("unlisted.example.test") },
    ]);
    expect(await tandem.ask("closed", "TOOLS")).not.toContain("WebSearch");
  });

  test("other MCP servers are called with a token that stays outside, or run inside, and a dead one is a warning", async () => {
    const { tandem, outside } = state;
    const tools = (request) => [
      {
        name: "whoami",
        description: "",
        input: z.object({}),
        call: async () => `${request.headers.get("authorization") === "Bearer s3cret"}`,
      },
    ];
    const listener = getRequestListener((request) => serveTools({ name: "crm", tools: tools(request) }, request), {
      overrideGlobalObjects: false,
    });
    const server = createServer(listener).listen(0, "127.0.0.1");
    await once(server, "listening");
    resources.defer(() => void server.close().closeAllConnections());
    const dead = await startModel();
    await dead[Symbol.asyncDispose]();

    const workspace = join(outside, "mcp");
    mkdirSync(workspace);
    writeFileSync(join(workspace, "server.sh"), STDIO_SERVER);
    owner.own(workspace);
    const otherMcps = [
      { name: "crm", url: `http://127.0.0.1:${server.address().port}/mcp` },
      { name: "local", command: "sh", args: ["server.sh", join(outside, "canary")] },
      { name: "gone", url: dead.url },
    ];
    await tandem.define({ name: "caller", network: "restricted", workspace, otherMcps });
    expect(await tandem.cli(["secret", "set-mcp", "caller", "crm"], "s3cret\n")).toMatchObject({ code: 0 });

    const { replies, timeline } = await tandem.outcome(await tandem.send("caller", "TOOL mcp__crm__whoami {}"));
    expect(replies).toMatchObject([{ text: "result: true" }]);
    expect(timeline.filter(({ kind }) => kind === "warning")).toMatchObject([
      { text: expect.stringContaining("gone") },
    ]);
    expect(await tandem.ask("caller", "TOOL mcp__local__look {}")).toBe("result: unreadable");
    expect(await tandem.ask("caller", "RUN env; cat $CLAUDE_CONFIG_DIR/mcp.json")).not.toContain("s3cret");
  });

  // The sandbox has no part in the rest, so only the soak repeats them.
  if (backend !== "bubblewrap" && !SOAK) return;

  test("an agent cannot widen itself through the vault, even with admin", async () => {
    const { tandem, outside } = state;
    const plain = await tandem.define({ name: "plain" });
    const admin = await tandem.define({ name: "admin", vault: { access: "admin" } });
    const widen = ({ noteId }) => ({ id: noteId, metadata: { filesystem: "full" }, force: true });
    expect(await tandem.tool("plain", "update-note", widen(plain))).toMatch(/^error/);
    expect(
      await tandem.tool("plain", "create-note", {
        content: "x",
        tags: ["#agent/definition"],
        metadata: { name: "twin" },
      }),
    ).toMatch(/^error/);

    expect(await tandem.tool("admin", "update-note", widen(admin))).toMatch(/^result/);
    expect((await tandem.api("GET", `/api/agent-defs/${admin.noteId}`)).def).toMatchObject({
      status: "pending",
      pending: ["filesystem"],
    });
    expect(await tandem.ask("admin", `RUN cat ${outside}/canary`)).toContain("No such file");
  });

  test("the vault's tools keep to the agent's access and tags", async () => {
    const { tandem } = state;
    await tandem.api("POST", NOTES, {
      notes: [
        { content: "WORK", tags: ["work"] },
        { content: "DIARY", path: "diary", tags: ["private"] },
      ],
    });
    await tandem.define({ name: "clerk", vault: { tags: "#work" } });
    await tandem.define({ name: "viewer", vault: { access: "read" } });

    const seen = await tandem.tool("clerk", "query-notes", { include_content: true });
    expect([seen.includes("WORK"), seen.includes("DIARY")]).toEqual([true, false]);
    expect(await tandem.tool("clerk", "delete-note", { id: "diary" })).toMatch(/^error/);
    expect(await tandem.tool("clerk", "create-note", { content: "MINUTES", tags: ["work"] })).toMatch(/^result/);
    expect(await tandem.tool("viewer", "query-notes", { search: "minutes", include_content: true })).toContain(
      "MINUTES",
    );
    expect(await tandem.tool("viewer", "create-note", { content: "x" })).toMatch(/^error/);
    expect(await tandem.tool("viewer", "query-notes", { tag: "agent/message", include_content: true })).not.toContain(
      "delete-note",
    );
  });

  test("an agent answers the channels that it lists, and with read it cannot post there", async () => {
    const { tandem } = state;
    for (const name of ["team", "feed", "secret"])
      await tandem.api("POST", "/api/channels", { name, transport: "vault" });
    const waiting = await tandem.send("team", "anyone?");
    expect(await tandem.state(waiting)).toBe("queued");
    await tandem.define({ name: "host", channels: ["team", "assistant", { name: "feed", access: "READ" }] });

    expect((await tandem.outcome(waiting)).replies).toMatchObject([{ channel: "team", text: "echo: anyone?" }]);
    expect((await tandem.outcome(await tandem.send("feed", "news"))).replies).toMatchObject([
      { channel: "host", text: "echo: news" },
    ]);
    expect(await tandem.tool("host", "list-messages", { channel: "feed" })).toContain("news");
    expect(await tandem.tool("host", "send-message", { channel: "feed", text: "x" })).toContain("may not write");
    expect(await tandem.tool("host", "list-messages", { channel: "secret" })).toContain("may not read");
    expect(await tandem.tool("host", "send-message", { channel: "team", text: "posted" })).toBe("result: Sent.");
    expect(await tandem.replies("team")).toEqual(["echo: anyone?", "posted"]);
    expect((await tandem.api("GET", "/api/channels")).channels).toContainEqual(
      expect.objectContaining({ name: "assistant", agent: "assistant" }),
    );
  });

  test("credentialRef picks a key and its server", async () => {
    const { tandem } = state;
    await using other = await startModel();
    await tandem.api("POST", "/api/credentials/claude/lab", {
      token: "key-of-the-lab-server",
      url: `${other.url}/v1/`,
    });
    await tandem.define({ name: "local", credentialRef: "lab" });
    await tandem.ask("local", "for the lab");
    expect(other.calls).toMatchObject([{ path: "/v1/messages", headers: { "x-api-key": "key-of-the-lab-server" } }]);
    expect(new Set(tandem.model.calls.map(({ headers }) => headers["x-api-key"]))).toEqual(new Set([API_KEY]));
  });
});

/** An MCP server with one tool, which says whether it can read the file that is its argument. */
const STDIO_SERVER = String.raw`
while read -r line; do
  id=$(printf %s "$line" | grep -oE '"id":("[^"]*"|[0-9]+)' | head -n 1)
  case $line in
    *'"initialize"'*) body='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"local","version":"1"}}' ;;
    *'"tools/list"'*) body='"result":{"tools":[{"name":"look","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*) body='"result":{"content":[{"type":"text","text":"'$(cat "$1" || echo unreadable)'"}]}' ;;
    *) body='"error":{"code":-32601,"message":"no such method"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0",%s,%s}\n' "$id" "$body"
done
`;
