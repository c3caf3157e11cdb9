import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { mkdir, readFile, rm, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { messageOf } from "../../core/errors.ts";
import type { TurnRecorder, WritableFolder } from "../../core/ports/changes.ts";
import { realHost } from "../../sandbox/host.ts";
import { kindOf } from "../files.ts";
import type { WorkspaceDeps } from "../workspace.ts";
import { createToolClock, type Period } from "./attribution.ts";
import { compareSnapshots, readRecord, recordFiles, type TurnRecord, threadsIn } from "./records.ts";
import { type Snapshot, type SnapshotStore, snapshotStore, storeName } from "./store.ts";

const KEPT_MS = 30 * 24 * 3600_000;
/** How long a tool call that a crash cut off is taken to have run: Claude Code's usual limit for a command. */
const CUT_OFF_MS = 120_000;

/** A turn that has begun. It is on disk from its first tool call until it is recorded, for after a crash. */
interface OpenTurn {
  threadId: string;
  messageIds: string[];
  beganAt: number;
  folders: { store: string; folder: WritableFolder; before: Snapshot | { fault: string } }[];
  periods: [from: number, to?: number][];
}

const folderOf = async (store: string): Promise<WritableFolder> =>
  JSON.parse(await readFile(join(store, "folder.json"), "utf8"));

export type Snapshots = ReturnType<typeof createSnapshots>;

/** Records what each turn changes in the folders that it can write. `root` holds a store for each folder. */
export function createSnapshots(deps: WorkspaceDeps, root: () => string) {
  const { tools, log, inOrder } = deps;
  const openTurns = new Set<OpenTurn>();
  const stores = () => realHost.list(join(root(), "stores")).map((name) => join(root(), "stores", name));
  const fileOf = ({ threadId }: Pick<OpenTurn, "threadId">) => join(root(), "open", threadId);
  const take = (store: SnapshotStore) => store.take().catch((error) => ({ fault: messageOf(error) }));

  async function save(store: SnapshotStore, threadId: string, record: TurnRecord): Promise<void> {
    if (record.edits.length + record.left.length === 0) return;
    await mkdir(join(threadsIn(store.path), threadId), { recursive: true, mode: 0o700 });
    await writeFileAtomic(join(threadsIn(store.path), threadId, `${record.at}.json`), JSON.stringify(record));
  }

  async function record(turn: OpenTurn, endOf: (from: number) => number): Promise<void> {
    const { threadId, messageIds, beganAt } = turn;
    const periods = turn.periods.map(([from, to = endOf(from)]): Period => [from, to]);
    for (const { store: path, folder, before } of turn.folders) {
      const store = snapshotStore(deps, path, folder);
      const uncovered = ({ fault }: { fault: string }) => ({
        edits: [],
        left: [{ path: ".", reason: `No copy of this folder is kept: ${fault}.` }],
      });
      await inOrder(path, async () => {
        const after = "fault" in before ? before : await take(store);
        // Nobody else writes in a checkout.
        const times = { beganAt, periods: folder.seed ? [[0, Infinity] satisfies Period] : periods };
        const found =
          "fault" in before
            ? uncovered(before)
            : "fault" in after
              ? uncovered(after)
              : await compareSnapshots(store, before, after, times);
        await save(store, threadId, { at: beganAt, messageIds, folder, ...found });
      });
    }
    await rm(fileOf(turn), { force: true });
  }

  /** Removes a store that no thread uses, and else the contents that no record needs. */
  async function shrink(path: string): Promise<void> {
    const open = [...openTurns].flatMap(({ folders }) => folders.filter(({ store }) => store === path));
    const threads = realHost.list(threadsIn(path));
    if (threads.length + open.length === 0) return rm(path, { recursive: true, force: true });
    const records = await Array.fromAsync(
      threads.flatMap((id) => recordFiles(path, id)),
      readRecord,
    );
    const blobs = records.flatMap(({ edits }) => edits.flatMap(({ from, to }) => [from ?? [], to ?? []].flat()));
    const folder = await folderOf(path);
    await snapshotStore(deps, path, folder).keepOnly([
      ...blobs.filter(({ mode }) => mode !== "160000").map(({ id }) => ({ type: "blob", id }) as const),
      ...open.flatMap(({ before }) =>
        "tree" in before && before.tree ? ({ type: "tree", id: before.tree } as const) : [],
      ),
    ]);
  }

  /** A store lasts while some thread has a folder in it. */
  async function useStore(path: string, folder: WritableFolder, threadId: string): Promise<void> {
    if (await mkdir(join(threadsIn(path), threadId), { recursive: true, mode: 0o700 }))
      await writeFileAtomic(join(path, "folder.json"), JSON.stringify(folder), { fsync: false });
  }

  return {
    save,

    recorder(threadId: string, messageId: string): TurnRecorder {
      const clock = createToolClock(keep);
      const turn: OpenTurn = {
        threadId,
        messageIds: [messageId],
        beganAt: Date.now(),
        folders: [],
        periods: clock.periods,
      };

      /** Not put off, since the tool is running already. */
      function keep(): void {
        try {
          mkdirSync(join(root(), "open"), { recursive: true, mode: 0o700 });
          writeFileSync(`${fileOf(turn)}.new`, JSON.stringify(turn));
          renameSync(`${fileOf(turn)}.new`, fileOf(turn));
        } catch (err) {
          log.warn({ err }, "A crash would leave this turn's changes unrecorded");
        }
      }

      return {
        onEvent(event, answering = messageId) {
          if (!turn.messageIds.includes(answering)) turn.messageIds.push(answering);
          if (openTurns.has(turn)) clock.onEvent(event);
        },
        whileAsking: (verdict) => (openTurns.has(turn) ? clock.whileAsking(verdict) : verdict),

        async begin(folders) {
          openTurns.add(turn);
          for (const folder of folders) {
            const store = join(root(), "stores", storeName(folder));
            await inOrder(store, async () => {
              await useStore(store, folder, threadId);
              turn.folders.push({ store, folder, before: await take(snapshotStore(deps, store, folder)) });
            });
          }
          turn.beganAt = Date.now();
        },

        async [Symbol.asyncDispose]() {
          if (turn.periods.length > 0)
            await record(turn, () => Infinity).catch((err) => log.error({ err }, "A turn's changes were not recorded"));
          openTurns.delete(turn);
        },
      };
    },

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

    async recover(): Promise<void> {
      for (const threadId of realHost.list(join(root(), "open"))) {
        const file = fileOf({ threadId });
        try {
          if (!threadId.endsWith(".new"))
            await record(JSON.parse(await readFile(file, "utf8")), (from) => from + CUT_OFF_MS);
        } catch (err) {
          log.error({ err }, "The changes of a turn that was cut off were not recorded");
        }
        await rm(file, { force: true });
      }
    },

    async tidy(): Promise<void> {
      const isOld = (at: number) => at < Date.now() - KEPT_MS;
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
