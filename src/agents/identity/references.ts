import { isDeepStrictEqual } from "node:util";
import type { AgentSpec } from "../../core/agent.ts";
import type { JobSpec } from "../../core/job.ts";
import { ROUTING_KEYS } from "../../core/ports/vault.ts";
import { parseNoteKey, type Vaults } from "../../core/ports/vaults.ts";
import type { Db, Tx } from "../../db/database.ts";
import type { PendingChange } from "../consent.ts";
import { canonicalKey, FIELDS } from "../fields.ts";

// Definitions and jobs name agents in their notes. A vault cannot be written inside a transaction, and may be down, so
// a rename changes what Tandem has read from those notes, and lists their stale fields until they are rewritten.

type Metadata = Record<string, unknown>;

export interface Rename {
  from: string;
  to: string;
  /** The agent has been deleted. Lists drop it, and a field that must name something names `to`. */
  isDeleted?: boolean;
  /** Whether the credential that has its name goes along. */
  withCredential: boolean;
  /** A removed agent is being archived. A job that has never been in service waits for the next of its name, and stays. */
  isArchived?: boolean;
}

const REFERRING = ["delegates", "channels", "credentialRef"] as const;
type Referring = (typeof REFERRING)[number];

/** The agents and channels that a spec lists, and did not list before. */
export function newlyListed(now?: AgentSpec, before?: AgentSpec): string[] {
  const listedBy = (spec?: AgentSpec) => (spec ? [...spec.delegates, ...spec.channels.map(({ name }) => name)] : []);
  return listedBy(now).filter((name) => !listedBy(before).includes(name));
}

/** The value of a spec's field after a rename. */
function renamed(field: string, value: unknown, { from, to, isDeleted, withCredential }: Rename): unknown {
  switch (field) {
    case "delegates":
      return [...new Set((value as string[]).flatMap((name) => (name !== from ? name : isDeleted ? [] : to)))];
    case "channels": {
      const listed = value as AgentSpec["channels"];
      if (!listed.some(({ name }) => name === from)) return listed;
      const others = listed.filter(({ name }) => name !== to);
      return others.flatMap((one) => (one.name !== from ? one : isDeleted ? [] : { ...one, name: to }));
    }
    case "credentialRef":
      return value === from && withCredential ? to : value;
    default:
      return value;
  }
}

/** A field's value in a note, as text. Null removes the field. */
function written(field: Referring, value: unknown): unknown {
  if (!Array.isArray(value)) return value;
  if (value.length === 0) return null;
  return field === "delegates" ? value.join(", ") : JSON.stringify(value);
}

/** Has every definition follow, in what it asks for and in what it was granted. Gives the keys of those that changed. */
export async function renameInDefinitions(tx: Tx, rename: Rename, except?: string): Promise<string[]> {
  const inSpec = (json: string | null) => {
    const spec: Metadata | null = JSON.parse(json ?? "null");
    const fields = spec && REFERRING.map((field) => [field, renamed(field, spec[field], rename)]);
    return fields && JSON.stringify({ ...spec, ...Object.fromEntries(fields) });
  };
  const inChange = ({ field, approved, requested }: PendingChange) => ({
    field,
    approved: renamed(field, approved, rename),
    requested: renamed(field, requested, rename),
  });

  const changed: string[] = [];
  for (const old of await tx.selectFrom("definitions").selectAll().execute()) {
    if (old.note_id === except) continue;
    const source: { metadata: Metadata } = JSON.parse(old.source_json);
    for (const [key, stale] of Object.entries(source.metadata)) {
      const field = REFERRING.find((one) => one === canonicalKey(key));
      const asked = field && FIELDS[field].safeParse(stale).data;
      if (!field || !asked || isDeepStrictEqual(renamed(field, asked, rename), asked)) continue;
      await markStale(tx, old.note_id, field, stale, written(field, renamed(field, asked, rename)));
    }
    const row = {
      source_json: JSON.stringify({ ...source, metadata: await freshMetadata(tx, old.note_id, source.metadata) }),
      approved_json: inSpec(old.approved_json),
      serving_json: inSpec(old.serving_json),
      pending_json: JSON.stringify(JSON.parse(old.pending_json).map(inChange)),
    };
    if (isDeepStrictEqual({ ...old, ...row }, { ...old })) continue;
    await tx.updateTable("definitions").set(row).where("note_id", "=", old.note_id).execute();
    if (row.serving_json !== old.serving_json) changed.push(old.note_id);
  }
  return changed;
}

