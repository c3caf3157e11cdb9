import { TandemError } from "../core/errors.ts";
import type { Note, NoteDraft, NotePatch } from "../core/ports/vault.ts";
import { MAX, requireAtMost } from "./capacity.ts";

/** What a write decides. The store adds the id and the times. */
export type NoteBody = Pick<Note, "content" | "path" | "tags" | "metadata">;

export const BLANK: Readonly<NoteBody> = { content: "", tags: [], metadata: {} };

export function applyPatch(note: NoteBody, patch: NotePatch): NoteBody {
  const { add = [], remove = [] } = patch.tags ?? {};
  return {
    content: patchContent(note.content, patch),
    path: (patch.path ?? note.path) || undefined,
    tags: [...new Set([...note.tags, ...add])].filter((tag) => !remove.includes(tag)),
    metadata: mergeFields(note.metadata, patch.metadata),
  };
}

/** A `null` removes its key. */
export function mergeFields(fields: Note["metadata"], changes: Note["metadata"] = {}): Note["metadata"] {
  const stated = Object.entries(changes).filter(([, value]) => value !== undefined);
  const merged = new Map([...Object.entries(fields), ...stated]);
  return Object.fromEntries([...merged].filter(([, value]) => value !== null));
}

/** Where a draft with `if_exists` looks for a note in its place, in order. */
export function refsOfDraft({ id, path, if_exists }: NoteDraft): string[] {
  return if_exists ? [id, path].filter((ref) => ref !== undefined) : [];
}

/** What a draft does to the note that is in its place, which for a new note is `BLANK`. */
export function draftAsPatch({ content, path, tags, metadata, if_exists }: NoteDraft, existing: NoteBody): NotePatch {
  if (if_exists !== "replace") return { content, path, metadata, tags: { add: tags } };
  const cleared = Object.fromEntries(Object.keys(existing.metadata).map((key) => [key, null]));
  return {
    content: content ?? "",
    path,
    metadata: { ...cleared, ...metadata },
    tags: { add: tags, remove: existing.tags.filter((tag) => !tags?.includes(tag)) },
  };
}

/** The note that a patch with `if_missing` creates. */
export function patchAsDraft(ref: string, patch: NotePatch): NoteDraft {
  return applyPatch(BLANK, { ...patch, path: patch.path ?? ref });
}

/** Refuses a patch whose writer has not seen the note as it is, and does not say `force`. */
export function requirePrecondition(note: Note, { if_updated_at, force }: NotePatch): void {
  if (if_updated_at !== undefined) requireUnchanged(note, if_updated_at);
  else if (!force) {
    throw new TandemError(
      "precondition_required",
      'Changing a note needs "if_updated_at", set to the updatedAt that you last saw, or "force": true.',
      { error_type: "precondition_required", note_id: note.id, path: note.path },
    );
  }
}

export function requireUnchanged(note: Note, seenAt: string | undefined): void {
  if (seenAt === undefined || seenAt === note.updatedAt) return;
  throw new TandemError("conflict", `Note ${note.id} has changed since you read it. Read it again, then retry.`, {
    error_type: "conflict",
    current_updated_at: note.updatedAt,
    your_updated_at: seenAt,
    expected_updated_at: seenAt,
    note_id: note.id,
    path: note.path,
  });
}

export function requireFit({ content, tags, metadata }: NoteBody, patch: NotePatch): void {
  requireAtMost(MAX.contentBytes, Buffer.byteLength(content), "bytes of content", "Split the note, or attach a file.");
  requireAtMost(MAX.tagsPerNote, tags.length, "tags on a note", "Remove some.");
  // Tandem's own remarks may take a full note past these, which must not bar other edits.
  if (!patch.metadata) return;
  const fix = "Move some of it into the content.";
  requireAtMost(MAX.metadataKeys, Object.keys(metadata).length, "metadata keys", fix);
  requireAtMost(MAX.metadataBytes, Buffer.byteLength(JSON.stringify(metadata)), "bytes of metadata", fix);
}

export function requireNotEmpty({ content, path }: NoteDraft): void {
  if (content?.trim() || path) return;
  throw new TandemError("empty_note", 'A note needs "content" or a "path".', { error_type: "empty_note" });
}

export function idTaken(id: string): TandemError {
  const details = { error_type: "conflict", note_id: id };
  return new TandemError("conflict", `The id "${id}" is taken. Choose another, or set "if_exists".`, details);
}

export function pathTaken(path: string): TandemError {
  const details = { error_type: "path_conflict", path };
  return new TandemError("path_conflict", `The path "${path}" is taken. Choose another, or update that note.`, details);
}

function patchContent(current: string, { content, content_edit, append = "", prepend = "" }: NotePatch): string {
  if (!content_edit) return prepend + (content ?? current) + append;
  const { old_text, new_text } = content_edit;
  const at = current.indexOf(old_text);
  if (at < 0 || current.includes(old_text, at + 1)) {
    const problem = at < 0 ? "is not in the note. Copy it exactly" : "occurs more than once. Give more of the text";
    throw new TandemError("invalid_request", `"content_edit.old_text" ${problem}.`);
  }
  return current.slice(0, at) + new_text + current.slice(at + old_text.length);
}
