import { createHash } from "node:crypto";
import { TandemError } from "../../core/errors.ts";
import type { NoteQuery } from "../../core/ports/vault.ts";

/** A place in the order of change, tied to the filters that it was reached under. */
export function encodeCursor(tick: number, query: NoteQuery): string {
  return `${tick.toString(36)}.${fingerprint(query)}`;
}

export function decodeCursor(query: NoteQuery): number {
  if (query.sort === "desc" || query.offset) {
    throw new TandemError("invalid_request", 'A "cursor" walks forward in order of change. Drop "sort" and "offset".');
  }
  if (!query.cursor) return 0;
  const [, tick, filters] = /^([0-9a-z]{1,10})\.([0-9a-f]{12})$/.exec(query.cursor) ?? [];
  if (!tick) {
    throw new TandemError("cursor_invalid", '"cursor" is not a next_cursor of this vault. Begin with an empty one.');
  }
  if (filters !== fingerprint(query)) {
    throw new TandemError("cursor_query_mismatch", '"cursor" belongs to other filters. Begin with an empty one.');
  }
  return Number.parseInt(tick, 36);
}

function fingerprint({ tag, tag_match, exclude_tag, path, path_prefix, search, metadata = {} }: NoteQuery): string {
  const fields = Object.entries(metadata).map((field) => JSON.stringify(field));
  const filters = [tag?.toSorted(), tag_match, exclude_tag?.toSorted(), path, path_prefix, search, fields.sort()];
  return createHash("sha256").update(JSON.stringify(filters)).digest("hex").slice(0, 12);
}
