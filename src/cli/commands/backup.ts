import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Command, Option } from "commander";
import { hasCode, ignoring, messageOf, TandemError } from "../../core/errors.ts";
import { parse } from "../../core/parse.ts";
import { oneLine } from "../../core/text.ts";
import { type Config, VERSION } from "../../daemon/config.ts";
import { Passphrase, requireBackupFolder, saveArchive } from "../../operations/backup-files.ts";
import { readKeyFile, sealKey } from "../../operations/key-file.ts";
import { SECRET_KEY, type SealedKey, stamp } from "../../operations/layout.ts";
import { megabytes, print, printJson, readSecret, remark, shownTime, showProgress } from "../console.ts";
import type { Context } from "../context.ts";

const UNDER_PASSPHRASE = "It holds the secret key under your passphrase. The rest of it is not encrypted.";

interface BackupOptions {
  key: boolean;
  passphrase?: boolean;
  force?: boolean;
  json?: boolean;
}

export function addBackupCommands(program: Command, context: Context): void {
  program
    .command("backup")
    .description("write the database, attachments and private workspaces to one file, also while the daemon runs")
    .argument(
      "[path]",
      "a new file, or a folder for it. By default `backups` in the data folder, or here with TANDEM_URL",
    )
    .option("--no-key", "leave out the key that decrypts the stored secrets")
    .addOption(
      new Option("--passphrase", "put that key under a passphrase, which comes from a prompt or stdin").conflicts(
        "key",
      ),
    )
    .option(
      "--force",
      "write it even where an agent can read it. The key is then left out, unless you add --passphrase",
    )
    .option("--json")
    .action((path: string | undefined, options: BackupOptions) =>
      context.remoteUrl ? download(context, path, options) : backUp(context.config, path, options),
    );

  program
    .command("restore")
    .description("put a backup in the place of the present data, which is kept beside it")
    .argument("<file>", "a backup")
    .option("--no-key", "leave out the backup's secret key, as when its passphrase is lost")
    .action((file: string, { key }: { key: boolean }) => restore(context.config, file, key));
}

async function backUp(config: Config, path: string | undefined, { key, passphrase, force, json }: BackupOptions) {
  const { createBackup } = await import("../../operations/backup.ts");
  const { checkReaders } = await import("../backup-readers.ts");
  const file = fileFor(path ?? `${requireBackupFolder(config.dataDir)}/`);
  await using postgres = await connectCluster(config, "There is nothing to back up. Check TANDEM_DATABASE_URL.");
  const readers = await checkReaders(file, config, { force });
  const sealedKey = passphrase ? await askAndSeal(config) : undefined;
  const withSecretKey = key && !sealedKey && !config.secretKey && readers.length === 0;
  const { manifest, archive } = createBackup({ ...config, postgres, version: VERSION, withSecretKey, sealedKey });
  await saveDownload(archive, file);
  const { size } = statSync(file);
  for (const skipped of manifest.skipped)
    remark(`warning: ${oneLine(skipped, 400)} could not be copied, and is left out.`);
  for (const node of postgres ? await (await import("../cluster-backups.ts")).nodesWithMoreFiles(postgres, config) : [])
    remark(
      `warning: Some private files on the node ${node} are too large to be copied between nodes, so this backup lacks their latest changes. Run \`tandem backup\` there too.`,
    );
  if (json) return printJson({ file, bytes: size, ...manifest, sealedKey: undefined });

  print(`Wrote ${file} (${megabytes(size)}).`);
  if (sealedKey) print(UNDER_PASSPHRASE);
  else
    print(
      manifest.hasSecretKey
        ? "It holds the secret key, so whoever has this file has your stored credentials."
        : `It does not hold the secret key. To use the stored secrets after a restore, keep ${config.secretKey ? "TANDEM_SECRET_KEY" : join(config.dataDir, SECRET_KEY)} too.`,
    );
  if (readers.length > 0)
    print(`These agents can read it, so it gets the key only with --passphrase: ${readers.join(", ")}.`);
  else if (path) print("Keep it out of every folder that an agent can read.");
}

/** Another machine's daemon hands out its secret key only under a passphrase. */
async function download(
  { client, localConfig }: Context,
  path: string | undefined,
  { passphrase, force, json }: BackupOptions,
) {
  const { checkReaders } = await import("../backup-readers.ts");
  const file = fileFor(path ?? ".");
  await checkReaders(file, localConfig, { force });
  const { body } = passphrase
    ? await client.request("POST", "/api/backup", { passphrase: await askPassphrase() })
    : await client.request("GET", "/api/backup");
  await saveDownload(body ?? ReadableStream.from([]), file);
  const { size } = statSync(file);
  if (json) return printJson({ file, bytes: size, hasSecretKey: false });
  print(`Wrote ${file} (${megabytes(size)}).`);
  print(passphrase ? UNDER_PASSPHRASE : "It does not hold the secret key. With --passphrase it would.");
}

