# shellcheck shell=bash
# A Docker engine of the test's own, with no way out. For `source`, after common.sh.

engine_answers() { timeout 20 docker version &>/dev/null; }

# Its containers' cgroups are all that the end of the namespaces leaves behind.
stop_engine() {
    kill "$engine" || true
    await 60 has_exited "$engine" || true
    find /sys/fs/cgroup -depth -type d -path "*/$cgroup*" -exec rmdir {} + || true
}

start_engine() {
    cgroup=quadrille-test-${SCRATCH##*.}
    mkdir -p /tmp/docker/etc
    # Swarm hands out these names as it would GPUs. No device is behind them.
    echo '{"node-generic-resources": ["GPU=GPU-first", "GPU=GPU-second"]}' >/tmp/docker/etc/daemon.json
    mount --bind /tmp/docker/etc /etc/docker && mount -t tmpfs tmpfs /opt || return
    dockerd --data-root /tmp/docker/data --cgroup-parent "$cgroup" >/tmp/docker/log 2>&1 &
    engine=$!
    trap stop_engine EXIT
    await 60 engine_answers
}

start_engine || skip "Docker does not start: $(tail -n 1 /tmp/docker/log)"
