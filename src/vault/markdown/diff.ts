import type { NoteBody } from "../patch.ts";
import { writeNoteText } from "./note-text.ts";

/** Comparing two long texts that share little takes too long. The diff is then left out. */
const DIFF_TIMEOUT_MS = 150;

/** A unified diff of two states of a note, as their files would be. */
export async function diffOf(version: NoteBody, next: NoteBody | undefined): Promise<string | undefined> {
  const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import("diff");
  const [from, to] = [version, next].map((note) =>
    note ? writeNoteText({ content: note.content, tags: note.tags, metadata: note.metadata }) : "",
  );
  const options = { timeout: DIFF_TIMEOUT_MS, headerOptions: FILE_HEADERS_ONLY };
  return createTwoFilesPatch(version.path ?? "", next?.path ?? "", from ?? "", to ?? "", undefined, undefined, options);
}
