import { createReadStream, existsSync, lstatSync, readFileSync } from "node:fs";
import {
  copyFile,
  mkdir,
  mkdtemp,
  mkdtempDisposable,
  open,
  readdir,
  readFile,
  realpath,
  rename,
  rm,
  symlink,
  writeFile,
} from "node:fs/promises";
import { dirname, join } from "node:path";
import { extract } from "tar";
import { z } from "zod";
import { hasCode, isDiskFull, messageOf, TandemError } from "../core/errors.ts";
import { isWithin } from "../core/ports/sandbox.ts";
import { applyRevoked, type Revocation, readRevoked } from "../db/revoked.ts";
import { checkCopy } from "../db/sqlite/copy.ts";
import { unsealKey } from "./key-file.ts";
import {
  BACKUPS,
  DATABASE,
  LOCAL,
  MANIFEST,
  Manifest,
  MOVED,
  NODE_ID,
  RESTORES,
  SECRET_KEY,
  type SealedKey,
  stamp,
  WRITABLE_HISTORY,
} from "./layout.ts";

const SQLITE_MAGIC = "SQLite format 3\0";

interface RestoreOptions {
  onBytes(read: number): void;
  /** False leaves the backup's secret key out. */
  withKey: boolean;
  /** Called if the key is under one. */
  askPassphrase(): Promise<string>;
  /** Makes the unpacked database fit for where it is going. `filesRoot` has the files that will be beside it. */
  adapt(unpacked: string, filesRoot: string): Promise<void>;
  /** Takes the place of the data folder's own database. */
  cluster?: {
    /** Undefined if the database is empty. */
    revoked?: Revocation[];
    /** Keeps the present data in the file `former`, and then replaces it in one transaction. */
    replace(unpacked: string, former: string): Promise<void>;
  };
}

/**
 * Puts a backup in the place of the data folder's contents, once all of it has been unpacked and checked. What was
 * there is kept, in `formerState`. A bare database, as made before a migration, replaces the database alone.
 * What the present database knows to be revoked stays so. The caller holds the daemon's lock.
 */
export async function restoreBackup(
  file: string,
  dataDir: string,
  { onBytes, withKey, askPassphrase, adapt, cluster }: RestoreOptions,
) {
  const isLinked = lstatSync(join(dataDir, BACKUPS), { throwIfNoEntry: false })?.isSymbolicLink();
  const workDir = join(dataDir, isLinked ? RESTORES : BACKUPS);
  await mkdir(workDir, { recursive: true, mode: 0o700 });
  await using staging = await mkdtempDisposable(join(await realpath(workDir), "unpacking-"));
  const revoked = cluster ? cluster.revoked : readRevoked(join(dataDir, DATABASE));
  let manifest: Manifest | undefined;
  try {
    if (await isDatabase(file)) await copyFile(file, join(staging.path, DATABASE));
    else manifest = await unpack(file, staging.path, onBytes);
    checkCopy(join(staging.path, DATABASE));
    applyRevoked(join(staging.path, DATABASE), revoked ?? []);
    if (manifest) await mergeWritableHistory(dataDir, staging.path);
  } catch (error) {
    const [cause, fix] = isDiskFull(error)
      ? ["the disk is full", "Free some space."]
      : [causeOf(error), "Name a whole file from `tandem backup`."];
    if (hasCode(error, "schema_too_new")) throw error;
    throw new TandemError("invalid_request", `${file} cannot be restored (${cause}). Nothing has changed. ${fix}`);
  }

  if (withKey && manifest?.sealedKey) await placeKey(manifest.sealedKey, await askPassphrase(), staging.path);
  const hasKey = withKey && (manifest?.hasSecretKey === true || manifest?.sealedKey !== undefined);

  await adapt(join(staging.path, DATABASE), manifest ? staging.path : dataDir);

  // Two nodes must not come to share an identity, nor one lose its own agents' files.
  const [ownId, backupsId] = [dataDir, staging.path].map(
    (folder) => existsSync(join(folder, NODE_ID)) && readFileSync(join(folder, NODE_ID), "utf8"),
  );
  const isOfOtherNode = Boolean(cluster && manifest && ownId && ownId !== backupsId);
  function isReplaced(name: string): boolean {
    if (name.startsWith(DATABASE)) return !cluster;
    if (name === SECRET_KEY) return hasKey;
    return manifest !== undefined && !isOfOtherNode && !LOCAL.includes(name);
  }
  if (!cluster) await rm(join(staging.path, MOVED), { force: true });
  const replaced = (await readdir(dataDir)).filter(isReplaced);
  const formerState =
    replaced.length > 0 || cluster ? await mkdtemp(join(workDir, `before-restore-${stamp()}-`)) : undefined;
  if (formerState) await cluster?.replace(join(staging.path, DATABASE), join(formerState, DATABASE));
  // The database goes first and comes last, so that one is never found beside the files of another.
  const databaseFirst = (names: string[]) => names.toSorted((a, b) => Number(b === DATABASE) - Number(a === DATABASE));
  if (formerState) await moveAll(databaseFirst(replaced), dataDir, formerState);
  await moveAll(databaseFirst((await readdir(staging.path)).filter(isReplaced)).reverse(), staging.path, dataDir);
  return { manifest, formerState, isOfOtherNode, hasKey, keptRevocations: revoked !== undefined };
}

