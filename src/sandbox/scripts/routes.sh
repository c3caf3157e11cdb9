#!/bin/bash
# Runs in a sandbox's network namespace: sets its routes, then becomes COMMAND.
# Arguments: IP SETUP COMMAND...
# SETUP holds commands for `ip -batch`. The variable IS_ROUTED says that the sandbox is getting a network
# device, and a line on stdin that it is there.
ip=$1 setup=$2
shift 2

# Routes do not stop multicast from a socket that names its device. This does, on a kernel that has XFRM.
if [ -n "$IS_ROUTED" ]; then
  "$ip" xfrm policy add dst 224.0.0.0/3 dir out action block || echo "multicast is not blocked" >&2
  read -r || exit
fi
echo "$setup" | "$ip" -batch - || exit
exec "$@"
