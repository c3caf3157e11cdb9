import { hasCode, isRefusal, messageOf } from "../../core/errors.ts";
import type { Log } from "../../core/log.ts";
import { type ListedNote, ROUTING_KEYS, TAGS, type Vault } from "../../core/ports/vault.ts";
import { noteKey, type Vaults } from "../../core/ports/vaults.ts";
import { type Db, type Tx, transact } from "../../db/database.ts";
import { hasWorkBefore, type Lanes, type Work, workerOf } from "../../queue/lanes.ts";
import { namesLane, type Relabel, sendLane } from "../../queue/vault-lanes.ts";
import { rewriteStaleFields } from "./references.ts";

const PAGE = 200;
const BEHIND_DELIVERIES_MS = 250;
const WITHOUT_VAULT_MS = 24 * 3_600_000;

/** Lines up the rewriting of a vault's stale fields and, with `relabel`, of its message and thread notes. */
export function queueRewrite(tx: Tx, lanes: Lanes, vault: string, relabel?: Relabel): Promise<void> {
  return lanes.add(tx, namesLane(vault), { relabel }, { key: relabel?.from });
}

/** Whether notes in this vault may have this agent's name on them, and yet be another's. */
export async function isBeingRelabelled(db: Db, vault: string, name: string): Promise<boolean> {
  const waiting = db
    .selectFrom("work")
    .select("id")
    .where((row) => row.and({ lane: namesLane(vault), key: name }));
  return (await waiting.executeTakeFirst()) !== undefined;
}

/** Brings a vault's notes in line with a rename. Each step can be repeated, so a crash or an outage only delays it. */
export function createNotesWorker({ db, lanes, vaults, log }: { db: Db; lanes: Lanes; vaults: Vaults; log: Log }) {
  /** What a note should say: what the database has for it or, for one from before Tandem, the new name. */
  async function namesFor(vault: Vault, { id, metadata, createdAt }: ListedNote, { from, to, at }: Relabel) {
    const threads = db.selectFrom("threads").select(["agent", "threads.channel"]);
    const stored =
      (await threads.select("title").where("id", "=", id).executeTakeFirst()) ??
      (await threads
        .innerJoin("messages", "messages.thread_id", "threads.id")
        .clearSelect()
        .select(["agent", "messages.channel"])
        .where("messages.id", "in", [noteKey(vault.name, id), id])
        .executeTakeFirst());
    if (stored) return { ...stored, agent: stored.agent ?? stored.channel };
    const stale = createdAt > at ? [] : ROUTING_KEYS.filter((key) => metadata[key] === from);
    return Object.fromEntries(stale.map((key) => [key, to]));
  }

  async function relabelNotes(vault: Vault, relabel: Relabel): Promise<void> {
    for (const key of ROUTING_KEYS) {
      const query = {
        tag: [TAGS.message, TAGS.inbound, TAGS.outbound, TAGS.thread],
        metadata: { [key]: relabel.from },
      };
      // A note that is rewritten leaves the list, so each page starts behind those that have stayed.
      for (let offset = 0; ; ) {
        const { notes } = await vault.query({ ...query, limit: PAGE, offset });
        if (notes.length === 0) break;
        for (const note of notes) {
          const names: Record<string, unknown> = await namesFor(vault, note, relabel);
          const isStale = key in names && names[key] !== relabel.from;
          if (!(isStale && (await unlessRefused(vault.annotate(note.id, names))))) offset++;
        }
      }
    }
  }

  /** People write standing instructions by a thread note's path, so the next agent of that name needs it. */
  async function moveThreadNotes(vault: Vault, { from, to }: Relabel): Promise<void> {
    const threads = await db
      .selectFrom("threads")
      .select(["id", "note_path", "agent", "channel"])
      .where("note_path", "like", `Threads/${from}/%`)
      .where("id", "in", db.selectFrom("messages").select("thread_id").where("vault", "=", vault.name))
      .execute();
    for (const { id, note_path, agent, channel } of threads) {
      const [, folder, leaf = ""] = note_path.split("/");
      if (folder !== from || (agent ?? channel) === from) continue;
      const path = `Threads/${to}/${leaf.replace(new RegExp(`^${from}(?=$|--)`), to)}`;
      if (await db.selectFrom("threads").select("id").where("note_path", "=", path).executeTakeFirst()) continue;
      const note = (await vault.get(id)) ?? (await vault.get(note_path));
      // One that its owner has moved stays where they put it.
      const move = note?.path === note_path && vault.update(note.id, { path, force: true }, { kind: "other" });
      if (move && !(await unlessRefused(move))) continue;
      await db.updateTable("threads").set({ note_path: path }).where("id", "=", id).execute();
    }
  }

  /** A note that cannot be changed holds up no other. Says whether it was. */
  async function unlessRefused(write: Promise<unknown>): Promise<boolean> {
    try {
      await write;
      return true;
    } catch (error) {
      if (!isRefusal(error) || hasCode(error, "unknown_vault")) throw error;
      log.warn({ problem: messageOf(error) }, "a note keeps an agent's old name");
      return false;
    }
  }

  /** A delivery that was under way at the rename may yet write the old name. One that was set aside reads the new. */
  const isBehindDeliveries = (vault: string, { id }: Work) => hasWorkBefore(db, sendLane(vault), id);

  const putOff = (work: Work, ms: number) => transact(db, (tx) => lanes.defer(tx, work, new Date(Date.now() + ms)));

  return workerOf(namesLane, {
    maxAttempts: 5,
    giveUp: lanes.setAside,
    async run(work) {
      const [name, { relabel }] = [work.owner, work.payload];
      try {
        await unlessRefused(rewriteStaleFields(db, vaults, name));
        if (relabel) {
          if (await isBehindDeliveries(name, work))
            return putOff(work, BEHIND_DELIVERIES_MS * 2 ** Math.min(work.attempt - 1, 6));
          await relabelNotes(vaults.get(name), relabel);
          await moveThreadNotes(vaults.get(name), relabel);
        }
      } catch (error) {
        // A vault that has been removed may be added again, with its notes as they were.
        if (hasCode(error, "unknown_vault")) return putOff(work, WITHOUT_VAULT_MS);
        throw error;
      }
      await transact(db, (tx) => lanes.finish(tx, work));
    },
  });
}
