#!/usr/bin/env bash
# What CMake makes of mock cuDNN folders beside the toolkit, and which GPUs it builds code for.
set -euo pipefail
cd "$(dirname "$0")/../.."

fail() {
    echo "cudnn: $*" >&2
    exit 1
}

PATH=$PATH:/usr/local/cuda/bin
if ! command -v nvcc >/dev/null; then
    echo "cudnn: SKIPPED, as there is no nvcc"
    exit 0
fi
unset CUDAARCHS CUDNN_ROOT
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# mock FOLDER HEADER_VERSION LIBRARY_VERSION
mock() {
    mkdir -p "$work/$1"/{include,lib}
    printf '#include "cudnn_version.h"\n#define MOCK "%s"\n' "$1" >"$work/$1/include/cudnn.h"
    echo "#define CUDNN_MAJOR $2" >"$work/$1/include/cudnn_version.h"
    cc -shared -xc /dev/null "-Wl,-soname,libcudnn.so.$3" -o "$work/$1/lib/libcudnn.so.$3"
    ln -s "libcudnn.so.$3" "$work/$1/lib/libcudnn.so"
}

# expect TEXT [CMAKE FLAG]...
expect() {
    local said
    said=$(cmake -S . -B "$work/build" -G Ninja -DQUADRILLE_TESTS=OFF "${@:2}" 2>&1) || fail "$said"
    [[ $said == *"$1"* ]] || fail "CMake does not say '$1': $said"
}

commands() {
    ninja -C "$work/build" -t commands quadrille-cuda
}

mock eight 8 8
mock nine 9 9
mock mixed 9 8

CUDNN_ROOT=$work/eight expect "CPU-only: $work/eight/include/cudnn.h is cuDNN 8"
! commands &>/dev/null || fail "a CPU-only build has a plug-in"
CUDNN_ROOT=$work/mixed expect "CPU-only: $work/mixed has the header of cuDNN 9, but no"
CUDNN_ROOT=$work/absent expect "CPU-only: CUDNN_ROOT is $work/absent"
expect "and $work/nine/lib/libcudnn.so.9" -UCUDNN_ROOT "-DCMAKE_PREFIX_PATH=$work/eight;$work/mixed;$work/nine"

mock root 9 9
CUDNN_ROOT=$work/root expect "and $work/root/lib/libcudnn.so.9"
expect "and $work/root/lib/libcudnn.so.9"
compile=$(commands | grep -m 1 'convolution\.c$')
macros=$(cd "$work/build" && sh -c "${compile%% -MD *} -E -dM -include cudnn.h -xc /dev/null")
[[ $macros == *'MOCK "root"'* ]] || fail "the plug-in is compiled with another cudnn.h"
[[ $(commands) == *"-rpath,$work/root/lib"* ]] || fail "the plug-in would load another libcudnn"

if nvcc --list-gpu-code | grep -qx sm_120; then
    for code in sm_100 sm_120 compute_90; do
        [[ $(commands) =~ code=\[[a-z0-9_,]*$code ]] || fail "no code is built for $code"
    done
else
    echo "cudnn: SKIPPED the newest GPUs, which this nvcc does not know"
fi
echo "cudnn: passed"
