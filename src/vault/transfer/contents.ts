import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import mime from "mime";
import { TandemError } from "../../core/errors.ts";
import { parseJsonFile } from "../../core/parse.ts";
import { newFilePath } from "../embedded/files.ts";
import type { FileRecord, NoteRecord } from "../embedded/records.ts";
import { createLinkResolver, linksInText, tagsInText } from "../markdown/links.ts";
import { MANIFEST, Manifest } from "./manifest.ts";
import { type NoteFile, readNoteFile } from "./note-file.ts";
import type { Spool, SpooledFile } from "./spool.ts";

export type Contents = Awaited<ReturnType<typeof readContents>>;

export interface FoundNote extends NoteRecord, Pick<NoteFile, "order" | "granted"> {
  /** The attachments that it lists and the folder lacks. */
  missing: string[];
}

/** Tells a folder's notes from its other files, and reads each note together with the files that belong to it. */
export async function readContents({ files }: Spool) {
  const manifest = await readManifest(files.get(MANIFEST));
  const listed = new Map(manifest?.files.map((entry) => [entry.file, entry]));
  const notes = new Map<string, SpooledFile>();
  const others = new Map<string, FileRecord>();
  for (const [file, spooled] of files) {
    if (spooled.refusal || file === MANIFEST) continue;
    if (/\.md$/i.test(file) && !listed.has(file)) notes.set(file, spooled);
    else others.set(file, { ...spooled, ...(listed.get(file) ?? guess(posix.basename(file))) });
  }
  const resolve = createLinkResolver([...others.keys()]);
  const unlinked = new Set(others.keys());

  return {
    notes,
    tags: manifest?.tags ?? [],
    /** The files that no note read so far has. One that was like that in the exported vault comes with its record. */
    unlinked: () =>
      Array.from(unlinked, (file) => ({
        file,
        record: listed.get(file)?.attachments.length === 0 ? others.get(file) : undefined,
      })),

    async read(file: string, { read, modified }: SpooledFile): Promise<FoundNote> {
      const { attachments: named, id, createdAt, updatedAt, tags, ...note } = readNoteFile(await read(), file);
      const isExported = id !== undefined;
      const links = isExported ? named : [...named, ...linksInText(note.content)];
      const attachments = [...new Set(links.flatMap((link) => resolve(link, file) ?? []))].flatMap((found) => {
        unlinked.delete(found);
        const stored = others.get(found);
        const known = listed.get(found)?.attachments.find(({ noteId }) => noteId === id);
        return stored ? { file: stored, id: known?.id ?? randomUUID(), mimeType: known?.mimeType } : [];
      });
      return {
        ...note,
        id,
        attachments,
        tags: isExported ? tags : [...new Set([...tags, ...tagsInText(note.content)])],
        createdAt: createdAt ?? modified.toISOString(),
        updatedAt: updatedAt ?? modified.toISOString(),
        missing: named.filter((link) => !resolve(link, file)),
      };
    },
  };
}

function guess(name: string) {
  return { name, path: newFilePath(name), mimeType: mime.getType(name) ?? "" };
}

async function readManifest(file: SpooledFile | undefined) {
  if (!file) return undefined;
  try {
    if (file.refusal) throw new TandemError("invalid_request", file.refusal);
    return parseJsonFile(Manifest, await file.read());
  } catch (error) {
    if (!(error instanceof TandemError)) throw error;
    const fix = "Nothing was imported. Without that file, all but the tags' declarations can be.";
    throw new TandemError(error.code, `${MANIFEST} cannot be read: ${error.message} ${fix}`);
  }
}
