import { chmodSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isCorruption, isDiskFull, messageOf, TandemError } from "../core/errors.ts";
import type { Credential } from "../core/ports/gateway.ts";
import { createCredentials } from "../credentials/credentials.ts";
import type { Db } from "../db/database.ts";
import { createLocalLocks, takeLock } from "../db/locks.ts";
import { hasTables, MIGRATIONS, requireKnownSchema } from "../db/migrate.ts";
import { openSecrets } from "../db/secrets.ts";
import { damageOf } from "../db/sqlite/damage.ts";
import { openSqlite } from "../db/sqlite/open.ts";
import { hasBeenUsed, restoreAdvice } from "../operations/backup-files.ts";
import { ensureKeyFile } from "../operations/key-file.ts";
import { BACKUPS, DATABASE, MOVED, NODE_ID, USED } from "../operations/layout.ts";
import { createMinter } from "../parachute/minter.ts";
import { createSignInStore } from "../remote-mcp/sign-in-store.ts";
import { createTokenKeeper } from "../remote-mcp/tokens.ts";
import type { Config } from "./config.ts";
import { findDaemon } from "./daemon-file.ts";

export function makeDataDir({ dataDir, hidden }: Config): void {
  try {
    // Only a folder that exists can be hidden from an agent that may write above it.
    for (const folder of hidden) mkdirSync(folder, { recursive: true, mode: 0o700 });
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    chmodSync(dataDir, 0o700);
  } catch (error) {
    if (isDiskFull(error)) throw error;
    throw new TandemError(
      "invalid_config",
      `The state folder ${dataDir} cannot be used (${messageOf(error)}). Set PARACHUTE_HOME to a folder of your own.`,
    );
  }
}

/** Keeps every daemon out of the data folder until the result is disposed of. `fix` is for when one is in it. */
export function lockState(
  config: Config,
  fix = "Use that one, stop it, or set PARACHUTE_HOME to another folder.",
): Disposable {
  makeDataDir(config);
  const lock = takeLock(join(config.dataDir, "daemon.lock"));
  if (lock) return lock;
  const other = findDaemon(config);
  throw new TandemError(
    "already_running",
    `Tandem is already running on ${config.dataDir}${other ? ` (process ${other.pid}, ${other.url})` : ""}. ${fix}`,
  );
}

/** For a command: opening the database migrates it, and a daemon from before an upgrade could then no longer use it. */
export async function refuseBesideOlderDaemon(config: Config): Promise<void> {
  const daemon = findDaemon(config);
  const older =
    daemon && daemon.schema < MIGRATIONS.length ? [`process ${daemon.pid}`] : await olderNodes(config.databaseUrl);
  if (older.length === 0) return;
  throw new TandemError(
    "conflict",
    `An older Tandem is still running (${older.join(", ")}), and this command would change its database under it. Restart it first.`,
  );
}

/** The nodes that are running, if the cluster's schema is older than this program's. */
async function olderNodes(databaseUrl: string | undefined): Promise<string[]> {
  if (!databaseUrl) return [];
  await using db = await (await import("../db/postgres/open.ts")).connectPostgres(databaseUrl);
  if (!(await hasTables(db)) || (await requireKnownSchema(db)) === MIGRATIONS.length) return [];
  const names = await (await import("../cluster/boss.ts")).runningNodes(db, databaseUrl);
  return names.map((name) => `node ${name}`);
}

/** Keeps a daemon that lacks the variables off the old data, where it would answer messages and fire jobs again. */
export const movedNotice = ({ dataDir }: Config) => join(dataDir, MOVED);

/** Opens the database, and makes one only in a folder that never had one. `isThorough` has all of it read first. */
export async function openDatabase(config: Config, { isThorough = false } = {}): Promise<Db> {
  const { dataDir, databaseUrl } = config;
  makeDataDir(config);
  const backups = join(dataDir, BACKUPS);
  const anew = `To start with nothing instead, move ${dataDir} away.`;
  if (databaseUrl) {
    const ifEmpty = existsSync(join(dataDir, NODE_ID))
      ? `This node has been in a cluster. Check TANDEM_DATABASE_URL, or bring the data back with \`tandem restore FILE\`. ${anew}`
      : undefined;
    return (await import("../db/postgres/open.ts")).openPostgres(databaseUrl, { ifEmpty, backups });
  }
  if (existsSync(movedNotice(config))) {
    throw new TandemError(
      "invalid_config",
      `This install has moved to PostgreSQL. Set TANDEM_DATABASE_URL and TANDEM_SECRET_KEY; or, to go back to the data as it was then, delete ${movedNotice(config)}.`,
    );
  }
  const file = join(dataDir, DATABASE);
  const refusal = (damage: string) =>
    new TandemError("database_damaged", `The database ${file} is ${damage}. ${restoreAdvice(dataDir)} ${anew}`);
  try {
    const damage = hasBeenUsed(dataDir) && damageOf(file, { isThorough });
    if (damage) throw refusal(damage);
    const db = await openSqlite(file, { backups });
    if (!existsSync(join(dataDir, USED))) writeFileSync(join(dataDir, USED), "");
    return db;
  } catch (error) {
    if (error instanceof TandemError || isDiskFull(error)) throw error;
    if (isCorruption(error)) throw refusal(`damaged (${messageOf(error)})`);
    throw new TandemError(
      "invalid_config",
      `The database ${file} cannot be opened (${messageOf(error)}). Check the disk and the file's owner, or restore a copy.`,
    );
  }
}

export async function openCredentials(config: Config, db: Db, override?: Credential, exclusively = createLocalLocks()) {
  const secretKey = config.secretKey ?? ensureKeyFile(config.dataDir);
  const secrets = await openSecrets(db, Buffer.from(secretKey, "hex"));
  const { credential: fallback, modelUrl } = config;
  const minter = config.hub && createMinter(config.hub);
  const signIns = createSignInStore({ db, secrets });
  const mcpTokens = createTokenKeeper({ store: signIns, exclusively, minter });
  return {
    signIns,
    mcpTokens,
    secretKey,
    secrets,
    minter,
    credentials: createCredentials({ db, secrets, override, fallback, modelUrl, bearerOf: mcpTokens.bearerOf }),
  };
}
