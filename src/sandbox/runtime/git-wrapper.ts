import { basename, dirname } from "node:path";
import type { GitFolder } from "../../core/ports/sandbox.ts";
import { quote } from "../entry.ts";

/**
 * A `git` for macOS, where nothing can be mounted over the owner's git folder. It finds the repository as git would,
 * and runs the next `git` on PATH with the agent's own folder in its place.
 */
export function gitWrapper(gitFolders: GitFolder[]): string {
  const cases = gitFolders.flatMap(({ own, replaces }) => {
    if (!replaces) return [];
    const [top, options] =
      basename(replaces) === ".git"
        ? [dirname(replaces), [`--git-dir=${own}`, `--work-tree=${dirname(replaces)}`]]
        : [replaces, [`--git-dir=${own}`]];
    return `    ${quote(top)}) exec "$git" ${quote(...options)} "$@" ;;`;
  });
  return `#!/bin/bash
git=$(type -ap git | grep -vxF -m1 "$0") || { echo "git is not installed" >&2; exit 127; }
folder=$(
  while [ $# -gt 0 ]; do
    case $1 in
      -C) cd "$2" 2>/dev/null || exit; shift ;;
      -c) shift ;;
      --git-dir* | --bare | init | clone) exit ;;
      -*) ;;
      *) break ;;
    esac
    shift
  done
  pwd -P
)
while [ -n "$folder" ] && [ -z "$GIT_DIR" ]; do
  case $folder in
${cases.join("\n")}
  esac
  [ -e "$folder/.git" ] && break
  folder=\${folder%/*}
done
exec "$git" "$@"
`;
}
