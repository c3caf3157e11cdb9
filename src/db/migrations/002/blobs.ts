import { type Kysely, sql } from "kysely";
import { storeBlob } from "../../blobs.ts";
import type { Db } from "../../database.ts";
import { BYTES } from "../../dialect.ts";
import { index, required } from "../columns.ts";

interface Before {
  files: { id: string; bytes: Uint8Array; digest: string };
  stored_chunks: { path: string; start: number; bytes: Uint8Array };
}

/** Moves the bytes of messages' and notes' files into one table. Each makes room for the next, so the database does not grow. */
export async function storeFilesOnce(db: Db): Promise<void> {
  const before = db as unknown as Kysely<Before>;
  await db.schema
    .createTable("blobs")
    .addColumn("digest", "text", required)
    .addColumn("start", "integer", required)
    .addColumn("bytes", BYTES, required)
    .addPrimaryKeyConstraint("blobs_key", ["digest", "start"])
    .execute();
  await db.schema
    .alterTable("files")
    .addColumn("digest", "text", (column) => column.notNull().defaultTo(""))
    .execute();
  await db.schema.alterTable("stored_files").addColumn("digest", "text").execute();
  await db.schema.alterTable("stored_files").addColumn("unused_since", "text").execute();

  for (const { id } of await before.selectFrom("files").select("id").execute()) {
    const { bytes } = await before.selectFrom("files").select("bytes").where("id", "=", id).executeTakeFirstOrThrow();
    const digest = await storeBlob(db, bytes);
    await before.updateTable("files").set({ digest, bytes: Buffer.of() }).where("id", "=", id).execute();
  }
  for (const { path } of await db.selectFrom("stored_files").select("path").execute()) {
    const chunks = await before.deleteFrom("stored_chunks").where("path", "=", path).returningAll().execute();
    const bytes = Buffer.concat(chunks.sort((one, other) => one.start - other.start).map((chunk) => chunk.bytes));
    await db
      .updateTable("stored_files")
      .set({ digest: await storeBlob(db, bytes) })
      .where("path", "=", path)
      .execute();
  }
  await db.schema.alterTable("files").dropColumn("bytes").execute();
  await db.schema.dropTable("stored_chunks").execute();
  await index(db, "files", "digest").execute();
  for (const column of ["digest", "unused_since"]) await index(db, "stored_files", column).execute();

  await db
    .updateTable("stored_files")
    .set({ unused_since: new Date().toISOString() })
    .where(sql<boolean>`place is null and path not in (select path from attachments)`)
    .execute();
}
