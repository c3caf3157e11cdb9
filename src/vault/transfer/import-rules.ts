import { isDeepStrictEqual } from "node:util";
import { ASSISTANT } from "../../agents/authoring.ts";
import type { Definitions } from "../../agents/definitions.ts";
import { withoutPending } from "../../agents/editable.ts";
import { canonical, fieldOf, writtenKey } from "../../agents/fields.ts";
import { belongingsOf, NOTHING } from "../../agents/identity/belongings.ts";
import { holderById } from "../../agents/identity/holders.ts";
import { summarize } from "../../agents/reach-summary.ts";
import { ignoring, TandemError } from "../../core/errors.ts";
import type { Confirmed, Granted, ImportOptions, Waiting } from "../../core/ports/transfer.ts";
import {
  AWAITS_OWNER,
  MIRRORS,
  type Note,
  type NoteChange,
  TAGS,
  textField,
  type Vault,
} from "../../core/ports/vault.ts";
import { EMBEDDED, noteKey, parseNoteKey } from "../../core/ports/vaults.ts";
import { withHiddenShown } from "../../core/text.ts";
import type { Db } from "../../db/database.ts";
import { isEnabled } from "../../schedules/job-spec.ts";
import { nextSlot } from "../../schedules/schedule.ts";

/** After a move to a new install the secrets are stored last, so the owner is asked about them ahead. */
const ASSUMED = { withSharedSecrets: true };

type Incoming = Pick<Note, "path" | "tags" | "content" | "metadata"> & Partial<Pick<NoteChange, "foreign">>;

export type ImportRules = ReturnType<typeof createImportRules>;

/** Sees to it that an export and an import neither approve a change nor run anything again. */
export function createImportRules({ db, vault, definitions }: { db: Db; vault: Vault; definitions: Definitions }) {
  return {
    /** What of a note must not pass for the owner's word, unless the owner trusts the import. */
    async distrust(note: Incoming) {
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

    /** What of this note would wait for the owner if it came in, perhaps in place of the note with the id `replaces`. */
    async preview(note: Incoming, replaces?: string): Promise<Waiting | undefined> {
      if (!note.tags.includes(TAGS.definition)) return describeJob(note);
      const { name, pending = [] } = (await definitions.preview(note, EMBEDDED, { ...ASSUMED, replaces })) ?? {};
      return name && pending.length > 0 ? { kind: "agent", name, asks: summarize(pending, note.content) } : undefined;
    },

    /** What of the note with this id waits for the owner. */
    async waiting(id: string): Promise<Waiting | undefined> {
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

    async confirm({ kind, noteId, revision }: Confirmed) {
      if (kind === "agent") return void (await definitions.approve(noteId, revision, ASSUMED));
      const { id, vault: definedIn } = parseNoteKey(noteId);
      if (definedIn !== EMBEDDED) throw new TandemError("not_found", `No imported job has the note id "${noteId}".`);
      await vault.update(id, { metadata: { [AWAITS_OWNER]: null }, if_updated_at: revision }, { kind: "owner" });
    },

    async granted(definitionId: string): Promise<Granted | undefined> {
      const definition = await definitions.get(definitionId).catch(ignoring("not_found"));
      if (!definition?.serving || definition.status === "error") return undefined;
      const { content, metadata } = withoutPending(definition);
      // While there are no shared secrets, they are withheld without being pending.
      const withheld = !definition.serving.sharedSecrets && {
        [writtenKey(definition.note.metadata, "sharedSecrets")]: false,
      };
      return { content, metadata: { ...metadata, ...withheld } };
    },

    /** The metadata to add to a note that comes in, so that nothing of the past runs again, and no job unconfirmed. */
    markAsHandled: ({ id, tags, metadata }: Pick<Note, "id" | "tags" | "metadata">, { trust }: ImportOptions) => ({
      ...(tags.includes(TAGS.inbound) && { [MIRRORS]: id }),
      ...(tags.includes(TAGS.job) && holdJob(metadata, trust)),
    }),

    /** The definition that a first start writes, while nobody has changed it or talked to it. */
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
  if (field("when")) asks.push(`first runs this command in the agent's sandbox:\n${field("when")}`);
  if (field("deliverTo")) asks.push(`posts the answer in ${field("deliverTo")}`);
  return { kind: "job", name: field("jobId") ?? note.path ?? "without a name", asks: asks.map(withHiddenShown) };
}
