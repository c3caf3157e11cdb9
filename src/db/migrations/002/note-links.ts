import { linkFacets } from "../../../core/link-spans.ts";
import type { Db } from "../../database.ts";

const NOTES_PER_READ = 50;

/** Indexes the names and the links of the stored notes, apart from those of messages. */
export async function indexNoteLinks(db: Db): Promise<void> {
  const notes = db
    .selectFrom("notes")
    .innerJoin("note_contents", "note_seq", "seq")
    .select(["seq", "path", "content", "metadata"])
    .where("tags", "not like", '%"agent/message"%')
    .orderBy("seq")
    .limit(NOTES_PER_READ);
  for (let after: number | undefined = 0; after !== undefined; ) {
    const page: Awaited<ReturnType<typeof notes.execute>> = await notes.where("seq", ">", after).execute();
    for (const { seq, path, content, metadata } of page) {
      const facets = linkFacets({ path, content: JSON.parse(content), metadata: JSON.parse(metadata) });
      const rows = facets.map((facet) => ({ note_seq: seq, ...facet }));
      if (rows.length > 0) await db.insertInto("note_facets").values(rows).execute();
    }
    after = page.at(-1)?.seq;
  }
}
