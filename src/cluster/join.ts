import { hostname } from "node:os";
import type { PgBoss } from "pg-boss";
import { hasCode } from "../core/errors.ts";
import type { Cluster } from "../core/ports/cluster.ts";
import { transact } from "../db/database.ts";
import { requireKnownSchema } from "../db/migrate.ts";
import type { Basics } from "../queue/lanes.ts";
import { createBoss } from "./boss.ts";
import { openClusterBus } from "./bus.ts";
import { createClusterEngine } from "./engine.ts";
import { createClusterLocks } from "./locks.ts";
import { type NodeFacts, refusal, register } from "./registry.ts";
import { createRoster } from "./roster.ts";

const ROSTER_MS = 2000;

export interface JoinDeps extends Basics<"db" | "log"> {
  url: string;
  /** Seals what the nodes say to each other. */
  key: Buffer;
  node: NodeFacts;
}

/** Makes this process a node of the cluster on `url`. Disposing of the result takes it out again. */
export async function joinCluster({ db, url, key, node, log }: JoinDeps) {
  await using joined = new AsyncDisposableStack();
  const bus = joined.use(await openClusterBus({ url, key, log }));
  const { exclusively } = joined.use(createClusterLocks(url));
  const boss = createBoss({ url, nodeId: node.id, log });
  joined.defer(() => boss.stop({ graceful: false }).catch(() => {}));
  await exclusively("join", () => boss.start());
  await refuseTwin(boss, node.id);

  const roster = createRoster({
    db,
    boss,
    selfId: node.id,
    onLoss({ name }) {
      log.warn({ node: name }, "a node is lost");
      // It may have stored something and not lived to publish it.
      bus.nudgeAll();
    },
  });
  const { name, hadCrashed } = await exclusively("join", async () => {
    await roster.refresh();
    const before = roster.members().find(({ id }) => id === node.id);
    return {
      name: await transact(db, (tx) => register(tx, node, roster.members(), "up")),
      hadCrashed: before && before.state !== "stopped",
    };
  });

  async function announce(state: "draining" | "stopped"): Promise<void> {
    // Without a database the others find out by the heartbeat.
    await db
      .updateTable("nodes")
      .set({ state })
      .where("id", "=", node.id)
      .execute()
      .catch(() => {});
    bus.publish("nodes", "", null);
  }
  joined.defer(() => announce("stopped"));
  await roster.refresh();
  bus.publish(hadCrashed ? "gap" : "nodes", "", null);

  const mustStop = Promise.withResolvers<unknown>();
  async function look(): Promise<void> {
    try {
      await Promise.all([roster.refresh(), requireKnownSchema(db)]);
      if (roster.members().some(({ id }) => id === node.id)) return;
      mustStop.resolve(refusal("This node was removed or replaced while it was lost. Start it again to have it join."));
    } catch (error) {
      if (hasCode(error, "schema_too_new")) mustStop.resolve(error);
    }
  }
  joined.use(setInterval(look, ROSTER_MS));
  joined.defer(bus.subscribe("nodes", "", look));

  const cluster: Cluster = { self: { id: node.id, name }, members: roster.members, refresh: roster.refresh };
  const owned = joined.move();
  return {
    bus,
    cluster,
    exclusively,
    engine: createClusterEngine({ db, boss, bus, cluster, log }),
    /** Resolves with the reason if this node must not go on: it is off the list, or older than the schema. */
    mustStop: mustStop.promise,
    /** Tells the others to take over this node's threads as its turns end. */
    drain: () => announce("draining"),
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

/** On one machine the state folder's lock keeps out a second daemon. It does not keep out one on a copy of the folder. */
async function refuseTwin(boss: PgBoss, id: string): Promise<void> {
  const instances = await boss.getInstances({ limit: 10_000 });
  const twin = instances.find(({ name, host, live }) => live && name === id && host !== hostname());
  if (!twin) return;
  throw refusal(
    `A node on ${twin.host} has a copy of this state folder. Delete node.id in this one; or, if that node has just died, wait 10 seconds.`,
  );
}
