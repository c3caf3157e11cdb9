import { TandemError } from "../core/errors.ts";
import { firstThatFit } from "../core/pages.ts";

const MIB = 2 ** 20;

/** The most that a vault takes. docs/limits.md lists these. */
export const MAX = {
  contentBytes: 16 * MIB,
  metadataBytes: MIB / 4,
  metadataKeys: 256,
  metadataDepth: 32,
  tagsPerNote: 100,
  /** Of a tag, an id or a metadata key. */
  nameLength: 256,
  pathLength: 512,
  batch: 500,
  requestBytes: 32 * MIB,
  fileBytes: 100 * MIB,
  pageNotes: 10_000,
  pageBytes: 64 * MIB,
  offset: 100_000,
  /** Of tags in one query, and of fields. */
  filters: 20,
  filterValues: 100,
  searchLength: 1000,
  /** Of a ranked search. The time to find a phrase grows with its length. */
  quotedWords: 64,
  declaredTags: 1000,
  declarationBytes: MIB / 64,
  /** Notes that one rename or removal of a tag changes. The database does nothing else meanwhile. */
  retagged: 10_000,
} as const;

/** Refuses an `amount` past its `limit`. `what` is the plural of the thing counted. */
export function requireAtMost(limit: number, amount: number, what: string, fix: string): void {
  if (amount > limit) refuseOver(limit, what, fix);
}

export function refuseOver(limit: number, what: string, fix: string): never {
  throw new TandemError("too_large", `The limit is ${limit} ${what}, and this is more. ${fix}`);
}

export function requireFileFits(size: number): void {
  requireAtMost(MAX.fileBytes, size, "bytes in a file", "Send a smaller one.");
}

/** A page is cut only for a caller who has said how much it takes. Any other would take a short page for the last. */
export function fitPage<Item>(notes: Item[], bytesOf: (note: Item) => number, { maxBytes }: { maxBytes?: number }) {
  if (maxBytes !== undefined) return firstThatFit(notes, bytesOf, maxBytes);
  const bytes = notes.reduce((sum, note) => sum + bytesOf(note), 0);
  requireAtMost(
    MAX.pageBytes,
    bytes,
    "bytes in a page",
    'Lower "limit", page with "cursor", or leave out "include_content".',
  );
  return notes;
}
