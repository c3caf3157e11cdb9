import { sql } from "kysely";
import { type Audiences, FIRST_OWNER, includes, notesFolderOf, ownAudience } from "../../core/audience.ts";
import { ignoring, TandemError } from "../../core/errors.ts";
import type { NoteVersion, Trash } from "../../core/ports/note-history.ts";
import type { Note, Vault, VaultLimits, Writer } from "../../core/ports/vault.ts";
import { oneLine } from "../../core/text.ts";
import { within } from "../../db/audience.ts";
import { type Db, type Row, transact } from "../../db/database.ts";
import { cleanPath, isRef } from "../input.ts";
import { limitVault, readOnly } from "../limits.ts";
import { audienceOf, requireWritable, viewOf } from "../limits-rules.ts";
import { forText } from "../markdown/long-texts.ts";
import { noSuchNote } from "../missing.ts";
import type { NoteBody } from "../patch.ts";
import { bareTag } from "../tags.ts";
import { beforeIn, type DeletedTag, deletedFilesIn, dropDeletedFiles, dropEdits, editsIn, editsOf } from "./edits.ts";
import { createFileTrash } from "./file-trash.ts";
import { patchTo, putBack } from "./put-back.ts";
import { authorsIn, deletionsIn, isInView, type Version, versionsOf } from "./versions.ts";

/** A list of versions ends early once it holds this much text. */
const MAX_LISTED_CHARACTERS = 16 * 2 ** 20;
const NOTES_PER_PURGE = 1000;

export type NoteHistory = ReturnType<typeof createNoteHistory>;

