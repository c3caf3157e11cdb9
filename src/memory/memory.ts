import { existsSync } from "node:fs";
import { requireChannel } from "../agents/routing.ts";
import type { Agent } from "../core/agent.ts";
import { isGroup } from "../core/audience.ts";
import { ignoring, isRefusal, TandemError } from "../core/errors.ts";
import type { FolderCopies } from "../core/ports/agent-folders.ts";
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
import { asCode, localTime } from "../core/text.ts";
import type { Db } from "../db/database.ts";
import { memoryIn } from "./folder.ts";

const ANSWER_MS = 10_000;
const LISTED_IN_CHAT = 40;

interface MemoryDeps {
  db: Db;
  bus: Bus;
  cluster?: Cluster;
  copies?: FolderCopies;
  /** This machine's own. */
  runner: Pick<TurnRunner, "processes" | "markStale">;
  homeOf(agent: Pick<Agent, "definitionId" | "shared">, audience: string): string;
}

type Input<Action extends keyof MemoryActions> = Parameters<MemoryActions[Action]>[0];

export type Memory = ReturnType<typeof createMemory>;

/** Claude's memory files, for the people that they are about. In a cluster this node works on its copy of them. */
export function createMemory({ db, bus, cluster, copies, runner, homeOf }: MemoryDeps) {
  let lastChange: Promise<unknown> = Promise.resolve();

  async function filesOf(owner: MemoryOwner): Promise<MemoryActions> {
    const home = homeOf(owner, owner.audience);
    await copies?.syncMemory(home);
    return memoryIn(home);
  }

  /** One at a time, so that two edits of one version cannot both pass. */
  function inTurn<Result>(change: () => Promise<Result>): Promise<Result> {
    const result = lastChange.then(change);
    lastChange = result.catch(() => {});
    return result;
  }

  /** Has this node go by a change. Claude Code reads its memory only when its process starts. */
  async function follow(owner: MemoryOwner): Promise<void> {
    const home = homeOf(owner, owner.audience);
    for (const { agent, audience, threadId } of runner.processes())
      if (homeOf(agent, audience) === home) runner.markStale(threadId);
    if (existsSync(home)) await copies?.syncMemory(home);
  }

  async function perform({ owner, erasesAll }: MemoryCall): Promise<null> {
    try {
      // Each node erases its own too, since it may have some that it could not give to the others.
      if (erasesAll && existsSync(homeOf(owner, owner.audience)))
        await inTurn(async () => (await filesOf(owner)).eraseAll({}));
      return null;
    } finally {
      await follow(owner);
    }
  }

  const askNode = serveCalls(bus, cluster, { name: "memory", timeoutMs: ANSWER_MS, perform });

  /** Carries a call out here, and then on the other nodes. Gives a warning for each that is down. */
  async function onEveryNode(call: MemoryCall): Promise<string[]> {
    await perform(call);
    await cluster?.refresh();
    const others = cluster?.members().filter(({ id }) => id !== cluster.self.id) ?? [];
    const warnings = others.map(async (node) => {
      const hasAnswered = isAlive(node) && (await askNode(node.id, call).then(() => true, ignoring("not_running")));
      return hasAnswered
        ? []
        : `The node ${node.name} is down, so any memory on it is erased only when it starts again.`;
    });
    return (await Promise.all(warnings)).flat();
  }

  async function list(owner: MemoryOwner): Promise<MemoryListing> {
    const { files, warnings } = await (await filesOf(owner)).list({});
    const order = ({ name }: MemoryFile) => `${name === MEMORY_INDEX ? 0 : 1}${name}`;
    return { files: files.sort((one, other) => order(one).localeCompare(order(other))), warnings };
  }

  async function change<Result>(owner: MemoryOwner, make: (files: MemoryActions) => Promise<Result>): Promise<Result> {
    const result = await inTurn(async () => make(await filesOf(owner)));
    await onEveryNode({ owner });
    return result;
  }

  /** The memory that the agent on a channel has for an audience. */
  async function ownerOf(channel: string, audience: string): Promise<MemoryOwner & { agent: string }> {
    const { agent } = await requireChannel(db, channel);
    if (!agent) throw new TandemError("not_found", `No agent answers ${channel}, so it has no memory files.`);
    return { agent: agent.name, definitionId: agent.definitionId, shared: agent.shared, audience };
  }

  return {
    ownerOf,
    list,
    read: async (owner: MemoryOwner, input: Input<"read">) => (await filesOf(owner)).read(input),
    edit: (owner: MemoryOwner, input: Input<"edit">) => change(owner, (files) => files.edit(input)),
    erase: (owner: MemoryOwner, input: Input<"erase">) => change(owner, (files) => files.erase(input)),

    async eraseAll(owner: MemoryOwner): Promise<{ warnings: string[] }> {
      await filesOf(owner);
      return { warnings: await onEveryNode({ owner, erasesAll: true }) };
    },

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

  const lines = files
    .slice(0, LISTED_IN_CHAT)
    .map(({ name, updatedAt }) => `- ${asCode(name, 80)}, ${localTime(new Date(updatedAt))}`);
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
