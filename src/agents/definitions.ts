import { createHash } from "node:crypto";
import type { AgentSpec } from "../core/agent.ts";
import { hasCode, messageOf, TandemError } from "../core/errors.ts";
import { type NoteChange, TAGS } from "../core/ports/vault.ts";
import { noteKey, parseNoteKey, type Vaults } from "../core/ports/vaults.ts";
import { type Db, type Row, type Tx, transact, upsert } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import { type ConsentQuestion, decideConsent, type PendingChange, withheldFromOthers } from "./consent.ts";
import { canonical, fieldOf } from "./fields.ts";
import { possibleWriters } from "./folder-writers.ts";
import { holderById } from "./identity/holders.ts";
import type { Identities } from "./identity/identities.ts";
import { freshMetadata, newlyListed } from "./identity/references.ts";
import { checkNames, danglingNames, hasSecrets, hasSharedSecrets, isNameReserved } from "./names.ts";
import { listAgents, requireAgent } from "./roster.ts";
import { readSpec, type SpecContext } from "./spec.ts";

type Stored = Row<"definitions">;

/** A definition note as it was last read. */
interface Source {
  content: string;
  metadata: Record<string, unknown>;
  /** The fields that someone other than the owner wrote last. */
  foreign: string[];
  /** The note was a definition before and was removed, so only the owner brings it back. */
  revived?: boolean;
  /** An agent may have written its file, so only the owner puts it into service. */
  suspect?: boolean;
}

export interface Definition {
  /** The key of its note. */
  noteId: string;
  /** The vault that holds the note. */
  vault: string;
  /** The name in service, or else the one that the note asks for. */
  name: string;
  status: "enabled" | "pending" | "error";
  reason?: string;
  pending: PendingChange[];
  /** Stands for exactly these pending changes and this prompt, so that an approval cannot cover ones made since. */
  revision: string;
  warnings: string[];
  serving?: AgentSpec;
  note: Pick<Source, "content" | "metadata">;
}

export interface DefinitionsDeps {
  db: Db;
  vaults: Vaults;
  specContext: SpecContext;
  identities: Pick<Identities, "assign" | "archiveRemoved">;
  /** Told when what a definition serves has changed. */
  onChange(noteId: string, change: { removed: boolean }): Promise<void>;
}

interface Assumptions {
  /** Counts the shared secrets as asked for even while there are none, so that an approval covers later ones. */
  withSharedSecrets?: boolean;
}

export type Definitions = ReturnType<typeof createDefinitions>;

