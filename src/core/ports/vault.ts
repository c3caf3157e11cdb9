import { z } from "zod";
import { type Audiences, FIRST_OWNER } from "../audience.ts";
import type { SharedTag } from "../person.ts";
import type { VaultAccess } from "../principal.ts";

export const Note = z.object({
  id: z.string(),
  content: z.string(),
  path: z.string().optional(),
  tags: z.array(z.string()).describe("Without #."),
  metadata: z.record(z.string(), z.unknown()),
  createdAt: z.string(),
  updatedAt: z.string(),
});
export type Note = z.infer<typeof Note>;

/** A note without its text. It has `audience` where a vault says whose it is. */
export type NoteHead = Omit<Note, "content"> & { audience?: string };

export interface NoteDraft {
  content?: string;
  id?: string;
  path?: string;
  tags?: string[];
  metadata?: Record<string, unknown>;
  /** What to do when a note has this id or, failing that, this path. Absent: refuse. */
  if_exists?: "ignore" | "update" | "replace";
  /** With `if_exists`: the note must exist, and be of this time. */
  if_updated_at?: string;
}

export interface NotePatch {
  content?: string;
  append?: string;
  prepend?: string;
  /** `old_text` must occur exactly once. */
  content_edit?: { old_text: string; new_text: string };
  path?: string;
  /** Merged into the note's. A `null` removes its key. */
  metadata?: Record<string, unknown>;
  tags?: { add?: string[]; remove?: string[] };
  /** Changing a note takes this or `force`. It holds beside `force` too. */
  if_updated_at?: string;
  force?: boolean;
  /** The new note's path is `path`, or else the ref. */
  if_missing?: "create";
}

export type Scalar = string | number | boolean;

/** A test of one metadata field, or of `created_at` or `updated_at`. `5` and `"5"` are equal. */
export type FieldFilter = Partial<
  Record<"eq" | "ne" | "gt" | "gte" | "lt" | "lte", Scalar> & Record<"in" | "not_in", Scalar[]> & { exists: boolean }
>;

export interface NoteQuery {
  /** A tag also stands for the tags that declare it among their `parent_names`, at any depth. */
  tag?: string[];
  /** Default `any`. */
  tag_match?: "any" | "all";
  exclude_tag?: string[];
  path?: string;
  path_prefix?: string;
  /** Words and "quoted phrases" that must all occur in the path or content. In a ranked search, any word will do. */
  search?: string;
  /** In a ranked search, the last word also matches the start of a word. */
  prefix?: boolean;
  metadata?: Record<string, Scalar | FieldFilter>;
  include_content?: boolean;
  /** `asc`, the default, and `desc` go by creation. `updated` is the latest change first. `relevance` ranks a `search`. */
  sort?: "asc" | "desc" | "updated" | "relevance";
  limit?: number;
  offset?: number;
  /** Walks in the order of last change instead. Empty to begin. */
  cursor?: string;
  /** Ends the page before its contents and metadata pass this, though never before its first note. */
  maxBytes?: number;
}

/** A note in a list. It has `content` only when that was asked for. */
export type ListedNote = Omit<Note, "content"> & {
  content?: string;
  byteSize: number;
  preview: string;
  /** In a ranked search: the part of the note that matches best, as plain text. */
  passage?: string;
  /** The start and end of each matched word in `passage`, in UTF-16 code units. The end is exclusive. */
  matches?: [number, number][];
};

export interface NotePage {
  notes: ListedNote[];
  /** Set whenever the query has a cursor. An empty page means that there is no more for now. */
  nextCursor?: string;
  /** Set when `maxBytes` has cut a page that has no cursor. */
  nextOffset?: number;
}

export interface TagDeclaration {
  tag: string;
  description?: string;
  /** Describes the metadata of such notes to whoever writes them. Nothing is enforced. */
  fields?: Record<string, unknown>;
  parent_names?: string[];
}

/** `path` is the stored file's. */
export const Attachment = z.object({ id: z.string(), path: z.string(), mimeType: z.string() });
export type Attachment = z.infer<typeof Attachment>;

export interface NewFile {
  /** Whose it is until it is attached to a note. Default: the owner's. */
  audience?: string;
  name: string;
  mimeType: string;
  bytes: Uint8Array;
}

