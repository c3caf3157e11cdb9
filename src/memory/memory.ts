import { requireChannel } from "../agents/routing.ts";
import type { Agent } from "../core/agent.ts";
import { isGroup } from "../core/audience.ts";
import { hasCode, isRefusal, TandemError } from "../core/errors.ts";
import type { Bus } from "../core/ports/bus.ts";
import { type Cluster, isAlive } from "../core/ports/cluster.ts";
import {
  MEMORY_INDEX,
  type MemoryActions,
  type MemoryCall,
  type MemoryFile,
  type MemoryListing,
  type MemoryOwner,
} from "../core/ports/memory.ts";
import { serveCalls } from "../core/ports/node-calls.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import { asCode, localTime, quoted } from "../core/text.ts";
import type { Db } from "../db/database.ts";
import { memoryIn } from "./folder.ts";

const ANSWER_MS = 10_000;
const LISTED_IN_CHAT = 40;

interface MemoryDeps {
  db: Db;
  bus: Bus;
  cluster?: Cluster;
  /** This machine's own. */
  runner: Pick<TurnRunner, "processes" | "markStale">;
  homeOf(agent: Pick<Agent, "definitionId" | "shared">, audience: string): string;
}

/** Undefined on one machine. */
type Node = Cluster["self"] | undefined;
type Input<Action extends keyof MemoryActions> = Parameters<MemoryActions[Action]>[0];
type Answer<Action extends keyof MemoryActions> = Awaited<ReturnType<MemoryActions[Action]>>;

export type Memory = ReturnType<typeof createMemory>;

/** Claude's memory files, for the people that they are about. In a cluster each node that is up answers for its own. */
export function createMemory({ db, bus, cluster, runner, homeOf }: MemoryDeps) {
  let lastChange: Promise<unknown> = Promise.resolve();

  function perform({ owner, action, input }: MemoryCall): Promise<unknown> {
    const home = homeOf(owner, owner.audience);
    const run = () => (memoryIn(home)[action] as (input: object) => Promise<unknown>)(input);
    if (action === "list" || action === "read") return run();
    // One at a time, so that two edits of one version cannot both pass.
    const change = lastChange.then(run).then(
      (answer) => {
        markStale(home);
        return answer;
      },
      (error) => {
        // It may have erased some.
        if (action === "eraseAll") markStale(home);
        throw error;
      },
    );
    lastChange = change.catch(() => {});
    return change;
  }

  /** Claude Code reads its memory only when its process starts. */
  function markStale(home: string): void {
    for (const { agent, audience, threadId } of runner.processes())
      if (homeOf(agent, audience) === home) runner.markStale(threadId);
  }

  const askNode = serveCalls(bus, cluster, { name: "memory", timeoutMs: ANSWER_MS, perform });

  function ask<Action extends keyof MemoryActions>(
    node: Node,
    owner: MemoryOwner,
    action: Action,
    input: Input<Action>,
  ) {
    return askNode(node?.id, { owner, action, input }) as Promise<Answer<Action>>;
  }

  /** Gives the answers of the nodes that are up, and a warning for each of the others. */
  async function askAll<Action extends "list" | "eraseAll">(owner: MemoryOwner, action: Action) {
    await cluster?.refresh();
    const answers: { node: Node; answer: Answer<Action> }[] = [];
    const warnings: string[] = [];
    const outcome = action === "list" ? "listed" : "erased";
    await Promise.all(
      (cluster?.members() ?? [undefined]).map(async (node) => {
        try {
          if (!node || isAlive(node)) return void answers.push({ node, answer: await ask(node, owner, action, {}) });
        } catch (error) {
          if (!hasCode(error, "not_running")) throw error;
        }
        warnings.push(`The node ${node?.name} is down, so any memory on it is not ${outcome}.`);
      }),
    );
    return { answers, warnings };
  }

  async function list(owner: MemoryOwner): Promise<MemoryListing> {
    const { answers, warnings } = await askAll(owner, "list");
    const files = answers.flatMap(({ node, answer }) => answer.files.map((file) => ({ ...file, node: node?.name })));
    const order = ({ name, node }: MemoryFile) => `${name === MEMORY_INDEX ? 0 : 1}${name} ${node}`;
    return {
      files: files.sort((one, other) => order(one).localeCompare(order(other))),
      warnings: [...new Set([...warnings, ...answers.flatMap(({ answer }) => answer.warnings)])],
    };
  }

  /** The node that is named, or else the only one that has the file. */
  async function nodeWith(owner: MemoryOwner, { name, node }: { name: string; node?: string }): Promise<Node> {
    if (!cluster) return undefined;
    await cluster.refresh();
    const { files, warnings } = node === undefined ? await list(owner) : { files: [{ name, node }], warnings: [] };
    const [only, ...others] = files.filter((file) => file.name === name).map((file) => file.node);
    if (only === undefined)
      throw new TandemError("not_found", [`There is no memory file ${quoted(name)}.`, ...warnings].join(" "));
    if (others.length > 0)
      throw new TandemError(
        "conflict",
        `${quoted(name)} is on ${[only, ...others].join(" and ")}. Name one as "node".`,
      );
    const found = cluster.members().find((member) => member.name === only && isAlive(member));
    if (found) return found;
    throw new TandemError("not_found", `No node named ${quoted(only)} is up. Start it, or take one from the list.`);
  }

  const onFile =
    <Action extends "read" | "edit" | "erase">(action: Action) =>
    async (owner: MemoryOwner, input: Input<Action> & { node?: string }) =>
      ask(await nodeWith(owner, input), owner, action, input);

  /** The memory that the agent on a channel has for an audience. */
  async function ownerOf(channel: string, audience: string): Promise<MemoryOwner & { agent: string }> {
    const { agent } = await requireChannel(db, channel);
    if (!agent) throw new TandemError("not_found", `No agent answers ${channel}, so it has no memory files.`);
    return { agent: agent.name, definitionId: agent.definitionId, shared: agent.shared, audience };
  }

  return {
    ownerOf,
    list,
    read: onFile("read"),
    edit: onFile("edit"),
    erase: onFile("erase"),
    eraseAll: async (owner: MemoryOwner) => ({ warnings: (await askAll(owner, "eraseAll")).warnings }),

    /** The answer to `/memory`. */
    async describe(channel: string, audience: string): Promise<string> {
      try {
        const owner = await ownerOf(channel, audience);
        return describeListing(owner, await list(owner));
      } catch (error) {
        if (isRefusal(error)) return error.message;
        throw error;
      }
    },
  };
}

function describeListing({ agent, shared, audience }: MemoryOwner & { agent: string }, listing: MemoryListing) {
  const { files, warnings } = listing;
  const whose = shared ? "for all who use it" : isGroup(audience) ? "for this group" : "for you";

  const lines = files.slice(0, LISTED_IN_CHAT).map(({ name, updatedAt, node }) => {
    const where = node ? `, on ${node}` : "";
    return `- ${asCode(name, 80)}, ${localTime(new Date(updatedAt))}${where}`;
  });
  if (files.length > lines.length) lines.push(`- and ${files.length - lines.length} more`);
  return [
    files.length > 0 ? `${agent} keeps these memory files ${whose}:` : `${agent} has no memory files ${whose}.`,
    lines.join("\n"),
    ...warnings,
    files.length > 0 && "To read, edit or erase them, open this chat in the web app and choose Memory.",
  ]
    .filter(Boolean)
    .join("\n\n");
}
