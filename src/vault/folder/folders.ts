import { realpath, stat } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { TandemError } from "../../core/errors.ts";
import { isWithin } from "../../core/ports/sandbox.ts";
import { TAGS } from "../../core/ports/vault.ts";
import { type ChangeReader, EMBEDDED, type VaultStatus } from "../../core/ports/vaults.ts";
import { type Db, type Row, type Tx, transact, upsert } from "../../db/database.ts";
import { takeMark } from "../../db/settings.ts";
import type { Basics } from "../../queue/lanes.ts";
import { sendLane } from "../../queue/vault-lanes.ts";
import { dropHistory } from "../history/edits.ts";
import { countWork } from "../remote/sync-queue.ts";
import { createFollower } from "../sync/follower.ts";
import { fileRows } from "./file-rows.ts";
import { dropFile } from "./indexing.ts";
import { createFolderVault, type FolderVault } from "./vault.ts";

const MAX_FOLDERS = 32;
/** A large or slow folder goes on being read after the daemon has started. */
const START_WAIT_MS = 2000;
const MOST_UNREAD_LISTED = 100;

export interface FoldersDeps extends Basics<"db" | "lanes" | "bus" | "log"> {
  /** This node's name. Empty on one machine. */
  node: string;
  /** Tandem's own state, which no vault may be in or around. */
  hidden(): string[];
}

type Opened = { row: Row<"folder_vaults">; vault: FolderVault; follower?: ReturnType<typeof createFollower> };

