import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openRemoteVault } from "../../../test/support/remote-vault/client.ts";
import { startRemoteVault } from "../../../test/support/remote-vault/server.ts";
import { SOAK } from "../../../test/support/soak.ts";
import { OTHER, OWNER, openVault, SCOUT } from "../../../test/support/vault.ts";
import { limitVault } from "../limits.ts";
import { createNoteHistory } from "./history.ts";
import { withHistory } from "./remote.ts";
import { listTurnChanges, undoTurn } from "./turn-changes.ts";

const ALL = { access: "admin", audiences: "everyone" };
const IN_TURN = { ...SCOUT, messageId: "m1" };
const FILE = { name: "a.pdf", mimeType: "application/pdf", bytes: new Uint8Array([7]) };
const codeOf = (call) =>
  call.then(
    () => "ok",
    ({ code }) => code,
  );

async function open(kind?) {
  const vault = await openVault(kind);
  const historyFor = (limits = {}) => createNoteHistory(vault.db, vault, { ...ALL, ...limits });
  const edit = (ref, patch, writer = OWNER) => vault.update(ref, { ...patch, force: true }, writer);
  const undo = (options) =>
    undoTurn(vault.db, "m1", async () => ({ limited: limitVault(vault, ALL), history: historyFor() }), OWNER, options);
  return Object.assign(vault, { history: historyFor(), historyFor, edit, undo });
}

describe.each(["sqlite", "postgres"])("on %s", (kind) => {
  test("every version comes back as it was, through edits, deletions and restores", async () => {
    await using vault = await open(kind);
    const text = fc.string({ unit: fc.constantFrom("a", "b", "\n", "😀", "\uD83D", "\0"), maxLength: 8 });
    let count = 0;
    const steps = fc.array(fc.oneof({ arbitrary: text, weight: 4 }, { arbitrary: fc.constant(null), weight: 1 }), {
      maxLength: 8,
    });
    const holds = fc.asyncProperty(steps, async (contents) => {
      const { id } = await vault.create({ path: `P${count++}` }, OWNER);
      const past = [""];
      for (const content of contents) {
        if (content === null) await vault.remove(id).then(() => vault.history.restore(id, undefined, OWNER));
        else if (content === past[0]) continue;
        else await vault.edit(id, { content });
        past.unshift(content ?? past[0]);
      }
      expect((await vault.history.versions(id, { limit: 99 })).map(({ content }) => content)).toEqual(past.slice(1));
      if (past.length > 1) expect((await vault.history.restore(id, 1, OWNER)).content).toBe("");
    });
    await fc.assert(holds, { seed: 18, numRuns: SOAK ? 40 : 6 });
  });

  test("a deleted note comes back with its id, date and files, beside a note that has taken its path", async () => {
    await using vault = await open(kind);
    const note = await vault.create({ path: "P", content: "text", tags: ["t"], metadata: { a: 1 } }, OWNER);
    await vault.attachFile("P", FILE);
    await vault.remove("P", { writer: IN_TURN });
    expect((await vault.history.trash({ limit: 9 })).notes).toMatchObject([
      { id: note.id, path: "P", preview: "text", deletedBy: { kind: "agent", name: "scout", messageId: "m1" } },
    ]);
    await vault.create({ path: "P" }, OWNER);
    expect(await vault.history.restore(note.id, undefined, OWNER)).toEqual({
      ...note,
      path: "P (restored)",
      updatedAt: expect.any(String),
    });
    expect([...(await (await vault.files(note.id))[0].read())]).toEqual([7]);
    expect((await vault.history.trash({ limit: 9 })).notes).toEqual([]);

    await vault.remove(note.id);
    await vault.history.emptyTrash();
    expect(await codeOf(vault.history.restore(note.id, undefined, OWNER))).toBe("not_found");
    expect(await vault.db.selectFrom("blobs").selectAll().execute()).toEqual([]);
  });
});

test("a version names who made it and who replaced it, with a diff, and costs only what was changed", async () => {
  await using vault = await open();
  await vault.create({ path: "P", content: `${"long ".repeat(9999)}\none\n` }, OWNER);
  await vault.edit("P", { content_edit: { old_text: "one", new_text: "two" } }, IN_TURN);
  await vault.edit("P", { tags: { add: ["t"] } }, OTHER);
  expect(await vault.history.versions("P", { limit: 9, diff: true })).toMatchObject([
    {
      version: 2,
      by: { kind: "agent", messageId: "m1" },
      replacedBy: { kind: "other" },
      diff: expect.stringContaining("+tags:"),
    },
    { version: 1, by: { kind: "owner" }, diff: expect.stringContaining("-one\n+two") },
  ]);
  expect(await vault.history.versions("P", { limit: 9, before: 2 })).toMatchObject([{ version: 1 }]);
  for (const { content_json } of await vault.db.selectFrom("note_edits").selectAll().execute())
    expect(content_json.length).toBeLessThan(60);
});

