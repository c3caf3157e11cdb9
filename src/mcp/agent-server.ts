import { hash } from "node:crypto";
import { CapError, type Caps } from "../core/caps.ts";
import { TandemError } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import type { Person } from "../core/person.ts";
import type { GatewayServices } from "../core/ports/gateway.ts";
import { TOOL_SERVER, type Tool } from "../core/tools.ts";
import type { Recall } from "../memory/recall.ts";
import type { Actions } from "../turns/actions.ts";
import type { VaultRegistry } from "../vault/registry.ts";
import { notesFor } from "./agent-notes.ts";
import { briefSchema } from "./brief-schema.ts";
import { conversationTools } from "./conversation-tools.ts";
import { countNoteWrites } from "./note-writes.ts";
import { recallTool } from "./recall-tool.ts";
import { createScheduleTools, type ScheduleToolsDeps } from "./schedule-tools.ts";
import { describe, serveTools } from "./server.ts";
import { vaultTools } from "./vault-tools.ts";

const MAX_LISTS = 16;

interface AgentServerDeps extends ScheduleToolsDeps {
  vaults: Pick<VaultRegistry, "forCaller">;
  log: Log;
  caps(): Caps;
  recall: Recall;
  loadPerson(id: string): Promise<Person>;
  /** Whether notes in this vault may have this name on them, and be those of the agent that had it before. */
  isBeingRelabelled(vault: string, name: string): Promise<boolean>;
}

/** The gateway's own MCP server: all the tools that Tandem gives an agent, each under that agent's limits. */
export function createAgentServer(deps: AgentServerDeps) {
  const scheduleTools = createScheduleTools(deps);
  /** The latest lists of tools, by all that they depend on. A new process waits for its list, which takes 5 ms to make. */
  const lists = new Map<string, ReturnType<typeof describeBriefly>[]>();

  function listOf(tools: Tool[], dependsOn: unknown): ReturnType<typeof describeBriefly>[] {
    const key = hash("sha256", JSON.stringify(dependsOn));
    const list = lists.get(key) ?? tools.map(describeBriefly);
    if (lists.size >= MAX_LISTS) lists.clear();
    lists.set(key, list);
    return list;
  }

  return (given: Actions | Pick<Actions, "agent" | "audience">): GatewayServices["toolServers"] => {
    // A process that is started early lists its tools, which takes no turn. It gets to call none.
    const actions = given as Actions;
    const usable = (tool: Tool): Tool => ("here" in given ? tool : { ...tool, call: refuseOutsideTurn });
    const { definitionId: creator } = actions.agent;
    const counted = countNoteWrites(deps.caps);
    const writer = () =>
      ({ kind: "agent", agent: actions.agent.name, messageId: actions.here.messageId, creator }) as const;
    return {
      [TOOL_SERVER]: async (request) => {
        const { name } = actions.agent;
        const isNameShared = await deps.isBeingRelabelled(actions.agent.vault.name, name);
        const { vault, limits } = notesFor(actions.agent, await deps.loadPerson(actions.audience), isNameShared);
        const tools = [
          ...vaultTools(deps.vaults.forCaller(vault), limits, writer).map(counted),
          ...conversationTools(actions),
          recallTool(deps.recall, actions),
          ...scheduleTools(actions),
        ].map(usable);
        return serveTools(
          { name: TOOL_SERVER, tools, listed: () => listOf(tools, [actions.agent, limits]) },
          request,
        ).catch((err) => {
          if (!(err instanceof CapError)) deps.log.error({ err, agent: name }, "a tool failed");
          throw err;
        });
      },
    };
  };
}

function describeBriefly(tool: Tool) {
  const { inputSchema, ...rest } = describe(tool);
  return { ...rest, inputSchema: { type: inputSchema.type, ...briefSchema(inputSchema) } };
}

async function refuseOutsideTurn(): Promise<never> {
  throw new TandemError("forbidden", "No turn has begun. Call the tool in the course of one.");
}
