#!/usr/bin/env bash
# wheel.sh BUILD OUT: packs that build, with the libraries that it needs, into a wheel in OUT.
# Prints the wheel's path.
set -euo pipefail

root=$(dirname "$(realpath "$0")")/..
build=$(realpath "$1")
tools=$build/wheel-tools
if [[ ! -x $tools/bin/patchelf ]]; then
    # Debian 12's patchelf is too old for auditwheel.
    python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check 'auditwheel>=6.4' \
        scikit-build-core patchelf >&2
fi
PATH=$tools/bin:$PATH

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/bin" "$stage/lib"
cp "$build"/bin/{master,client} "$stage/bin"
[[ ! -d $build/lib/quadrille ]] || cp -r "$build/lib/quadrille" "$stage/lib"

# NVIDIA's libraries are too large to pack. Its wheels have them in nvidia/, beside our package.
plugin=$stage/lib/quadrille/libquadrille-cuda.so left_out=()
if [[ -e $plugin ]]; then
    nvidia=\$ORIGIN/../../../nvidia
    patchelf --force-rpath --set-rpath \
        "$nvidia/cu13/lib:$nvidia/cublas/lib:$nvidia/cudnn/lib:/usr/local/cuda/lib64" "$plugin"
    for library in $(patchelf --print-needed "$plugin" | grep '^libcu'); do
        left_out+=(--exclude "$library")
    done
fi

"$tools/bin/pip" wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
    --config-settings cmake.define.QUADRILLE_BUILT="$stage" --wheel-dir "$stage/plain" "$root" >&2
"$tools/bin/auditwheel" repair "${left_out[@]}" --wheel-dir "$stage/repaired" "$stage"/plain/*.whl \
    >"$stage/log" 2>&1 || { cat "$stage/log" >&2 && exit 1; }
mkdir -p "$2"
wheel=$(basename "$stage"/repaired/*.whl)
mv "$stage/repaired/$wheel" "$2"
echo "$2/$wheel"