/** Undefined on one machine. It migrates nothing, since older nodes may be at work. */
async function connectCluster(config: Config, ifEmpty?: string) {
  if (!config.databaseUrl) return undefined;
  (await import("../../daemon/state.ts")).makeDataDir(config);
  return (await import("../../db/postgres/open.ts")).connectPostgres(config.databaseUrl, ifEmpty);
}

async function askAndSeal({ dataDir, secretKey }: Config): Promise<SealedKey> {
  const key = secretKey ?? readKeyFile(dataDir);
  if (!key)
    throw new TandemError(
      "not_found",
      `There is no key in ${join(dataDir, SECRET_KEY)}. Set TANDEM_SECRET_KEY as for the daemon, or use --no-key.`,
    );
  return sealKey(key, await askPassphrase());
}

async function askPassphrase(): Promise<string> {
  const passphrase = parse(Passphrase, await readSecret("A passphrase for the secret key"), "The passphrase");
  if (process.stdin.isTTY && (await readSecret("The same again")) !== passphrase)
    throw new TandemError("invalid_request", "The two passphrases differ. Nothing was written.");
  return passphrase;
}

function fileFor(path: string): string {
  const isFolder = path.endsWith("/") || statSync(path, { throwIfNoEntry: false })?.isDirectory();
  const file = resolve(path, isFolder ? `tandem-${stamp()}.tar.gz` : "");
  if (existsSync(file))
    throw new TandemError("conflict", `${file} exists, and a backup replaces no file. Name another.`);
  return file;
}

export async function saveDownload(archive: ReadableStream<Uint8Array>, file: string): Promise<void> {
  // Scripts and cron take any line on stderr for a fault.
  using progress = showProgress({ onlyOnTerminal: true });
  try {
    await saveArchive(archive, file, {
      partial: `${file}.${process.pid}.partial`,
      onProgress: (bytes) => progress.update(`${megabytes(bytes)} written`),
    });
  } catch (error) {
    if (hasCode(error, "database_damaged")) throw error;
    throw new TandemError(
      "invalid_request",
      `${file} was not written (${messageOf(error)}). Check the path, your permission to write there, and the free space.`,
    );
  }
}

export async function restore(config: Config, file: string, withKey: boolean): Promise<void> {
  const [{ restoreBackup }, { lockState, openCredentials, openDatabase }, { adaptToOneMachine, intoCluster }] =
    await Promise.all([
      import("../../operations/restore.ts"),
      import("../../daemon/state.ts"),
      import("../cluster-backups.ts"),
    ]);
  using _lock = lockState(config, "Stop it before you restore.");
  using progress = showProgress({ onlyOnTerminal: true });
  await using postgres = await connectCluster(config);
  const { manifest, formerState, keptRevocations, isOfOtherNode, hasKey } = await restoreBackup(file, config.dataDir, {
    ...(postgres
      ? await intoCluster(postgres, config.databaseUrl ?? "", progress.update)
      : { adapt: adaptToOneMachine }),
    withKey,
    onBytes: (bytes) => progress.update(`${megabytes(bytes)} read`),
    askPassphrase() {
      progress.clear();
      return readSecret("The backup's passphrase");
    },
  });
  progress.clear();
  print(
    `Restored ${manifest ? `the backup of ${shownTime(manifest.createdAt)}` : "the database"} to ${postgres ? "the cluster" : config.dataDir}.`,
  );
  if (isOfOtherNode) print("It was made on another node, so this node's files are as they were.");
  if (formerState) print(`What was there is now in ${formerState}. Delete it when you no longer need it.`);
  if (!keptRevocations)
    print(
      "No database here could tell what has been revoked since. Check `tandem token list`, `tandem client list`, `tandem person list`, who may use each bot, and the password and sign-ins in Config.",
    );

  await using db = await openDatabase(config);
  const opened = await openCredentials(config, db).catch(ignoring("invalid_config"));
  if (!opened) {
    const where = hasKey
      ? `which is now in ${join(config.dataDir, SECRET_KEY)}`
      : "or run `tandem secret forget-all --yes`";
    remark(`warning: TANDEM_SECRET_KEY is not this backup's. Start the nodes with the key that they had, ${where}.`);
  }
  for (const { message } of (await opened?.credentials.unreadable()) ?? []) remark(`warning: ${message}`);
}
