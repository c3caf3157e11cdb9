#!/bin/bash
# Works on a thread's checkout, which is the current folder, with the agent's own git folder, which is GIT_DIR.
# Arguments: read|follow|advance [OPTION OF GIT]...    INBOX holds its input, and RESULTS takes its files.
set -euo pipefail
export GIT_WORK_TREE=$PWD
task=$1
options=("${@:2}")

git() { command git "${options[@]}" -c core.bare=false -c advice.addEmbeddedRepo=false "$@"; }

# Prints HEAD, the tree of all files whether committed or not, whether a merge has conflicts, and how many commits
# are on other branches and in stashes. It packs what the owner lacks of the first two: `known` lists what they have.
read_work() {
  head=$(git rev-parse --verify 'HEAD^{commit}')
  conflicts=$(git ls-files --unmerged | wc -l)
  if [ -f "$GIT_DIR/index" ]; then cp -p "$GIT_DIR/index" "$HOME/index"; fi
  export GIT_INDEX_FILE=$HOME/index
  git -c core.safecrlf=false add --all
  tree=$(git write-tree)
  others=$(git rev-list --count --branches --glob='refs/stas[h]' "^$head" --stdin <"$INBOX/known")
  { cat "$INBOX/known"; printf '%s\n' "$head" "$tree"; } | git pack-objects --revs --local --stdout -q >"$RESULTS/pack"
  if [ -n "$LARGE_FILES" ] && [ -d "$GIT_DIR/$LARGE_FILES" ]; then
    mkdir "$RESULTS/large-files"
    find "$GIT_DIR/$LARGE_FILES" -type f -exec cp {} "$RESULTS/large-files" \;
  fi
  echo "$head $tree $((conflicts)) $others"
}

# Moves each ref as the owner has moved it, unless the agent has it checked out or has moved it too.
follow() {
  current=$(git symbolic-ref -q HEAD || true)
  while read -r ref to from; do
    [ "$ref" = "$current" ] || git update-ref --no-deref -m "tandem: as the owner has it" "$ref" "$to" "$from" || true
  done <"$INBOX/refs"
}

# Moves HEAD from SEEN_HEAD to the commit that Tandem has made of the files, if it made one, and on to NEW_BASE, if given.
advance() {
  if [ -s "$INBOX/commit" ]; then
    git update-ref -m "tandem: commit" HEAD "$(git hash-object -t commit -w --stdin <"$INBOX/commit")" "$SEEN_HEAD"
    git reset --quiet
  fi
  if [ -n "$NEW_BASE" ]; then git merge --quiet --ff-only --no-overwrite-ignore "$NEW_BASE" || true; fi
}

case $task in
  read) read_work ;;
  follow) follow ;;
  advance) advance ;;
esac
