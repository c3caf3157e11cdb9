import type { Authoring } from "../agents/authoring.ts";
import type { Definition, Definitions } from "../agents/definitions.ts";
import { editable } from "../agents/editable.ts";
import { findAgentById } from "../agents/roster.ts";
import type { Agent } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { Cluster } from "../core/ports/cluster.ts";
import { serveCalls } from "../core/ports/node-calls.ts";
import type { SetupCall } from "../core/ports/own-setup.ts";
import type { Sandbox } from "../core/ports/sandbox.ts";
import { isApproved } from "../core/project-tools.ts";
import { withHiddenShown } from "../core/text.ts";
import { type Db, transact } from "../db/database.ts";
import { readProjectTools } from "../workspaces/project-tools.ts";
import { findOffers, withOffers } from "./offers.ts";

const ANSWER_MS = 10_000;

interface OwnSetupDeps {
  db: Db;
  bus: Bus;
  cluster?: Cluster;
  sandbox: Sandbox;
  definitions: Pick<Definitions, "get">;
  authoring: Pick<Authoring, "edit">;
  /** Ends an agent's processes, so that its next turns start new ones. */
  restartAgent(definitionId: string): Promise<void>;
}

async function inService(db: Db, noteId: string): Promise<Agent> {
  const agent = await findAgentById(db, noteId);
  if (agent) return agent;
  throw new TandemError(
    "not_found",
    `No agent in service has the note id "${noteId}". \`tandem agent list\` says why.`,
  );
}

export type OwnSetup = ReturnType<typeof createOwnSetup>;

/** Offers an agent what the owner has on its machine, and takes their verdict on what its workspace wants to run. */
export function createOwnSetup({ db, bus, cluster, sandbox, definitions, authoring, restartAgent }: OwnSetupDeps) {
  const here = {
    offers: (agent: Agent) => findOffers(agent, sandbox),
    projectTools: async (agent: Agent) => readProjectTools(agent),
  };

  const perform = ({ agent, about }: SetupCall): Promise<unknown> => here[about](agent);
  const askNode = serveCalls(bus, cluster, { name: "setup", timeoutMs: ANSWER_MS, perform });

  /** Asks the node that the agent is pinned to, or else this one. */
  function look<About extends SetupCall["about"]>(agent: Agent, about: About) {
    const node = cluster?.members().find(({ id, name }) => name === agent.worker && id !== cluster.self.id);
    return askNode(node?.id, { agent, about }) as ReturnType<(typeof here)[About]>;
  }

  async function projectTools(noteId: string) {
    const agent = await inService(db, noteId);
    const { tools, problems } = await look(agent, "projectTools");
    const listed = tools.map(({ config, scripts, ...tool }) => ({
      ...tool,
      text: withHiddenShown(JSON.stringify(config, null, 2)),
      scripts: scripts.map(withHiddenShown),
      isApproved: isApproved(agent, tool),
    }));
    return { tools: listed, problems };
  }

  return {
    projectTools,
    offers: async (noteId: string) => look(await inService(db, noteId), "offers"),

    /** Writes these offers into the definition, in the owner's name. */
    async takeOffers(noteId: string, ids: string[]): Promise<Definition> {
      const agent = await inService(db, noteId);
      const { offers } = await look(agent, "offers");
      const unknown = ids.find((id) => !offers.some((offer) => offer.id === id));
      if (unknown !== undefined) {
        const others =
          offers.length > 0 ? `Choose from ${offers.map(({ id }) => id).join(", ")}.` : "There is no other.";
        throw new TandemError(
          "not_found",
          `"${unknown}" is not on offer: it was not found, or ${agent.name} has it already. ${others}`,
        );
      }
      const definition = await definitions.get(noteId);
      if (definition.status === "error")
        throw new TandemError("invalid_definition", `Mend the definition first: ${definition.reason}`);
      // Starts from the approved values, so that this does not also grant a change that waits for consent.
      const { fields } = editable(definition);
      const metadata = withOffers(
        fields,
        offers.filter(({ id }) => ids.includes(id)),
      );
      return authoring.edit(noteId, { metadata });
    },

    /** Approves a server or hooks as they are now, or takes that back. Approvals of contents that have gone are dropped. */
    async setApproved(noteId: string, digest: string, approves: boolean): Promise<void> {
      const present = (await projectTools(noteId)).tools.map((tool) => tool.digest);
      if (approves && !present.includes(digest))
        throw new TandemError("conflict", "That has changed in the workspace since you looked. Review it again.");
      await transact(db, async (tx) => {
        const { approvedDigests = [] } = await inService(tx, noteId);
        const digests = present.filter((one) => (one === digest ? approves : approvedDigests.includes(one)));
        const row = tx.updateTable("definitions").where("note_id", "=", noteId);
        await row.set({ digests_json: JSON.stringify(digests) }).execute();
      });
      await restartAgent(noteId);
    },
  };
}
