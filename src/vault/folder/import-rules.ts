import { isDeepStrictEqual } from "node:util";
import { ASSISTANT } from "../../agents/authoring.ts";
import type { Definitions } from "../../agents/definitions.ts";
import { withoutPending } from "../../agents/editable.ts";
import { canonical, writtenKey } from "../../agents/fields.ts";
import { belongingsOf, NOTHING } from "../../agents/identity/belongings.ts";
import { holderById } from "../../agents/identity/holders.ts";
import { hasCode } from "../../core/errors.ts";
import { AWAITS_OWNER, TAGS, textField } from "../../core/notes.ts";
import { MIRRORS } from "../../core/ports/mirror.ts";
import type { ImportRules } from "../../core/ports/transfer.ts";
import type { Vault } from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import { nextSlot } from "../../schedules/schedule.ts";
import { createUnconfirmed } from "./unconfirmed.ts";

/** Sees to it that an export and an import neither approve a change nor run anything again. */
export function createImportRules({
  db,
  vault,
  definitions,
}: {
  db: Db;
  vault: Vault;
  definitions: Definitions;
}): ImportRules {
  return {
    ...createUnconfirmed(vault, definitions),

    async granted(definitionId) {
      const definition = await definitions.get(definitionId).catch((error) => {
        if (!hasCode(error, "not_found")) throw error;
      });
      if (!definition?.serving || definition.status === "error") return undefined;
      const { content, metadata } = withoutPending(definition);
      // While there are no shared secrets, they are withheld without being pending.
      const withheld = !definition.serving.sharedSecrets && {
        [writtenKey(definition.note.metadata, "sharedSecrets")]: false,
      };
      return { content, metadata: { ...metadata, ...withheld } };
    },

    markAsHandled: ({ id, tags, metadata }, { trust }) => ({
      ...(tags.includes(TAGS.inbound) && { [MIRRORS]: id }),
      ...(tags.includes(TAGS.job) && holdJob(metadata, trust)),
    }),

    async placeholder() {
      const note = await vault.get(`Agents/${ASSISTANT.metadata.name}`);
      if (note?.content !== ASSISTANT.content || note.updatedAt !== note.createdAt) return undefined;
      const thread = await db
        .selectFrom("threads")
        .select("id")
        .where("definition_id", "=", note.id)
        .executeTakeFirst();
      if (thread) return undefined;
      const holder = await holderById(db, note.id);
      const hasBelongings = holder !== undefined && !isDeepStrictEqual(await belongingsOf(db, holder), NOTHING);
      return { id: note.id, hasBelongings };
    },
  };
}

/** A paused job is marked too, or else anyone who can write its note could start it in the owner's name. */
function holdJob(metadata: Record<string, unknown>, isTrusted = false): Record<string, string> {
  return {
    ...(hasPassed(metadata) && { [writtenKey(metadata, "enabled")]: "false" }),
    ...(!isTrusted && { [AWAITS_OWNER]: "true" }),
  };
}

/** A one-off job whose time has passed would run at once. */
function hasPassed(metadata: Record<string, unknown>): boolean {
  const [at, tz] = ["at", "tz"].map((field) => textField(canonical(metadata), field));
  try {
    return at !== undefined && !nextSlot({ at, tz }, new Date());
  } catch {
    // A job whose time cannot be read never runs, and its note says why.
    return false;
  }
}
