import { createTimeSlicer } from "../core/time-slices.ts";

const CHUNK_LENGTH = 2 ** 20;

/** As `Response.json`, but a long list is written out a few items at a time, so that it stalls nothing. */
export async function jsonResponse(answer: unknown, status: number): Promise<Response> {
  const giveWay = createTimeSlicer();
  const chunks: Buffer[] = [];
  let text = "";
  for (const piece of piecesOf(answer)) {
    text += piece;
    if (text.length < CHUNK_LENGTH) continue;
    await giveWay();
    chunks.push(Buffer.from(text));
    text = "";
    await giveWay();
  }
  const headers = new Headers({ "content-type": "application/json" });
  if (chunks.length === 0) return new Response(text, { status, headers });
  chunks.push(Buffer.from(text));
  headers.set("content-length", String(chunks.reduce((sum, { length }) => sum + length, 0)));
  return new Response(ReadableStream.from(chunks), { status, headers });
}

/** The JSON of an answer. A list or an object comes apart if it is near the top, or holds a long text. */
function* piecesOf(value: unknown, depth = 0): Generator<string> {
  if (Array.isArray(value) && depth <= 1) {
    yield "[";
    for (const [index, item] of value.entries()) {
      if (index > 0) yield ",";
      yield* piecesOf(item ?? null, 2);
    }
    yield "]";
  } else if (value?.constructor === Object && (depth === 0 || Object.values(value).some(isLong))) {
    yield "{";
    const fields = Object.entries(value).filter(([, inner]) => inner !== undefined);
    for (const [index, [key, inner]] of fields.entries()) {
      yield `${index > 0 ? "," : ""}${JSON.stringify(key)}:`;
      yield* piecesOf(inner, depth + 1);
    }
    yield "}";
  } else yield JSON.stringify(value);
}

const isLong = (value: unknown) => typeof value === "string" && value.length > CHUNK_LENGTH;
