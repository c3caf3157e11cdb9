import { create, WriteEntry } from "tar";
import { type Audiences, FIRST_OWNER, includes } from "../../core/audience.ts";
import { AWAITS_OWNER, MIRRORS, TAGS } from "../../core/ports/vault.ts";
import type { EmbeddedVault } from "../embedded/vault.ts";
import { forText } from "../markdown/long-texts.ts";
import { type NoteSource, parseNoteText } from "../markdown/note-text.ts";
import { mergeFields } from "../patch.ts";
import { isAgentTag, isRemark } from "../tags.ts";
import type { ImportRules } from "./import-rules.ts";
import { MANIFEST, type Manifest } from "./manifest.ts";
import { createNamer, splitExtension } from "./names.ts";
import { factsOf, type NoteFile, pathOf, writeNoteFile } from "./note-file.ts";

export interface ExportScope {
  audiences: Audiences;
  /** For a file system that takes `a.md` and `A.md` for one file. */
  foldCase?: boolean;
  /** Further entries for the same archive. */
  beside?: AsyncIterable<WriteEntry>;
}

/** The vault as an archive of one folder. Each note is read only when the archive's reader gets to it. */
export function exportArchive(
  vault: EmbeddedVault,
  importRules: ImportRules,
  { beside, ...scope }: ExportScope,
): ReadableStream<Uint8Array> {
  return create({ gzip: { level: 1 }, jobs: beside && 1 }, [
    entriesOf(vault, importRules, scope),
    ...(beside ? [beside] : []),
  ]);
}

async function* entriesOf(
  vault: EmbeddedVault,
  importRules: ImportRules,
  { audiences, foldCase }: ExportScope,
): AsyncIterable<WriteEntry> {
  const { fileFor, reserve, placeFor } = createNamer({ foldCase });
  placeFor(MANIFEST);
  for await (const { path, source } of vault.records.sources(audiences)) {
    if (pathOf(source.file) === path) reserve(source.file);
  }
  for (const { place } of await vault.records.files.placed(audiences)) reserve(place);
  const notes: Manifest["notes"] = [];
  const files = new Map<string, Manifest["files"][number]>();

  /** Nothing for a file that is already there, or was deleted meanwhile. */
  async function* storedFile(path: string): AsyncIterable<WriteEntry> {
    const stored = files.has(path) ? undefined : await vault.storedFile(path);
    if (!stored) return;
    const { name, mimeType, size, place, audience } = stored;
    const file = place ? placeFor(place) : fileFor(["attachments"], ...splitExtension(name));
    const origin = { ...(place && { isPlaced: true }), ...(audience !== FIRST_OWNER && { audience }) };
    files.set(path, { file, path, name, mimeType, ...origin, attachments: [] });
    yield new WriteEntry({ ...header(file), size }, stored.chunks());
  }

  let previous = { createdAt: "", order: 0 };
  for await (const { note, foreign, creator, audience, source, attachments } of vault.records.notes(audiences)) {
    for (const { path, id, mimeType } of attachments) {
      yield* storedFile(path);
      files.get(path)?.attachments.push({ noteId: note.id, id, mimeType });
    }
    const folders = note.path?.split("/") ?? ["Untitled", note.id];
    const file =
      source && pathOf(source.file) === note.path
        ? placeFor(source.file)
        : fileFor(folders.slice(0, -1), folders.at(-1) ?? "", ".md");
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
    const written = source && (await asWritten(exported, source));
    if (written) notes.push({ file, ...factsOf(exported, file), ...written.beside });
    yield new WriteEntry(header(file, new Date(note.updatedAt)), written?.text ?? writeNoteFile(exported, file));
  }
  for (const { path } of await vault.records.files.loose(audiences)) yield* storedFile(path);

  const manifest: Manifest = {
    format: 2,
    tags: includes(audiences, FIRST_OWNER) ? await vault.declaredTags() : [],
    files: [...files.values()],
    notes,
  };
  yield new WriteEntry(header(MANIFEST), `${JSON.stringify(manifest, null, 2)}\n`);
}

/** A note in the form of the file that it came from, and what the manifest must say for it to come back the same. */
async function asWritten({ content, tags, metadata }: NoteFile, source: NoteSource) {
  const typed = parseNoteText(Buffer.from(source.head ?? "")).metadata;
  const own = Object.keys({ ...typed, ...metadata }).filter(
    (key) => isRemark(key, tags) || ([AWAITS_OWNER, MIRRORS].includes(key) && tags.some(isAgentTag)),
  );
  const ownIn = (fields: NoteFile["metadata"]) => Object.fromEntries(own.map((key) => [key, fields[key] ?? null]));
  const untagged = [...new Set(await forText(content)("tagsInText", content)).difference(new Set(tags))];
  // In this vault a note keeps a tag that its text has lost, so the front matter takes it over.
  const style = { ...source, textTags: [] };
  return {
    text: await forText(content)(
      "writeNoteText",
      { content, tags, metadata: mergeFields(metadata, ownIn(typed)) },
      style,
    ),
    beside: { ...(own.length > 0 && { remarks: ownIn(metadata) }), ...(untagged.length > 0 && { untagged }) },
  };
}

const header = (file: string, mtime = new Date()) => ({ path: `tandem-vault/${file}`, mode: 0o600, mtime });
