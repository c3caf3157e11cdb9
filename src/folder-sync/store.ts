import { createHash, randomUUID } from "node:crypto";
import { sql } from "kysely";
import { splitByBytes } from "../core/pages.ts";
import { type Db, startsWith } from "../db/database.ts";
import type { Scope } from "../db/scope.ts";
import { transactIn } from "../db/scoped-writes.ts";
import { CHUNK_BYTES } from "./disk.ts";
import type { Entry, Tree } from "./plan.ts";

const SCOPE: Scope = { tables: ["folder_copies", "folder_chunks"] };
/** Keeps each write short, since a node's writes take turns. */
const BATCH = { items: 500, bytes: CHUNK_BYTES };
/** Chunks that no commit has claimed for this long were left by a crash. */
const LOOSE_MS = 3600_000;

/** One part of one private folder. */
export interface CopyId {
  folder: string;
  part: string;
}

/** `blob` names a file's chunks. */
export type Stored = Entry & { blob?: string };

export interface Head {
  /** Tells this copy from an earlier one of the same name, whose versions mean nothing here. */
  origin: string;
  /** 0 while nothing is stored. */
  version: number;
  /** The nodes that have more than can be copied, each with the time since when. */
  tooLargeOn: [node: string, since: string][];
}

export interface Copy extends Head {
  tree: Tree<Stored>;
}

/** Another node has stored a new version meanwhile. */
export class Outdated extends Error {}

const copyRow = (db: Db, id: CopyId) => db.selectFrom("folder_copies").where((row) => row.and({ ...id }));
const HEAD = ["part", "origin", "version", "too_large_on_json"] as const;

const headOf = (row: { origin: string; version: number; too_large_on_json: string }): Head => ({
  origin: row.origin,
  version: row.version,
  tooLargeOn: JSON.parse(row.too_large_on_json),
});

/** By part. */
export async function readHeads(db: Db, folder: string): Promise<Map<string, Head>> {
  const rows = await db.selectFrom("folder_copies").select(HEAD).where("folder", "=", folder).execute();
  return new Map(rows.map((row) => [row.part, headOf(row)]));
}

export async function readCopy(db: Db, id: CopyId): Promise<Copy> {
  const row = await copyRow(db, id).selectAll().executeTakeFirst();
  if (!row) return { origin: randomUUID(), version: 0, tooLargeOn: [], tree: new Map() };
  return { ...headOf(row), tree: new Map(JSON.parse(row.entries_json)) };
}

/** The folders of which anything is stored. */
export async function listStored(db: Db): Promise<string[]> {
  const rows = await db
    .selectFrom("folder_copies")
    .select("folder")
    .distinct()
    .where("entries_json", "!=", "[]")
    .execute();
  return rows.map(({ folder }) => folder);
}

/** The folders that have more on a node than their copies hold. */
export async function listTooLarge(db: Db): Promise<{ id: string; node: string }[]> {
  const rows = await db
    .selectFrom("folder_copies")
    .select(["folder", ...HEAD])
    .where("too_large_on_json", "!=", "[]")
    .execute();
  return rows.flatMap((row) => headOf(row).tooLargeOn.map(([node]) => ({ id: row.folder, node })));
}

/**
 * Gives each copy a new origin after a restore: its versions will be counted again, and no node may take them for those
 * that it has seen. The new origin names the version and origin that the backup had.
 */
export async function markRestored(tx: Db): Promise<void> {
  const origin = sql<string>`${`${randomUUID()}:`} || version || ':' || origin`;
  await tx.updateTable("folder_copies").set({ origin }).execute();
}

/** Whether the copy with this origin was restored from a backup of `seen`, or of a later version. */
export function isRestoredFrom(origin: string, seen: Pick<Head, "origin" | "version">): boolean {
  const [, version, ...former] = origin.split(":");
  return former.join(":") === seen.origin && seen.version <= Number(version);
}

/** Empties the copies of a folder and of those in it. A node that was down then removes the files that it had stored. */
export function clearStored(db: Db, folder: string): Promise<void> {
  return transactIn(db, SCOPE, async (tx) => {
    await tx
      .updateTable("folder_copies")
      .set((old) => ({ entries_json: "[]", too_large_on_json: "[]", version: old("version", "+", 1) }))
      .where((row) => row.or([row("folder", "=", folder), startsWith("folder", `${folder}/`)]))
      .execute();
    await tx
      .deleteFrom("folder_chunks")
      .where((row) => row.or([row("folder", "=", folder), startsWith("folder", `${folder}/`)]))
      .execute();
  });
}

/** A row that stands for no folder, and holds no files. */
const deletionMark = (audience: string): CopyId => ({ folder: `deleted/${audience}`, part: "" });

/** Records that a person's or a group's folders are deleted, for the nodes that are down. */
export async function markDeleted(db: Db, audience: string): Promise<void> {
  const row = { ...deletionMark(audience), origin: "", version: 1, entries_json: "[]", too_large_on_json: "[]" };
  await transactIn(db, SCOPE, (tx) =>
    tx
      .insertInto("folder_copies")
      .values(row)
      .onConflict((conflict) => conflict.doNothing())
      .execute(),
  );
}

