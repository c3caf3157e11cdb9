import { type SqlBool, sql } from "kysely";
import { TandemError } from "../../core/errors.ts";
import { firstThatFit } from "../../core/pages.ts";
import type { NoteChange } from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import { isInVault } from "./filters.ts";
import { decodeNote, decodeProvenance, wholeNotes } from "./rows.ts";

const PAGE_BYTES = 4 * 2 ** 20;

/** Takes the next `count` places in the feed, and gives the first. */
export async function nextTick(tx: Db, count = 1): Promise<number> {
  const { tick } = await tx
    .updateTable("vault_clock")
    .set((eb) => ({ tick: eb("tick", "+", count) }))
    .returning("tick")
    .executeTakeFirstOrThrow();
  return tick - count + 1;
}

export async function readChanges(
  db: Db,
  vault: string,
  cursor: string | undefined,
  limit: number,
): Promise<NoteChange[]> {
  if (cursor && !/^\d{1,15}$/.test(cursor)) {
    throw new TandemError("cursor_invalid", "This is not the cursor of a change. Begin again without one.");
  }
  const after = Number(cursor ?? 0);
  const last = await endOfPage(db, vault, after, limit);
  const inPage = sql<SqlBool>`${isInVault(vault)} and tick > ${after} and tick <= ${last}`;
  const written = await wholeNotes(db).where(inPage).execute();
  const deleted = await db.selectFrom("deleted_notes").selectAll().where(inPage).execute();
  return [
    ...written.map((row) => ({ ...row, note: decodeNote(row) })),
    ...deleted.map((row) => ({ ...row, note: undefined, audience: undefined })),
  ]
    .sort((a, b) => a.tick - b.tick)
    .map(({ id, note, audience, tick, ...row }) => {
      const { writer, foreign } = decodeProvenance(row);
      // The marks of a note that the owner deleted are kept only for whoever reuses its id.
      const isSettled = !note && writer.kind === "owner";
      return {
        id,
        note,
        audience,
        writer,
        foreign: isSettled ? { metadata: [], content: false } : foreign,
        cursor: String(tick),
      };
    });
}

/** The tick at which a page is full, by count or by size. One statement, so all before that tick is committed. */
async function endOfPage(db: Db, vault: string, after: number, limit: number): Promise<number> {
  const { rows } = await sql<{ tick: number; bytes: number }>`
    select tick, content_bytes + metadata_bytes as bytes from notes where ${isInVault(vault)} and tick > ${after}
    union all select tick, 0 from deleted_notes where ${isInVault(vault)} and tick > ${after}
    order by tick limit ${limit}`.execute(db);
  return firstThatFit(rows, ({ bytes }) => bytes, PAGE_BYTES).at(-1)?.tick ?? after;
}
