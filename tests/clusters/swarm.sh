#!/usr/bin/env bash
# The Swarm launcher and docker/stack.yml, on a swarm of one node. The image is the Dockerfile's
# last stage, on a base made of this machine's files; image.sh tests the rest.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/clusters/docker.sh
source /tmp/source/tests/clusters/docker.sh

import_base() {
    local root=/tmp/base programs
    mapfile -t programs < <(type -P bash env printenv sed mkdir rm true)
    mkdir -p $root/{opt/quadrille/bin,tmp,usr/bin}
    ln -s usr/bin $root/bin
    cp "${programs[@]}" $root/usr/bin
    cp /tmp/bin/master $root/opt/quadrille/bin/quadrille-master
    cp /tmp/bin/client $root/opt/quadrille/bin/quadrille-client
    : >$root/opt/quadrille/packages
    ldd "${programs[@]}" /tmp/bin/* | grep -oP '\s\K/\S+' | sort -u | xargs cp --parents -L -t $root
    tar -C $root -c . | docker import - base
}

# Containers reach each other's published ports at this address.
ip address add 10.99.0.1/32 dev lo
# Swarm tries to pull an image before it takes the one that it has.
export QUADRILLE_IMAGE=localhost:9/quadrille
import_base
docker run --rm base true || skip "Docker cannot run a container here"
docker swarm init --advertise-addr 10.99.0.1 >/dev/null || skip "Swarm does not start"
DOCKER_BUILDKIT=1 docker build --quiet -f /tmp/source/docker/Dockerfile -t "$QUADRILLE_IMAGE" \
    --build-arg BASE=base --build-arg PROGRAMS=base /tmp/source || fail "the image does not build"

list_jobs() { docker service ls --quiet && docker secret ls --quiet; }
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
kill -KILL "$master"
master_ends_with 137
eventually nothing_is_left

step "the stack takes in a restarted replica, resumes a killed master, and ends once"
chown -R 1234 output
echo a-token | docker secret create quadrille_token - >/dev/null
QUADRILLE_CLIENTS=1 QUADRILLE_USER=1234:1234 QUADRILLE_CONFIG=run.yml QUADRILLE_FOLDER=$work \
    QUADRILLE_NODE=$HOSTNAME docker stack deploy -c /tmp/source/docker/stack.yml grid
eventually is_training output/run
kill_a_client
has_two_clients() { (($(grep -oE '10(\.[0-9]+){3}:5000' output/run/logs/master.log | sort -u | wc -l) > 1)); }
eventually has_two_clients
kill -KILL "$(pids_of maste)"
states() { docker service ps --format '{{.CurrentState}}' grid_master | cut -d' ' -f1 | xargs; }
has_ended() { [[ $(states) == 'Complete Failed' ]]; }
eventually has_ended
same_networks_as_local output/run
sleep 3
has_ended || fail "the master was started again after its success: $(states)"
docker stack rm grid
docker secret rm quadrille_token
eventually nothing_is_left
