import { diskFull, isDiskFull, messageOf, TandemError } from "../core/errors.ts";
import { foldersIn } from "../daemon/state-folders.ts";
import { describeEntry, logError, readLog } from "../operations/log-file.ts";
import { UsageError } from "./exit-codes.ts";

/** The error to tell the user of. When clearing up after a fault fails too, that is the first one. */
export function causeOf(caught: unknown): unknown {
  let cause = caught;
  while (cause instanceof SuppressedError) cause = cause.suppressed;
  return isDiskFull(cause) ? diskFull() : cause;
}

/**
 * Runs a daemon, and logs the error that ends it, since nobody reads a service's stderr. That may be an invalid
 * setting, so the data folder is found without the others.
 */
export async function loggingFailure(isDemo: boolean, run: () => Promise<void>): Promise<void> {
  try {
    await run();
  } catch (caught) {
    if (!(caught instanceof UsageError)) await logOnce(isDemo, causeOf(caught)).catch(() => {});
    throw caught;
  }
}

/** A service is started again and again, and its repeats would push out what was logged before. */
async function logOnce(isDemo: boolean, error: unknown): Promise<void> {
  const { dataDir } = foldersIn(process.env, isDemo);
  const message = `Tandem cannot run: ${messageOf(error)}`;
  if ((await lastEntry(dataDir))?.message !== message) logError(dataDir, message);
}

/** Adds to an error the log's last entry, if that is an error too, and so likely to be why the daemon is not running. */
export async function withLoggedCause(error: TandemError, dataDir: string): Promise<TandemError> {
  const entry = await lastEntry(dataDir).catch(() => undefined);
  if (entry?.level !== "error") return error;
  return new TandemError(error.code, `${error.message} The log ends with:\n${describeEntry(entry)}`);
}

const lastEntry = async (dataDir: string) => (await readLog(dataDir, { limit: 1, level: "info" })).entries[0];