/** Has every job follow. `answered` are the added channels that the agent answers, whose job notes have its name too. */
export async function renameInJobs(tx: Tx, rename: Rename, answered: string[]): Promise<void> {
  const { from, to, isDeleted, isArchived } = rename;
  const deliverTo = isDeleted ? undefined : to;
  for (const { note_id, spec_json } of await tx.selectFrom("jobs").selectAll().execute()) {
    const job: JobSpec = JSON.parse(spec_json);
    if ([from, ...answered].includes(job.channel)) await markStale(tx, note_id, "agent", from, to);
    if (job.channel === from) await markStale(tx, note_id, "channel", from, to);
    if (job.deliverTo === from) await markStale(tx, note_id, "deliverTo", from, deliverTo ?? null);
    const moved = {
      ...job,
      ...(job.channel === from && { channel: to }),
      ...(job.deliverTo === from && { deliverTo }),
    };
    if (isDeepStrictEqual(moved, job)) continue;
    await tx
      .updateTable("jobs")
      .set({ spec_json: JSON.stringify(moved) })
      .where("note_id", "=", note_id)
      .execute();
  }
  const refused = tx
    .selectFrom("refused_jobs")
    .selectAll()
    .$if(isArchived === true, (all) => all.where("note_id", "in", tx.selectFrom("jobs").select("note_id")));
  for (const { note_id, source_json } of await refused.execute()) {
    const source: { note: { metadata: Metadata } } = JSON.parse(source_json);
    for (const [key, value] of Object.entries(source.note.metadata)) {
      const field = canonicalKey(key);
      if (![...ROUTING_KEYS, "deliverTo"].includes(field) || comparable(value) !== comparable(from)) continue;
      await markStale(tx, note_id, field, from, field === "deliverTo" ? (deliverTo ?? null) : to);
    }
    const note = { ...source.note, metadata: await freshMetadata(tx, note_id, source.note.metadata) };
    const row = { source_json: JSON.stringify({ ...source, note }) };
    await tx.updateTable("refused_jobs").set(row).where("note_id", "=", note_id).execute();
  }
}

const comparable = (value: unknown) => JSON.stringify(typeof value === "object" ? value : String(value).trim());

/** Each value that the field has had leads straight to the latest, so applying these twice does no harm. */
async function markStale(tx: Tx, noteId: string, field: string, stale: unknown, fresh: unknown): Promise<void> {
  const place = { note_id: noteId, field };
  const [stale_json, fresh_json] = [comparable(stale), comparable(fresh)];
  await tx
    .deleteFrom("stale_fields")
    .where((row) => row.and({ ...place, stale_json }))
    .execute();
  await tx
    .updateTable("stale_fields")
    .set({ fresh_json })
    .where((row) => row.and({ ...place, fresh_json: stale_json }))
    .execute();
  await tx
    .insertInto("stale_fields")
    .values({ ...place, stale_json, fresh_json })
    .execute();
}

type StaleField = { field: string; stale_json: string; fresh_json: string };

function corrections(metadata: Metadata, fields: StaleField[]): Metadata {
  return Object.fromEntries(
    Object.entries(metadata).flatMap(([key, value]) => {
      const stale = fields.find(
        ({ field, stale_json }) => field === canonicalKey(key) && stale_json === comparable(value),
      );
      return stale ? [[key, JSON.parse(stale.fresh_json)]] : [];
    }),
  );
}

/** A definition's or a job's metadata, with the names that agents have now. */
export async function freshMetadata(db: Db, noteId: string, metadata: Metadata): Promise<Metadata> {
  const fixed = corrections(
    metadata,
    await db.selectFrom("stale_fields").selectAll().where("note_id", "=", noteId).execute(),
  );
  return Object.fromEntries(Object.entries({ ...metadata, ...fixed }).filter(([key]) => fixed[key] !== null));
}

export async function vaultsWithStaleFields(db: Db): Promise<string[]> {
  const rows = await db.selectFrom("stale_fields").select("note_id").distinct().execute();
  return rows.map(({ note_id }) => parseNoteKey(note_id).vault);
}

/** Writes the new names into one vault's notes. That is no one's edit, so it neither gives nor takes away consent. */
export async function rewriteStaleFields(db: Db, vaults: Vaults, name: string): Promise<void> {
  const all = await db.selectFrom("stale_fields").selectAll().execute();
  const fields = all.filter(({ note_id }) => parseNoteKey(note_id).vault === name);
  if (fields.length === 0) return;
  const vault = vaults.get(name);
  for (const [noteId, its] of Map.groupBy(fields, ({ note_id }) => note_id)) {
    const { id } = parseNoteKey(noteId);
    const fixed = corrections((await vault.get(id))?.metadata ?? {}, its);
    if (Object.keys(fixed).length > 0) await vault.annotate(id, fixed);
  }
  // A copy of a note that was read before it was rewritten may still be on its way in.
  await vaults.caughtUp(name);
  for (const field of fields) {
    await db
      .deleteFrom("stale_fields")
      .where((row) => row.and(field))
      .execute();
  }
}
