import { z } from "zod";
import { formatEgress } from "../../agents/editable.ts";
import { EVERYONE } from "../../core/audience.ts";
import { type Belongings, FormerName, ListedBelongings, RemovedAgent, whatGoes } from "../../core/belongings.ts";
import { ListedFolder } from "../../core/ports/agent-folders.ts";
import { EVERY_AGENT } from "../../core/secret.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { describeDefinition } from "./definitions.ts";
import { Def } from "./shapes.ts";

const Summary = z.object({
  name: z.string(),
  session: z.string(),
  channel: z.string(),
  vault: z.string(),
  backend: z.string(),
  /** `idle`, `working` or `queued:N`. */
  status: z.string(),
  /** The private folder. */
  workspace: z.string(),
  hasWorkspace: z.boolean(),
  /** The host folder, if the spec names one. */
  checkout: z.string(),
  workingDir: z.string().optional(),
  systemPromptMode: z.string(),
});

export function agentRoutes(
  services: Uses<
    | "threads"
    | "definitions"
    | "authoring"
    | "credentials"
    | "privateWorkspace"
    | "control"
    | "history"
    | "restartAgent"
  >,
): Route[] {
  const { threads, definitions, authoring, credentials, privateWorkspace, control, history, restartAgent } = services;
  return [
    route("GET /api/agents", {
      summary: "List the agents in service",
      answer: z.object({ agents: z.array(Summary) }),
      async handle() {
        const activity = await history.activity();
        const agents = (await definitions.agents()).map(({ name, backend, systemPromptMode, ...agent }) => ({
          name,
          backend,
          systemPromptMode,
          session: `${name}-agent`,
          channel: name,
          vault: agent.vault.name,
          status: activity.get(name) ?? "idle",
          workspace: privateWorkspace(agent.definitionId),
          hasWorkspace: true,
          workingDir: agent.workspace,
          checkout: agent.checkout,
        }));
        return { agents };
      },
    }),
    route("POST /api/agents", {
      summary: "Write a spec as a definition note, replacing that of an agent with the same name",
      query: z.object({ vault: z.string().optional().describe("Where the note of a new agent goes.") }),
      body: z.looseObject({
        name: z.string().optional(),
        model: z.string().nullish(),
        systemPrompt: z.string().optional(),
      }),
      answer: ok({
        name: z.string(),
        channel: z.string(),
        backend: z.string(),
        workspace: z.string(),
        alreadyRunning: z.boolean(),
        def: Def,
      }),
      async handle({ query, body: { systemPrompt = "", ...metadata } }) {
        const { definition, existed } = await authoring.put({ content: systemPrompt, metadata }, query.vault);
        const def = describeDefinition(definition);
        const { name, channel, backend } = def;
        return {
          ok: true,
          name,
          channel,
          backend,
          workspace: privateWorkspace(def.noteId),
          alreadyRunning: existed,
          def,
        };
      },
    }),
    route("DELETE /api/agents/:name", {
      summary: "Remove an agent with its secrets, jobs and tokens, and end its processes. Its messages stay",
      answer: ok({ name: z.string(), backend: z.string(), killed: z.boolean() }),
      async handle({ params }) {
        const { name, backend, definitionId } = await definitions.agent(params.name);
        await authoring.remove(definitionId);
        return { ok: true, name, backend, killed: true };
      },
    }),
    route("POST /api/agents/:name/restart", {
      summary: "Have all of an agent's threads go on in new sessions. Messages, memory, notes and workspaces stay",
      answer: ok({ name: z.string(), backend: z.string(), session_reset: z.boolean(), note: z.string() }),
      async handle({ params }) {
        const { name, backend, definitionId } = await definitions.agent(params.name);
        await threads.reset({ audiences: EVERYONE, definition_id: definitionId });
        await restartAgent(definitionId);
        return { ok: true, name, backend, session_reset: true, note: "The next message starts a new session." };
      },
    }),
    route("POST /api/agents/:name/stop", {
      summary: "Stop an agent's running turns, on all its channels",
      answer: ok({ stopped: z.array(z.string()) }),
      async handle({ params }) {
        const { definitionId } = await definitions.agent(params.name);
        return { ok: true, stopped: await control.stop({ audiences: EVERYONE, definition_id: definitionId }) };
      },
    }),
    route("POST /api/agents/:name/egress", {
      summary: "Add a host to the egress in service. Hosts that wait for approval are dropped, not granted",
      body: z.object({ host: z.string().trim().min(1) }),
      answer: ok({ def: Def }),
      async handle({ params, body }) {
        const agent = await definitions.agent(params.name);
        const egress = [...new Set([...agent.egress.map(formatEgress), body.host])];
        const definition = await authoring.edit(agent.definitionId, { metadata: { egress } });
        return { ok: true, def: describeDefinition(definition) };
      },
    }),
    route("GET /api/agents/:name/env", {
      summary: "List the names of an agent's secret variables",
      answer: z.object({
        env: z.array(
          z.object({ name: z.string(), source: z.enum(["channel", "default"]), overridden: z.boolean().optional() }),
        ),
      }),
      async handle({ params }) {
        const agent = await definitions.agent(params.name);
        const variables = await credentials.list("env");
        const namesIn = (scope: string) =>
          variables.filter((variable) => variable.scope === scope).map(({ name }) => name);
        const own = namesIn(agent.name);
        return {
          env: [
            ...own.map((name) => ({ name, source: "channel" as const })),
            ...(agent.sharedSecrets ? namesIn(EVERY_AGENT) : []).map((name) => ({
              name,
              source: "default" as const,
              overridden: own.includes(name) || undefined,
            })),
          ],
        };
      },
    }),
  ];
}

