import { buffer } from "node:stream/consumers";
import { FIRST_OWNER } from "../../core/audience.ts";
import type { Note, Vault, Writer } from "../../core/ports/vault.ts";
import { storeBlob } from "../../db/blobs.ts";
import { type Db, transact } from "../../db/database.ts";
import { MAX } from "../capacity.ts";
import { listFile } from "../embedded/files.ts";
import { UNMARKED } from "../embedded/provenance.ts";
import { refsOfDraft } from "../patch.ts";
import { bareTag, declarationsNaming } from "../tags.ts";
import {
  type CurrentNote,
  editsOf,
  logChange,
  logCreation,
  logDeletion,
  logFileDeletion,
  logTagDeletion,
} from "./edits.ts";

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

    /** The vault may delete the file with its last attachment, so the trash gets a copy first. */
    async detach(ref, path, writer = { kind: "other" }) {
      const [note, file] = [await vault.get(ref), await vault.storedFile(path)];
      if (note && file?.noteIds.length === 1 && file.noteIds[0] === note.id) {
        const bytes = await buffer(file.chunks());
        await transact(db, async (tx) => {
          const copy = await listFile(tx, vault.name, {
            ...file,
            size: bytes.length,
            digest: await storeBlob(tx, bytes),
          });
          const deletion = { vault: vault.name, path: copy.path, audience: FIRST_OWNER, noteId: note.id, copyOf: path };
          await logFileDeletion(tx, deletion, writer);
        });
      }
      await vault.detach(ref, path);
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
