import { randomUUID } from "node:crypto";
import { TandemError } from "../../core/errors.ts";
import {
  Confirmed,
  emptyReport,
  type ImportOptions,
  type ImportProgress,
  type Outcome,
  type Waiting,
} from "../../core/ports/transfer.ts";
import { AWAITS_OWNER, TAGS, type TagDeclaration } from "../../core/ports/vault.ts";
import type { Restored } from "../embedded/records.ts";
import type { EmbeddedVault } from "../embedded/vault.ts";
import { mergeFields } from "../patch.ts";
import { type Contents, type FoundNote, readContents } from "./contents.ts";
import type { ImportRules } from "./import-rules.ts";
import { MANIFEST } from "./manifest.ts";
import { type SpooledFile, spool } from "./spool.ts";

/** One transaction, during which the database does nothing else. */
const BATCH = { notes: 100, bytes: 8 * 2 ** 20 };

const KEPT = "The vault has another version of this note, which stays. To replace it, import with overwriting.";
const UNTRUSTED_PARENTS =
  "They would show its notes to agents that are limited to those tags. To set them, import with trust.";
const UNLINKED = "No note links to it, and the vault keeps a file only as a note's attachment.";

export interface ImportDeps {
  vault: EmbeddedVault;
  importRules: ImportRules;
  /** A private folder with room for the archive. */
  scratch: string;
  /** Resolves once every note written so far has been taken in. */
  caughtUp(): Promise<void>;
}

type Report = (file: string, outcome: Outcome, detail?: string) => void;
/** A definition or a job that is in the vault as the folder has it, or that a dry run would put there. */
type DefinitionOrJob = { note: FoundNote; isNew: boolean };
type Entry = { file: string; spooled: SpooledFile; isCopy?: boolean };

/** Brings a folder's notes into the vault. A file that cannot come is reported, and holds up no other. */
export async function* importArchive(
  deps: ImportDeps,
  archive: AsyncIterable<Uint8Array>,
  options: ImportOptions,
): AsyncGenerator<ImportProgress, void> {
  const { vault, caughtUp } = deps;
  await using spooled = await spool(archive, deps.scratch);
  const contents = await readContents(spooled);
  const { counts, remarks } = emptyReport();
  const report: Report = (file, outcome, detail) => {
    counts[outcome]++;
    if (detail) remarks.push({ what: file, outcome, detail });
  };
  const total = contents.notes.size;
  const progress = (done: number, finished = false) => ({
    done,
    total,
    finished,
    counts: { ...counts },
    remarks: remarks.splice(0),
  });

  for (const [file, { refusal }] of spooled.files) if (refusal) report(file, "failed", refusal);
  yield progress(0);
  const declarations = options.trust ? contents.tags : await withoutNewParents(vault, contents.tags, report);
  for (const declaration of options.dryRun ? [] : declarations) {
    await vault.declareTag(declaration).catch((error) => report(MANIFEST, "failed", refusalIn(error)));
  }

  const entries = await inOrder(contents, report);
  const restore = await createRestorer(deps, options);
  let batch: (FoundNote & { file: string })[] = [];
  let bytes = 0;
  const imported: DefinitionOrJob[] = [];
  for (const [index, { file, spooled, isCopy }] of entries.entries()) {
    const note = await contents.read(file, spooled);
    batch.push({ ...note, file, id: isCopy ? undefined : note.id });
    bytes += note.attachments.reduce((sum, attachment) => sum + attachment.file.size, spooled.size);
    const left = entries.length - index - 1;
    if (left > 0 && batch.length < BATCH.notes && bytes < BATCH.bytes) continue;
    for (const [note, restored] of await restore(batch)) {
      const [outcome, detail] = describe(note, restored);
      report(note.file, outcome, detail);
      const needsConsent = note.tags.includes(TAGS.definition) || note.tags.includes(TAGS.job);
      if (needsConsent && outcome !== "failed" && outcome !== "kept")
        imported.push({ note, isNew: outcome !== "unchanged" });
    }
    [batch, bytes] = [[], 0];
    yield progress(total - left);
  }

  for (const { file, record } of contents.unlinked()) {
    if (!record) report(file, "skipped", UNLINKED);
    else if (!options.dryRun) await vault.records.restoreFile(record);
  }
  await caughtUp();
  const waiting = await whatWaits(deps, imported, options);
  yield { ...progress(total, true), waiting };
}

/** An agent that is limited to a tag sees the tags beneath it, so a new parent for a tag that the vault has is a grant. */
async function withoutNewParents(vault: EmbeddedVault, declarations: TagDeclaration[], report: Report) {
  if (declarations.length === 0) return [];
  const parents = new Map((await vault.declaredTags()).map(({ tag, parent_names = [] }) => [tag, parent_names]));
  const known = new Set([...(await vault.count()).tags.keys(), ...parents].flat(2));
  return declarations.map((declaration) => {
    const { tag, parent_names = [] } = declaration;
    const added = parent_names.filter((parent) => !parents.get(tag)?.includes(parent));
    if (!known.has(tag) || added.length === 0) return declaration;
    report(MANIFEST, "kept", `The tag ${tag} does not get the parents ${added.join(", ")}. ${UNTRUSTED_PARENTS}`);
    return { ...declaration, parent_names: parents.get(tag) ?? [] };
  });
}

