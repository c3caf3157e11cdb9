import { createWriteStream, existsSync, statSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { messageOf, TandemError } from "../../model/errors.ts";
import { isWithin } from "../../model/sandbox.ts";
import { oneLine } from "../../model/text.ts";
import { BACKUPS, stamp } from "../../operations/layout.ts";
import { type Config, VERSION } from "../config.ts";
import type { Context } from "../context.ts";
import { showProgress } from "../progress.ts";
import { print, remark } from "../terminal.ts";

const megabytes = (bytes: number) => `${(bytes / 2 ** 20).toFixed(1)} MB`;

export function addBackupCommands(program: Command, context: Context): void {
  program
    .command("backup")
    .description("write the database, attachments and private workspaces to one file, also while the daemon runs")
    .argument("[path]", "a new file, or a folder for it. By default, `backups` in the data folder")
    .option("--no-key", "leave out the key that decrypts the stored secrets")
    .option("--json")
    .action((path: string | undefined, options: { key: boolean; json?: boolean }) =>
      backUp(context.config, path, options),
    );

  program
    .command("restore")
    .description("put a backup in the place of the present data, which is kept beside it")
    .argument("<file>")
    .action((file: string) => restore(context.config, file));
}

async function backUp(config: Config, path: string | undefined, { key, json }: { key: boolean; json?: boolean }) {
  const { createBackup } = await import("../../operations/backup.ts");
  const file = fileFor(path ?? `${join(config.dataDir, BACKUPS)}/`);
  const { manifest, archive } = createBackup({ ...config, version: VERSION, withSecretKey: key && !config.secretKey });
  await save(archive, file);
  const { size } = statSync(file);
  for (const skipped of manifest.skipped)
    remark(`warning: ${oneLine(skipped, 400)} could not be copied, and is left out.`);
  if (json) return print(JSON.stringify({ file, bytes: size, ...manifest }, null, 2));

  print(`Wrote ${file} (${megabytes(size)}).`);
  print(
    manifest.hasSecretKey
      ? "It holds the secret key, so whoever has this file has your stored credentials."
      : `It does not hold the secret key. To use the stored secrets after a restore, keep ${config.secretKey ? "TANDEM_SECRET_KEY" : "secret.key"} too.`,
  );
  if (!config.hidden.some((folder) => isWithin(file, folder)))
    print("Keep it out of every folder that an agent can read.");
}

function fileFor(path: string): string {
  const isFolder = path.endsWith("/") || statSync(path, { throwIfNoEntry: false })?.isDirectory();
  const file = resolve(path, isFolder ? `tandem-${stamp()}.tar.gz` : "");
  if (existsSync(file))
    throw new TandemError("conflict", `${file} exists, and a backup replaces no file. Name another.`);
  return file;
}

/** The file appears whole or not at all. */
async function save(archive: ReadableStream<Uint8Array>, file: string): Promise<void> {
  const partial = `${file}.${process.pid}.partial`;
  using progress = showProgress();
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    const output = createWriteStream(partial, { flags: "wx", mode: 0o600, flush: true });
    using _ticker = setInterval(() => progress.update(`${megabytes(output.bytesWritten)} written`), 100);
    await pipeline(archive, output);
    await rename(partial, file);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    throw new TandemError(
      "invalid_request",
      `${file} was not written (${messageOf(error)}). Check the path and the free space.`,
    );
  }
}

async function restore(config: Config, file: string): Promise<void> {
  if (config.databaseUrl) {
    throw new TandemError(
      "conflict",
      "A backup is restored to one machine. Unset TANDEM_DATABASE_URL, or use pg_restore.",
    );
  }
  const [{ restoreBackup }, { lockState, openCredentials, openDatabase }] = await Promise.all([
    import("../../operations/restore.ts"),
    import("../state.ts"),
  ]);
  using _lock = lockState(config, "Stop it before you restore.");
  using progress = showProgress();
  const { manifest, formerState } = await restoreBackup(file, config.dataDir, (bytes) =>
    progress.update(`${megabytes(bytes)} read`),
  );
  progress.clear();
  print(`Restored ${manifest ? `the backup of ${manifest.createdAt}` : "the database"} to ${config.dataDir}.`);
  if (formerState) print(`What was there is now in ${formerState}. Delete it when you no longer need it.`);

  await using db = await openDatabase(config);
  await openCredentials(config, db).catch((error) => remark(`warning: ${messageOf(error)}`));
}