/** Keeps the agents in service in step with their notes, as far as the owner has consented. */
export function createDefinitions({ db, vaults, specContext, identities, onChange }: DefinitionsDeps) {
  const all = (from: Db) => from.selectFrom("definitions").selectAll();
  const find = (from: Db, noteId: string) => all(from).where("note_id", "=", noteId).executeTakeFirst();

  async function judge(tx: Db, noteId: string, source: Source, old?: Stored, assumed?: Assumptions): Promise<Stored> {
    const row = { ...UNSEEN, ...old, note_id: noteId, source_json: JSON.stringify(source) };
    try {
      const { spec, warnings } = readSpec(source, parseNoteKey(noteId).vault, specContext);
      await checkNames(tx, noteId, spec);
      const question = await consentQuestion(tx, spec, row, assumed);
      const consent = decideConsent({
        ...question,
        foreign: new Set(source.foreign),
        nameIsReserved:
          question.nameIsReserved ||
          (Boolean(source.revived || source.suspect) && spec.name !== question.serving?.name),
      });
      const fields = consent.pending.map(({ field }) => field).join(", ");
      return {
        ...row,
        name: consent.serving?.name ?? null,
        status: fields ? "pending" : "enabled",
        reason: fields
          ? `Changes to ${fields} wait for the owner: \`tandem agent approve ${consent.serving?.name ?? spec.name}\`.`
          : null,
        approved_json: JSON.stringify(consent.approved),
        serving_json: consent.serving ? JSON.stringify(consent.serving) : null,
        pending_json: JSON.stringify(consent.pending),
        warnings_json: JSON.stringify(warnings),
      };
    } catch (error) {
      if (!hasCode(error, "invalid_definition", "name_taken")) throw error;
      // The last good spec stays in service.
      return { ...row, status: "error", reason: messageOf(error), pending_json: "[]", warnings_json: "[]" };
    }
  }

  /** A definition as the owner is asked about it. */
  async function asReviewed(from: Db, row: Stored, assumed?: Assumptions): Promise<Definition> {
    return describe(assumed ? await judge(from, row.note_id, sourceOf(row), row, assumed) : row);
  }

  /** Stores what `decide` makes of a definition, and tells its note and the rest of the daemon. */
  async function update(noteId: string, decide: (tx: Tx, old?: Stored) => Promise<Stored | undefined>): Promise<void> {
    const { old, row } = await transact(db, async (tx) => {
      const old = await find(tx, noteId);
      const row = await decide(tx, old);
      if (!row) return { old, row };
      const store = () => upsert(tx, "definitions", { note_id: noteId }, row);
      await (row.name && row.name !== old?.name ? identities.assign(tx, noteId, row.name, store) : store());
      await identities.archiveRemoved(
        tx,
        noteId,
        newlyListed(specIn(row.serving_json), specIn(old?.approved_json ?? null)),
      );
      return { old, row };
    });
    if (!row) return;
    if (row.status !== "removed") await vaults.remark(noteId, remarksOn(describe(row)));
    if (row.serving_json !== (old?.serving_json ?? null)) await onChange(noteId, { removed: row.name === null });
    if (old?.name && old.name !== row.name) await retryErrors();
  }

  async function judgeAgain(rows: Stored[], matches: (row: Stored) => boolean): Promise<void> {
    for (const { note_id } of rows.filter(matches)) {
      await update(note_id, async (tx, old) =>
        old && matches(old) ? judge(tx, note_id, sourceOf(old), old) : undefined,
      );
    }
  }

  /** A name may have come free, or a missing folder may have been made. */
  async function retryErrors(): Promise<void> {
    await judgeAgain(await all(db).where("status", "=", "error").execute(), ({ status }) => status === "error");
  }

  /** Adds the warnings that come and go with other agents and channels, and so are not stored. */
  async function describer(): Promise<(row: Stored) => Definition> {
    const namesIn = async (table: "definitions" | "channels") =>
      (await db.selectFrom(table).select("name").execute()).flatMap(({ name }) => name ?? []);
    const known = { agents: await namesIn("definitions"), channels: await namesIn("channels") };
    return (row) => {
      const definition = describe(row);
      if (definition.serving) definition.warnings.push(...danglingNames(definition.serving, known));
      return definition;
    };
  }

  async function getRow(noteId: string): Promise<Stored> {
    const row = await find(db, noteId);
    if (row && row.status !== "removed") return row;
    throw new TandemError(
      "not_found",
      `No definition has the note id "${noteId}". \`tandem agent list\` shows those there are.`,
    );
  }

  const get = async (noteId: string): Promise<Definition> => (await describer())(await getRow(noteId));

  return {
    get,
    review: async (noteId: string, assumed: Assumptions) => asReviewed(db, await getRow(noteId), assumed),
    retryErrors,
    agent: (name: string) => requireAgent(db, name),
    agents: () => listAgents(db),

    async list(): Promise<Definition[]> {
      const rows = await all(db).where("status", "!=", "removed").execute();
      return rows.map(await describer()).sort((one, other) => one.name.localeCompare(other.name));
    },

    /** An agent that lacks the shared secrets is shown as waiting for them only while there are some. */
    async followSharedSecrets(): Promise<void> {
      const lacksThem = (row: Stored) => row.status !== "removed" && specIn(row.approved_json)?.sharedSecrets === false;
      await judgeAgain(await all(db).execute(), lacksThem);
    },

    /**
     * What would wait for the owner if someone else wrote this in the vault `definedIn`, as a new note or over the
     * definition `replaces`. Nothing if it is invalid.
     */
    async preview(note: Definition["note"], definedIn: string, options: Assumptions & { replaces?: string } = {}) {
      try {
        const { spec } = readSpec(note, definedIn, specContext);
        const old = options.replaces === undefined ? undefined : await find(db, options.replaces);
        const question = await consentQuestion(db, spec, old ?? { ...UNSEEN, note_id: "" }, options);
        return { name: spec.name, pending: withheldFromOthers(question) };
      } catch (error) {
        if (!hasCode(error, "invalid_definition")) throw error;
        return undefined;
      }
    },

    /** Takes in a change to any note. Safe to repeat. */
    async sync({ note, foreign, ...change }: NoteChange, vault: string): Promise<void> {
      const id = noteKey(vault, change.id);
      if (note?.tags.includes(TAGS.definition)) {
        const source = {
          content: note.content,
          metadata: note.metadata,
          foreign: foreignFields(note.metadata, foreign),
        };
        await update(id, async (tx, old) => {
          const metadata = await freshMetadata(tx, id, note.metadata);
          const revived = old?.name === null && (old.status === "removed" || sourceOf(old).revived);
          const suspect =
            !old?.name &&
            ((old && sourceOf(old).suspect) || (await possibleWriters(tx, vault, change.writer)).length > 0);
          return judge(tx, id, { ...source, metadata, revived, suspect }, old);
        });
      } else if (await find(db, id)) {
        // The row stays, so that untagging a note and tagging it again does not wipe the limits that the owner set.
        await update(id, async (_, old) => old && { ...old, status: "removed", name: null, serving_json: null });
      }
    },

    /** Grants a definition all that it asks for. With `revision`, only if that is still what the owner saw. */
    async approve(noteId: string, revision?: string, assumed?: Assumptions): Promise<Definition> {
      await get(noteId);
      await update(noteId, async (tx, old) => {
        if (!old || old.status === "removed") return undefined;
        if (old.status === "error")
          throw new TandemError("invalid_definition", `Mend the definition first: ${old.reason}`);
        const reviewed = await asReviewed(tx, old, assumed);
        if (revision !== undefined && revision !== reviewed.revision) {
          throw new TandemError("conflict", "The definition has changed since you looked. Review it again.");
        }
        const asked = reviewed.pending.map(({ field }): string => field);
        const source = sourceOf(old);
        return judge(tx, noteId, { ...source, foreign: source.foreign.filter((field) => !asked.includes(field)) }, old);
      });
      return get(noteId);
    },
  };
}

