import { z } from "zod";
import type { ListedNote, Note } from "../../core/ports/vault.ts";
import { oneLine } from "../../core/text.ts";
import { MAX, requireAtMost } from "../capacity.ts";
import { cleanPath, isRef, metadata } from "../input.ts";
import { mergeFields } from "../patch.ts";
import { bareTag } from "../tags.ts";
import { type Call, ifThere, type Wire } from "./wire.ts";

const PAGE = 500;
const PREVIEW_LENGTH = 120;

// These are lenient, because one odd note must not make a whole list unreadable.

const time = z.string().transform((text) => new Date(text).toJSON() ?? new Date(0).toJSON());

export const RemoteAttachment = z
  .object({ id: z.string(), path: z.string(), mimeType: z.string().nullish(), mime_type: z.string().nullish() })
  .transform(({ id, path, ...type }) => ({
    id,
    path,
    mimeType: type.mimeType ?? type.mime_type ?? "application/octet-stream",
  }));

const Head = z.object({
  id: z.string(),
  path: z.string().nullish(),
  tags: z.array(z.string()).nullish(),
  metadata: metadata.catch({}),
  createdAt: time,
  /** As the vault spells it, since it goes back as `if_updated_at`. */
  updatedAt: z.string().nullish(),
});

/** An old vault keeps a tag's `#`, and a removed key as null. */
function tidy({ id, path, tags, metadata, createdAt, updatedAt }: z.output<typeof Head>): Omit<Note, "content"> {
  return {
    id,
    ...(path && { path }),
    tags: [...new Set(tags?.map(bareTag))],
    metadata: mergeFields(metadata),
    createdAt,
    updatedAt: updatedAt ?? createdAt,
  };
}

export const RemoteNote = Head.extend({ content: z.string() }).transform(
  (note): Note => ({ ...tidy(note), content: note.content }),
);

const Page = z.array(
  Head.extend({
    byteSize: z.number(),
    preview: z.string().catch(""),
    attachments: z.array(RemoteAttachment).optional(),
  }).transform(({ byteSize, preview, attachments, ...head }) => ({
    ...tidy(head),
    byteSize,
    preview: oneLine(preview, PREVIEW_LENGTH),
    ...(attachments && { attachments }),
  })),
);

export function listed(note: Note): ListedNote {
  return { ...note, byteSize: Buffer.byteLength(note.content), preview: oneLine(note.content, PREVIEW_LENGTH) };
}

export const notePath = (id: string) => `/notes/${encodeURIComponent(id)}`;

/** Whether this can stand in a URL as a note's id or path. `..` would name another route. */
export const isAddressable = (ref: string) => isRef(ref) && !/^\.{0,2}$/.test(ref);

/** Both spellings of each tag, as a list for a query. */
export const spellings = (tags: string[]) => tags.flatMap((tag) => [tag, `#${tag}`]);

export async function getNote(wire: Wire, ref: string): Promise<Note | undefined> {
  for (const spelling of [...new Set([ref, cleanPath(ref)])].filter(isAddressable)) {
    const note = await ifThere(wire.json("GET", notePath(spelling), RemoteNote, { mayBeMissing: true }));
    if (note) return note;
  }
  return undefined;
}

/** Nothing if `id` is only some note's path. */
export async function getById(wire: Wire, id: string): Promise<Note | undefined> {
  const note = await getNote(wire, id);
  return note?.id === id ? note : undefined;
}

export function listPage(wire: Wire, tags: string[] | undefined, query: Call["query"]) {
  const tagged = tags && { tag: spellings(tags).join(","), tag_match: "any" };
  return wire.json("GET", "/notes", Page, { query: { ...tagged, ...query } });
}

/** The notes that carry one of `tags` and pass `query`, without content, a page at a time. Each comes once. */
export async function* listPages(wire: Wire, tags: string[] | undefined, query: Call["query"] = {}, firstPage = PAGE) {
  const seen = new Set<string>();
  for (let offset = 0, limit = firstPage; ; offset += limit, limit = PAGE) {
    requireAtMost(MAX.offset, offset, "notes to look through in a remote vault", "Narrow the query by tag or path.");
    const page = await listPage(wire, tags, { ...query, limit, offset });
    yield page.filter(({ id }) => !seen.has(id) && seen.add(id));
    if (page.length < limit) return;
  }
}

export async function listAll(...query: Parameters<typeof listPages>) {
  return (await Array.fromAsync(listPages(...query))).flat();
}
