import { isAbsolute } from "node:path";
import { PassThrough } from "node:stream";
import { z } from "zod";
import { type MoveOptions, Original } from "../../core/ports/parachute.ts";
import { type ImportProgress, ImportReport } from "../../core/ports/transfer.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { importLines } from "../import-lines.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

export function parachuteRoutes({ parachute, log }: Uses<"parachute" | "log">): Route[] {
  /** The import goes on to its end, even if nobody reads these. */
  async function* reportsOf(options: MoveOptions): AsyncGenerator<ImportProgress, void> {
    const reports = new PassThrough({ objectMode: true });
    const ended = parachute
      .takeOver({
        ...options,
        onRemark: (remark, counts) => reports.write({ counts, remarks: [remark], finished: false }),
      })
      .finally(() => reports.end());
    ended.catch(() => {});
    yield* reports;
    const { counts, waiting } = await ended;
    yield { counts, waiting, remarks: [], finished: true };
  }

  return [
    route(
      {
        method: "get",
        path: "/api/vaults",
        summary: "List the vaults of the Parachute install, or without one the embedded vault",
        scope: "agent:admin",
        answer: z.object({
          vaults: z.array(z.string()),
          /** The hub's alone, each with the address of its server. */
          installed: z.array(z.object({ vault: z.string(), url: z.string().optional() })),
        }),
      },
      async () => {
        const installed = await parachute.vaults();
        return { vaults: installed?.map(({ vault }) => vault) ?? [EMBEDDED], installed: installed ?? [] };
      },
    ),
    route(
      {
        method: "get",
        path: "/api/import/original",
        summary: "Say where Parachute Agent has left its state, if it has",
        scope: "agent:admin",
        answer: z.object({ original: Original.optional() }),
      },
      async () => ({ original: await parachute.original() }),
    ),
    route(
      {
        method: "post",
        path: "/api/import/original",
        summary: "Take over Parachute Agent's agents, conversations, channels, vaults and credentials",
        scope: "agent:admin",
        body: z.strictObject({
          from: z.string().refine(isAbsolute, "must be an absolute path").optional(),
          dryRun: z.boolean().default(false),
          overwrite: z.boolean().default(false),
          trust: z
            .boolean()
            .default(false)
            .describe("Confirms the jobs and the reach that a dry run lists as waiting."),
          stream: z.boolean().default(false).describe("Answer a line of JSON for each thing, as it is dealt with."),
        }),
        answer: ImportReport.extend({ folder: z.string() }),
      },
      ({ body: { stream, ...options }, request }) =>
        stream ? importLines(reportsOf(options), request, log) : parachute.takeOver(options),
    ),
  ];
}
