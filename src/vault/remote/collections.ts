import { type ListedNote, type Note, TAGS } from "../../core/ports/vault.ts";
import { nameKeys } from "../../db/search-names.ts";
import { type Candidate, type Collection, LISTED } from "../search/rank.ts";
import type { Search } from "../search/terms.ts";

/** Each takes a request of its own. */
const SCORED = 50;

type Item = Candidate & { note: ListedNote };

interface Remote {
  /** The notes that a plain search finds, and that pass the query's filters and limits. */
  find(search: string): Promise<ListedNote[]>;
  read(notes: ListedNote[]): Promise<Pick<Note, "id" | "content">[]>;
}

const isTandems = ({ tags }: ListedNote) => tags.includes(TAGS.message) || tags.includes(TAGS.thread);

/** What a remote vault's plain search finds for each word, for ranking: first people's own notes, and then Tandem's. */
export async function remoteCollections(remote: Remote, { terms, required }: Search): Promise<Collection<Item>[]> {
  const all = new Map<string, Item>();
  const holders = new Map<string, Set<string>>();
  for (const { text } of terms) {
    const notes = await remote.find(`${required} ${text}`);
    holders.set(text, new Set(notes.map(({ id }) => id)));
    for (const note of notes) all.set(note.id, { note, order: `${note.createdAt} ${note.id}`, bytes: note.byteSize });
  }

  function collection(items: Item[]): Collection<Item> {
    const keys = new Map(items.map((item) => [item, nameKeys({ ...item.note, content: "" })]));
    const list = async (test: (item: Item) => unknown) => items.filter(test).slice(0, LISTED);
    return {
      scored: SCORED,
      // The vault would have to be listed whole to count it.
      size: async () => Math.max(100, 2 * items.length),
      holding: (some) => list(({ note }) => some.every(({ text }) => holders.get(text)?.has(note.id))),
      named: (key, isPrefix) =>
        list((item) => keys.get(item)?.some((name) => (isPrefix ? name.startsWith(key) : name === key))),
      async read(chosen, whole) {
        const notes = await remote.read(Array.from(whole, ({ note }) => note));
        const texts = new Map(notes.map(({ id, content }) => [id, content]));
        return new Map(
          chosen.flatMap((item) => {
            const content = whole.has(item) ? texts.get(item.note.id) : item.note.preview;
            return content === undefined ? [] : [[item, { ...item.note, content }] as const];
          }),
        );
      },
    };
  }

  const items = [...all.values()];
  return [items.filter(({ note }) => !isTandems(note)), items.filter(({ note }) => isTandems(note))].map(collection);
}
