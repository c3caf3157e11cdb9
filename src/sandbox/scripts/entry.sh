#!/bin/bash
# Runs first inside every sandbox: sets the caps, starts the file reader if asked, and becomes the program.
# Descriptor 3 gets a line once the program is about to run. Descriptor 4 is the file reader's.
# Arguments: SERVES_FILES FOLDER MEMORY_KIB PROCESSES PROGRAM [NAME=VALUE]... -- COMMAND...
# An empty cap is not set. PROGRAM is the first word of COMMAND.

# Serves files from inside, so the kernel applies the agent's rights and no link leads out. A question is a path and a
# size. An answer is base64, a `!`, and a status. When the daemon goes, this ends its process group.
serve_files() {
  trap '' HUP INT TERM
  set -o pipefail
  while IFS= read -r -d '' path && read -r -d '' bytes; do
    if [ -f "$path" ] && head -c "$bytes" <"$path" | base64; then printf '!0'; else printf '!1'; fi
  done <&4 >&4
  kill -KILL 0
}

serves_files=$1
shift

# Node passes on descriptors that the daemon itself inherited, and each is a way out.
for fd in /dev/fd/*; do
  fd=${fd##*/}
  [ "$fd" -gt 4 ] && eval "exec $fd>&-"
done

# Where the host's own limit is lower, it stays.
ulimit -c 0 2>/dev/null
[ -z "$2" ] || ulimit -d "$2" 2>/dev/null
[ -z "$3" ] || ulimit -u "$3" 2>/dev/null

cd "$1" || exit
[[ -f $4 && -x $4 ]] || { echo "$4 is not a program" >&2; exit 126; }
[ -z "$serves_files" ] || (serve_files </dev/null >/dev/null 2>&1 3>&- &)
exec 4>&-
echo >&3

# No variable of this script's is used from here on, since the agent's may have any name.
shift 4
while [ "$1" != -- ]; do
  export "${1?}"
  shift
done
shift
exec "$@" 3>&-
