#!/bin/bash
# Makes clones stand alone that depend on the agent's own git folder, where the owner's git cannot follow: a submodule
# has its git folder there, and a clone of the workspace borrows objects through it.
# Arguments: work trees or git folders, the innermost first.
for top in "$@"; do
  own=$(git -C "$top" rev-parse --absolute-git-dir) || continue
  if [[ -f $top/.git && $own == */modules/* && ! -e $own/commondir ]]; then
    mv "$own" "$top/.git.moving" || continue
    git config --file "$top/.git.moving/config" --unset core.worktree
    rm "$top/.git" && mv "$top/.git.moving" "$top/.git"
  elif [[ $own == "$top" ]]; then
    git -C "$top" repack -adq && rm "$top/objects/info/alternates"
  fi
done
