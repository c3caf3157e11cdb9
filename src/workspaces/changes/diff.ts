import type { ChangedFile } from "../../core/ports/changes.ts";
import { asLines } from "../git/history.ts";
import type { Git } from "../git/host-git.ts";
import { type Entry, parseEdits, trimmed } from "../git/store.ts";

const MAX_FILES = 2000;
/** A list has the diffs of as many files as fit in these, and of none that alone is longer than the first. */
const LISTED = { linesOfOne: 3000, lines: 20_000, bytes: 8 * 2 ** 20 };
const KINDS: Record<string, ChangedFile["kind"]> = { "100755": "executable", "120000": "link", "160000": "submodule" };

type Compared = ChangedFile & { from?: Entry; to?: Entry };

export interface DiffOptions {
  /** Put before each path. */
  prefix?: string;
  /** Only this file, with its diff however long that is. */
  path?: string;
  withDiffs?: boolean;
}

/** The files in which two trees differ. `git` is for a store, where no attribute of an agent's can hide a change. */
export async function compareTrees(git: Git, [before, after]: [string, string], options: DiffOptions = {}) {
  const { prefix = "", path: only, withDiffs = true } = options;
  const diff = (format: string) => git(["diff-tree", "-r", "-z", "--find-renames", format, before, after]);
  const [raw, numbers] = await Promise.all([diff("--raw"), diff("--numstat")]);
  const counts = [...numbers.matchAll(/([\d-]+)\t([\d-]+)\t(?:\0[^\0]+\0)?[^\0]+\0/g)];
  const all = parseEdits(raw).map(({ path, oldPath, from, to }, at): Compared => {
    const [, added, removed] = counts[at] ?? [];
    return {
      ...{ path: prefix + path, oldPath: oldPath && prefix + oldPath, from, to },
      status: oldPath ? "renamed" : !from ? "added" : !to ? "deleted" : "modified",
      ...{ added: Number(added) || 0, removed: Number(removed) || 0, binary: added === "-" || undefined },
      ...{ kind: KINDS[to?.mode ?? ""], oldKind: KINDS[from?.mode ?? ""] },
    };
  });
  const wanted = all.filter(({ path }) => path === (only ?? path));
  const listed = wanted.slice(0, MAX_FILES);
  const texts = withDiffs ? listed.filter(isText) : [];
  const diffs = await diffsOf(git, only === undefined ? await fitting(git, texts) : texts);
  const files = listed.map(
    ({ from: _from, to: _to, ...file }): ChangedFile => ({ ...file, diff: diffs.get(file.path) }),
  );
  return { files, omitted: wanted.length - listed.length };
}

const isText = ({ binary, kind, oldKind, added, removed }: Compared) =>
  !binary && kind !== "submodule" && oldKind !== "submodule" && added + removed > 0;

async function fitting(git: Git, files: Compared[]): Promise<Compared[]> {
  if (files.length === 0) return [];
  const ids = files.flatMap(({ from, to }) => [from?.id ?? [], to?.id ?? []].flat());
  const sizes = (await git(["cat-file", "--batch-check=%(objectsize)"], { input: asLines(ids) })).split("\n");
  const sizeOf = new Map<string | undefined, number>(ids.map((id, at) => [id, Number(sizes[at])]));
  let { lines, bytes } = LISTED;
  return files.filter(({ added, removed, from, to }) => {
    const size = (sizeOf.get(from?.id) ?? 0) + (sizeOf.get(to?.id) ?? 0);
    if (added + removed > Math.min(lines, LISTED.linesOfOne) || size > bytes) return false;
    lines -= added + removed;
    bytes -= size;
    return true;
  });
}

/** The hunks of each file, by path. Git is given the files under numbers, since names are hard to read back from a patch. */
async function diffsOf(git: Git, files: Compared[]): Promise<Map<string, string>> {
  if (files.length === 0) return new Map();
  const numbered = (side: "from" | "to") => {
    const lines = files.flatMap((file, at) => (file[side] ? `100644 blob ${file[side].id}\t${at}` : []));
    return trimmed(git(["mktree"], { input: asLines(lines) }));
  };
  const patch = await git([
    "diff-tree",
    "-p",
    "--no-renames",
    ...(await Promise.all([numbered("from"), numbered("to")])),
  ]);
  const [, ...pieces] = `\n${patch}`.split(/(?<=\n)diff --git a\//);
  return new Map(
    pieces.map((piece) => [files[Number.parseInt(piece, 10)]?.path ?? "", piece.slice(piece.indexOf("\n@@") + 1)]),
  );
}
