import { ignoring } from "../core/errors.ts";
import type { Attachment, NoteDraft, NotePatch, NoteQuery, Vault, Writer } from "../core/ports/vault.ts";
import { keepingLinks } from "./links/rename.ts";
import { noSuchNote, noSuchTag } from "./missing.ts";
import { bareTag } from "./tags.ts";

// What a vault answers, in the shapes that its REST routes and its MCP tools share.

export async function showNote(vault: Vault, ref: string, withAttachments = false) {
  const note = await vault.get(ref);
  if (!note) throw noSuchNote(ref);
  return withAttachments ? { ...note, attachments: await attachmentsOf(vault, note.id) } : note;
}

export async function listNotes(vault: Vault, query: NoteQuery, withAttachments = false) {
  const { notes, next_cursor } = await pageOfNotes(vault, query, withAttachments);
  return next_cursor === undefined ? notes : { notes, next_cursor };
}

export async function pageOfNotes(vault: Vault, query: NoteQuery, withAttachments = false) {
  const page = await vault.query(query);
  const notes = [];
  for (const { byteSize, preview, ...note } of page.notes) {
    notes.push({
      ...note,
      ...(note.content === undefined && { byteSize, preview }),
      ...(withAttachments && { attachments: await attachmentsOf(vault, note.id) }),
    });
  }
  return { notes, next_cursor: page.nextCursor, next_offset: page.nextOffset };
}

export function createNotes(vault: Vault, { notes, ...draft }: NoteDraft & { notes?: NoteDraft[] }, writer: Writer) {
  const drafts = notes?.map((note) => ({ if_exists: draft.if_exists, ...note }));
  if (drafts) return vault.createMany(drafts, writer);
  const write = () => vault.create(draft, writer);
  return draft.if_exists && draft.id && draft.path ? keepingLinks(vault, draft.id, writer, write) : write();
}

export function updateNote(vault: Vault, ref: string, patch: NotePatch, writer: Writer) {
  const write = () => vault.update(ref, patch, writer);
  return patch.path ? keepingLinks(vault, ref, writer, write) : write();
}

export async function deleteNote(vault: Vault, ref: string, writer: Writer) {
  const id = await vault.remove(ref, { writer });
  if (id === undefined) throw noSuchNote(ref);
  return { deleted: true as const, id };
}

/** Every tag that is in use or declared, by name. */
export async function listTags(vault: Vault) {
  const { tags: counts } = await vault.count();
  const declared = new Map((await vault.declaredTags()).map(({ tag, ...declaration }) => [tag, declaration]));
  const names = [...new Set([...counts.keys(), ...declared.keys()])].sort();
  return names.map((name) => ({ name, count: counts.get(name) ?? 0, ...declared.get(name) }));
}

export async function showTag(vault: Vault, tag: string) {
  const found = (await listTags(vault)).find(({ name }) => name === bareTag(tag));
  if (!found) throw noSuchTag(tag);
  return found;
}

export async function deleteTag(vault: Vault, tag: string, writer: Writer) {
  return { deleted: true as const, tag: bareTag(tag), notes_untagged: await vault.removeTag(tag, writer) };
}

/** A note that has gone since it was listed has none. */
async function attachmentsOf(vault: Vault, id: string): Promise<Attachment[]> {
  return (await vault.attachments(id).catch(ignoring("not_found"))) ?? [];
}
