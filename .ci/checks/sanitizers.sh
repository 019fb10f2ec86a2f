#!/usr/bin/env bash
# The tests under ASan and UBSan. With --all, also those that take over half a minute there, most of
# it in arithmetic that the other tests run too.
set -euo pipefail
cd "$(dirname "$0")/../.."

slow='bench/smoke|kernels/(first_use|training)|system/(endurance|layouts|milestones|own_data'
slow+='|picture_defaults|results?|scoring|selection|silent_faults|sync)'
leave_out=(--exclude-regex "^($slow)\$")
[[ ${1:-} != --all ]] || leave_out=()
LDFLAGS=-fuse-ld=gold QUADRILLE_BUILD_DIR=$PWD/build-ci/sanitized \
    QUADRILLE_CMAKE_FLAGS="-DQUADRILLE_SANITIZE=address,undefined -DQUADRILLE_CUDA=OFF" \
    exec ./run test "${leave_out[@]}"
