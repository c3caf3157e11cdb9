import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { OWNER, openVault } from "../../../test/support/vault.ts";
import { transact } from "../../db/database.ts";
import { openSqlite } from "../../db/sqlite/open.ts";
import { MAX } from "../capacity.ts";
import { createNote } from "./notes.ts";
import { createEmbeddedVault } from "./vault.ts";

test("updatedAt rises while the clock stands still, also across a deletion", async () => {
  await using vault = await openVault();
  vi.setSystemTime("2027-01-01T00:00:00Z");
  onTestFinished(() => vi.useRealTimers());
  const created = await vault.create({ id: "a", content: "x" }, OWNER);
  const updated = await vault.update("a", { force: true }, OWNER);
  await vault.remove("a");
  const again = await vault.create({ id: "a", content: "x" }, OWNER);
  expect([created, updated, again].map(({ updatedAt }) => updatedAt.slice(-4))).toEqual(["000Z", "001Z", "002Z"]);
});

test("a watcher hears of committed changes alone, until it stops", async () => {
  await using vault = await openVault();
  const listener = vi.fn();
  const stop = vault.watch(listener);
  const { id } = await vault.create({ path: "P" }, OWNER);
  await expect(vault.create({ path: "P" }, OWNER)).rejects.toThrow("taken");
  await vault.annotate(id, { status: "ok" });
  stop();
  await vault.remove(id);
  expect(listener).toHaveBeenCalledOnce();
});

test("a cursor of the feed outlives the process", async () => {
  await using vault = await openVault("sqlite");
  await vault.create({ id: "a", content: "x" }, OWNER);
  const [{ cursor }] = await vault.changes(undefined, 9);
  await vault.remove("a");
  await vault.db.destroy();
  await using db = await openSqlite(vault.file);
  expect(await createEmbeddedVault({ db }).changes(cursor, 9)).toMatchObject([{ id: "a", note: undefined }]);
});

test.for(["sqlite", "postgres"])(
  "on %s a long note is indexed after its write, and a search waits for that",
  async (kind) => {
    await using vault = await openVault(kind);
    // The first slice ends within the phrase, and the second begins within "boundary".
    const content = `alpha ${"filler ".repeat(4679)}one boundary two ${"filler ".repeat(20_000)}running foxes`;
    const unindexed = () => vault.db.selectFrom("unindexed_notes").select("id").execute();
    const found = async (search, more = {}) =>
      (await vault.query({ search, ...more })).notes.map(({ id }) => id).join();
    // As if its node had died just after the commit.
    await transact(vault.db, (tx) => createNote(tx, "default", { id: "long", content }, OWNER));
    expect(await found("alpha", { tag: ["other"] })).toBe("");
    expect(await unindexed()).toHaveLength(1);
    const searches = ['alpha "run fox"', '"one boundary two"', '"fox run"', "ndary", "dary", "alpha omega"];
    expect(await Promise.all(searches.map((search) => found(search)))).toEqual(["long", "long", "", "", "", ""]);
    expect(await found("foxe", { sort: "relevance", prefix: true })).toBe("long");

    await vault.update("long", { content: content.replace("foxes", "omega"), force: true }, OWNER);
    await expect.poll(unindexed).toEqual([]);
    expect([await found("fox"), await found("alpha omega")]).toEqual(["", "long"]);
    await vault.update("long", { content: "short", force: true }, OWNER);
    expect([await found("omega"), await found("short")]).toEqual(["", "long"]);
  },
);

test("a page ends by size only for a caller that is told where it goes on", async () => {
  await using vault = await openVault();
  for (const id of ["a", "b", "c"]) await vault.create({ id, content: "x".repeat(100) }, OWNER);
  const page = async (query) => {
    const { notes, ...next } = await vault.query({ include_content: true, ...query });
    return { ids: notes.map(({ id }) => id).join(""), ...next };
  };
  expect(await page({ maxBytes: 250 })).toEqual({ ids: "ab", nextOffset: 2 });
  expect(await page({ maxBytes: 1, offset: 2 })).toEqual({ ids: "c" });
  const { ids, nextCursor } = await page({ maxBytes: 1, cursor: "" });
  expect([ids, (await page({ cursor: nextCursor })).ids]).toEqual(["a", "bc"]);
});

