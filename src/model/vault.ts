import type { VaultAccess } from "./principal.ts";

export interface Note {
  id: string;
  content: string;
  path?: string;
  /** Without `#`. */
  tags: string[];
  metadata: Record<string, unknown>;
  createdAt: string;
  updatedAt: string;
}

export interface NoteDraft {
  content?: string;
  id?: string;
  path?: string;
  tags?: string[];
  metadata?: Record<string, unknown>;
}

export interface NotePatch {
  content?: string;
  path?: string;
  /** Merged into the note's. A `null` removes its key. */
  metadata?: Record<string, unknown>;
  tags?: { add?: string[]; remove?: string[] };
  if_updated_at?: string;
  force?: boolean;
  if_missing?: "create";
}

/** Who is writing. Only the owner's word widens an agent's reach, and an agent's messages count towards its caps. */
export type Writer = { kind: "owner" } | { kind: "other" } | { kind: "agent"; agent: string; messageId?: string };

/** The latest state of a note that was written or deleted. */
export interface NoteChange {
  id: string;
  /** Absent when the note was deleted. */
  note?: Note;
  /** Who wrote last. */
  writer: Writer;
  /** What someone other than the owner last set or removed: metadata keys, and whether the content. */
  foreign: { metadata: string[]; content: boolean };
  /** Pass to `changes` to go on after this one. */
  cursor: string;
}

/** A store of notes. `ref` is a note's id or its path. */
export interface Vault {
  readonly name: string;
  get(ref: string): Promise<Note | undefined>;
  /** Throws `path_conflict` when the path is taken, and `conflict` when the id is. */
  create(draft: NoteDraft, writer: Writer): Promise<Note>;
  update(ref: string, patch: NotePatch, writer: Writer): Promise<Note>;
  /** The id of the note that was removed, if there was one. */
  remove(ref: string): Promise<string | undefined>;
  /** Merges Tandem's own remarks into a note's metadata. That is no change: `updatedAt` and `changes` stay as they are. */
  annotate(id: string, metadata: Record<string, unknown>): Promise<void>;
  /** Stores a file and attaches it to a note. */
  attachFile(ref: string, file: { name: string; mimeType: string; bytes: Uint8Array }): Promise<void>;
  /** The files attached to a note, each read on demand. */
  files(ref: string): Promise<{ name: string; mimeType: string; size: number; read(): Promise<Uint8Array> }[]>;
  /** Notes written or deleted after `cursor`, oldest change first, each note once. */
  changes(cursor: string | undefined, limit: number): Promise<NoteChange[]>;
  /** Calls `listener` after each committed change. It is a hint to ask for `changes`. Returns the way to stop. */
  watch(listener: () => void): () => void;
}

/** How much of a vault a caller may use. */
export interface VaultLimits {
  access: VaultAccess;
  /** Only notes that carry one of these tags, or a descendant of one. */
  tags?: string[];
  /** Set for an agent. Without `admin` it cannot write, tag or untag `#agent/*` notes, and reads only its own. */
  agent?: { name: string; definitionId: string };
}
