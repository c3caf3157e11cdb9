import type { Db } from "../../database.ts";
import { index } from "../columns.ts";

type Metadata = Record<string, unknown>;

/**
 * Notes get a creator, and the defaults of a definition become narrower. Each stored definition therefore states what
 * it has had by default: all notes, and Tandem's writing tools. Each stored agent keeps the shared secrets.
 */
export async function stateGrants(db: Db): Promise<void> {
  await db.schema.alterTable("notes").addColumn("creator", "text").execute();
  await index(db, "notes", "creator", "seq").execute();
  await restateNotes(db);
  await restateDefinitions(db);
}

/** Neither a note's time nor its place in the feed changes, since it means what it meant. */
async function restateNotes(db: Db): Promise<void> {
  const tagged = db
    .selectFrom("note_facets")
    .select("note_seq")
    .where((row) => row.and({ name: "tag", value: "agent/definition" }));
  const notes = db.selectFrom("notes").select(["seq", "metadata", "foreign_marks"]).where("seq", "in", tagged);
  for (const { seq, ...note } of await notes.execute()) {
    const before: Metadata = JSON.parse(note.metadata);
    const [vault, tools] = [statedVault(before), statedTools(before)];
    const metadata = JSON.stringify({ ...before, ...vault, ...tools });
    // In a note that someone else has written in, this must not pass for a new grant by the owner.
    const marks: { metadata: string[]; content: boolean } = JSON.parse(note.foreign_marks);
    if (marks.metadata.length > 0) marks.metadata = [...new Set([...marks.metadata, ...Object.keys(vault)])];
    await db
      .updateTable("notes")
      .set({ metadata, metadata_bytes: Buffer.byteLength(metadata), foreign_marks: JSON.stringify(marks) })
      .where("seq", "=", seq)
      .execute();
    for (const [key, value] of Object.entries({ ...vault, ...tools })) {
      const facet = { note_seq: seq, name: `.${key}` };
      await db
        .deleteFrom("note_facets")
        .where((row) => row.and(facet))
        .execute();
      await db
        .insertInto("note_facets")
        .values({ ...facet, value: value.slice(0, 300).replaceAll("\0", "\x01") })
        .execute();
    }
  }
}

interface Spec extends Metadata {
  vault: Metadata;
  tools?: string[];
}

async function restateDefinitions(db: Db): Promise<void> {
  const rows = db.selectFrom("definitions").select(["note_id", "source_json", "approved_json", "serving_json"]);
  for (const row of await rows.execute()) {
    const source = JSON.parse(row.source_json);
    const isRemote = /^(?!default:).*:/.test(row.note_id);
    const [vault, tools] = [isRemote ? {} : statedVault(source.metadata), statedTools(source.metadata)];
    for (const [key, fresh] of isRemote ? Object.entries(tools) : [])
      await markStale(db, row.note_id, source.metadata[key], fresh);
    if (source.foreign.length > 0 && Object.keys(vault).length > 0) source.foreign.push("vault");
    Object.assign(source.metadata, vault, tools);

    const [approved, serving] = [row.approved_json, row.serving_json].map(withFormerDefaults);
    // What an agent costs needed no approval, so what it runs with is its grant.
    if (approved && serving) Object.assign(approved, { model: serving.model });
    await db
      .updateTable("definitions")
      .set({
        source_json: JSON.stringify(source),
        approved_json: approved && JSON.stringify(approved),
        serving_json: serving && JSON.stringify(serving),
      })
      .where("note_id", "=", row.note_id)
      .execute();
  }
}

/** A note in a remote vault cannot be written from here, so it is read as if it had been, as after a rename. */
async function markStale(db: Db, note_id: string, stale: unknown, fresh: string): Promise<void> {
  const stale_json = JSON.stringify(typeof stale === "object" ? stale : String(stale).trim());
  await db
    .insertInto("stale_fields")
    .values({ note_id, field: "tools", stale_json, fresh_json: JSON.stringify(fresh) })
    .execute();
}

function withFormerDefaults(json: string | null): Spec | null {
  if (json === null) return null;
  const { vault, tools, ...spec }: Spec = JSON.parse(json);
  return { ...spec, sharedSecrets: true, vault: { ...vault, notes: "all" }, tools: tools && withOurs(tools) };
}

function statedVault(metadata: Metadata): Record<string, string> {
  const key = spelling(metadata, "vault");
  const value = unpacked(metadata[key]);
  const saysNothing = isBlank(value) || (typeof value === "object" && Object.values(value ?? {}).every(isBlank));
  return saysNothing && !Array.isArray(value) ? { [key]: '{"access":"write"}' } : {};
}

function statedTools(metadata: Metadata): Record<string, string> {
  const key = spelling(metadata, "tools");
  const value = unpacked(metadata[key]);
  if (isBlank(value)) return {};
  const tools = (Array.isArray(value) ? value : String(value).split(/[\s,]+(?![^(]*\))/)).map(String);
  const stated = withOurs(tools);
  return stated === tools ? {} : { [key]: JSON.stringify(stated) };
}

const withOurs = (tools: string[]) =>
  tools.some((tool) => /^\s*(\*|Bash|Edit|NotebookEdit|Write)\s*$/i.test(tool)) ? tools : [...tools, "mcp__tandem"];

const isBlank = (value: unknown) => value == null || (typeof value === "string" && value.trim() === "");

function spelling(metadata: Metadata, field: string): string {
  return Object.keys(metadata).find((key) => key.toLowerCase().replace(/[\s_-]/g, "") === field) ?? field;
}

function unpacked(value: unknown): unknown {
  try {
    return typeof value === "string" && /^\s*[[{]/.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}
