#!/usr/bin/env bash
# role=client or role=master starts that program with the container's arguments as further flags.
# The master reads config_file. Without a role, the arguments are the command.
set -euo pipefail

token=()
[[ ! -e /run/secrets/quadrille_token ]] || token=(--token-file /run/secrets/quadrille_token)

# Swarm names the GPU that it reserved, but the runtime may still show all of the node's.
assigned=$(printenv | sed -n 's/^DOCKER_RESOURCE_[A-Z_-]*GPU=//p')
[[ -z $assigned ]] || export CUDA_VISIBLE_DEVICES=$assigned

case ${role:-} in
client)
    exec quadrille-client --listen 0.0.0.0:5000 "${token[@]}" "$@"
    ;;
master)
    # As in Lipizzaner's image, the master looks for clients on the container's networks. Without a
    # token none of this image's would take its orders, so it trains in its own container.
    [[ -z ${token[*]}${QUADRILLE_TOKEN:-} ]] || export DOCKER=${DOCKER-True}
    exec quadrille-master ${config_file:+--config "$config_file"} "${token[@]}" "$@"
    ;;
'')
    (($# > 0)) || set -- quadrille-master --help
    exec "$@"
    ;;
*)
    echo "error: role is '$role'; it can be master or client" >&2
    exit 2
    ;;
esac
