#!/usr/bin/env bash
# One step of the GPU bundle's check, in an empty folder. Lines for the summary go to the file
# `findings`. Exit status 77 is a skip.
set -euo pipefail
: "${bundle:?}" "${device:?}" "${out:?}" "${tiny?}"
export PATH=$bundle/bin:$PATH LC_ALL=C
# shellcheck source=scripts/gpu-data.sh
source "$bundle/share/quadrille/gpu-data.sh"

# Another rounding acts like another seed, and seeds differ by less than this.
readonly fid_factor=2
readonly images=(--set "dataloader.path='${bundle//\'/\'\'}/data/images'")
readonly table=(--set "dataloader.path='${bundle//\'/\'\'}/data/table.csv'")
readonly short=(--set trainer.n_iterations=4 --set dataloader.n_batches=20
    --set master.score_sample_size=1000 --set trainer.params.score.features=random)
shrunk=()
[[ -z $tiny ]] || shrunk=(--set grid.topology=ring --set grid.size=2 --set network.width=2
    --set dataloader.n_batches=3 --set dataloader.batch_size=4 --set report.enabled=false
    --set trainer.params.fitness.fitness_sample_size=4 --set master.score_sample_size=20
    --set trainer.params.score.enabled=false --set trainer.params.score.features=random)

note() {
    printf '%s\n' "$*" >>findings
}

fail() {
    note "$*"
    exit 1
}

skip() {
    note "$*"
    exit 77
}

# Waits for the jobs in the background whose ids are given, and fails if one did.
await() {
    local job status=0
    for job in "$@"; do
        wait "$job" || status=1
    done
    return $status
}

