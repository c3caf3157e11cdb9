import { posix } from "node:path";

/** A file, a folder or a link. */
export interface Entry {
  kind: "file" | "folder" | "link";
  /** A file's digest, or a link's target with one character for each byte. */
  content: string;
  mode: number;
  size: number;
  mtimeMs: number;
}

/** By path. Each path's parents are in it too. */
export type Tree<One extends Entry = Entry> = Map<string, One>;

export type Step =
  /** Copies the path from the database to this node, or the other way round. A removal is copied too. */
  | { action: "download" | "upload"; path: string }
  /** Both have changed it. The one that is not `kept` gets another name. */
  | { action: "conflict"; path: string; kept: "here" | "stored" };

export const hasSameContent = (one?: Entry, other?: Entry) =>
  one?.kind === other?.kind && one?.content === other?.content;

export const isSame = (one?: Entry, other?: Entry) => hasSameContent(one, other) && one?.mode === other?.mode;

export function* parentsOf(path: string): Generator<string> {
  for (let parent = posix.dirname(path); parent !== "."; parent = posix.dirname(parent)) yield parent;
}

/** The paths that differ from `base`. A folder in which something was added or changed counts too, so that it stays. */
function changesIn(tree: Tree, base: Tree): Set<string> {
  const changed = new Set(base.keys().filter((path) => !tree.has(path)));
  for (const [path, entry] of tree)
    if (!isSame(entry, base.get(path))) for (const one of [path, ...parentsOf(path)]) changed.add(one);
  return changed;
}

/**
 * What brings a node's folder and its stored copy into step, parents first. `base` is what both had when they last were.
 * A change outweighs a removal, and of two changes neither is lost: the later keeps the name, or after a restore the stored one.
 */
export function plan({ base, here, stored }: Record<"base" | "here" | "stored", Tree>, isRestored = false): Step[] {
  const [changedHere, changedThere] = [changesIn(here, base), changesIn(stored, base)];
  return [...changedHere.union(changedThere)].sort().flatMap((path): Step[] => {
    const [ours, theirs] = [here.get(path), stored.get(path)];
    if (isSame(ours, theirs)) return [];
    if (!changedHere.has(path) || (!ours && changedThere.has(path))) return [{ action: "download", path }];
    if (!changedThere.has(path) || !ours || !theirs) return [{ action: "upload", path }];
    // A folder keeps its name, since all that is in it goes by that.
    if (ours.kind === "folder") return [{ action: "conflict", path, kept: "here" }];
    const isStoredKept = theirs.kind === "folder" || isRestored || theirs.mtimeMs > ours.mtimeMs;
    return [{ action: "conflict", path, kept: isStoredKept ? "stored" : "here" }];
  });
}

/** The name for the version that makes way: `plan.md` becomes `plan.conflict-3f2a9c.md`. */
export function conflictPath(path: string, mark: string): string {
  const { dir, name, ext } = posix.parse(path);
  const short = (text: string, length: number) => [...text].slice(0, length).join("");
  // At four bytes a character, this stays within a file system's 255.
  return posix.join(dir, `${short(name, 45)}.conflict-${mark}${short(ext, 12)}`);
}
