import { z } from "zod";
import { isInboxCopy } from "../core/files.ts";

// The names in the data folder that backups know. All others are copied as they are.

export const DATABASE = "tandem.db";
export const SECRET_KEY = "secret.key";
/** Made when a node first joins a cluster. */
export const NODE_ID = "node.id";
/** Says that the data is no longer in this folder's own database. */
export const MOVED = "moved-to-postgres";
/** An empty file that says that there has been a database here. */
export const USED = "used";
/** The host folders that agents have been able to write. */
export const WRITABLE_HISTORY = "writable-folders.json";
export const BACKUPS = "backups";
/** Where a restore works if `backups` is a link. It renames files, so it needs a folder on the data folder's disk. */
export const RESTORES = "restores";
export const SERVICE_VARIABLES = "service.env";
export const SERVICE_LOG = "service.log";
/** The daemon's latest log entries, and those before them. */
export const LOG = "daemon.log";
export const OLDER_LOG = "daemon.log.1";
/** An empty file that says that the questions of a first start have been asked. */
export const OFFERED = "setup-offered";
/** The threads' own copies of repositories. */
export const CHECKOUTS = "checkouts";
/** Earlier versions of the files that agents can write, for undo. */
export const SNAPSHOTS = "snapshots";
/** The copy of Tandem that the daemon runs from. */
export const PROGRAM = "program";
/** Emptied at each start. */
export const SCRATCH = "sessions";

/** These belong to this machine or to its running daemon. A backup leaves them out, and a restore leaves them be. */
export const LOCAL = [
  BACKUPS,
  RESTORES,
  SERVICE_VARIABLES,
  SERVICE_LOG,
  LOG,
  OLDER_LOG,
  OFFERED,
  PROGRAM,
  SCRATCH,
  SNAPSHOTS,
  "daemon.json",
  "daemon.lock",
  "worker.json",
];

/** Each checkout has its own copy of the installed packages, which its `setup` installs again when its mark is gone too. */
export const isInstalledInCheckout = (path: string) =>
  path.startsWith(`${CHECKOUTS}/`) && /\/(node_modules|\.venv)$|^([^/]+\/){3}set-up$/.test(path);

/** The database has these files, so a backup needs no copy of them. */
export const isCopiedToInbox = (path: string) => isInboxCopy(/^inbox\/[^/]+\/(.+)$/.exec(path)?.[1] ?? "");

/** The last entry of a backup, which so also shows that it is whole. */
export const MANIFEST = "backup.json";

const SealedKey = z.object({ salt: z.string(), sealed: z.string() });
export type SealedKey = z.infer<typeof SealedKey>;

export const Manifest = z.object({
  format: z.literal(1),
  version: z.string(),
  createdAt: z.string(),
  /** Whether it holds the key's file as it is. */
  hasSecretKey: z.boolean(),
  /** The key under a passphrase. */
  sealedKey: SealedKey.optional(),
  /** What could not be read. */
  skipped: z.array(z.string()),
});
export type Manifest = z.infer<typeof Manifest>;

/** The present moment, as part of a file's name. */
export const stamp = () => new Date().toISOString().replace(/[-:]|\.\d+/g, "");
