import { TandemError } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import type { ImportLine, ImportProgress } from "../core/ports/transfer.ts";
import { asTandemError } from "./router.ts";

/** Answers with a line of JSON for each report. Until the first, an error can still be the answer. */
export async function importLines(reports: AsyncIterator<ImportProgress, void>, { method, url }: Request, log: Log) {
  const first = await reports.next();
  const encode = (line: ImportLine) => Buffer.from(`${JSON.stringify(line)}\n`);
  const pass = (lines: ReadableStreamDefaultController, next: typeof first) =>
    next.done ? lines.close() : lines.enqueue(encode(next.value));
  const body = new ReadableStream<Uint8Array>({
    start: (lines) => pass(lines, first),
    async pull(lines) {
      const next = await reports
        .next()
        .catch((error) => asTandemError(error, log, { method, path: new URL(url).pathname }));
      if (next instanceof TandemError) lines.enqueue(encode({ error: next.message, code: next.code }));
      else pass(lines, next);
    },
    cancel: async () => void (await reports.return?.()),
  });
  return new Response(body, { headers: { "content-type": "application/x-ndjson" } });
}