async function placeKey(sealedKey: SealedKey, passphrase: string, folder: string): Promise<void> {
  const key = await unsealKey(sealedKey, passphrase);
  if (key) return writeFile(join(folder, SECRET_KEY), `${key}\n`, { mode: 0o600, flush: true });
  throw new TandemError(
    "invalid_request",
    `${passphrase ? "That is not this backup's passphrase" : "This backup needs its passphrase, from a prompt or stdin"}. Nothing has changed. Try again, or restore with --no-key and enter the stored secrets again.`,
  );
}

function causeOf(error: unknown): string {
  if (hasCode(error, "EISDIR")) return "it is a folder";
  return messageOf(error).replace(/^[A-Z_]+: /, "");
}

/** Host folders do not go back in time, so a link that an agent has planted since the backup must stay suspect. */
async function mergeWritableHistory(from: string, to: string): Promise<void> {
  const foldersIn = (folder: string) =>
    readFile(join(folder, WRITABLE_HISTORY), "utf8")
      .then((text) => z.array(z.string()).parse(JSON.parse(text)))
      // A damaged history of writable folders may be the reason for the restore.
      .catch(() => []);
  const all = new Set([...(await foldersIn(to)), ...(await foldersIn(from))]);
  await writeFile(join(to, WRITABLE_HISTORY), JSON.stringify([...all], null, 2), { mode: 0o600 });
}

async function isDatabase(file: string): Promise<boolean> {
  await using handle = await open(file);
  const { buffer } = await handle.read(Buffer.alloc(SQLITE_MAGIC.length));
  return buffer.toString() === SQLITE_MAGIC;
}

async function unpack(file: string, folder: string, onBytes: (read: number) => void): Promise<Manifest> {
  const input = createReadStream(file);
  const links: { path: string; linkpath?: string }[] = [];
  await extract({
    input,
    cwd: folder,
    strict: true,
    preserveOwner: false,
    // An agent may keep a file of nothing but zeros.
    maxDecompressionRatio: Infinity,
    filter(_, entry) {
      onBytes(input.bytesRead);
      if (entry.type === "SymbolicLink") links.push(entry);
      return entry.type === "File" || entry.type === "Directory";
    },
  });
  const manifest = await readFile(join(folder, MANIFEST), "utf8").catch(() => {
    throw new Error("it is cut off, or is no backup");
  });
  await rm(join(folder, MANIFEST));

  // Workspaces have links that point out of the folder, which tar refuses. They are made last, and never through another.
  for (const { path, linkpath = "" } of links) {
    const parent = dirname(join(folder, path));
    if (parent === folder || !isWithin(parent, folder) || (await realpath(parent)) !== parent) {
      throw new Error(`it has the link ${path} where no backup has one`);
    }
    await symlink(linkpath, join(folder, path));
  }
  return Manifest.parse(JSON.parse(manifest));
}

async function moveAll(names: string[], from: string, to: string): Promise<void> {
  for (const name of names) await rename(join(from, name), join(to, name));
}
