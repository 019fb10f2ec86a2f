#!/usr/bin/env bash
# The GPU bundle's `check`: tests Quadrille on this machine's GPU, offline. gpu-step.sh has the steps.
set -uo pipefail

readonly all_steps=(suite images table repeat clients kernels sanitizer benchmark)
readonly side_by_side=(images table repeat clients)
# In seconds. The suite and the steps after it that run side by side share the first two minutes.
readonly essential_limit=120
declare -rA limits=([suite]=60 [kernels]=60 [sanitizer]=100 [benchmark]=240)

usage() {
    cat <<END
usage: $0 [FLAGS] [STEP]...

Steps, all by default: ${all_steps[*]}

  --device D   cuda:N, by default cuda:0, or cpu, which implies --tiny
  --out DIR    for summary.txt, kernels.txt and logs.tar.gz; default: quadrille-check-<time>
  --slow N     gives every step N times as long
  --tiny       runs that only show that the steps work

Exit status: 0 all passed, 1 a step failed, 2 bad usage, 3 none failed but one was skipped.
END
}

refuse() {
    echo "$*" >&2
    exit 2
}

bundle=$(dirname "$(realpath "$0")")
device=cuda out=quadrille-check-$(date +%Y%m%d-%H%M%S) slow=1 tiny=
declare -A named=()
while (($# > 0)); do
    case $1 in
    --device | --out | --slow)
        [[ -n ${2:-} ]] || refuse "$1 needs a value"
        printf -v "${1#--}" %s "$2"
        shift
        ;;
    --tiny) tiny=1 ;;
    -h | --help) usage && exit ;;
    *)
        [[ $1 =~ ^[a-z]+$ && " ${all_steps[*]} " == *" $1 "* ]] || refuse "'$1' is no step; see --help"
        named[$1]=1
        ;;
    esac
    shift
done
[[ $device =~ ^(cpu|cuda(:[0-9]+)?)$ ]] || refuse "--device takes cuda, cuda:N or cpu"
[[ $slow =~ ^[1-9][0-9]{0,2}$ ]] || refuse "--slow takes a whole number from 1 to 999"
[[ ! -e $out/summary.txt ]] || refuse "$out holds an earlier check; name another folder"
[[ $device != cpu ]] || tiny=1
[[ $device != cuda ]] || device=cuda:0 # plain cuda would spread a run over every card
mkdir -p "$out" && out=$(realpath "$out") && work=$(mktemp -d) || exit 2

# Only the bundle's own programs count, and nothing is left outside the output folder.
unset QUADRILLE_CLIENT_PROGRAM QUADRILLE_TOKEN DOCKER SWARM
export QUADRILLE_CUDA_PLUGIN=$bundle/lib/quadrille/libquadrille-cuda.so
export HF_HUB_OFFLINE=1 # the bundle needs no network
export QUADRILLE_CACHE=$work/cache TMPDIR=$work PATH=$PATH:/usr/local/cuda/bin
export bundle device out tiny

# NVIDIA's libraries are often outside the loader's path: in the toolkit, or in PyTorch's wheels.
find_nvidia_libraries() {
    local folder name places='import sys, glob
for place in filter(None, sys.path):
    print(*glob.glob(place + "/nvidia/*/lib"), sep="\n")'
    while read -r folder; do
        for name in $(ldd "$bundle"/lib/quadrille/* 2>&1 | awk '/=> not found/ { print $1 }'); do
            if [[ -n $folder && -e $folder/$name ]]; then
                export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
                break
            fi
        done
    done < <(printf '%s\n' /usr/local/cuda{,/extras/CUPTI}/lib64 && python3 -c "$places" 2>/dev/null)
}

say() {
    printf '%s\n' "$@" | tee -a "$out/summary.txt"
}

wanted() {
    ((${#named[@]} == 0)) || [[ -n ${named[$1]:-} ]]
}

declare -A running=() # a step's name, by the process group that `timeout` leads
failed=0 skipped=0

# start STEP SECONDS
start() {
    wanted "$1" || return 0
    mkdir "$work/$1"
    (
        cd "$work/$1" &&
            exec timeout "$2" bash "$bundle/share/quadrille/gpu-step.sh" "$1" >step.log 2>&1
    ) </dev/null &
    running[$!]=$1
}

# conclude STEP STATUS
conclude() {
    local verdict=passed
    case $2 in
    0) ;;
    77) verdict=SKIPPED skipped=$((skipped + 1)) ;;
    124) verdict=FAILED failed=$((failed + 1)) && echo "Out of time; see --slow" >>"$work/$1/findings" ;;
    *) verdict=FAILED failed=$((failed + 1)) ;;
    esac
    say "$(printf '%-8s %-10s at %d s' $verdict "$1" $SECONDS)"
    [[ $verdict != FAILED || -s $work/$1/findings ]] || tail -n 1 "$work/$1/step.log" >"$work/$1/findings"
    [[ ! -s $work/$1/findings ]] || say "$(sed 's/^/    /' "$work/$1/findings")"
    [[ $verdict != FAILED ]] || tail -n 15 "$work/$1/step.log" | sed 's/^/    | /'
}

# Reports each step as it ends, and ends whatever that left behind.
await() {
    local group status
    while ((${#running[@]} > 0)); do
        sleep 0.1
        for group in "${!running[@]}"; do
            ! kill -0 "$group" 2>/dev/null || continue
            wait "$group"
            status=$?
            kill -KILL -- "-$group" 2>/dev/null
            conclude "${running[$group]}" $status
            unset "running[$group]"
        done
    done
}

keep_logs() {
    (cd "$work" && find . -path ./cache -prune -o -regextype egrep \
        -regex '.*\.(log|json|yml|csv)|.*/ensemble/mixture-1\.png' -print0 |
        tar --null -T - --warning=no-file-changed -czf "$out/logs.tar.gz")
}

finish() {
    local group
    for group in "${!running[@]}"; do
        kill -KILL -- "-$group" && wait "$group" 2>/dev/null
    done
    keep_logs
    rm -rf "$work"
}
trap finish EXIT
trap 'exit 130' INT TERM HUP

echo "This bundle needs $(<"$bundle/NEEDS")."
[[ $device == cpu ]] || find_nvidia_libraries
say "Device $device, $(nproc) cores; $("$bundle/bin/client" --version | grep commit)"
[[ -z $tiny ]] || say "TINY RUNS: they check the bundle itself, and their figures mean nothing"

start suite $((limits[suite] * slow))
await
for step in "${side_by_side[@]}"; do
    start "$step" $((essential_limit * slow - SECONDS))
done
await
keep_logs # the machine may be taken away before the end
for step in kernels sanitizer benchmark; do
    start $step $((limits[$step] * slow))
    await
done

if ((failed > 0)); then
    say "FAILED: $failed failed, $skipped skipped"
    exit 1
elif ((skipped > 0)); then
    say "INCOMPLETE: none failed, but $skipped skipped"
    exit 3
fi
say "PASSED: every step that was asked for"
