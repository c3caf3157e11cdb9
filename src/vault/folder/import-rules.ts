import { isDeepStrictEqual } from "node:util";
import { ASSISTANT } from "../../agents/authoring.ts";
import type { Definitions } from "../../agents/definitions.ts";
import { withoutPending } from "../../agents/editable.ts";
import { canonical, fieldOf, writtenKey } from "../../agents/fields.ts";
import { belongingsOf, NOTHING } from "../../agents/identity/belongings.ts";
import { holderById } from "../../agents/identity/holders.ts";
import { summarize } from "../../agents/reach-summary.ts";
import { hasCode, TandemError } from "../../core/errors.ts";
import { AWAITS_OWNER, TAGS, textField } from "../../core/notes.ts";
import { MIRRORS } from "../../core/ports/mirror.ts";
import type { ImportRules, Waiting } from "../../core/ports/transfer.ts";
import type { Note, Vault } from "../../core/ports/vault.ts";
import { EMBEDDED, noteKey, placeOf } from "../../core/ports/vaults.ts";
import { withHiddenShown } from "../../core/text.ts";
import type { Db } from "../../db/database.ts";
import { isEnabled } from "../../schedules/job-spec.ts";
import { nextSlot } from "../../schedules/schedule.ts";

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

/** What a job would do once it is confirmed. Nothing for a note that is no job, or one that would not run. */
export function describeJob(note: Pick<Note, "path" | "tags" | "content" | "metadata">): Waiting | undefined {
  if (!note.tags.includes(TAGS.job) || !isEnabled(note.metadata)) return undefined;
  const metadata = canonical(note.metadata);
  const field = (name: string) => textField(metadata, name);
  const when = field("cron") ? `on the schedule ${field("cron")}` : `at ${field("at")}`;
  const zone = field("tz") ? ` (${field("tz")})` : "";
  const asks = [`tells ${field("channel") ?? field("agent")} ${when}${zone}:\n${note.content.trim()}`];
  if (field("deliverTo")) asks.push(`posts the answer in ${field("deliverTo")}`);
  return { kind: "job", name: field("jobId") ?? note.path ?? "without a name", asks: asks.map(withHiddenShown) };
}

/** After a move to a new install the secrets are stored last, so the owner is asked about them ahead. */
const ASSUMED = { withSharedSecrets: true };

/** Keeps what an import into the embedded vault would grant waiting for the owner, lists it, and confirms it. */
function createUnconfirmed(
  vault: Vault,
  definitions: Definitions,
): Pick<ImportRules, "distrust" | "preview" | "waiting" | "confirm"> {
  return {
    async distrust(note) {
      const { tags, content, metadata, foreign } = note;
      if (!tags.includes(TAGS.definition)) {
        const instructs = tags.includes(TAGS.thread) && content.trim() !== "";
        return instructs ? { metadata: foreign?.metadata ?? [], content: true } : foreign;
      }
      // The limits that a definition sets stay the owner's, so that nobody else can lift them later.
      const read = await definitions.preview(note, EMBEDDED, ASSUMED);
      const asked = read && ["name", ...read.pending.map(({ field }) => field)];
      const keys = Object.keys(metadata).filter((key) => asked?.includes(fieldOf(key) ?? "") ?? true);
      return { metadata: [...new Set([...keys, ...(foreign?.metadata ?? [])])], content: true };
    },

    async preview(note, replaces) {
      if (!note.tags.includes(TAGS.definition)) return describeJob(note);
      const { name, pending = [] } = (await definitions.preview(note, EMBEDDED, { ...ASSUMED, replaces })) ?? {};
      return name && pending.length > 0 ? { kind: "agent", name, asks: summarize(pending, note.content) } : undefined;
    },

    async waiting(id) {
      const note = await vault.get(id);
      const noteId = noteKey(EMBEDDED, id);
      if (note?.tags.includes(TAGS.definition)) {
        const { name, pending, revision, note: reviewed } = await definitions.review(noteId, ASSUMED);
        if (pending.length === 0) return undefined;
        return { kind: "agent", name, asks: summarize(pending, reviewed.content), noteId, revision };
      }
      const job = note?.metadata[AWAITS_OWNER] ? describeJob(note) : undefined;
      return job && { ...job, noteId, revision: note?.updatedAt };
    },

    async confirm({ kind, noteId, revision }) {
      if (kind === "agent") return void (await definitions.approve(noteId, revision, ASSUMED));
      const { id, vault: definedIn } = placeOf(noteId);
      if (definedIn !== EMBEDDED) throw new TandemError("not_found", `No imported job has the note id "${noteId}".`);
      await vault.update(id, { metadata: { [AWAITS_OWNER]: null }, if_updated_at: revision }, { kind: "owner" });
    },
  };
}
