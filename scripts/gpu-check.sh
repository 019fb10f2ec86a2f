#!/usr/bin/env bash
# The GPU bundle's `check`: tests Quadrille on this machine's GPU, offline, in under 8 minutes.
# Exit status: 0 all passed, 1 a step failed, 2 bad usage, 3 none failed but one was skipped.
set -uo pipefail

usage() {
    echo "usage: $0 [--device cuda|cuda:N|cpu] [--out DIR]" >&2
    exit 2
}

here=$(dirname "$(realpath "$0")")
device=cuda
out=
while (($# > 0)); do
    (($# >= 2)) || usage
    case $1 in
    --device) device=$2 ;;
    --out) out=$2 ;;
    *) usage ;;
    esac
    shift 2
done
[[ $device =~ ^(cpu|cuda(:[0-9]+)?)$ ]] || usage
out=${out:-quadrille-check-$(date +%Y%m%d-%H%M%S)}
if [[ -e $out/self-test.log ]]; then
    echo "$out holds an earlier check; name another folder" >&2
    exit 2
fi
mkdir -p "$out" || exit 2

# Only the bundle's own plug-in counts, and nothing is left outside the output folder.
unset QUADRILLE_CUDA_PLUGIN
QUADRILLE_CACHE=$(realpath "$out")/cache
export QUADRILLE_CACHE
PATH=$PATH:/usr/local/cuda/bin

nvidia_is_missing() {
    [[ $(ldd "$here/lib/quadrille/libquadrille-cuda.so" 2>&1) == *"=> not found"* ]]
}

# cuBLAS and cuDNN are often outside the loader's path: in the toolkit, or in PyTorch's wheels.
find_nvidia_libraries() {
    local folder places='import sys, glob
for place in filter(None, sys.path):
    print(*glob.glob(place + "/nvidia/*/lib"), sep="\n")'
    while read -r folder; do
        if [[ -d $folder ]] && nvidia_is_missing; then
            export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
        fi
    done < <(echo /usr/local/cuda/lib64 && python3 -c "$places" 2>/dev/null)
}

summary=()
failed=0
skipped=0

note() {
    summary+=("$(printf '%-8s %-15s %s' "$@")")
    echo "${summary[-1]}"
}

skip() {
    skipped=$((skipped + 1))
    note SKIPPED "$1" "$2"
}

# step NAME SECONDS COMMAND...
step() {
    local name=$1 limit=$2 start=$SECONDS log=$out/$1.log status reason
    shift 2
    echo "running  $name (at most $limit s)"
    timeout --foreground --signal=INT --kill-after=5 "$limit" "$@" >"$log" 2>&1 </dev/null
    status=$?
    if ((status == 0)); then
        note passed "$name" "$((SECONDS - start)) s"
        return
    fi
    tail -n 15 "$log" | sed 's/^/    /'
    if [[ $name == sanitizer ]] && grep -q 'Device not supported' "$log"; then
        skip "$name" "compute-sanitizer does not support this device; see $log"
        return
    fi
    reason="exit status $status"
    ((SECONDS - start < limit)) || reason="not done in $limit s"
    failed=$((failed + 1))
    note FAILED "$name" "$reason; see $log"
}

trap 'exit 130' INT
echo "This bundle needs $(<"$here/NEEDS")."
self_test=("$here/bin/client" --self-test --device "$device")

# train NAME SECONDS SETTING...
train() {
    local name=$1 limit=$2 setting settings=()
    for setting in "dataloader.path='${here//\'/\'\'}/data'" "${@:3}"; do
        settings+=(--set "$setting")
    done
    step "$name" "$limit" "$here/bin/master" --local --device "$device" --out "$out/$name" \
        "${settings[@]}"
    if grep -qrs 'without this CUDA graph' "$out/$name.log" "$out/$name/logs"; then
        failed=$((failed + 1))
        note FAILED "$name" "a step could not be recorded as a graph; see $out/$name/logs"
    fi
}

# The limits, with 5 s for each step to stop, add up to 475 s.
if [[ $device == cpu ]]; then
    title="CPU ONLY: this checks the bundle itself, and says nothing about a GPU"
    size=(grid.size=1 trainer.n_iterations=1 dataloader.n_batches=10 network.width=16
        master.score_sample_size=500 trainer.params.score.score_sample_size=500)
    bench_size=(--iterations 1 --batches 2 dcgan)
    step self-test 40 "${self_test[@]}"
    skip sanitizer "needs a GPU"
else
    title="Device $device"
    size=(grid.size=3 trainer.n_iterations=3 master.score_sample_size=2000)
    bench_size=()
    find_nvidia_libraries
    step self-test 40 "${self_test[@]}"
    if command -v compute-sanitizer >/dev/null; then
        # Only memory errors count: cuBLAS and cuDNN probe the driver with calls that may fail.
        step sanitizer 100 compute-sanitizer --tool memcheck --report-api-errors no \
            --error-exitcode 1 "${self_test[@]}"
    else
        skip sanitizer "compute-sanitizer is not installed"
    fi
fi
train perceptron 45 network.name=four_layer_perceptron "${size[@]}"
train dcgan 55 network.name=convolutional dataloader.n_batches=150 "${size[@]}"
step benchmark 210 "$here/bin/bench" --device "$device" --data "$here/data" --quick \
    "${bench_size[@]}"
if grep -q 'SKIPPED PyTorch' "$out/benchmark.log"; then
    skip pytorch "no PyTorch to compare with; QUADRILLE_PYTHON names a Python that has it"
fi
rm -rf "$QUADRILLE_CACHE"

if ((failed > 0)); then
    verdict="FAILED: $failed failed, $skipped skipped" status=1
elif ((skipped > 0)); then
    verdict="INCOMPLETE: none failed, but $skipped skipped" status=3
else
    verdict="PASSED: every step ran" status=0
fi
echo
{
    echo "$title"
    grep -m 1 '^Conformance of' "$out/self-test.log"
    grep -E '^(5x5|dcgan): |: (met|MISSED)$' "$out/benchmark.log"
    printf '%s\n' "${summary[@]}" "$verdict"
} | tee "$out/summary.txt"
exit "$status"
