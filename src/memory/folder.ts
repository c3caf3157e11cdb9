import { hash } from "node:crypto";
import type { Stats } from "node:fs";
import { lstat, open, opendir, realpath, rmdir, unlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { hasCode, ignoring, TandemError } from "../core/errors.ts";
import { readAtMost } from "../core/files.ts";
import {
  MEMORY_FOLDER,
  MEMORY_INDEX,
  type MemoryActions,
  type MemoryFile,
  type MemoryText,
} from "../core/ports/memory.ts";
import { decodeText, quoted } from "../core/text.ts";
import { type HeldFolder, holdFolder, makeListable } from "../workspaces/sweep/held-folder.ts";

const MAX_FILE_BYTES = 256 * 1024;
const LISTED = { entries: 500, depth: 4 };
const ERASED = { entries: 20_000, depth: 32 };

/** A link, or anything else in a folder's place, counts as no folder. */
const NO_FOLDER = ["ENOENT", "ENOTDIR", "ELOOP"];

const versionOf = (text: string) => hash("sha256", text).slice(0, 16);

/**
 * The memory files in one home. The agent can write there at any moment, so each folder is held open while it is
 * used, no link is followed, and nothing but a small regular file is read.
 */
export function memoryIn(home: string): MemoryActions {
  // The agent cannot replace its home itself, and the state folder may lie behind a link of the owner's.
  const rootPath = async () => join((await realpath(home).catch(ignoring("ENOENT"))) ?? home, MEMORY_FOLDER);

  async function withFolderOf<Result>(name: string, use: (folder: HeldFolder) => Promise<Result>): Promise<Result> {
    if (name.includes("\0") || name.split("/").some((part) => ["", ".", ".."].includes(part)))
      throw new TandemError("invalid_request", `${quoted(name)} is not a memory file's name. Take one from the list.`);
    try {
      await using folder = await holdFolder(dirname(join(await rootPath(), name)));
      return await use(folder);
    } catch (error) {
      if (hasCode(error, ...NO_FOLDER, "ENAMETOOLONG"))
        throw new TandemError("not_found", `There is no memory file ${quoted(name)}. Take a name from the list.`);
      if (hasCode(error, "EACCES", "EISDIR", "EPERM", "ENXIO"))
        throw new TandemError("conflict", `${quoted(name)} is locked, or is no file. Erasing all memory removes it.`);
      throw error;
    }
  }

  /** The index repeats the gist of each file, so the file's line goes with it. */
  const dropFromIndex = (name: string) =>
    withFolderOf(MEMORY_INDEX, async (folder) => {
      const { text } = await readText(folder, MEMORY_INDEX);
      const rest = withoutLinesFor(text, name);
      if (rest !== text) await folder.write(MEMORY_INDEX, rest);
    }).catch(ignoring("not_found", "conflict", "invalid_request"));

  return {
    list: async () => listFiles(await rootPath()),

    read: ({ name }) => withFolderOf(name, (folder) => readText(folder, name)),

    edit: ({ name, text, version }) =>
      withFolderOf(name, async (folder) => {
        if (Buffer.byteLength(text) > MAX_FILE_BYTES)
          throw new TandemError("too_large", `A memory file may have ${MAX_FILE_BYTES / 1024} KB. Shorten the text.`);
        await requireVersion(folder, name, version);
        await folder.write(basename(name), text);
        return { text, version: versionOf(text) };
      }),

    async erase({ name, version }) {
      await withFolderOf(name, async (folder) => {
        if (version !== undefined) await requireVersion(folder, name, version);
        await folder.makeWritable();
        await unlink(folder.at(basename(name)));
      });
      await dropFromIndex(name);
      return null;
    },

    async eraseAll() {
      const root = await rootPath();
      if ((await lstat(root).catch(ignoring("ENOENT")))?.isDirectory()) await empty(root, { left: ERASED.entries });
      else await unlink(root).catch(ignoring("ENOENT"));
      return null;
    },
  };
}

/** An index without the list items whose only link is to this file. */
export function withoutLinesFor(index: string, name: string): string {
  const targets = [name, encodeURI(name.toWellFormed()), `<${name}>`].flatMap((to) => [`](${to})`, `](./${to})`]);
  const isPointer = (line: string) =>
    /^\s*[-*+] /.test(line) && line.split("](").length === 2 && targets.some((target) => line.includes(target));
  return index
    .split(/(?<=\n)/)
    .filter((line) => !isPointer(line))
    .join("");
}

function problemOf(stats: Stats): string | undefined {
  // A second name may be that of a file which the agent cannot read itself.
  if (stats.isSymbolicLink() || (stats.isFile() && stats.nlink > 1)) return "It is a link, which is not followed.";
  if (!stats.isFile()) return "It is not a regular file.";
  return stats.size > MAX_FILE_BYTES ? `It is over ${MAX_FILE_BYTES / 1024} KB.` : undefined;
}

async function readText(folder: HeldFolder, name: string): Promise<MemoryText> {
  const unreadable = (problem: string) =>
    new TandemError("conflict", `${quoted(name)} cannot be opened. ${problem} You can erase it.`);
  const path = folder.at(basename(name));
  const seen = problemOf(await lstat(path));
  if (seen) throw unreadable(seen);
  await using file = await open(path, folder.flags);
  const problem = problemOf(await file.stat());
  const bytes = !problem && (await readAtMost(file.createReadStream({ autoClose: false }), MAX_FILE_BYTES));
  if (!bytes) throw unreadable(problem ?? "It is growing.");
  const text = decodeText(bytes, quoted(name));
  return { text, version: versionOf(text) };
}

async function requireVersion(folder: HeldFolder, name: string, version: string): Promise<void> {
  if ((await readText(folder, name)).version === version) return;
  throw new TandemError("conflict", `${quoted(name)} has changed since you read it. Read it again first.`);
}

async function listFiles(root: string) {
  const files: MemoryFile[] = [];
  const warnings = new Set<string>();
  let left = LISTED.entries;

  async function add(folder: HeldFolder, parents: string[], name: string): Promise<void> {
    const stats = await lstat(folder.at(name)).catch(ignoring("ENOENT"));
    const path = [...parents, name];
    if (!stats) {
      if (name.includes("\uFFFD")) warnings.add("A file whose name is not UTF-8 is not listed.");
    } else if (!stats.isDirectory()) {
      const { size: bytes, mtime } = stats;
      files.push({ name: path.join("/"), bytes, updatedAt: mtime.toJSON() ?? "", problem: problemOf(stats) });
    } else if (path.length > LISTED.depth) {
      warnings.add(`Folders more than ${LISTED.depth} deep are not listed.`);
    } else {
      await visit(path);
    }
  }

  async function visit(parents: string[]): Promise<void> {
    try {
      await using folder = await holdFolder(join(root, ...parents));
      // However many files there are, the index is listed.
      if (parents.length === 0) await add(folder, parents, MEMORY_INDEX);
      for await (const { name } of await opendir(folder.at(""))) {
        if (parents.length === 0 && name === MEMORY_INDEX) continue;
        if (--left <= 0) return void warnings.add(`Only ${LISTED.entries} files and folders are listed.`);
        await add(folder, parents, name);
      }
    } catch (error) {
      if (hasCode(error, "EACCES", "ENAMETOOLONG")) warnings.add("A folder that cannot be opened is not listed.");
      else if (hasCode(error, "ENOTDIR", "ELOOP"))
        warnings.add("A link or a file stands in the place of a memory folder, and is not followed.");
      else if (!hasCode(error, "ENOENT")) throw error;
    }
  }

  await visit([]);
  return { files, warnings: [...warnings].map((warning) => `${warning} Erasing all memory clears that up.`) };
}

/** Removes all that is in a folder, the index first. `fs.rm` goes by path, so a swapped link could lead it elsewhere. */
async function empty(path: string, budget: { left: number }, depth = 0): Promise<void> {
  const unfinished = (fix: string) => new TandemError("conflict", `Only part of the memory was erased. ${fix}`);
  if (depth > ERASED.depth) throw unfinished("Its folders are nested too deep: ask the agent to remove them.");
  try {
    await makeListable(path);
    await using folder = await holdFolder(path);
    await folder.makeWritable();
    if (depth === 0) await unlink(folder.at(MEMORY_INDEX)).catch(ignoring("ENOENT", "EISDIR", "EPERM"));
    // Latin-1 carries every byte of a name that is not UTF-8.
    for await (const entry of await opendir(folder.at(""), { encoding: "latin1" })) {
      if (--budget.left < 0) throw unfinished("It has very many files: erase it again.");
      const name = Buffer.from(entry.name, "latin1");
      const held = Buffer.concat([Buffer.from(folder.at("")), name]);
      if (entry.isDirectory()) await empty(join(path, name.toString()), budget, depth + 1);
      await (entry.isDirectory() ? rmdir(held) : unlink(held)).catch(ignoring("ENOENT"));
    }
  } catch (error) {
    if (hasCode(error, "ENOTEMPTY", "EISDIR", "ENOTDIR", "ELOOP", "EACCES", "EPERM", "ENAMETOOLONG"))
      throw unfinished("The agent may be writing to it: stop its turn, and erase it again.");
    if (!hasCode(error, "ENOENT")) throw error;
  }
}
