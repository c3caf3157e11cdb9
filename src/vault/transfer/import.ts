import { randomUUID } from "node:crypto";
import { EVERYONE, FIRST_OWNER } from "../../core/audience.ts";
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
import { isEnabled } from "../../schedules/job-spec.ts";
import type { FileRecord } from "../embedded/file-records.ts";
import type { Restored } from "../embedded/records.ts";
import type { EmbeddedVault } from "../embedded/vault.ts";
import { mergeFields } from "../patch.ts";
import { type Contents, type FoundNote, readContents } from "./contents.ts";
import type { ImportRules } from "./import-rules.ts";
import { MANIFEST } from "./manifest.ts";
import { type SpooledFile, spool } from "./spool.ts";

/** One transaction, during which the database does nothing else. */
const BATCH = { files: 100, bytes: 8 * 2 ** 20 };

const KEPT = "The vault has another version of this, which stays. To replace it, import with overwriting.";
const UNTRUSTED_PARENTS =
  "They would show its notes to agents that are limited to those tags. To set them, import with trust.";
const AS_PLAIN_FILE = "It is kept as a plain file, which comes back in an export, and is no note.";
const SAME_PATH = "Another file gives a note of the same path. Rename one of them.";
const STRANGER =
  "The folder has notes or files of theirs, and they are nobody in this install. They are listed as removed, with their data kept. `tandem person rm` exports or deletes it.";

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
type Entry = { file: string; spooled: SpooledFile; size: number; audience?: string; isCopy?: boolean };

/** Brings a folder's notes and files into the vault. A file that cannot come is reported, and holds up no other. */
export async function* importArchive(
  deps: ImportDeps,
  archive: AsyncIterable<Uint8Array>,
  options: ImportOptions,
): AsyncGenerator<ImportProgress, void> {
  const { vault, caughtUp } = deps;
  await using spooled = await spool(archive, deps.scratch);
  const placed = await vault.records.files.placed(EVERYONE);
  const paths = new Map(placed.map(({ audience, place, path }) => [`${audience}/${place}`, path]));
  const contents = await readContents(spooled, (place, audience = FIRST_OWNER) => paths.get(`${audience}/${place}`));
  const { counts, remarks } = emptyReport();
  const report: Report = (file, outcome, detail) => {
    counts[outcome]++;
    if (detail) remarks.push({ what: file, outcome, detail });
  };
  const total = contents.notes.size + contents.others.size;
  let done = 0;
  const progress = (finished = false) => ({
    done,
    total,
    finished,
    counts: { ...counts },
    remarks: remarks.splice(0),
  });

  for (const [file, { refusal }] of spooled.files) if (refusal) report(file, "failed", refusal);
  for (const [file, reason] of spooled.skipped) report(file, "skipped", reason);
  yield progress();
  const declarations = options.trust ? contents.tags : await withoutNewParents(vault, contents.tags, report);
  for (const declaration of options.dryRun ? [] : declarations) {
    await vault.declareTag(declaration).catch((error) => report(MANIFEST, "failed", refusalIn(error)));
  }

  async function keepAsFile(file: string, spooled: SpooledFile, reason: string): Promise<void> {
    const record = await contents.asPlainFile(file, spooled);
    const [outcome] = record ? await vault.records.files.restore([record], options) : [];
    if (outcome) report(file, outcome, `${reason} ${outcome === "kept" ? KEPT : AS_PLAIN_FILE}`);
    else report(file, "failed", reason);
  }

  const entries = await inOrder(contents, keepAsFile);
  done += contents.notes.size - entries.length;
  const others = Array.from(contents.others, ([file, record]) => ({ file, record, size: record.size }));
  const audiences = [...entries, ...contents.others.values()].flatMap(({ audience }) => audience ?? []);
  for (const id of await vault.records.addStrangers(new Set(audiences), options))
    remarks.push({ what: id, outcome: "added", detail: STRANGER });

  for (const batch of inBatches(others)) {
    const outcomes = await vault.records.files.restore(
      batch.map(({ record }) => record),
      options,
    );
    for (const [at, { file, record }] of batch.entries()) {
      const outcome = outcomes[at];
      if (outcome && isCounted(record, outcome)) report(file, outcome, outcome === "kept" ? KEPT : undefined);
    }
    done += batch.length;
    yield progress();
  }

  const restore = await createRestorer(deps, options);
  const imported: DefinitionOrJob[] = [];
  for (const batch of inBatches(entries)) {
    const notes = await Array.fromAsync(batch, async ({ file, spooled, isCopy }) => {
      const note = await contents.read(file, spooled);
      return { ...note, file, spooled, id: isCopy ? undefined : note.id };
    });
    for (const [note, restored = "unchanged"] of await restore(notes)) {
      if (restored instanceof TandemError) {
        await keepAsFile(note.file, note.spooled, restored.message);
        continue;
      }
      report(note.file, restored, describe(note, restored, deps));
      const needsConsent = note.tags.includes(TAGS.definition) || note.tags.includes(TAGS.job);
      if (needsConsent && restored !== "kept") imported.push({ note, isNew: restored !== "unchanged" });
    }
    done += batch.length;
    yield progress();
  }

  await caughtUp();
  const waiting = await whatWaits(deps, imported, options);
  yield { ...progress(true), waiting };
}

