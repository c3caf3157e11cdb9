import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { copyFile, mkdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { realHost } from "../../sandbox/host.ts";
import { kindOf } from "../files.ts";

/** Where Git LFS keeps the contents of large files, in a git folder. Each is named by its SHA-256. */
export const LARGE_FILES = "lfs/objects";

/** Adds the files in `folder`, which a sandbox that has ended wrote, to the owner's store. Only those true to their names. */
export async function receiveLargeFiles(folder: string, commonDir: string): Promise<void> {
  if (kindOf(folder) !== "folder") return;
  for (const name of realHost.list(folder)) {
    const [file, place] = [join(folder, name), join(commonDir, LARGE_FILES, name.slice(0, 2), name.slice(2, 4), name)];
    if (kindOf(file) !== "file" || (await sha256Of(file)) !== name || kindOf(place) !== "missing") continue;
    await mkdir(dirname(place), { recursive: true });
    await copyFile(file, `${place}.new`);
    await rename(`${place}.new`, place);
  }
}

async function sha256Of(file: string): Promise<string> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(file), hash);
  return hash.digest("hex");
}
