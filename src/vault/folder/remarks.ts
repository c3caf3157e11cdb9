import { isDeepStrictEqual } from "node:util";
import type { Note } from "../../core/ports/vault.ts";
import type { Db, Row } from "../../db/database.ts";
import { annotateNote } from "../embedded/notes.ts";
import type { StoredNote } from "../embedded/rows.ts";
import { mergeFields } from "../patch.ts";
import { fileOfNote, saveFile } from "./file-rows.ts";

/**
 * What Tandem has noted on a note without writing it to the file, such as a definition's status. Each key has the
 * value that was noted, and the one that the file had then. Null stands for none.
 */
export type Remarks = Record<string, { noted: unknown; stated: unknown }>;

type Metadata = Note["metadata"];

export const remarksIn = (row?: Pick<Row<"folder_files">, "remarks_json">): Remarks =>
  JSON.parse(row?.remarks_json ?? "{}");

/** The remarks that still stand, since this side of each has the value that it had. */
function standing(remarks: Remarks, side: "noted" | "stated", metadata: Metadata): Remarks {
  return Object.fromEntries(
    Object.entries(remarks).filter(([key, remark]) => isDeepStrictEqual(metadata[key] ?? null, remark[side])),
  );
}

const valuesOf = (remarks: Remarks, side: "noted" | "stated") =>
  Object.fromEntries(Object.entries(remarks).map(([key, remark]) => [key, remark[side]]));

/** The metadata for the index, of a file that says `stated`. An edit of a key in the file ends the remark on it. */
export function forIndex(stated: Metadata, all: Remarks) {
  const remarks = standing(all, "stated", stated);
  return { remarks, metadata: mergeFields(stated, valuesOf(remarks, "noted")) };
}

/** The metadata for the file, of a note that has `indexed`. A write of a key ends the remark on it. */
export function forFile(indexed: Metadata, all: Remarks) {
  const remarks = standing(all, "noted", indexed);
  return { remarks, metadata: mergeFields(indexed, valuesOf(remarks, "stated")) };
}

/** Notes these values on a note in the index. */
export async function addRemarks(tx: Db, stored: StoredNote, noted: Metadata): Promise<void> {
  const row = await fileOfNote(tx, stored.vault, stored.note.id);
  const { remarks, metadata: stated } = forFile(stored.note.metadata, remarksIn(row));
  for (const [key, value] of Object.entries(noted))
    if (value !== undefined) remarks[key] = { noted: value, stated: stated[key] ?? null };
  await annotateNote(tx, stored, noted);
  if (row) await saveFile(tx, { ...row, remarks_json: JSON.stringify(remarks) });
}
