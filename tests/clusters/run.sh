#!/usr/bin/env bash
# usage: run.sh BUILD_FOLDER [NAME]...
# Tests the launchers against the real systems. Each runs in network, mount and process namespaces
# of its own, so it reaches no network and nothing of it outlives its test.
# The status is 1 if any failed, and 77 if all, or any that was named, was skipped.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/packages.sh
source "$here/../../scripts/packages.sh"
build=$(realpath "$1")
shift
named=$#
((named)) || set -- swarm stack slurm condor ssh tmux
export PATH=$PATH:/usr/sbin:/sbin
SKIPPED=77

declare -A needs=(
    [tmux]="tmux" [ssh]="openssh-server openssh-client rsync tmux"
    [slurm]="slurmctld slurmd slurm-client munge" [condor]="patchelf"
    [swarm]="docker.io" [stack]="docker.io" [image]="docker.io debootstrap"
    [multicluster]="slurmctld slurmd slurm-client munge slurmdbd mariadb-server")
packages=(iproute2 procps)
for name; do
    [[ -v needs[$name] ]] || { echo "'$name' is none of: ${!needs[*]}" >&2 && exit 2; }
    read -ra more <<<"${needs[$name]}"
    packages+=("${more[@]}")
done

isolated=(unshare --net --mount --pid --fork --kill-child --mount-proc)
if ((EUID != 0)) || ! "${isolated[@]}" true; then
    echo "SKIPPED $*: making namespaces needs root"
    exit $SKIPPED
fi

# Debian starts a package's daemons unless policy-rc.d forbids it. These must not meet a network.
install_quietly() {
    local policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        trap 'rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' >$policy
        chmod +x $policy
    fi
    install_packages "$@"
}
(install_quietly "${packages[@]}") || echo "Some packages could not be installed." >&2

results=$build/clusters
mkdir -p "$results"

# Leaves the verdict in NAME.status, and all output in NAME.log.
test_system() {
    local name=$1 status=0 start=$SECONDS scratch
    scratch=$(mktemp -d)
    {
        [[ ! -x $here/fetch-$name.sh ]] ||
            timeout --kill-after=10 900 "$here/fetch-$name.sh" "$results/$name" ||
            { echo "skipped: it could not be fetched" && status=$SKIPPED; }
        ((status)) || exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 BUILD="$build" \
            FETCHED="$results/$name" SCRATCH="$scratch" \
            timeout --kill-after=70 900 "${isolated[@]}" "$here/$name.sh" &
        trap 'kill $!; wait $! || true' TERM
        ((status)) || wait $! || status=$?
    } >"$results/$name.log" 2>&1 </dev/null
    rm -rf --one-file-system "$scratch"
    echo $status >"$results/$name.status"
    case $status in
    0) echo "passed $name in $((SECONDS - start)) s: $(sed -n 's/^== //p' "$results/$name.log" | paste -sd ';' | sed 's/;/; /g')" ;;
    "$SKIPPED") echo "SKIPPED $name: $(sed -n 's/^skipped: //p' "$results/$name.log")" ;;
    *) tail -n 60 "$results/$name.log" && echo "FAILED $name; see $results/$name.log" ;;
    esac
}

# They mostly wait for their schedulers, so they run side by side.
trap 'jobs -p | xargs kill; wait; exit 130' INT TERM
for name; do
    rm -f "$results/$name.status"
    test_system "$name" &
done
wait
skipped=0
for name; do
    status=$(<"$results/$name.status")
    ((status == 0 || status == SKIPPED)) || exit 1
    ((status == 0)) || skipped=$((skipped + 1))
done
((named ? skipped == 0 : skipped < $#)) || exit $SKIPPED
