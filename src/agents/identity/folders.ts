import { randomUUID } from "node:crypto";
import type { Db } from "../../db/database.ts";
import type { FolderStore, StoredFolder } from "../../model/agent-folders.ts";
import { type Cluster, isAlive } from "../../model/cluster.ts";
import { messageOf, TandemError } from "../../model/errors.ts";
import type { Bus, Topics } from "../../model/events.ts";
import { describeRename } from "../../model/former-name.ts";
import { listAgents } from "../roster.ts";
import { listHolders, renameOf } from "./holders.ts";

const ANSWER_MS = 60_000;

export interface AgentFolder extends StoredFolder {
  /** The agent's name or, if no definition is known for the folder, its id. */
  name: string;
  inService: boolean;
  node?: string;
}

export type AgentFolders = ReturnType<typeof createAgentFolders>;

/** The agents' private folders by name. In a cluster each node that is up answers for its own. */
export function createAgentFolders({
  db,
  bus,
  store,
  cluster,
}: {
  db: Db;
  bus: Bus;
  store: FolderStore;
  cluster?: Cluster;
}) {
  const perform = (remove?: string) => (remove === undefined ? store.list() : store.remove(remove));

  if (cluster) {
    bus.subscribe("folders-call", cluster.self.id, ({ callId, remove }) => {
      perform(remove).then(
        (found) => bus.publish("folders-answer", callId, { found }),
        (error) => {
          const code = error instanceof TandemError ? error.code : "internal";
          bus.publish("folders-answer", callId, { code, error: messageOf(error) });
        },
      );
    });
  }

  async function ask(node: Cluster["self"], remove?: string) {
    const callId = randomUUID();
    const answered = Promise.withResolvers<Topics["folders-answer"]>();
    using waiting = new DisposableStack();
    waiting.defer(bus.subscribe("folders-answer", callId, answered.resolve));
    const silence = { code: "not_running", error: `The node ${node.name} does not answer. Try again.` } as const;
    waiting.use(setTimeout(answered.resolve, ANSWER_MS, silence));
    bus.publish("folders-call", node.id, { callId, remove });
    const answer = await answered.promise;
    if (!("found" in answer)) throw new TandemError(answer.code, answer.error);
    return answer.found.map((folder) => ({ ...folder, node: node.name }));
  }

  async function onEveryNode(remove?: string): Promise<AgentFolder[]> {
    await cluster?.refresh();
    const nodes = cluster?.members().filter(isAlive);
    const found = nodes ? (await Promise.all(nodes.map((node) => ask(node, remove)))).flat() : await perform(remove);
    const names = await namesById();
    const inService = new Set((await listAgents(db)).map(({ definitionId }) => store.idOf(definitionId)));
    return found
      .map((folder) => ({ ...folder, name: names.get(folder.id) ?? folder.id, inService: inService.has(folder.id) }))
      .sort((one, other) => one.name.localeCompare(other.name));
  }

  async function namesById(): Promise<Map<string, string>> {
    const holders = await listHolders(db);
    return new Map(holders.flatMap(({ name, definition_id: id }) => (id === null ? [] : [[store.idOf(id), name]])));
  }

  /** Takes a name or an id from the list. Throws if `search` finds no folder with that id. */
  async function named(name: string, search: (id: string) => Promise<AgentFolder[]>): Promise<AgentFolder[]> {
    const names = await namesById();
    const [id = name] = names.has(name) ? [] : ([...names].find(([, holder]) => holder === name) ?? []);
    const found = await search(id);
    if (found.length > 0) return found;
    const fix = describeRename(await renameOf(db, name)) ?? "`tandem agent folders` lists them.";
    throw new TandemError("not_found", `"${name}" has no private folder. ${fix}`);
  }

  return {
    list: () => onEveryNode(),
    find: (name: string) => named(name, async (id) => (await onEveryNode()).filter((folder) => folder.id === id)),
    /** Gives what was removed. An agent in service starts afresh. */
    remove: (name: string) => named(name, onEveryNode),
  };
}