/** The earlier versions and the trash of one vault, as far as `limits` let a caller see and change its notes. `own` is whose notes are the caller's. */
export function createNoteHistory(db: Db, vault: Vault, limits: VaultLimits, own: Audiences = limits.audiences) {
  const limited = limitVault(vault, limits);
  const files = createFileTrash(db, vault, limits);
  const currentView = async () => viewOf(limits, await vault.declaredTags());
  /** A caller's trash has only its own audiences' notes, never shared ones. For a reader it is empty. */
  const deletions = deletionsIn(db, vault.name)
    .where(within(limits.audiences))
    .where(sql.lit(limits.access !== "read"));
  const deletedTags = db.selectFrom("deleted_tags").selectAll().where("vault", "=", vault.name).orderBy("seq", "desc");

  /** Sharing a note does not share its past. Whoever has changed it has seen what they replaced. */
  function isOwnPast(edit: Row<"note_edits">): boolean {
    const { audience, person }: Writer = JSON.parse(edit.writer);
    return includes(own, edit.audience) || [audience, person].includes(ownAudience(own));
  }

  /** The note that a ref means: one that is there, or else the last to be deleted. */
  async function find(ref: string): Promise<{ id: string; current?: Note }> {
    const current = await limited.get(ref);
    if (current) return { id: current.id, current };
    const paths = isRef(ref) ? [cleanPath(ref), notesFolderOf(audienceOf(limits)) + cleanPath(ref)] : undefined;
    const named =
      paths && deletions.selectAll().where((row) => row.or([row("note_id", "=", ref), row("path", "in", paths)]));
    const view = await currentView();
    const deletion = (await named?.execute())?.find((edit) => isInView(view, edit));
    if (!deletion) throw noSuchNote(ref);
    return { id: deletion.note_id };
  }

  /** Each version is a change to the next, so they are read again if the note has moved on meanwhile. */
  async function readVersions<Result>(
    ref: string,
    read: (versions: AsyncIterable<{ version: Version; next?: NoteBody }>, isDeleted: boolean) => Promise<Result>,
  ) {
    const view = await currentView();
    while (true) {
      const { id, current } = await find(ref);
      async function* visible() {
        for await (const one of versionsOf(db, vault.name, id, current)) {
          if (!isInView(view, one.version.edit)) return;
          if (isOwnPast(one.version.edit)) yield one;
        }
      }
      const result = await read(visible(), !current);
      if ((await find(ref)).current?.updatedAt === current?.updatedAt) return { result, current };
    }
  }

  async function restore(ref: string, number: number | undefined, writer: Writer): Promise<Note> {
    const { result: version, current } = await readVersions(ref, async (versions, isDeleted) => {
      let deletion: Version | undefined;
      for await (const { version } of versions) {
        if (isDeleted) deletion ??= version;
        // Only its deletion records a note's files, and they come back with whichever version is chosen.
        const { attachments } = deletion ?? version;
        if (version.edit.version === (number ?? version.edit.version)) return { ...version, attachments };
      }
      return undefined;
    });
    if (!version) {
      const which = number === undefined ? "earlier version" : `version ${number}`;
      throw new TandemError("not_found", `This note has no ${which}. Its list of versions shows those that are kept.`);
    }
    if (current) {
      // The limits check it as an ordinary update. `putBack` then makes the write, and also restores files and file style.
      const judged = limitVault(
        { ...vault, update: (_id, patch) => putBack(vault, version, patch.if_updated_at, writer) },
        limits,
      );
      return judged.update(current.id, { ...patchTo(version, current), if_updated_at: current.updatedAt }, writer);
    }
    requireWritable(await currentView(), version, version);
    return putBack(vault, version, undefined, writer);
  }

  /** Puts a deleted tag back on the notes that had it, and leaves all else of them as it is now. */
  async function restoreTag({ seq, before_json }: Row<"deleted_tags">, writer: Writer): Promise<number> {
    const { tag, noteIds, declared }: DeletedTag = JSON.parse(before_json);
    const now = await vault.declaredTags();
    for (const old of declared) {
      const parents = now.find((one) => one.tag === old.tag)?.parent_names ?? [];
      await limited.declareTag(old.tag === tag ? old : { tag: old.tag, parent_names: [...parents, tag] });
    }
    const tagged = await Array.fromAsync(noteIds, (id) =>
      limited.update(id, { tags: { add: [tag] }, force: true }, writer).catch(ignoring("not_found")),
    );
    await db.deleteFrom("deleted_tags").where("seq", "=", seq).execute();
    return tagged.filter(Boolean).length;
  }

  /** Tags belong to the whole vault, so only a caller with no limit on tags or audience has a trash of them. */
  const seesTags = audienceOf(limits) === FIRST_OWNER && !limits.tags && !limits.creator && limits.access !== "read";

  return {
    restore,
    restoreTag,
    restoreFile: files.restore,
    purgeFile: files.purge,

    /** The latest first. */
    async versions(
      ref: string,
      { limit, before = Infinity, diff }: { limit: number; before?: number; diff?: boolean },
    ): Promise<NoteVersion[]> {
      const authorOf = await authorsIn(db);
      const { result } = await readVersions(ref, async (versions) => {
        const listed: NoteVersion[] = [];
        let characters = 0;
        for await (const { version, next } of versions) {
          const { id, content, path, tags, metadata, createdAt, updatedAt, edit } = version;
          const replacedBy = authorOf(JSON.parse(edit.writer));
          const later = listed.at(-1);
          if (later?.version === edit.version + 1 && edit.action === "change") later.by = replacedBy;
          if (listed.length === limit || characters > MAX_LISTED_CHARACTERS) break;
          if (edit.version >= before) continue;
          characters += content.length;
          listed.push({
            ...{ id, content, path, tags, metadata, createdAt, updatedAt, replacedBy },
            ...{
              version: edit.version,
              by: authorOf(version.writer),
              replacedAt: edit.at,
              wasDeleted: edit.action === "delete",
            },
            diff: diff ? await forText(content + (next?.content ?? ""))("diffOf", version, next) : undefined,
          });
        }
        return listed;
      });
      return result;
    },

    /** The latest first. */
    async trash({ limit }: { limit: number }): Promise<Trash> {
      const [view, authorOf] = [await currentView(), await authorsIn(db)];
      const deleted = (row: { at: string; writer: string }) => ({
        deletedAt: row.at,
        deletedBy: authorOf(JSON.parse(row.writer)),
      });
      const notes: Trash["notes"] = [];
      const latest = deletions.select(["seq", "audience", "at", "writer", "before_json"]).limit(limit);
      for (
        let page = await latest.execute();
        page.length > 0 && notes.length < limit;
        page = await latest.where("seq", "<", page.at(-1)?.seq ?? 0).execute()
      ) {
        for (const edit of page.filter((one) => isInView(view, one))) {
          const { id, path, tags, preview } = beforeIn(edit);
          notes.push({ id, path, tags, preview, ...deleted(edit) });
        }
      }
      const tags = seesTags ? await deletedTags.limit(limit).execute() : [];
      return {
        notes: notes.slice(0, limit),
        tags: tags.map((row) => ({ tag: row.tag, notes: JSON.parse(row.before_json).noteIds.length, ...deleted(row) })),
        files: (await files.list(limit)).map((file) => ({
          path: file.path,
          name: JSON.parse(file.name),
          size: file.size,
          noteId: file.note_id ?? undefined,
          wasReplaced: file.note_id === null && file.copy_of !== null,
          ...deleted(file),
        })),
      };
    },

    async requireDeletedTag(tag: string): Promise<Row<"deleted_tags">> {
      const row = seesTags && isRef(tag) && (await deletedTags.where("tag", "=", bareTag(tag)).executeTakeFirst());
      if (row) return row;
      throw new TandemError(
        "not_found",
        `The trash has no tag "${oneLine(tag, 200)}". List it to see those that it has.`,
      );
    },

    /** Drops a note's earlier versions and the files that were taken off it for good, and so takes a deleted one out of the trash. */
    async purge(ref: string): Promise<void> {
      if (limits.access === "read") return readOnly();
      const { id } = await find(ref);
      await transact(db, async (tx) => {
        await dropEdits(tx, editsOf(tx, vault.name, id).where(within(limits.audiences)));
        await dropDeletedFiles(
          tx,
          deletedFilesIn(tx, vault.name).where("note_id", "=", id).where(within(limits.audiences)),
        );
      });
    },

    /** Purges all that `trash` lists. */
    async emptyTrash(): Promise<void> {
      if (limits.access === "read") return readOnly();
      await files.purgeAll();
      const view = await currentView();
      await transact(db, async (tx) => {
        const own = deletionsIn(tx, vault.name).where(within(limits.audiences));
        const rows = await own.select(["note_id", "audience", "before_json"]).execute();
        const ids = rows.filter((edit) => isInView(view, edit)).map(({ note_id }) => note_id);
        while (ids.length > 0)
          await dropEdits(tx, editsIn(tx, vault.name).where("note_id", "in", ids.splice(0, NOTES_PER_PURGE)));
        if (seesTags) await tx.deleteFrom("deleted_tags").where("vault", "=", vault.name).execute();
      });
    },
  };
}
