#!/usr/bin/env bash
# The tests under ASan and UBSan. With --all, also those that take over half a minute there, most of
# it in arithmetic that the other tests run too.
set -euo pipefail
cd "$(dirname "$0")/../.."

slow='bench/smoke|client/train/trainers|kernels/(first_use|training)|system/(backup|endurance'
slow+='|healing|layouts|milestones|own_data|picture_defaults|regions|results?|resume|scoring'
slow+='|selection|silent_faults|sync)'
leave_out=(--exclude-regex "^($slow)\$")
[[ ${1:-} != --all ]] || leave_out=()
LDFLAGS=-fuse-ld=gold QUADRILLE_BUILD_DIR=$PWD/build-ci/sanitized \
    QUADRILLE_CMAKE_FLAGS="-DQUADRILLE_SANITIZE=address,undefined -DQUADRILLE_CUDA=OFF" \
    exec ./run test "${leave_out[@]}"
