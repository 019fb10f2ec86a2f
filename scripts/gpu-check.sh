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
if [[ -e $out/run ]]; then
    echo "$out holds an earlier check; name another folder" >&2
    exit 2
fi
mkdir -p "$out" || exit 2

# Only the bundle's own plug-in counts, and each step sets its precision.
unset QUADRILLE_CUDA_PLUGIN QUADRILLE_FP32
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

# The limits, with 5 s for each step to stop, add up to 475 s.
if [[ $device == cpu ]]; then
    title="CPU ONLY: this checks the bundle itself, and says nothing about a GPU"
    training=(--set trainer.n_iterations=1 --set grid.size=1)
    step self-test 45 "${self_test[@]}"
    skip self-test-fp32 "needs a GPU"
    skip sanitizer "needs a GPU"
else
    title="Device $device"
    training=(--set trainer.n_iterations=10 --set grid.size=3)
    find_nvidia_libraries
    step self-test 45 "${self_test[@]}"
    step self-test-fp32 25 env QUADRILLE_FP32=1 "${self_test[@]}"
    if command -v compute-sanitizer >/dev/null; then
        # Only memory errors count: cuBLAS and cuDNN probe the driver with calls that may fail.
        step sanitizer 120 compute-sanitizer --tool memcheck --report-api-errors no \
            --error-exitcode 1 "${self_test[@]}"
    else
        skip sanitizer "compute-sanitizer is not installed"
    fi
fi

step training 120 "$here/bin/master" --local --device "$device" --out "$out/run" \
    --set "dataloader.path='${here//\'/\'\'}/data'" "${training[@]}"

if [[ -x $here/bin/bench ]]; then
    step benchmark 140 "$here/bin/bench" --device "$device" --data "$here/data"
else
    skip benchmark "the bundle was made without bin/bench"
fi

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
    printf '%s\n' "${summary[@]}" "$verdict"
} | tee "$out/summary.txt"
exit "$status"
