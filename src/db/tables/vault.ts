import type { Generated } from "kysely";

/** JSON text. Free text is stored this way too, since PostgreSQL's text cannot hold a NUL. */
type Json = string;

interface Logged {
  seq: Generated<number>;
  vault: string;
  audience: string;
  at: string;
  writer: Json;
  /** The message in whose turn an agent did it. */
  message_id: string | null;
}

export interface VaultTables {
  /** One row. Every write starts by updating it, so writers take turns and ticks commit in order. */
  vault_clock: { tick: number };
  notes: {
    /** The order of creation. */
    seq: Generated<number>;
    /** The embedded vault, or a folder that these tables index. */
    vault: string;
    id: string;
    path: string | null;
    /** The order of change. */
    tick: number;
    created_at: string;
    updated_at: string;
    content_bytes: number;
    metadata_bytes: number;
    preview: Json;
    tags: Json;
    writer: Json;
    foreign_marks: Json;
    /** The key of the definition of the agent that created it. No write changes it. */
    creator: string | null;
    audience: string;
    metadata: Json;
  };
  /** Apart from `notes`, so that listing or tagging a large note does not touch its text. */
  note_contents: {
    note_seq: number;
    content: Json;
    /** For a note that came from a file: how that file was written. */
    source: Json | null;
  };
  /** What a note can be looked up by: a row for each tag, each metadata field and each word of its names. */
  note_facets: { note_seq: number; name: string; value: string; number: number | null };
  /** The long notes that are not wholly in the search index yet. Each write of one lists it anew. */
  unindexed_notes: { id: Generated<number>; note_seq: number; slices_done: number };
  deleted_notes: { vault: string; id: string; tick: number; updated_at: string; writer: Json; foreign_marks: Json };
  declared_tags: { vault: string; tag: string; declaration: Json };
  stored_files: {
    path: string;
    vault: string;
    /** Who uploaded it. Once attached, a file is as visible as its notes. */
    audience: string;
    name: Json;
    mime_type: string;
    size: number;
    /** Where it lies among the notes, if it came from a folder, and its name there as `foldName` gives it. */
    place: string | null;
    place_key: string | null;
    /** Set while it is in the trash, with a deleted note or by itself. */
    trashed_at: string | null;
    /** Of its blob. Null for a file that lies in a folder. */
    digest: string | null;
    /** Set from its upload until it is first attached. */
    unused_since: string | null;
  };
  attachments: { seq: Generated<number>; id: string; note_seq: number; path: string; mime_type: string };
  /** Each write of a note, with what the note was before it. */
  note_edits: Logged & {
    note_id: string;
    action: "create" | "change" | "delete";
    /** The number of the version that it replaced, counting from 1, and that version's path. */
    version: number;
    path: string | null;
    before_json: Json | null;
    /** That version's content, as a `Splice` of the next one's. After a deletion, the next is empty. */
    content_json: Json | null;
  };
  deleted_tags: Logged & { tag: string; before_json: Json };
  /** The stored files that are in the trash by themselves. */
  deleted_files: Omit<Logged, "seq" | "message_id"> & {
    path: string;
    /** The note that it was taken off. */
    note_id: string | null;
    /** The path that these bytes had: in a remote vault, or before an import replaced them. */
    copy_of: string | null;
  };
  folder_vaults: {
    name: string;
    folder: string;
    /** The name of the node that has the folder. Empty on one machine. */
    node: string;
    /** 1 if its definition notes become agents. */
    defines: number;
    /** The file system that the folder was on when it was last read whole. Null until it has been. */
    device: string | null;
  };
  /** Each file of a folder, as it was when last read. */
  folder_files: {
    vault: string;
    file: string;
    /** The id of its note, or the path of its stored file. Null for a note that has never been readable. */
    ref: string | null;
    stamp: string;
    /** Of a note's bytes. */
    digest: string | null;
    /** Why it cannot be read as a note now. */
    problem: string | null;
    /** What Tandem has noted on the note in the index alone. */
    remarks_json: string | null;
  };
}
