import { randomBytes } from "node:crypto";
import { constants } from "node:fs";
import { chmod, lchmod, open, readdir, realpath, rename } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { insideHeld, O_PATH } from "../../core/files.ts";
import { kindOf } from "../files.ts";

export const DISABLED = ".disabled";
const MAX_FILE_BYTES = 2 ** 20;
/** Leaves room for an ending within a file system's limit of 255 bytes. */
const MAX_NAME_LENGTH = 55;

export type HeldFolder = Awaited<ReturnType<typeof holdFolder>>;

/** Opens the folder at a real path, so that no link that a running agent makes can lead a change elsewhere. */
export async function holdFolder(path: string) {
  await using opened = new AsyncDisposableStack();
  const handle = opened.use(await open(path, constants.O_DIRECTORY | constants.O_NOFOLLOW));
  const held = insideHeld(handle, path);
  if ((await realpath(held.path)) !== path) throw Object.assign(new Error(`${path} has moved`), { code: "ENOENT" });
  const at = (name: string) => `${held.path}/${name}`;

  /** An agent can take away the right to change a folder. */
  async function makeWritable(): Promise<void> {
    const { mode } = await handle.stat();
    if ((mode & 0o700) !== 0o700) await handle.chmod(mode | 0o700);
  }

  async function write(name: string, content: string | Buffer): Promise<void> {
    await makeWritable();
    const temporary = at(`tandem-${randomBytes(6).toString("hex")}`);
    await using file = await open(temporary, constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL | held.flags);
    await file.writeFile(content);
    await rename(temporary, at(name));
  }

  const owned = opened.move();
  return {
    path,
    at,
    /** Those with which to open what is `at` a name. */
    flags: held.flags,
    makeWritable,
    write,
    list: () => readdir(held.path),
    has: (name: string) => kindOf(at(name)) !== "missing",

    /** A file's text, or undefined if it is not a small regular file. A file with a hard link is replaced by a copy, so that the link cannot change it later. */
    async read(name: string): Promise<string | undefined> {
      await using file = await open(at(name), held.flags).catch(() => undefined);
      const stats = await file?.stat();
      if (!file || !stats?.isFile() || stats.size > MAX_FILE_BYTES) return undefined;
      const bytes = await file.readFile();
      if (stats.nlink > 1) await write(name, bytes);
      return bytes.toString();
    },

    /** Gives an entry a name that no tool looks for, and returns its new path. Nothing is overwritten. */
    async disable(name: string | Buffer): Promise<string> {
      await makeWritable();
      const stem = [...name.toString()].slice(0, MAX_NAME_LENGTH).join("");
      const isTaken = kindOf(at(stem + DISABLED)) !== "missing";
      const renamed = `${stem}${isTaken ? `.${randomBytes(3).toString("hex")}` : ""}${DISABLED}`;
      await rename(Buffer.concat([Buffer.from(at("")), Buffer.from(name)]), at(renamed));
      return join(path, renamed);
    },

    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

export async function disable(path: string): Promise<string> {
  await using folder = await holdFolder(dirname(path));
  return await folder.disable(basename(path));
}

/** Lets its owner list a folder, which cannot be opened before that. */
export async function makeListable(path: string): Promise<void> {
  if (process.platform === "darwin") return lchmod(path, 0o700);
  await using handle = await open(path, O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW);
  const { path: held } = insideHeld(handle, path);
  if ((await realpath(held)) === path) await chmod(held, (await handle.stat()).mode | 0o400);
}
