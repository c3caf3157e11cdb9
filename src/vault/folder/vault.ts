import { createReadStream } from "node:fs";
import { extname } from "node:path";
import { buffer } from "node:stream/consumers";
import { TandemError } from "../../core/errors.ts";
import { storableName } from "../../core/files.ts";
import { parse } from "../../core/parse.ts";
import type { StoredFile, Vault } from "../../core/ports/vault.ts";
import { transact } from "../../db/database.ts";
import type { Basics } from "../../queue/lanes.ts";
import { requireFileFits } from "../capacity.ts";
import type { Change } from "../embedded/notes.ts";
import { findNote } from "../embedded/rows.ts";
import { createStoredVault, type StoredVault } from "../embedded/vault.ts";
import { metadata } from "../input.ts";
import { noSuchFile, noSuchNote } from "../missing.ts";
import { isNoteFile, look, openFile, replaceFile } from "./disk.ts";
import { indexOtherFile } from "./indexing.ts";
import { addRemarks } from "./remarks.ts";
import { createFolderSync } from "./sync.ts";

/** Where uploads go. */
const ATTACHMENTS = "attachments";

export type FolderVault = ReturnType<typeof createFolderVault>;

/**
 * A folder of Markdown files as a vault. Reads come from its index, which is kept in the embedded vault's tables, and
 * a write commits only once its files are written. With `elsewhere`, another node has the folder, and this one only reads.
 */
export function createFolderVault(deps: Basics<"db" | "log">, name: string, root: string, elsewhere?: string) {
  const { db } = deps;
  const index = createStoredVault(db, name, (work) => transact(db, work));
  const sync = createFolderSync(deps, { name, root, change: index.change });

  function requireHere(): void {
    if (elsewhere === undefined) return;
    throw new TandemError(
      "vault_unavailable",
      `The folder of the vault ${name} is on the node ${elsewhere}. Ask that node, or set the agent's "worker" to it.`,
    );
  }

  const commit: Change = async (work) => {
    requireHere();
    return sync.commit(work);
  };
  const notes = createStoredVault(db, name, commit);

  async function storedFile(path: string): Promise<StoredFile | undefined> {
    const file = await index.storedFile(path);
    return (
      file && {
        ...file,
        async *chunks() {
          requireHere();
          const fd = openFile(root, file.place ?? "");
          if (fd === undefined) throw noSuchFile(path);
          yield* createReadStream("", { fd });
        },
      }
    );
  }

  const storeFile: Vault["storeFile"] = ({ bytes, ...given }) =>
    commit(async (tx) => {
      requireFileFits(bytes.length);
      const named = storableName(given.name).replace(/^\./, "_");
      // A Markdown file would be read as a note, with whatever tags its uploader has written into it.
      const extension = isNoteFile(named) ? `${extname(named)}.txt` : extname(named);
      // Leaves room for a number within the 255 bytes of a name.
      const stem = [...named.slice(0, named.length - extname(named).length)].slice(0, 50).join("");
      for (let count = 1; ; count++) {
        const file = `${ATTACHMENTS}/${stem}${count > 1 ? ` ${count}` : ""}${extension}`;
        if (look(root, file) || !replaceFile(root, file, bytes, () => !look(root, file))) continue;
        const row = {
          vault: name,
          file,
          stamp: look(root, file) ?? "",
          ref: null,
          digest: null,
          problem: null,
          remarks_json: null,
        };
        return { path: await indexOtherFile(tx, row, given), size: bytes.length, mimeType: given.mimeType };
      }
    });

  return {
    ...notes,
    sync,
    storedFile,
    storeFile,

    annotate: (id, remarks) =>
      transact(db, async (tx) => {
        const stored = await findNote(tx, name, id);
        if (stored?.note.id === id) await addRemarks(tx, stored, parse(metadata, remarks, "The metadata"));
      }),

    async attachFile(ref, file) {
      if (!(await index.get(ref))) throw noSuchNote(ref);
      await index.attach(ref, await storeFile(file));
    },

    async files(ref) {
      const files = await Array.fromAsync(await index.attachments(ref), ({ path }) => storedFile(path));
      return files.flatMap((file) => (file ? { ...file, read: () => buffer(file.chunks()) } : []));
    },

    watch(listener) {
      const stops = [index, notes].map((vault) => vault.watch(listener));
      return () => {
        for (const stop of stops) stop();
      };
    },
  } satisfies StoredVault & { sync: unknown };
}
