import { foldName } from "../markdown/links.ts";

/** Leaves room, within the 255 bytes of most file systems, for a number and an extension. */
const MAX_NAME_BYTES = 200;
/** macOS allows 1024 bytes for a whole path, which includes the folder exported to. */
const MAX_FOLDERS_BYTES = 400;

/** What Windows refuses in a name, and what Obsidian cannot link to. */
const REFUSED = /[<>:"/\\|?*#^[\]\p{Cc}\p{Cs}\p{Cn}]/gu;
const DEVICE = /^(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³]|__MACOSX)(?=\.|$)/i;

/** Gives out paths that stay inside one folder, and that are valid and distinct on Linux, macOS and Windows. */
export function createNamer() {
  const taken = new Map<string, { path: string; isFolder: boolean }>();
  const lastNumber = new Map<string, number>();

  function claim(parent: string, name: string, extension: string, isFolder: boolean): string {
    const stem = parent + safeName(name);
    const first = foldName(stem + extension);
    for (let number = isFolder ? 1 : (lastNumber.get(first) ?? 1); ; number++) {
      const path = `${stem}${number > 1 ? ` ${number}` : ""}${extension}`;
      const holder = taken.get(foldName(path));
      if (holder?.isFolder && isFolder) return holder.path;
      if (holder) continue;
      taken.set(foldName(path), { path, isFolder });
      if (number > 1) lastNumber.set(first, number);
      return path;
    }
  }

  return function fileFor(folders: string[], name: string, extension: string): string {
    let parent = "";
    for (const folder of folders) {
      if (Buffer.byteLength(parent) < MAX_FOLDERS_BYTES) parent = `${claim(parent, folder, "", true)}/`;
    }
    return claim(parent, name, extension, false);
  };
}

function safeName(name: string): string {
  const plain = name.normalize("NFC").replace(REFUSED, "-");
  const { read } = new TextEncoder().encodeInto(plain, new Uint8Array(MAX_NAME_BYTES));
  // A leading dot hides a file, and Windows drops a trailing dot or space.
  const visible = plain.slice(0, read).replace(/^[.\s]|[.\s]$/g, "_");
  return visible.replace(DEVICE, "$1_") || "_";
}
