import { linkKey } from "../../core/link-spans.ts";
import type { Vault } from "../../core/ports/vault.ts";
import { MAX } from "../capacity.ts";
import { listAll } from "../remote/listing.ts";
import type { Wire } from "../remote/wire.ts";
import { writeTarget } from "./link-text.ts";

/** Tandem has no index of a remote vault. Names come from its list of notes, and links from its search of their text. */
export function remoteLinks(
  wire: Wire,
  query: Vault["query"],
): Pick<Vault, "notesNamed" | "notesLinkingTo" | "linkedFile"> {
  return {
    async notesNamed(names, view) {
      const keys = new Set(names.map(linkKey));
      return (await listAll(wire, view?.tags)).filter(({ path }) => path && keys.has(linkKey(path)));
    },

    async notesLinkingTo(names, view) {
      const titles = names.map((name) => name.replace(/^.*\/|\.md$/g, ""));
      const phrases = new Set(
        titles.flatMap((title) => [title, writeTarget(title, "bare") ?? title, encodeURI(title)]),
      );
      const pages = await Array.fromAsync(phrases, (phrase) =>
        query({ search: `"${phrase.replaceAll('"', " ")}"`.slice(0, MAX.searchLength), limit: MAX.pageNotes }, view),
      );
      return [...new Map(pages.flatMap(({ notes }) => notes.map((note) => [note.id, note]))).values()];
    },

    linkedFile: async () => undefined,
  };
}
