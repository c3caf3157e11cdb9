import { TandemError } from "../core/errors.ts";

/** A note that is hidden from a caller gives this same error, so that the two cannot be told apart. */
export function noSuchNote(ref: string): TandemError {
  return new TandemError("not_found", `There is no note with the id or path ${quote(ref)}. Find it with a query.`);
}

export function noSuchFile(path: string): TandemError {
  return new TandemError("not_found", `There is no stored file ${quote(path)}. Use the path that its upload gave.`);
}

export function noSuchTag(tag: string): TandemError {
  return new TandemError("not_found", `There is no tag ${quote(tag)}. List the tags to see their names.`);
}

function quote(text: string): string {
  return JSON.stringify(text.slice(0, 200));
}
