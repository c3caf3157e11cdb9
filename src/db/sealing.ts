import { createCipheriv, createDecipheriv, randomBytes, scrypt } from "node:crypto";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;
/** Stored passwords and backups depend on these. */
const SCRYPT_COST = { N: 2 ** 16, r: 8, p: 2, maxmem: 2 ** 27 };

/** A key of 32 bytes from what a person types, at a cost that slows guessing. */
export function stretch(password: string, salt: string): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    // Two keyboards can send different code points for one accented letter.
    scrypt(password.normalize("NFKC"), salt, 32, SCRYPT_COST, (error, key) => (error ? reject(error) : resolve(key)));
  });
}

/** AES-256-GCM. Sealing a value's `place` in with it stops it from being passed off as one from elsewhere. */
export function seal(key: Buffer, place: string, value: string): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv("aes-256-gcm", key, nonce).setAAD(Buffer.from(place));
  return Buffer.concat([nonce, cipher.update(value), cipher.final(), cipher.getAuthTag()]);
}

/** Throws unless these very bytes were sealed with this key, for this place. */
export function unseal(key: Buffer, place: string, sealed: Uint8Array): string {
  const decipher = createDecipheriv("aes-256-gcm", key, sealed.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
  decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(-TAG_BYTES));
  return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
}
