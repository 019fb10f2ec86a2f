#!/usr/bin/env bash
# The Slurm launcher, master submit and job arrays, on a Slurm of one node.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"

is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }

start_slurm() {
    local node=${HOSTNAME%%.*}
    mkdir -p /run/slurm/{state,spool} /run/munge
    export SLURM_CONF=/run/slurm/slurm.conf
    cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmUser=root
AuthInfo=cred_expire=5
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/tmp/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=5
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=test Nodes=ALL Default=YES State=UP
END
    (umask 077 && head -c 128 /dev/urandom >/run/munge/key)
    munged --force --key-file=/run/munge/key --seed-file=/run/munge/seed --log-file=/run/munge/log ||
        return
    slurmctld -D -c >/tmp/slurm.log 2>&1 &
    slurmd -D -c >>/tmp/slurm.log 2>&1 &
    await 60 is_idle
}

start_slurm || skip "Slurm does not start: $(tail -n 1 /tmp/slurm.log)"
list_jobs() { squeue --noheader; }
configure '{type: slurm, clients: 2, memory: 1G, partition: test, directives: [--comment=grid],
  preset: short, presets: {short: {time: 10m}, long: {time: 2d}}}'

test_dry_run '^#SBATCH --time=10$'
test_lost_client
test_failing_job

step "a refusal is passed on"
run_master 1 refused --config run.yml --out refused --set launcher.partition=none
expect refused.log 'invalid partition'

# The node has room for one such job, so the other is still in the queue when the master dies.
test_killed_master --set launcher.cpus=5 --threads 1 --set launcher.wait_seconds=1 \
    --set 'launcher.setup=[until grep -q Resources killed.log; do sleep 0.3; done]'
expect killed.log '1 pending \(Resources\)'
expect killed.log 'starting with 1 of 2 clients'
test_sweep

step "a submitted run stops before its time limit, requeues and resumes"
# Memory that is asked for by the node must be shared by the clients on it.
configure '{type: slurm, clients: 2, time: 2m, directives: [--mem=2G], wait_seconds: 30}'
run_master 0 submitted submit --config run.yml --out submitted --set trainer.n_iterations=1000000
reach_time_limit submitted
expect submitted/logs/submit.log 'on 2 clients'
eventually holds submitted/logs/submit.log '[Rr]esum.* iteration [1-9]'
expect submitted/logs/submit.log 'through srun'
scancel --name=quadrille-submitted
eventually nothing_is_left

step "a requeue without warning changes no network"
configure '{type: slurm, clients: 2, time: 10m}'
run_master 0 requeued submit --config run.yml --out requeued
eventually is_training requeued
signal_clients STOP # until Slurm ends them
scontrol requeue "$(squeue --noheader --format=%i)"
eventually nothing_is_left
expect requeued/logs/submit.log '[Rr]esum'
same_networks_as_local requeued
