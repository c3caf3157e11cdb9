#!/bin/bash
# Asks the gateway for a page that it does not have, then prints the KiB that temporary files may take. Argument: its port.
exec 3<>"/dev/tcp/127.0.0.1/$1" || exit
printf 'GET / HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3
read -r -t 20 <&3 || { echo the gateway did not answer >&2; exit 1; }
df -Pk "$TMPDIR" | { read -r; read -r _ size _; echo "$size"; }