test("one action takes a turn back, and leaves what someone has edited since unless it is forced", async () => {
  await using vault = await open();
  await vault.declareTag({ tag: "home", description: "House" });
  await vault.declareTag({ tag: "roof", parent_names: ["home"] });
  await vault.createMany(
    ["Kept", "Gone", "Later"].map((path) => ({ path, content: path, tags: ["home"] })),
    OWNER,
  );
  const state = async () => [
    (await vault.query({ include_content: true })).notes.map(({ path, content, tags }) => [path, content, tags]).sort(),
    await vault.declaredTags(),
  ];
  const before = await state();
  for (const path of ["Kept", "Kept", "Later"]) await vault.edit(path, { append: "!" }, IN_TURN);
  await vault.remove("Gone", { writer: IN_TURN });
  await vault.create({ path: "Gone", content: "another" }, IN_TURN);
  await vault.removeTag("home", IN_TURN);
  await vault.edit("Later", { append: " by the owner" });
  expect(
    (await listTurnChanges(vault.db, "m1")).map(({ path, id, change, state }) => `${path ?? id} ${change} ${state}`),
  ).toEqual([
    "Kept changed standing",
    "Later changed edited-since",
    "Gone deleted standing",
    "Gone created standing",
    "home deleted-tag standing",
  ]);

  expect(await vault.undo()).toMatchObject({
    restored: 4,
    left: [{ path: "Later", reason: "It has been edited since." }],
  });
  expect((await vault.get("Later")).content).toBe("Later! by the owner");
  expect(await vault.undo({ force: true })).toEqual({ restored: 1, left: [] });
  expect(await state()).toEqual(before);
  expect(await vault.undo()).toEqual({ restored: 0, left: [] });
});

test("a note that a turn has changed and then deleted comes back with its files", async () => {
  await using vault = await open();
  await vault.create({ path: "P" }, OWNER);
  await vault.attachFile("P", FILE);
  await vault.edit("P", { content: "changed" }, IN_TURN);
  await vault.remove("P", { writer: IN_TURN });
  await vault.undo();
  expect(await vault.files("P")).toMatchObject([{ name: "a.pdf" }]);
});

test.each([
  ["is purged", (vault) => vault.remove("B").then(() => vault.history.purge("B"))],
  ["goes for good", (vault) => vault.remove("B", { forGood: true })],
])("a note in the trash keeps a file when the last other note with it %s", async (_, drop) => {
  await using vault = await open();
  const file = await vault.storeFile(FILE);
  for (const path of ["A", "B"]) await vault.attach((await vault.create({ path }, OWNER)).id, file);
  await vault.remove("A");
  await drop(vault);
  expect(await vault.storedFile(file.path)).toBeUndefined();
  await vault.history.restore("A", undefined, OWNER);
  expect(await vault.files("A")).toMatchObject([{ name: "a.pdf" }]);
});

test("a deleted note's versions are listed when another note has its id as a path", async () => {
  await using vault = await open();
  await vault.create({ id: "todo", path: "Lists/Todo", content: "old" }, OWNER);
  await vault.remove("todo");
  await vault.create({ path: "todo" }, OWNER);
  let reads = 0;
  const get = (...args) => (++reads > 20 ? Promise.reject(new Error("It reads without end")) : vault.get(...args));
  const history = createNoteHistory(vault.db, { ...vault, get }, ALL);
  expect(await history.versions("Lists/Todo", { limit: 9 })).toMatchObject([{ content: "old" }]);
});

test("a note that is restored in a remote vault leaves the trash", async () => {
  await using remote = await openRemoteVault(await startRemoteVault());
  const vault = withHistory(remote.db, remote);
  const history = createNoteHistory(remote.db, vault, ALL);
  await vault.remove((await vault.create({ path: "P", content: "text" }, OWNER)).id);
  expect((await history.restore("P", undefined, OWNER)).content).toBe("text");
  expect((await history.trash({ limit: 9 })).notes).toEqual([]);
});

test("restoring a thread's note brings back its text, and not the name that its agent had", async () => {
  await using vault = await open();
  const namedFor = (agent) => ({ path: `Threads/${agent}/t`, metadata: { agent } });
  await vault.create({ id: "t", content: "one", tags: ["agent/thread"], ...namedFor("before") }, OWNER);
  await vault.edit("t", { content: "two" });
  await vault.edit("t", namedFor("now"), OTHER);
  expect(await vault.history.restore("t", 1, OWNER)).toMatchObject({ content: "one", ...namedFor("now") });
});

