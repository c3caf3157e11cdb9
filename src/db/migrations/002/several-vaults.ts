import { type ColumnDefinitionBuilder, sql } from "kysely";
import type { Db } from "../../database.ts";
import { isPostgres, withSerialKey } from "../../dialect.ts";
import { index, key, required, unique } from "../columns.ts";

const embedded = (column: ColumnDefinitionBuilder) => column.notNull().defaultTo("default");

/** Lets the vault's tables also index folders of Markdown, so ids, paths and tags are unique only within a vault. */
export async function addSeveralVaults(db: Db): Promise<void> {
  await (isPostgres(db) ? dropUniqueKeys(db) : remakeTables(db));
  for (const statement of statements(db)) await statement.execute();
}

async function dropUniqueKeys(db: Db): Promise<void> {
  const keys = {
    notes_id_key: "notes",
    notes_path_key: "notes",
    deleted_notes_pkey: "deleted_notes",
    declared_tags_pkey: "declared_tags",
  };
  for (const [name, table] of Object.entries(keys)) await db.schema.alterTable(table).dropConstraint(name).execute();
}

/** SQLite drops a constraint only with its table. Foreign keys are off during a migration, so no other row goes with it. */
async function remakeTables(db: Db): Promise<void> {
  const marks = ["updated_at", "writer", "foreign_marks"];
  const texts = {
    notes: ["id", "created_at", ...marks, "preview", "tags"],
    deleted_notes: ["id", ...marks],
    declared_tags: ["tag", "declaration"],
  };
  for (const [name, columns] of Object.entries(texts)) {
    let table = db.schema.createTable("remade");
    if (name !== "declared_tags") table = table.addColumn("tick", "bigint", unique);
    for (const column of columns) table = table.addColumn(column, "text", required);
    if (name === "notes") {
      table = table
        .$call(withSerialKey("seq"))
        .addColumn("path", "text")
        .addColumn("creator", "text")
        .addColumn("audience", "text", (column) => column.notNull().defaultTo("owner"))
        .addColumn("content_bytes", "integer", required)
        .addColumn("metadata_bytes", "integer", required)
        .addColumn("metadata", "text", required);
    }
    await table.execute();
    const { rows } = await sql<{ name: string }>`select name from pragma_table_info('remade')`.execute(db);
    const all = sql.join(rows.map((row) => sql.ref(row.name)));
    await sql`insert into remade (${all}) select ${all} from ${sql.table(name)}`.execute(db);
    await db.schema.dropTable(name).execute();
    await db.schema.alterTable("remade").renameTo(name).execute();
  }
  for (const column of ["creator", "audience"]) await index(db, "notes", column, "seq").execute();
}

function* statements(db: Db) {
  for (const table of ["notes", "deleted_notes", "declared_tags", "stored_files"])
    yield db.schema.alterTable(table).addColumn("vault", "text", embedded);
  yield index(db, "notes", "id", "vault").unique();
  yield index(db, "notes", "path", "vault").unique();
  yield index(db, "notes", "vault", "seq");
  yield index(db, "deleted_notes", "id", "vault").unique();
  yield index(db, "declared_tags", "vault", "tag").unique();

  yield db.schema.alterTable("note_contents").addColumn("source", "text");
  yield db.schema.alterTable("stored_files").addColumn("place", "text");
  yield db.schema.alterTable("stored_files").addColumn("place_key", "text");
  yield index(db, "stored_files", "vault", "place_key");

  yield db.schema
    .createTable("folder_vaults")
    .addColumn("name", "text", key)
    .addColumn("folder", "text", required)
    .addColumn("node", "text", required)
    .addColumn("defines", "integer", required)
    .addColumn("device", "text");
  yield db.schema
    .createTable("folder_files")
    .addColumn("vault", "text", required)
    .addColumn("file", "text", required)
    .addColumn("ref", "text")
    .addColumn("stamp", "text", required)
    .addColumn("digest", "text")
    .addColumn("problem", "text")
    .addColumn("remarks_json", "text")
    .addPrimaryKeyConstraint("folder_files_key", ["vault", "file"]);
  yield index(db, "folder_files", "vault", "ref");
}
