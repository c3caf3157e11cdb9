import { type NoteChange, TAGS, type Vault } from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import { remoteLinks } from "../links/remote.ts";
import { remoteFiles } from "./files.ts";
import { getById } from "./listing.ts";
import { createNoteCache, followedTag, type NoteCache, noteIn, provenanceIn } from "./note-cache.ts";
import { remoteNotes } from "./notes.ts";
import { type Poll, poll } from "./poll.ts";
import { remoteQueries } from "./query.ts";
import { remoteTags } from "./tags.ts";
import { createWire, type Wire, type WireDeps } from "./wire.ts";

/** A Parachute vault of any version. Its feed has the notes that Tandem follows, as far as it has written or seen them. */
export interface RemoteVault extends Vault {
  wire: Wire;
  cache: NoteCache;
  /** Puts what others have changed into the feed. */
  poll(scope: Poll): Promise<void>;
}

export function createRemoteVault({ db, ...connection }: WireDeps & { db: Db }): RemoteVault {
  const { name } = connection;
  const listeners = new Set<() => void>();
  const wire = createWire(connection);
  const cache = createNoteCache({
    db,
    vault: name,
    onChange() {
      for (const listener of listeners) listener();
    },
  });
  const notes = remoteNotes(wire, cache);
  const tags = remoteTags({ db, name, wire, update: notes.update });
  const queries = remoteQueries(wire, tags.declaredTags);

  /** The cache holds no message's text. If the note seems gone, a later poll is to judge that afresh. */
  async function readMessage(id: string) {
    const note = await getById(wire, id);
    if (note && followedTag(note) === TAGS.inbound) return note;
    await cache.forget(id);
    return undefined;
  }

  return {
    name,
    isRemote: true,
    wire,
    cache,
    ...notes,
    ...tags,
    ...queries,
    ...remoteLinks(wire, queries.query),
    ...remoteFiles(wire),
    poll: (scope) => poll(wire, cache, scope),

    async changes(cursor, limit) {
      const changes: NoteChange[] = [];
      for (const row of await cache.after(Number(cursor ?? 0), limit)) {
        try {
          const note = row.tag === TAGS.inbound ? await readMessage(row.id) : noteIn(row);
          changes.push({ id: row.id, note, ...provenanceIn(row), cursor: String(row.tick) });
        } catch (error) {
          // With a vault that often fails, a long page might never be read whole.
          if (changes.length === 0) throw error;
          break;
        }
      }
      return changes;
    },

    watch(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}
