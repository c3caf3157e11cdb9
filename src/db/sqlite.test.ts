import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../test/support/scratch.ts";
import { restoreBackup } from "../operations/restore.ts";
import { MIGRATIONS } from "./migrate.ts";
import { readMark, saveMark } from "./settings.ts";
import { openSqlite } from "./sqlite.ts";

test("a copy is kept before a migration, and takes the database back to the older release", async () => {
  using folder = scratchFolder();
  const [file, backups] = [join(folder.path, "tandem.db"), join(folder.path, "backups")];
  for (const word of ["made", "opened again"]) {
    await using db = await openSqlite(file, { backups });
    await saveMark(db, "word", word);
  }
  expect(existsSync(backups)).toBe(false);

  const migrations = [...MIGRATIONS, (db) => saveMark(db, "word", "migrated")];
  await (await openSqlite(file, { backups, migrations })).destroy();
  await expect(openSqlite(file)).rejects.toMatchObject({ code: "schema_too_new" });

  await restoreBackup(join(backups, `schema-${MIGRATIONS.length}.db`), folder.path, () => {});
  await using db = await openSqlite(file);
  expect(await readMark(db, "word")).toBe("opened again");
});
