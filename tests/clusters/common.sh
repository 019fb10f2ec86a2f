# shellcheck shell=bash
# What the tests of all systems share. For `source`, by the first process of fresh namespaces.
set -euo pipefail
(($$ == 1)) || { echo "use ./run test-clusters" >&2 && exit 2; }

trap 'exit 1' TERM

step() { echo "== $*" && echo "(at $SECONDS s)"; }
list_jobs() { :; }
skip() { echo "skipped: $*" && exit 77; }

fail() {
    tail -v -n 15 "${log%.log}"/logs/*.log "$log" || true
    list_jobs || true
    ps -e -o pid,stat,comm
    echo "failed: $*"
    exit 1
}

# await SECONDS COMMAND...: whether the command succeeds in time.
await() {
    local end=$((SECONDS + $1))
    shift
    until "$@"; do
        ((SECONDS < end)) || return 1
        sleep 0.1
    done
}

eventually() { await 120 "$@" || fail "it never came true that: $*"; }
has_exited() { ! kill -0 "$1" 2>/dev/null; }
holds() { grep -qsE -- "$2" "$1"; }
expect() { holds "$1" "$2" || fail "$1 lacks '$2'"; }

# From here on /tmp is the test's own, and any user may run the programs in it.
chmod 1777 "$SCRATCH"
mkdir "$SCRATCH"/{bin,source,fetched}
cp "$BUILD"/bin/{master,client} "$SCRATCH/bin"
mount --bind "$(dirname "${BASH_SOURCE[0]}")/../.." "$SCRATCH/source" || skip "it cannot mount"
[[ ! -d $FETCHED ]] || mount --bind "$FETCHED" "$SCRATCH/fetched"
mount --rbind "$SCRATCH" /tmp
# HTCondor's jobs have a /tmp of their own, so what jobs need goes by this name.
mount --rbind /tmp /srv
mount -t tmpfs tmpfs /run
ip link set lo up || skip "it cannot set up a network"
# getaddrinfo wants an address other than 127.0.0.1, and the nodes' name must lead here.
ip address add 127.0.0.2/8 dev lo
echo "127.0.0.1 localhost $HOSTNAME ${HOSTNAME%%.*}" >/tmp/hosts
mount --bind /tmp/hosts /etc/hosts

work="/srv/it's \"a\" \$(folder) \$HOME %j"
export HOME=/srv/home PATH=/srv/shims:$PATH
mkdir -p "$work/data" $HOME
mkdir -m 777 /srv/shims
cd "$work"
as_user=() log=none.log

# 240 images of 8x8. Any bytes will do.
{
    printf '\0\0\10\3\0\0\0\360\0\0\0\10\0\0\0\10'
    head -c 15360 /bin/bash
} >data/train-images-idx3-ubyte
cat >base.yml <<'END'
grid: {size: 2}
trainer:
  n_iterations: 100
  params: {fitness: {fitness_sample_size: 20}, score: {enabled: false, features: random}}
network: {width: 16, latent_size: 8}
dataloader: {path: data, batch_size: 20, n_batches: 2}
master: {score_sample_size: 100}
general:
  checkpoint_period: 10
END

# configure LAUNCHER: writes run.yml, which differs from a local run's config in nothing else.
configure() {
    { cat base.yml && echo "launcher: $1"; } >run.yml
}

# start_master NAME ARGUMENT...: in the background, with its output in NAME.log.
start_master() {
    log=$1.log
    shift
    "${as_user[@]}" /srv/bin/master "$@" >"$log" 2>&1 &
    master=$!
}

master_ends_with() {
    local status=0
    await 120 has_exited "$master" 2>/dev/null || fail "the master does not end"
    wait "$master" 2>/dev/null || status=$?
    ((status == $1)) || fail "the master ended with status $status, not $1"
}

run_master() {
    start_master "${@:2}"
    master_ends_with "$1"
}

is_training() { holds "$1/logs/master.log" 'checkpoint of iteration'; }
pids_of() { ps -e -o pid=,stat=,comm= | awk -v name="^(quadrille-)?$1" '$2 !~ /Z/ && $3 ~ name { print $1 }'; }
nothing_is_left() {
    [[ -z $(pids_of '(clien|maste|tail)')$(list_jobs)$(find . -name '.quadrille-*') ]]
}

kill_a_client() {
    local clients
    mapfile -t clients < <(pids_of clien)
    kill -KILL "${clients[0]}"
}

# A whole run takes about a second, which is less than a scheduler may need to act.
signal_clients() { pids_of clien | xargs -r kill "-$1"; }

# reach_time_limit RUN: checks how much of two minutes its master is given, and skips to their end.
reach_time_limit() {
    local timer arguments
    eventually is_training "$1"
    timer=$(pids_of timeout)
    mapfile -d '' arguments <"/proc/$timer/cmdline"
    ((arguments[2] >= 30 && arguments[2] <= 90)) || fail "the master is given ${arguments[2]} s"
    kill -ALRM "$timer"
    eventually holds "$1/logs/submit.log" 'back to the queue'
}

# fail_at_first PROGRAM [WORDS]: its next two calls that start with the words fail, and do nothing.
fail_at_first() {
    local real
    real=$(type -P "$1")
    cat >"/srv/shims/$1" <<END
#!/bin/bash
if [[ \$* == "${2-}"* ]] && { mkdir "\$0.1" || mkdir "\$0.2"; } 2>/dev/null; then
    echo "$1: no answer" >&2
    exit 1
fi
exec $real "\$@"
END
    chmod +x "/srv/shims/$1"
}

token_stays_secret() {
    local token
    token=$(cat .quadrille-*/token 2>/dev/null ||
        sed -zn 's/^QUADRILLE_TOKEN=//p' "/proc/$(pids_of clien | sed -n 1p)/environ" | tr -d '\0')
    [[ -n $token ]] || fail "the run has no token"
    [[ $(ps -eww -o args) != *"$token"* ]] || fail "the token is in the process list"
    ! grep -rqsF -- "$token" "$1" "$1.log" || fail "the token is in the run's files"
}

