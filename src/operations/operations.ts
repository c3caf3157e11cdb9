import type { Db, Tx } from "../db/database.ts";
import type { Log } from "../model/log.ts";
import type { Operations, SetBack } from "../model/operations.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { BackupSource } from "./backup.ts";
import { createClock } from "./clock.ts";
import { stamp } from "./layout.ts";
import { createMetrics } from "./metrics.ts";
import { createRetention } from "./retention.ts";
import { shortenWaits } from "./set-back.ts";

interface OperationsDeps extends Omit<BackupSource, "withSecretKey"> {
  db: Db;
  lanes: Lanes;
  log: Log;
  onClockSetBack?(tx: Tx, setBack: SetBack): Promise<void>;
}

export function createOperations(deps: OperationsDeps) {
  const { countTurn, scrape } = createMetrics(deps);
  const retention = createRetention(deps);
  const clock = createClock({
    ...deps,
    async onSetBack(tx, setBack) {
      await shortenWaits(tx, deps.lanes, setBack);
      await deps.onClockSetBack?.(tx, setBack);
    },
  });
  const operations: Operations = {
    metrics: scrape,
    applyRetention: retention.runSoon,
    async backup() {
      const { createBackup } = await import("./backup.ts");
      return { name: `tandem-${stamp()}.tar.gz`, archive: createBackup({ ...deps, withSecretKey: false }).archive };
    },
  };
  return {
    ...operations,
    countTurn,
    isClockSteady: clock.isSteady,
    workers: { retention: retention.worker },

    async start(): Promise<void> {
      await clock.start();
      await retention.runSoon();
    },

    stop: clock.stop,
  };
}