export const isMarkedDeleted = async (db: Db, audience: string) =>
  (await copyRow(db, deletionMark(audience)).select("folder").executeTakeFirst()) !== undefined;

/** Gives the files in batches, each with a way to its bytes. Small files cost one query together. */
export async function* download<File extends { entry: Stored }>(db: Db, id: CopyId, files: File[]) {
  const chunks = db
    .selectFrom("folder_chunks")
    .select(["blob", "bytes"])
    .where((row) => row.and({ ...id }));

  async function* bytesOf({ blob = "", size, content }: Stored, first?: Uint8Array): AsyncGenerator<Uint8Array> {
    const digest = createHash("sha256");
    for (let position = 0; position < size; position += CHUNK_BYTES) {
      const later = chunks.where((row) => row.and({ blob, position }));
      const bytes = position === 0 ? first : (await later.executeTakeFirst())?.bytes;
      if (!bytes) break;
      digest.update(bytes);
      yield bytes;
    }
    if (digest.digest("base64url") !== content) throw new Outdated("A stored file is not whole.");
  }

  for (const batch of splitByBytes(files, ({ entry }) => entry.size, BATCH)) {
    const blobs = ["", ...batch.flatMap(({ entry }) => entry.blob ?? [])];
    const rows = await chunks.where("blob", "in", blobs).where("position", "=", 0).execute();
    const firsts = new Map<string | undefined, Uint8Array>(rows.map(({ blob, bytes }) => [blob, bytes]));
    yield batch.map((file) => ({ ...file, bytes: bytesOf(file.entry, firsts.get(file.entry.blob)) }));
  }
}

/** Stores files a little at a time, and then makes them the next version at once. Until then, nobody sees them. */
export function beginUpload(db: Db, id: CopyId, old: Copy) {
  const added: string[] = [];
  let [rows, bytes] = [[] as { blob: string; position: number; bytes: Uint8Array }[], 0];
  const chunksIn = (tx: Db) => tx.deleteFrom("folder_chunks").where((row) => row.and({ ...id }));
  const blobsIn = (tree: Tree<Stored>) => new Set(tree.values().flatMap(({ blob }) => (blob ? [blob] : [])));

  async function flush(): Promise<void> {
    const batch = rows.map((row) => ({ ...id, ...row, loose_since: new Date().toISOString() }));
    [rows, bytes] = [[], 0];
    if (batch.length > 0) await transactIn(db, SCOPE, (tx) => tx.insertInto("folder_chunks").values(batch).execute());
  }

  async function replaceHead(tx: Db, { tree, tooLargeOn }: Pick<Copy, "tree" | "tooLargeOn">): Promise<boolean> {
    const { origin, version } = old;
    const columns = {
      version: version + 1,
      entries_json: JSON.stringify([...tree]),
      too_large_on_json: JSON.stringify(tooLargeOn),
    };
    const write =
      version === 0
        ? tx
            .insertInto("folder_copies")
            .values({ ...id, ...columns, origin })
            .onConflict((conflict) => conflict.doNothing())
            .returning("version")
        : tx
            .updateTable("folder_copies")
            .set(columns)
            .where((row) => row.and({ ...id, origin, version }))
            .returning("version");
    return (await write.executeTakeFirst()) !== undefined;
  }

  return {
    /** Gives the file's `blob`. */
    async add(chunks: AsyncIterable<Uint8Array>): Promise<string> {
      const blob = randomUUID();
      added.push(blob);
      let position = 0;
      for await (const chunk of chunks) {
        rows.push({ blob, position, bytes: chunk });
        [position, bytes] = [position + chunk.length, bytes + chunk.length];
        if (rows.length >= BATCH.items || bytes >= BATCH.bytes) await flush();
      }
      return blob;
    },

    /** Throws `Outdated` if `old` is no longer the latest version. */
    async commit(next: Pick<Copy, "tree" | "tooLargeOn">): Promise<void> {
      await flush();
      const isCommitted = await transactIn(db, SCOPE, async (tx) => {
        const isLatest = await replaceHead(tx, next);
        const kept = blobsIn(isLatest ? next.tree : old.tree);
        const unused = blobsIn(old.tree).union(new Set(added)).difference(kept);
        for (const blobs of splitByBytes(unused, () => 0, BATCH))
          await chunksIn(tx).where("blob", "in", blobs).execute();
        if (!isLatest) return false;
        for (const blobs of splitByBytes(added, () => 0, BATCH)) {
          const own = tx.updateTable("folder_chunks").where((row) => row.and({ ...id }));
          await own.set({ loose_since: null }).where("blob", "in", blobs).execute();
        }
        await chunksIn(tx)
          .where("loose_since", "<", new Date(Date.now() - LOOSE_MS).toISOString())
          .execute();
        return true;
      });
      if (!isCommitted) throw new Outdated("Other nodes keep changing it.");
    },
  };
}