export interface StoredFile {
  path: string;
  name: string;
  mimeType: string;
  size: number;
  /** Where it lies among the notes, if it came from a folder. */
  place?: string;
  /** Who uploaded it, in a vault that knows. */
  audience?: string;
  /** The notes that it is attached to. */
  noteIds: string[];
  chunks(): AsyncIterable<Uint8Array>;
}

/** The part of a vault that an operation covers. Tags here are literal: their descendants are already listed. */
export interface VaultView {
  /** Only these audiences' notes, and those of the owner that carry one of `sharedTags`. The embedded vault alone knows that. */
  audiences?: Audiences;
  sharedTags?: string[];
  /** Only notes that carry one of these. */
  tags?: string[];
  /** Only notes that the agent with this definition created. The embedded vault alone knows that. */
  creator?: string;
  /** Leaves out notes that carry an `#agent/*` tag or one of these `tags`, apart from those of the agent `except`. */
  reserved?: { tags: string[]; except?: VaultLimits["agent"] };
}

/** Who is writing. Only the owner's word widens an agent's reach, and an agent's messages count towards its caps. */
export type Writer = {
  /** Whose a note is that this write creates. Default: the owner's. */
  audience?: string;
  /** The id of the person who writes, if a person's sign-in or token does. */
  person?: string;
  /** Set for an edit that was made to a folder's file by another program. */
  isOutside?: boolean;
  /** Set when an owner brings back what someone else wrote. The history names the owner, and nothing is approved. */
  isRestoredByOwner?: boolean;
  /** The message whose turn this write takes back. */
  undoes?: string;
} & (
  | { kind: "owner" }
  | { kind: "other" }
  | {
      kind: "agent";
      agent: string;
      messageId?: string;
      /** Its definition's key, if a note that it creates is to be its own. */
      creator?: string;
    }
);

export const writingFor = (audience: string, writer: Writer): Writer =>
  audience === FIRST_OWNER ? writer : { ...writer, audience };

/** The changes between two cursors. */
export interface ChangeRange {
  after: string;
  upTo: string;
}

/** The latest state of a note that was written or deleted. */
export interface NoteChange {
  id: string;
  /** Absent when the note was deleted. */
  note?: Note;
  /** Whose the note is, in a vault that knows. */
  audience?: string;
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
  /** Whether another server has it. Such a vault knows neither creators nor audiences. */
  readonly isRemote?: boolean;
  get(ref: string, view?: Pick<VaultView, "creator" | "audiences" | "sharedTags">): Promise<Note | undefined>;
  /** Throws `path_conflict` when the path is taken, and `conflict` when the id is. */
  create(draft: NoteDraft, writer: Writer): Promise<Note>;
  /** Creates all of them or none. An error has the `item_index` of its draft. */
  createMany(drafts: NoteDraft[], writer: Writer): Promise<Note[]>;
  update(ref: string, patch: NotePatch, writer: Writer): Promise<Note>;
  /** The id of the note that was removed, if there was one. The writer is `other` unless given. `forGood` drops its history too. */
  remove(
    ref: string,
    options?: { writer?: Writer; if_updated_at?: string; forGood?: boolean },
  ): Promise<string | undefined>;
  query(query: NoteQuery, view?: VaultView): Promise<NotePage>;
  /** How many notes there are, and how many carry each tag literally. */
  count(view?: VaultView): Promise<{ notes: number; tags: Map<string, number> }>;
  declaredTags(): Promise<TagDeclaration[]>;
  /** Merges into what is declared: `fields` by key, `parent_names` as a whole. */
  declareTag(declaration: TagDeclaration): Promise<TagDeclaration>;
  /** Drops a tag's declaration and takes it off the notes. Answers how many those were, or throws `not_found`. */
  removeTag(tag: string, writer: Writer, view?: VaultView): Promise<number>;
  /** Renames a tag, or merges it into one that exists. Answers how many notes carried it. */
  renameTag(tag: string, newName: string, writer: Writer, view?: VaultView): Promise<number>;
  /** Merges Tandem's own remarks into a note's metadata. That is no change: `updatedAt` and `changes` stay as they are. */
  annotate(id: string, metadata: Record<string, unknown>): Promise<void>;
  /** Stores a file and attaches it to a note. */
  attachFile(ref: string, file: NewFile): Promise<void>;
  /** The files attached to a note, each read on demand. */
  files(ref: string): Promise<{ name: string; mimeType: string; size: number; read(): Promise<Uint8Array> }[]>;
  /** Stores a file under a new path that nobody can guess. It goes with the last note that it is attached to. */
  storeFile(file: NewFile): Promise<{ path: string; size: number; mimeType: string }>;
  storedFile(path: string): Promise<StoredFile | undefined>;
  /** Attaches a stored file to a note, once. That is no change of the note. */
  attach(ref: string, file: { path: string; mimeType?: string }): Promise<Attachment>;
  attachments(ref: string): Promise<Attachment[]>;
  /** Takes a stored file off a note. An upload that no other note has goes to the trash. */
  detach(ref: string, path: string, writer?: Writer): Promise<void>;
  /** The notes whose path ends in the same name as one of these, in any letter case and with or without `.md`. */
  notesNamed(names: string[], view?: VaultView): Promise<NoteHead[]>;
  /** The notes that may link to something with one of these names. Their texts have to be checked. */
  notesLinkingTo(names: string[], view?: VaultView): Promise<NoteHead[]>;
  /** The file that a link in the note at `from` means, among those that have a place. */
  linkedFile(link: string, from: string): Promise<Omit<StoredFile, "chunks"> | undefined>;
  /** Notes written or deleted after `cursor`, oldest change first, each note once. Only an empty answer is the end. */
  changes(cursor: string | undefined, limit: number): Promise<NoteChange[]>;
  /**
   * Calls `listener` after each committed change. It is a hint to ask for `changes`, and may name some that hold only
   * what Tandem has written about its conversations. Returns the way to stop.
   */
  watch(listener: (mirrored?: ChangeRange) => void): () => void;
}

