import { TandemError } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import type { Operations, SetBack } from "../core/ports/operations.ts";
import type { Db, Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import { listBackups } from "./backup-files.ts";
import { createClock, shortenTokens, shortenWaits } from "./clock.ts";
import { createDailyBackups } from "./daily-backups.ts";
import { createPostgresHealth, createSqliteHealth } from "./database-health.ts";
import { sealKey } from "./key-file.ts";
import { stamp } from "./layout.ts";
import { createMetrics } from "./metrics.ts";
import { createRetention } from "./retention.ts";

/** Also the wait for the first look, so that a start costs nothing more. */
const BACKUP_LOOK_MS = 10 * 60_000;

interface OperationsDeps {
  db: Db;
  lanes: Lanes;
  log: Log;
  dataDir: string;
  databaseUrl?: string;
  version: string;
  /** The one in use, in hex. */
  secretKey: string;
  onClockSetBack(tx: Tx, setBack: SetBack): Promise<void>;
}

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

  const operations: Operations = {
    metrics: scrape,
    applyRetention: retention.runSoon,
    database: examineDatabase,
    backups: () => (daily ? listBackups(dataDir) : []),

    async findings(isThorough) {
      const database = await examineDatabase(isThorough);
      return daily && database.status === "ok" ? [database, await daily.finding()] : [database];
    },

    async backup(passphrase) {
      const { status, detail, fix } = await examineDatabase();
      if (status === "fail") throw new TandemError("database_damaged", `${detail} ${fix}`);
      const { createBackup } = await import("./backup.ts");
      const sealedKey = passphrase === undefined ? undefined : await sealKey(secretKey, passphrase);
      const { archive } = createBackup({ dataDir, databaseUrl, version, withSecretKey: false, sealedKey });
      return { name: `tandem-${stamp()}.tar.gz`, archive };
    },
  };

  return {
    ...operations,
    countTurn,
    isClockSteady: clock.isSteady,
    worker: retention.worker,

    async start(): Promise<void> {
      await clock.start();
      await retention.runSoon();
      clock.every(BACKUP_LOOK_MS, async () => {
        await health?.rescueIfDeleted();
        if (clock.isSteady()) await daily?.runIfDue();
      });
    },

    async stop(): Promise<void> {
      daily?.stop();
      await clock.stop();
      await health?.rescueIfDeleted();
    },
  };
}
