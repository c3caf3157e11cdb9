import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { OWNER } from "../support/vault.ts";

/** A remote vault's feed has only the notes that Tandem follows. */
export const FOLLOWED = "agent/job";

export function notesContract(open, { isRemote, keepsFiles = isRemote }) {
  test("a note is found by its id and by any spelling of its path", async () => {
    await using vault = await open();
    const note = await vault.create({ id: "m1", content: "hi", path: "/A//b.md", tags: ["#x", "x", " y "] }, OWNER);
    expect(note).toMatchObject({ id: "m1", path: "A/b", tags: ["x", "y"], metadata: {} });
    for (const ref of ["m1", "A/b", "/A/b.md"]) expect(await vault.get(ref)).toEqual(note);
    for (const ref of ["", "A", "a\0b"]) expect(await vault.get(ref)).toBeUndefined();
  });

  test("any text comes back as it went in", async () => {
    await using vault = await open();
    const odd = "\uFEFFnul\0 half\uD800 😀 '\"\\ \r\n";
    const draft = { content: odd + "word ".repeat(2 ** 20), metadata: { odd, list: [1, { a: null }], constructor: 1 } };
    const { id } = await vault.create(draft, OWNER);
    const { content, metadata } = await vault.get(id);
    expect(content === draft.content).toBe(true);
    expect(JSON.stringify(metadata)).toBe(JSON.stringify(draft.metadata));
  });

  test("a taken path or id is refused, also when one poses as the other", async () => {
    await using vault = await open();
    await vault.createMany([{ id: "one", path: "P" }, { path: "Q" }], OWNER);
    const codeOf = (draft) => vault.create({ content: "x", ...draft }, OWNER).catch((error) => error.code);
    expect(await codeOf({ id: "one", path: "P.md" })).toBe("path_conflict");
    expect(await codeOf({ path: "one" })).toBe("path_conflict");
    expect(await codeOf({ id: "one" })).toBe("conflict");
    expect(await codeOf({ id: "P" })).toBe("conflict");
    await expect(vault.update("Q", { path: "P", force: true }, OWNER)).rejects.toMatchObject({ code: "path_conflict" });
  });

  test("a patch merges metadata, changes tags and moves the note", async () => {
    await using vault = await open();
    await vault.create({ path: "P", content: "text", tags: ["a", "b"], metadata: { x: 1, y: 2 } }, OWNER);
    const patch = { path: "Q", metadata: { y: null, z: 3 }, tags: { add: ["#c"], remove: ["#a"] }, force: true };
    const note = await vault.update("P", patch, OWNER);
    expect([note.content, note.tags, note.metadata]).toEqual(["text", ["b", "c"], { x: 1, z: 3 }]);
    expect([await vault.get("P"), await vault.get("Q")]).toEqual([undefined, note]);
  });

  test("content can be added to, and edited in one place", async () => {
    await using vault = await open();
    await vault.create({ path: "P", content: "aaa" }, OWNER);
    const edit = (patch) => vault.update("P", { ...patch, force: true }, OWNER);
    await edit({ prepend: "<", append: ">" });
    await expect(edit({ content_edit: { old_text: "aa", new_text: "" } })).rejects.toThrow("more than once");
    await expect(edit({ content_edit: { old_text: "z", new_text: "" } })).rejects.toThrow("not in the note");
    await expect(edit({ content: "x", append: "y" })).rejects.toThrow("only one of");
    expect((await edit({ content_edit: { old_text: "a>", new_text: "$&" } })).content).toBe("<aa$&");
  });

  test("of writers who saw the same note, one wins, force or not", async () => {
    await using vault = await open();
    const { updatedAt } = await vault.create({ path: "P" }, OWNER);
    await expect(vault.update("P", { content: "x" }, OWNER)).rejects.toMatchObject({ code: "precondition_required" });
    const write = (content) => vault.update("P", { content, if_updated_at: updatedAt, force: true }, OWNER);
    const results = await Promise.allSettled(["a", "b", "c"].map(write));
    expect(results.map(({ reason }) => reason?.code ?? "won").sort()).toEqual(["conflict", "conflict", "won"]);
    await expect(vault.remove("P", { if_updated_at: updatedAt })).rejects.toMatchObject({ code: "conflict" });
  });

  test("if_missing creates the note once", async () => {
    await using vault = await open();
    const patch = { append: "x", tags: { add: ["t"] }, force: true };
    await expect(vault.update("Log", patch, OWNER)).rejects.toMatchObject({ code: "not_found" });
    await Promise.all([1, 2].map(() => vault.update("Log", { ...patch, if_missing: "create" }, OWNER)));
    expect(await vault.get("Log")).toMatchObject({ path: "Log", content: "xx", tags: ["t"] });
  });

  test.each([
    ["ignore", ["old", ["a"], { x: 1 }]],
    ["update", ["old", ["a", "b"], { x: 1, y: 2 }]],
    ["replace", ["", ["b"], { y: 2 }]],
  ])("if_exists: %s", async (if_exists, expected) => {
    await using vault = await open();
    const { id } = await vault.create({ path: "P", content: "old", tags: ["a"], metadata: { x: 1 } }, OWNER);
    await vault.create({ path: "P", tags: ["b"], metadata: { y: 2 }, if_exists }, OWNER);
    const { content, tags, metadata } = await vault.get(id);
    expect([content, tags, metadata]).toEqual(expected);
  });

  test("a batch with one bad note stores nothing", async () => {
    await using vault = await open();
    const failure = { code: "empty_note", details: { item_index: 1 } };
    await expect(vault.createMany([{ path: "P" }, { content: " " }], OWNER)).rejects.toMatchObject(failure);
    expect(await vault.get("P")).toBeUndefined();
  });

  test("a file comes back whole, and stays while a note has it", async () => {
    await using vault = await open();
    await vault.createMany([{ path: "P" }, { path: "Q" }], OWNER);
    const bytes = randomBytes(2.5 * 2 ** 20);
    await vault.attachFile("P", { name: "résumé.pdf", mimeType: "application/pdf", bytes });
    await vault.attachFile("P", { name: "empty.png", mimeType: "image/png", bytes: new Uint8Array() });
    const [file, empty] = await vault.files("P");
    // A remote vault gives a file a name of its own. Neither it nor a folder deletes one with its note.
    const name = isRemote ? expect.stringMatching(/\.pdf$/) : "résumé.pdf";
    expect(file).toMatchObject({ name, mimeType: "application/pdf", size: bytes.length });
    expect([bytes.equals(await file.read()), (await empty.read()).length]).toEqual([true, 0]);

    const [shared, own] = await vault.attachments("P");
    await vault.attach("Q", shared);
    await vault.remove("P");
    const holders = async ({ path }) => (await vault.storedFile(path))?.noteIds;
    const unheld = keepsFiles ? [] : undefined;
    expect((await vault.storedFile(shared.path)).size).toBe(file.size);
    expect([await holders(shared), await holders(own)]).toEqual([[await vault.remove("Q")], unheld]);
    expect(await holders(shared)).toEqual(unheld);
  });

  test("the feed gives each changed note once, deletions too, and resumes from a cursor", async () => {
    await using vault = await open();
    await vault.createMany(
      ["a", "b", "c"].map((id) => ({ id, content: id, tags: [FOLLOWED] })),
      OWNER,
    );
    expect([await vault.remove("b"), await vault.remove("b")]).toEqual(["b", undefined]);
    await vault.update("a", { content: "new", force: true }, OWNER);
    const first = await vault.changes(undefined, 2);
    const rest = await vault.changes(first[1].cursor, 2);
    const seen = [...first, ...rest].map(({ id, note }) => `${id}: ${note?.content ?? "gone"}`);
    expect(seen).toEqual(["c: c", "b: gone", "a: new"]);
    expect(await vault.changes(rest[0].cursor, 2)).toEqual([]);
  });

  test("an annotation can be read and queried, but is no change", async () => {
    await using vault = await open();
    const note = await vault.create({ content: "x", tags: [FOLLOWED] }, OWNER);
    const [{ cursor }] = await vault.changes(undefined, 1);
    await vault.annotate(note.id, { status: "enabled" });
    await vault.annotate("gone", { status: "enabled" });
    const updatedAt = isRemote ? expect.any(String) : note.updatedAt;
    expect(await vault.get(note.id)).toEqual({ ...note, updatedAt, metadata: { status: "enabled" } });
    expect((await vault.query({ metadata: { status: "enabled" } })).notes).toHaveLength(1);
    expect(await vault.changes(cursor, 1)).toEqual([]);
  });
}
