import { openFile } from "./file.ts";

const PAGES_AT_ONCE = 200;
/** The daemon's queries wait meanwhile. */
const MERGE_MS = 150;

/** Merges the index of long notes for a moment, and notes when none of that work is left. It runs in a worker thread. */
export function mergeSlices(file: string): void {
  using database = openFile(file);
  database.pragma("synchronous = FULL");
  database.pragma("secure_delete = ON");
  const merge = database.prepare(
    `insert into note_search_slices (note_search_slices, rank) values ('merge', ${PAGES_AT_ONCE})`,
  );
  const changes = database.prepare<[], number>("select total_changes()").pluck();
  database
    .transaction(() => {
      for (const end = performance.now() + MERGE_MS; performance.now() < end; ) {
        const before = Number(changes.get());
        merge.run();
        // The command itself counts as one change.
        if (Number(changes.get()) - before < 2) return void database.exec("delete from note_search_merge_due");
      }
    })
    .immediate();
}
