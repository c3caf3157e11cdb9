import { z } from "zod";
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
  ];
}
