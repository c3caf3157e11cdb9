#!/bin/bash
# The agent's half of an exchange of commits. It runs in a sandbox, on the agent's own git folder, which is GIT_DIR.
# Arguments: read|update [OPTION OF GIT]...    INBOX holds its input, and RESULTS takes its files.
set -euo pipefail
shopt -s nullglob
export GIT_WORK_TREE=$PWD
task=$1
options=("${@:2}")

git() { command git "${options[@]}" -c core.bare=false "$@"; }
head_now() { git symbolic-ref -q HEAD || git rev-parse --verify HEAD; }
tree_now() (
  export GIT_INDEX_FILE=$HOME/index
  if [ -f "$GIT_DIR/index" ]; then cp "$GIT_DIR/index" "$GIT_INDEX_FILE"; fi
  git write-tree 2>/dev/null || true
)

# Prints the agent's view, and packs the objects and large files of what it has changed. In the inbox, `unchanged` has
# a line of id and name for all that it had the last time, and `limits` tells `git pack-objects` what the owner has.
read_view() {
  git --version >/dev/null
  head=$(head_now) || exit "$BROKEN"
  refs=$(git for-each-ref --format="$REF_FORMAT" refs/heads/ refs/tags/ refs/remotes/) || exit "$BROKEN"
  tree=$(tree_now)
  stashes=$(git rev-list -g refs/stash -- 2>/dev/null || true)
  state=
  if [ -n "$(git ls-files --unmerged 2>/dev/null)" ]; then state=conflicts; fi
  for name in $HALFWAY_SIGNS; do [ ! -e "$GIT_DIR/$name" ] || state=halfway; done
  {
    printf '%s\n' "$refs" "$head HEAD" "$tree index"
    for stash in $stashes; do echo "$stash stash"; done
  } | awk 'NR == FNR { old[$0]; next }
    $1 ~ /^[0-9a-f]+$/ && NF > 1 && $2 !~ "^refs/remotes/" && !(($1 " " $2) in old) { print $1 }' \
    "$INBOX/unchanged" - >"$RESULTS/changed"
  git rev-list --quiet --stdin < <(cat "$RESULTS/changed"; grep -v ^- "$INBOX/limits") || exit "$BROKEN"
  cat "$INBOX/limits" "$RESULTS/changed" | git pack-objects --revs --local --stdout -q >"$RESULTS/pack"
  mkdir "$RESULTS/large-files"
  (cd "$GIT_DIR/lfs/objects" 2>/dev/null || exit 0; find . -type f | while read -r file; do
    [ -e "$OWNERS_LARGE_FILES/$file" ] || cp "$file" "$RESULTS/large-files"
  done)
  printf '%s\n' "$head" "$tree" "$state" "${stashes//$'\n'/ }" "$refs"
}

# Takes the owner's changes from the inbox. HEAD and the index are left alone if they are no longer SEEN_HEAD and
# SEEN_TREE, since another of the agent's threads has changed them.
update() {
  reason="tandem: as the owner has it"
  for file in "$INBOX"/refs-*; do git update-ref --no-deref -m "$reason" --stdin <"$file"; done
  # The agent may have fetched these itself.
  for file in "$INBOX"/remotes-*; do git update-ref --no-deref -m "$reason" --stdin <"$file" || true; done
  if [ -n "$NEW_HEAD" ] && [ "$(head_now)" = "$SEEN_HEAD" ]; then
    case $NEW_HEAD in
      refs/*) git symbolic-ref -m "$reason" HEAD "$NEW_HEAD" ;;
      *) git update-ref --no-deref -m "$reason" HEAD "$NEW_HEAD" ;;
    esac
  fi
  if [ -f "$INBOX/index" ] && [ "$(tree_now)" = "$SEEN_TREE" ]; then
    cp -p "$INBOX/index" "$GIT_DIR/index.new"
    mv "$GIT_DIR/index.new" "$GIT_DIR/index"
  fi
  if [ -d "$INBOX/copies" ]; then
    for name in $COPIED; do rm -rf "${GIT_DIR:?}/$name"; done
    find "$GIT_DIR/modules" -type l -delete 2>/dev/null || true
    cp -RPn "$INBOX/copies/." "$GIT_DIR" || true
  fi
  while IFS= read -r -d '' key; do git config --local --unset-all -- "$key" || true; done <"$INBOX/keys"
  while IFS= read -r -d '' key && IFS= read -r -d '' value; do
    git config --local --add -- "$key" "$value"
  done <"$INBOX/settings"
}

case $task in
  read) read_view ;;
  update) update ;;
esac