test("what is past a limit is refused, and the note stays as it was", async () => {
  await using vault = await openVault();
  const many = (count) => Array.from({ length: count }, (_, index) => `k${index}`);
  const note = await vault.create({ content: "x", tags: many(MAX.tagsPerNote) }, OWNER);
  for (const patch of [
    { append: "é".repeat(MAX.contentBytes / 2) },
    { tags: { add: ["one-more"] } },
    { metadata: { big: "x".repeat(MAX.metadataBytes) } },
    { metadata: Object.fromEntries(many(MAX.metadataKeys + 1).map((key) => [key, 1])) },
  ]) {
    await expect(vault.update(note.id, { ...patch, force: true }, OWNER)).rejects.toMatchObject({ code: "too_large" });
  }
  const batch = many(MAX.batch + 1).map((path) => ({ path }));
  await expect(vault.createMany(batch, OWNER)).rejects.toMatchObject({ code: "too_large" });
  expect((await vault.query({ include_content: true })).notes).toEqual([{ ...note, byteSize: 1, preview: "x" }]);
});

test("large notes come through the feed a few at a time, and a page of too many is refused", async () => {
  await using vault = await openVault();
  const content = " ".repeat(MAX.contentBytes - 2);
  for (const path of "abcde") await vault.create({ path, content }, OWNER);
  const first = await vault.changes(undefined, 50);
  expect([first.length, (await vault.changes(first.at(-1).cursor, 50)).length]).toEqual([1, 1]);
  await expect(vault.query({ include_content: true })).rejects.toMatchObject({ code: "too_large" });
  expect((await vault.query({ include_content: true, cursor: "" })).notes).toHaveLength(4);
});

test("whichever index leads a query, the page is the one that a plain scan gives", async () => {
  await using vault = await openVault();
  const notes = Array.from({ length: 1500 }, (_, n) => ({
    id: `n${n}`,
    path: `${n % 3 ? "Wide" : n % 90 ? "Mid" : "Thin"}/${n}`,
    content: `all ${n % 2 ? "odd" : "even"} ${n % 97 ? "" : "rare"}`,
    tags: [n < 700 ? "early" : "late", `t${n % 5}`],
    metadata: { channel: n % 11 ? "busy" : "quiet" },
  }));
  for (let at = 0; at < notes.length; at += MAX.batch) await vault.createMany(notes.slice(at, at + MAX.batch), OWNER);
  const queries = fc.record({
    tag: fc.subarray(["early", "late", "t1", "t2"]),
    tag_match: fc.constantFrom("any", "all"),
    path_prefix: fc.constantFrom("", "Wide/", "Thin/"),
    search: fc.constantFrom("", "all", "odd", "rare"),
    metadata: fc.constantFrom({}, { channel: "busy" }, { channel: "quiet" }),
    sort: fc.constantFrom("asc", "desc"),
    offset: fc.nat(20),
  });
  const agrees = fc.asyncProperty(queries, async (query) => {
    const { tag, tag_match, path_prefix, search, metadata, sort, offset } = query;
    const passing = notes
      .filter(({ tags }) => !tag.length || tag[tag_match === "all" ? "every" : "some"]((one) => tags.includes(one)))
      .filter(({ path, content }) => path.startsWith(path_prefix) && content.includes(search))
      .filter((note) => !metadata.channel || note.metadata.channel === metadata.channel);
    const page = (sort === "asc" ? passing : passing.reverse()).slice(offset, offset + 50);
    expect((await vault.query(query)).notes.map(({ id }) => id)).toEqual(page.map(({ id }) => id));
  });
  await fc.assert(agrees, { seed: 1, numRuns: 150 });
});
