#!/bin/sh
# Debian's /usr/bin/chromium reads this from /etc/chromium.d before it starts the browser.
# Chromium's own sandbox needs a user namespace, which Tandem's refuses. There is no graphics card, and /dev/shm is small.
export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run"
