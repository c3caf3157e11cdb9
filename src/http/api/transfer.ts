import { z } from "zod";
import { TandemError } from "../../core/errors.ts";
import { Confirmed } from "../../core/ports/transfer.ts";
import { audiencesOf } from "../../core/principal.ts";
import { archiveDownload } from "../download.ts";
import { importLines } from "../import-lines.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const flag = z.stringbool({ error: "must be true or false" }).default(false);

export function transferRoutes({ transfer, log }: Uses<"transfer" | "log">): Route[] {
  return [
    route("GET /api/export", {
      summary: "Download the embedded vault as a .tar.gz of Markdown files and their attachments",
      query: z.object({ foldCase: flag.describe("Tells apart the names that differ only in case, as macOS needs.") }),
      answer: "application/gzip",
      async handle({ principal, query }) {
        const { notes, archive } = await transfer.exportArchive({ ...query, audiences: audiencesOf(principal) });
        const name = `tandem-vault-${new Date().toISOString().slice(0, 10)}.tar.gz`;
        const response = archiveDownload({ name, archive });
        response.headers.set("x-tandem-notes", String(notes));
        return response;
      },
    }),
    route("POST /api/import", {
      summary: "Import the body, a .tar or .tar.gz of Markdown files. Each line of the answer is a progress report",
      query: z.object({ dryRun: flag, overwrite: flag, trust: flag }),
      answer: "application/x-ndjson",
      async handle({ request, query }) {
        if (!request.body)
          throw new TandemError("invalid_request", "Send a .tar or .tar.gz of the folder as the body.");
        return importLines(transfer.importArchive(request.body.values({ preventCancel: true }), query), request, log);
      },
    }),
    route("POST /api/import/confirm", {
      summary: "Grant the reach and start the jobs that an import has listed as waiting",
      body: z.strictObject({ waiting: z.array(Confirmed) }),
      async handle({ body }) {
        await transfer.confirm(body.waiting);
      },
    }),
  ];
}
