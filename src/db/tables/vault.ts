import type { Generated } from "kysely";

/** JSON text. Free text is stored this way too, since PostgreSQL's text cannot hold a NUL. */
type Json = string;

export interface VaultTables {
  /** One row. Every write starts by updating it, so writers take turns and ticks commit in order. */
  vault_clock: { tick: number };
  notes: {
    /** The order of creation. */
    seq: Generated<number>;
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
  note_contents: { note_seq: number; content: Json };
  /** What a note can be looked up by: a row for each tag and each metadata field. */
  note_facets: { note_seq: number; name: string; value: string; number: number | null };
  deleted_notes: { id: string; tick: number; updated_at: string; writer: Json; foreign_marks: Json };
  declared_tags: { tag: string; declaration: Json };
  /** `audience` is who uploaded it. Once attached, a file is as visible as its notes. */
  stored_files: { path: string; audience: string; name: Json; mime_type: string; size: number };
  stored_chunks: { path: string; start: number; bytes: Uint8Array };
  attachments: { seq: Generated<number>; id: string; note_seq: number; path: string; mime_type: string };
}
