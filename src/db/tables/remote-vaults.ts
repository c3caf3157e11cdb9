interface RemoteVaults {
  /** Its name in Tandem. */
  name: string;
  /** The server, without `/vault/…`, and the vault's name there. */
  url: string;
  remote_name: string;
  /** 1 if its definition notes become agents. A vault that only a channel has named carries messages alone. */
  defines: number;
  /** Which of its messages were there before it was added. */
  history_json: string;
  /** The parents of its tags, where the vault is too old to keep them. */
  parents_json: string;
  /** How the last catch-up went. */
  health_json: string;
  /** When one of its triggers first got through. */
  heard_at: string | null;
}

/** A note that Tandem follows, as it was last seen. Its marks outlive the note and the vault, as the owner's grants do. */
interface RemoteNotes {
  vault: string;
  id: string;
  /** The tag that it is followed for. Null once it has lost that tag, or is gone. */
  tag: string | null;
  /** Of a thread note. */
  path: string | null;
  /** Differs whenever the note does. */
  version: string;
  /** Null for a note that is gone, and for a message, whose text is kept with its thread alone. */
  note_json: string | null;
  provenance_json: string;
  /** Its place in the feed. */
  tick: number;
}

export interface RemoteVaultTables {
  remote_vaults: RemoteVaults;
  remote_notes: RemoteNotes;
}
