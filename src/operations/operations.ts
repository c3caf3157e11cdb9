import type { Db } from "../db/database.ts";
import type { Log } from "../model/log.ts";
import type { Operations } from "../model/operations.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { BackupSource } from "./backup.ts";
import { stamp } from "./layout.ts";
import { createMetrics } from "./metrics.ts";
import { createRetention } from "./retention.ts";

interface OperationsDeps extends Omit<BackupSource, "withSecretKey"> {
  db: Db;
  lanes: Lanes;
  log: Log;
}

export function createOperations(deps: OperationsDeps) {
  const { countTurn, scrape } = createMetrics(deps);
  const retention = createRetention(deps);
  const operations: Operations = {
    metrics: scrape,
    applyRetention: retention.runSoon,
    async backup() {
      const { createBackup } = await import("./backup.ts");
      return { name: `tandem-${stamp()}.tar.gz`, archive: createBackup({ ...deps, withSecretKey: false }).archive };
    },
  };
  return { ...operations, countTurn, workers: { retention: retention.worker } };
}
