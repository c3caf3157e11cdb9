import { createHash, hash } from "node:crypto";
import { createReadStream } from "node:fs";
import { copyFile, mkdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { GitFolder } from "../../core/ports/sandbox.ts";
import { identify, realHost, realPathOf } from "../../sandbox/host.ts";
import { kindOf } from "../files.ts";
import type { Repository } from "./repository.ts";

/** Where Git LFS keeps the contents of large files, in a git folder. Each is named by its SHA-256. */
export const LARGE_FILES = "lfs/objects";

/** One of the owner's repositories, and the agent's git folder for it. */
export interface Pair {
  repository: Repository;
  folder: GitFolder;
  /** The agent's git folders for its submodules. */
  submodules: GitFolder[];
}

/** It stays the same when a repository moves, and differs for a new clone in the same place. */
export const keyOf = ({ entry, gitDir }: Repository) =>
  hash("sha256", `${identify(realPathOf(entry))} ${identify(gitDir)}`).slice(0, 12);

export function largeFilesOf(commonDir: string): string | undefined {
  const folder = join(commonDir, LARGE_FILES);
  return kindOf(folder) === "folder" && realPathOf(folder) === folder ? folder : undefined;
}

/** `gitRoot` is a real path. */
export function pairUp(repositories: Repository[], gitRoot: string): Pair[] {
  const nameIn = (outer: Repository, { gitDir }: Repository) => gitDir.slice(`${outer.gitDir}/modules/`.length);
  const pairs = repositories.map((repository) => {
    const key = keyOf(repository);
    const isLinked = repository.gitDir !== repository.commonDir;
    const outer = isLinked
      ? undefined
      : repositories.findLast(({ gitDir }) => repository.gitDir.startsWith(`${gitDir}/modules/`));

    const folder: GitFolder = {
      ...{ key, own: join(gitRoot, key, "own"), submodule: outer && nameIn(outer, repository) },
      ...{ objects: join(repository.commonDir, "objects"), replaces: realPathOf(repository.entry) },
      largeFiles: largeFilesOf(repository.commonDir),
    };
    return { repository, folder, outer };
  });
  return pairs.map(({ repository, folder }) => ({
    ...{ repository, folder },
    submodules: pairs.filter(({ outer }) => outer === repository).map((inner) => inner.folder),
  }));
}

/** Adds the files in `folder`, which a sandbox that has ended wrote, to the owner's store. Only those true to their names. */
export async function receiveLargeFiles(folder: string, commonDir: string): Promise<void> {
  if (kindOf(folder) !== "folder") return;
  for (const name of realHost.list(folder)) {
    const [file, stored] = [join(folder, name), join(commonDir, LARGE_FILES, name.slice(0, 2), name.slice(2, 4), name)];
    if (kindOf(file) !== "file" || (await sha256Of(file)) !== name || kindOf(stored) !== "missing") continue;
    await mkdir(dirname(stored), { recursive: true });
    await copyFile(file, `${stored}.new`);
    await rename(`${stored}.new`, stored);
  }
}

async function sha256Of(file: string): Promise<string> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(file), hash);
  return hash.digest("hex");
}