/** Adds, opens and removes the vaults that are folders. The node that added one watches it. */
export function createFolderVaults(deps: FoldersDeps) {
  const { db, lanes, bus, log, node, hidden } = deps;
  const opened = new Map<string, Opened>();
  const oneAtATime = pLimit(1);
  const rows = (from: Db = db) => from.selectFrom("folder_vaults").selectAll().orderBy("name");

  const isHere = (row: Row<"folder_vaults">) => row.node === node || node === "";
  let readers: ChangeReader[] | undefined;

  async function close(name: string): Promise<void> {
    const { vault, follower } = opened.get(name) ?? {};
    await vault?.sync.close();
    await follower?.stop();
  }

  /** Opens the vaults as they are stored now. Gives the first readings that this has begun. */
  const reload = () =>
    oneAtATime(async () => {
      const stored = await rows().execute();
      const gist = (row?: Row<"folder_vaults">) => JSON.stringify([row?.folder, row?.node, row?.defines]);
      for (const name of opened.keys().filter((name) => !stored.some((row) => row.name === name)))
        await close(name).then(() => opened.delete(name));
      const readings: Promise<void>[] = [];
      for (const row of stored) {
        const known = opened.get(row.name);
        if (known && gist(known.row) === gist(row) && (known.follower || !readers || !isHere(row))) continue;
        await close(row.name);
        const vault = createFolderVault(deps, row.name, row.folder, isHere(row) ? undefined : row.node);
        const follower = readers && isHere(row) ? createFollower({ db, log, vault }) : undefined;
        opened.set(row.name, { row, vault, follower });
        if (follower) readings.push(follower.start(...readersFor(row)), vault.sync.refresh());
      }
      return { read: Promise.all(readings) };
    });

  const readersFor = ({ defines }: Row<"folder_vaults">): ChangeReader[] =>
    (readers ?? []).map(
      (read) => async (change, vault) =>
        defines || !change.note?.tags.includes(TAGS.definition) ? read(change, vault) : undefined,
    );

  async function requireUsable(given: string): Promise<string> {
    const refuse = (problem: string) => new TandemError("invalid_request", `"folder" is ${given}, which ${problem}.`);
    if (!isAbsolute(given)) throw refuse("is not an absolute path. Write it from /");
    const folder = await realpath(given).catch(() => undefined);
    if (!folder || !(await stat(folder)).isDirectory())
      throw refuse("is no folder on the machine where Tandem runs. Check the path");
    for (const state of await Array.fromAsync(hidden(), (path) => realpath(path).catch(() => path)))
      if (isWithin(folder, state) || isWithin(state, folder))
        throw refuse(`holds, or lies in, Tandem's own state (${state}). Name the notes' own folder`);
    return folder;
  }

  async function store(tx: Tx, row: Omit<Row<"folder_vaults">, "device">): Promise<boolean> {
    const { name, folder } = row;
    const all = await rows(tx).execute();
    const old = all.find((one) => one.name === name);
    if (
      name === EMBEDDED ||
      (await tx.selectFrom("remote_vaults").select("name").where("name", "=", name).executeTakeFirst())
    )
      throw new TandemError("name_taken", `Another vault is named ${name}. Choose another name.`);
    const twin = all.find(
      (one) => one !== old && one.node === node && (isWithin(folder, one.folder) || isWithin(one.folder, folder)),
    );
    if (twin)
      throw new TandemError(
        "conflict",
        `The vault ${twin.name} already has ${twin.folder}, and a file can be in only one vault.`,
      );
    if (!old && all.length >= MAX_FOLDERS)
      throw new TandemError("limit_reached", `The limit is ${MAX_FOLDERS} folders. Remove one.`);
    const defines = row.defines || (old?.defines ?? 0);
    await upsert(
      tx,
      "folder_vaults",
      { name },
      { folder, node, defines, device: old?.folder === folder ? old.device : null },
    );
    // Its feed is read from the start, for the definitions that were passed over.
    if (defines !== old?.defines) await takeMark(tx, `vault:${name}`);
    await lanes.makeDue(tx, sendLane(name));
    tx.afterCommit(() => bus.publish("vault", "", null));
    return old !== undefined;
  }

  async function statusOf({ row, vault }: Opened): Promise<VaultStatus> {
    const { problem, skipped } = vault.sync.status;
    const broken = await fileRows(db, row.name).where("problem", "is not", null).orderBy("file").execute();
    const unread = [
      ...broken.map(({ file, problem }) => ({ file, problem: problem ?? "" })),
      ...[...skipped].map(([file, problem]) => ({ file, problem })),
    ];
    const { notes } = await db
      .selectFrom("notes")
      .select(({ fn }) => fn.countAll().as("notes"))
      .where("vault", "=", row.name)
      .executeTakeFirstOrThrow();
    return {
      ...{ vault: row.name, url: "", folder: row.folder, tokenPresent: true, definitions: row.defines === 1 },
      ...{ state: problem ? "down" : "up", problem, notes: Number(notes), unread: unread.slice(0, MOST_UNREAD_LISTED) },
      warning:
        unread[0] && `Files that are not read: ${unread.length}. The first is ${unread[0].file}. ${unread[0].problem}`,
      waiting: await countWork(db, sendLane(row.name)),
    };
  }

  return {
    find: (name: string) => opened.get(name)?.vault,
    caughtUp: async (name: string) => opened.get(name)?.follower?.caughtUp(),
    names: () => [...opened.keys()],

    /** These count the folder's notes, which takes longer the more there are. */
    async status(name: string) {
      const folder = opened.get(name);
      return folder && statusOf(folder);
    },
    list: () => Array.fromAsync(opened.values(), statusOf),

    /** Knows which vaults are folders, and watches none yet. */
    load: async () => void (await reload()),

    async start(...changeReaders: ChangeReader[]): Promise<void> {
      readers = changeReaders;
      bus.subscribe(
        "vault",
        "",
        () => void reload().catch((err) => log.warn({ err }, "the folders could not be opened")),
      );
      await Promise.race([(await reload()).read, sleep(START_WAIT_MS, undefined, { ref: false })]);
    },

    stop: () =>
      oneAtATime(async () => {
        readers = undefined;
        for (const name of opened.keys()) await close(name);
      }),

    /** Adds a folder and reads it, or gives a vault the place that its folder has moved to. Says whether it was there. */
    async add({
      vault: name,
      folder,
      definitions,
    }: {
      vault: string;
      folder: string;
      definitions: boolean;
    }): Promise<boolean> {
      const row = { name, node, folder: await requireUsable(folder), defines: Number(definitions) };
      const existed = await transact(db, (tx) => store(tx, row));
      await reload();
      await opened.get(name)?.vault.sync.refresh();
      await opened.get(name)?.follower?.caughtUp();
      return existed;
    },

    /** Drops the index and the history, and takes the folder's agents and jobs out of service. No file is touched. */
    async remove(name: string): Promise<void> {
      const { row, vault } = opened.get(name) ?? {};
      if (!row || !vault) return;
      await close(name);
      const some = (from: Db) => fileRows(from, name).limit(100).execute();
      while ((await some(db)).length > 0) {
        await transact(db, async (tx) => {
          for (const file of await some(tx)) await dropFile(tx, file, { forGood: true });
        });
      }
      const follower = createFollower({ db, log, vault });
      await follower.start(...readersFor(row));
      await follower.stop();
      await transact(db, async (tx) => {
        for (const table of ["deleted_notes", "declared_tags"] as const)
          await tx.deleteFrom(table).where("vault", "=", name).execute();
        await dropHistory(tx, name);
        await tx.deleteFrom("folder_vaults").where("name", "=", name).execute();
        await takeMark(tx, `vault:${name}`);
        await lanes.cancel(tx, sendLane(name));
        tx.afterCommit(() => bus.publish("vault", "", null));
      });
      await reload();
    },
  };
}
