import { TandemError } from "../../core/errors.ts";
import type { TurnChange } from "../../core/ports/note-history.ts";
import type { Vault, Writer } from "../../core/ports/vault.ts";
import { noteKey } from "../../core/ports/vaults.ts";
import type { Db } from "../../db/database.ts";
import { editsOf } from "./edits.ts";
import type { NoteHistory } from "./history.ts";

/** A vault as one caller may use it. */
export type OpenVault = (name: string) => Promise<{ limited: Vault; history: NoteHistory }>;

/** The notes and tags that an agent wrote while it worked on a message, in the order of their first edits. */
export async function listTurnChanges(db: Db, messageId: string): Promise<TurnChange[]> {
  const columns = ["vault", "note_id", "action", "version", "path", "writer", "message_id"] as const;
  const edits = await db
    .selectFrom("note_edits")
    .select(columns)
    .where("message_id", "=", messageId)
    .orderBy("seq")
    .execute();
  const changes: TurnChange[] = [];
  for (const [first, ...later] of Map.groupBy(edits, ({ vault, note_id }) => noteKey(vault, note_id)).values()) {
    if (!first) continue;
    const { vault, note_id: id, version } = first;
    const last = later.at(-1) ?? first;
    if (first.action === "create" && last.action === "delete") continue;
    const since = await editsOf(db, vault, id).select(columns).where("version", ">=", version).execute();
    // Newest first, so these are all others' edits since the turn's first.
    const others = since
      .slice(
        0,
        since.findLastIndex((edit) => edit.message_id === messageId),
      )
      .filter((edit) => edit.message_id !== messageId);
    const isUndone = others.some((edit) => JSON.parse(edit.writer).undoes === messageId);
    changes.push({
      ...{ vault, id, path: first.path ?? undefined, version: first.action === "create" ? undefined : version },
      change: first.action === "create" ? "created" : last.action === "delete" ? "deleted" : "changed",
      state: isUndone ? "undone" : others.length > 0 ? "edited-since" : "standing",
    });
  }
  const tags = await db
    .selectFrom("deleted_tags")
    .select(["vault", "tag"])
    .where("message_id", "=", messageId)
    .execute();
  return [
    ...changes,
    ...tags.map(({ vault, tag }) => ({ vault, id: tag, change: "deleted-tag", state: "standing" }) as const),
  ];
}

/**
 * Puts back all that a turn has written, the last first, so that a path is free again before it is needed. A note
 * that someone has edited since is left, unless `force` is set. Gives each one that is left, with the reason.
 */
export async function undoTurn(db: Db, messageId: string, open: OpenVault, writer: Writer, { force = false } = {}) {
  const signed = { ...writer, undoes: messageId };
  const left: (TurnChange & { reason: string })[] = [];
  let restored = 0;

  async function undo({ vault, id, change, version, state }: TurnChange): Promise<void> {
    if (state === "edited-since" && !force) throw new TandemError("conflict", "It has been edited since.");
    const { limited, history } = await open(vault);
    if (change === "created") await limited.remove(id, { writer: signed });
    else if (change === "deleted-tag") await history.restoreTag(await history.requireDeletedTag(id), writer);
    else await history.restore(id, version, signed);
    restored++;
  }

  const standing = (await listTurnChanges(db, messageId)).filter(({ state }) => state !== "undone");
  const [tags, notes] = [
    standing.filter(({ change }) => change === "deleted-tag"),
    standing.filter(({ change }) => change !== "deleted-tag"),
  ];
  for (const change of [...notes.toReversed(), ...tags]) {
    await undo(change).catch((error) => {
      if (!(error instanceof TandemError)) throw error;
      left.push({ ...change, reason: error.message });
    });
  }
  return { restored, left };
}
