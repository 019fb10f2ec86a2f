#!/usr/bin/env bash
# The HTCondor launcher, master submit and sweeps, on a personal pool. HTCondor takes no jobs from
# root, so the pool and the master run as the user daemon.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"

as_user=(setpriv --reuid=daemon --regid=daemon --clear-groups)
is_ready() { "${as_user[@]}" condor_q && [[ -n $("${as_user[@]}" condor_status -af Name) ]]; } &>/dev/null

start_condor() {
    mkdir -p /tmp/pool/{log,spool,execute,lock,run,bin}
    ln -s /tmp/fetched/usr/bin/condor_* /tmp/pool/bin
    export CONDOR_CONFIG=/tmp/pool/config PATH=$PATH:/tmp/pool/bin
    cat >$CONDOR_CONFIG <<'END'
RELEASE_DIR = /tmp/fetched/usr
LIBEXEC = $(RELEASE_DIR)/libexec/condor
LOCAL_DIR = /tmp/pool
LOCK = /tmp/pool/lock
RUN = /tmp/pool/run
LOCAL_DISK_LOCK_DIR = /tmp/pool/lock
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
ALLOW_WRITE = daemon@* condor@*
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
MOUNT_UNDER_SCRATCH =
BASE_CGROUP =
DOCKER =
SINGULARITY =
STARTD_DETECT_GPUS =
PREEN =
MAIL = /bin/true
END
    chown -R daemon:daemon /tmp/pool "$work" "$HOME"
    "${as_user[@]}" /tmp/fetched/usr/sbin/condor_master -f >/tmp/condor.log 2>&1 &
    await 60 is_ready
}

start_condor || skip "HTCondor does not start: $(tail -qn 1 /tmp/condor.log /tmp/pool/log/MasterLog)"
list_jobs() { "${as_user[@]}" condor_q -af ClusterId JobStatus HoldReason; }
configure '{type: condor, clients: 2, memory: 256M, time: 10m, directives: [priority = 1]}'

test_dry_run '^request_memory = 256$'
test_lost_client
test_failing_job
test_killed_master
test_sweep

# An idle pool takes minutes to look again at any job that has come back to the queue.
is_idle() { [[ $(list_jobs) == *' 1 undefined' ]]; }
nudge() {
    await 5 is_idle || return 0
    "${as_user[@]}" condor_hold -all
    "${as_user[@]}" condor_release -all
}

step "jobs that wait for a GPU end with the master"
start_master waiting --config run.yml --out waiting --set launcher.gpus=1
eventually holds waiting.log '2 idle'
kill -TERM "$master"
master_ends_with 130
nothing_is_left || fail "it left something"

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
