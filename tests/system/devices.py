# SPDX-License-Identifier: GPL-2.0-or-later
"""Devices for tests, most of which only guests have. Each is removed when the test ends."""

from contextlib import contextmanager
from pathlib import Path

from machine import ROOT

NULL_BLK = "/sys/kernel/config/nullb"
SCSI_DEBUG = "/sys/bus/pseudo/drivers/scsi_debug"


def _in_guest(m):
    assert m.name != "host", "these modules are only ever loaded in a guest"


def wait_for(m, command):
    """The command's output, once it succeeds."""
    attempt = f"({command}) 2>/dev/null && exit"
    return m.sh(f"for _ in {{1..300}}; do {attempt}; sleep 0.05; done; false")


def unload(m, module):
    m.undo.callback(wait_for, m, f"rmmod {module}")


def null_blk(m, delay_us=0, count=1, options="", **queue):
    """The first of `count` new devices, /dev/nullb0 and so on, which store nothing and answer after
    the given time. `options` are the driver's, as in configfs."""
    _in_guest(m)
    timer = f"irqmode=2 completion_nsec={delay_us * 1000}" if delay_us else "irqmode=0"
    settings = (x.split("=") for x in f"size=1024 {timer} {options} power=1".split())
    # Older kernels ignore the folder's name, and take the lowest free number too.
    script = f"""
        modprobe null_blk nr_devices=0; cd {NULL_BLK}
        n=0; while [ -e nullb$n ]; do n=$((n + 1)); done
        mkdir nullb$n; echo nullb$n; cd nullb$n
        {"; ".join(f"echo {value} >{key}" for key, value in settings)}"""
    names = []
    for _ in range(count):
        names.append(name := m.sh(script))
        m.later(f"echo 0 >{NULL_BLK}/{name}/power; rmdir {NULL_BLK}/{name}")
        configure(m, name, **queue)
    return f"/dev/{names[0]}"


def scheduled(m, scheduler, **queue):
    """A device that really uses this scheduler, as the loop devices of 5.10 do not."""
    queue = {"scheduler": scheduler, **queue}
    return m.loop(**queue) if m.name == "host" else null_blk(m, **queue)


def add_partitions(m, disk, *extents):
    """Each extent is a start and a length, in sectors."""
    words = " ".join(f"{start}+{length}" for start, length in extents)
    m.run(f"python3 -I -S {ROOT}/tests/system/addpart.py {disk} {words}")


def scsi_debug(m, options="ndelay=1000000", **queue):
    _in_guest(m)
    m.run(f"modprobe sd_mod; modprobe scsi_debug dev_size_mb=64 {options}")
    unload(m, "scsi_debug")
    m.later(f"echo 0 >{SCSI_DEBUG}/opts")
    # The disk's sysfs folder is complete only after its partitions have been scanned.
    listing = f"ls {SCSI_DEBUG}/adapter0/host*/target*/*/block"
    name = wait_for(m, f"d=$({listing}) && test -b /dev/$d -a -e /sys/block/$d/mq && echo $d")
    m.stat(name)
    configure(m, f"/dev/{name}", **queue)
    return f"/dev/{name}"


def nvme(m, serial):
    """One of the disks of tests/vm/guest.py, by its serial number. They stay, since the driver
    takes seconds to come and go."""
    _in_guest(m)
    if m.run("test -e /sys/module/nvme", None).status:
        m.run("modprobe nvme poll_queues=1")
        paths, disks = "/sys/block/nvme*c*", "/dev/nvme?n1"
        wait_for(m, f"p=({paths}) d=({disks}); test ${{#p[@]}} = 2 -a ${{#d[@]}} = 4")
    has_serial = f"read -r s <$d/device/serial; [ $s != {serial} ] || echo ${{d##*/}}"
    dev = "/dev/" + m.sh(f"for d in /sys/block/nvme?n1; do {has_serial}; done")
    m.stat(dev)
    return dev


def device_mapper(m, name, table):
    _in_guest(m)
    m.run(f"modprobe dm_mod; dmsetup create --noudevsync {name} <<TABLE\n{table}\nTABLE")
    m.later(f"dmsetup remove --noudevsync --retry {name}")
    return "/dev/dm-" + m.sh(f"dmsetup info -c --noheadings -o minor {name}")


def raid(m, level, members, options=""):
    _in_guest(m)
    dev = m.sh(
        f"modprobe raid{level}; n=0; while [ -e /sys/block/md$n/md/rd0 ]; do n=$((n + 1)); done\n"
        f"MDADM_NO_UDEV=1 mdadm -q --build /dev/md$n --level={level} --assume-clean {options} "
        f"--raid-devices={len(members)} {' '.join(members)}; echo /dev/md$n"
    )
    m.undo.callback(wait_for, m, f"MDADM_NO_UDEV=1 mdadm --stop {dev}")
    m.run(f": <{dev}")  # the first open scans for partitions
    return dev


