#!/usr/bin/env bash
# The Slurm launcher, master submit and job arrays, on a Slurm of two nodes.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/clusters/two-node-slurm.sh
source /tmp/source/tests/clusters/two-node-slurm.sh

write_slurm_config test 6817 1 2 >/etc/slurm/slurm.conf
start_slurm /etc/slurm/slurm.conf 1 2
list_jobs() { squeue --noheader; }
# Every master runs under a user's own defaults for Slurm's commands, and within another job.
as_user=(env SQUEUE_PARTITION=other SQUEUE_USERS=daemon SCANCEL_PARTITION=other SCANCEL_INTERACTIVE=1
    SBATCH_PARTITION=other SBATCH_TIMELIMIT=600 SBATCH_ARRAY_INX=5-9 SBATCH_WAIT=1 SBATCH_NO_REQUEUE=1
    SBATCH_ACCOUNT=theirs SRUN_OUTPUT=/dev/null SLURM_JOB_ID=999 SLURM_MEM_PER_CPU=1 SLURM_GRES=gpu:4)
configure '{type: slurm, clients: 2, memory: 1G, partition: test, directives: [--comment=grid],
  preset: short, presets: {short: {time: 10m}, long: {time: 2d}}}'

test_dry_run '^#SBATCH --time=10$'
test_lost_client
test_failing_job

step "a refusal is passed on"
run_master 1 refused --config run.yml --out refused --set launcher.partition=none
expect refused.log 'invalid partition'

# The node has room for one such job, so the other is still in the queue when the master dies.
test_killed_master --set launcher.cpus=3 --threads 1 --set launcher.wait_seconds=1 \
    --set 'launcher.directives=[-w n1]' \
    --set 'launcher.setup=[until grep -q Resources killed.log || ((SECONDS > 100)); do sleep 0.3; done]'
expect killed.log '1 pending \(Resources\)'
expect killed.log 'starting with 1 of 2 clients'
fail_at_first scancel
test_waiting_jobs '2 pending' --set 'launcher.directives=[--begin=now+1hour]'
test_sweep

step "a submitted run stops before its time limit, requeues and resumes"
# Memory that is asked for by the node must be shared by the clients on it.
# shellcheck disable=SC2016
configure '{type: slurm, clients: 2, time: 2m, partition: test, wait_seconds: 30,
  directives: [--mem=2G --nodes=1, "--comment=\"a #1 $grid\" # why"]}'
run_master 0 submitted submit --config run.yml --out submitted --set trainer.n_iterations=1000000
reach_time_limit submitted
expect submitted/logs/submit.log 'on 2 clients'
eventually holds submitted/logs/submit.log '[Rr]esum.* iteration [1-9]'
expect submitted/logs/submit.log 'through srun'
# shellcheck disable=SC2016
[[ $(squeue --noheader --format='%a %k') == 'theirs a #1 $grid' ]] || fail "options were lost"
scancel --name=quadrille-submitted
eventually nothing_is_left

step "a submitted run on two nodes, requeued without warning, changes no network"
cat >client.sh <<'END'
#!/bin/sh
[ "$LD_LIBRARY_PATH" = /its/libraries ] && exec /tmp/bin/client "$@"
END
chmod +x client.sh
configure '{type: slurm, clients: 2, cpus: 3, time: 10m, partition: test, client_program: ./client.sh,
  directives: [--export=NONE]}'
LD_LIBRARY_PATH=/its/libraries run_master 0 requeued submit --config run.yml --out requeued --threads 1
eventually is_training requeued
expect requeued/logs/submit.log 'Client host1:'
expect requeued/logs/submit.log 'Client host2:'
signal_clients STOP # until Slurm ends them
scontrol requeue "$(squeue --noheader --format=%i)"
eventually nothing_is_left
expect requeued/logs/submit.log '[Rr]esum'
same_networks_as_local requeued
