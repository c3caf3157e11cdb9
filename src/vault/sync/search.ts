import { requireChannel, vaultOfChannel } from "../../agents/routing.ts";
import { TAGS, textField } from "../../core/ports/vault.ts";
import { EMBEDDED, type Vaults } from "../../core/ports/vaults.ts";
import type { Db } from "../../db/database.ts";
import { messageFor } from "./intake.ts";

/** A channel's messages that hold some words, newest first. Their notes are what is searched, in the channel's vault. */
export function createSearch({ db, vaults }: { db: Db; vaults: Vaults }) {
  return async (channel: string, search: string, limit: number) => {
    await requireChannel(db, channel);
    const vault = (await vaultOfChannel(db, channel)) ?? EMBEDDED;
    const query = { search, limit, tag: [TAGS.message], metadata: { channel }, include_content: true };
    const { notes } = await vaults.get(vault).query({ ...query, sort: "desc" });
    const hits = [];
    for (const { id: noteId, content = "", metadata, createdAt } of notes) {
      const id = await messageFor(db, vault, noteId);
      if (id)
        hits.push({
          id,
          text: content,
          threadId: textField(metadata, "thread"),
          ts: textField(metadata, "ts") ?? createdAt,
        });
    }
    return hits;
  };
}
