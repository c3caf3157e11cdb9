import type { Note } from "../../../../src/core/ports/vault.ts";

export const vault = "default";

export const NOTES = "/vault/{vault}/api/notes";
export const NOTE = "/vault/{vault}/api/notes/{ref}";

/** The last part of a note's path, or else its first words. */
export function titleOf({ path }: Pick<Note, "path">, text: string): string {
  const opening = text
    .slice(0, 200)
    .replace(/^[\s#]+/, "")
    .split("\n")[0]
    ?.slice(0, 60);
  return path?.split("/").at(-1) || opening || "Untitled";
}
