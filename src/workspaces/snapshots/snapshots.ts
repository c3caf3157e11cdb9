import { mkdir, readFile, rm, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { WritableFolder } from "../../core/ports/changes.ts";
import { realHost } from "../../sandbox/host.ts";
import { kindOf } from "../files.ts";
import type { WorkspaceDeps } from "../workspace.ts";
import { createRecorder } from "./recorder.ts";
import { readRecord, recordFiles, threadsIn } from "./records.ts";
import { snapshotStore, storeName } from "./store.ts";

const KEPT_MS = 30 * 24 * 3600_000;

const folderOf = async (store: string): Promise<WritableFolder> =>
  JSON.parse(await readFile(join(store, "folder.json"), "utf8"));

export type Snapshots = ReturnType<typeof createSnapshots>;

/** The stores of snapshots under `root`, one for each folder that agents write, and the records of turns in them. */
export function createSnapshots(deps: WorkspaceDeps, root: () => string) {
  const { tools, log, inOrder } = deps;

  const stores = () => realHost.list(join(root(), "stores")).map((name) => join(root(), "stores", name));
  const copies = () => join(root(), "undone");
  const recorder = createRecorder(deps, { openFolder: () => join(root(), "open"), storeFor });

  /** Removes a store that no thread uses, and else the contents that no record needs. */
  async function shrink(path: string): Promise<void> {
    const inUse = recorder.neededOf(path);
    const threads = realHost.list(threadsIn(path));
    if (threads.length === 0 && !inUse) return rm(path, { recursive: true, force: true });
    const records = await Array.fromAsync(
      threads.flatMap((id) => recordFiles(path, id)),
      readRecord,
    );
    const blobs = records.flatMap(({ edits }) => edits.flatMap(({ from, to }) => [from ?? [], to ?? []].flat()));
    const folder = await folderOf(path);
    await snapshotStore(deps, path, folder).keepOnly([
      ...blobs.filter(({ mode }) => mode !== "160000").map(({ id }) => ({ type: "blob", id }) as const),
      ...(inUse ?? []).map((id) => ({ type: "tree", id }) as const),
    ]);
  }

  /** A store lasts while some thread has a folder in it. */
  async function storeFor(folder: WritableFolder, threadId: string): Promise<string> {
    const path = join(root(), "stores", storeName(folder));
    await inOrder(path, async () => {
      if (await mkdir(join(threadsIn(path), threadId), { recursive: true, mode: 0o700 }))
        await writeFileAtomic(join(path, "folder.json"), JSON.stringify(folder), { fsync: false });
    });
    return path;
  }

  return {
    /** Where to keep what an undo replaces in a folder. It does not go with the thread, since it may be the owner's. */
    async newCopyOf({ source }: WritableFolder): Promise<string> {
      await mkdir(copies(), { recursive: true, mode: 0o700 });
      return join(copies(), `${Date.now()}-${basename(source).slice(0, 40)}.tar`);
    },

    follow: recorder.follow,
    recover: recorder.recover,

    /** A thread's records, by the store that has them, each store's oldest first. */
    async of(threadId: string) {
      const found = await Array.fromAsync(stores(), async (path) => {
        const records = await Array.fromAsync(recordFiles(path, threadId), readRecord);
        const folder = records.at(-1)?.folder;
        return folder ? [{ store: snapshotStore(deps, path, folder), records }] : [];
      });
      return found.flat();
    },

    /** Drops a thread's records: all, or those of the folders that `applies` to. */
    async forget(threadId: string, applies = (_: WritableFolder) => true): Promise<void> {
      for (const path of stores().filter((store) => kindOf(join(threadsIn(store), threadId)) === "folder"))
        await inOrder(path, async () => {
          if (!applies(await folderOf(path))) return;
          await rm(join(threadsIn(path), threadId), { recursive: true, force: true });
          await shrink(path);
        }).catch((err) => log.warn({ err }, "A thread's snapshots were not removed"));
    },

    async tidy(): Promise<void> {
      const isOld = (at: number) => at < Date.now() - KEPT_MS;
      for (const name of realHost.list(copies())) if (isOld(Number.parseInt(name, 10))) await rm(join(copies(), name));
      for (const path of stores())
        await inOrder(path, async () => {
          const folder = await folderOf(path);
          const isGone = tools.isPrivate(folder.source) && storeName(folder) !== basename(path);
          for (const threadId of realHost.list(threadsIn(path))) {
            const own = join(threadsIn(path), threadId);
            const isUnused = isGone || isOld((await stat(own)).mtimeMs);
            const old = recordFiles(path, threadId).filter((file) => isOld(Number.parseInt(basename(file), 10)));
            for (const one of isUnused ? [own] : old) await rm(one, { recursive: true });
          }
          await shrink(path);
        }).catch((err) => log.warn({ err }, "Old snapshots were not removed"));
    },
  };
}