# run NAME MASTER_FLAG...: a run that quietly does without the GPU, or its graphs, has failed.
run() {
    local name=$1 detour
    if ! master "${@:2}" >>"$name.log" 2>&1; then
        tail -n 8 "$name.log"
        fail "$name: $(tail -n 1 "$name.log")"
    fi
    if detour=$(cat ./*.log "$name"/logs/*.log | grep -E 'without this CUDA graph|(scoring|measuring).* on the CPU'); then
        fail "$name: ${detour%%$'\n'*}"
    fi
}

# train NAME MASTER_FLAG...
train() {
    run "$1" --out "$1" --device "$device" "${@:2}" "${shrunk[@]}"
}

# fid_of NAME: of the mixture that the run hands out; nothing, if that is no number.
fid_of() {
    sed -n '/^\t"result":/,/^\t}/s/^\t\t"fid":\t\([0-9][^,]*\).*/\1/p' "$1/scores.json"
}

# score_alike NAME OTHER_NAME
score_alike() {
    local fid other
    fid=$(fid_of "$1") other=$(fid_of "$2")
    [[ -n $fid && -n $other ]] || fail "An FID is missing: '$fid' and '$other'"
    note "$(printf 'FID %.4g for %s, and %.4g for %s' "$fid" "$1" "$other" "$2")"
    awk "BEGIN { exit !($fid < $fid_factor * $other && $other < $fid_factor * $fid) }" ||
        fail "They differ by more than a factor of $fid_factor"
}

# like_the_cpu MASTER_FLAG...
like_the_cpu() {
    local flags=("$@" ${tiny:+--set trainer.n_iterations=2})
    train reference-cpu "${flags[@]}" --device cpu --threads 4 &
    train device "${flags[@]}"
    await $!
    score_alike device reference-cpu
}

# same_bytes NAME OTHER_NAME: every cell's networks, and the last checkpoint's optimizer state.
same_bytes() {
    local file
    for file in "$1"/{cell-*,checkpoint/iteration-4}/*.safetensors; do
        cmp "$file" "$2/${file#*/}" || fail "$2 differs from $1 in ${file#*/}"
    done
}

repeats() {
    local flags=("${images[@]}" "${short[@]}" --set "network.name=$1"
        --set trainer.params.lr_schedule=constant --set master.calculate_score=false) jobs=()
    train "$1" "${flags[@]}" &
    jobs+=($!)
    train "$1-again" "${flags[@]}" &
    jobs+=($!)
    train "$1-resumed" "${flags[@]}" --set trainer.n_iterations=2
    run "$1-resumed" --resume "$1-resumed" --device "$device" --set trainer.n_iterations=4
    await "${jobs[@]}"
    same_bytes "$1" "$1-again"
    same_bytes "$1" "$1-resumed"
    note "$1: a second run and a resumed one have the same bytes"
}

# Reads lines of timeline.c. Kernels overlap, so their shares may add up to more than the whole.
sum_kernels() {
    sort -n | awk '
        NR == 1 { first = reached = $1 }
        $1 + $2 > reached { busy += $1 + $2 - ($1 > reached ? $1 : reached); reached = $1 + $2 }
        { time[$3] += $2; calls[$3]++ }
        END {
            printf "%d kernels in %.3f s, busy for %.3f s\n", NR, (reached - first) / 1e9, busy / 1e9
            fflush()
            for (name in time)
                printf "%5.1f%% %8d x %9.1f us  %s\n", 100 * time[name] / busy, calls[name],
                    time[name] / calls[name] / 1e3, name | "sort -rn"
        }' | "$(command -v c++filt || echo cat)"
}

# time_kernels NETWORK GRID_SIZE BATCHES: of training alone, without scores.
time_kernels() {
    local flags=("${images[@]}" "${short[@]}" --set "network.name=$1" --set "grid.size=$2"
        --set "dataloader.n_batches=$3" --set trainer.params.score.enabled=false
        --set master.calculate_score=false) largest
    CUDA_INJECTION64_PATH=$timeline QUADRILLE_TIMELINE=$PWD/$1.timeline train "$1" "${flags[@]}"
    # The master leaves a file too.
    largest=$(find . -name "$1.timeline.*" -size +0 -printf '%s %p\n' | sort -n | tail -n 1)
    [[ -n $largest ]] || fail "$1: no kernel was recorded"
    sum_kernels <"${largest#* }" >"$1.txt"
    printf '%s, %sx%s: %s\n\n' "$1" "$2" "$2" "$(<"$1.txt")" >>"$out/kernels.txt"
    note "$1: $(head -n 4 "$1.txt" | cut -c -150)"
}

step_suite() {
    local status=0
    client --self-test --device "$device" >suite.log 2>&1 || status=$?
    grep -m 8 -E '^(Conformance|FAILED|warning|[0-9]+ passed)' suite.log >>findings || true
    ((status == 0)) || fail "It ended with status $status, after: $(tail -n 1 suite.log)"
}

# The CPU has time for a tenth of the default steps. --tiny sets a width, so the network is named.
step_images() {
    like_the_cpu "${images[@]}" --set network.name=residual --set trainer.n_iterations=2
}

step_table() {
    like_the_cpu "${table[@]}"
}

step_repeat() {
    repeats four_layer_perceptron &
    local job=$!
    repeats residual
    await $job
}

step_clients() {
    local i address nodes=
    for i in 0 1; do
        client --listen 127.0.0.1:0 --device "$device" --threads 2 >"address-$i" 2>"client-$i.log" &
        until address=$(grep -so '127.0.0.1:[0-9]*' "address-$i"); do
            kill -0 $! 2>/dev/null || fail "client $i: $(tail -n 1 "client-$i.log")"
            sleep 0.1
        done
        nodes+="${nodes:+, }{address: 127.0.0.1, port: ${address#*:}}"
    done
    train one-client "${images[@]}" "${short[@]}" --set grid.size=2 &
    train two-clients "${images[@]}" "${short[@]}" --set grid.size=2 \
        --set "general.distribution.client_nodes=[$nodes]"
    await $!
    (($(grep '"client":' two-clients/scores.json | sort -u | wc -l) == 2)) ||
        fail "One of the two clients was lost"
    score_alike two-clients one-client
}

step_kernels() {
    local timeline=$bundle/lib/quadrille/libquadrille-timeline.so
    [[ $device != cpu ]] || skip "It needs a GPU"
    [[ -f $timeline ]] || skip "The bundle was made without CUPTI"
    [[ $(ldd "$timeline") != *libcupti*"not found"* ]] || skip "CUPTI is not installed"
    # Gets the first-use check, if it is still due, out of the timeline.
    client --listen 127.0.0.1:0 --device "$device" --lifeline - </dev/null
    time_kernels four_layer_perceptron 5 200
    time_kernels convolutional 3 50
    time_kernels residual 3 50
}

step_sanitizer() {
    [[ $device != cpu ]] || skip "It needs a GPU"
    command -v compute-sanitizer >/dev/null || skip "compute-sanitizer is not installed"
    # Only memory errors count: cuBLAS and cuDNN probe the driver with calls that may fail.
    if ! compute-sanitizer --tool memcheck --report-api-errors no --error-exitcode 1 \
        "$bundle/bin/client" --self-test --device "$device"; then
        ! grep -q 'Device not supported' step.log || skip "compute-sanitizer refuses this device"
        exit 1
    fi
}

# The targets are for 60,000 images, and the speed does not depend on what they show.
step_benchmark() {
    resize_idx "$bundle/data/images" data 60000
    bench --device "$device" --data data --quick ${tiny:+--iterations 1 --batches 2 5x5}
    [[ -n $tiny ]] || grep -E '^(5x5|dcgan): |: (met|MISSED)$' step.log >>findings
    ! grep -q 'SKIPPED PyTorch' step.log ||
        skip "No PyTorch to compare with; QUADRILLE_PYTHON names a Python that has it"
}

"step_$1"
