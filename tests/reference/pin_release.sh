#!/usr/bin/env bash
# Made tests/fixtures/release-0.1.0 with the programs of commit 72ec950: pin_release.sh BIN_FOLDER.
# For each case it keeps a cell's first state, a run of two iterations, its samples, and the cell's
# state after a resume for a third. Never run it with a later build.
set -euo pipefail
master=$(realpath "$1")/master
cd "$(dirname "$(realpath "$0")")/../fixtures/release-0.1.0"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export QUADRILLE_CACHE=$work/cache

train() {
    "$master" --device cpu --set "general.output_dir=$work" "$@" >/dev/null
}

for config in *.yml; do
    name=${config%.yml}
    mkdir "$name"
    train --config "$config" --out "$work/$name-0" --set trainer.n_iterations=0
    cp "$work/$name-0/checkpoint/iteration-0/state-0-0.safetensors" "$name/first.safetensors"
    "$master" --device cpu --config "$config" --out "$name/run" >/dev/null
    "$master" generate --mixture-source "$name/run" -o "$name" --sample-size 4 --format csv
    cp -r "$name/run" "$work/$name-3"
    train --resume "$work/$name-3" --set trainer.n_iterations=3
    cp "$work/$name-3/checkpoint/iteration-3/state-0-0.safetensors" "$name/resumed.safetensors"
    find "$name/run" -name '*.png' -delete -o -name '*.jpg' -delete
    rm -r "$name/run/logs" output
done
