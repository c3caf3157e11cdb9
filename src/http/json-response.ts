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

/** The JSON of an answer, in which each item of a list at the top or in a field is one piece. */
function* piecesOf(value: unknown, isTop = true): Generator<string> {
  if (Array.isArray(value)) {
    yield "[";
    for (const [index, item] of value.entries()) yield (index > 0 ? "," : "") + (JSON.stringify(item) ?? "null");
    yield "]";
  } else if (isTop && value?.constructor === Object) {
    yield "{";
    const fields = Object.entries(value).filter(([, inner]) => inner !== undefined);
    for (const [index, [key, inner]] of fields.entries()) {
      yield `${index > 0 ? "," : ""}${JSON.stringify(key)}:`;
      yield* piecesOf(inner, false);
    }
    yield "}";
  } else yield JSON.stringify(value);
}
