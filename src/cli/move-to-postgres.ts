import { existsSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { listAgents } from "../agents/roster.ts";
import { register } from "../cluster/registry.ts";
import { turnLane } from "../conversations/rows.ts";
import { hasHostPaths } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import type { Config } from "../daemon/config.ts";
import { describeNode } from "../daemon/deployment.ts";
import { lockState, movedNotice, openDatabase } from "../daemon/state.ts";
import { copyTables } from "../db/copy.ts";
import { type Tx, transact } from "../db/database.ts";
import { openPostgres, addressOf as placeOfDatabase } from "../db/postgres/open.ts";
import { openSecrets, saveClusterKey } from "../db/secrets.ts";
import { hasBeenUsed } from "../operations/backup-files.ts";
import { DATABASE, SECRET_KEY } from "../operations/layout.ts";
import { reviseNote } from "../vault/embedded/notes.ts";
import { findNote } from "../vault/embedded/rows.ts";
import { indexAllNotes } from "../vault/embedded/search-index.ts";

/**
 * Moves the install in the state folder to the PostgreSQL that the environment names, in one transaction.
 * The folder becomes the cluster's first node, so its threads keep their files.
 */
export async function moveToPostgres(config: Config, onProgress: (done: string) => void) {
  const { databaseUrl, dataDir, secretKey = "" } = config;
  const keyFile = join(dataDir, SECRET_KEY);
  const keyAdvice = `Set TANDEM_SECRET_KEY to this install's key, which is in ${keyFile} unless you gave it another.`;
  if (!databaseUrl)
    throw new TandemError("invalid_config", `Set TANDEM_DATABASE_URL to an empty database. ${keyAdvice}`);
  if (!existsSync(join(dataDir, DATABASE)) && !hasBeenUsed(dataDir)) {
    throw new TandemError("not_found", `There is no install in ${dataDir}. Set PARACHUTE_HOME as for the daemon.`);
  }
  using _lock = lockState(config, "Stop it first.");
  await using sqlite = await openDatabase({ ...config, databaseUrl: undefined });
  const key = Buffer.from(secretKey, "hex");
  if ((await openSecrets(sqlite, key)).hadUnreadable) {
    throw new TandemError(
      "invalid_config",
      `That secret key does not open every stored secret. ${keyAdvice} Secrets whose key is lost must be entered again or removed first.`,
    );
  }
  await saveClusterKey(sqlite, key);
  await using postgres = await openPostgres(databaseUrl);

  const moved = await transact(postgres, async (tx) => {
    await copyTables(sqlite, tx, (table, rows) => rows > 0 && onProgress(`${table}: ${rows}`));
    onProgress("indexing the notes for search");
    await indexAllNotes(tx);
    const node = describeNode(config);
    const name = await register(tx, node, [], "stopped");
    await homeAllThreads(tx, node.id);
    return { name, ...(await pinHostPaths(tx, name)) };
  });
  const address = placeOfDatabase(databaseUrl);
  await writeFileAtomic(movedNotice(config), `${address}\n`);
  return { ...moved, address };
}

async function homeAllThreads(tx: Tx, nodeId: string): Promise<void> {
  const placements = tx
    .selectFrom("threads")
    .select((row) => [
      row(row.val(turnLane("")), "||", row.ref("id")).as("lane"),
      row.val(nodeId).as("node_id"),
      row.val(nodeId).as("files_node_id"),
    ]);
  await tx.insertInto("placements").columns(["lane", "node_id", "files_node_id"]).expression(placements).execute();
}

/** A definition in a remote vault cannot be changed in this transaction, and is left to the owner. */
async function pinHostPaths(tx: Tx, worker: string): Promise<{ pinned: string[]; unpinned: string[] }> {
  await tx.updateTable("folder_vaults").set({ node: worker }).execute();
  const result = { pinned: [] as string[], unpinned: [] as string[] };
  for (const agent of await listAgents(tx)) {
    if (agent.worker || !hasHostPaths(agent)) continue;
    const note = agent.definedIn === EMBEDDED && (await findNote(tx, EMBEDDED, agent.definitionId));
    if (note) await reviseNote(tx, note, { metadata: { worker } }, { kind: "owner" });
    result[note ? "pinned" : "unpinned"].push(agent.name);
  }
  return result;
}
