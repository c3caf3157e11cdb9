#!/bin/bash
# Moves files between the current folder and its store of snapshots, which is GIT_DIR. It runs in a sandbox with only
# those two, so that a link which an agent swaps in meanwhile leads nowhere.
# Arguments: take|restore [OPTION OF GIT]...    INBOX holds its input. Each path in a list ends in a NUL.
set -euo pipefail
export GIT_WORK_TREE=$PWD
task=$1
options=("${@:2}")

git() { command git "${options[@]}" "$@"; }

# Stores the files of `changed`, and drops those of `removed`. Prints the tree, and then the paths that it cannot read.
take() {
  while IFS= read -r -d '' path; do
    if [[ -L $path || (-f $path && -r $path) ]]; then
      printf '%s\0' "$path"
    else
      printf '%s\0' "$path" >&3
    fi
  done <"$INBOX/changed" >"$HOME/readable" 3>"$HOME/unreadable"
  cat "$INBOX/removed" "$HOME/unreadable" | git update-index -z --force-remove --stdin
  # A file above the threshold would go into a pack, from which nothing is pruned.
  git -c core.bigFileThreshold=1g update-index -z --add --remove --replace --stdin <"$HOME/readable"
  git write-tree
  cat "$HOME/unreadable"
}

# Changes the files from the tree FROM to the tree TO, unless one that differs is no longer as FROM has it.
# `permissions` has a mode and a path for each file or folder that is not to get the usual ones.
restore() {
  git update-index -q --refresh
  git read-tree -m -u "$FROM" "$TO"
  while IFS= read -r -d '' mode && IFS= read -r -d '' path; do
    [ -L "$path" ] || chmod "$mode" "./$path"
  done <"$INBOX/permissions"
}

case $task in
  take) take ;;
  restore) restore ;;
esac
