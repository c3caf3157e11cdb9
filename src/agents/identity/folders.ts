import { describeRename } from "../../core/belongings.ts";
import { TandemError } from "../../core/errors.ts";
import type {
  FolderCall,
  FolderCopies,
  FolderStore,
  ListedFolder,
  StoredFolder,
} from "../../core/ports/agent-folders.ts";
import type { Bus } from "../../core/ports/bus.ts";
import { type Cluster, isAlive } from "../../core/ports/cluster.ts";
import { serveCalls } from "../../core/ports/node-calls.ts";
import type { Db } from "../../db/database.ts";
import { listAgents } from "../roster.ts";
import { listHolders, renameOf } from "./holders.ts";

const ANSWER_MS = 60_000;

const isIn = (id: string, folder: string) => id === folder || id.startsWith(`${folder}/`);
const isAmong = (found: StoredFolder[], id: string) => found.some((folder) => isIn(id, folder.id));
const concerns = (call: FolderCall, id: string) =>
  "remove" in call ? isIn(id, call.remove) : call.audience === undefined || id.endsWith(`/${call.audience}`);

export type AgentFolders = ReturnType<typeof createAgentFolders>;

/** The agents' private folders by name. In a cluster each node that is up answers for its own. */
export function createAgentFolders({
  db,
  bus,
  store,
  cluster,
  copies,
}: {
  db: Db;
  bus: Bus;
  store: FolderStore;
  cluster?: Cluster;
  copies?: FolderCopies;
}) {
  const perform = (call: FolderCall) => ("remove" in call ? store.remove(call.remove) : store.list(call.audience));

  const askNode = serveCalls(bus, cluster, { name: "folders", timeoutMs: ANSWER_MS, perform });

  async function ask(node: Cluster["self"], call: FolderCall) {
    const found = await askNode(node.id, call);
    return found.map((folder) => ({ ...folder, node: node.name }));
  }

  async function onEveryNode(call: FolderCall = {}): Promise<ListedFolder[]> {
    await cluster?.refresh();
    const nodes = cluster?.members().filter(isAlive);
    const askAll = async (call: FolderCall) =>
      nodes ? (await Promise.all(nodes.map((node) => ask(node, call)))).flat() : perform(call);
    let found = await askAll(call);
    // What only the database has, since its nodes are gone, is brought here, so that it can be listed and removed.
    const missing = ((await copies?.list()) ?? []).filter((id) => concerns(call, id) && !isAmong(found, id));
    for (const id of missing) await copies?.fetch(id);
    if (missing.length > 0) found = await askAll(call);
    if ("remove" in call && found.length > 0) await copies?.clear(call.remove);
    const names = await namesById();
    const inService = new Set((await listAgents(db)).map(({ definitionId }) => store.idOf(definitionId)));
    return found
      .map((folder) => {
        const [agentId = ""] = folder.id.split("/");
        return { ...folder, name: names.get(agentId) ?? agentId, inService: inService.has(agentId) };
      })
      .sort((one, other) => one.name.localeCompare(other.name));
  }

  async function namesById(): Promise<Map<string, string>> {
    const holders = await listHolders(db);
    return new Map(holders.flatMap(({ name, definition_id: id }) => (id === null ? [] : [[store.idOf(id), name]])));
  }

  /** Takes a name or an id from the list. Throws if `search` finds no folder with that id. */
  async function named(name: string, search: (id: string) => Promise<ListedFolder[]>): Promise<ListedFolder[]> {
    const names = await namesById();
    const [id = name] = names.has(name) ? [] : ([...names].find(([, holder]) => holder === name) ?? []);
    const found = await search(id);
    if (found.length > 0) return found;
    const fix = describeRename(await renameOf(db, name)) ?? "`tandem agent folders` lists them.";
    throw new TandemError("not_found", `"${name}" has no private folder. ${fix}`);
  }

  return {
    namesById,
    list: () => onEveryNode(),
    find: (name: string) => named(name, async (id) => (await onEveryNode()).filter((folder) => folder.id === id)),
    /** Gives what was removed. An agent in service starts afresh. */
    remove: (name: string) => named(name, (remove) => onEveryNode({ remove })),

    /** Brings here what agents keep for one person or group. `elsewhere` names the folders that may have more. */
    async gather(audience: string): Promise<{ here: ListedFolder[]; elsewhere: string[] }> {
      const isTheirs = (id: string) => concerns({ audience }, id);
      // A folder that is here already may lack a part, or be behind.
      for (const id of ((await copies?.list()) ?? []).filter(isTheirs)) await copies?.fetch(id);
      const found = await onEveryNode({ audience });
      const onNodesThatAreDown = ((await copies?.tooLarge()) ?? [])
        .filter(({ id, node }) => isTheirs(id) && !found.some((one) => one.id === id && one.node === node))
        .map(({ id, node }) => ({ path: `agents/${id}`, node }));
      const isHere = ({ node }: { node?: string }) => node === cluster?.self.name;
      const others = [...found, ...onNodesThatAreDown].filter((folder) => !isHere(folder));
      return {
        here: found.filter(isHere),
        elsewhere: [...new Set(others.map(({ path, node }) => `${path} on ${node}`))],
      };
    },

    async removeAllOf(audience: string): Promise<void> {
      for (const { id } of await onEveryNode({ audience })) await onEveryNode({ remove: id });
      await copies?.markDeleted(audience);
    },
  };
}
