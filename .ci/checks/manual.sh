#!/usr/bin/env bash
# What a new user types first must work as it is printed, in a fresh clone, and leave nothing that
# git would offer to commit. The README installs the wheel, which is then tested too.
set -euo pipefail
cd "$(dirname "$0")/../.."

fail() {
    echo "manual: $*" >&2
    exit 1
}

# follow PAGE: runs the page's shell blocks in one shell, and then its Python blocks.
follow() {
    git clean -qfdx -e /build -e /.venv
    python3 tests/docs/make_inputs.py
    commands=$(awk '/^ *```/ { inside = /```sh$/; next } inside' "$1")
    [[ -n $commands ]] || fail "$1 has no commands"
    printf '%s\n' "source tests/docs/reduce.sh" "$commands" "python tests/docs/run_notebook.py $1" \
        >"$place/commands"
    timeout 600 bash -euxo pipefail "$place/commands" </dev/null >"$place/log" 2>&1 ||
        fail "a command of $1 failed: $(tail -n 20 "$place/log")"
    left=$(git ls-files --others --exclude-standard -x /my-pictures -x /orders.csv --directory)
    [[ -z $left ]] || fail ".gitignore lacks what $1 makes: $left"
    echo "manual: $1 passed"
}

with_pytorch=$(scripts/python-env.sh)
FINISHED_BUILD=$(realpath "${QUADRILLE_BUILD_DIR:-build-ci/plain}") REAL_CMAKE=$(command -v cmake)
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
# Changes that are not yet committed count too.
git clone -q --no-checkout . "$place/clone"
git ls-files -z --cached --others --exclude-standard |
    tar -c --null --ignore-failed-read -T - | tar -x -C "$place/clone"
cd "$place/clone"
git add -A
python3 tests/docs/check_links.py

mkdir "$place/tools"
ln -s "$PWD/tests/docs/cmake.sh" "$place/tools/cmake"
export FINISHED_BUILD REAL_CMAKE PATH=$place/tools:$PWD/.venv/bin:$PATH
export QUADRILLE_CMAKE_FLAGS=-DQUADRILLE_CUDA=OFF QUADRILLE_CACHE=$place/cache PIP_COMPILE=0
export QUADRILLE_DATA_MIRROR=http://127.0.0.1:1 HF_HUB_OFFLINE=1 # no data is downloaded
unset QUADRILLE_BUILD_DIR DOCKER

follow README.md
follow docs/tutorial.md
PYTHON_WITH_PYTORCH=$with_pytorch python tests/wheel/check_package.py
