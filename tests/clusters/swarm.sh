#!/usr/bin/env bash
# The Swarm launcher.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/clusters/one-node-swarm.sh
source /tmp/source/tests/clusters/one-node-swarm.sh

configure "{type: swarm, image: $QUADRILLE_IMAGE, clients: 2, memory: 256M}"

test_dry_run 'docker stack deploy'
test_lost_client

step "a missing image is reported"
run_master 1 missing --config run.yml --out missing --set launcher.image=localhost:9/none
expect missing.log 'No such image: localhost:9/none'

step "a replica uses the GPU that Swarm assigned, and one without is explained"
start_master killed --config run.yml --out killed --set launcher.clients=3 --set launcher.gpus=1 \
    --device cpu
eventually holds killed.log 'pending \(no suitable node \(insufficient resources.*2 of 3 clients'
for pid in $(pids_of clien); do
    [[ $(stat -c %u "/proc/$pid") == 10001 ]] || fail "a client runs as the wrong user"
    grep -z ^CUDA_VISIBLE_DEVICES= "/proc/$pid/environ" | tr '\0' '\n'
done >gpus
[[ $(sort gpus | cut -d= -f2 | xargs) == 'GPU-first GPU-second' ]] || fail "they use $(<gpus)"

step "a killed master leaves nothing"
fail_at_first docker 'stack rm'
kill -KILL "$master"
master_ends_with 137
eventually nothing_is_left
