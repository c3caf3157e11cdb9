import { randomBytes } from "node:crypto";
import { existsSync, linkSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { seal, stretch, unseal } from "../db/sealing.ts";
import { SECRET_KEY, type SealedKey, stamp } from "./layout.ts";

const PURPOSE = "backup key";

/** The secret key in a data folder, in hex. Nothing if its file is missing or holds no key. */
export function readKeyFile(dataDir: string): string | undefined {
  const file = join(dataDir, SECRET_KEY);
  const text = existsSync(file) ? readFileSync(file, "utf8").trim() : "";
  return /^[0-9a-f]{64}$/i.test(text) ? text : undefined;
}

/** Reads the key, or makes one. A file that holds no key is set aside, since most of one may still be in it. */
export function ensureKeyFile(dataDir: string): string {
  const file = join(dataDir, SECRET_KEY);
  const hadFile = existsSync(file);
  const stored = readKeyFile(dataDir);
  if (stored) return stored;
  if (hadFile) renameSync(file, `${file}.damaged-${stamp()}`);
  // A link appears whole or not at all, and never replaces a key that another process made first.
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600, flush: true });
  try {
    linkSync(draft, file);
  } catch (error) {
    if (!existsSync(file)) throw error;
  } finally {
    rmSync(draft);
  }
  return readFileSync(file, "utf8").trim();
}

/** The secret key under a passphrase: scrypt, then AES-256-GCM. */
export async function sealKey(secretKey: string, passphrase: string): Promise<SealedKey> {
  const salt = randomBytes(16).toString("hex");
  return { salt, sealed: seal(await stretch(passphrase, salt), PURPOSE, secretKey).toString("base64") };
}

/** Nothing for a wrong passphrase. */
export async function unsealKey({ salt, sealed }: SealedKey, passphrase: string): Promise<string | undefined> {
  const key = await stretch(passphrase, salt);
  try {
    return unseal(key, PURPOSE, Buffer.from(sealed, "base64"));
  } catch {
    return undefined;
  }
}
