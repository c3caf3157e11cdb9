import { notesFolderOf } from "../../../../src/core/audience.ts";
import type { Note } from "../../../../src/core/ports/vault.ts";
import type { Member } from "../../api/viewer.ts";

/**
 * Whether a note is the reader's own, or else what the owner lets them do with it. A note does not say whose it is,
 * so this goes by its folder and, if it has no path, by its tags.
 */
export function accessTo({ path, tags }: Pick<Note, "path" | "tags">, member?: Member): "own" | "read" | "write" {
  if (!member || path?.startsWith(notesFolderOf(member.person.id))) return "own";
  const shared = member.person.sharedTags.filter(({ tag }) =>
    tags.some((one) => one === tag || one.startsWith(`${tag}/`)),
  );
  if (!path && shared.length === 0) return "own";
  return shared.some(({ access }) => access === "write") ? "write" : "read";
}
