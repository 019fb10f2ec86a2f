#!/usr/bin/env bash
# The commands that a new user types first must work as they are printed, in a fresh clone, and
# leave nothing that git would offer to commit. tests/docs/reduce.sh keeps them short.
set -euo pipefail
cd "$(dirname "$0")/../.."

fail() {
    echo "manual: $*" >&2
    exit 1
}

# follow PAGE BLOCKS: runs that many of the page's shell blocks in one shell, beside the build.
follow() {
    git clean -qfdx -e /build
    python3 tests/docs/make_inputs.py
    awk -v most="$2" '/^ *```/ { inside = /```(sh|bash|shell)$/ && ++blocks <= most; next } inside' \
        "$1" >"$place/commands"
    [[ -s $place/commands ]] || fail "$1 has no commands"
    timeout 600 bash -euxo pipefail "$place/commands" </dev/null >"$place/log" 2>&1 ||
        fail "a command of $1 failed: $(tail -n 20 "$place/log")"
    left=$(git ls-files --others --exclude-standard -x /my-pictures -x /orders.csv --directory)
    [[ -z $left ]] || fail ".gitignore lacks what $1 makes: $left"
    echo "manual: $1 passed"
}

place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
# Changes that are not yet committed count too.
git clone -q --no-checkout . "$place/clone"
git ls-files -z --cached --others --exclude-standard |
    tar -c --null --ignore-failed-read -T - | tar -x -C "$place/clone"
cd "$place/clone"
git add -A

mkdir "$place/tools"
for tool in cmake ctest; do
    ln -s "$PWD/tests/docs/reduce.sh" "$place/tools/$tool"
done
REAL_CMAKE=$(command -v cmake) REAL_CTEST=$(command -v ctest)
export REAL_CMAKE REAL_CTEST PATH=$place/tools:$PWD/build/bin:$PATH
export QUADRILLE_CMAKE_FLAGS=-DQUADRILLE_CUDA=OFF QUADRILLE_CACHE=$place/cache
export QUADRILLE_DATA_MIRROR=http://127.0.0.1:1 HF_HUB_OFFLINE=1 # nothing is downloaded
unset QUADRILLE_BUILD_DIR DOCKER

all=1000
follow README.md $all
follow docs/data.md 1
follow docs/pictures.md 1
[[ ! -e docs/tutorial.md ]] || follow docs/tutorial.md $all
