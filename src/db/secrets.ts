import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import { TandemError } from "../model/errors.ts";
import { type Db, transact } from "./database.ts";
import { readMark, saveMark } from "./settings.ts";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Where a secret is filed. `scope` is an agent's name, or empty for all agents. */
export interface SecretKey {
  kind: "credential" | "env" | "mcp" | "vault" | "channel";
  scope: string;
  name: string;
}

export interface Secrets {
  put(db: Db, key: SecretKey, value: string): Promise<void>;
  /** The values of one kind and scope, by name. */
  read(db: Db, kind: SecretKey["kind"], scope: string): Promise<Map<string, string>>;
  /** A key of 32 bytes for one purpose. It is the same on every node, and is stored nowhere. */
  derive(purpose: string): Buffer;
}

/** Stores secrets under AES-256-GCM. Refuses a key other than the one that the stored secrets were sealed with. */
export async function openSecrets(db: Db, secretKey: Buffer): Promise<Secrets> {
  await checkKey(db, secretKey);
  // Sealing the place in with the value stops one row's secret from being passed off as another's.
  const place = ({ kind, scope, name }: SecretKey) => Buffer.from(JSON.stringify([kind, scope, name]));

  function seal(key: SecretKey, value: string): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", secretKey, nonce).setAAD(place(key));
    return Buffer.concat([nonce, cipher.update(value), cipher.final(), cipher.getAuthTag()]);
  }

  function unseal(key: SecretKey, sealed: Uint8Array): string {
    const decipher = createDecipheriv("aes-256-gcm", secretKey, sealed.subarray(0, NONCE_BYTES));
    decipher.setAAD(place(key)).setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
  }

  return {
    derive: (purpose) => Buffer.from(hkdfSync("sha256", secretKey, "tandem", purpose, 32)),
    async put(db, key, value) {
      const sealed = seal(key, value);
      await db
        .insertInto("secrets")
        .values({ ...key, sealed })
        .onConflict((conflict) => conflict.columns(["kind", "scope", "name"]).doUpdateSet({ sealed }))
        .execute();
    },
    async read(db, kind, scope) {
      const rows = await db
        .selectFrom("secrets")
        .select(["name", "sealed"])
        .where((row) => row.and({ kind, scope }))
        .orderBy("name")
        .execute();
      return new Map(rows.map(({ name, sealed }) => [name, unseal({ kind, scope, name }, sealed)]));
    },
  };
}

export function listSecrets(db: Db, kind: SecretKey["kind"]): Promise<{ scope: string; name: string }[]> {
  return db.selectFrom("secrets").select(["scope", "name"]).where("kind", "=", kind).orderBy("name").execute();
}

/** Removes every secret that matches, and says whether there was one. */
export async function removeSecrets(db: Db, match: Partial<SecretKey> & { scope: string }): Promise<boolean> {
  const { numDeletedRows } = await db
    .deleteFrom("secrets")
    .where((row) => row.and(match))
    .executeTakeFirstOrThrow();
  return numDeletedRows > 0;
}

function checkKey(db: Db, secretKey: Buffer): Promise<void> {
  const fingerprint = createHmac("sha256", secretKey).update("tandem secret key").digest("hex");
  return transact(db, async (tx) => {
    if ((await readMark(tx, "secret-key")) === fingerprint) return;
    if (await tx.selectFrom("secrets").select("name").limit(1).executeTakeFirst()) {
      throw new TandemError(
        "invalid_config",
        "The secret key is not the one that the stored secrets were encrypted with. Restore secret.key or TANDEM_SECRET_KEY; if it is lost, run `tandem secret forget-all --yes` and store them again.",
      );
    }
    await saveMark(tx, "secret-key", fingerprint);
  });
}
