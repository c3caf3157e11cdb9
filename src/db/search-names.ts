import { type Note, TAGS } from "../core/ports/vault.ts";
import { isUnspaced, stem, wordsIn } from "./search-words.ts";

/** The facet that lists what a note is called. It is apart from the full-text index, which plain search reads. */
export const NAME_FACET = "name";

/** How far into a note its first heading may be. */
const HEAD_LENGTH = 2000;
const NAME_LENGTH = 200;
const MAX_ALIASES = 20;
const MAX_KEYS = 200;

export type Named = Pick<Note, "content" | "path" | "tags" | "metadata">;

/** What a note is called. A message has no names: its path and tags say only where it was sent. */
export function noteNames({ content, path = "", tags, metadata }: Named) {
  if (tags.includes(TAGS.message)) return { titles: [], tags: [], folder: "" };
  const [beforeCode = ""] = content.slice(0, HEAD_LENGTH).split(/```|~~~/, 1);
  const heading = /^#{1,6}[ \t]+(.+)/m.exec(beforeCode)?.[1];
  const aliases = [metadata.aliases, metadata.alias].flat().slice(0, MAX_ALIASES);
  const nameStart = path.lastIndexOf("/") + 1;
  return {
    /** The file's name, which may be empty, and then the first heading and the aliases. */
    titles: [path.slice(nameStart), heading, ...aliases].flatMap((title) =>
      typeof title === "string" || typeof title === "number" ? String(title).slice(0, NAME_LENGTH) : [],
    ),
    tags,
    folder: path.slice(0, nameStart),
  };
}

/** The values of a note's `NAME_FACET`: each title whole, and each word of its titles and tags. */
export function nameKeys(note: Named): string[] {
  const { titles, tags } = noteNames(note);
  const words = [...titles, ...tags].flatMap((name) =>
    wordsIn(name).flatMap(({ text }, index, all) => {
      const next = all[index + 1]?.text;
      // The word as it is spelt is what the start of a word is compared with.
      return isUnspaced(text) ? [text, text + (next ?? "")] : [stem(text), text];
    }),
  );
  return [...new Set([...titles.filter(Boolean).map(titleKey), ...words])].slice(0, MAX_KEYS);
}

/** Equal for two titles that differ only in case, accents and punctuation. */
export function titleKey(title: string): string {
  const words = wordsIn(title.slice(0, NAME_LENGTH)).map(({ text }) => text);
  return `=${words.join(" ")}`;
}
