#!/usr/bin/env bash
# Two clients under ThreadSanitizer train, are checkpointed, restored and stopped, while every
# route that shows their state is asked without pause.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/packages.sh
source scripts/packages.sh
install_packages curl

build=$PWD/build-ci/threads
cmake -S . -B "$build" -G Ninja --log-level=ERROR -DQUADRILLE_CUDA=OFF -DQUADRILLE_TESTS=OFF \
    -DQUADRILLE_SANITIZE=thread -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-g1 >/dev/null
ninja --quiet -C "$build" client

work=$(mktemp -d)
clients=() askers=()
trap 'kill "${clients[@]}" "${askers[@]}" 2>/dev/null || true; wait; rm -rf "$work"' EXIT
export QUADRILLE_CACHE=$work/cache HF_HUB_OFFLINE=1 HF_HUB_CACHE=$work/hub
unset QUADRILLE_TOKEN

ask_for_ever() {
    local routes='hello,status,progress,experiments,parameters/generators,cells/0/state'
    routes+=',cells/3/generator,cells/0/mixture,cells/3/versions/latest'
    while curl --silent --noproxy '*' --write-out '%{stderr}%{http_code}\n' \
        "http://$1/{$routes}" >/dev/null 2>>"$work/statuses" || true; do :; done
}

nodes=
for i in 0 1; do
    # CivetWeb is not instrumented, so its own signalling is invisible. The sanitizer of gcc 12
    # cannot start where addresses are randomised as widely as newer kernels do.
    TSAN_OPTIONS=ignore_noninstrumented_modules=1 setarch -R "$build/bin/client" \
        --listen 127.0.0.1:0 --device cpu --threads 2 >"$work/$i.out" 2>"$work/$i.log" &
    clients+=($!)
    until grep -q listening "$work/$i.out"; do
        kill -0 "${clients[i]}" || { cat "$work/$i.log" && exit 1; }
        sleep 0.1
    done
    address=$(sed 's/.* //' "$work/$i.out")
    nodes+="{port: ${address##*:}}, "
    ask_for_ever "$address" &
    askers+=($!)
done

cat >"$work/config.yml" <<YAML
dataloader: {dataset_name: circular, batch_size: 10, n_batches: 2}
network: {width: 8, latent_size: 4}
grid: {size: 2}
stages: [{iterations: 6}, {iterations: 6, learning_rate: 0.002}]
trainer:
  params: {fitness: {fitness_sample_size: 10}, score: {score_sample_size: 20, period: 2}}
master: {calculate_score: false}
report: {enabled: false}
general:
  output_dir: $work
  checkpoint_period: 2
  logging: {log_level: WARNING}
  distribution: {client_nodes: [$nodes], master_node: {exit_clients_on_disconnect: true}}
YAML
status=0
for synchronous in true false; do
    build-ci/plain/bin/master --config "$work/config.yml" --set grid.synchronous=$synchronous \
        >/dev/null || status=1
done

kill "${clients[@]}" "${askers[@]}" || status=1
for client in "${clients[@]}"; do
    wait "$client" || status=1
done
if ((status)) || grep -q ThreadSanitizer "$work"/*.log || ! grep -q 200 "$work/statuses"; then
    cat "$work"/*.log
    exit 1
fi
echo "no race in $(wc -l <"$work/statuses") requests"
