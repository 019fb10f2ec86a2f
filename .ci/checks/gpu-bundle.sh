#!/usr/bin/env bash
# The GPU bundle's check must pass on the CUDA test double, and notice runs that do not repeat.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packages.sh
source scripts/packages.sh

fail() {
    echo "gpu-bundle: $*" >&2
    exit 1
}

# expect STATUS TEXT STEP...
expect() {
    local status=0 said
    said=$("$work/bundle/check" --tiny --slow 5 --out "$(mktemp -d -p "$work")" "${@:3}") || status=$?
    [[ $status == "$1" && $said == *"$2"* ]] || fail "expected status $1 and '$2', not $status: $said"
}

install_packages "${bundle_packages[@]}" "${data_packages[@]}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
scripts/gpu-bundle.sh --double "${QUADRILLE_BUILD_DIR:-build-ci/plain}" "$work/bundle"
expect 0 "us  convolution" suite images table repeat clients kernels
QUADRILLE_DOUBLE_DEFECT=unrepeatable expect 1 " differs from " suite repeat
echo "gpu-bundle: passed"
