#!/usr/bin/env bash
# Stands in for cmake, so that following the manual does not compile the checkout once more.
set -euo pipefail

[[ $1 == --build && $2 == "$PWD/build" ]] || exec "$REAL_CMAKE" "$@"
mkdir -p build/bin
cp "$FINISHED_BUILD"/bin/{master,client} build/bin
[[ ! -d $FINISHED_BUILD/lib ]] || cp -r "$FINISHED_BUILD/lib" build
