import { type ListedNote, type Note, TAGS } from "../../core/ports/vault.ts";
import { getById, listAll, listPages } from "./listing.ts";
import { followedTag, type NoteCache, type Sighting, versionOf } from "./note-cache.ts";
import type { Wire } from "./wire.ts";

/** The newest messages, which every poll reads, so that one of them that is mended is noticed soon. */
const NEWEST = 50;
const RECORDED_AT_ONCE = 200;
/** A larger note might not fit in an answer, and would then fail every poll. It is far past what Tandem takes. */
const MAX_NOTE_BYTES = 10 * 2 ** 20;
/** A vault tells its time to the second. */
const CLOCK_SLACK_MS = 2000;

/** The messages that were in a vault before it was added: all that are older than `before`, and these. */
export interface History {
  before: string;
  ids: string[];
}

export interface Poll {
  history: History;
  /** Messages and thread notes that are older than this are known. Absent: look at all since the vault was added. */
  since?: string;
  /** A note that a webhook has named. */
  hint?: string;
}

/** Draws the line by the vault's own clock, so that a clock that differs from ours neither loses nor adds a message. */
export async function findHistory(wire: Wire): Promise<History> {
  const ids: string[] = [];
  let before: string | undefined;
  for await (const page of listPages(wire, [TAGS.inbound], { sort: "desc" }, NEWEST)) {
    const line = before ?? new Date(wire.now() - CLOCK_SLACK_MS).toISOString();
    before = line;
    ids.push(...page.filter(({ createdAt }) => createdAt >= line).map(({ id }) => id));
    if (page.some(({ createdAt }) => createdAt < line)) break;
  }
  return { before: before ?? new Date().toISOString(), ids };
}

/** Finds what has changed in a vault by query, and puts it into the feed. It needs no trigger and no cursor. */
export async function poll(wire: Wire, cache: NoteCache, { history, since, hint }: Poll): Promise<void> {
  const known = new Map((await cache.known()).map((row) => [row.id, row]));
  // Messages are listed first and recorded last, so that none is taken in before the definition of its agent.
  const messages = await newestMessages(wire, since && since > history.before ? since : history.before);
  const others = [
    ...(await listAll(wire, [TAGS.definition, TAGS.job])),
    ...(await listAll(wire, [TAGS.thread], { "meta[updated_at][gte]": since })),
  ];
  const hinted =
    hint !== undefined && ![...messages, ...others].some(({ id }) => id === hint) && (await getById(wire, hint));
  const found = new Map([...others, ...messages, ...(hinted ? [hinted] : [])].map((note) => [note.id, note]));

  const isHistory = ({ id, createdAt }: ListedNote | Note) => createdAt < history.before || history.ids.includes(id);
  const sightings: Sighting[] = [];
  const sight = (id: string, note: Sighting["note"]) => {
    if (note && followedTag(note) === TAGS.inbound && isHistory(note) && !known.get(id)?.tag) return;
    sightings.push({ id, note, known: known.get(id)?.version });
  };

  // A list can skip a note while others are deleted, so only a read of the note itself shows that it is gone.
  const listedWhole: unknown[] = [TAGS.definition, TAGS.job, ...(since ? [] : [TAGS.thread])];
  for (const { id, tag } of known.values()) {
    if (listedWhole.includes(tag) && !found.has(id)) sight(id, await getById(wire, id));
  }
  for (const note of [...found.values()].sort(definitionsFirst)) {
    const [tag, old] = [followedTag(note), known.get(note.id)];
    if (old?.version === versionOf(note) || !(tag || old?.tag)) continue;
    if ("byteSize" in note && note.byteSize > MAX_NOTE_BYTES) continue;
    const isMessage = (tag ?? old?.tag) === TAGS.inbound;
    sight(note.id, isMessage ? note : await getById(wire, note.id));
  }
  while (sightings.length > 0) await cache.saw(sightings.splice(0, RECORDED_AT_ONCE));
}

/** Oldest first, back to `since` at least. */
async function newestMessages(wire: Wire, since: string): Promise<ListedNote[]> {
  const messages: ListedNote[] = [];
  for await (const page of listPages(wire, [TAGS.inbound], { sort: "desc" }, NEWEST)) {
    messages.push(...page);
    if (page.some(({ createdAt }) => createdAt < since)) break;
  }
  // The ids that a vault makes up rise with time, which settles the order within a millisecond.
  return messages.sort((one, other) => one.createdAt.localeCompare(other.createdAt) || one.id.localeCompare(other.id));
}

function definitionsFirst(one: Pick<Note, "tags">, other: Pick<Note, "tags">): number {
  return Number(other.tags.includes(TAGS.definition)) - Number(one.tags.includes(TAGS.definition));
}
