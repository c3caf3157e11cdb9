import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import mime from "mime";
import { TandemError } from "../../core/errors.ts";
import { parseJsonFile } from "../../core/parse.ts";
import { newFilePath } from "../embedded/files.ts";
import type { FileRecord, NoteRecord } from "../embedded/records.ts";
import { isAgentTag } from "../tags.ts";
import { MANIFEST, Manifest } from "./manifest.ts";
import { foldName } from "./names.ts";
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

// What Obsidian finds in a note's text, and Tandem's vault keeps beside it: tags, and the files that it links to.

const CODE = /^(?<fence>```|~~~)[\s\S]*?(^\k<fence>|$(?![\s\S]))|`[^`\n]+`/gm;
const TAG = /(?<=^|\s)#([\p{L}\p{M}\d_/-]{1,200})/gu;
const LINK = /\[\[(?<wiki>[^[\]|#\n]+)[^[\]\n]{0,500}\]\]|\]\((?:<(?<angled>[^<>\n]+)>|(?<bare>[^\s()#]+))/g;

/** A note that only speaks of `#agent/definition` must not become one, so those tags count in front matter alone. */
function tagsInText(content: string): string[] {
  const found = Array.from(content.replace(CODE, "").matchAll(TAG), ([, tag = ""]) => tag);
  return found.filter((tag) => /\D/.test(tag) && !isAgentTag(tag));
}

function linksInText(content: string): string[] {
  return Array.from(content.replace(CODE, "").matchAll(LINK), ({ groups = {} }) =>
    // In a table, the bar before a link's label has a backslash.
    groups.wiki ? groups.wiki.replace(/\\$/, "").trim() : percentDecode(groups.angled ?? groups.bare ?? ""),
  );
}

/** Finds what a link means: a path from the top or from the note, or else the end of a path. Case matters least. */
function createLinkResolver(files: string[]): (link: string, from: string) => string | undefined {
  const shortestFirst = files.toSorted((one, other) => one.length - other.length);
  const byName = Map.groupBy(shortestFirst, (file) => foldName(posix.basename(file)));

  return (link, from) => {
    const candidates = byName.get(foldName(posix.basename(link))) ?? [];
    const paths = [link.replace(/^\//, ""), posix.join(posix.dirname(from), link)];
    return (
      paths.find((path) => candidates.includes(path)) ??
      candidates.find((file) => paths.some((path) => foldName(file) === foldName(path))) ??
      candidates.find((file) => foldName(file).endsWith(foldName(`/${link}`)))
    );
  };
}
