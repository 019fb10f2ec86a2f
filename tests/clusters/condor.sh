#!/usr/bin/env bash
# The HTCondor launcher, master submit and sweeps. The pool runs as root, as an installed one does,
# so its jobs have a memory limit and a /tmp of their own. The master runs as the user daemon.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"

as_user=(setpriv --reuid=daemon --regid=daemon --clear-groups)
is_ready() { "${as_user[@]}" condor_q && [[ -n $("${as_user[@]}" condor_status -af Name) ]]; } &>/dev/null

# HTCondor makes its cgroups at the top of each hierarchy. It is shown a group below the test's own
# as that top, so that its jobs stay within whatever limits the test has.
confine_cgroups() {
    local controller own
    [[ -d /sys/fs/cgroup/memory ]] || return
    mkdir /run/cgroup && mount --rbind /sys/fs/cgroup /run/cgroup &&
        mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup || return
    for controller in memory cpu,cpuacct freezer devices; do
        own=$(sed -nE "s/^[0-9]+:(.*,)?${controller#*,}(,.*)?://p" /proc/self/cgroup)
        cgroups+=("/run/cgroup/${controller#*,}$own/quadrille-test-${SCRATCH##*.}")
        mkdir "${cgroups[-1]}" /sys/fs/cgroup/$controller &&
            mount --bind "${cgroups[-1]}" /sys/fs/cgroup/$controller || return
    done
    # Or a job would outgrow its limit into the machine's swap.
    echo 0 >/sys/fs/cgroup/memory/memory.swappiness
}

stop_condor() {
    kill -QUIT "$pool" || true
    await 60 has_exited "$pool" || true
    ((${#cgroups[@]} == 0)) || find "${cgroups[@]}" -depth -type d -exec rmdir {} + || true
}

start_condor() {
    mkdir -p /srv/pool/{log,spool,execute,lock,run,bin}
    ln -s /tmp/fetched/usr/bin/condor_* /srv/pool/bin
    export CONDOR_CONFIG=/srv/pool/config PATH=$PATH:/srv/pool/bin
    cat >$CONDOR_CONFIG <<'END'
RELEASE_DIR = /tmp/fetched/usr
LIBEXEC = $(RELEASE_DIR)/libexec/condor
LOCAL_DIR = /srv/pool
LOCK = /srv/pool/lock
RUN = /srv/pool/run
LOCAL_DISK_LOCK_DIR = /srv/pool/lock
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD
CONDOR_HOST = 127.0.0.1
NETWORK_INTERFACE = 127.0.0.1
ENABLE_IPV6 = false
USE_SHARED_PORT = false
UID_DOMAIN = localhost
FILESYSTEM_DOMAIN = localhost
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_READ = *
ALLOW_WRITE = daemon@* condor@* root@* bin@*
ALLOW_DAEMON = $(ALLOW_WRITE)
ALLOW_NEGOTIATOR = $(ALLOW_WRITE)
ALLOW_ADMINISTRATOR = $(ALLOW_WRITE)
NUM_CPUS = 8
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 5
RUNBENCHMARKS = false
ENABLE_KERNEL_TUNING = false
DOCKER =
SINGULARITY =
STARTD_DETECT_GPUS =
PREEN =
MAIL = /bin/true
END
    echo "CONDOR_IDS = $(id -u bin).$(id -g bin)" >>$CONDOR_CONFIG
    $limits_memory || echo 'BASE_CGROUP =' >>$CONDOR_CONFIG
    chown -R bin:bin /srv/pool/{log,spool,execute,lock,run}
    chown -R daemon:daemon "$work" "$HOME"
    /tmp/fetched/usr/sbin/condor_master -f >/tmp/condor.log 2>&1 &
    pool=$!
    trap stop_condor EXIT
    await 60 is_ready
}

cgroups=() limits_memory=true
confine_cgroups || limits_memory=false
start_condor || skip "HTCondor does not start: $(tail -qn 1 /tmp/condor.log /srv/pool/log/MasterLog)"
list_jobs() { "${as_user[@]}" condor_q -af ClusterId JobStatus HoldReason; }
configure '{type: condor, clients: 2, time: 10m, directives: [priority = 1]}'

test_dry_run '^allowed_execute_duration = 600$'

large=(--config run.yml --set network.width=1024 --set trainer.n_iterations=1 --set launcher.clients=1
    --set master.score_sample_size=20)

# Follows the client until the master ends, and keeps in `peak` the most kB that it held.
peak=0
follow_client() {
    local held
    held=$(pids_of clien | sed 's|.*|/proc/&/status|' | xargs -r cat 2>/dev/null |
        awk '/^(RssAnon|VmSwap):/ { sum += $2 } END { print sum + 0 }') || true
    ((held < peak)) || peak=$held
    has_exited "$master"
}

# This is the pool's first job, since HTCondor may remove a slot's cgroup under its next one.
if $limits_memory; then
    start_master cramped "${large[@]}" --out cramped --set launcher.memory=128M
    eventually follow_client
    # The client needs about 270 MB. One that got them has shown that the pool holds no job back.
    ((peak < 160 * 1024)) || limits_memory=false
fi
if $limits_memory; then
    step "a run that 128 MB cannot hold fits what is asked for by estimate"
    master_ends_with 1
    expect cramped.log 'MB to spare|memory limit'
    run_master 0 large-whole submit "${large[@]}" --out large-whole
    run_master 0 large "${large[@]}" --out large
    run_master 0 large-swept sweep "${large[@]}" --out large-swept --set sweep.seeds=1
    eventually nothing_is_left
    expect large-whole/scores.json '"finished"'
else
    step "SKIPPED the memory limits, which the pool does not enforce here"
fi

test_lost_client
[[ ! -e /tmp/quadrille-$(id -u daemon) ]] || fail "the jobs had no /tmp of their own"
test_failing_job
test_killed_master
test_sweep

step "a run folder in /tmp is explained"
run_master 1 private --config run.yml --out /tmp/private
expect private.log 'empty /tmp'
expect private.log 'job 0: held'

# An idle pool takes minutes to look again at any job that has come back to the queue.
is_idle() { [[ $(list_jobs) == *' 1 undefined' ]]; }
nudge() {
    await 5 is_idle || return 0
    "${as_user[@]}" condor_hold -all
    "${as_user[@]}" condor_release -all
}

fail_at_first condor_rm
test_waiting_jobs '2 idle' --set launcher.gpus=1

step "a submitted run that is evicted changes no network"
run_master 0 evicted submit --config run.yml --out evicted
eventually is_training evicted
signal_clients STOP
"${as_user[@]}" condor_vacate_job -all
eventually holds evicted/logs/submit.log '^stopping'
signal_clients CONT
eventually holds evicted/logs/submit.log '^interrupted'
nudge
eventually nothing_is_left
expect evicted/logs/submit.log '[Rr]esum'
same_networks_as_local evicted

step "a submitted run stops before its time limit, requeues and resumes"
run_master 0 limited submit --config run.yml --out limited --set launcher.time=2m \
    --set trainer.n_iterations=1000000
reach_time_limit limited
await 3 holds limited/logs/submit.log resuming || nudge
eventually holds limited/logs/submit.log 'resuming .* iteration [1-9]'
run_master 0 limited stop limited
eventually nothing_is_left
