#!/usr/bin/env bash
# The ssh launcher and master sync, against an sshd with throw-away keys.
# shellcheck source=tests/clusters/common.sh
source "$(dirname "$0")/common.sh"

start_sshd() {
    mkdir /tmp/ssh /run/sshd
    # A login starts in the account's own home, whatever HOME says.
    mount --bind "$HOME" ~root || return
    ssh-keygen -q -t ed25519 -N '' -f /tmp/ssh/host_key
    ssh-keygen -q -t ed25519 -N '' -f /tmp/ssh/id
    echo "testhost $(</tmp/ssh/host_key.pub)" >/tmp/ssh/known_hosts
    cat >/tmp/ssh/sshd_config <<'END'
HostKey /tmp/ssh/host_key
AuthorizedKeysFile /tmp/ssh/id.pub
AuthenticationMethods publickey
StrictModes no
SetEnv HOME=/srv/home
END
    cat >/tmp/ssh/config <<'END'
Host node2
    HostName 127.0.0.2
Host offline
    Port 9
Host *
    HostName 127.0.0.1
    HostKeyAlias testhost
    IdentityFile /tmp/ssh/id
    IdentitiesOnly yes
    UserKnownHostsFile /tmp/ssh/known_hosts
    KexAlgorithms curve25519-sha256
END
    /usr/sbin/sshd -E /tmp/ssh/log -f /tmp/ssh/sshd_config &&
        await 10 ssh -n -F /tmp/ssh/config -o BatchMode=yes node1 true
}

type -P tmux rsync >/dev/null || skip "tmux or rsync is not installed"
start_sshd || skip "sshd does not start: $(tail -n 1 /tmp/ssh/log)"
list_jobs() { pgrep -x ssh || true; }
configure '{type: ssh, hosts: [node1, offline, node2], ssh_command: ssh -F /tmp/ssh/config, cpus: 1}'

test_dry_run 'BatchMode=yes .* node2 '
test_lost_client
expect healed.log 'offline is skipped'
expect healed.log 'Client 127.0.0.2:'
[[ -n $(ls /tmp/quadrille-0/blobs) ]] || fail "the data is not on the node's own disk"
test_killed_master --set 'launcher.setup=[set -eux]'
test_failing_job

step "Ctrl-C offers to start with the clients that are there"
cat >slow.sh <<'END'
exec /tmp/bin/master --config run.yml --out slow --set trainer.n_iterations=2 \
    --set 'launcher.setup=["[[ $SSH_CONNECTION != *0.2\\ 22 ]] || sleep 600"]'
END
shows() { tmux capture-pane -p -J -S -100 | tee screen.log | grep -q "$1"; }
tmux set -g remain-on-exit on \; new-session -d sh slow.sh
eventually shows '1 of 3 clients are ready'
tmux send-keys C-c
eventually shows 'Start with 1 of 3 clients'
tmux send-keys y Enter
eventually holds slow/scores.json '"finished"'
eventually nothing_is_left
no_setup_runs() { ! pgrep -x sleep -a | grep -q 600; }
eventually no_setup_runs

step "sync pushes and pulls, with exclusions"
far="/tmp/far \$HOME 'x' *"
sync=(sync --ssh-command 'ssh -F /tmp/ssh/config')
run_master 0 push "${sync[@]}" --push --host node1 --remote-dir "$far" --exclude '*.png' \
    --exclude '*.jpg' healed data
cmp healed/scores.json "$far/healed/scores.json"
[[ -d $far/data && -z $(find "$far" -name '*.png') ]] || fail "the wrong files were pushed"
mv healed original
run_master 0 pull "${sync[@]}" --pull --host node2 --remote-dir "$far" healed
same_networks_as_local healed
run_master 1 offline "${sync[@]}" --push --host offline --host node1 --remote-dir /tmp/second data
expect offline.log 'offline'
[[ -d /tmp/second/data ]] || fail "an offline host kept the data from the others"

step "sync takes . and ~ for what they mean at each end"
mkdir inner && cd inner
run_master 0 dot "${sync[@]}" --pull --host node1 --remote-dir /tmp/second .
[[ -d data ]] || fail "it pulled to the wrong place"
chmod 700 "$HOME"
run_master 0 home "${sync[@]}" --push --host node1 --remote-dir \~ ./
[[ -d $HOME/data ]] || fail "it pushed to the wrong place"
[[ $(stat -c %a "$HOME") == 700 ]] || fail "it opened the home folder to others"