test("nobody purges what their limits hide or let them only read", async () => {
  await using vault = await open();
  await vault.createMany([{ path: "Diary" }, { path: "Plan", tags: ["work"] }], OWNER);
  await vault.edit("Plan", { content: "two" });
  await vault.remove("Diary");
  const reader = vault.historyFor({ access: "read", tags: ["work"] });
  for (const purge of [() => reader.purge("Plan"), reader.emptyTrash])
    expect(await codeOf(purge())).toBe("insufficient_scope");
  await vault.historyFor({ tags: ["work"] }).emptyTrash();
  expect((await vault.history.trash({ limit: 9 })).notes).toMatchObject([{ path: "Diary" }]);
  expect(await vault.history.versions("Plan", { limit: 9 })).toHaveLength(1);
});

test("a deleted tag comes back on its notes, which keep their later edits", async () => {
  await using vault = await open();
  await vault.create({ path: "P", tags: ["home"] }, OWNER);
  await vault.removeTag("home", OWNER);
  await vault.edit("P", { content: "later" });
  expect((await vault.history.trash({ limit: 9 })).tags).toMatchObject([{ tag: "home", notes: 1 }]);
  await vault.history.restoreTag(await vault.history.requireDeletedTag("#home"), OWNER);
  expect(await vault.get("P")).toMatchObject({ content: "later", tags: ["home"] });
});

test("history shows and restores no more than the limits do", async () => {
  await using vault = await open();
  await vault.create({ path: "P", content: "private draft" }, OWNER);
  await vault.edit("P", { content: "public", tags: { add: ["work"] } });
  await vault.edit("P", { content: "public too" });
  await vault.createMany([{ path: "Diary" }, { path: "Job", tags: ["work", "agent/job"] }], OWNER);
  for (const path of ["Diary", "Job"]) await vault.remove(path);

  const worker = vault.historyFor({ access: "write", tags: ["work"], agent: { name: "scout", definitionId: "d" } });
  const member = vault.historyFor({
    access: "write",
    audiences: { own: "ada-123456" },
    sharedTags: [{ tag: "work", access: "read" }],
  });
  const past = async (history) => (await history.versions("P", { limit: 9 })).map(({ content }) => content);
  expect([await past(worker), await past(member)]).toEqual([["public"], []]);
  for (const history of [worker, member]) {
    expect((await history.trash({ limit: 9 })).notes).toEqual([]);
    for (const [ref, version] of [["P", 1], ["Diary"], ["Job"]])
      expect(await codeOf(history.restore(ref, version, SCOUT))).toBe("not_found");
  }
  expect(await codeOf(member.restore("P", 2, OTHER))).toBe("not_found");
  await vault.edit("P", { content: "Ada's" }, { ...OTHER, person: "ada-123456" });
  await vault.edit("P", { content: "the owner's again" });
  expect(await past(member)).toEqual(["public too"]);
  expect(await codeOf(member.restore("P", 3, OTHER))).toBe("forbidden");
  expect(await codeOf(vault.historyFor({ access: "read" }).restore("P", 2, OTHER))).toBe("insufficient_scope");
  expect((await worker.restore("P", 2, SCOUT)).content).toBe("public");
});

test("the owner's restore does not approve what someone else had written", async () => {
  await using vault = await open();
  await vault.create({ path: "D", tags: ["agent/definition"], metadata: { name: "d" } }, OWNER);
  await vault.edit("D", { metadata: { filesystem: "full" } }, OTHER);
  await vault.edit("D", { metadata: { filesystem: null } });
  await vault.history.restore("D", undefined, OWNER);
  expect(await vault.changes(undefined, 9)).toMatchObject([{ foreign: { metadata: ["filesystem"] } }]);
});

test("a message's note has no versions, and no other note can pass for one", async () => {
  await using vault = await open();
  await vault.create({ id: "m", content: "hi", tags: ["agent/message"], metadata: { tandem_id: "m" } }, OTHER);
  await vault.edit("m", { content: "reworded" }, OTHER);
  expect(await vault.history.versions("m", { limit: 9 })).toEqual([]);

  await vault.create({ id: "n", content: "mine" }, OWNER);
  await vault.edit("n", { tags: { add: ["agent/message"] }, metadata: { tandem_id: "n" } }, OTHER);
  await vault.remove("n");
  expect((await vault.history.restore("n", 1, OWNER)).content).toBe("mine");
});
