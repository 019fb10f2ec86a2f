#!/usr/bin/env bash
# The whole Dockerfile, on a base from debootstrap.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/clusters/docker.sh
source /tmp/source/tests/clusters/docker.sh

step "the image builds from the sources"
tar -C /tmp/fetched -c . | docker import - base
DOCKER_BUILDKIT=1 docker build --progress=plain -f /tmp/source/docker/Dockerfile -t quadrille \
    --build-arg BASE=base /tmp/source || fail "it does not build"
! docker run --rm quadrille sh -c 'command -v gcc' || fail "it holds the compiler"

step "role and config_file train"
chown 10001 .
docker run --rm --volume "$work:/work" --env role=master --env config_file=base.yml quadrille \
    --out inside --set trainer.n_iterations=3 || fail "the master failed"
expect inside/scores.json '"finished"'
