import { ignoring } from "../../core/errors.ts";
import {
  type Note,
  type NoteDraft,
  type NotePatch,
  TAGS,
  type Vault,
  type Writer,
  writingFor,
} from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import { attach, untrashFile } from "../embedded/files.ts";
import { createNote, reviseNote } from "../embedded/notes.ts";
import { loadNote, requireRef, resolveRef, saveSource } from "../embedded/rows.ts";
import type { StoredVault } from "../embedded/vault.ts";
import { BLANK, draftAsPatch, mergeFields, type NoteBody, requireUnchanged } from "../patch.ts";
import { isRemark } from "../tags.ts";
import type { Version } from "./versions.ts";

/** Makes a note what it was in an earlier version, with no check of limits. That is a write like any other. */
export function putBack(vault: Vault, version: Version, seenAt: string | undefined, writer: Writer): Promise<Note> {
  // Restoring must not turn what someone else wrote into the owner's word.
  const isForeign = version.foreign.content || version.foreign.metadata.length > 0;
  const signed: Writer =
    isForeign && writer.kind === "owner" ? { ...writer, kind: "other", isRestoredByOwner: true } : writer;
  return isStored(vault)
    ? vault.change((tx) => putInStore(tx, vault.name, version, seenAt, signed))
    : putInRemote(vault, version, seenAt, signed);
}

const isStored = (vault: Vault): vault is StoredVault => "change" in vault;

/** What replaces a note with an earlier version. Tandem's remarks on it stay as they are now. */
export function patchTo(version: Version, current: NoteBody): NotePatch {
  const { content, path = "", tags } = version;
  // Of a thread's note only the text is the owner's. The rest may name an agent as it was called before.
  if (tags.includes(TAGS.thread) && current.tags.includes(TAGS.thread)) return { content };
  const patch = draftAsPatch({ content, tags, metadata: version.metadata, if_exists: "replace" }, current);
  const metadata = Object.fromEntries(Object.entries(patch.metadata ?? {}).filter(([key]) => !isRemark(key, tags)));
  return { ...patch, path, metadata };
}

/** A deleted note comes back beside any note that has taken its path. */
async function draftOf(version: Version, isTaken: (path: string) => Promise<unknown>): Promise<NoteDraft> {
  let { path } = version;
  for (let count = 1; path !== undefined && (await isTaken(path)); count++)
    path = `${version.path} (restored${count > 1 ? ` ${count}` : ""})`;
  const { id, content, tags } = version;
  return { id, content, path, tags, metadata: mergeFields({}, patchTo(version, BLANK).metadata) };
}

async function putInStore(
  tx: Db,
  vault: string,
  version: Version,
  seenAt: string | undefined,
  writer: Writer,
): Promise<Note> {
  const { id, creator = null, createdAt, attachments = [], edit } = version;
  const current = seenAt === undefined ? undefined : await loadNote(tx, await requireRef(tx, vault, id));
  if (current) {
    requireUnchanged(current.note, seenAt);
    await reviseNote(tx, current, patchTo(version, current.note), writer);
  } else {
    await createNote(
      tx,
      vault,
      await draftOf(version, (path) => resolveRef(tx, vault, path)),
      writingFor(edit.audience, writer),
    );
  }
  const seq = await requireRef(tx, vault, id);
  if (!current) await tx.updateTable("notes").set({ creator, created_at: createdAt }).where("seq", "=", seq).execute();
  await saveSource(tx, seq, version.source);
  for (const file of attachments) {
    await untrashFile(tx, file.path);
    await attach(tx, { vault, seq }, file.path, file.mimeType, file.id).catch(ignoring("not_found"));
  }
  return (await loadNote(tx, seq)).note;
}

async function putInRemote(vault: Vault, version: Version, seenAt: string | undefined, writer: Writer): Promise<Note> {
  const current = await vault.get(version.id);
  if (current) {
    const patch = patchTo(version, current);
    return vault.update(current.id, { ...patch, path: patch.path || undefined, if_updated_at: seenAt }, writer);
  }
  const note = await vault.create(await draftOf(version, (path) => vault.get(path)), writer);
  for (const file of version.attachments ?? []) await vault.attach(note.id, file).catch(ignoring("not_found"));
  return note;
}
