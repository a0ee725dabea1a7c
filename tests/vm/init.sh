#!/busybox sh
# SPDX-License-Identifier: GPL-2.0-or-later
# The guest's first process. It runs on the host's files, read-only under a layer of memory, and
# can write to one shared folder. The kernel's command line sets `tree`, `project`, `share` and
# `witness`.
# shellcheck shell=dash disable=SC2154
set -e
/busybox mkdir -p /bin /host /memory /new /sys
/busybox --install -s /bin
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# QEMU 7.2 can panic a guest that patches code while another CPU runs it, as switching a busy
# tracepoint on or off does. A tracepoint that has two users takes further ones without a patch.
# So the scheduler's get two, which record nothing, before the other CPUs start.
mount -t sysfs sysfs /sys
mount -t tracefs tracing /sys/kernel/tracing
if [ -e /sys/devices/system/cpu/cpu1 ]; then
	for user in /sys/kernel/tracing/instances/first /sys/kernel/tracing/instances/second; do
		mkdir $user
		echo 0 >$user/tracing_on
		echo sched_switch sched_waking sched_wakeup >$user/set_event
	done
	for cpu in /sys/devices/system/cpu/cpu[1-9]*; do echo 1 >"$cpu/online"; done
fi
for module in /*.ko; do insmod "$module"; done

nine="trans=virtio,version=9p2000.L,msize=512000"
mount -t 9p -o "$nine,ro,cache=loose" host /host
mount -t tmpfs memory /memory
mkdir /memory/upper /memory/work
# Another architecture has its own programs, and sees only the project of the host's files.
files=/host
[ ! -d "/host$tree/root" ] || files=/host$tree/root
mount -t overlay -o "lowerdir=$files,upperdir=/memory/upper,workdir=/memory/work" root /new

cd /new
mkdir -p lib/modules ".$project"
[ "$files" = /host ] || mount --bind "/host$project" ".$project"
mount --bind "/host$tree/lib/modules" lib/modules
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
