import { findAgentById } from "../agents/roster.ts";
import { loadThread, turnLane } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import type { FolderCopies } from "../core/ports/agent-folders.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { ChangeActions, ChangeCall, LocalChanges } from "../core/ports/changes.ts";
import { type Cluster, isAlive } from "../core/ports/cluster.ts";
import { serveCalls } from "../core/ports/node-calls.ts";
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
  copies?: FolderCopies;
  /** These two are this machine's own. */
  store: LocalChanges;
  runner: Pick<TurnRunner, "retire">;
}

export type ThreadFiles = ReturnType<typeof createThreadFiles>;

/** Reaches a thread's changes on the machine that has its files. */
export function createThreadFiles({ db, bus, cluster, copies, store, runner }: ThreadFilesDeps) {
  async function perform({ action, work, input }: ChangeCall): Promise<unknown> {
    // A process would go on in a checkout that is gone, or write again what has been taken back.
    if (action === "discard") await runner.retire(work);
    const answer = await (store[action] as (...given: [typeof work, object]) => Promise<unknown>)(work, input);
    if (action === "undo" && work.agent) await copies?.syncAgent(work.agent.definitionId);
    return answer;
  }

  const askNode = serveCalls(bus, cluster, { name: "changes", timeoutMs: ANSWER_MS, perform });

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
    return askNode(node?.id, call) as Promise<Answer<Action>>;
  }

  return { ask, agentOf };
}
