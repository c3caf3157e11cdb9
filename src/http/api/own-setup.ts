import { z } from "zod";
import { Thread } from "../../core/message.ts";
import { ImportableSession, Offer } from "../../core/ports/own-setup.ts";
import { personOf } from "../../core/principal.ts";
import { ListedProjectTool } from "../../core/project-tools.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { describeDefinition } from "./definitions.ts";
import { Def } from "./shapes.ts";

export function ownSetupRoutes({ ownSetup, sessionImporter }: Uses<"ownSetup" | "sessionImporter">): Route[] {
  return [
    route("GET /api/agent-defs/:noteId/offers", {
      summary: "List what an agent could have of the owner's toolchains, skills, subagents, commands, plugins and name",
      answer: z.object({ offers: z.array(Offer), warnings: z.array(z.string()) }),
      handle: ({ params }) => ownSetup.offers(params.noteId),
    }),
    route("POST /api/agent-defs/:noteId/offers", {
      summary: "Write some of those into the agent's definition",
      body: z.object({ ids: z.array(z.string().max(300)).min(1).max(200) }),
      answer: ok({ def: Def }),
      handle: async ({ params, body }) => ({
        ok: true,
        def: describeDefinition(await ownSetup.takeOffers(params.noteId, body.ids)),
      }),
    }),
    route("GET /api/agent-defs/:noteId/project-tools", {
      summary: "List the MCP servers and hooks of an agent's workspace, and which of them are approved",
      answer: z.object({
        tools: z.array(ListedProjectTool),
        problems: z.array(z.string()),
      }),
      handle: ({ params }) => ownSetup.projectTools(params.noteId),
    }),
    route("PUT /api/agent-defs/:noteId/project-tools/:digest", {
      summary: "Let one of those run in the sandbox, for as long as it has this content",
      handle: ({ params }) => ownSetup.setApproved(params.noteId, params.digest, true),
    }),
    route("DELETE /api/agent-defs/:noteId/project-tools/:digest", {
      summary: "Take that approval back",
      handle: ({ params }) => ownSetup.setApproved(params.noteId, params.digest, false),
    }),
    route("GET /api/agents/:name/importable-sessions", {
      summary:
        "List the latest sessions of the owner's own Claude Code: those begun in the agent's workspace, or else all",
      answer: z.object({ sessions: z.array(ImportableSession) }),
      handle: async ({ params }) => ({ sessions: await sessionImporter.list(params.name) }),
    }),
    route("POST /api/threads/import", {
      summary: "Have a thread go on from a copy of one of those sessions",
      body: z.object({
        agent: z.string().max(200),
        session: z
          .string()
          .min(1)
          .max(4096)
          .optional()
          .describe(
            "Its id, the start of that, or the path of its transcript. Absent: the latest in the agent's workspace.",
          ),
        replace: z
          .boolean()
          .default(false)
          .describe("Whether it may take the place of a single-threaded agent's session."),
      }),
      answer: ok({ thread: Thread }),
      status: 201,
      handle: async ({ body, principal }) => ({
        ok: true,
        thread: await sessionImporter.add({ ...body, person: personOf(principal) }),
      }),
    }),
  ];
}
