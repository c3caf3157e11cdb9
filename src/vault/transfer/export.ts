import { create, WriteEntry } from "tar";
import type { Audiences } from "../../core/audience.ts";
import { includes, OWNER } from "../../core/audience.ts";
import { TAGS } from "../../core/ports/vault.ts";
import type { EmbeddedVault } from "../embedded/vault.ts";
import type { ImportRules } from "./import-rules.ts";
import { MANIFEST, type Manifest } from "./manifest.ts";
import { createNamer } from "./names.ts";
import { writeNoteFile } from "./note-file.ts";

export interface ExportScope {
  audiences: Audiences;
  /** Further entries for the same archive. */
  beside?: AsyncIterable<WriteEntry>;
}

/** The vault as an archive of one folder. Each note is read only when the archive's reader gets to it. */
export function exportArchive(
  vault: EmbeddedVault,
  importRules: ImportRules,
  { audiences, beside }: ExportScope,
): ReadableStream<Uint8Array> {
  return create({ gzip: { level: 1 }, jobs: beside && 1 }, [
    entriesOf(vault, importRules, audiences),
    ...(beside ? [beside] : []),
  ]);
}

async function* entriesOf(
  vault: EmbeddedVault,
  importRules: ImportRules,
  audiences: Audiences,
): AsyncIterable<WriteEntry> {
  const fileFor = createNamer();
  const files = new Map<string, Manifest["files"][number]>();

  /** Nothing for a file that is already there, or was deleted meanwhile. */
  async function* storedFile(path: string): AsyncIterable<WriteEntry> {
    const stored = files.has(path) ? undefined : await vault.storedFile(path);
    if (!stored) return;
    const { name, mimeType, size } = stored;
    const [extension = ""] = /\.\w{1,12}$/.exec(name) ?? [];
    const file = fileFor(["attachments"], name.slice(0, name.length - extension.length), extension);
    files.set(path, { file, path, name, mimeType, attachments: [] });
    yield new WriteEntry({ ...header(file), size }, stored.chunks());
  }

  let previous = { createdAt: "", order: 0 };
  for await (const { note, foreign, creator, audience, attachments } of vault.records.notes(audiences)) {
    for (const { path, id, mimeType } of attachments) {
      yield* storedFile(path);
      files.get(path)?.attachments.push({ noteId: note.id, id, mimeType });
    }
    const folders = note.path?.split("/") ?? ["Untitled", note.id];
    const file = fileFor(folders.slice(0, -1), folders.at(-1) ?? "", ".md");
    const order = note.createdAt === previous.createdAt ? previous.order + 1 : 0;
    previous = { createdAt: note.createdAt, order };
    const hasForeignWords = foreign.content || foreign.metadata.length > 0;
    const exported = {
      ...note,
      order,
      foreign,
      creator,
      audience,
      granted: hasForeignWords && note.tags.includes(TAGS.definition) ? await importRules.granted(note.id) : undefined,
      attachments: attachments.flatMap(({ path }) => files.get(path)?.file ?? []),
    };
    yield new WriteEntry(header(file, new Date(note.updatedAt)), writeNoteFile(exported, file));
  }
  for (const path of await vault.records.looseFiles(audiences)) yield* storedFile(path);

  const manifest: Manifest = {
    format: 1,
    tags: includes(audiences, OWNER) ? await vault.declaredTags() : [],
    files: [...files.values()],
  };
  yield new WriteEntry(header(MANIFEST), `${JSON.stringify(manifest, null, 2)}\n`);
}

const header = (file: string, mtime = new Date()) => ({ path: `tandem-vault/${file}`, mode: 0o600, mtime });
