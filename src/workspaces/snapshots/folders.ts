import { relative } from "node:path";
import type { WritableFolder } from "../../core/ports/changes.ts";
import type { WorkspaceRequest } from "../../core/ports/workspace.ts";
import { isBelow, realPathOf } from "../../sandbox/host.ts";
import type { Baseline } from "../baseline.ts";
import { kindOf } from "../files.ts";
import type { Repository } from "../git/repository.ts";

/** The folders that a sandbox can write, apart from its home. `copy` is for a workspace that is a checkout. */
export function writableFolders(
  { binds, except }: Baseline,
  repositories: Repository[],
  { agent, folders }: WorkspaceRequest,
  copy?: Pick<WritableFolder, "git" | "checkout">,
): WritableFolder[] {
  const isMount = (target: string) =>
    agent.mounts.some(({ mountPath }) => realPathOf(mountPath) === realPathOf(target));
  const granted = binds
    .filter(({ source }) => kindOf(source) === "folder")
    .map(({ source, target }) => {
      const unwritable = except.filter((path) => isBelow(path, source)).map((path) => relative(source, path));
      const covered = agent.mounts
        .filter(({ mountPath }) => isBelow(mountPath, target))
        .map(({ mountPath }) => relative(target, mountPath));
      const repository = repositories.find(({ workTree }) => workTree === source);
      const git = repository && { gitDir: repository.gitDir, commonDir: repository.commonDir };
      const folder = { source, git, except: [...new Set([...unwritable, ...covered])] };
      return isMount(target) ? { ...folder, prefix: `${target}/` } : { ...folder, prefix: "", ...copy };
    });
  return agent.workspace ? granted : [{ source: realPathOf(folders.workspace), prefix: "", except: [] }, ...granted];
}
