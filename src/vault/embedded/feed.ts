import type { Db } from "../../db/database.ts";
import { TandemError } from "../../model/errors.ts";
import type { NoteChange } from "../../model/vault.ts";
import { decodeNote, decodeProvenance, wholeNotes } from "./rows.ts";

/** The next place in the feed. The clock's row stays locked until the transaction ends. */
export async function nextTick(tx: Db): Promise<number> {
  const { tick } = await tx
    .updateTable("vault_clock")
    .set((eb) => ({ tick: eb("tick", "+", 1) }))
    .returning("tick")
    .executeTakeFirstOrThrow();
  return tick;
}

export async function readChanges(db: Db, cursor: string | undefined, limit: number): Promise<NoteChange[]> {
  if (cursor && !/^\d{1,15}$/.test(cursor)) {
    throw new TandemError("cursor_invalid", "This is not the cursor of a change. Begin again without one.");
  }
  const after = Number(cursor ?? 0);
  // Where each statement sees the latest commits, this bound keeps the second from running ahead of the first.
  const { tick: now } = await db.selectFrom("vault_clock").select("tick").executeTakeFirstOrThrow();
  const written = await wholeNotes(db).where("tick", ">", after).orderBy("tick").limit(limit).execute();
  const deleted = await db
    .selectFrom("deleted_notes")
    .selectAll()
    .where("tick", ">", after)
    .orderBy("tick")
    .limit(limit)
    .execute();
  return [
    ...written.map((row) => ({ ...row, note: decodeNote(row) })),
    ...deleted.map((row) => ({ ...row, note: undefined })),
  ]
    .filter(({ tick }) => tick <= now)
    .sort((a, b) => a.tick - b.tick)
    .slice(0, limit)
    .map(({ id, note, tick, ...row }) => {
      const { writer, foreign } = decodeProvenance(row);
      // The marks of a note that the owner deleted are kept only for whoever reuses its id.
      const isSettled = !note && writer.kind === "owner";
      return {
        id,
        note,
        writer,
        foreign: isSettled ? { metadata: [], content: false } : foreign,
        cursor: String(tick),
      };
    });
}
