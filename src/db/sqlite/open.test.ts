import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/scratch.ts";
import { restoreBackup } from "../../operations/restore.ts";
import { MIGRATIONS } from "../migrate.ts";
import { readMark, saveMark } from "../settings.ts";
import { openSqlite } from "./open.ts";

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

  await restoreBackup(join(backups, `schema-${MIGRATIONS.length}.db`), folder.path, { async adapt() {} });
  await using db = await openSqlite(file);
  expect(await readMark(db, "word")).toBe("opened again");
});

test("a background reply that release 0.1.0 had not posted yet is kept as an answer", async () => {
  using folder = scratchFolder();
  const file = join(folder.path, "tandem.db");
  const old = await openSqlite(file, { migrations: MIGRATIONS.slice(0, 1) });
  const payload_json = JSON.stringify({ backgroundReply: "The build has passed.", after: "m1" });
  await old.insertInto("work").values({ lane: "turn:t", payload_json, priority: -1, due_at: "" }).execute();
  await old.destroy();

  await using db = await openSqlite(file);
  const work = await db.selectFrom("work").select("payload_json").executeTakeFirst();
  expect(JSON.parse(work.payload_json)).toEqual({
    backgroundReply: { messageId: "m1", parts: [{ kind: "text", text: "The build has passed." }], isComplete: true },
  });
});
