import { sql } from "kysely";
import { turnLane } from "../conversations/rows.ts";
import { TandemError } from "../core/errors.ts";
import { OPEN_STATES } from "../core/message.ts";
import { type Cluster, isAlive, type NodeLoad } from "../core/ports/cluster.ts";
import type { Db } from "../db/database.ts";

/** The nodes of the cluster, each with the work of the threads that are placed on it. */
export async function listNodes(db: Db, cluster: Cluster | undefined): Promise<NodeLoad[]> {
  if (!cluster) return [];
  await cluster.refresh();
  const counts = await db
    .selectFrom("messages")
    .innerJoin("placements", (join) => join.on("placements.lane", "=", sql<string>`${turnLane("")} || thread_id`))
    .select(({ fn }) => [
      "node_id",
      fn.count<number>("thread_id").distinct().filterWhere("state", "=", "running").as("running"),
      fn.countAll<number>().filterWhere("state", "!=", "running").as("waiting"),
    ])
    .where("state", "in", OPEN_STATES)
    .groupBy("node_id")
    .execute();
  return cluster.members().map(({ sharedRoot: _, ...node }) => {
    const { running = 0, waiting = 0 } = counts.find(({ node_id }) => node_id === node.id) ?? {};
    return { ...node, running, waiting, isSelf: node.id === cluster.self.id };
  });
}

/** Takes a node that has gone off the list. If it starts again, it joins anew. */
export async function forgetNode(db: Db, cluster: Cluster | undefined, name: string): Promise<void> {
  await cluster?.refresh();
  const node = cluster?.members().find((member) => member.name === name);
  if (!node) throw new TandemError("not_found", `No node is named "${name}". \`tandem nodes\` lists them.`);
  if (isAlive(node)) throw new TandemError("conflict", `${name} is running. Stop it first.`);
  await db.deleteFrom("nodes").where("id", "=", node.id).execute();
}
