import { requireChannel, vaultOfChannel } from "../../agents/routing.ts";
import { type Audiences, FIRST_OWNER, includes } from "../../core/audience.ts";
import { TAGS, textField } from "../../core/ports/vault.ts";
import { EMBEDDED, type Vaults } from "../../core/ports/vaults.ts";
import type { Db } from "../../db/database.ts";
import { messageFor } from "./intake.ts";

/** A channel's messages that hold some words, newest first. Their notes are what is searched. */
export function createSearch({ db, vaults }: { db: Db; vaults: Vaults }) {
  return async (channel: string, audiences: Audiences, search: string, limit: number) => {
    await requireChannel(db, channel);
    const ownersVault = includes(audiences, FIRST_OWNER) && (await vaultOfChannel(db, channel));
    const query = {
      search,
      limit,
      tag: [TAGS.message],
      metadata: { channel },
      include_content: true,
      sort: "desc" as const,
    };
    const hits = [];
    for (const vault of new Set([EMBEDDED, ownersVault || EMBEDDED])) {
      const { notes } = await vaults.get(vault).query(query, vault === EMBEDDED ? { audiences } : undefined);
      for (const { id: noteId, content = "", metadata, createdAt } of notes) {
        const id = await messageFor(db, vault, noteId, audiences);
        if (id)
          hits.push({
            id,
            text: content,
            threadId: textField(metadata, "thread"),
            ts: textField(metadata, "ts") ?? createdAt,
          });
      }
    }
    return hits.sort((one, other) => other.ts.localeCompare(one.ts)).slice(0, limit);
  };
}
