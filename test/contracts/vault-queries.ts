import { expect, test } from "vitest";
import { OWNER } from "../support/vault.ts";
import { FOLLOWED } from "./vault-notes.ts";

export const idsIn = async (vault, query = {}) => (await vault.query(query)).notes.map(({ id }) => id).join(" ");

/** Gives a function that opens a vault with these notes, by id. */
export const openerWith = (open) => async (notes) => {
  const vault = await open();
  const drafts = Object.entries(notes).map(([id, draft]) => ({ id, content: "text", ...draft }));
  await vault.createMany(drafts, OWNER);
  return vault;
};

export function queriesContract(open, { isRemote }) {
  const openWith = openerWith(open);

  test("a tag stands for its declared descendants, and a slash declares nothing", async () => {
    await using vault = await openWith({
      a: { tags: ["top", "x"] },
      b: { tags: ["leaf"] },
      c: { tags: ["top/sub", "x"] },
    });
    await vault.declareTag({ tag: "#mid", parent_names: ["#top", "leaf"] });
    await vault.declareTag({ tag: "leaf", parent_names: ["mid"] });
    expect(await idsIn(vault, { tag: ["#top"] })).toBe("a b");
    expect(await idsIn(vault, { tag: ["top", "x"] })).toBe("a b c");
    expect(await idsIn(vault, { tag: ["top", "x"], tag_match: "all" })).toBe("a");
    expect(await idsIn(vault, { exclude_tag: ["#top"] })).toBe("c");
  });

  test("metadata filters work on any field", async () => {
    const long = "x".repeat(5000);
    await using vault = await openWith({
      a: { metadata: { n: 9, due: "2027-01-05", on: true, long: `${long}a` } },
      b: { metadata: { n: "10", due: "2027-03-01", long: `${long}b`, odd: "a\0b" } },
      c: { metadata: { odd: "a\x01b" } },
    });
    const cases = [
      [{ n: 10 }, "b"],
      [{ n: "9", on: "true" }, "a"],
      [{ n: { gt: "9" } }, "b"],
      [{ n: { gte: 9, lt: 10 } }, "a"],
      [{ due: { lte: "2027-02" } }, "a"],
      [{ due: { gt: "2027" } }, "a b"],
      [{ n: { ne: 9 } }, "b c"],
      [{ n: { in: [9, 10] } }, "a b"],
      [{ n: { in: [] } }, ""],
      [{ n: { not_in: [9, 10] } }, "c"],
      [{ on: { exists: false } }, "b c"],
      [{ long: `${long}b` }, "b"],
      [{ odd: "a\0b" }, "b"],
      [{ created_at: { gt: "2020-01-01" }, n: { exists: true } }, "a b"],
      [{ updated_at: { lt: "2020-01-01" } }, ""],
    ];
    for (const [metadata, ids] of cases) expect(await idsIn(vault, { metadata }), JSON.stringify(metadata)).toBe(ids);
  });

  test("a path or its start is matched literally", async () => {
    await using vault = await openWith({ a: { path: "P/a_1" }, b: { path: "P/ab😀" }, c: { path: "p/a" } });
    expect(await idsIn(vault, { path_prefix: "P/" })).toBe("a b");
    expect(await idsIn(vault, { path_prefix: "/P/a_" })).toBe("a");
    expect(await idsIn(vault, { path: "p/a.md" })).toBe("c");
  });

  test("search finds words and phrases, takes no text for syntax, and follows edits", async () => {
    await using vault = await openWith({
      a: { content: "The Café is not open, or near" },
      b: { content: "open the cafe\0doors 東京都に住む", path: "Trips/Paris" },
    });
    // A remote vault's own index has whole words of the content alone.
    const beyondWords = isRemote ? {} : { door: "b", paris: "b", 東京: "b" };
    const cases = { "cafe OPEN": "a b", '"open the"': "b", doors: "b", "NOT OR NEAR(": "a", ...beyondWords };
    for (const [search, ids] of Object.entries({ ...cases, '-open* "': "a b", "text:open": "", "*": "" })) {
      expect(await idsIn(vault, { search }), search).toBe(ids);
    }
    await vault.update("a", { content: "shut", force: true }, OWNER);
    await vault.remove("b");
    expect([await idsIn(vault, { search: "open" }), await idsIn(vault, { search: "shut" })]).toEqual(["", "a"]);
  });

  test("pages keep the order of creation, and have content only on request", async () => {
    await using vault = await openWith({ d: { content: "é\n\nb" }, a: {}, c: {}, b: {} });
    await vault.update("a", { content: "later", force: true }, OWNER);
    expect(await idsIn(vault, { offset: 1, limit: 2 })).toBe("a c");
    expect(await idsIn(vault, { sort: "desc", limit: 3 })).toBe("b c a");
    const [listed] = (await vault.query({})).notes;
    expect([listed.content, listed.byteSize, listed.preview]).toEqual([undefined, 5, "é b"]);
    expect((await vault.query({ include_content: true })).notes[0].content).toBe("é\n\nb");
  });

  test("a cursor walks in order of change and picks up later edits", async () => {
    await using vault = await openWith({ a: { tags: ["t"] }, b: {}, c: { tags: ["t"] }, d: { tags: ["t"] } });
    const query = { tag: ["t"], limit: 2, cursor: "" };
    async function next() {
      const { notes, nextCursor } = await vault.query(query);
      query.cursor = nextCursor;
      return notes.map(({ id }) => id).join(" ");
    }
    expect([await next(), await next(), await next()]).toEqual(["a c", "d", ""]);
    await vault.update("a", { append: "!", force: true }, OWNER);
    expect(await next()).toBe("a");
    await expect(vault.query({ ...query, tag: ["u"] })).rejects.toMatchObject({ code: "cursor_query_mismatch" });
    await expect(vault.query({ cursor: "junk" })).rejects.toMatchObject({ code: "cursor_invalid" });
    await expect(vault.query({ ...query, sort: "desc" })).rejects.toMatchObject({ code: "invalid_request" });
  });

  test("a declaration is merged", async () => {
    await using vault = await open();
    await vault.declareTag({ tag: "t", description: "d", fields: { a: {} }, parent_names: ["p"] });
    await vault.declareTag({ tag: "#t", fields: { b: {} } });
    const merged = { tag: "t", description: "d", fields: { a: {}, b: {} }, parent_names: ["p"] };
    expect(await vault.declaredTags()).toEqual([merged]);
  });

  test("renaming or removing a tag changes each of its notes and the hierarchy", async () => {
    await using vault = await openWith({
      a: { tags: [FOLLOWED, "old"] },
      b: { tags: ["child"] },
      c: { tags: [FOLLOWED, "old", "new"] },
    });
    await vault.declareTag({ tag: "old", description: "d" });
    await vault.declareTag({ tag: "child", parent_names: ["old"] });
    const { cursor } = (await vault.changes(undefined, 9)).at(-1);
    expect(await vault.renameTag("#old", "#new", OWNER)).toBe(2);
    expect(await idsIn(vault, { tag: ["new"] })).toBe("a b c");
    expect((await vault.changes(cursor, 9)).map(({ note }) => note.tags)).toEqual([
      [FOLLOWED, "new"],
      [FOLLOWED, "new"],
    ]);
    expect(await vault.declaredTags()).toContainEqual({ tag: "new", description: "d" });

    expect(await vault.removeTag("new", OWNER)).toBe(2);
    expect((await vault.changes(cursor, 9)).map(({ note }) => note.tags)).toEqual([[FOLLOWED], [FOLLOWED]]);
    expect(await vault.declaredTags()).toEqual([{ tag: "child", parent_names: [] }]);
    await expect(vault.removeTag("new", OWNER)).rejects.toMatchObject({ code: "not_found" });
  });
}
