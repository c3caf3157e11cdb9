import { createHmac, hkdfSync } from "node:crypto";
import { TandemError } from "../model/errors.ts";
import { type Db, transact } from "./database.ts";
import { isPostgres } from "./dialect.ts";
import { seal, unseal } from "./sealing.ts";
import { readMark, saveMark, takeMark } from "./settings.ts";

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
  const place = ({ kind, scope, name }: SecretKey) => JSON.stringify([kind, scope, name]);

  return {
    derive: (purpose) => Buffer.from(hkdfSync("sha256", secretKey, "tandem", purpose, 32)),
    async put(db, key, value) {
      const sealed = seal(secretKey, place(key), value);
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
      return new Map(rows.map(({ name, sealed }) => [name, unseal(secretKey, place({ kind, scope, name }), sealed)]));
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

/** For when the secret key is lost. The next start may bring any key. */
export function forgetSecrets(db: Db): Promise<void> {
  return transact(db, async (tx) => {
    await tx.deleteFrom("secrets").execute();
    await takeMark(tx, "secret-key");
  });
}

function checkKey(db: Db, secretKey: Buffer): Promise<void> {
  const fingerprint = createHmac("sha256", secretKey).update("tandem secret key").digest("hex");
  return transact(db, async (tx) => {
    const known = await readMark(tx, "secret-key");
    if (known === fingerprint) return;
    // Nodes seal what they say to each other with it, so a cluster has one key even while it stores no secret.
    if (known && isPostgres(tx)) {
      throw new TandemError(
        "invalid_config",
        "TANDEM_SECRET_KEY is not this cluster's. Use the one that the other nodes have; if it is lost, stop them, run `tandem secret forget-all --yes` and store the secrets again.",
      );
    }
    if (await tx.selectFrom("secrets").select("name").limit(1).executeTakeFirst()) {
      throw new TandemError(
        "invalid_config",
        "The secret key is not the one that the stored secrets were encrypted with. Restore secret.key or TANDEM_SECRET_KEY; if it is lost, run `tandem secret forget-all --yes` and store them again.",
      );
    }
    await saveMark(tx, "secret-key", fingerprint);
  });
}