same_networks_as_local() {
    local file
    [[ -d local ]] || run_master 0 local --config base.yml --out local --device cpu --threads 1
    for file in local/cell-*/*.safetensors; do
        cmp "$file" "$1/${file#local/}" || fail "$1 differs from a local run"
    done
}

test_dry_run() {
    step "a dry run starts nothing"
    run_master 0 dry --config run.yml --out dry --dry-run
    expect dry.log "$1"
    [[ ! -e dry ]] || fail "it made the run folder"
    nothing_is_left || fail "it left something"
}

test_lost_client() {
    step "a killed client changes no network"
    start_master healed --config run.yml --out healed
    eventually is_training healed
    kill_a_client
    master_ends_with 0
    expect healed.log 'on 2 clients'
    expect healed.log 'going on from iteration [1-9][0-9]* with 1 client'
    expect healed/logs/client-0.log 'device: cpu'
    eventually nothing_is_left
    same_networks_as_local healed
}

# shellcheck disable=SC2120
test_killed_master() {
    step "a killed master leaves nothing"
    start_master killed --config run.yml --out killed --set trainer.n_iterations=1000000 "$@"
    eventually is_training killed
    token_stays_secret killed
    kill -KILL "$master"
    master_ends_with 137
    eventually nothing_is_left
}

# test_waiting_jobs STATE ARGUMENT...
test_waiting_jobs() {
    step "jobs that wait in the queue end with the master"
    rm -rf waiting waiting.log
    start_master waiting --config run.yml --out waiting "${@:2}"
    eventually holds waiting.log "$1"
    kill -TERM "$master"
    master_ends_with 130
    nothing_is_left || fail "it left something"
}

test_failing_job() {
    step "a job that dies is reported with its log"
    run_master 1 failing --config run.yml --out failing \
        --set 'launcher.setup=[echo its last words, "false"]'
    expect failing.log '^its last words'
    expect failing.log 'every client ended before it was ready'
    eventually nothing_is_left
}

test_hanging_setup() {
    step "a set-up line that hangs ends with the master"
    start_master hanging --config run.yml --out hanging \
        --set 'launcher.setup=[echo it hangs, tail -f /dev/null]'
    eventually holds hanging/logs/client-0.log 'it hangs'
    kill -TERM "$master"
    master_ends_with 130
    eventually nothing_is_left
}

test_sweep() {
    step "a sweep ranks its trials and skips them the next time"
    local sweep=(sweep --config run.yml --out swept --set trainer.n_iterations=2
        --set 'sweep={grid: {dataloader.batch_size: [10, 20]}, parallel: 1}')
    run_master 0 swept "${sweep[@]}"
    [[ $(grep -c '"finished"' swept/trials.csv) == 2 ]] || fail "not all trials finished"
    expect swept/logs/trial-1.log 'Grid: 2x2 on 1 local client'
    run_master 0 again "${sweep[@]}"
    expect again.log '2 finished before'
    eventually nothing_is_left
}
