import { sql } from "kysely";
import { createFolders } from "../claude/folders.ts";
import { runningNodes } from "../cluster/boss.ts";
import { TandemError } from "../core/errors.ts";
import type { Config } from "../daemon/config.ts";
import { readNodeId } from "../daemon/deployment.ts";
import { copyTables, emptyTables } from "../db/copy.ts";
import { type Db, transact } from "../db/database.ts";
import { hasTables, migrate } from "../db/migrate.ts";
import { copyPostgres } from "../db/postgres/copy.ts";
import { listRevoked } from "../db/revoked.ts";
import { openFile } from "../db/sqlite/file.ts";
import { openSqlite } from "../db/sqlite/open.ts";
import { downloadFolder } from "../folder-sync/download-folder.ts";
import { listStored, listTooLarge, markRestored } from "../folder-sync/store.ts";
import { indexAllNotes } from "../vault/embedded/search-index.ts";

// What a backup and a restore do when the backup is a cluster's, or goes into one.

/** The other nodes that have private files which the database lacks, and so a backup that is made here too. */
export async function nodesWithMoreFiles(postgres: Db, config: Config): Promise<string[]> {
  const { rows } = await sql`select 1 where to_regclass('folder_copies') is not null`.execute(postgres);
  if (rows.length === 0) return [];
  const ownId = readNodeId(config.dataDir);
  const nodes = await postgres.selectFrom("nodes").select(["id", "name"]).execute();
  const tooLarge = new Set((await listTooLarge(postgres)).map(({ node }) => node));
  return nodes.filter(({ id, name }) => id !== ownId && tooLarge.has(name)).map(({ name }) => name);
}

function isOfCluster(file: string): boolean {
  using database = openFile(file);
  return database.prepare("select 1 from nodes").get() !== undefined;
}

/**
 * One machine has no nodes, keeps private files on its disk alone, and needs the search index that a cluster's backup
 * lacks.
 */
export async function adaptToOneMachine(unpacked: string, filesRoot: string): Promise<void> {
  if (!isOfCluster(unpacked)) return;
  await using db = await openSqlite(unpacked);
  const { agentsRoot } = createFolders(filesRoot);
  for (const id of await listStored(db)) await downloadFolder(db, agentsRoot, id);
  await transact(db, async (tx) => {
    for (const table of ["nodes", "placements", "folder_copies", "folder_chunks"] as const)
      await tx.deleteFrom(table).execute();
    await tx.updateTable("folder_vaults").set({ node: "" }).execute();
    await indexAllNotes(tx);
  });
}

/** The options of `restoreBackup` that put a backup into PostgreSQL. */
export async function intoCluster(postgres: Db, url: string, onProgress: (doing: string) => void) {
  const hasData = await hasTables(postgres);

  async function requireStopped(): Promise<void> {
    const running = hasData ? await runningNodes(postgres, url) : [];
    if (running.length === 0) return;
    throw new TandemError(
      "already_running",
      `These nodes are running: ${running.join(", ")}. Stop them before you restore. One that has just died counts for 10 seconds.`,
    );
  }

  async function adapt(unpacked: string): Promise<void> {
    if (isOfCluster(unpacked)) return;
    throw new TandemError(
      "conflict",
      "This backup is of one machine. Nothing has changed. Restore it without TANDEM_DATABASE_URL, and then run `tandem move`.",
    );
  }

  async function replace(unpacked: string, former: string): Promise<void> {
    onProgress("keeping a copy of the present data");
    if (hasData) await copyPostgres(postgres, former);
    await using sqlite = await openSqlite(unpacked);
    await requireStopped();
    await migrate(postgres);
    await transact(postgres, async (tx) => {
      await emptyTables(sqlite, tx);
      await copyTables(sqlite, tx, (table) => onProgress(`restored ${table}`));
      await tx.updateTable("nodes").set({ state: "stopped" }).execute();
      await markRestored(tx);
      onProgress("indexing the notes for search");
      await indexAllNotes(tx);
    });
  }

  await requireStopped();
  return { adapt, cluster: { revoked: hasData ? await listRevoked(postgres) : undefined, replace } };
}
