import { EVERYONE, FIRST_OWNER, includes } from "../../core/audience.ts";
import { firstThatFit } from "../../core/pages.ts";
import type { Author } from "../../core/ports/note-history.ts";
import type { VaultView, Writer } from "../../core/ports/vault.ts";
import { createTimeSlicer } from "../../core/time-slices.ts";
import type { Db, Row } from "../../db/database.ts";
import { bytesIn } from "../../db/dialect.ts";
import { listPeople } from "../../people/people.ts";
import { canRead } from "../limits-rules.ts";
import type { NoteBody } from "../patch.ts";
import { applySplice, type Before, beforeIn, editsIn, editsOf } from "./edits.ts";

/** An earlier state of a note, with the edit that ended it. */
export interface Version extends Before {
  content: string;
  edit: Row<"note_edits">;
}

const READ = { edits: 50, bytes: 4 * 2 ** 20 };

/** A note's earlier versions, the latest first, each with what came after it. One that was deleted has nothing after it. */
export async function* versionsOf(db: Db, vault: string, id: string, current: NoteBody | undefined) {
  const giveWay = createTimeSlicer();
  let next = current;
  for (let last = Number.MAX_SAFE_INTEGER; last > 0; ) {
    const earlier = editsOf(db, vault, id).where("seq", "<", last);
    const sizes = await earlier.select(bytesIn("content_json")).limit(READ.edits).execute();
    const { length } = firstThatFit(sizes, ({ bytes }) => bytes, READ.bytes);
    const edits = await earlier.selectAll().limit(length).execute();
    for (const edit of edits) {
      if (edit.content_json === null) continue;
      await giveWay();
      if (edit.action === "delete") next = undefined;
      const version: Version = {
        ...beforeIn(edit),
        edit,
        content: applySplice(next?.content ?? "", JSON.parse(edit.content_json)),
      };
      yield { version, next };
      next = version;
    }
    last = edits.at(-1)?.seq ?? 0;
  }
}

/** Whether a caller could have read this version, were it the note as it is. */
export function isInView(view: VaultView, edit: Pick<Row<"note_edits">, "audience" | "before_json">): boolean {
  const before = beforeIn(edit);
  const isShared = edit.audience === FIRST_OWNER && before.tags.some((tag) => view.sharedTags?.includes(tag));
  const isOwn = includes(view.audiences ?? EVERYONE, edit.audience);
  return (isOwn || isShared) && (view.creator ?? before.creator) === before.creator && canRead(view, before);
}

/** The deletions that no later edit, and no note with the same id, has overtaken. The latest first. */
export function deletionsIn(db: Db, vault: string) {
  return editsIn(db, vault)
    .where("action", "=", "delete")
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom("note_edits as later")
            .select("later.seq")
            .whereRef("later.vault", "=", "note_edits.vault")
            .whereRef("later.note_id", "=", "note_edits.note_id")
            .whereRef("later.seq", ">", "note_edits.seq"),
        ),
      ),
    )
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom("notes")
            .select("notes.seq")
            .whereRef("notes.vault", "=", "note_edits.vault")
            .whereRef("notes.id", "=", "note_edits.note_id"),
        ),
      ),
    )
    .orderBy("seq", "desc");
}

/** Gives the function that says who a writer is. */
export async function authorsIn(db: Db): Promise<(writer: Writer) => Author> {
  const names = new Map((await listPeople(db)).map(({ id, name }) => [id, name]));
  return (writer) => {
    if (writer.isOutside) return { kind: "outside" };
    if (writer.kind === "agent") return { kind: "agent", name: writer.agent, messageId: writer.messageId };
    const name = writer.person && names.get(writer.person);
    if (writer.isRestoredByOwner) return { kind: "owner", name };
    return { kind: writer.kind === "other" && name ? "person" : writer.kind, name };
  };
}
