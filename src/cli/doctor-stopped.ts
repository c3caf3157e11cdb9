import { messageOf } from "../model/errors.ts";
import type { Finding } from "../model/finding.ts";
import { QUIET } from "../model/log.ts";
import { IN_POSTGRES, SOUND } from "../operations/database-health.ts";
import type { Config } from "./config.ts";
import { createContainment } from "./containment.ts";
import { startDemoModel } from "./daemon.ts";
import { examine, examineSandbox } from "./doctor.ts";
import { listen } from "./listen.ts";
import { makeDataDir, openCredentials, openDatabase } from "./state.ts";

/** The doctor's checks while no daemon runs, with those that say whether one could start. */
export async function examineStopped(config: Config): Promise<Finding[]> {
  await using opened = new AsyncDisposableStack();
  makeDataDir(config);
  const containment = createContainment(config, QUIET);
  opened.defer(containment.sandbox.close);
  const port = await listen(config).then(
    (listener): Finding => {
      listener[Symbol.dispose]();
      return { check: "port", status: "ok", detail: `Tandem is not running, and port ${config.port} is free.` };
    },
    (error): Finding => ({ check: "port", status: "fail", detail: messageOf(error) }),
  );
  try {
    const db = opened.use(await openDatabase(config, { isThorough: true }));
    const { credentials } = await openCredentials(config, db, config.demo ? await startDemoModel(opened) : undefined);
    const storage = [config.databaseUrl ? IN_POSTGRES : SOUND];
    return [...(await examine({ db, credentials, containment, hub: config.hub, storage })), port];
  } catch (error) {
    return [
      ...(await examineSandbox(containment)),
      { check: "database", status: "fail", detail: messageOf(error) },
      port,
    ];
  }
}
