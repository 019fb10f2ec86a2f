#!/usr/bin/env bash
# Stands in for cmake, ctest and master under those names, so that the manual's commands do less
# work. Each passes its arguments on unchanged, and adds some.
set -euo pipefail

case ${0##*/} in
cmake)
    [[ $1 == --build ]] || exec "$REAL_CMAKE" "$@" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=
    "$REAL_CMAKE" "$@" --target master client
    if [[ ! -L $2/bin/master ]]; then
        mv "$2/bin/master" "$2/bin/real-master"
        cp "$0" "$2/bin/reduce.sh"
        ln -s reduce.sh "$2/bin/master"
    fi
    ;;
ctest)
    exec "$REAL_CTEST" "$@" --show-only >/dev/null
    ;;
master)
    smaller=()
    if [[ $1 == -* || $1 == train || $1 == sweep ]]; then
        smaller=(--set trainer.n_iterations=2 --set dataloader.n_batches=2
            --set master.score_sample_size=100 --set trainer.params.score.score_sample_size=100
            --set trainer.params.score.features=random)
    fi
    exec "$(dirname "$0")/real-master" "$@" "${smaller[@]}"
    ;;
esac
