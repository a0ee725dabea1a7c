#!/busybox sh
# SPDX-License-Identifier: GPL-2.0-or-later
# The guest's first process. It runs on the host's files, read-only under a layer of memory, and
# can write to one shared folder. The kernel's command line sets `modules`, `share` and `witness`.
# shellcheck shell=dash disable=SC2154
set -e
/busybox mkdir -p /bin /host /memory /new
/busybox --install -s /bin
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
for module in /*.ko; do insmod "$module"; done

nine="trans=virtio,version=9p2000.L,msize=512000"
mount -t 9p -o "$nine,ro,cache=loose" host /host
mount -t tmpfs memory /memory
mkdir /memory/upper /memory/work
mount -t overlay -o lowerdir=/host,upperdir=/memory/upper,workdir=/memory/work root /new

cd /new
mkdir -p usr/lib/modules
mount --bind "/host$modules" usr/lib/modules
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t devtmpfs dev dev
mkdir dev/shm
mount -t tmpfs shm dev/shm
mount -t tmpfs run run
ln -s /proc/self/fd dev/fd
mount -t debugfs debug sys/kernel/debug
mount -t tracefs tracing sys/kernel/tracing
# Counts each page fault in a BPF program, for a test that runs after the others.
echo 'p:bpf_fault search_bpf_extables' >sys/kernel/tracing/kprobe_events
echo 1 >sys/kernel/tracing/events/kprobes/bpf_fault/enable
mount -t configfs config sys/kernel/config
mount -t cgroup2 cgroup sys/fs/cgroup
mkdir -p ".$share"
mount -t 9p -o "$nine" share ".$share"

# Scripts arrive on a virtio port, each ended by a NUL. The answer is the exit status, the output
# and the errors, each ended by a NUL. Only builtins are used, since starting a program is slow.
cat >run/agent <<'AGENT'
until port=(/dev/vport*p1); [ -e "$port" ]; do sleep 0.1; done
exec 3<>"$port"
modprobe() { [[ $1 != -* && -e /sys/module/${1//-/_} ]] || command modprobe "$@"; }
mkfifo /run/witness.in /run/witness.out
"$witness" <>/run/witness.in 1<>/run/witness.out 3<&- &
printf '0\0\0\0' >&3
while IFS= read -r -d '' -u 3 script; do
	(eval "$script") </dev/null >/run/out 2>/run/err 3<&-
	status=$?
	IFS= read -r -d '' out </run/out
	IFS= read -r -d '' err </run/err
	printf '%s\0' "$status" "$out" "$err" >&3
done
AGENT
exec switch_root /new /bin/bash /run/agent