/** An export's own attachments count as part of their notes, unless they have changed. */
const isCounted = ({ place }: FileRecord, outcome: Outcome) =>
  place !== undefined || outcome === "kept" || outcome === "replaced";

function* inBatches<Item extends { size: number }>(items: Item[]): Iterable<Item[]> {
  let [batch, bytes]: [Item[], number] = [[], 0];
  for (const item of items) {
    batch.push(item);
    bytes += item.size;
    if (batch.length < BATCH.files && bytes < BATCH.bytes) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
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
async function inOrder(
  contents: Contents,
  refuse: (file: string, spooled: SpooledFile, reason: string) => Promise<void>,
): Promise<Entry[]> {
  const found = [];
  for (const [file, spooled] of contents.notes) {
    try {
      const { id, path, tags, createdAt, order, audience, attachments } = await contents.read(file, spooled);
      const rank = [Number(!tags.includes(TAGS.definition)), Date.parse(createdAt), order, file.length];
      const size = attachments.reduce((sum, { file }) => sum + (file.isAttachment ? file.size : 0), spooled.size);
      found.push({ file, spooled, id, path, audience, size, rank });
    } catch (error) {
      await refuse(file, spooled, refusalIn(error));
    }
  }
  // The name decides which of two files gets a path, so that every import decides alike.
  const holders = new Map<string | undefined, string>();
  for (const { path, file } of found) {
    const holder = holders.get(path) ?? file;
    if (path && (file.length - holder.length || (file < holder ? 1 : -1)) < 0) holders.set(path, file);
  }
  found.sort((one, other) => one.rank.map((value, at) => value - (other.rank[at] ?? 0)).find(Boolean) ?? 0);
  const ids = new Set<string | undefined>();
  const entries: Entry[] = [];
  for (const { id, path, rank, ...entry } of found) {
    if (path && holders.get(path) !== entry.file) await refuse(entry.file, entry.spooled, SAME_PATH);
    // A copy of a file has its original's id, and a longer name.
    else entries.push({ ...entry, isCopy: ids.size === ids.add(id).size });
  }
  return entries;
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

function describe(note: FoundNote, outcome: Outcome, { importRules }: ImportDeps): string | undefined {
  if (outcome === "kept") return KEPT;
  if (note.missing.length > 0) return `The folder lacks its attachment ${note.missing.join(", ")}.`;
  if (outcome === "unchanged") return undefined;
  if (note.tags.includes(TAGS.definition)) return "It defines an agent.";
  const marks = importRules.markAsHandled({ ...note, id: "" }, { dryRun: true, overwrite: false });
  const isPaused = isEnabled(note.metadata) && !isEnabled({ ...note.metadata, ...marks });
  return isPaused ? 'Its time has passed, so it gets `enabled: "false"`.' : undefined;
}

function refusalIn(error: unknown): string {
  if (error instanceof TandemError) return error.message;
  throw error;
}
