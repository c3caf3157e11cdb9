import { isRefusal, messageOf, TandemError } from "../../core/errors.ts";
import type { Log } from "../../core/log.ts";
import type { Exclusively } from "../../core/ports/cluster.ts";
import { type ChangeRange, MIRRORS, type NoteChange, TAGS, type Vault } from "../../core/ports/vault.ts";
import type { ChangeReader } from "../../core/ports/vaults.ts";
import { readMark, saveMark } from "../../db/settings.ts";
import type { Basics } from "../../queue/lanes.ts";

const BATCH = 50;
const RETRY_MS = 5000;
/** How many changes may be read again after a crash. */
const MOST_UNSAVED = 500;

export interface FollowerDeps extends Basics<"db" | "log"> {
  vault: Vault;
  /** In a cluster: the nodes read on from one stored place, and take turns at it. */
  exclusively?: Exclusively;
}

const isMirrored = ({ id, note }: NoteChange) => note?.metadata[MIRRORS] === id || note?.tags.includes(TAGS.thread);

/** Hands every change in a vault to its readers, at least once, also when the daemon dies in between. */
export function createFollower({ db, vault, log, exclusively }: FollowerDeps) {
  const mark = `vault:${vault.name}`;
  let readers: ChangeReader[] = [];
  let cursor: string | undefined;
  let stored: string | undefined;
  let unsaved = 0;
  let isBehind = false;
  let reads = 0;
  let caughtUp = Promise.resolve();
  const stopped = new DisposableStack();

  async function catchUp(): Promise<void> {
    while (isBehind && !stopped.disposed) {
      isBehind = false;
      const changes = await vault.changes(cursor, BATCH);
      isBehind ||= changes.length > 0;
      // An agent's definition may have been edited after a message to it was written.
      const isDefinition = (change: NoteChange) => Number(change.note?.tags.includes(TAGS.definition) ?? false);
      for (const change of changes.toSorted((one, other) => isDefinition(other) - isDefinition(one)))
        await takeIn(change, { vault: vault.name, readers, log, annotate: vault.annotate });
      cursor = changes.at(-1)?.cursor ?? cursor;
      // Reading a change twice is harmless, so the place is not worth a write to disk each time.
      unsaved += changes.length;
      // In a cluster, what is not saved is read again by the other nodes. That is left to happen for conversations' notes.
      if (unsaved >= MOST_UNSAVED || (exclusively && !changes.every(isMirrored))) await save();
    }
  }

  async function catchUpInTurn(): Promise<void> {
    if (!exclusively || !isBehind) return catchUp();
    await exclusively(mark, async () => {
      const latest = await readMark(db, mark);
      if (latest !== stored) [cursor, stored, unsaved] = [latest, latest, 0];
      await catchUp();
    });
  }

  async function save(): Promise<void> {
    if (cursor === undefined || unsaved === 0) return;
    await saveMark(db, mark, cursor);
    [stored, unsaved] = [cursor, 0];
  }

  function poke(): void {
    isBehind = true;
    reads++;
    caughtUp = caughtUp
      .then(catchUpInTurn)
      .catch((err) => {
        log.error({ err, vault: vault.name }, "the vault could not be read");
        setTimeout(poke, RETRY_MS).unref();
      })
      .finally(() => reads--);
  }

  /** Tandem's own notes about conversations are news to no reader, so those that come next are passed over. */
  function onChange(mirrored?: ChangeRange): void {
    if (mirrored && mirrored.after === cursor && unsaved < MOST_UNSAVED && reads === 0) {
      unsaved += Number(mirrored.upTo) - Number(cursor);
      cursor = mirrored.upTo;
    } else poke();
  }

  return {
    async start(...changeReaders: typeof readers): Promise<void> {
      readers = changeReaders;
      stored = await readMark(db, mark);
      cursor = stored;
      stopped.defer(vault.watch(onChange));
      poke();
      await caughtUp;
    },

    poke,

    /** Resolves once every note written so far has been taken in. */
    caughtUp: () => caughtUp,

    async stop(): Promise<void> {
      stopped.dispose();
      await caughtUp;
      // Another node may have read further.
      if (!exclusively) await save();
    },
  };
}

export interface Intake {
  vault: string;
  readers: ChangeReader[];
  log: Log;
  annotate(id: string, metadata: Record<string, unknown>): Promise<void>;
}

/** Hands a change to its readers. A note that cannot be taken in says why, and holds up no other. An outage throws. */
export async function takeIn(change: NoteChange, { vault, readers, log, annotate }: Intake): Promise<void> {
  for (const reader of readers) {
    await reader(change, vault).catch(async (err) => {
      if (!(err instanceof TandemError)) log.error({ err, vault, note: change.id }, "a note could not be taken in");
      else if (!isRefusal(err)) throw err;
      if (!change.note) throw err;
      await annotate(change.id, { status: "error", reason: messageOf(err) });
    });
  }
}
