#!/usr/bin/env bash
# The tmux launcher, on a server of its own.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"

command -v tmux >/dev/null || skip "tmux is not installed"
list_jobs() { tmux list-windows -a 2>/dev/null || true; }
configure '{type: tmux, clients: 2, cpus: 1}'

test_dry_run 'tmux new-session'
test_lost_client
test_killed_master
test_failing_job
test_hanging_setup
test_sweep
