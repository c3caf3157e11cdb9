import { hash } from "node:crypto";
import { join } from "node:path";
import type { GitFolder } from "../../core/ports/sandbox.ts";
import { identify } from "../../sandbox/host.ts";
import { kindOf, realPathOf } from "../files.ts";
import { LARGE_FILES } from "./large-files.ts";
import type { Repository } from "./repository.ts";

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

/** `gitRoot` is a real path. */
export function pairUp(repositories: Repository[], gitRoot: string): Pair[] {
  const nameIn = (outer: Repository, { gitDir }: Repository) => gitDir.slice(`${outer.gitDir}/modules/`.length);
  const pairs = repositories.map((repository) => {
    const key = keyOf(repository);
    const isLinked = repository.gitDir !== repository.commonDir;
    const outer = isLinked
      ? undefined
      : repositories.findLast(({ gitDir }) => repository.gitDir.startsWith(`${gitDir}/modules/`));
    const largeFiles = join(repository.commonDir, LARGE_FILES);
    const folder: GitFolder = {
      ...{ key, own: join(gitRoot, key, "own"), submodule: outer && nameIn(outer, repository) },
      ...{ objects: join(repository.commonDir, "objects"), replaces: realPathOf(repository.entry) },
      largeFiles: kindOf(largeFiles) === "folder" && realPathOf(largeFiles) === largeFiles ? largeFiles : undefined,
    };
    return { repository, folder, outer };
  });
  return pairs.map(({ repository, folder }) => ({
    ...{ repository, folder },
    submodules: pairs.filter(({ outer }) => outer === repository).map((inner) => inner.folder),
  }));
}
