import { type Db, type Row, upsert } from "../../db/database.ts";
import { cleanPath } from "../input.ts";

export type FileRow = Row<"folder_files">;

export const fileRows = (db: Db, vault: string) => db.selectFrom("folder_files").selectAll().where("vault", "=", vault);

export const fileOfNote = (db: Db, vault: string, id: string) =>
  fileRows(db, vault).where("ref", "=", id).where("digest", "is not", null).executeTakeFirst();

export const saveFile = (tx: Db, { vault, file, ...columns }: FileRow) =>
  upsert(tx, "folder_files", { vault, file }, columns);

export const forgetFile = (tx: Db, { vault, file }: FileRow) =>
  tx
    .deleteFrom("folder_files")
    .where((row) => row.and({ vault, file }))
    .execute();

/** The path of the note in this file. */
export const pathOfFile = (file: string) => cleanPath(file.normalize("NFC"));
