import type { Note } from "../../core/ports/vault.ts";
import type { NoteBody } from "../patch.ts";
import { readNoteFile, writeNoteFile } from "../transfer/note-file.ts";
import { tagsInText } from "./links.ts";

/** How a note's file was written, so that it can be written that way again. */
export interface NoteSource {
  /** Its path in its folder. */
  file: string;
}

/** What a Markdown file says. Its `tags` are those of its front matter and of its text. */
export interface ReadNote extends Pick<Note, "content" | "tags" | "metadata"> {
  id?: string;
  source: NoteSource;
}

/** Throws a `TandemError` that names the cause if the file is not UTF-8, or its front matter is broken. */
export function readNoteText(bytes: Uint8Array, file: string): ReadNote {
  const { id, content, tags, metadata } = readNoteFile(bytes, file);
  return { id, content, metadata, tags: [...new Set([...tags, ...tagsInText(content)])], source: { file } };
}

/** The text of a note's file. With a `source`, it differs from that file only where the note does. */
export function writeNoteText(note: NoteBody & { id?: string }, source?: NoteSource): string {
  return writeNoteFile({ ...note, order: 0, attachments: [] }, source?.file ?? `${note.path}.md`);
}
