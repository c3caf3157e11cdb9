import { createHash } from "node:crypto";
import { LINK_FACETS } from "../../core/link-spans.ts";
import type { Db } from "../../db/database.ts";
import { NAME_FACET, nameKeys } from "../../db/search-names.ts";
import type { NoteBody } from "../patch.ts";
import { isAgentTag } from "../tags.ts";

export const TAG = "tag";
/** Marks a note with no `#agent/*` tag, so that an agent's query need not wade through others' messages. */
export const ORDINARY = { name: "ordinary", value: "" };

const INDEXED_LENGTH = 300;
const DECIMAL = /^-?\d+(\.\d+)?(e[+-]?\d{1,2})?$/;

export function fieldFacet(key: string): string {
  return `.${key}`;
}

/** Text that fits an index: a value's start, which keeps its order, and a digest if that is not all of it. */
export function facetValue(value: unknown): string {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const start = text.slice(0, INDEXED_LENGTH).toWellFormed().replaceAll("\0", "\x01");
  return start === text ? text : start + createHash("sha256").update(text, "utf16le").digest("base64url");
}

/** Numbers are often written as strings, and "10" should still be more than "9". */
export function facetNumber(value: unknown): number | null {
  if (typeof value === "number") return value;
  return typeof value === "string" && value.length < 32 && DECIMAL.test(value) ? Number(value) : null;
}

export async function addFacets(db: Db, notes: { seq: number; body: NoteBody }[]): Promise<void> {
  const rows = notes.flatMap(({ seq, body }) => facetsOf(body).map((facet) => ({ note_seq: seq, ...facet })));
  await db.insertInto("note_facets").values(rows).execute();
}

function facetsOf(body: NoteBody) {
  const { tags, metadata } = body;
  return [
    ...(tags.some(isAgentTag) ? [] : [ORDINARY]),
    ...tags.map((value) => ({ name: TAG, value })),
    ...nameKeys(body).map((value) => ({ name: NAME_FACET, value })),
    ...Object.entries(metadata).map(([key, value]) => ({
      name: fieldFacet(key),
      value: facetValue(value),
      number: facetNumber(value),
    })),
  ];
}

export async function replaceFacets(db: Db, noteSeq: number, body: NoteBody): Promise<void> {
  const kept = Object.values(LINK_FACETS);
  await db.deleteFrom("note_facets").where("note_seq", "=", noteSeq).where("name", "not in", kept).execute();
  await addFacets(db, [{ seq: noteSeq, body }]);
}
