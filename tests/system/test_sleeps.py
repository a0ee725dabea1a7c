# SPDX-License-Identifier: GPL-2.0-or-later
"""Each wait is timed in full, under its call and its planted cause, and for its own device."""

import re
from collections import Counter
from pathlib import Path

import pytest
from checks import MS, run_iolat, start_iolat, stop_iolat, trace
from devices import SlowDisk, cgroup, null_blk, wait_for

CALLS = f"python3 {Path(__file__).with_name('blocking_calls.py')}"
FILE_SYSTEMS = pytest.mark.parametrize("fs", ["ext4", "xfs", "btrfs"])
# A wait for a CPU is no wait for storage, so the programs that are timed go first.
PROMPT = "chrt -f 1"


def mount(m, dev, fs="ext4"):
    return m.mount(dev, f"mkfs.{fs} -q" + (" >/dev/null" if fs == "btrfs" else ""))


def waited(report, comm):
    """Nanoseconds by (call, cause)."""
    total = Counter()
    for row in report["waits"]:
        if row["comm"] == comm:
            total.update({(row["call"], cause): ns for cause, ns in row["causes"].items()})
    return total


def named(m, name, program):
    """The program, under another process name."""
    m.run(f"ln -sf $(command -v {program}) {name}")
    return f"./{name}"


def asleep(pid):
    return f"grep -q ') D ' /proc/{pid}/stat"


def freeze(m, folder):
    m.run(f"fsfreeze -f {folder}")
    m.later(f"fsfreeze -u {folder} 2>/dev/null || true; sleep 0.1")


@FILE_SYSTEMS
def test_waits_cover_what_strace_times(m, fs):
    disk = SlowDisk(m)
    m.set_queue(disk.dev, wbt_lat_usec=0)
    folder = mount(m, disk.dev, fs)
    strace = "strace -T -o calls -e trace=fsync,fdatasync,preadv,preadv2"
    done = trace(m, disk.dev, f"{PROMPT} {strace} {CALLS} one_of_each {folder} {disk.file}")
    timed = Counter()
    for call, seconds in re.findall(r"^(\w+)\(.*<(.+)>$", (m.dir / "calls").read_text(), re.M):
        timed["read" if "read" in call else call] += float(seconds) * 1e9
    ours = waited(done.report, "python3")
    for call, cause in (("fdatasync", "writeback"), ("fsync", "journal"), ("read", "read")):
        assert timed[call] > 100 * MS
        if not done.skipped:  # the wake-up is then skipped with its completion
            assert ours[call, cause] >= 0.9 * timed[call], (call, timed, ours)
        assert ours[call, cause] <= timed[call] + 5 * MS
    assert ours["fault", "read"] >= 90 * MS or done.skipped
    took = {(call["call"], call["path"]): call["took_ns"] for call in done.report["slowest_calls"]}
    assert took["fsync", f"{folder}/data"] + took["fsync", f"{folder}/new"] <= timed["fsync"]
    assert ("fdatasync", f"{folder}/data") in took


def test_a_call_is_named_for_its_own_file_and_parted_from_the_next(m):
    disk = SlowDisk(m)
    folder = mount(m, disk.dev)
    report = trace(m, disk.dev, f"{PROMPT} {CALLS} hard_to_tell {folder} {disk.file}").report
    paths = {call["path"] for call in report["slowest_calls"] if call["call"] == "fsync"}
    assert paths and paths <= {None, f"{folder}/synced"}
    (repeated,) = (row for row in report["waits"] if row["call"] == "fdatasync")
    m.near(repeated["count"], 20)


def test_short_sleeps_add_up(m):
    disk = SlowDisk(m, io_ns=200_000)
    count = 1000
    done = trace(m, disk.dev, f"{PROMPT} dd if={disk.dev} of=/dev/null count={count} iflag=direct")
    elapsed = float(re.search(r"copied, (\S+) s", done.text)[1]) * 1e9
    # What is still short of 4 ms at the end is not sent.
    least = (count - done.skipped.ios) * 200_000 * 0.9 - 4 * MS
    assert least <= waited(done.report, "dd")["read", "read"] <= elapsed


def test_a_freeze_is_seen_from_before_the_trace_to_after_it_and_on_its_own_device_only(m):
    devs = m.loop(), m.loop()
    for dev, name in zip(devs, ("here", "elsewhere"), strict=True):
        folder = mount(m, dev)
        touch, dd = named(m, f"{name}-open", "touch"), named(m, f"{name}-write", "dd")
        m.run(f"mkfifo {name}")
        writer = m.sh(f"{dd} of={folder}/file count=1 <>{name} >/dev/null 2>&1 & echo $!")
        m.later(f"kill {writer} 2>/dev/null || true")
        wait_for(m, f"test -e {folder}/file")
        freeze(m, folder)
        opener = m.sh(f"echo data >{name}; {touch} {folder}/new >/dev/null 2>&1 & echo $!")
        wait_for(m, f"{asleep(writer)} && {asleep(opener)}")
    report = run_iolat(m, f"{devs[0]} -- sleep 1.3").report
    assert not [row for row in report["waits"] if row["comm"].startswith("elsewhere")]
    for call in ("open", "write"):
        assert 1300 * MS <= waited(report, f"here-{call}")[call, "frozen"] <= report["duration_ns"]


