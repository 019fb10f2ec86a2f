#!/usr/bin/env bash
# docker/stack.yml, in which the master runs in the swarm too.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/clusters/one-node-swarm.sh
source /tmp/source/tests/clusters/one-node-swarm.sh

configure '{type: slurm}' # which the stack overrides

step "the stack takes in a restarted replica, resumes a killed master, and ends once"
mkdir output
chown 1234 output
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

step "a master with a token finds the clients on its network, whichever its config lists"
docker network create --subnet 10.98.0.0/29 lone >/dev/null
container=(--rm --network lone --env QUADRILLE_TOKEN=a-token)
docker run --detach --name found "${container[@]}" --env role=client "$QUADRILLE_IMAGE" >/dev/null
is_listening() { [[ $(docker logs found 2>&1) == *listening* ]]; }
eventually is_listening
log=found.log
timeout 120 docker run "${container[@]}" --user 1234 --volume "$work:/work" --env role=master \
    --env config_file=base.yml "$QUADRILLE_IMAGE" --out output/found --set trainer.n_iterations=2 \
    --set 'general.distribution.client_nodes=[{address: 127.0.0.1, port: 5000-5003}]' &>$log ||
    fail "the master failed"
expect $log 'Client 10.98.0.2:5000'
docker kill found
