import type { Definitions } from "../../agents/definitions.ts";
import { canonical, fieldOf } from "../../agents/fields.ts";
import { summarize } from "../../agents/reach-summary.ts";
import { TandemError } from "../../core/errors.ts";
import { AWAITS_OWNER, TAGS, textField } from "../../core/notes.ts";
import type { ImportRules, Waiting } from "../../core/ports/transfer.ts";
import type { Note, Vault } from "../../core/ports/vault.ts";
import { EMBEDDED, noteKey, placeOf } from "../../core/ports/vaults.ts";
import { withHiddenShown } from "../../core/text.ts";
import { isEnabled } from "../../schedules/job-spec.ts";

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
export function createUnconfirmed(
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
