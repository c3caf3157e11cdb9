import { findAgentById } from "../agents/roster.ts";
import { loadThread, turnLane } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { ChangeActions, ChangeCall, LocalChanges } from "../core/ports/changes.ts";
import { asNodeAnswer, type Cluster, callNode, isAlive } from "../core/ports/cluster.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import type { Db } from "../db/database.ts";

/** A push, or a merge in a large repository, takes its time. */
const ANSWER_MS = 330_000;

type Input<Action extends keyof ChangeActions> = Parameters<ChangeActions[Action]>[1];
type Answer<Action extends keyof ChangeActions> = Awaited<ReturnType<ChangeActions[Action]>>;

interface ThreadFilesDeps {
  db: Db;
  bus: Bus;
  cluster?: Cluster;
  /** These two are this machine's own. */
  store: LocalChanges;
  runner: Pick<TurnRunner, "retire">;
}

export type ThreadFiles = ReturnType<typeof createThreadFiles>;

/** Reaches a thread's changes on the machine that has its files. */
export function createThreadFiles({ db, bus, cluster, store, runner }: ThreadFilesDeps) {
  async function perform({ action, work, input }: ChangeCall): Promise<unknown> {
    // A process would go on in a checkout that is gone, or write again what has been taken back.
    if (action === "discard") await runner.retire(work);
    return (store[action] as (...given: [typeof work, object]) => Promise<unknown>)(work, input);
  }

  if (cluster) {
    bus.subscribe("changes-call", cluster.self.id, ({ callId, call }) => {
      asNodeAnswer(perform(call)).then((answer) => bus.publish("changes-answer", callId, answer));
    });
  }

  async function agentOf(threadId: string): Promise<Agent | undefined> {
    return findAgentById(db, (await loadThread(db, threadId)).definition_id ?? "");
  }

  /** Undefined for this machine. */
  async function nodeOf(threadId: string) {
    if (!cluster) return undefined;
    const placed = await db
      .selectFrom("placements")
      .selectAll()
      .where("lane", "=", turnLane(threadId))
      .executeTakeFirst();
    await cluster.refresh();
    const node = cluster.members().find(({ id }) => id === (placed?.files_node_id ?? placed?.node_id));
    if (!node || isAlive(node)) return node?.id === cluster.self.id ? undefined : node;
    throw new TandemError("not_running", `This thread's files are on the node ${node.name}, which is down. Start it.`);
  }

  async function ask<Action extends keyof ChangeActions>(
    threadId: string,
    action: Action,
    input: Input<Action>,
  ): Promise<Answer<Action>> {
    const [agent, node] = [await agentOf(threadId), await nodeOf(threadId)];
    const { definitionId = "", workspace, checkout = "in-place" } = agent ?? {};
    const call = { action, input, work: { threadId, agent: { definitionId, workspace, checkout } } };
    const answer = !node
      ? perform(call)
      : callNode<unknown>({
          listen: (callId, onAnswer) => bus.subscribe("changes-answer", callId, onAnswer),
          send: (callId) => bus.publish("changes-call", node.id, { callId, call }),
          timeoutMs: ANSWER_MS,
          ifSilent: `The node ${node.name} does not answer. Try again.`,
        });
    return answer as Promise<Answer<Action>>;
  }

  return { ask, agentOf };
}