/** Looks up all that the consent to `requested` depends on, apart from who wrote it. */
async function consentQuestion(
  db: Db,
  requested: AgentSpec,
  row: Pick<Stored, "note_id" | "approved_json" | "serving_json">,
  { withSharedSecrets = false }: Assumptions = {},
): Promise<Omit<ConsentQuestion, "foreign">> {
  const serving = specIn(row.serving_json);
  return {
    requested,
    approved: specIn(row.approved_json),
    serving,
    nameIsReserved: requested.name !== serving?.name && (await isNameReserved(db, requested.name, row.note_id)),
    hasSecrets: await hasSecrets(db, (await holderById(db, row.note_id))?.name ?? requested.name),
    hasSharedSecrets: withSharedSecrets || (await hasSharedSecrets(db)),
    prices: (await readSettings(db)).prices,
  };
}

const UNSEEN = { name: null, approved_json: null, serving_json: null, digests_json: "[]" };

const sourceOf = (row: Stored): Source => JSON.parse(row.source_json);
const specIn = (json: string | null): AgentSpec | undefined => (json === null ? undefined : JSON.parse(json));

/** A field can be spelt many ways. The spelling in the note decides; if there is none, any that was removed. */
function foreignFields(metadata: Record<string, unknown>, foreign: NoteChange["foreign"]): string[] {
  const present = new Set(Object.keys(metadata).map(fieldOf));
  const fields = foreign.metadata
    .filter((key) => Object.hasOwn(metadata, key) || !present.has(fieldOf(key)))
    .flatMap((key) => fieldOf(key) ?? []);
  if (foreign.content) fields.push("systemPrompt");
  // `sharedSecrets` is true when left out. That counts as the owner's grant only if nobody else wrote any field.
  return fields.length > 0 && !present.has("sharedSecrets") ? [...fields, "sharedSecrets"] : fields;
}

function describe(row: Stored): Definition {
  const { content, metadata } = sourceOf(row);
  const { name: asked = "" } = canonical(metadata);
  // Until an agent is granted something, anyone may change the prompt that would then use it.
  const reviewed = row.pending_json + (row.status === "pending" ? content : "");
  return {
    noteId: row.note_id,
    vault: parseNoteKey(row.note_id).vault,
    name: row.name ?? (typeof asked === "object" ? "" : String(asked).trim()),
    status: row.status === "removed" ? "error" : row.status,
    reason: row.reason ?? undefined,
    pending: JSON.parse(row.pending_json),
    revision: createHash("sha256").update(reviewed).digest("hex").slice(0, 16),
    warnings: JSON.parse(row.warnings_json),
    serving: specIn(row.serving_json),
    note: { content, metadata },
  };
}

function remarksOn({ status, pending, reason, warnings }: Definition): Record<string, unknown> {
  const fields = pending.map(({ field }) => field).join(", ");
  return { status, pending: fields, reason: reason ?? null, warnings: warnings.join(" ") || null };
}
