import { isAbsolute } from "node:path";
import { z } from "zod";
import { Original } from "../../model/parachute.ts";
import { ImportReport } from "../../model/transfer.ts";
import { EMBEDDED } from "../../model/vaults.ts";
import { type Route, route } from "../route.ts";
import type { Services } from "../services.ts";

export function parachuteRoutes({ parachute }: Services): Route[] {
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
        }),
        answer: ImportReport.extend({ folder: z.string() }),
      },
      ({ body }) => parachute.takeOver(body),
    ),
  ];
}
