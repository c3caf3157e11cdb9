import { expect, test } from "vitest";
import { limitVault as limitFor } from "../../src/vault/limits.ts";
import { OWNER, SCOUT } from "../support/vault.ts";
import { idsIn } from "./vault-queries.ts";

const limitVault = (vault, limits) => limitFor(vault, { audiences: "everyone", ...limits });

const FILE = { name: "a.pdf", mimeType: "application/pdf", bytes: new Uint8Array([1]) };
const WORK = { access: "write", tags: ["#work"] };
const AGENT = { access: "write", agent: { name: "scout", definitionId: "def" } };

const NOTES = [
  { id: "secret", path: "Diary", tags: ["private", "work/slash"] },
  { id: "task", tags: ["chore"] },
  { id: "plan", tags: ["work", "pinned"] },
  { id: "def", tags: ["agent/definition", "pinned"] },
  { id: "rival", tags: ["agent/definition"] },
  { id: "mine", tags: ["agent/message"], metadata: { agent: "scout" } },
  { id: "theirs", tags: ["Agent/Message"], metadata: { agent: "rival" } },
  { id: "alias", tags: ["persona"] },
];

export function limitsContract(open, { isRemote, keepsFiles = isRemote }) {
  async function openFilled() {
    const vault = await open();
    await vault.declareTag({ tag: "chore", parent_names: ["work", "private"] });
    await vault.declareTag({ tag: "private", description: "hush" });
    await vault.declareTag({ tag: "role", parent_names: ["agent/definition", "cast"] });
    await vault.declareTag({ tag: "persona", parent_names: ["role"] });
    await vault.createMany(
      NOTES.map((note) => ({ ...note, content: `word ${note.id}` })),
      OWNER,
    );
    await vault.attachFile("secret", FILE);
    return vault;
  }

  /** Each call fails with `code`, and together they change nothing. */
  async function expectRefusals(vault, code, calls) {
    const state = () => Promise.all([vault.query({ include_content: true }), vault.declaredTags()]);
    const before = await state();
    for (const call of calls) await expect(call(), String(call)).rejects.toMatchObject({ code });
    expect(await state()).toEqual(before);
  }

  test("read access writes nothing", async () => {
    await using vault = await openFilled();
    const reader = limitVault(vault, { access: "read" });
    expect((await reader.get("Diary")).id).toBe("secret");
    const writes = "create createMany update remove declareTag removeTag renameTag storeFile attach attachFile";
    await expectRefusals(
      vault,
      "insufficient_scope",
      writes.split(" ").map((method) => () => reader[method]("plan")),
    );
  });

  test("nobody within limits can annotate or follow the feed", async () => {
    await using vault = await openFilled();
    const admin = limitVault(vault, { access: "admin" });
    const calls = [() => admin.annotate("def", { network: "open" }), () => admin.changes(undefined, 9)];
    await expectRefusals(vault, "forbidden", [...calls, async () => admin.watch(() => {})]);
  });

  test("notes outside scoped tags show in no page, search, count or declaration", async () => {
    await using vault = await openFilled();
    const worker = limitVault(vault, WORK);
    expect(await idsIn(worker, { search: "word" })).toBe("task plan");
    expect(await idsIn(worker, { limit: 1, offset: 1 })).toBe("plan");
    expect(await idsIn(worker, { limit: 1, cursor: "" })).toBe("task");
    expect(await idsIn(worker, { path: "Diary" })).toBe("");
    expect(await worker.count()).toEqual({ notes: 2, tags: new Map(Object.entries({ chore: 1, pinned: 1, work: 1 })) });
    expect(await worker.declaredTags()).toEqual([{ tag: "chore", parent_names: ["work"] }]);
    const nobody = limitVault(vault, { access: "admin", tags: [] });
    expect([await idsIn(nobody), (await nobody.count()).notes]).toEqual(["", 0]);
  });

  test("a hidden note and its files answer just as they do once deleted", async () => {
    await using vault = await openFilled();
    const worker = limitVault(vault, WORK);
    const [{ path }] = await vault.attachments("secret");
    await expect(worker.attach("plan", { path })).rejects.toMatchObject({ code: "not_found" });
    const outcomes = () =>
      Promise.allSettled([
        worker.get("Diary"),
        worker.update("Diary", { tags: { add: ["work"] }, if_updated_at: "then" }, SCOUT),
        worker.update("Diary", { content_edit: { old_text: "word", new_text: "" } }, SCOUT),
        worker.create({ path: "Diary", tags: ["work"], if_exists: "ignore", if_updated_at: "then" }, SCOUT),
        worker.remove("secret"),
        worker.attachments("secret"),
        worker.files("secret"),
        worker.attachFile("secret", FILE),
        worker.storedFile(path),
        // In a remote vault or a folder the file outlives its note, and is then like one that has just been stored.
        keepsFiles || worker.attach("plan", { path }),
      ]).then((all) => all.map(({ value, reason }) => [value, reason?.code, reason?.message, reason?.details]));
    const hidden = await outcomes();
    expect(await vault.remove("secret")).toBe("secret");
    expect(hidden).toEqual(await outcomes());
  });

  test("an upsert neither returns nor overwrites a hidden note", async () => {
    await using vault = await openFilled();
    const worker = limitVault(vault, WORK);
    const draft = { path: "Diary", content: "x", tags: ["work"] };
    await expectRefusals(vault, "path_conflict", [
      ...["ignore", "update", "replace"].map((if_exists) => () => worker.create({ ...draft, if_exists }, SCOUT)),
      () =>
        worker.createMany(
          [
            { content: "x", tags: ["work"] },
            { ...draft, if_exists: "update" },
          ],
          SCOUT,
        ),
      () => worker.update("Diary", { tags: { add: ["work"] }, if_missing: "create", force: true }, SCOUT),
    ]);
  });

  test("a scoped caller works within its tags, and cannot leave or widen them", async () => {
    await using vault = await openFilled();
    const worker = limitVault(vault, WORK);
    await expectRefusals(vault, "tag_scope_violation", [
      () => worker.create({ content: "x" }, SCOUT),
      () => worker.update("plan", { tags: { remove: ["work"] }, force: true }, SCOUT),
      () => worker.create({ id: "plan", content: "x", if_exists: "replace" }, SCOUT),
      () => worker.declareTag({ tag: "private", parent_names: ["work"] }),
      () => worker.declareTag({ tag: "work", parent_names: ["private"] }),
      () => worker.renameTag("private", "work", SCOUT),
      () => worker.renameTag("chore", "private", SCOUT),
      () => worker.removeTag("private", SCOUT),
    ]);
    expect((await worker.create({ id: "plan", metadata: { a: 1 }, if_exists: "update" }, SCOUT)).metadata).toEqual({
      a: 1,
    });
    expect((await worker.declareTag({ tag: "chore", description: "d" })).parent_names).toEqual(["work"]);
    const { path } = await worker.storeFile(FILE);
    await worker.attach("task", { path });
    expect((await worker.storedFile(path)).noteIds).toEqual(["task"]);
    expect(await worker.remove("task")).toBe("task");
  });

  test("of the #agent/* notes, an agent reads its own alone, unless it has admin", async () => {
    await using vault = await openFilled();
    const scout = limitVault(vault, AGENT);
    expect(await idsIn(scout)).toBe("secret task plan def mine");
    expect(await idsIn(scout, { sort: "desc", limit: 2 })).toBe("mine def");
    expect(await idsIn(scout, { tag: ["agent/definition"] })).toBe("def");
    expect((await scout.count()).notes).toBe(5);
    for (const id of ["rival", "theirs", "alias"]) expect(await scout.get(id)).toBeUndefined();
    const admin = limitVault(vault, { ...AGENT, access: "admin" });
    expect((await admin.update("rival", { content: "x", force: true }, SCOUT)).content).toBe("x");
  });

  test("an agent writes no #agent/* note, tag or path, however it is spelt", async () => {
    await using vault = await openFilled();
    const scout = limitVault(vault, AGENT);
    const tags = ["agent", "#agent/job", " ## AGENT/definition", "x,agent/job", "role", "#persona"];
    const paths = ["channel/scout/1", " /threads/scout/scout.md", "//Agents//x", "Channels/scout/jobs/j"];
    await expectRefusals(vault, "forbidden", [
      ...tags.map((tag) => () => scout.create({ content: "x", tags: [tag] }, SCOUT)),
      ...tags.map((tag) => () => scout.update("plan", { tags: { add: [tag] }, force: true }, SCOUT)),
      ...tags.map((tag) => () => scout.declareTag({ tag: "work", parent_names: [tag] })),
      ...paths.map((path) => () => scout.create({ path }, SCOUT)),
      ...paths.map((id) => () => scout.create({ id, content: "x" }, SCOUT)),
      ...paths.map((path) => () => scout.update("plan", { path, force: true }, SCOUT)),
      ...paths.map((path) => () => scout.update(path, { if_missing: "create" }, SCOUT)),
      () => scout.update("def", { metadata: { filesystem: "full" }, force: true }, SCOUT),
      () => scout.update("mine", { tags: { remove: ["agent/message"] }, force: true }, SCOUT),
      () => scout.createMany([{ id: "def", content: "x", if_exists: "replace" }], SCOUT),
      () => scout.remove("def"),
      () => scout.attachFile("mine", FILE),
      () => scout.declareTag({ tag: "persona", parent_names: [] }),
      () => scout.declareTag({ tag: "#agent/job", description: "x" }),
      () => scout.removeTag("#agent/definition", SCOUT),
      () => scout.removeTag("cast", SCOUT),
      () => scout.renameTag("work", "agent/job", SCOUT),
    ]);
    expect((await scout.create({ path: "Agents-notes/x", tags: ["agents"] }, SCOUT)).tags).toEqual(["agents"]);
  });

  test("an agent that removes a tag leaves it on #agent/* notes", async () => {
    await using vault = await openFilled();
    expect(await limitVault(vault, AGENT).removeTag("pinned", SCOUT)).toBe(1);
    expect(await idsIn(vault, { tag: ["pinned"] })).toBe("def");
  });

  test.each([
    ["update", (worker) => worker.update("plan", { content: "x", force: true }, SCOUT)],
    ["create", (worker) => worker.create({ id: "plan", content: "x", if_exists: "update" }, SCOUT)],
    ["remove", (worker) => worker.remove("plan")],
  ])("%s spares a note that leaves the scope between the check and the write", async (method, write) => {
    await using vault = await openFilled();
    async function overtaken(...input) {
      await vault.update("plan", { tags: { remove: ["work"] }, force: true }, OWNER);
      return vault[method](...input);
    }
    expect(await write(limitVault({ ...vault, [method]: overtaken }, WORK)).catch(() => undefined)).toBeUndefined();
    expect(await vault.get("plan")).toMatchObject({ content: "word plan", tags: ["pinned"] });
  });

  test("forced writes that race within limits all land", async () => {
    await using vault = await openFilled();
    const patch = { append: "x", if_missing: "create", force: true };
    await Promise.all(Array.from({ length: 10 }, () => limitVault(vault, AGENT).update("Log", patch, SCOUT)));
    expect((await vault.get("Log")).content).toBe("x".repeat(10));
  });
}
