import { posix } from "node:path";
import { z } from "zod";
import { type LinkSpan, linkKey, textsOf } from "../../core/link-spans.ts";
import { Attachment, type Note, type StoredFile, type Vault } from "../../core/ports/vault.ts";
import { oneLine } from "../../core/text.ts";
import { cleanPath } from "../input.ts";
import { forText } from "../markdown/long-texts.ts";
import { noSuchNote } from "../missing.ts";
import { createNoteResolver, fileOf, relativeTo, startsRelative } from "./link-text.ts";

const MAX_LINKS = 2000;
const MAX_BACKLINKS = 200;
const EXCERPT_LENGTH = 200;
const FILE_EXTENSION = /\.(?!md$)[a-z][a-z\d]{0,6}$/i;

const LinkedNote = z.object({ id: z.string(), path: z.string().optional() });
const LinkedFile = Attachment.omit({ id: true }).extend({ name: z.string(), size: z.int().optional() });
type LinkedFile = z.infer<typeof LinkedFile>;

export const NoteLinks = z.object({
  links: z.array(
    z.object({
      link: z.string().describe("The target, decoded, without its heading or label."),
      note: LinkedNote.optional(),
      file: LinkedFile.optional(),
      missing: z.string().optional().describe("If it leads nowhere: the path at which a new note would be its target."),
    }),
  ),
  backlinks: z.array(LinkedNote.extend({ excerpt: z.string() })).describe(`At most ${MAX_BACKLINKS}.`),
  files: z.array(LinkedFile).describe("Its attachments."),
});
type NoteLinks = z.infer<typeof NoteLinks>;

/** Where a note's links lead, and which notes link to it, among what `vault` shows. */
export async function showLinks(vault: Vault, ref: string): Promise<NoteLinks> {
  const note = await vault.get(ref);
  if (!note) throw noSuchNote(ref);
  const from = fileOf(note.path);
  const written = new Map([...new Map((await linksOf(note)).map((one) => [one.link, one]))].slice(0, MAX_LINKS));
  const namesakes = await vault.notesNamed([...written.keys(), from]);
  const byFile = new Map(namesakes.map(({ id, path }) => [fileOf(path), { id, path }]));
  const resolve = createNoteResolver([...byFile.keys()]);
  const files = await attachedFiles(vault, note.id);

  async function follow(one: LinkSpan): Promise<NoteLinks["links"][number]> {
    const { link } = one;
    const target = byFile.get(resolve(link, from) ?? "");
    if (target) return { link, note: target };
    const named = files.filter(({ name, path }) => [name, path].map(linkKey).includes(linkKey(link)));
    // An upload has no place, and is known to its own note alone, so no file elsewhere may stand in for it.
    const file = named.find(({ place }) => place === undefined) ?? (await vault.linkedFile(link, from)) ?? named[0];
    return file ? { link, file: describe(file) } : { link, missing: pathFor(one, from) };
  }

  const backlinks: NoteLinks["backlinks"] = [];
  const key = linkKey(from);
  for (const { id } of note.path ? await vault.notesLinkingTo([from]) : []) {
    if (backlinks.length === MAX_BACKLINKS) break;
    const source = id !== note.id && (await vault.get(id));
    if (!source) continue;
    const link = (await linksOf(source)).find(
      ({ link }) => linkKey(link) === key && resolve(link, fileOf(source.path)) === from,
    );
    if (link) backlinks.push({ id, path: source.path, excerpt: lineAt(link.within, link.start) });
  }
  return { links: await Array.fromAsync(written.values(), follow), backlinks, files: files.map(describe) };
}

/** The links in a note's properties and text, each with the text that it stands in. */
async function linksOf(note: Note) {
  const inEach = await Array.fromAsync(textsOf(note), async (within) =>
    (await forText(within)("distinctLinks", within)).map((span) => ({ ...span, within })),
  );
  return inEach.flat();
}

const describe = ({ path, name, mimeType, size }: LinkedFile) => ({ path, name, mimeType, size });

/** A remote vault keeps no names, and takes long to describe a file. */
async function attachedFiles(vault: Vault, id: string): Promise<(LinkedFile & Pick<StoredFile, "place">)[]> {
  return Array.fromAsync(await vault.attachments(id), async ({ path, mimeType }) => ({
    ...{ path, name: posix.basename(path) },
    ...(!vault.isRemote && (await vault.storedFile(path))),
    mimeType,
  }));
}

function pathFor({ link, syntax }: LinkSpan, from: string): string | undefined {
  const isRelative = startsRelative(link) || (syntax !== "wiki" && !link.startsWith("/"));
  const path = cleanPath(isRelative ? relativeTo(from, link) : link);
  return FILE_EXTENSION.test(link) || /(^|\/)\.\.?(\/|$)/.test(path) ? undefined : path;
}

function lineAt(text: string, at: number): string {
  const start = Math.max(text.lastIndexOf("\n", at) + 1, at - EXCERPT_LENGTH / 2);
  return oneLine(text.slice(start, at + 2 * EXCERPT_LENGTH).split("\n")[0] ?? "", EXCERPT_LENGTH);
}
