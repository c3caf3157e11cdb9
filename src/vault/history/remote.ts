import { FIRST_OWNER } from "../../core/audience.ts";
import type { Note, Vault, Writer } from "../../core/ports/vault.ts";
import { type Db, transact } from "../../db/database.ts";
import { MAX } from "../capacity.ts";
import { UNMARKED } from "../embedded/provenance.ts";
import { refsOfDraft } from "../patch.ts";
import { bareTag, declarationsNaming } from "../tags.ts";
import { type CurrentNote, editsOf, logChange, logCreation, logDeletion, logTagDeletion } from "./edits.ts";

/** A remote vault, with a history of what is written to it through Tandem. What others write there is not seen. */
export function withHistory(db: Db, vault: Vault): Vault {
  const asCurrent = (note: Note): CurrentNote => ({
    ...UNMARKED,
    writer: { kind: "other" },
    vault: vault.name,
    audience: FIRST_OWNER,
    note,
    isRemote: true,
  });

  const hasEdits = async (tx: Db, { id }: Note) =>
    (await editsOf(tx, vault.name, id).select("seq").limit(1).executeTakeFirst()) !== undefined;

  /** `refs` are where the write may find a note to replace. */
  async function logWrite<Written extends Note | Note[]>(
    refs: string[],
    writer: Writer,
    write: () => Promise<Written>,
  ): Promise<Written> {
    const replaced = await Array.fromAsync(refs, (ref) => vault.get(ref));
    const written = await write();
    await transact(db, async (tx) => {
      for (const after of [written].flat() as Note[]) {
        const before = replaced.find((note) => note?.id === after.id);
        if (before) await logChange(tx, asCurrent(before), after, writer);
        else await logCreation(tx, vault.name, after, writer, await hasEdits(tx, after));
      }
    });
    return written;
  }

  return {
    ...vault,
    create: (draft, writer) => logWrite(refsOfDraft(draft), writer, () => vault.create(draft, writer)),
    createMany: (drafts, writer) =>
      logWrite(drafts.flatMap(refsOfDraft), writer, () => vault.createMany(drafts, writer)),
    update: (ref, patch, writer) => logWrite([ref], writer, () => vault.update(ref, patch, writer)),

    async remove(ref, options) {
      const note = await vault.get(ref);
      if (!note) return undefined;
      const attachments = await vault.attachments(note.id);
      const id = await vault.remove(note.id, options);
      await transact(db, (tx) => logDeletion(tx, asCurrent(note), attachments, options?.writer ?? { kind: "other" }));
      return id;
    },

    async removeTag(tag, writer, view) {
      const bare = bareTag(tag);
      const { notes } = await vault.query({ tag: [bare], limit: MAX.retagged }, view);
      const noteIds = notes.flatMap(({ id, tags }) => (tags.includes(bare) ? id : []));
      const declared = declarationsNaming(bare, await vault.declaredTags());
      const count = await vault.removeTag(tag, writer, view);
      await logTagDeletion(db, vault.name, { tag: bare, noteIds, declared }, writer);
      return count;
    },
  };
}
