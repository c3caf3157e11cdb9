import { useSearch } from "@tanstack/react-router";
import type { Note } from "../../../../src/core/ports/vault.ts";
import type { Answer } from "../../api/client.ts";
import { useApi } from "../../api/hooks.ts";

export const NOTES = "/vault/{vault}/api/notes";
export const NOTE = "/vault/{vault}/api/notes/{ref}";
export const LINKS = "/vault/{vault}/api/links/{ref}";
export const RESTORE = "/vault/{vault}/api/notes/{ref}/restore";
export const VERSIONS = "/vault/{vault}/api/notes/{ref}/versions";

export type ShownNote = Answer<"GET", typeof NOTE>;
export type WrittenNote = Answer<"PATCH", typeof NOTE>;
export type NoteLinks = Answer<"GET", typeof LINKS>;

export const EMBEDDED = "default";

/** A folder is often open in an editor beside the app. */
const FOLDER_REFRESH_MS = 1500;

/** What an address of the app says of a vault. */
export const inVault = (vault: string) => ({ vault: vault === EMBEDDED ? undefined : vault });

/** The vault that the address names, and the others that the reader has. */
export function useVault() {
  const { vault = EMBEDDED } = useSearch({ strict: false });
  const all = useApi("/api/me/vaults", { staleTime: 10_000 }).data?.vaults ?? [];
  const { canWrite = vault === EMBEDDED, isFolder = false } = all.find((one) => one.vault === vault) ?? {};
  const refetchInterval = isFolder ? FOLDER_REFRESH_MS : undefined;
  return { vault, canWrite, isFolder, refetchInterval, here: inVault(vault), names: all.map((one) => one.vault) };
}

/** The last part of a note's path, or else its first words. */
export function titleOf({ path }: Pick<Note, "path">, text = ""): string {
  const opening = text
    .slice(0, 200)
    .replace(/^[\s#]+/, "")
    .split("\n")[0]
    ?.slice(0, 60);
  return path?.split("/").at(-1) || opening || "Untitled";
}

/** The marks of Markdown that would clutter a preview. */
const MARKS = /(?<=^|\s)(?:#+|[-*] \[[ x]\])\s|\*\*|`|!?\[\[(?:[^[\]|]*\|)?|\]\]|\|(?: ?:?-+:? ?\|)*/g;

export const plainPreview = (text: string) => text.replace(/!?\[([^[\]]*)\]\([^()]*\)/g, "$1").replace(MARKS, "");
