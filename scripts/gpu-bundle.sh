#!/usr/bin/env bash
# Packs a build into BUILD_DIR/quadrille-gpu-bundle.tar.xz, to be checked on a machine with a GPU.
# With --double, it lays the bundle out in a new FOLDER instead, around the CUDA test double.
set -euo pipefail

readonly limit_mib=30
readonly data=${QUADRILLE_BUNDLE_DATA:-/usr/share/datasets/fashion-mnist}
# The GPU machine's own libraries must serve here, since its driver and cuDNN are linked to them.
readonly host_libraries='^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+))\.so'
source=$(dirname "$(realpath "$0")")/..
# shellcheck source=scripts/gpu-data.sh
source "$source/scripts/gpu-data.sh"

fail() {
    echo "gpu-bundle: $*" >&2
    exit 1
}

# lay_out IMAGES PLUG-IN TIMELINE
lay_out() {
    local file name path libraries
    for file in "$build"/bin/{master,client,bench} "$2"; do
        [[ -f $file ]] || fail "$file is missing; see docs/gpu.md"
    done
    for file in "$data"/train-{images-idx3,labels-idx1}-ubyte.gz; do
        [[ -f $file ]] || fail "$file is missing; install dataset-fashion-mnist"
    done
    mkdir "$bundle"
    mkdir -p "$bundle"/{bin,lib/quadrille,data/images,share/quadrille/bench}
    cp "$build"/bin/{master,client,bench} "$bundle/bin"
    cp "$2" "$bundle/lib/quadrille/libquadrille-cuda.so"
    if [[ -f $3 ]]; then
        cp "$3" "$bundle/lib/quadrille/libquadrille-timeline.so"
    else
        echo "This toolkit has no CUPTI, so the bundle will skip the time by kernel." >&2
    fi
    cp "$source"/tests/bench/*.py "$bundle/share/quadrille/bench"
    cp "$source"/scripts/gpu-{step,data}.sh "$bundle/share/quadrille"
    cp "$source/scripts/gpu-check.sh" "$bundle/check"
    # Unpacked, because xz makes the images smaller than gzip does.
    resize_idx "$data" "$bundle/data/images" "$1"
    cut -d , -f 2- "$source/configs/table.csv" >"$bundle/data/table.csv" # without its ids

    libraries=$(ldd "$bundle"/bin/* | awk '$2 == "=>" { print $1, $3 }' | sort -u)
    while read -r name path; do
        [[ -f $path ]] || fail "the programs need $name, which is not installed"
        [[ $name =~ $host_libraries ]] || cp --dereference "$path" "$bundle/lib/$name"
    done <<<"$libraries"
    strip --strip-unneeded "$bundle"/lib/*.so*
    patchelf --set-rpath "\$ORIGIN/../lib" "$bundle"/bin/*
    patchelf --set-rpath "\$ORIGIN" "$bundle"/lib/*.so*
    patchelf --remove-rpath "$bundle"/lib/quadrille/*

    local glibc nvidia
    glibc=$(objdump -p "$bundle"/bin/* "$bundle"/lib/*.so* "$bundle"/lib/quadrille/* |
        grep -o 'GLIBC_[0-9][0-9.]*' | sort -V | tail -n 1)
    nvidia=$(patchelf --print-needed "$bundle/lib/quadrille/libquadrille-cuda.so" |
        awk '/^libcu/ { printf ", %s", $1 }')
    echo "$(uname -m) Linux with glibc ${glibc#GLIBC_} or later, NVIDIA's driver$nvidia" >"$bundle/NEEDS"
}

for tool in patchelf strip objdump xz; do
    command -v "$tool" >/dev/null || fail "$tool is missing; install patchelf, binutils and xz-utils"
done
if (($# == 3)) && [[ $1 == --double ]]; then
    build=$(realpath "$2") bundle=$3
    lay_out 200 "$build"/tests/libquadrille-{cuda,timeline}-double.so
    exit
elif (($# != 1)); then
    echo "usage: $0 BUILD_DIR, or $0 --double BUILD_DIR FOLDER" >&2
    exit 2
fi

build=$(realpath "$1")
archive=$build/quadrille-gpu-bundle.tar.xz
rm -f "$archive"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/quadrille-gpu-bundle
lay_out 20000 "$build/lib/quadrille/libquadrille-cuda.so" "$build/tests/libquadrille-timeline.so"
tar -C "$work" --owner=0 --group=0 -c quadrille-gpu-bundle | xz -4 -T0 >"$work/archive"
size=$(stat -c %s "$work/archive")
((size < limit_mib << 20)) || fail "the archive has $size bytes; the limit is $limit_mib MiB"
mv "$work/archive" "$archive"
echo "It has $((size >> 20)) MiB, and needs $(<"$bundle/NEEDS")." >&2
echo "$archive"
