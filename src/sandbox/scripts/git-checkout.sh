#!/bin/bash
# Works on a thread's checkout, which is the current folder, with the agent's own git folder, which is GIT_DIR.
# Arguments: read|follow|advance|rewind [OPTION OF GIT]...    INBOX holds its input, and RESULTS takes its files.
set -euo pipefail
export GIT_WORK_TREE=$PWD
task=$1
options=("${@:2}")

git() { command git "${options[@]}" -c core.bare=false -c advice.addEmbeddedRepo=false "$@"; }

# Whether the repository in this folder has edits, or commits that neither a remote nor the commit BASE above it has.
holds_work() {
  pinned=$(git rev-parse -q --verify "$BASE:$1" || true)
  # A submodule's .git names its git folder by a path that leads there only in the agent's own sandbox.
  module=$(sed -nE 's#^gitdir: (.*/)?(\.git|own)/(modules/.*)#\3#p' "./$1/.git" 2>/dev/null || true)
  if [ -n "$module" ]; then folder=$GIT_DIR/$module; else folder=$PWD/$1/.git; fi
  inner=(-C "./$1" --git-dir="$folder" --work-tree=. --no-optional-locks)
  found=$(
    GIT_INDEX_FILE=$folder/index git "${inner[@]}" status --porcelain &&
      git "${inner[@]}" rev-list --ignore-missing --count HEAD --branches --not --remotes ${pinned:+"$pinned"}
  )
  [ "$found" != 0 ]
}

# Prints the commits at which a detached HEAD was left.
left_behind() {
  git reflog show --format=%gs HEAD | sed -nE 's/^checkout: moving from ([0-9a-f]{40,64}) to .*/\1/p'
}

# Prints HEAD, the tree of all files whether committed or not, whether a merge has conflicts, how many commits are
# elsewhere, and how many ignored paths are no installed packages. It packs what the owner lacks of the first two:
# `known` lists what they have.
# Then come the paths of the repositories inside that hold work, each ended by a NUL.
read_work() {
  head=$(git rev-parse --verify 'HEAD^{commit}')
  conflicts=$(git ls-files --unmerged | wc -l)
  # Until the index has been refreshed, git reads every file of a new checkout each time. That locks it for a moment.
  if [ -n "$MAY_LOCK" ]; then git update-index -q --unmerged --refresh >/dev/null || true; fi
  if [ -f "$GIT_DIR/index" ]; then cp -p "$GIT_DIR/index" "$HOME/index"; fi
  export GIT_INDEX_FILE=$HOME/index
  git -c core.safecrlf=false add --all
  tree=$(git write-tree)
  # As a pattern, the stash may be missing.
  others=$({ cat "$INBOX/known"; left_behind; } |
    git rev-list --count --ignore-missing --branches --tags --glob='refs/stas[h]' "^$head" --stdin)
  ignored=$(git ls-files --others --ignored --exclude-standard --directory | grep -cvE "$INSTALLED" || true)
  { cat "$INBOX/known"; printf '%s\n' "$head" "$tree"; } | git pack-objects --revs --local --stdout -q >"$RESULTS/pack"
  if [ -n "$LARGE_FILES" ] && [ -d "$GIT_DIR/$LARGE_FILES" ]; then
    mkdir "$RESULTS/large-files"
    find "$GIT_DIR/$LARGE_FILES" -type f -exec cp {} "$RESULTS/large-files" \;
  fi
  echo "$head $tree $((conflicts)) $others $ignored"
  git ls-files -z --stage | { grep -za '^160000' || true; } | while IFS= read -r -d '' line; do
    path=${line#*$'\t'}
    if [ -e "$path/.git" ] && holds_work "$path" </dev/null; then printf '%s\0' "$path"; fi
  done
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

# Puts HEAD on TO_HEAD, at TO_COMMIT, if that is given. Nothing stays staged, unless a merge or the like goes on.
rewind() {
  if [ -n "$TO_COMMIT" ]; then
    for name in $HALFWAY_SIGNS; do rm -rf "${GIT_DIR:?}/$name"; done
    git update-ref --no-deref -m "tandem: undo" HEAD "$TO_COMMIT"
    if [ "$TO_HEAD" != "$TO_COMMIT" ]; then
      git update-ref -m "tandem: undo" "$TO_HEAD" "$TO_COMMIT"
      git symbolic-ref HEAD "$TO_HEAD"
    fi
  fi
  for name in $HALFWAY_SIGNS; do [ ! -e "$GIT_DIR/$name" ] || return 0; done
  git reset --quiet
}

case $task in
  read) read_work ;;
  follow) follow ;;
  advance) advance ;;
  rewind) rewind ;;
esac
