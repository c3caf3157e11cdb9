import { join } from "node:path";
import { sql } from "kysely";
import { z } from "zod";
import { entriesOf } from "../core/files.ts";
import type { Bus } from "../core/ports/bus.ts";
import { type Cluster, isAlive } from "../core/ports/cluster.ts";
import { serveCalls } from "../core/ports/node-calls.ts";
import type { Db } from "../db/database.ts";
import { isPostgres } from "../db/dialect.ts";
import { BACKUPS, CHECKOUTS, DATABASE, PROGRAM, RESTORES, SCRATCH, SNAPSHOTS } from "./layout.ts";

const LABELS = {
  database: "Database",
  files: "Files",
  sessions: "Claude's sessions",
  backups: "Backups",
  agent: "Private files",
  shared: "Shared folder",
  checkouts: "Checkouts",
  snapshots: "Snapshots for undo",
  threads: "Threads' working files",
  program: "Tandem's own program",
  other: "Other",
};

export const DiskUse = z.object({
  kind: z
    .enum(Object.keys(LABELS) as (keyof typeof LABELS)[])
    .describe("Files and sessions lie in the database, and are left out of its figure."),
  label: z.string().describe("The kind, in words."),
  name: z.string().optional().describe("The agent, or the shared folder."),
  node: z.string().optional().describe("In a cluster, whose disk it is on. Absent for what is in PostgreSQL."),
  bytes: z.number(),
});
export type DiskUse = z.infer<typeof DiskUse>;
type Measured = Omit<DiskUse, "label">;

const ANSWER_MS = 120_000;

/** By the name in the data folder. */
const KINDS: Record<string, DiskUse["kind"] | undefined> = {
  ...Object.fromEntries(["", "-wal", "-shm"].map((ending) => [DATABASE + ending, "database"])),
  [BACKUPS]: "backups",
  [RESTORES]: "backups",
  agents: "agent",
  shared: "shared",
  [CHECKOUTS]: "checkouts",
  [SNAPSHOTS]: "snapshots",
  [PROGRAM]: "program",
  [SCRATCH]: "threads",
  inbox: "threads",
  outputs: "threads",
};
/** These have a folder for each agent, name or thread. */
const ITEMISED: DiskUse["kind"][] = ["agent", "shared", "checkouts"];

interface DiskUsageDeps {
  db: Db;
  bus: Bus;
  cluster?: Cluster;
  dataDir: string;
  /** What each path takes of the disk. */
  sizesOf(paths: string[]): Promise<Map<string, number>>;
  /** The agents' names, by those of their private folders. */
  agentNames(): Promise<Map<string, string>>;
}

/** Gives what takes the space, the largest first. In a cluster each node that is up answers for its own disk. */
export function createDiskUsage({ db, bus, cluster, dataDir, sizesOf, agentNames }: DiskUsageDeps) {
  const namesIn = async (folder: string) => (await entriesOf(folder)).map(({ name }) => name);

  async function measureHere(): Promise<Measured[]> {
    const places = new Map<string, Omit<Measured, "bytes">>();
    for (const entry of await namesIn(dataDir)) {
      const [path, kind] = [join(dataDir, entry), KINDS[entry] ?? "other"];
      if (!ITEMISED.includes(kind)) places.set(path, { kind });
      else for (const name of await namesIn(path)) places.set(join(path, name), { kind, name });
    }
    const sizes = await sizesOf([...places.keys()]);
    return [...places].map(([path, place]) => ({ ...place, node: cluster?.self.name, bytes: sizes.get(path) ?? 0 }));
  }

  const askNode = serveCalls(bus, cluster, { name: "disk-usage", timeoutMs: ANSWER_MS, perform: measureHere });

  return async function diskUsage(): Promise<DiskUse[]> {
    await cluster?.refresh();
    const nodes = cluster?.members().filter(isAlive) ?? [undefined];
    const onDisks = (await Promise.all(nodes.map((node) => askNode(node?.id, null)))).flat();
    const [agents, threads] = [await agentNames(), await agentsByThread(db, onDisks)];
    const named = onDisks.map((use) => {
      const names = use.kind === "agent" ? agents : use.kind === "checkouts" ? threads : undefined;
      return { ...use, name: names?.get(use.name ?? "") ?? use.name };
    });
    return totalled([...named, ...(await inDatabase(db))]);
  };
}

async function agentsByThread(db: Db, uses: Measured[]): Promise<Map<string, string | null>> {
  const ids = uses.flatMap(({ kind, name }) => (kind === "checkouts" && name) || []);
  const threads = await db
    .selectFrom("threads")
    .select(["id", "agent"])
    .where("id", "in", ["", ...ids])
    .execute();
  return new Map(threads.map(({ id, agent }) => [id, agent]));
}

/** Moves the files and the sessions out of the database's figure. Both databases know a value's length without reading it. */
async function inDatabase(db: Db): Promise<Measured[]> {
  async function bytesIn(table: "blobs" | "checkpoints"): Promise<number> {
    const total = db.selectFrom(table).select(({ fn }) => fn.sum(fn("length", ["bytes"])).as("bytes"));
    return Number((await total.executeTakeFirst())?.bytes ?? 0);
  }
  const files = await bytesIn("blobs");
  const sessions = await bytesIn("checkpoints");
  const server =
    isPostgres(db) && (await sql<{ bytes: string }>`select pg_database_size(current_database()) as bytes`.execute(db));
  return [
    { kind: "database", bytes: Number(server ? server.rows[0]?.bytes : 0) - files - sessions },
    { kind: "files", bytes: files },
    { kind: "sessions", bytes: sessions },
  ];
}

/** PostgreSQL compresses, so what it holds can be more than its size. */
function totalled(uses: Measured[]): DiskUse[] {
  const totals = new Map<string, DiskUse>();
  for (const use of uses) {
    const key = JSON.stringify([use.kind, use.name, use.node]);
    totals.set(key, { ...use, label: LABELS[use.kind], bytes: use.bytes + (totals.get(key)?.bytes ?? 0) });
  }
  return [...totals.values()].filter(({ bytes }) => bytes > 0).sort((one, other) => other.bytes - one.bytes);
}
