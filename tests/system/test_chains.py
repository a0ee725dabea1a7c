# SPDX-License-Identifier: GPL-2.0-or-later
"""Faults above the block layer, whose verdict starts from the application's calls."""

import shutil
from pathlib import Path

import pytest
from checks import MS, gen, run_iolat, trace
from devices import SlowDisk, cgroup, null_blk

US = 1000
MIB = 1 << 20
SMALL_EXT4 = "mkfs.ext4 -q -b 4096 -N 64 -J size=4 -E nodiscard,lazy_journal_init=1"
# A database's commits, until the process whose id is in $! has ended.
COMMITS = "while kill -0 $! 2>/dev/null; do ./db if=/dev/zero of={}/log bs=4k count=8 {}; done"
APPEND = "oflag=append,dsync conv=notrunc status=none"


def programs(m):
    """dd under two names."""
    m.run(f"ln -s {shutil.which('dd')} db; ln -s {shutil.which('dd')} bulk")


def first(done):
    assert done.report["findings"], done.report["verdict"]
    return done.report["findings"][0]


def limit_dirty_pages(m, limit):
    assert m.name != "host"
    m.later("echo 20 >/proc/sys/vm/dirty_ratio")
    m.run(f"echo {limit} >/proc/sys/vm/dirty_bytes")


def check_commit_behind_bulk(m, dev, folder, mib):
    programs(m)
    bulk = f"./bulk if=/dev/zero of={folder}/big bs=1M count={mib} conv=fsync status=none"
    done = trace(m, dev, f"(sleep 0.2; {bulk}) & {COMMITS.format(folder, APPEND)}")
    finding = first(done)
    assert finding["id"] == "noisy-neighbour", done.report["verdict"]
    assert (finding["culprit"]["comm"], finding["victim"]["comm"]) == ("bulk", "db")
    assert done.report["verdict"].startswith(f"db's write of {folder}/log took ")
    assert (
        f"bulk (PID {finding['culprit']['pid']}) had written to {folder}/big" in finding["summary"]
    )
    call = next(call for call in done.report["slowest_calls"] if call["comm"] == "db")
    assert MIB <= call["behind"]["bytes"] <= mib * MIB + MIB


@pytest.mark.parametrize("kind", ["ext4", "xfs", "btrfs"])
def test_a_commit_is_followed_to_the_writer_that_it_was_behind(m, kind):
    disk = SlowDisk(m)
    folder = m.mount(disk.dev, f"mkfs.{kind} -q")
    disk.set(io_ns=100 * US, byte_ns=50, flush_ns=100 * US)
    check_commit_behind_bulk(m, disk.dev, folder, 24)
    disk.set(io_ns=0, byte_ns=0, flush_ns=0)


@pytest.mark.on("5.10", "6.12")
def test_a_commit_behind_a_writer_on_older_kernels(m):
    inner = null_blk(m, 500, options="size=64 memory_backed=1 mbps=10")
    dev = m.sh(f"modprobe loop; losetup --find --show --direct-io=on {inner}")
    m.later(f"losetup -d {dev}")
    m.set_queue(dev, scheduler="none")
    check_commit_behind_bulk(m, dev, m.mount(dev, SMALL_EXT4), 12)


def test_a_frozen_file_system_is_found_on_an_idle_disk(m):
    dev = m.loop("64M")
    folder = m.mount(dev, SMALL_EXT4)
    programs(m)
    m.later(f"fsfreeze -u {folder} 2>/dev/null || true")
    m.run(f": >{folder}/log; fsfreeze -f {folder}")
    write = f"./db if=/dev/zero of={folder}/log count=1 conv=notrunc status=none"
    asleep = "until grep -q 'db) D' /proc/$!/stat; do sleep 0.05; done"
    done = trace(m, dev, f"{write} & {asleep}; sleep 0.5; fsfreeze -u {folder}; wait")
    finding = first(done)
    assert (finding["id"], finding["victim"]["comm"]) == ("fs-frozen", "db")
    assert finding["culprit"]["comm"] == "fsfreeze"
    assert done.report["waits"][0]["causes"]["frozen"] >= 500 * MS


def test_the_generator_gives_a_commit_to_the_journal(m):
    disk = SlowDisk(m)
    folder = m.mount(disk.dev, SMALL_EXT4)
    disk.set(flush_ns=10 * MS)
    done = run_iolat(m, f"--gen write,direct=0,fsync=1,size=80k {folder}/file")
    disk.set(flush_ns=0)
    parts = done.report["budget"]["all"]["parts_ns"]
    assert parts["journal"] > max(10 * MS, parts["reap"]), parts


@pytest.mark.on("6.1")
def test_a_writer_is_held_by_the_dirty_limit(m):
    dev = null_blk(m, 500, options="size=64 memory_backed=1 mbps=10")
    folder = m.mount(dev, SMALL_EXT4)
    programs(m)
    limit_dirty_pages(m, 2 * MIB)
    finding = first(
        trace(m, dev, f"./bulk if=/dev/zero of={folder}/big bs=1M count=16; sync -f {folder}")
    )
    assert (finding["id"], finding["victim"]["comm"]) == ("dirty-throttled", "bulk")
    assert finding["setting"] == {"name": "vm.dirty_bytes", "value": str(2 * MIB)}


@pytest.mark.on("guests")
def test_io_cost_is_named_with_the_cgroup_that_it_holds_longest(m):
    dev = null_blk(m, 1000)
    programs(m)
    groups = {"db": cgroup(m, "db"), "bulk": cgroup(m, "batch")}
    root, number = Path(groups["db"]).parent, m.sh(f"cat /sys/block/{dev[5:]}/dev")
    rates = " ".join(f"{op}bps=100000000 {op}seqiops=150 {op}randiops=150" for op in "rw")
    m.run(
        f"echo 1000 >{groups['db']}/io.weight\n"
        f"echo {number} ctrl=user model=linear {rates} >{root}/io.cost.model\n"
        f"echo {number} enable=1 ctrl=user min=100 max=100 >{root}/io.cost.qos"
    )
    readers = "".join(
        f"(echo $BASHPID >{groups[name]}/cgroup.procs; "
        f"exec ./{name} if={dev} of=/dev/null bs=4k count={count} iflag=direct) & "
        for name, count in (("db", 200), ("bulk", 40))
    )
    finding = first(trace(m, dev, f"{readers} wait"))
    assert (finding["id"], finding["setting"]["name"]) == ("throttled", "io.cost.model")
    assert (finding["victim"]["comm"], finding["victim"]["cgroup"]) == ("bulk", "/batch")


@pytest.mark.on("5.10", "6.12")
def test_wbt_is_named_if_the_disk_cannot_meet_its_target(m):
    dev = null_blk(m, 4000, max_sectors_kb=64, wbt_lat_usec=1000)
    programs(m)
    limit_dirty_pages(m, 4 * MIB)
    reads = gen(dev, "randread,runtime=3")
    # wbt cuts the depth by one step in each window of 100 ms, so the writer runs for a set time.
    writes = f"timeout 1.5 ./bulk if=/dev/zero of={dev} bs=1M || [ $? = 124 ]"
    finding = first(trace(m, dev, f"{reads} & sleep 1; {writes}; wait"))
    assert finding["id"] == "throttled"
    assert finding["setting"] == {"name": "wbt_lat_usec", "value": "1000"}
