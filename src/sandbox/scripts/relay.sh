#!/bin/bash
# Runs in a sandbox's network namespace: sets its routes, then relays its ports until stdin closes or a relay ends.
# Arguments: IP SETUP SOCAT [LISTEN CONNECT]...
# SETUP holds commands for `ip -batch`, if any. The variable IS_ROUTED says that the sandbox has a network device.
ip=$1 setup=$2 socat=$3
shift 3

# Routes do not stop multicast from a socket that names its device. This does, on a kernel that has XFRM.
if [ -n "$IS_ROUTED" ]; then
  "$ip" xfrm policy add dst 224.0.0.0/3 dir out action block || echo "multicast is not blocked" >&2
fi
if [ -n "$setup" ]; then echo "$setup" | "$ip" -batch - || exit; fi
while [ $# -gt 0 ]; do
  { "$socat" -d -d -t 60 "$1" "$2"; kill -KILL 0; } &
  shift 2
done
read -r
kill -KILL 0
