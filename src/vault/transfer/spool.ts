import { randomUUID } from "node:crypto";
import { type FileHandle, open, rm } from "node:fs/promises";
import { join, posix } from "node:path";
import { entries } from "tar";
import { isDiskFull, messageOf, TandemError } from "../../core/errors.ts";
import { isHidden } from "../../core/ports/transfer.ts";
import { MAX, requireAtMost } from "../capacity.ts";
import { MANIFEST } from "./manifest.ts";

const MAX_ENTRIES = 1_000_000;
const MAX_BYTES = 50 * 2 ** 30;

const HIDDEN = "It is hidden, and an import takes no hidden files or folders.";
const EMPTY = "It is an empty folder, and the vault keeps a folder only for what is in it.";
const BESIDE_A_PERSONS_NOTES = {
  "tandem-files": "It holds a person's private folders, which are no part of a vault.",
  "tandem-history": "These are earlier versions and the trash, which an import does not bring back.",
};

export interface SpooledFile {
  size: number;
  modified: Date;
  /** Why it has no bytes to read. */
  refusal?: string;
  read(): Promise<Buffer>;
}

export type Spool = Awaited<ReturnType<typeof spool>>;

/**
 * Copies an archive's files into one nameless file in `folder`, so that they can be read in any order. No name from
 * the archive ever reaches the file system, and a crash leaves nothing behind.
 */
export async function spool(archive: AsyncIterable<Uint8Array>, folder: string) {
  await using owned = new AsyncDisposableStack();
  const path = join(folder, `import-${randomUUID()}`);
  const handle = owned.use(await open(path, "wx+", 0o600));
  await rm(path);
  const copied = await copy(archive, handle).catch((error) => {
    if (error instanceof TandemError || isDiskFull(error)) throw error;
    throw new TandemError(
      "invalid_request",
      `This is no tar archive, or it is cut off (${messageOf(error)}). Nothing was imported. Give the folder, or a whole .tar or .tar.gz of it.`,
    );
  });
  const resources = owned.move();
  return { ...withoutWrapper(copied), [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

async function copy(archive: AsyncIterable<Uint8Array>, handle: FileHandle) {
  const files = new Map<string, SpooledFile>();
  /** What is passed over, and why. */
  const skipped = new Map<string, string>();
  const [folders, parents] = [new Set<string>(), new Set<string>()];
  let end = 0;
  for await (const entry of entries(archive, { strict: true })) {
    const name = tidy(entry.path);
    const count = files.size + skipped.size + folders.size;
    requireAtMost(MAX_ENTRIES, count + 1, "files in an import", "Import it in parts.");
    parents.add(posix.dirname(name));
    if (isHidden(name)) {
      const names = name.split("/");
      skipped.set(names.slice(0, names.findIndex(isHidden) + 1).join("/"), HIDDEN);
      continue;
    }
    if (entry.type === "Directory") {
      folders.add(name);
      continue;
    }
    const { size, mtime: modified = new Date() } = entry;
    const start = end;
    const read = async () => (await handle.read(Buffer.allocUnsafe(size), 0, size, start)).buffer;
    const twin = entry.type === "Link" ? files.get(tidy(entry.linkpath ?? "")) : undefined;
    const refusal = refusalOf(name, twin ? "File" : entry.type, size);
    files.set(name, (!refusal && twin) || { size, modified, refusal, read });
    if (refusal) continue;
    end += size;
    requireAtMost(MAX_BYTES, end, "bytes in an import", "Import it in parts.");
    await handle.writeFile(size > 2 ** 20 ? entry.body : await entry.bytes());
  }
  for (const folder of folders.difference(parents)) if (folder && folder !== ".") skipped.set(folder, EMPTY);
  return { files, skipped };
}

const tidy = (path: string) => path.replace(/(?<=^|\/)(\.\/)+|(?<=\/)\/+|(?<!^)\/$/g, "");

function refusalOf(name: string, type: string, size: number): string | undefined {
  if (/^\/|(^|\/)\.\.(\/|$)/.test(name)) return "Its path leads out of the folder.";
  if (name.includes("\0") || Buffer.byteLength(posix.basename(name)) > 800) return "No file can have its name.";
  if (type === "FIFO" && name.includes("\ufffd")) return "Its name is not UTF-8. Rename it.";
  if (!/^(Old|Contiguous)?File$/.test(type))
    return "It is a link or a device, and no plain file. Put a copy in its place.";
  if (size > MAX.fileBytes) return `It is over ${MAX.fileBytes / 2 ** 20} MiB, the most that a vault takes.`;
  return undefined;
}

/** A downloaded export has its files in one folder, which is no part of their paths. A person's has others beside it. */
function withoutWrapper({ files, skipped }: Awaited<ReturnType<typeof copy>>) {
  const tops = new Set(files.keys().map((name) => name.split("/")[0]));
  const beside = Object.entries(BESIDE_A_PERSONS_NOTES).filter(([top]) => tops.has("tandem-vault") && tops.delete(top));
  const wrapper = `${[...tops][0]}/`;
  if (tops.size > 1 || !files.has(wrapper + MANIFEST)) return { files, skipped };
  const unwrap = <Value>(all: Map<string, Value>) =>
    new Map(
      all.entries().flatMap(([name, value]) => (name.startsWith(wrapper) ? [[name.slice(wrapper.length), value]] : [])),
    );
  const inner = { files: unwrap(files), skipped: unwrap(skipped) };
  for (const [top, reason] of beside) inner.skipped.set(top, reason);
  return inner;
}
