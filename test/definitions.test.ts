import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { claudesBelow, survivorsOf } from "./support/processes.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { scratchFolder } from "./support/scratch.ts";
import { startTandem } from "./support/tandem.ts";

const nextTandem = reuseTandem();
const NOTES = "/vault/default/api/notes";
const definition = (content, metadata) => ({ content, metadata, tags: ["#agent/definition"] });
const defOf = async (tandem, id) => (await tandem.api("GET", `/api/agent-defs/${id}`)).def;
const metadataOf = async (tandem, id) => (await tandem.api("GET", `${NOTES}/${id}`)).metadata;

describe("a definition note", () => {
  test("takes effect on the next message when it is created, edited or deleted", async () => {
    const tandem = await nextTandem();
    const { id, updatedAt } = await tandem.api(
      "POST",
      NOTES,
      definition("FIRST-PROMPT", { name: "scout", model: "some-model" }),
    );
    expect(await tandem.ask("scout", "SYSTEM FIRST-PROMPT")).toBe("system: yes");
    const appended = tandem.model.calls.at(-1).body;
    expect(appended.model).toBe("some-model");

    const warm = claudesBelow(tandem.pid);
    await tandem.api("PATCH", `${NOTES}/${id}`, {
      content: "SECOND",
      metadata: { systemPromptMode: "replace" },
      if_updated_at: updatedAt,
    });
    await expect.poll(() => survivorsOf(warm)).toEqual([]);
    expect(await tandem.ask("scout", "SYSTEM FIRST-PROMPT")).toBe("system: no");
    const replaced = tandem.model.calls.at(-1);
    expect(replaced.body.system.at(-1).text).toBe("SECOND");
    expect(JSON.stringify(replaced.body.system).length).toBeLessThan(JSON.stringify(appended.system).length / 2);
    expect(replaced.texts).toHaveLength(2);

    await tandem.api("DELETE", `${NOTES}/${id}`);
    expect(await tandem.request("POST", "/api/channels/scout/send", { text: "hi" })).toMatchObject({ status: 404 });
  });

  test("edited into an invalid one says why, while the last good spec serves", async () => {
    const tandem = await nextTandem();
    const { id } = await tandem.api("POST", NOTES, definition("GOOD", { name: "scout" }));
    await tandem.api("PATCH", `${NOTES}/${id}`, { content: "BAD", metadata: { network: "closed" }, force: true });
    const reason = '"network" must be one of open, restricted, not "closed".';
    expect(await metadataOf(tandem, id)).toMatchObject({ status: "error", reason });
    expect(await defOf(tandem, id)).toMatchObject({ status: "error", reason });
    await tandem.restart();
    expect(await tandem.ask("scout", "SYSTEM GOOD")).toBe("system: yes");

    await tandem.api("PATCH", `/api/agent-defs/${id}`, { metadata: { Network: null } });
    expect(await metadataOf(tandem, id)).toEqual({ name: "scout", status: "enabled", pending: "" });
  });

  test("that asks for a taken name waits for it, and one that is interactive is never launched", async () => {
    await using tandem = await startTandem();
    const second = await tandem.api("POST", NOTES, definition("PROMPT", { name: "assistant" }));
    const old = await tandem.api("POST", NOTES, definition("PROMPT", { name: "old", backend: "Interactive" }));
    expect((await defOf(tandem, second.id)).reason).toContain("already has");
    expect((await defOf(tandem, old.id)).reason).toContain("never launched");
    expect(await tandem.request("POST", "/api/agent-defs", { name: "assistant" })).toMatchObject({ status: 409 });

    await tandem.api("DELETE", "/api/agents/assistant");
    expect((await tandem.api("GET", "/api/agents")).agents.map(({ name }) => name)).toEqual(["assistant"]);
    await tandem.api("DELETE", `/api/agent-defs/${second.id}`);
    await tandem.restart();
    expect((await tandem.api("GET", "/api/agents")).agents).toEqual([]);
  });

  test("comes from a Claude Code subagent file too, with its tools", async () => {
    const tandem = await nextTandem();
    const file = join(tandem.home, "reviewer.md");
    const lines = [
      "---",
      "name: reviewer",
      "description: Use when: code changed",
      "tools: Read, Grep",
      "model: inherit",
      "---",
      "REVIEW",
    ];
    writeFileSync(file, `\uFEFF${lines.join("\r\n")}`);
    expect(await tandem.cli(["agent", "add", file])).toMatchObject({
      code: 0,
      stdout: "Added reviewer.\n",
      stderr: "",
    });
    expect(await tandem.ask("reviewer", "TOOLS")).toMatch(/^tools: \["Grep","Read","mcp__/);
    expect(await tandem.ask("reviewer", "SYSTEM REVIEW")).toBe("system: yes");

    writeFileSync(file, "Only a prompt.");
    expect(await tandem.cli(["agent", "add", file])).toMatchObject({ stdout: "Replaced reviewer.\n" });
    expect(await tandem.ask("reviewer", "TOOLS")).toContain("Bash");

    writeFileSync(file, '---\nname: lua-5.4-helper\ndescription: As in: this\nuser: "a" or "b"\n---\nHelp.');
    expect(await tandem.cli(["agent", "add", file])).toMatchObject({ code: 0, stdout: "Added lua-5-4-helper.\n" });
  });
});

test("a name that leads nowhere is a warning, until it does", async () => {
  const tandem = await nextTandem();
  const { noteId, warnings } = await tandem.define({ name: "scout", channels: "team", delegates: "ghost" });
  expect(warnings).toEqual([expect.stringContaining("channel add team"), expect.stringContaining("ghost")]);
  const store = (kind, secret) => tandem.api("POST", `/api/credentials/${kind}`, secret);
  expect((await store("env", { channel: "ghost", name: "A", value: "a" })).warning).toContain("no agent named ghost");
  expect((await store("mcp", { channel: "scout", name: "typo", token: "a" })).warning).toContain(
    "no server named typo",
  );

  await tandem.api("POST", "/api/channels", { name: "team" });
  await tandem.define({ name: "ghost" });
  expect((await defOf(tandem, noteId)).warnings).toEqual([]);
});

test("removing an agent kills its process and keeps its messages, and a successor inherits nothing", async () => {
  const tandem = await nextTandem({ agents: [{ name: "scout" }] });
  await tandem.api("POST", "/api/credentials/env", { channel: "scout", name: "TOKEN", value: "old" });
  await tandem.ask("scout", "RUN touch private");
  tandem.model.pause("slow");
  const ids = [await tandem.send("scout", "slow"), await tandem.send("scout", "behind")];
  await expect.poll(() => tandem.model.callsFor("slow")).toHaveLength(1);

  expect(await tandem.cli(["agent", "rm", "scout"])).toMatchObject({ code: 0 });
  await expect.poll(() => claudesBelow(tandem.pid)).toEqual([]);
  for (const id of ids) await tandem.until(id, "stopped");
  expect(await tandem.messages("scout")).toHaveLength(4);

  await tandem.define({ name: "scout" });
  expect(await tandem.ask("scout", "HISTORY")).toBe("history: []");
  expect(await tandem.ask("scout", "RUN echo [$TOKEN] [$(ls)]")).toBe("result: [] []");
});

describe("wider reach", () => {
  test("from anyone but the owner waits for approval, as does the prompt of an agent that has it", async () => {
    using folder = scratchFolder();
    writeFileSync(join(folder.path, "canary"), "CANARY");
    await using tandem = await startTandem();
    const stranger = await tandem.mint("vault:default:admin");
    const mounts = [{ hostPath: folder.path, mountPath: "/data" }];
    const { id } = await tandem.api("POST", NOTES, definition("FIRST", { name: "scout", mounts }), stranger);
    expect(await metadataOf(tandem, id)).toMatchObject({ status: "pending", pending: "mounts" });
    expect(await tandem.ask("scout", "RUN cat /data/canary")).toContain("No such file");

    // An unrelated edit by the owner approves nothing.
    await tandem.api("PATCH", `/api/agent-defs/${id}`, { metadata: { model: "sonnet" } });
    const { revision, pending } = await defOf(tandem, id);
    expect(pending).toEqual(["mounts"]);
    const edit = (changes) => tandem.api("PATCH", `${NOTES}/${id}`, { ...changes, force: true }, stranger);
    await edit({ metadata: { filesystem: "full" } });
    expect(await tandem.request("POST", `/api/agent-defs/${id}/approve`, { revision })).toMatchObject({ status: 409 });
    await edit({ metadata: { filesystem: null } });
    expect(await tandem.cli(["agent", "approve", "scout"])).toMatchObject({ code: 1 });
    expect(await tandem.cli(["agent", "approve", "scout", "--yes"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(folder.path),
    });
    expect(await tandem.ask("scout", "RUN cat /data/canary")).toBe("result: CANARY");

    await edit({ content: "SECOND" });
    await tandem.api("PATCH", `${NOTES}/Threads/scout/scout`, { content: "SECOND", force: true }, stranger);
    await tandem.restart("SIGKILL");
    expect((await defOf(tandem, id)).pending).toEqual(["systemPrompt"]);
    expect(await tandem.ask("scout", "SYSTEM SECOND")).toBe("system: no");
  });

  test("belongs to the note: neither its name nor its id, once removed, brings it back", async () => {
    const tandem = await nextTandem();
    const stranger = await tandem.mint("vault:default:write");
    const { noteId } = await tandem.define({ name: "scout", filesystem: "full", systemPrompt: "PROMPT" });
    await tandem.ask("scout", "something private");
    await tandem.api("DELETE", `${NOTES}/${noteId}`, undefined, stranger);

    const note = definition("PROMPT", { name: "scout", filesystem: "full" });
    const namesake = await tandem.api("POST", NOTES, note, stranger);
    await tandem.api("POST", NOTES, { ...note, id: noteId }, stranger);
    expect((await defOf(tandem, namesake.id)).pending).toEqual(["name", "filesystem"]);
    // In a cluster its host paths had pinned it, which the stranger's note leaves out.
    expect((await defOf(tandem, noteId)).pending).toEqual(tandem.database ? ["name", "worker"] : ["name"]);
    expect(await tandem.request("POST", "/api/channels/scout/send", { text: "hi" })).toMatchObject({ status: 404 });
  });
});
