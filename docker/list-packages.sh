#!/usr/bin/env bash
# Prints the packages that hold the libraries which the programs under a prefix link. Their names
# differ between releases of Debian and Ubuntu. NVIDIA's come with the base image.
set -euo pipefail

echo ca-certificates
find "$1" -type f \( -path "$1/bin/*" -o -name '*.so' \) ! -name '*cuda*' \
    -exec ldd {} + | awk '$2 == "=>" && $3 ~ /^\// { print $3 }' | sort -u |
    xargs realpath | sed 's|^/usr||; s|^|*|' | xargs -d '\n' dpkg-query --search | cut -d: -f1 | sort -u
