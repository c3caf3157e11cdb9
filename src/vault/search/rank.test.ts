import { expect, test } from "vitest";
import { corpus, questions } from "../../../test/bench/search/corpus.ts";
import { SOAK } from "../../../test/support/soak.ts";
import { OWNER, openVault } from "../../../test/support/vault.ts";
import { only } from "../../core/audience.ts";
import { addRankedSearch } from "../../db/migrations/002/ranked-search.ts";
import { NAME_FACET } from "../../db/search-names.ts";
import { MAX } from "../capacity.ts";
import { LISTED } from "./rank.ts";

const ranked = async (vault, search, view?, more = {}) =>
  (await vault.query({ search, sort: "relevance", ...more }, view)).notes.map(({ path, passage }) => path ?? passage);

test("SQLite and PostgreSQL give the same order", async () => {
  await using sqlite = await openVault("sqlite");
  await using postgres = await openVault("postgres");

  for (const vault of [sqlite, postgres]) await vault.createMany(corpus().slice(0, SOAK ? undefined : 100), OWNER);
  for (const { text } of questions().filter((_, index) => SOAK || index % 12 === 0)) {
    for (const [search, prefix] of [
      [text, false],
      [text.slice(0, -3), true],
    ]) {
      const expected = await ranked(sqlite, search, undefined, { prefix });
      expect(expected, search).not.toEqual([]);
      expect(await ranked(postgres, search, undefined, { prefix }), search).toEqual(expected);
    }
  }
});

test("more notes than a list holds neither hide an older one nor change the order for those who cannot see them", async () => {
  await using vault = await openVault();
  const writer = { kind: "agent", agent: "scout", creator: "scout-id", audience: "ada" };
  const own = ["a boiler", "a valve", "the valve again", "the valve of the boiler"];
  await vault.createMany(
    own.map((content) => ({ content, tags: ["mine"] })),
    writer,
  );
  await vault.create({ path: "Boiler", content: "old" }, OWNER);
  const views = [{ audiences: only("ada") }, { creator: "scout-id" }, { tags: ["mine"] }];
  const seen = () => Promise.all(views.map((view) => ranked(vault, "boiler valve", view)));
  const before = await seen();
  expect(before[0].slice(0, 2)).toEqual(["the valve of the boiler", "a boiler"]);

  for (let count = 0; count <= LISTED; count += MAX.batch / 2)
    await vault.createMany(Array(MAX.batch / 2).fill({ content: "# Boiler boiler" }), OWNER);
  expect(await seen()).toEqual(before);
  expect((await ranked(vault, "boiler"))[0]).toBe("Boiler");
  expect((await ranked(vault, "boiler valve"))[0]).toBe("the valve of the boiler");
});

test("the upgrade indexes the names of stored notes", async () => {
  await using vault = await openVault();
  await vault.createMany([{ path: "Boiler", metadata: { aliases: ["Furnace"] } }, { content: "text" }], OWNER);
  await vault.db.deleteFrom("note_facets").where("name", "=", NAME_FACET).execute();
  await vault.db.schema.dropIndex("notes_by_vault_updated_at_seq").execute();
  expect(await ranked(vault, "furnace")).toEqual([]);
  await addRankedSearch(vault.db);
  expect(await ranked(vault, "furnace")).toEqual(["Boiler"]);
});
