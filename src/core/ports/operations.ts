import { z } from "zod";
import type { Finding } from "../finding.ts";

/** Whoever has the backup can guess at it without limit. */
export const Passphrase = z.string().min(12).max(1000);

export const StoredBackup = z.object({ file: z.string(), bytes: z.number(), createdAt: z.string() });

/** A backup in the data folder. */
export type StoredBackup = z.infer<typeof StoredBackup>;

/** The wall clock has jumped back. */
export interface SetBack {
  byMs: number;
  /** It now shows a time that is known to have passed, so it is more likely wrong than put right. */
  isBehind: boolean;
}

/** What looking after a daemon takes. */
export interface Operations {
  metrics(): Promise<{ text: string; contentType: string }>;
  /** A .tar.gz of the data folder. It has the secret key only under a passphrase. */
  backup(passphrase?: string): Promise<{ name: string; archive: ReadableStream<Uint8Array> }>;
  /** The latest comes first. */
  backups(): StoredBackup[];
  /** Whether the database is sound, as far as is known. It does not wait for the database. */
  database(): Promise<Finding>;
  /** How the database and the daily backups are doing. `isThorough` has all of the database read first. */
  findings(isThorough?: boolean): Promise<Finding[]>;
  /** Removes what is now older than the settings keep. */
  applyRetention(): Promise<void>;
}
