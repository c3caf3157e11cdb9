import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import mime from "mime";
import { TandemError } from "../../core/errors.ts";
import { parseJsonFile } from "../../core/parse.ts";
import type { FileRecord } from "../embedded/file-records.ts";
import { newFilePath } from "../embedded/files.ts";
import type { NoteRecord } from "../embedded/records.ts";
import { createLinkResolver } from "../markdown/links.ts";
import { forText } from "../markdown/long-texts.ts";
import { isExport, parseNoteText } from "../markdown/note-text.ts";
import { mergeFields } from "../patch.ts";
import { MANIFEST, Manifest } from "./manifest.ts";
import { type NoteFile, readNoteFile, writeNoteFile } from "./note-file.ts";
import type { Spool, SpooledFile } from "./spool.ts";

export type Contents = Awaited<ReturnType<typeof readContents>>;

export interface FoundNote extends NoteRecord, Pick<NoteFile, "order" | "granted"> {
  /** The attachments that it lists and the folder lacks. */
  missing: string[];
}

/**
 * Tells a folder's notes from its other files, and reads each note together with the files that belong to it.
 * `pathAt` gives the `path` of the vault's file at a place.
 */
export async function readContents({ files }: Spool, pathAt: (place: string, audience?: string) => string | undefined) {
  const manifest = await readManifest(files.get(MANIFEST));
  const listedAs = byFile(manifest?.files);
  const factsOf = byFile(manifest?.notes);

  function asFile(file: string, spooled: SpooledFile): FileRecord {
    const listed = listedAs(file);
    const name = posix.basename(file);
    const { path, ...known } = listed ?? { name, path: newFilePath(name), mimeType: mime.getType(name) ?? "" };
    if (listed && !listed.isPlaced) return { ...spooled, ...listed, isAttachment: listed.attachments.length > 0 };
    return { ...spooled, ...known, place: file, path: pathAt(file, listed?.audience) ?? path };
  }

  const notes = new Map<string, SpooledFile>();
  const others = new Map<string, FileRecord>();
  for (const [file, spooled] of files) {
    if (spooled.refusal || file === MANIFEST) continue;
    const listed = listedAs(file);
    // One that was kept as a plain file may have been mended since.
    const mayBeNote = !listed || (listed.isPlaced && listed.attachments.length === 0 && !listed.audience);
    if (/\.md$/i.test(file) && mayBeNote) notes.set(file, spooled);
    else others.set(file, asFile(file, spooled));
  }
  const resolve = createLinkResolver([...others.keys()]);

  return {
    notes,
    others,
    tags: manifest?.tags ?? [],

    /** A note's file as a plain one. Nothing if it may be someone else's, since a plain file would be the owner's. */
    async asPlainFile(file: string, spooled: SpooledFile): Promise<FileRecord | undefined> {
      const isPrivate = factsOf(file)?.["tandem-audience"] || (await spooled.read()).includes("\ntandem-audience:");
      return isPrivate ? undefined : asFile(file, spooled);
    },

    async read(file: string, { read, modified }: SpooledFile): Promise<FoundNote> {
      const bytes = await read();
      const parsed = parseNoteText(bytes);
      const facts = factsOf(file);
      const found = readNoteFile(parsed, file, facts);
      const { attachments: named, id, createdAt, updatedAt, tags, ...note } = found;
      const isExported = !facts && isExport(parsed.properties);
      const inText = isExported
        ? []
        : (await forText(bytes)("tagsInText", note.content)).filter((tag) => !facts?.untagged?.includes(tag));

      const resolveNamed = (link: string) => resolve(link, file) ?? resolve(link.split("|")[0] ?? "", file);
      // An export says which of its own files a note has. Links count for those that were added to it.
      const linked = [...(await forText(bytes)("targetsOf", note))]
        .flatMap((link) => resolve(link, file) ?? [])
        .filter((other) => !(facts || isExported) || !listedAs(other));
      const attached = new Set([...named.flatMap((link) => resolveNamed(link) ?? []), ...linked]);
      return {
        ...note,
        id,
        metadata: mergeFields(note.metadata, facts?.remarks),
        source:
          isExported && bytes.equals(Buffer.from(writeNoteFile(found, file))) ? undefined : { file, ...parsed.style },
        attachments: [...attached].flatMap((other) => {
          const stored = others.get(other);
          const known = listedAs(other)?.attachments.find(({ noteId }) => noteId === id);
          return stored ? { file: stored, id: known?.id ?? randomUUID(), mimeType: known?.mimeType } : [];
        }),
        tags: [...new Set([...tags, ...inText])],
        createdAt: createdAt ?? modified.toISOString(),
        updatedAt: updatedAt ?? modified.toISOString(),
        missing: named.filter((link) => !resolveNamed(link)),
      };
    },
  };
}

/** Looks up an entry by its file's name, in which macOS may have spelt the accents otherwise. */
function byFile<Entry extends { file: string }>(entries: Entry[] = []): (file: string) => Entry | undefined {
  const exact = new Map(entries.map((entry) => [entry.file, entry]));
  const composed = new Map(entries.map((entry) => [entry.file.normalize("NFC"), entry]));
  return (file) => exact.get(file) ?? composed.get(file.normalize("NFC"));
}

async function readManifest(file: SpooledFile | undefined) {
  if (!file) return undefined;
  try {
    if (file.refusal) throw new TandemError("invalid_request", file.refusal);
    return parseJsonFile(Manifest, await file.read());
  } catch (error) {
    if (!(error instanceof TandemError)) throw error;
    const fix =
      "Nothing was imported. Without that file the notes can be, but those that came from a folder lose their ids, their times and whose they are, and tags their declarations.";
    throw new TandemError(error.code, `${MANIFEST} cannot be read: ${error.message} ${fix}`);
  }
}
