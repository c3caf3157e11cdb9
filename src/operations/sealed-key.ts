import { randomBytes } from "node:crypto";
import { seal, stretch, unseal } from "../db/sealing.ts";
import type { SealedKey } from "./layout.ts";

const PLACE = "backup key";

/** The secret key under a passphrase: scrypt, then AES-256-GCM. */
export async function sealKey(secretKey: string, passphrase: string): Promise<SealedKey> {
  const salt = randomBytes(16).toString("hex");
  return { salt, sealed: seal(await stretch(passphrase, salt), PLACE, secretKey).toString("base64") };
}

/** Nothing for a wrong passphrase. */
export async function unsealKey({ salt, sealed }: SealedKey, passphrase: string): Promise<string | undefined> {
  const key = await stretch(passphrase, salt);
  try {
    return unseal(key, PLACE, Buffer.from(sealed, "base64"));
  } catch {
    return undefined;
  }
}
