#!/usr/bin/env bash
# Packs a build into BUILD_DIR/quadrille-gpu-bundle.tar.xz, to be checked on a machine with a GPU.
set -euo pipefail

readonly limit_mib=45
readonly data=${QUADRILLE_BUNDLE_DATA:-/usr/share/datasets/fashion-mnist}
readonly plugin=lib/quadrille/libquadrille-cuda.so
# The GPU machine's own libraries must serve here, since its driver and cuDNN are linked to them.
readonly host_libraries='^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+))\.so'

fail() {
    echo "gpu-bundle: $*" >&2
    exit 1
}

if (($# != 1)); then
    echo "usage: $0 BUILD_DIR" >&2
    exit 2
fi
build=$(realpath "$1")
archive=$build/quadrille-gpu-bundle.tar.xz

for tool in patchelf strip objdump xz; do
    command -v "$tool" >/dev/null || fail "$tool is missing; install patchelf, binutils and xz-utils"
done
for file in bin/master bin/client bin/bench; do
    [[ -x $build/$file ]] || fail "$build/$file is missing; build first"
done
[[ -f $build/$plugin ]] || fail "this build has no CUDA plug-in; see docs/gpu.md"
for file in "$data"/train-{images-idx3,labels-idx1}-ubyte.gz; do
    [[ -f $file ]] || fail "$file is missing; install dataset-fashion-mnist"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/quadrille-gpu-bundle
mkdir -p "$bundle"/{bin,lib/quadrille,data,share/quadrille/bench}
cp "$build"/bin/{master,client,bench} "$bundle/bin"
cp "$(dirname "$0")"/../tests/bench/*.py "$bundle/share/quadrille/bench"
cp "$build/$plugin" "$bundle/$plugin"
install -m 755 "$(dirname "$0")/gpu-check.sh" "$bundle/check"

ldd "$bundle"/bin/* | awk '$2 == "=>" { print $1, $3 }' | sort -u >"$work/libraries"
while read -r name path; do
    [[ -f $path ]] || fail "the programs need $name, which is not installed"
    [[ $name =~ $host_libraries ]] || cp --dereference "$path" "$bundle/lib/$name"
done <"$work/libraries"

strip --strip-unneeded "$bundle"/lib/*.so*
for program in "$bundle"/bin/*; do
    patchelf --set-rpath "\$ORIGIN/../lib" "$program"
done
for library in "$bundle"/lib/*.so*; do
    patchelf --set-rpath "\$ORIGIN" "$library"
done
patchelf --remove-rpath "$bundle/$plugin"

glibc=$(objdump -p "$bundle"/bin/* "$bundle"/lib/*.so* "$bundle/$plugin" |
    grep -o 'GLIBC_[0-9][0-9.]*' | sort -V | tail -n 1)
nvidia=$(patchelf --print-needed "$bundle/$plugin" | grep '^libcu' | xargs)
echo "$(uname -m) Linux with glibc ${glibc#GLIBC_} or later, NVIDIA's driver, $nvidia" >"$bundle/NEEDS"

# Unpacked, because xz makes the images 3 MB smaller than gzip does.
for file in train-{images-idx3,labels-idx1}-ubyte; do
    zcat "$data/$file.gz" >"$bundle/data/$file"
done

rm -f "$archive"
tar -C "$work" --owner=0 --group=0 -c quadrille-gpu-bundle | xz -4 -T0 >"$work/archive"
size=$(stat -c %s "$work/archive")
((size < limit_mib << 20)) || fail "the archive has $size bytes; the limit is $limit_mib MiB"
mv "$work/archive" "$archive"
echo "It has $((size >> 20)) MiB, and needs $(<"$bundle/NEEDS")." >&2
echo "$archive"
