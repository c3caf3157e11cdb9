import { capsOf } from "../core/caps.ts";
import { hasCode, messageOf } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import { QUIET } from "../core/log.ts";
import { DEFAULT_SETTINGS } from "../core/settings.ts";
import type { Config } from "../daemon/config.ts";
import { startDemoModel } from "../daemon/daemon.ts";
import { findWorker } from "../daemon/daemon-file.ts";
import { examine, examineSandbox } from "../daemon/doctor.ts";
import { listen } from "../daemon/listen.ts";
import { createSandboxing } from "../daemon/sandboxing.ts";
import { makeDataDir, openCredentials, openDatabase, refuseBesideOlderDaemon } from "../daemon/state.ts";
import { checkVersion } from "../daemon/upgrade.ts";
import { readSettings } from "../db/settings.ts";
import { listBackups } from "../operations/backup-files.ts";
import { IN_POSTGRES, SOUND } from "../operations/database-health.ts";

/** The doctor's checks while no daemon answers: whether one could start, or how the worker here is doing. */
export async function examineStopped(config: Config): Promise<Finding[]> {
  await using opened = new AsyncDisposableStack();
  makeDataDir(config);
  let settings = DEFAULT_SETTINGS;
  const sandboxing = createSandboxing(config, QUIET, () => capsOf(settings));
  opened.defer(sandboxing.sandbox.close);
  const worker = findWorker(config);
  const last = worker ? checkVersion(worker.program) : await examinePort(config);
  try {
    await refuseBesideOlderDaemon(config);
    const db = opened.use(await openDatabase(config, { isThorough: true }));
    settings = await readSettings(db);
    const { credentials } = await openCredentials(config, db, config.demo ? await startDemoModel(opened) : undefined);
    const storage = [config.databaseUrl ? IN_POSTGRES : SOUND];
    return [...(await examine({ db, credentials, sandboxing, hub: config.hub, storage })), last];
  } catch (error) {
    const [latest] = hasCode(error, "database_damaged") && !config.databaseUrl ? listBackups(config.dataDir) : [];
    const remedy = latest && { kind: "restore" as const, file: latest.file, createdAt: latest.createdAt };
    return [
      ...(await examineSandbox(sandboxing)),
      { check: "database", status: "fail", detail: messageOf(error), remedy },
      last,
    ];
  }
}

function examinePort(config: Config): Promise<Finding> {
  return listen(config).then(
    (listener): Finding => {
      listener[Symbol.dispose]();
      return { check: "port", status: "ok", detail: `Tandem is not running, and port ${config.port} is free.` };
    },
    (error): Finding => ({ check: "port", status: "fail", detail: messageOf(error) }),
  );
}