const listed = (belongings: Belongings) => ({ ...belongings, consequences: whatGoes(belongings) });

/** What agents have, and what removed ones have left. */
export function belongingRoutes(services: Uses<"definitions" | "identities" | "agentFolders">): Route[] {
  const { definitions, identities, agentFolders } = services;
  return [
    route("GET /api/agent-defs/:noteId/belongings", {
      summary: "List what an agent has, and what deleting it does",
      answer: z.object({ belongings: ListedBelongings }),
      handle: async ({ params }) => ({
        belongings: listed(await identities.belongings((await definitions.get(params.noteId)).noteId)),
      }),
    }),
    route("GET /api/former-names/:name", {
      summary: "Tell what the agent that used to have this name is called now",
      answer: FormerName,
      handle: ({ params }) => identities.renameOf(params.name),
    }),
    route("GET /api/removed-agents", {
      summary: "List the agents that are gone, with what is kept for each",
      answer: z.object({ agents: z.array(RemovedAgent) }),
      handle: async () => ({
        agents: (await identities.listRemoved()).map(({ name, belongings }) => ({
          name,
          belongings: listed(belongings),
        })),
      }),
    }),
    route("DELETE /api/removed-agents/:name", {
      summary: "Delete the secrets, jobs and tokens that are kept for an agent whose note disappeared",
      handle: ({ params }) => identities.eraseRemoved(params.name),
    }),
    route("GET /api/agent-folders", {
      summary: "List the agents' private folders with their sizes, also those of removed agents",
      answer: z.object({ folders: z.array(ListedFolder) }),
      handle: async () => ({ folders: await agentFolders.list() }),
    }),
    route("GET /api/agent-folders/:name", {
      summary: "Find an agent's private folder, by its name or the folder's id, on every node that is up",
      answer: z.object({ folders: z.array(ListedFolder) }),
      handle: async ({ params }) => ({ folders: await agentFolders.find(params.name) }),
    }),
    route("DELETE /api/agent-folders/:name", {
      summary: "Delete an agent's private folder, by its name or the folder's id, on every node that is up",
      answer: ok({ folders: z.array(ListedFolder) }),
      handle: async ({ params }) => ({ ok: true, folders: await agentFolders.remove(params.name) }),
    }),
  ];
}
