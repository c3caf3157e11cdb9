import { createHmac, hkdfSync } from "node:crypto";
import { TandemError } from "../core/errors.ts";
import type { SecretUse } from "../core/host-secret.ts";
import { agentIn, keyUnder, type SecretKey, UnreadableSecret } from "../core/secret.ts";
import { cached } from "./cache.ts";
import { type Db, type Tx, transact, upsert } from "./database.ts";
import { isPostgres } from "./dialect.ts";
import { seal, unseal } from "./sealing.ts";
import { readMark, saveMark, takeMark } from "./settings.ts";

export interface Secrets {
  put(db: Db, key: SecretKey, value: string, options?: { forNextAgent: boolean; use?: SecretUse }): Promise<void>;
  /** Files an agent's secret under another name. One that cannot be read opens there once its key is back. */
  move(tx: Tx, key: SecretKey, agent: string): Promise<void>;
  /** The values of one kind and scope, by name. One that cannot be read is left out, so its user must notice a lack. */
  read(db: Db, kind: SecretKey["kind"], scope: string): Promise<Map<string, string>>;
  /** As `read`, with those that cannot be read. */
  readAll(db: Db, kind: SecretKey["kind"], scope: string): Promise<Map<string, string | UnreadableSecret>>;
  /** Those that were sealed with another key. They stay until they are replaced, in case that key turns up. */
  unreadable(db: Db): Promise<UnreadableSecret[]>;
  /** Whether there were any such at the start. None comes later. */
  hadUnreadable: boolean;
  /** A key of 32 bytes for one purpose. It is the same on every node, and is stored nowhere. */
  derive(purpose: string): Buffer;
}

type Stored = SecretKey & { sealed: Uint8Array; sealed_for: string | null };

/** Stores secrets under AES-256-GCM. A cluster refuses a key other than its own. */
export async function openSecrets(db: Db, secretKey: Buffer): Promise<Secrets> {
  // Nodes seal what they say to each other with it, so a cluster has one key even while it stores no secret.
  if (isPostgres(db)) await requireClusterKey(db, secretKey);
  const place = ({ kind, scope, name }: SecretKey) => JSON.stringify([kind, scope, name]);
  const sealedAt = (key: SecretKey, value: string) => ({
    sealed: seal(secretKey, place(key), value),
    sealed_for: null,
  });

  function open({ kind, scope, name, sealed, sealed_for }: Stored): string | UnreadableSecret {
    const key = { kind, scope, name };
    try {
      return unseal(secretKey, place(sealed_for === null ? key : keyUnder(key, sealed_for)), sealed);
    } catch {
      return new UnreadableSecret(key);
    }
  }

  async function readAll(from: Db, kind: SecretKey["kind"], scope: string) {
    const rows = await cached(from, "secrets", `${kind}:${scope}`, () =>
      from
        .selectFrom("secrets")
        .select(["name", "sealed", "sealed_for"])
        .where((row) => row.and({ kind, scope }))
        .orderBy("name")
        .execute(),
    );
    return new Map(rows.map((row) => [row.name, open({ ...row, kind, scope })]));
  }

  async function unreadable(from: Db): Promise<UnreadableSecret[]> {
    const rows = await from
      .selectFrom("secrets")
      .selectAll()
      .orderBy("kind")
      .orderBy("scope")
      .orderBy("name")
      .execute();
    return (rows as Stored[]).map(open).filter((value) => value instanceof UnreadableSecret);
  }

  return {
    unreadable,
    hadUnreadable: (await unreadable(db)).length > 0,
    derive: (purpose) => Buffer.from(hkdfSync("sha256", secretKey, "tandem", purpose, 32)),
    async put(db, key, value, options) {
      const row = { ...sealedAt(key, value), for_next_agent: Number(options?.forNextAgent ?? false) };
      await upsert(db, "secrets", key, { ...row, use_json: options?.use ? JSON.stringify(options.use) : null });
    },
    async move(tx, key, agent) {
      const stored = await tx
        .selectFrom("secrets")
        .select(["sealed", "sealed_for"])
        .where((row) => row.and({ ...key }))
        .executeTakeFirstOrThrow();
      const [value, to] = [open({ ...key, ...stored }), keyUnder(key, agent)];
      // A value opens only at the place that it was sealed for, so one that cannot be sealed again keeps that name.
      const sealing =
        typeof value === "string" ? sealedAt(to, value) : { sealed_for: stored.sealed_for ?? agentIn(key) };
      await tx
        .updateTable("secrets")
        .set({ ...to, ...sealing })
        .where((row) => row.and({ ...key }))
        .execute();
    },
    readAll,
    async read(db, kind, scope) {
      const all = [...(await readAll(db, kind, scope))];
      return new Map(all.flatMap(([name, value]) => (typeof value === "string" ? [[name, value]] : [])));
    },
  };
}

export async function listSecrets(
  db: Db,
  kind: SecretKey["kind"],
): Promise<{ scope: string; name: string; use?: SecretUse }[]> {
  const rows = await cached(db, "secrets", kind, () =>
    db.selectFrom("secrets").select(["scope", "name", "use_json"]).where("kind", "=", kind).orderBy("name").execute(),
  );
  return rows.map(({ use_json, ...key }) => ({ ...key, use: use_json ? JSON.parse(use_json) : undefined }));
}

/** Removes every secret that matches, and says whether there was one. */
export async function removeSecrets(db: Db, match: Partial<SecretKey> & { scope: string }): Promise<boolean> {
  const { numDeletedRows } = await db
    .deleteFrom("secrets")
    .where((row) => row.and(match))
    .executeTakeFirstOrThrow();
  return numDeletedRows > 0;
}

/** For when the secret key is lost. The next start may bring any key. The names stay, as a list of what to enter again. */
export function forgetSecrets(db: Db): Promise<void> {
  return transact(db, async (tx) => {
    await tx
      .updateTable("secrets")
      .set({ sealed: Buffer.alloc(0) })
      .execute();
    await takeMark(tx, "secret-key");
  });
}

/** Makes this the key of the cluster that the database belongs to, or is about to. */
export const saveClusterKey = (db: Db, secretKey: Buffer) => saveMark(db, "secret-key", fingerprintOf(secretKey));

const fingerprintOf = (secretKey: Buffer) => createHmac("sha256", secretKey).update("tandem secret key").digest("hex");

function requireClusterKey(db: Db, secretKey: Buffer): Promise<void> {
  return transact(db, async (tx) => {
    const known = await readMark(tx, "secret-key");
    if (known === undefined) return saveClusterKey(tx, secretKey);
    if (known === fingerprintOf(secretKey)) return;
    throw new TandemError(
      "invalid_config",
      "TANDEM_SECRET_KEY is not this cluster's. Use the one that the other nodes have; if it is lost, stop them, run `tandem secret forget-all --yes` and store the secrets again.",
    );
  });
}
