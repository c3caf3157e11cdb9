import pLimit from "p-limit";
import { requireChannel, vaultOfChannel } from "../../agents/routing.ts";
import { PAGE_BYTES } from "../../conversations/history.ts";
import { type Audiences, FIRST_OWNER, includes } from "../../core/audience.ts";
import { firstThatFit } from "../../core/pages.ts";
import { TAGS, textField } from "../../core/ports/vault.ts";
import { EMBEDDED, type Vaults } from "../../core/ports/vaults.ts";
import type { Db } from "../../db/database.ts";
import { messageFor } from "./intake.ts";

const READS_AT_ONCE = 8;

/** A channel's messages that hold some words, newest first. Their notes are what is searched. Past a page of text, a hit has only its start. */
export function createSearch({ db, vaults }: { db: Db; vaults: Vaults }) {
  return async (channel: string, audiences: Audiences, search: string, limit: number) => {
    await requireChannel(db, channel);
    const ownersVault = includes(audiences, FIRST_OWNER) && (await vaultOfChannel(db, channel));
    const query = { search, limit, tag: [TAGS.message], metadata: { channel }, sort: "desc" as const };
    const found = [];
    for (const vault of new Set([EMBEDDED, ownersVault || EMBEDDED])) {
      const { notes } = await vaults.get(vault).query(query, vault === EMBEDDED ? { audiences } : undefined);
      for (const note of notes) {
        const id = await messageFor(db, vault, note.id, audiences);
        if (id) found.push({ id, vault, note, ts: textField(note.metadata, "ts") ?? note.createdAt });
      }
    }
    const hits = found.sort((one, other) => other.ts.localeCompare(one.ts)).slice(0, limit);
    const whole = firstThatFit(hits, ({ note }) => note.byteSize, PAGE_BYTES).length;
    return pLimit(READS_AT_ONCE).map(hits, async ({ id, vault, note, ts }, index) => {
      const text = index < whole ? (await vaults.get(vault).get(note.id))?.content : undefined;
      const threadId = textField(note.metadata, "thread");
      return { id, threadId, ts, text: text ?? note.preview, isCut: text === undefined || undefined };
    });
  };
}