/** What the owner has yet to confirm of these notes. With `trust`, it confirms what an earlier import of them left waiting. */
async function whatWaits(
  { vault, importRules, caughtUp }: ImportDeps,
  imported: DefinitionOrJob[],
  options: ImportOptions,
) {
  const all: Waiting[] = [];
  for (const { note, isNew } of imported) {
    const waitedAtExport = note.foreign !== undefined || AWAITS_OWNER in note.metadata;
    const isTrusted = options.trust && !waitedAtExport;
    const stored = (await vault.get(note.id ?? "")) ?? (await vault.get(note.path ?? ""));
    const handled = {
      ...note,
      metadata: { ...note.metadata, ...importRules.markAsHandled({ ...note, id: "" }, options) },
    };
    const waiting =
      options.dryRun && isNew
        ? await importRules.preview(handled, stored?.id)
        : stored && (await importRules.waiting(stored.id));
    if (waiting && !isTrusted) all.push(waiting);
    else if (waiting && !options.dryRun) await importRules.confirm(Confirmed.parse(waiting));
  }
  await caughtUp();
  return all;
}

/** The notes that can be read, oldest first. Definitions lead, since a job needs its agent. */
async function inOrder(contents: Contents, report: Report): Promise<Entry[]> {
  const found = [];
  for (const [file, spooled] of contents.notes) {
    try {
      const { id, tags, createdAt, order } = await contents.read(file, spooled);
      const rank = [Number(!tags.includes(TAGS.definition)), Date.parse(createdAt), order, file.length];
      found.push({ file, spooled, id, rank });
    } catch (error) {
      report(file, "failed", refusalIn(error));
    }
  }
  found.sort((one, other) => one.rank.map((value, at) => value - (other.rank[at] ?? 0)).find(Boolean) ?? 0);
  // A copy of a file has its original's id, and a longer name.
  const ids = new Set<string | undefined>();
  return found.map(({ file, spooled, id }) => ({ file, spooled, isCopy: ids.size === ids.add(id).size }));
}

async function createRestorer({ vault, importRules, caughtUp }: ImportDeps, options: ImportOptions) {
  const first = await importRules.placeholder();
  const rules = {
    ...options,
    markAsHandled: importRules.markAsHandled,
    placeholder: first?.hasBelongings ? undefined : first?.id,
  };

  const marked = async (note: FoundNote) =>
    options.trust ? note : { ...note, foreign: await importRules.distrust(note) };

  /** A definition first says only what the owner had approved. The rest is pending again. */
  async function restoreGrant({ granted, ...note }: FoundNote): Promise<Restored | undefined> {
    if (!granted || options.dryRun) return undefined;
    const approved = {
      ...note,
      foreign: undefined,
      content: granted.content ?? note.content,
      metadata: mergeFields(note.metadata, granted.metadata),
      updatedAt: new Date(Date.parse(note.updatedAt) - 1).toISOString(),
    };
    const [outcome] = await vault.records.restore([await marked(approved)], { ...rules, overwrite: false });
    if (outcome !== "added" && outcome !== "replaced") return undefined;
    await caughtUp();
    const [rest] = await vault.records.restore([await marked(note)], { ...rules, overwrite: true });
    return rest instanceof TandemError ? rest : outcome;
  }

  return async <Note extends FoundNote>(notes: Note[]): Promise<[Note, Restored | undefined][]> => {
    // A definition or a job is looked up again afterwards, which takes an id or a path.
    for (const note of notes) if (!note.path) note.id ??= randomUUID();
    const early = await Array.fromAsync(notes, restoreGrant);
    const left = notes.filter((_, at) => !early[at]);
    const rest = await vault.records.restore(await Array.fromAsync(left, marked), rules);
    return notes.map((note, at) => [note, early[at] ?? rest.shift()]);
  };
}

function describe({ tags, missing }: FoundNote, restored: Restored = "unchanged"): [Outcome, string?] {
  if (restored instanceof TandemError) return ["failed", restored.message];
  if (restored === "kept") return [restored, KEPT];
  if (missing.length > 0) return [restored, `The folder lacks its attachment ${missing.join(", ")}.`];
  const isNewAgent = restored !== "unchanged" && tags.includes(TAGS.definition);
  return [restored, isNewAgent ? "It defines an agent." : undefined];
}

function refusalIn(error: unknown): string {
  if (error instanceof TandemError) return error.message;
  throw error;
}
