#!/usr/bin/env bash
# A short, seeded pass of libFuzzer over each parser, under ASan and UBSan.
# For a longer one: .ci/checks/fuzz.sh RUNS [TARGET...]. An input that fails is left in build-ci/fuzz.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packages.sh
source scripts/packages.sh
install_packages clang libclang-rt-dev libomp-dev

build=$PWD/build-ci/fuzz
runs=${1:-1000}
CC=clang cmake -S . -B "$build" -G Ninja --log-level=ERROR -DCMAKE_BUILD_TYPE=Debug \
    -DQUADRILLE_CUDA=OFF -DQUADRILLE_SANITIZE=address,undefined \
    -DCMAKE_C_FLAGS=-fsanitize=fuzzer-no-link -DCMAKE_C_FLAGS_DEBUG=-g1 >/dev/null
ninja -C "$build" fuzz >"$build/build.log" || { tail -n 50 "$build/build.log" && exit 1; }

FUZZ_SEEDS=$(mktemp -d)
trap 'rm -rf "$FUZZ_SEEDS"' EXIT
"$(scripts/python-env.sh)" tests/fuzz/seeds.py build-ci/plain/bin/master "$FUZZ_SEEDS"

fuzz_one() {
    local log=$build/$1.log
    if ! FUZZ_TARGET=$1 "$build/fuzz" -seed=1 -runs="$runs" -timeout=60 -rss_limit_mb=4096 \
        -artifact_prefix="$build/$1-" "$FUZZ_SEEDS/corpus/$1" >"$log" 2>&1; then
        echo "$1 failed:"
        grep -v '^#[0-9]' "$log" | tail -n 50
        return 1
    fi
    echo "$1: $(grep DONE "$log")"
}
export -f fuzz_one
export build runs FUZZ_SEEDS

targets=("${@:2}")
((${#targets[@]} > 0)) || mapfile -t targets < <(ls "$FUZZ_SEEDS/corpus")
# shellcheck disable=SC2016
printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz_one "$0"'