def test_a_long_wait_sets_off_the_flight_recorder_with_an_idle_disk(m):
    dev = m.loop()
    folder = mount(m, dev)
    freeze(m, folder)
    m.run("mkdir dumps")
    pid = start_iolat(m, f"--flight dumps --trigger 1s {dev}")
    maker = m.sh(f"mkdir {folder}/new >/dev/null 2>&1 & echo $!")
    wait_for(m, f"{asleep(maker)} && sleep 1.1")
    stop_iolat(m, pid)
    assert re.search(r"mkdir's mkdir has waited for .* \(frozen\)", (m.dir / "err").read_text())
    report = m.run("iolat report --json dumps/*").json
    trigger = report["trigger"]
    assert (trigger["call"], trigger["cause"], trigger["finished"]) == ("mkdir", "frozen", False)
    assert waited(report, "mkdir")["mkdir", "frozen"] == trigger["duration_ns"]
    assert m.sh("iolat report dumps/*").startswith(f"Saved because a call on {dev[5:]} had not")


def test_waits_need_no_more_capabilities_than_a_block_trace(m):
    disk = SlowDisk(m, flush_ns=50 * MS)
    prefix = "setpriv --bounding-set=-all,+bpf,+perfmon"
    assert re.search(r"^waits +yes$", m.sh(f"{prefix} iolat check"), re.M)
    done = run_iolat(m, f"{disk.dev} -- sync {disk.dev}", prefix=f"{PROMPT} {prefix}")
    assert waited(done.report, "sync")["fsync", "flush"] >= 45 * MS or done.skipped
    assert not run_iolat(m, f"--block-only {disk.dev} -- sync {disk.dev}").report.get("waits")


@pytest.mark.on("5.10", "6.12", "arm64")
def test_each_kernel_names_what_holds_a_task_back(m):
    dev = null_blk(m, 20_000, options="size=32 memory_backed=1", max_sectors_kb=16, wbt_lat_usec=0)
    folder, queue = m.scratch(), f"/sys/block/{dev[5:]}/queue"
    m.run(f"modprobe -a crc32c_generic ext4; mkfs.ext4 -q -b 4096 -N 32 -E lazy_journal_init {dev}")
    m.later(f"fsfreeze -u {folder} 2>/dev/null || true; umount {folder} 2>/dev/null || true")
    group, root = cgroup(m, "held"), "/sys/fs/cgroup"
    number = m.sh(f"cat /sys/block/{dev[5:]}/dev")
    m.later("echo 20 >/proc/sys/vm/dirty_ratio")
    rates = " ".join(f"{op}bps=100000000 {op}seqiops=20 {op}randiops=20" for op in "rw")
    tags, dirty, wbt, cost = (named(m, name, "dd") for name in ("tags", "dirty", "wbt", "cost"))
    script = f"""
        mount -o noinit_itable {dev} {folder}
        dd if=/dev/zero of={folder}/file count=1 conv=fdatasync
        fsfreeze -f {folder}
        mkdir {folder}/new &
        until grep -q percpu /proc/$!/stack; do :; done
        sleep 0.05; fsfreeze -u {folder}; wait; umount {folder}
        echo 4 >{queue}/nr_requests
        {tags} if={dev} of=/dev/null bs=512k count=1 iflag=direct
        echo 64 >{queue}/nr_requests
        echo 1000000 >/proc/sys/vm/dirty_bytes
        {dirty} if=/dev/zero of={dev} bs=1M count=4 conv=fdatasync
        echo 20 >/proc/sys/vm/dirty_ratio
        echo 1000 >{queue}/wbt_lat_usec
        {wbt} if=/dev/zero of={dev} bs=1M count=1 conv=fsync
        echo {number} ctrl=user model=linear {rates} >{root}/io.cost.model
        echo {number} enable=1 ctrl=user min=100 max=100 >{root}/io.cost.qos
        echo $$ >{group}/cgroup.procs
        {cost} if={dev} of=/dev/null bs=4k count=8 iflag=direct"""
    report = trace(m, dev, script, options="-w saved").report
    assert waited(report, "dd")["fdatasync", "journal"]
    calls = m.run("iolat report --json --comm dd saved").json["slowest_calls"]
    assert ("fdatasync", f"{folder}/file") in {(call["call"], call["path"]) for call in calls}
    assert waited(report, "mkdir")["mkdir", "frozen"] >= 50 * MS
    assert waited(report, "tags")["read", "tags"]
    assert waited(report, "dirty")["write", "dirty_throttle"]
    assert waited(report, "dd")["fdatasync", "writeback"]
    assert waited(report, "wbt")["fsync", "wbt"]
    assert waited(report, "cost")["read", "iocost"]
