import type { Db } from "../db/database.ts";
import { hasCode } from "../model/errors.ts";
import { MIRRORS } from "../model/mirror.ts";
import { TAGS, textField } from "../model/notes.ts";
import type { NoteCustoms } from "../model/transfer.ts";
import type { Vault } from "../model/vault.ts";
import { ASSISTANT } from "./authoring.ts";
import type { Definitions } from "./definitions.ts";
import { withoutPending } from "./editable.ts";
import { foldKey } from "./lenient.ts";
import { nextSlot } from "./schedule.ts";

/** Sees to it that an export and an import neither approve a change nor run anything again. */
export function createCustoms({
  db,
  vault,
  definitions,
}: {
  db: Db;
  vault: Vault;
  definitions: Definitions;
}): NoteCustoms {
  return {
    async granted(definitionId) {
      const definition = await definitions.get(definitionId).catch((error) => {
        if (!hasCode(error, "not_found")) throw error;
      });
      return definition?.serving && definition.status === "pending" ? withoutPending(definition) : undefined;
    },

    disarm: ({ id, tags, metadata }) => ({
      ...(tags.includes(TAGS.inbound) && { [MIRRORS]: id }),
      ...(tags.includes(TAGS.job) && hasPassed(metadata) && { [spelling(metadata, "enabled")]: "false" }),
    }),

    async placeholder() {
      const note = await vault.get(`Agents/${ASSISTANT.metadata.name}`);
      if (note?.content !== ASSISTANT.content || note.updatedAt !== note.createdAt) return undefined;
      const thread = await db
        .selectFrom("threads")
        .select("id")
        .where("definition_id", "=", note.id)
        .executeTakeFirst();
      return thread ? undefined : note;
    },
  };
}

/** A one-off job whose time has passed would run at once. */
function hasPassed(metadata: Record<string, unknown>): boolean {
  const [at, tz] = ["at", "tz"].map((field) => textField(metadata, spelling(metadata, field)));
  try {
    return at !== undefined && !nextSlot({ at, tz }, new Date());
  } catch {
    // A job whose time cannot be read never runs, and its note says why.
    return false;
  }
}

function spelling(metadata: Record<string, unknown>, field: string): string {
  return Object.keys(metadata).find((key) => foldKey(key) === field) ?? field;
}
