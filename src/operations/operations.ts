import { TandemError } from "../core/errors.ts";
import type { SetBack } from "../core/job.ts";
import type { Tx } from "../db/database.ts";
import { returnFreeSpace } from "../db/free-space.ts";
import { listBackups } from "./backup-files.ts";
import { createClock, shortenTokens, shortenWaits } from "./clock.ts";
import { createDailyBackups, type DailyBackupsDeps } from "./daily-backups.ts";
import { createPostgresHealth, createSqliteHealth } from "./database-health.ts";
import { sealKey } from "./key-file.ts";
import { stamp } from "./layout.ts";
import { createMetrics } from "./metrics.ts";
import { createRetention, type RetentionDeps } from "./retention.ts";

/** Also the wait for the first look, so that a start costs nothing more. */
const BACKUP_LOOK_MS = 10 * 60_000;

interface OperationsDeps extends RetentionDeps, DailyBackupsDeps {
  databaseUrl?: string;
  /** The one in use, in hex. */
  secretKey: string;
  onClockSetBack(tx: Tx, setBack: SetBack): Promise<void>;
  /** Removes the files that nothing needs any more. */
  tidyFiles(): Promise<void>;
}

export type Operations = ReturnType<typeof createOperations>;

/** What looking after a daemon takes. */
export function createOperations(deps: OperationsDeps) {
  const { dataDir, databaseUrl, version, secretKey } = deps;
  const { countTurn, scrape } = createMetrics(deps);
  const retention = createRetention(deps);
  const daily = databaseUrl ? undefined : createDailyBackups(deps);
  const health = databaseUrl ? undefined : createSqliteHealth(deps);
  const examineDatabase = health?.examine ?? createPostgresHealth(deps);
  const clock = createClock({
    ...deps,
    async onSetBack(tx, setBack) {
      await shortenWaits(tx, deps.lanes, setBack);
      if (!setBack.isBehind) await shortenTokens(tx);
      await deps.onClockSetBack(tx, setBack);
    },
  });

  return {
    metrics: scrape,
    /** Removes what is now older than the settings keep. */
    applyRetention: retention.runSoon,
    /** Whether the database is sound, as far as is known. It does not wait for the database. */
    database: examineDatabase,
    backups: () => listBackups(dataDir),

    /** How the database and the daily backups are doing. `isThorough` has all of the database read first. */
    async findings(isThorough?: boolean) {
      const database = await examineDatabase(isThorough);
      return daily && database.status === "ok" ? [database, await daily.finding()] : [database];
    },

    /** A .tar.gz of the data folder. It has the secret key only under a passphrase. */
    async backup(passphrase?: string) {
      const { status, detail, fix } = await examineDatabase();
      if (status === "fail") throw new TandemError("database_damaged", `${detail} ${fix}`);
      const { createBackup } = await import("./backup.ts");
      const sealedKey = passphrase === undefined ? undefined : await sealKey(secretKey, passphrase);
      const { archive } = createBackup({
        dataDir,
        postgres: databaseUrl ? deps.db : undefined,
        version,
        withSecretKey: false,
        sealedKey,
      });
      return { name: `tandem-${stamp()}.tar.gz`, archive };
    },

    countTurn,
    isClockSteady: clock.isSteady,
    worker: retention.worker,

    async start(): Promise<void> {
      await clock.start();
      await retention.runSoon();
      clock.every(BACKUP_LOOK_MS, async () => {
        await health?.rescueIfDeleted();
        if (!clock.isSteady()) return;
        await daily?.runIfDue();
        await deps.tidyFiles();
        await returnFreeSpace(deps.db);
      });
    },

    async stop(): Promise<void> {
      daily?.stop();
      await clock.stop();
      await health?.rescueIfDeleted();
    },
  };
}
