import { requireAgent } from "../agents/roster.ts";
import { TandemError } from "../core/errors.ts";
import { type Cluster, isAlive } from "../core/ports/cluster.ts";
import { serveCalls } from "../core/ports/node-calls.ts";
import type { TerminalCall, TerminalInfo, TerminalOptions } from "../core/ports/terminal.ts";
import { wordReason } from "../core/reasons.ts";
import type { Basics } from "../queue/lanes.ts";
import type { Joinable } from "../terminals/terminal.ts";
import { type LocalTerminals, latestThreadOf, type Terminals, threadFor } from "../terminals/terminals.ts";
import type { ClusterPlacement } from "./placement.ts";
import { joinRemotely, serveRemoteViewer } from "./remote-viewer.ts";

const ANSWER_MS = 5000;

interface RelayDeps extends Basics<"db" | "bus"> {
  cluster: Cluster;
  placement: ClusterPlacement;
  terminals: LocalTerminals;
}

/** The terminals of all nodes. One runs on the node that has the agent's files, and is reached from any over the bus. */
export function relayTerminals({ db, bus, cluster, placement, terminals }: RelayDeps): Terminals {
  async function perform(call: TerminalCall): Promise<TerminalInfo[]> {
    switch (call.to) {
      case "list":
        return terminals.list();
      case "describe":
        return [terminals.describe(call.id)];
      case "open":
        return [(await terminals.open(call.agent, call.options)).info()];
      case "end":
        await terminals.end(call.id);
        return [];
      case "join":
        serveRemoteViewer(bus, call.viewerId, terminals.get(call.id));
        return [];
    }
  }

  const ask = serveCalls(bus, cluster, { name: "terminals", timeoutMs: ANSWER_MS, perform });

  const askAll = (call: TerminalCall) =>
    cluster
      .members()
      .filter(isAlive)
      .map(async ({ id: nodeId }) => (await ask(nodeId, call)).map((info) => ({ nodeId, info })));

  /** A node that is silent may have the terminal, so its silence says more than the others' "not found". */
  async function find(id: string) {
    const [found] = await Promise.any(askAll({ to: "describe", id })).catch(({ errors }: AggregateError) => {
      throw errors.find(({ code }) => code !== "not_found") ?? errors[0];
    });
    if (!found) throw new Error("A node described no terminal");
    return found;
  }

  function reach({ nodeId, info }: { nodeId: string; info: TerminalInfo }): Joinable {
    if (nodeId === cluster.self.id) return terminals.get(info.id);
    if (info.state === "ended") throw new TandemError("not_found", "That terminal has ended. Open a new one.");
    return {
      info: () => info,
      join: (viewer) => joinRemotely(bus, viewer, (viewerId) => ask(nodeId, { to: "join", id: info.id, viewerId })),
    };
  }

  return {
    get: async (id: string) => reach(await find(id)),
    describe: async (id: string) => (await find(id)).info,
    end: async (id: string) => void (await ask((await find(id)).nodeId, { to: "end", id })),

    async list(): Promise<TerminalInfo[]> {
      const answers = await Promise.all(askAll({ to: "list" }).map((answer) => answer.catch(() => [])));
      return answers.flat().map(({ info }) => info);
    },

    async open(agentName: string, asked: TerminalOptions): Promise<Joinable> {
      // All that a watcher shows crosses the bus anyway.
      if (asked.mode === "watch") return terminals.open(agentName, asked);
      const agent = await requireAgent(db, agentName);
      const options = { ...asked, threadId: await threadFor(db, agent, asked) };
      const nodeId = await placement.nodeFor(
        agent,
        options.threadId ?? (await latestThreadOf(db, agent, asked.audiences)),
      );
      if (!nodeId) {
        const reason = placement.whyNotHere(agent);
        throw new TandemError("conflict", reason ? wordReason(reason) : "No node takes turns. Start `tandem worker`.");
      }
      if (nodeId === cluster.self.id) return terminals.open(agentName, options);
      const [info] = await ask(nodeId, { to: "open", agent: agentName, options });
      if (!info) throw new Error("A node opened no terminal");
      return reach({ nodeId, info });
    },
  };
}
