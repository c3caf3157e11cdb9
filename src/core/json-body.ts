import { TandemError } from "./errors.ts";
import { parseAnyJson, requireShallow } from "./parse.ts";
import { decodeText } from "./text.ts";
import { createTimeSlicer } from "./time-slices.ts";

/** A size alone is no bound: 32 MB of `{},` parse into most of a gigabyte. */
const MAX_VALUES = 100_000;
const STEP_BYTES = 2 ** 20;
const SUBJECT = "The request body";

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, OPEN_OBJECT] = Buffer.from('"\\,[{');

/** Parses a request's body, which may be large. An empty one reads as `{}`, and one with too many values is refused unread. */
export async function parseJsonBody(bytes: Uint8Array, maxValues = MAX_VALUES): Promise<unknown> {
  const giveWay = createTimeSlicer();
  const count = { values: 0, at: 0, isQuoted: false };
  while (bytes.length > maxValues && count.at < bytes.length) {
    await giveWay();
    countValues(bytes, count);
    if (count.values <= maxValues) continue;
    const limit = maxValues.toLocaleString("en");
    throw new TandemError("too_large", `${SUBJECT} has over ${limit} JSON values. Send less at a time.`);
  }
  const text = decodeText(bytes, SUBJECT);
  await giveWay();
  const value = text.trim() === "" ? {} : parseAnyJson(text, SUBJECT);
  await giveWay();
  requireShallow(value);
  await giveWay();
  return value;
}

/** Counts on for one step. Each value but the outermost follows a bracket, a brace or a comma. */
function countValues(json: Uint8Array, count: { values: number; at: number; isQuoted: boolean }): void {
  let { values, at, isQuoted } = count;
  for (const end = Math.min(at + STEP_BYTES, json.length); at < end; at++) {
    const byte = json[at];
    if (byte === QUOTE) isQuoted = !isQuoted;
    else if (isQuoted) at += byte === BACKSLASH ? 1 : 0;
    else if (byte === COMMA || byte === OPEN_ARRAY || byte === OPEN_OBJECT) values++;
  }
  Object.assign(count, { values, at, isQuoted });
}
