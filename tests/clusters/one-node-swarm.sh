# shellcheck shell=bash
# A swarm of one node. Its image is the Dockerfile's last stage, on a base made of this machine's
# files; image.sh tests the rest. For `source`, after common.sh.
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
import_base || skip "Docker cannot import an image here"
docker run --rm base true || skip "Docker cannot run a container here"
docker swarm init --advertise-addr 10.99.0.1 >/dev/null || skip "Swarm does not start"
DOCKER_BUILDKIT=1 docker build --quiet -f /tmp/source/docker/Dockerfile -t "$QUADRILLE_IMAGE" \
    --build-arg BASE=base --build-arg PROGRAMS=base /tmp/source || fail "the image does not build"

list_jobs() { docker service ls --quiet && docker secret ls --quiet; }