def configure(m, dev, scheduler="none", **queue):
    folder = f"/sys/block/{Path(dev).name}/queue"
    module = {"bfq": "bfq", "kyber": "kyber-iosched"}.get(scheduler)
    lines = [f"modprobe {module}"] if module else []
    lines += [f"echo {v} >{folder}/{k}" for k, v in {"scheduler": scheduler, **queue}.items()]
    if scheduler == "mq-deadline" and "nr_requests" in queue:
        # 6.12 goes on limiting writes to the old number of requests.
        limit = f"{folder}/iosched/async_depth"
        lines.append(f"[ ! -e {limit} ] || echo {queue['nr_requests']} >{limit}")
    m.run("\n".join(lines))


def replay(m, dev, ios, options=""):
    """A fio command that submits exactly these (op, offset, length), in order, without waiting."""
    lines = ["fio version 2 iolog", f"{dev} add", f"{dev} open"]
    lines += [f"{dev} {op} {offset} {length}" for op, offset, length in ios]
    (m.dir / "iolog").write_text("\n".join([*lines, f"{dev} close", ""]))
    # On one CPU, since the kernel cuts a batch where its thread moves to another.
    engine = "--direct=1 --ioengine=libaio --iodepth=64 --cpus_allowed=0"
    return f"fio --name=j --read_iolog=iolog {engine} {options}"


def freezable_loop(m):
    """A loop device whose writes hang while the returned folder is frozen. Works anywhere."""
    folder = m.mount(m.loop("64M"))
    dev = m.sh(f"truncate -s 16M {folder}/image; losetup --find --show {folder}/image")
    m.later(f"losetup -d {dev}; while losetup -j {folder}/image | grep -q .; do sleep 0.05; done")
    m.later(f"fsfreeze -u {folder} 2>/dev/null || true")
    return dev, folder


def full_loop(m):
    """A loop device whose writes fail after the first 64 KiB."""
    small = m.scratch()
    m.run(f"mount -t tmpfs -o size=64k small {small}; truncate -s 16M {small}/image")
    m.later(f"umount -l {small}")
    dev = m.sh(f"losetup --find --show {small}/image")
    m.later(f"losetup -d {dev}")
    return dev


def cgroup(m, name):
    """A new cgroup with the io controller; returns its folder."""
    mounts = [line.split() for line in m.sh("cat /proc/mounts").splitlines()]
    version_1 = [mount for mount in mounts if mount[2] == "cgroup" and "blkio" in mount[3]]
    root = (version_1 or [mount for mount in mounts if mount[2] == "cgroup2"])[0][1]
    if m.name != "host":
        m.run(f"echo +io +memory >{root}/cgroup.subtree_control")
    m.run(f"mkdir {root}/{name}")
    m.undo.callback(wait_for, m, f"rmdir {root}/{name}")
    return f"{root}/{name}"


@contextmanager
def blktrace(m, dev):
    """Runs the real blktrace meanwhile. Yields the folder of its files, t.blktrace.N."""
    _in_guest(m)
    folder = m.scratch()
    pid = m.sh(f"blktrace -d {dev} -D {folder} -o t >/dev/null 2>&1 & echo $!")
    try:
        wait_for(m, f"test -e {folder}/t.blktrace.1 && sleep 0.2")
        yield folder
    finally:
        m.run(f"kill -INT {pid}; while [ -e /proc/{pid}/fd/1 ]; do sleep 0.1; done")


class SlowDisk:
    """A loop device that is as slow as the test says, and serves one I/O at a time. Its speed is in
    the terms of tests/slow_disk/slow_disk.c, and can change while it is in use."""

    def __init__(self, m, mib=512, scheduler="none", **speed):
        self.m, folder = m, m.scratch()
        self.file = f"{folder}/disk"
        # A real disk does not wait for a CPU, so this one goes ahead of the programs that use it.
        m.run(f"chrt -f 1 {ROOT}/build/tests/slow_disk {folder} {mib}")
        m.undo.callback(wait_for, m, f"umount {folder}")
        self.dev = m.sh(f"losetup --find --show {self.file}")
        m.later(f"losetup -d {self.dev}")
        m.set_queue(self.dev, scheduler=scheduler, rotational=0)
        self.set(**speed)

    def command(self, **speed):
        return "; ".join(f"setfattr -n user.{k} -v {v} {self.file}" for k, v in speed.items())

    def set(self, **speed):
        self.m.run(self.command(**speed))
