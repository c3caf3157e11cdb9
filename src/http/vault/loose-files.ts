import { z } from "zod";
import { TandemError } from "../../core/errors.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { audiencesOf, type Principal } from "../../core/principal.ts";
import { isRef } from "../../vault/input.ts";
import { count, ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

/** The embedded vault's files that no note has attached. No tag covers them, so they are for an owner alone. */
export function looseFileRoutes({ transfer }: Uses<"transfer">): Route[] {
  return [
    route("GET /vault/:vault/api/storage", {
      summary: "List the stored files that no note has attached",
      query: z.object({
        limit: count(200, 10_000),
        after: z.string().refine(isRef, "must be a file's path").optional().describe("The last path so far."),
      }),
      answer: z.array(
        z.object({
          path: z.string(),
          name: z.string(),
          mimeType: z.string(),
          size: z.int(),
          place: z.string().optional().describe("Its path in the folder that it was imported from."),
        }),
      ),
      handle: ({ params, principal, query }) => transfer.looseFiles(audiencesIn(params, principal), query),
    }),
    route("DELETE /vault/:vault/api/storage/:path", {
      summary: "Delete for good a stored file that no note has attached",
      answer: ok({}),
      async handle({ params, principal }) {
        await transfer.removeLooseFile(audiencesIn(params, principal), params.path);
        return { ok: true };
      },
    }),
  ];
}

function audiencesIn({ vault }: { vault: string }, principal: Principal) {
  if (vault === EMBEDDED) return audiencesOf(principal);
  throw new TandemError("not_found", `Only the vault "${EMBEDDED}" lists and deletes files that no note has.`);
}
