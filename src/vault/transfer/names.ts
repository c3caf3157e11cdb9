import { posix } from "node:path";
import { foldName } from "../../core/link-spans.ts";

/** Leaves room, within the 255 bytes of most file systems, for a number and an extension. */
const MAX_NAME_BYTES = 200;
/** macOS allows 1024 bytes for a whole path, which includes the folder exported to. */
const MAX_FOLDERS_BYTES = 400;

/** What Windows refuses in a name, and what Obsidian cannot link to. */
const REFUSED = /[<>:"/\\|?*#^[\]\p{Cc}\p{Cs}\p{Cn}]/gu;
const DEVICE = /^(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³]|__MACOSX)(?=\.|$)/i;

/**
 * Gives out paths that stay inside one folder. Those that it makes up are valid and distinct on Linux, macOS and
 * Windows. With `foldCase`, not even two that came from a folder differ only in case.
 */
export function createNamer({ foldCase = false } = {}) {
  const taken = new Map<string, { path: string; isFolder: boolean }>();
  const lastNumber = new Map<string, number>();
  const reserved = new Map<string, "folder" | "file" | "given">();
  const madeUp = new Set<string>();
  const keyOf = (path: string) => (foldCase ? foldName(path) : path);

  function claim(parent: string, name: string, extension: string, isFolder: boolean): string {
    const stem = parent + safeName(name);
    const first = foldName(stem + extension);
    for (let number = isFolder ? 1 : (lastNumber.get(first) ?? 1); ; number++) {
      const path = `${stem}${number > 1 ? ` ${number}` : ""}${extension}`;
      const holder = taken.get(foldName(path));
      if (holder?.isFolder && isFolder) return holder.path;
      if (holder) continue;
      taken.set(foldName(path), { path, isFolder });
      if (!isFolder) madeUp.add(foldName(path));
      if (number > 1) lastNumber.set(first, number);
      return path;
    }
  }

  function fileFor(folders: string[], name: string, extension: string): string {
    let parent = "";
    for (const folder of folders) {
      if (Buffer.byteLength(parent) < MAX_FOLDERS_BYTES) parent = `${claim(parent, folder, "", true)}/`;
    }
    return claim(parent, name, extension, false);
  }

  /** Keeps made-up names away from a path. Says whether a file can still have it. */
  function reserve(place: string): boolean {
    const names = place.split("/");
    const steps = names.map((_, at) => ({ path: names.slice(0, at + 1).join("/"), isFolder: at < names.length - 1 }));
    const isFree = steps.every(({ path, isFolder }) => {
      const kind = isFolder ? "folder" : "file";
      return !madeUp.has(foldName(path)) && (reserved.get(keyOf(path)) ?? kind) === kind;
    });
    if (!isFree || names.some((name) => /^\.{0,2}$/.test(name) || Buffer.byteLength(name) > 255)) return false;
    for (const step of steps) {
      reserved.set(keyOf(step.path), step.isFolder ? "folder" : "file");
      if (!step.isFolder || !taken.has(foldName(step.path))) taken.set(foldName(step.path), step);
    }
    return true;
  }

  /** The path that a file had in its folder, or one like it if that is taken. */
  function placeFor(place: string): string {
    if (!reserve(place)) return fileFor(place.split("/").slice(0, -1), ...splitExtension(posix.basename(place)));
    reserved.set(keyOf(place), "given");
    return place;
  }

  return { fileFor, reserve, placeFor };
}

export function splitExtension(name: string): [stem: string, extension: string] {
  const [extension = ""] = /\.\w{1,12}$/.exec(name) ?? [];
  return [name.slice(0, name.length - extension.length), extension];
}

function safeName(name: string): string {
  const plain = name.normalize("NFC").replace(REFUSED, "-");
  const { read } = new TextEncoder().encodeInto(plain, new Uint8Array(MAX_NAME_BYTES));
  // A leading dot hides a file, and Windows drops a trailing dot or space.
  const visible = plain.slice(0, read).replace(/^[.\s]|[.\s]$/g, "_");
  return visible.replace(DEVICE, "$1_") || "_";
}
