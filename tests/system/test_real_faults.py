# SPDX-License-Identifier: GPL-2.0-or-later
"""Faults that change over time or come from another program, planted in a disk on this machine."""

import re
import shutil

import pytest
from checks import MS, fio, run_iolat, trace
from devices import SlowDisk

US = 1000
SPEEDS = pytest.mark.parametrize("io_ns", [200 * US, 3 * MS], ids=["200us", "3ms"])


def program(m, name, dev, options, engine="libaio"):
    """fio under another name."""
    (m.dir / name).symlink_to(shutil.which("fio"))
    return "./" + name + fio(dev, f"--time_based {options}", engine).removeprefix("fio")


def until_busy(dev):
    reads = f"$(cut -c1-9 /sys/block/{dev.removeprefix('/dev/')}/inflight)"
    return f"until [ {reads} != 0 ]; do sleep 0.05; done"


def first(done, cause):
    findings = done.report["findings"]
    assert [finding["id"] for finding in findings][:1] == [cause], done.report["verdict"]
    return findings[0]


@SPEEDS
def test_a_deep_neighbour(m, io_ns):
    dev = SlowDisk(m, io_ns=io_ns).dev
    db = program(m, "db", dev, "--rw=randread --runtime=3", "psync")
    backup = program(m, "backup", dev, "--rw=randwrite --bs=64k --iodepth=16 --runtime=1")
    finding = first(trace(m, dev, f"{db} & sleep 1; {backup}; wait"), "noisy-neighbour")
    assert (finding["culprit"]["comm"], finding["victim"]["comm"]) == ("backup", "db")
    assert "without" in finding["summary"]
    assert 900 * MS < finding["from_ns"] < finding["until_ns"]
    assert 700 * MS < finding["until_ns"] - finding["from_ns"] < 1500 * MS


def test_two_programs_with_room_to_spare(m):
    dev = SlowDisk(m, io_ns=MS).dev
    db = program(m, "db", dev, "--rw=randread --runtime=2", "psync")
    other = program(m, "other", dev, "--rw=randread --runtime=2 --rate_iops=100")
    assert trace(m, dev, f"{db} & {other}; wait").report["findings"] == []


def test_a_deep_queue_is_no_slow_device(m):
    dev = SlowDisk(m, io_ns=MS).dev
    done = run_iolat(m, f"--gen randread,qd=64,runtime=1 {dev}")
    assert done[dev]["phases"]["d2c"]["p50_ns"] > 50 * MS
    assert done.report["findings"] == []


@SPEEDS
def test_a_disk_that_degrades(m, io_ns):
    disk = SlowDisk(m, io_ns=io_ns)
    db = program(m, "db", disk.dev, "--rw=randread --runtime=4 --iodepth=2")
    script = f"{db} & {until_busy(disk.dev)}; sleep 1.5; {disk.command(io_ns=8 * io_ns)}; wait"
    finding = first(trace(m, disk.dev, script), "degraded")
    assert finding["from_ns"] > 1500 * MS
    assert 2000 * MS < finding["until_ns"] - finding["from_ns"] < 2700 * MS


def test_a_disk_that_stalls_at_even_intervals(m):
    disk = SlowDisk(m, io_ns=500 * US)
    stalls = f"for _ in 1 2 3 4 5; do sleep 0.5 & {disk.command(stall_ns=100 * MS)}; wait; done"
    db = program(m, "db", disk.dev, "--rw=randread --runtime=3 --iodepth=4")
    script = f"{db} & {until_busy(disk.dev)}; sleep 0.2; ({stalls}); wait"
    finding = first(trace(m, disk.dev, script), "periodic-stall")
    period, length = map(
        float, re.search(r"every (\S+) ms, for (\S+) ms", finding["summary"]).groups()
    )
    assert 500 <= period < 600
    assert 100 <= length < 120
    assert "The whole disk stopped" in finding["evidence"]


def test_reads_behind_fstrim(m):
    disk = SlowDisk(m)
    folder = m.mount(disk.dev)
    m.run(f"dd if=/dev/zero of={folder}/table bs=1M count=16 conv=fsync status=none")
    m.set_queue(disk.dev, discard_max_bytes=32 << 20)
    disk.set(io_ns=500 * US, discard_ns=60 * MS)
    db = program(m, "db", f"{folder}/table", "--rw=randread --runtime=3", "psync")
    finding = first(trace(m, disk.dev, f"{db} & sleep 1; fstrim {folder}; wait"), "noisy-neighbour")
    assert (finding["culprit"]["comm"], finding["victim"]["comm"]) == ("fstrim", "db")
    assert "discard" in finding["evidence"]


@pytest.mark.parametrize("direct", [0, 1], ids=["buffered", "direct"])
@pytest.mark.parametrize("size", ["256k", "4m"])
def test_random_writes_and_fsync_on_a_raw_device(m, direct, size):
    dev = m.loop()
    job = f"randwrite,ioengine=psync,direct={direct},fsync=1,size={size},io_size=8m,norandommap"
    assert "write-amplification" not in run_iolat(m, f"--gen {job} {dev}").findings(dev)


@pytest.mark.parametrize("driver", ["generator", "fio"])
def test_faults_in_a_mapped_file_read_the_whole_window(m, driver):
    dev = m.loop("2G", read_ahead_kb=2048)
    if driver == "generator":
        job = "randread,ioengine=mmap,direct=0,fadvise_hint=0,number_ios=80"
        done = run_iolat(m, f"--gen {job} {dev}")
    else:
        options = "--direct=0 --rw=randread --fadvise_hint=0 --number_ios=80"
        done = trace(m, dev, fio(dev, options, "mmap"))
    assert first(done, "read-amplification")["setting"] == {
        "name": "read_ahead_kb",
        "value": "2048",
    }


def test_a_sequential_reader_needs_what_is_read_ahead(m):
    dev = m.loop(read_ahead_kb=2048)
    done = trace(m, dev, f"dd if={dev} of=/dev/null bs=64k")
    assert "read-amplification" not in done.findings(dev)


@pytest.mark.parametrize("driver", ["generator", "fio"])
def test_writes_of_less_than_a_page_cause_reads(m, driver):
    dev = m.loop()
    folder = m.mount(dev)
    m.run(f"dd if=/dev/zero of={folder}/table bs=1M count=64 oflag=direct conv=fsync status=none")
    if driver == "generator":
        job = "randwrite,ioengine=psync,direct=0,bs=512,number_ios=300"
        done = run_iolat(m, f"--destroy-data --gen {job} {folder}/table")
    else:
        load = fio(
            f"{folder}/table", "--direct=0 --rw=randwrite --bs=512 --number_ios=300", "psync"
        )
        done = trace(m, dev, f"{load}; sync -f {folder}")
    assert "less than a page" in first(done, "read-amplification")["summary"]
