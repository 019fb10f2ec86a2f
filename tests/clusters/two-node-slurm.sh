# shellcheck shell=bash
# Slurm clusters whose nodes have their own network and host name. The test's own namespace is the
# login node, and runs the controllers. For `source`, after common.sh.

# write_slurm_config CLUSTER PORT NODE...: node N is nN to Slurm, and hostN to the name service.
write_slurm_config() {
    local node
    mkdir -p "/run/slurm/$1"
    cat <<END
ClusterName=$1
SlurmctldHost=${HOSTNAME%%.*}(10.77.0.1)
SlurmctldPort=$2
SlurmUser=root
AuthInfo=cred_expire=5
StateSaveLocation=/run/slurm/$1
SlurmctldPidFile=/run/slurm/$1.pid
SlurmdPidFile=/run/slurm/%n.pid
SlurmdSpoolDir=/tmp/spool-%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=5
SlurmdParameters=config_overrides
PartitionName=test Nodes=ALL Default=YES State=UP
END
    for node in "${@:3}"; do
        echo "NodeName=n$node NodeHostname=host$node NodeAddr=10.77.0.1$node CPUs=4 RealMemory=16000"
    done
}

make_network() {
    local node
    ip link add switch type bridge && ip address add 10.77.0.1/24 dev switch &&
        ip link set switch up || return
    for node in 1 2; do
        echo "10.77.0.1$node host$node" >>/etc/hosts
        ip netns add host$node &&
            ip link add port$node master switch up type veth peer name eth0 netns host$node &&
            ip -n host$node address add 10.77.0.1$node/24 dev eth0 &&
            ip -n host$node link set eth0 up && ip -n host$node link set lo up || return
    done
}

start_munge() {
    mkdir /run/munge
    (umask 077 && head -c 128 /dev/urandom >/run/munge/key)
    munged --force --key-file=/run/munge/key --seed-file=/run/munge/seed --log-file=/run/munge/log
}

is_idle() { [[ $(SLURM_CONF=$1 sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }

# start_slurm CONFIG NODE...
start_slurm() {
    local node
    SLURM_CONF=$1 slurmctld -D -c >>/tmp/slurm.log 2>&1 &
    for node in "${@:2}"; do
        SLURM_CONF=$1 nsenter --net="/run/netns/host$node" unshare --uts \
            sh -c "hostname host$node && exec slurmd -D -c" >>/tmp/slurm.log 2>&1 &
    done
    await 60 is_idle "$1" || skip "Slurm does not start: $(tail -n 1 /tmp/slurm.log)"
}

mount -t tmpfs -o mode=755 tmpfs /etc/slurm || skip "Slurm is not installed"
make_network || skip "it cannot connect network namespaces"
start_munge || skip "munge does not start"
