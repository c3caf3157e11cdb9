import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished, test } from "vitest";
import { OWNER, openVault, SCOUT, vaultApi } from "../../test/support/vault.ts";
import { vaultTools } from "./vault-tools.ts";

async function connect(vault, token, options = {}) {
  const { router } = vaultApi(vault);
  const client = new Client({ name: "test", version: "1" }, options);
  const transport = new StreamableHTTPClientTransport(new URL("http://localhost/vault/default/mcp"), {
    fetch: async (url, init) => router.request(url, init),
    requestInit: { headers: { authorization: `Bearer ${token}` } },
  });
  await client.connect(transport);
  onTestFinished(() => client.close());
  async function call(name, input = {}) {
    const { content, isError } = await client.callTool({ name, arguments: input });
    const answer = JSON.parse(content[0].text);
    return isError ? { refused: answer } : answer;
  }
  return { client, call };
}

test.each(["legacy", "auto"])("the official client uses every tool, negotiating by %s", async (mode) => {
  await using vault = await openVault();
  const { client, call } = await connect(vault, "writer", { versionNegotiation: { mode } });
  expect(client.getNegotiatedProtocolVersion()).toMatch(mode === "auto" ? /^2026/ : /^2025/);
  const { id, updatedAt } = await call("create-note", { path: "P", content: "a", tags: "#t", metadata: { n: 1 } });
  expect(await call("create-note", { notes: [{ path: "P" }, { path: "Q" }], if_exists: "ignore" })).toHaveLength(2);
  expect(await call("update-note", { id: "P", append: "b", if_updated_at: updatedAt })).toMatchObject({
    content: "ab",
  });
  expect(await call("query-notes", { id })).toMatchObject({ path: "P", content: "ab" });
  expect(await call("query-notes", { tag: "t", metadata: { n: { lt: 2 } } })).toMatchObject([{ id, preview: "ab" }]);
  expect(await call("update-tag", { tag: "t", fields: { n: {} } })).toEqual({ tag: "t", fields: { n: {} } });
  expect(await call("list-tags")).toEqual([{ name: "t", count: 1 }]);
  expect(await call("list-tags", { tag: "#t" })).toEqual({ name: "t", count: 1, fields: { n: {} } });
  const stats = { totalNotes: 2, tagCount: 1 };
  expect(await call("vault-info", { include_stats: true })).toEqual({ name: "default", access: "write", stats });
  expect(await call("delete-tag", { tag: "t" })).toMatchObject({ notes_untagged: 1 });
  expect(await call("delete-note", { id: "P" })).toEqual({ deleted: true, id });
});

test("query-notes ranks a search, unless it is given an order or a cursor", async () => {
  await using vault = await openVault();
  await vault.createMany([{ content: "a pie" }, { content: "plum pie" }], OWNER);
  const { call } = await connect(vault, "reader");
  const search = "plum pie";
  expect(await call("query-notes", { search })).toMatchObject([{ passage: "plum pie" }, { matches: [[2, 5]] }]);
  expect(await call("query-notes", { search, sort: "asc" })).toMatchObject([{ preview: "plum pie" }]);
  expect(await call("query-notes", { search, cursor: "" })).toMatchObject({ notes: [{ preview: "plum pie" }] });
});

test("an agent with only its own notes gets the same answers whatever else the vault holds", async () => {
  async function answersBeside(others) {
    await using vault = await openVault();
    await others(vault);
    const limits = {
      access: "write",
      audiences: { own: "owner" },
      creator: "scout-id",
      agent: { name: "scout", definitionId: "scout-id" },
    };
    const tools = vaultTools(vault, limits, () => ({ ...SCOUT, creator: "scout-id" }));
    const calls = [
      ["query-notes", { id: "Diary" }],
      ["update-note", { id: "Diary", append: "x", force: true }],
      ["delete-note", { id: "diary-id" }],
      ["create-note", { id: "diary-id", content: "x" }],
      ["create-note", { path: "Diary", content: "plum", tags: ["health"] }],
      ["create-note", { notes: [{ path: "Plan" }, { path: "Diary", content: "plum pie" }], if_exists: "update" }],
      ["update-note", { id: "Plan", path: "Trips/Rome", force: true }],
      ["update-note", { id: "Later", content: "x", if_missing: "create" }],
      ...[{}, { search: "plum" }, { tag: "private" }, { path: "Diary" }, { path_prefix: "Trips" }].map((query) => [
        "query-notes",
        { ...query, include_attachments: true },
      ]),
      ["list-tags", { include_schema: true }],
      ["list-tags", { tag: "private" }],
      ["vault-info", { include_stats: true }],
      ["delete-note", { id: "Trips/Rome" }],
    ];
    const answers = await Array.fromAsync(calls, ([name, input]) =>
      tools
        .find((tool) => tool.name === name)
        .call(input)
        .then(JSON.stringify, (error) => `${error.code}: ${error.message}`),
    );
    expect(tools.map(({ name }) => name)).not.toContain("delete-tag");
    return answers.map((answer) => answer.replace(/[\da-f-]{36}|\d{4}-[\d-]+T[\d:.]+Z/g, "…"));
  }

  const alone = await answersBeside(async () => {});
  expect(alone[9]).toMatch(/Agent notes\/scout\/Diary.*plum pie/);
  expect(alone[12]).toContain("Agent notes/scout/Trips/Rome");
  expect(
    await answersBeside(async (vault) => {
      await vault.declareTag({ tag: "health", description: "Secret", parent_names: ["private"] });
      await vault.create({ id: "diary-id", path: "Diary", content: "plum", tags: ["health", "private"] }, OWNER);
      await vault.create({ path: "Trips/Rome" }, { ...SCOUT, creator: "another-scout" });
      for (const path of ["Plan", "Later"]) await vault.create({ path }, OWNER);
    }),
  ).toEqual(alone);
});

test("a reader is offered no tool that writes", async () => {
  await using vault = await openVault();
  const { client, call } = await connect(vault, "reader");
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["query-notes", "list-tags", "vault-info"]);
  await expect(call("create-note", { content: "x" })).rejects.toThrow('no tool "create-note"');
});

test("a model is told which fields there are, and what it got wrong", async () => {
  await using vault = await openVault();
  await vault.create({ path: "Diary" }, OWNER);
  const { client, call } = await connect(vault, "worker");
  const { inputSchema } = (await client.listTools()).tools.find(({ name }) => name === "update-note");
  expect(inputSchema).toMatchObject({ required: ["id"], properties: { metadata: { type: "object" } } });
  expect((await call("query-notes", { query: "x" })).refused.error).toBe('The input has no field "query".');
  expect((await call("query-notes", { id: "Diary" })).refused.code).toBe("not_found");
  expect((await call("update-note", { id: "x", content: "", append: "" })).refused.error).toContain("only one of");
});

test("an agent's tools keep its limits, and write in the name of its current turn", async () => {
  await using vault = await openVault();
  const turn = { ...SCOUT };
  const tools = vaultTools(
    vault,
    { access: "write", audiences: { own: "owner" }, agent: { name: "scout", definitionId: "d" } },
    () => ({
      ...turn,
    }),
  );
  const create = tools.find(({ name }) => name === "create-note");
  await expect(create.call({ content: "x", tags: ["agent/definition"] })).rejects.toMatchObject({ code: "forbidden" });
  turn.messageId = "m2";
  await create.call({ content: "x" });
  expect(await vault.changes(undefined, 9)).toMatchObject([{ writer: { ...SCOUT, messageId: "m2" } }]);
});
