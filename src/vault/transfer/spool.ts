import { randomUUID } from "node:crypto";
import { type FileHandle, open, rm } from "node:fs/promises";
import { join } from "node:path";
import { entries } from "tar";
import { isDiskFull, messageOf, TandemError } from "../../core/errors.ts";
import { isHidden } from "../../core/ports/transfer.ts";
import { MAX, requireAtMost } from "../capacity.ts";
import { MANIFEST } from "./manifest.ts";

const MAX_ENTRIES = 1_000_000;
const MAX_BYTES = 50 * 2 ** 30;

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
  const files = await copy(archive, handle).catch((error) => {
    if (error instanceof TandemError || isDiskFull(error)) throw error;
    throw new TandemError(
      "invalid_request",
      `This is no tar archive, or it is cut off (${messageOf(error)}). Nothing was imported. Give the folder, or a whole .tar or .tar.gz of it.`,
    );
  });
  const resources = owned.move();
  return { files: withoutWrapper(files), [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

async function copy(archive: AsyncIterable<Uint8Array>, handle: FileHandle): Promise<Map<string, SpooledFile>> {
  const files = new Map<string, SpooledFile>();
  let end = 0;
  for await (const entry of entries(archive, { strict: true })) {
    const name = tidy(entry.path);
    if (entry.type === "Directory" || isHidden(name)) continue;
    requireAtMost(MAX_ENTRIES, files.size + 1, "files in an import", "Import it in parts.");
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
  return files;
}

/** macOS spells accents in names otherwise than keyboards do. */
const tidy = (path: string) => path.replace(/^(\.\/)+/, "").normalize("NFC");

function refusalOf(name: string, type: string, size: number): string | undefined {
  if (/^\/|(^|\/)\.\.(\/|$)/.test(name)) return "Its path leads out of the folder.";
  if (!/^(Old|Contiguous)?File$/.test(type))
    return "It is a link or a device, and no plain file. Put a copy in its place.";
  if (size > MAX.fileBytes) return `It is over ${MAX.fileBytes / 2 ** 20} MiB, the most that a vault takes.`;
  return undefined;
}

/** A downloaded export has all its files in one folder, which is no part of their paths. */
function withoutWrapper(files: Map<string, SpooledFile>): Map<string, SpooledFile> {
  const [first = ""] = files.keys();
  const wrapper = `${first.split("/")[0]}/`;
  if (!files.has(wrapper + MANIFEST) || files.keys().some((name) => !name.startsWith(wrapper))) return files;
  return new Map(files.entries().map(([name, file]) => [name.slice(wrapper.length), file]));
}
