#!/usr/bin/env bash
# A client is healthy while it answers. Anything else is healthy while it runs.
set -euo pipefail

[[ ${role:-} == client ]] || exit 0
exec 3<>/dev/tcp/127.0.0.1/5000
printf 'GET /hello HTTP/1.1\r\nHost: 127.0.0.1:5000\r\nConnection: close\r\n\r\n' >&3
read -r _ status _ <&3
[[ $status == 200 ]]
