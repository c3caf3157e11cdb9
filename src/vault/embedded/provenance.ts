import { isDeepStrictEqual } from "node:util";
import type { NoteChange, NotePatch, Writer } from "../../core/ports/vault.ts";
import type { NoteBody } from "../patch.ts";
import { isAgentTag } from "../tags.ts";

/** Whose word a note is. The owner's consent to an agent's reach rests on this. */
export type Provenance = Pick<NoteChange, "writer" | "foreign">;

export const UNMARKED: Readonly<Provenance> = { writer: { kind: "owner" }, foreign: { metadata: [], content: false } };

export interface Revision {
  before: NoteBody;
  after: NoteBody;
  patch: NotePatch;
  writer: Writer;
}

export function provenanceAfterWrite(past: Provenance, revision: Revision): Provenance {
  const mark = revision.writer.kind === "owner" ? withoutStated : withChanged;
  const { after, patch } = revision;
  const writer = lastWriter(past.writer, revision.writer);
  // An agent may have planted a message or a job in a folder. Deleting one of its tags does not vouch for it.
  const isStillOutside =
    past.writer.isOutside && after.tags.some(isAgentTag) && patch.content === undefined && !patch.metadata;
  return { writer: isStillOutside ? { ...writer, isOutside: true } : writer, foreign: mark(past.foreign, revision) };
}

/**
 * All of a deleted note is marked, and the marks pass to a note that anyone but the owner creates under its id.
 * The feed may show the two as one change, and a key that went missing on the way, such as `network`, can widen reach.
 */
export function provenanceAfterRemoval(past: Provenance, note: NoteBody, writer: Writer): Provenance {
  const metadata = [...new Set([...past.foreign.metadata, ...Object.keys(note.metadata)])];
  return { writer: lastWriter(past.writer, writer), foreign: { metadata, content: true } };
}

/** A note stays an agent's until the owner or an agent writes it. An edit from outside still shows as one. */
function lastWriter(past: Writer, writer: Writer): Writer {
  if (writer.kind !== "other" || past.kind !== "agent") return writer;
  return writer.isOutside ? { ...past, isOutside: true } : past;
}

function withoutStated(marks: Provenance["foreign"], { patch }: Revision): Provenance["foreign"] {
  const stated = new Map(Object.entries(patch.metadata ?? {}));
  return {
    metadata: marks.metadata.filter((key) => stated.get(key) === undefined),
    content: marks.content && patch.content === undefined,
  };
}

function withChanged(marks: Provenance["foreign"], { before, after }: Revision): Provenance["foreign"] {
  // A new tag gives the whole note a meaning that the owner did not write it for.
  const gainedAgentTag = after.tags.some((tag) => isAgentTag(tag) && !before.tags.includes(tag));
  const changed = Object.keys({ ...before.metadata, ...after.metadata }).filter(
    (key) => gainedAgentTag || !isDeepStrictEqual(before.metadata[key], after.metadata[key]),
  );
  return {
    metadata: [...new Set([...marks.metadata, ...changed])],
    content: marks.content || gainedAgentTag || before.content !== after.content,
  };
}
