import { z } from "zod";
import { type Belongings, ListedBelongings, RemovedAgent, whatGoes } from "../../core/belongings.ts";
import { FormerName } from "../../core/former-name.ts";
import { ListedFolder } from "../../core/ports/agent-folders.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { ok } from "./shapes.ts";

const listed = (belongings: Belongings) => ({ ...belongings, consequences: whatGoes(belongings) });

/** What agents have, and what removed ones have left. */
export function belongingRoutes({
  definitions,
  identities,
  agentFolders,
}: Uses<"definitions" | "identities" | "agentFolders">): Route[] {
  const scope = "agent:admin";
  return [
    route(
      {
        method: "get",
        path: "/api/agent-defs/:noteId/belongings",
        summary: "List what an agent has, and what deleting it does",
        scope,
        answer: z.object({ belongings: ListedBelongings }),
      },
      async ({ params }) => ({
        belongings: listed(await identities.belongings((await definitions.get(params.noteId)).noteId)),
      }),
    ),
    route(
      {
        method: "get",
        path: "/api/former-names/:name",
        summary: "Tell what the agent that used to have this name is called now",
        scope,
        answer: FormerName,
      },
      ({ params }) => identities.renameOf(params.name),
    ),
    route(
      {
        method: "get",
        path: "/api/removed-agents",
        summary: "List the agents that are gone, with what is kept for each",
        scope,
        answer: z.object({ agents: z.array(RemovedAgent) }),
      },
      async () => ({
        agents: (await identities.listRemoved()).map(({ name, belongings }) => ({
          name,
          belongings: listed(belongings),
        })),
      }),
    ),
    route(
      {
        method: "delete",
        path: "/api/removed-agents/:name",
        summary: "Delete the secrets, jobs and tokens that are kept for an agent whose note disappeared",
        scope,
        answer: ok({}),
      },
      ({ params }) => identities.eraseRemoved(params.name).then(() => ({ ok: true })),
    ),
    route(
      {
        method: "get",
        path: "/api/agent-folders",
        summary: "List the agents' private folders with their sizes, also those of removed agents",
        scope,
        answer: z.object({ folders: z.array(ListedFolder) }),
      },
      async () => ({ folders: await agentFolders.list() }),
    ),
    route(
      {
        method: "get",
        path: "/api/agent-folders/:name",
        summary: "Find an agent's private folder, by its name or the folder's id, on every node that is up",
        scope,
        answer: z.object({ folders: z.array(ListedFolder) }),
      },
      async ({ params }) => ({ folders: await agentFolders.find(params.name) }),
    ),
    route(
      {
        method: "delete",
        path: "/api/agent-folders/:name",
        summary: "Delete an agent's private folder, by its name or the folder's id, on every node that is up",
        scope,
        answer: ok({ folders: z.array(ListedFolder) }),
      },
      async ({ params }) => ({ ok: true, folders: await agentFolders.remove(params.name) }),
    ),
  ];
}
