import pLimit from "p-limit";
import { requireChannel, vaultOfChannel } from "../../agents/routing.ts";
import { PAGE_BYTES } from "../../conversations/history.ts";
import { findMessage, findThread } from "../../conversations/rows.ts";
import { type Audiences, FIRST_OWNER, includes } from "../../core/audience.ts";
import { firstThatFit } from "../../core/pages.ts";
import { TAGS, textField } from "../../core/ports/vault.ts";
import { EMBEDDED, type Vaults } from "../../core/ports/vaults.ts";
import type { Db } from "../../db/database.ts";
import { messageFor } from "./intake.ts";

const READS_AT_ONCE = 8;

/** The messages of a channel, or of all, that hold some words, newest first. Their notes are what is searched. Past a page of text, a hit has only its start. */
export function createSearch({ db, vaults }: { db: Db; vaults: Vaults }) {
  return async (channel: string | undefined, audiences: Audiences, search: string, limit: number) => {
    const metadata = channel === undefined ? undefined : { channel };
    const query = { search, limit, tag: [TAGS.message], metadata, sort: "desc" as const };
    const found = [];
    for (const vault of await vaultsToSearch(db, channel, audiences)) {
      const { notes } = await vaults.get(vault).query(query, vault === EMBEDDED ? { audiences } : undefined);
      for (const note of notes) {
        const id = await messageFor(db, vault, note.id, audiences);
        const message = id && (await findMessage(db, id));
        if (!message) continue;
        const { channel, thread_id } = message;
        found.push({ id, channel, thread_id, vault, note, ts: textField(note.metadata, "ts") ?? note.createdAt });
      }
    }
    const hits = found.sort((one, other) => other.ts.localeCompare(one.ts)).slice(0, limit);
    const whole = firstThatFit(hits, ({ note }) => note.byteSize, PAGE_BYTES).length;
    return pLimit(READS_AT_ONCE).map(hits, async ({ id, channel, thread_id, vault, note, ts }, index) => {
      const text = index < whole ? (await vaults.get(vault).get(note.id))?.content : undefined;
      const threadId = textField(note.metadata, "thread");
      const isPosted = (await findThread(db, thread_id))?.channel !== channel || undefined;
      return {
        id,
        channel,
        threadId,
        isPosted,
        ts,
        text: text ?? note.preview,
        isCut: text === undefined || undefined,
      };
    });
  };
}

/** A remote vault has the first owner's messages alone. */
async function vaultsToSearch(db: Db, channel: string | undefined, audiences: Audiences): Promise<Set<string>> {
  if (channel !== undefined) await requireChannel(db, channel);
  if (!includes(audiences, FIRST_OWNER)) return new Set([EMBEDDED]);
  const used = db.selectFrom("threads").select("channel").distinct().where("audience", "=", FIRST_OWNER);
  const channels = channel === undefined ? await used.execute() : [{ channel }];
  const vaults = await Array.fromAsync(channels, (one) => vaultOfChannel(db, one.channel));
  return new Set([EMBEDDED, ...vaults.map((vault) => vault || EMBEDDED)]);
}
