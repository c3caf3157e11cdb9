import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { mkdir, open, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { formatConfig, layoutSettings, type Setting } from "./config.ts";
import { asLines } from "./history.ts";
import { type Git, inRepository } from "./host-git.ts";

// A store is a git folder of Tandem's own. No agent writes its configuration, so git on the host may run in it.

/** Fewer objects than this are stored loose, as `git fetch` does. */
const UNPACK_LIMIT = 100;

/** A file as a tree has it. */
export interface Entry {
  mode: string;
  id: string;
}

/** A path's change from one entry to another. An absent one is the file's absence. */
export interface Edit {
  path: string;
  from?: Entry;
  to?: Entry;
}

export const isSameEntry = (one?: Entry, other?: Entry) => one?.id === other?.id && one?.mode === other?.mode;

export async function createStore(path: string, { isSha256 = false, files = {} as Record<string, string> }) {
  const settings: Setting[] = [
    ...layoutSettings({ isSha256 }),
    ["core.compression", "1"],
    // Git shows a larger file as binary, and never holds all of it in memory.
    ["core.bigFileThreshold", "2m"],
  ];
  for (const name of ["refs", "objects/pack", "info"]) await mkdir(join(path, name), { recursive: true, mode: 0o700 });
  const all = { config: formatConfig(settings), ...files, HEAD: files.HEAD ?? "ref: refs/heads/none\n" };
  for (const [name, text] of Object.entries(all)) await writeFile(join(path, name), text);
}

/** Has git read objects from another folder too. Quoted, since a colon would separate two folders. */
export const borrowing = (objects: string) => ({ GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(objects) });

/** Git for a store, which may borrow the owner's objects. */
export function inStore(git: Git, path: string, objects?: string): Git {
  return (args, options) =>
    inRepository(git, path)(args, { ...options, env: { ...(objects && borrowing(objects)), ...options?.env } });
}

/** The line of a .gitignore that names exactly this path. */
export const ignorePattern = (path: string) => `/${path.replace(/[*?[\\ ]/g, "\\$&")}`;

export const trimmed = async (output: Promise<string>) => (await output).trimEnd();
export const withNuls = (words: string[]) => words.map((word) => `${word}\0`).join("");
export const splitAtNuls = (output: string) => output.split("\0").slice(0, -1);

/** Stores a pack with git's strictest checks, and makes sure that all behind `tips` is there. */
export async function receivePack(git: Git, pack: string, tips: string[]): Promise<void> {
  await using file = await open(pack, constants.O_NOFOLLOW | constants.O_NONBLOCK);
  if (!(await file.stat()).isFile()) throw new Error("the agent's pack is not a file");
  const count = (await file.read(Buffer.alloc(12), 0, 12, 0)).buffer.readUInt32BE(8);
  const store = count < UNPACK_LIMIT ? ["unpack-objects", "--strict"] : ["index-pack", "--stdin", "--strict"];
  if (count > 0) await git(store, { input: file.createReadStream({ start: 0, autoClose: false }) });
  await git(["rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"], { input: asLines(tips) });
}

/** Reads git's raw diff format, made with `-z`. A renamed file has its `oldPath`. */
export function parseEdits(raw: string): (Edit & { oldPath?: string })[] {
  const words = splitAtNuls(raw).values();
  const next = () => words.next().value ?? "";
  const entry = (mode = "", id = "") => (/^0+$/.test(mode) ? undefined : { mode, id });
  return Array.from(words, (line) => {
    const [oldMode, mode, oldId, id, status] = line.slice(1).split(" ");
    const oldPath = status?.startsWith("R") ? next() : undefined;
    return { path: next(), oldPath, from: entry(oldMode, oldId), to: entry(mode, id) };
  });
}

export const editsBetween = async (git: Git, from: string, to: string): Promise<Edit[]> =>
  from === to ? [] : parseEdits(await git(["diff-tree", "-r", "-z", "--no-renames", from, to]));

/** The tree `base`, or an empty one, with these paths set or removed. `store` is the path of the one that `git` is for. */
export async function writeTree(git: Git, store: string, entries: [string, Entry | undefined][], base?: string) {
  const env = { GIT_INDEX_FILE: join(store, `index-${randomUUID()}`) };
  const lines = entries.flatMap(([path, entry]) =>
    entry ? `${entry.mode} ${entry.id}\t${path}` : base ? `0 ${"0".repeat(base.length)}\t${path}` : [],
  );
  try {
    if (base) await git(["read-tree", base], { env });
    await git(["update-index", "-z", "--index-info"], { env, input: withNuls(lines) });
    return await trimmed(git(["write-tree"], { env }));
  } finally {
    await rm(env.GIT_INDEX_FILE, { force: true });
  }
}

/** Folders whose contents a package manager or a compiler makes again. No snapshot has them, and they are nobody's work. */
export const INSTALLED = ["node_modules/", ".venv/", "__pycache__/"];
