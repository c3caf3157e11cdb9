#!/bin/bash
# A `git` for macOS, where nothing can be mounted over the owner's git folder. It finds the repository as git would,
# and runs the next `git` on PATH with the agent's own folder in its place.
# The file `repositories` beside it has two paths for each, ended by NULs: the owner's git folder, and the agent's.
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
  options=()
  while [ ${#options[@]} = 0 ] && IFS= read -r -d '' owners && IFS= read -r -d '' own; do
    if [ "$owners" = "$folder/.git" ]; then
      options=(--git-dir="$own" --work-tree="$folder")
    elif [[ $owners == "$folder" && $owners != */.git ]]; then
      options=(--git-dir="$own")
    fi
  done <"${0%/*}/repositories"
  [ ${#options[@]} = 0 ] || exec "$git" "${options[@]}" "$@"
  [ -e "$folder/.git" ] && break
  folder=${folder%/*}
done
exec "$git" "$@"
