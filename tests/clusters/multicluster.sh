#!/usr/bin/env bash
# Slurm jobs that go to another cluster than the login node's. The two know of each other through
# the accounting database.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/clusters/two-node-slurm.sh
source /tmp/source/tests/clusters/two-node-slurm.sh

start_accounting() {
    local server=(--no-defaults --user=root --datadir=/tmp/database)
    mariadb-install-db "${server[@]}" --skip-test-db >/tmp/slurm.log || return
    mkdir /run/mysqld
    mariadbd "${server[@]}" --skip-grant-tables --innodb-flush-log-at-trx-commit=0 \
        --socket=/run/mysqld/mysqld.sock >>/tmp/slurm.log 2>&1 &
    await 60 test -S /run/mysqld/mysqld.sock || return
    (umask 077 && printf '%s\n' DbdHost=localhost SlurmUser=root StorageUser=root \
        StorageType=accounting_storage/mysql >/etc/slurm/slurmdbd.conf)
    slurmdbd -D >>/tmp/slurm.log 2>&1 &
    await 60 sacctmgr list cluster &>/dev/null
}

accounting=(AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=10.77.0.1)
{ write_slurm_config near 6817 1 && printf '%s\n' "${accounting[@]}"; } >/etc/slurm/slurm.conf
{ write_slurm_config far 6827 2 && printf '%s\n' "${accounting[@]}"; } >/etc/slurm/far.conf
start_accounting || skip "the accounting does not start: $(tail -n 1 /tmp/slurm.log)"
start_slurm /etc/slurm/slurm.conf 1
start_slurm /etc/slurm/far.conf 2
list_jobs() { squeue --noheader && SLURM_CONF=/etc/slurm/far.conf squeue --noheader; }
eventually sinfo --clusters=far
configure '{type: slurm, clients: 2, memory: 1G, directives: [--clusters=far]}'

test_lost_client
expect healed.log 'Client host2:'
test_waiting_jobs '2 pending' --set 'launcher.directives=[-M far, --begin=now+1hour]'

# A variable may name the cluster too.
as_user=(env SBATCH_CLUSTERS=far)
test_waiting_jobs '2 pending' --set 'launcher.directives=[--begin=now+1hour]'

step "a submitted run requeues itself there"
as_user=(env 'SLURM_CLUSTERS=near,far')
configure '{type: slurm, clients: 2, memory: 1G, time: 2m, directives: [--clusters=far]}'
run_master 0 submitted submit --config run.yml --out submitted --set trainer.n_iterations=1000000
reach_time_limit submitted
eventually holds submitted/logs/submit.log '[Rr]esum.* iteration [1-9]'
read -ra advised < <(grep -o 'scancel --clusters=far [0-9]*' submitted.log) || fail "no cluster is named"
"${advised[@]}"
eventually nothing_is_left
