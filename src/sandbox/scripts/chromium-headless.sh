#!/bin/sh
# Follows chromium-flags.sh in a sandbox that refuses Unix sockets. The whole browser aborts without one, and its
# headless shell needs none.
# shellcheck disable=SC2086 # The flags are several words.
[ ! -x /usr/lib/chromium/chromium-headless-shell ] || exec /usr/lib/chromium/chromium-headless-shell $CHROMIUM_FLAGS "$@"
echo "Chromium needs a Unix socket, which this sandbox refuses. Ask the owner to install chromium-headless-shell." >&2
exit 1