/** How much of a vault a caller may use. */
export interface VaultLimits {
  access: VaultAccess;
  /** Whose notes it sees. Those that it creates belong to its own audience, or else to the first owner. */
  audiences: Audiences;
  /** The owner's notes that it sees besides. */
  sharedTags?: SharedTag[];
  /** Only notes that carry one of these tags, or a descendant of one. */
  tags?: string[];
  /** Only notes that the agent with this definition created. */
  creator?: string;
  /** Keeps it from all `#agent/*` notes. */
  isConfined?: boolean;
  /** Set for an agent. Without `admin` it cannot write, tag or untag `#agent/*` notes, and reads only its own. */
  agent?: {
    name: string;
    definitionId: string;
    /** Notes of an earlier agent may still have this name on them, so for now it makes no note this one's. */
    isNameShared?: boolean;
  };
}

/** The key that an import puts on a job's note. The job does not run until the owner has confirmed it. */
export const AWAITS_OWNER = "awaitsOwner";

/** The tags that Tandem reads and writes. */
export const TAGS = {
  definition: "agent/definition",
  message: "agent/message",
  inbound: "agent/message/inbound",
  outbound: "agent/message/outbound",
  thread: "agent/thread",
  job: "agent/job",
} as const;

/** The keys of a message's or a job's metadata that say whom it is for. Either will do. */
export const ROUTING_KEYS = ["channel", "agent"];

/** The channels and agents that a note's metadata names. */
export const addresseesOf = (metadata: Record<string, unknown>) =>
  ROUTING_KEYS.flatMap((key) => textField(metadata, key) ?? []);

/** A metadata value as trimmed text. Numbers and booleans count as text, and blank counts as absent. */
export function textField(metadata: Record<string, unknown>, key: string): string | undefined {
  const value = metadata[key];
  const isScalar = typeof value === "string" || typeof value === "number" || typeof value === "boolean";
  return (isScalar && String(value).replaceAll("\0", "").trim()) || undefined;
}

/** Makes any text fit for one segment of a note's path. */
export function pathSegment(text: string): string {
  return text.replace(/[^A-Za-z0-9_-]/g, "-");
}

/** Marks a note that mirrors a message, with the note's own id, so that it is never taken for a new one. */
export const MIRRORS = "tandem_id";
