import { z } from "zod";
import { TandemError } from "../../model/errors.ts";
import type { Log } from "../../model/log.ts";
import type { ImportLine, ImportProgress } from "../../model/transfer.ts";
import { archiveDownload } from "../download.ts";
import { type Route, route } from "../route.ts";
import { asTandemError } from "../router.ts";
import type { Services } from "../services.ts";

const flag = z.stringbool({ error: "must be true or false" }).default(false);

export function transferRoutes({ transfer, log }: Services): Route[] {
  return [
    route(
      {
        method: "get",
        path: "/api/export",
        summary: "Download the embedded vault as a .tar.gz of Markdown files and their attachments",
        scope: "agent:admin",
        answer: "application/gzip",
      },
      async () => {
        const { notes, archive } = await transfer.exportArchive();
        const name = `tandem-vault-${new Date().toISOString().slice(0, 10)}.tar.gz`;
        const response = archiveDownload({ name, archive });
        response.headers.set("x-tandem-notes", String(notes));
        return response;
      },
    ),
    route(
      {
        method: "post",
        path: "/api/import",
        summary: "Import the body, a .tar or .tar.gz of Markdown files. Each line of the answer is a progress report",
        scope: "agent:admin",
        query: z.object({ dryRun: flag, overwrite: flag }),
        answer: "application/x-ndjson",
      },
      async ({ request, query }) => {
        if (!request.body)
          throw new TandemError("invalid_request", "Send a .tar or .tar.gz of the folder as the body.");
        const reports = transfer.importArchive(request.body.values({ preventCancel: true }), query);
        // Until the first report nothing is written, and an error can still be the answer.
        const lines = asLines(await reports.next(), reports, log);
        return new Response(lines, { headers: { "content-type": "application/x-ndjson" } });
      },
    ),
  ];
}

/** The import goes on for as long as its reports are read. */
function asLines(first: IteratorResult<ImportProgress, void>, rest: AsyncGenerator<ImportProgress, void>, log: Log) {
  const encode = (line: ImportLine) => Buffer.from(`${JSON.stringify(line)}\n`);
  const pass = (lines: ReadableStreamDefaultController, next: typeof first) =>
    next.done ? lines.close() : lines.enqueue(encode(next.value));
  return new ReadableStream<Uint8Array>({
    start: (lines) => pass(lines, first),
    async pull(lines) {
      const next = await rest
        .next()
        .catch((error) => asTandemError(error, log, { method: "POST", path: "/api/import" }));
      if (next instanceof TandemError) lines.enqueue(encode({ error: next.message, code: next.code }));
      else pass(lines, next);
    },
    cancel: async () => void (await rest.return()),
  });
}
