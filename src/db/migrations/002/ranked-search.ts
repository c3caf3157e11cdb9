import { TAGS } from "../../../core/ports/vault.ts";
import type { Db } from "../../database.ts";
import { NAME_FACET, nameKeys } from "../../search-names.ts";
import { index } from "../columns.ts";

/** Indexes the order of last change, and the titles, aliases and tags of the notes that are there. */
export async function addRankedSearch(db: Db): Promise<void> {
  await index(db, "notes", "vault", "updated_at", "seq").execute();
  const messages = db.selectFrom("note_facets").select("note_seq as seq").where("name", "=", "tag");
  const others = db
    .selectFrom("notes")
    .select("seq")
    .except(messages.where("value", "=", TAGS.message));
  for (const { seq } of await others.execute()) {
    const row = await db
      .selectFrom("notes")
      .innerJoin("note_contents", "note_seq", "seq")
      .select(["path", "tags", "metadata", "content"])
      .where("seq", "=", seq)
      .executeTakeFirstOrThrow();
    const [content, tags, metadata] = [row.content, row.tags, row.metadata].map((json) => JSON.parse(json));
    const facets = nameKeys({ path: row.path ?? undefined, content, tags, metadata }).map((value) => ({
      note_seq: seq,
      name: NAME_FACET,
      value,
    }));
    if (facets.length > 0) await db.insertInto("note_facets").values(facets).execute();
  }
}
