# SPDX-License-Identifier: GPL-2.0-or-later
"""Planted faults. In each, the counts equal the disk's stat, and the first finding names it.

An emulated CPU adds up to a few milliseconds to each I/O, and more at some times than at others.
A disk that is used for long must be slower than that, or it would truly be `degraded` at times.
"""

import pytest
from checks import MS, fio, gen, run_iolat, trace
from devices import SCSI_DEBUG, cgroup, device_mapper, null_blk, scsi_debug, unload
from together import Load, together

pytestmark = pytest.mark.on("any guest")
TIMED = "--time_based --runtime=1 --group_reporting"


def run(m, dev, load, cause):
    """`cause` must be the first finding; with None there must be none."""
    done = trace(m, dev, load)
    done.assert_equals_stat(dev)
    assert done.findings(dev)[:1] == ([cause] if cause else []), done.report["findings"]
    return done, done[dev]


def parts(done, dev):
    """The budget. Its parts must add up to the time for which the kernel had each request."""
    parts_ns, rise = done[dev]["budget"]["all"]["parts_ns"], done.rises[dev[5:]]
    total_ms, count = (rise[f"read_{key}"] + rise[f"write_{key}"] for key in ("ms", "ios"))
    assert sum(parts_ns.values()) == pytest.approx(total_ms * MS / count, rel=0.05)
    return parts_ns


def test_healthy(m):
    dev = null_blk(m, delay_us=2000)
    done, disk = run(m, dev, fio(dev, f"{TIMED} --rw=randread"), None)
    assert disk["phases"]["d2c"]["min_ns"] >= 2 * MS
    assert disk["phases"]["i2c"] == {"count": 0}
    done.near(disk["phases"]["g2d"]["count"], disk["counts"]["requests"])


def test_slow_device(m):
    dev = null_blk(m, delay_us=20_000)
    done, disk = run(m, dev, fio(dev, f"{TIMED} --rw=randread --iodepth=4"), "slow-device")
    assert disk["phases"]["d2c"]["min_ns"] >= 20 * MS
    assert parts(done, dev)["device"] > 0.9 * disk["phases"]["q2c"]["mean_ns"]
    done.near(disk["in_flight"]["max"], 4)


@pytest.mark.parametrize("strict", [0, 1], ids=["cgroups", "strict"])
def test_bfq(m, strict):
    dev = null_blk(m, delay_us=2000, scheduler="bfq")
    m.run(f"echo {strict} >/sys/block/nullb0/queue/iosched/strict_guarantees")
    jobs = ""
    for n in range(4):
        cgroup(m, f"tenant{n}")
        jobs += f" --name=j{n} --offset={250 * n}m --cgroup=tenant{n} --cgroup_nodelete=1"
    load = f"fio --filename={dev} --direct=1 {TIMED} --rw=randwrite --size=200m {jobs}"
    done = trace(m, dev, load)
    disk = done[dev]
    done.assert_equals_stat(dev)
    done.near(disk["phases"]["i2c"]["count"], disk["counts"]["requests"])
    # Without strict_guarantees, BFQ serialises them on some kernels only.
    if strict or disk["phases"]["i2c"]["mean_ns"] > 2.5 * disk["phases"]["d2c"]["mean_ns"]:
        assert done.findings(dev)[0] == "scheduler-serializes"
        assert "serialises 4 cgroups; the disk is fine" in done.report["verdict"]
    if strict:
        done.near(disk["in_flight"]["max"], 1)
        assert disk["phases"]["i2c"]["mean_ns"] > 1.5 * disk["phases"]["d2c"]["mean_ns"]


def test_device_tail(m):
    null_blk(m, delay_us=3000)
    m.run("modprobe dm_delay; modprobe loop")
    table = "\n".join(
        f"{o} 194560 linear /dev/nullb0 {o}\n{o + 194560} 10240 delay /dev/nullb0 {o + 194560} 250"
        for o in range(0, 2048000, 204800)
    )
    dev = m.sh(f"losetup --find --show --direct-io=on {device_mapper(m, 'media', table)}")
    m.later(f"losetup -d {dev}")
    m.set_queue(dev, scheduler="none")
    _, disk = run(m, dev, fio(dev, "--number_ios=400 --rw=randread --iodepth=2"), "device-tail")
    d2c = disk["phases"]["d2c"]
    assert d2c["p50_ns"] < 25 * MS < 245 * MS < d2c["p99_ns"]
    assert all(io["sector"] % 204800 >= 194560 for io in disk["slowest"][:1])


def test_errors(m):
    dev = scsi_debug(m, "ndelay=1000000 medium_error_start=65536 medium_error_count=6552")
    m.run(f"echo 2 >{SCSI_DEBUG}/opts")
    load = "--number_ios=300 --rw=randread --continue_on_error=io --ignore_error=61"
    done, disk = run(m, dev, fio(dev, load), "errors")
    assert [error["name"] for error in disk["errors"]] == ["ENODATA"]
    done.near(disk["counts"]["requests"] - disk["counts"]["errors"], 300)  # fio counts successes


def test_flush_bound(m):
    dev = scsi_debug(m)
    done, disk = run(
        m, dev, fio(dev, "--number_ios=20 --rw=randwrite --fsync=1", "psync"), "flush-bound"
    )
    flush, write = disk["ops"]["flush"], disk["ops"]["write"]
    done.near(write["requests"], 20)
    done.near(flush["requests"], disk["counts"]["flushes"])
    assert flush["requests"] >= 19
    assert flush["phases"]["q2c"]["mean_ns"] > flush["phases"]["d2c"]["min_ns"] > 20 * MS
    assert parts(done, dev)["flush"] > 3 * parts(done, dev)["device"]


def test_late_reap(m):
    dev = null_blk(m, delay_us=1000)
    spin = "e=$((${EPOCHREALTIME/./} + 20000)); while ((${EPOCHREALTIME/./} < e)); do :; done"
    (m.dir / "hog").write_text(f"exec 9<> <(:); while :; do {spin}; read -t 0.002 -u 9; done")
    hog = m.sh("taskset -c 1 chrt -f 50 bash hog >/dev/null 2>&1 & echo $!")
    m.later(f"kill {hog}")
    job = f"--gen randread,qd=4,runtime=1,cpus_allowed=1 {dev}"
    done = run_iolat(m, job, [dev], prefix="taskset -c 0")
    done.assert_equals_stat(dev)
    assert done.findings(dev)[0] == "late-reap"
    assert done[dev]["phases"]["q2c"]["p50_ns"] < 10 * MS


@pytest.mark.parametrize("nomerges", [2, 0], ids=["missed", "control"])
def test_merges(m, nomerges):
    dev = null_blk(
        m, 2000, 1, "hw_queue_depth=4", scheduler="mq-deadline", nr_requests=64, nomerges=nomerges
    )
    batches = "--iodepth=32 --iodepth_batch_submit=16 --iodepth_batch_complete_min=16"
    done, disk = run(
        m, dev, fio(dev, f"--size=4m --rw=write {batches}"), "missed-merges" if nomerges else None
    )
    done.near(disk["counts"]["bios"], 1024)
    assert disk["counts"]["merges"] == 0 if nomerges else disk["counts"]["merges"] > 900
    assert disk["queued"]["max"] > (4 if nomerges else 0)


def test_request_starvation(m):
    dev = null_blk(m, delay_us=5000, options="hw_queue_depth=4")
    done, disk = run(
        m, dev, fio(dev, f"{TIMED} --rw=randread --numjobs=16", "psync"), "request-starvation"
    )
    done.near(disk["in_flight"]["max"], 4)
    assert disk["phases"]["q2g"]["mean_ns"] > disk["phases"]["d2c"]["mean_ns"]


def test_requeues(m):
    dev = scsi_debug(m)
    m.run(f"echo 0x8000 >{SCSI_DEBUG}/opts; echo 10 >{SCSI_DEBUG}/every_nth")
    done, disk = run(m, dev, fio(dev, "--number_ios=90 --rw=randread"), "requeues")
    counts, phases = disk["counts"], disk["phases"]
    assert counts["requeues"] >= counts["requeued_requests"] >= 8
    done.near(disk["driver"]["refused"], counts["requeued_requests"])
    done.near(phases["requeue"]["count"], counts["requeued_requests"])
    assert sum(parts(done, dev).values()) == pytest.approx(phases["q2c"]["mean_ns"])
    assert parts(done, dev)["requeued"] > 0.2 * phases["q2c"]["mean_ns"]


def test_splits(m):
    dev = null_blk(m, delay_us=2000, options="hw_queue_depth=4", max_sectors_kb=16)
    done, disk = run(m, dev, fio(dev, "--number_ios=20 --rw=randread --bs=256k", "psync"), "splits")
    done.near(disk["counts"]["splits"], 20 * 15)
    done.near(disk["phases"]["q2c"]["count"], 20)
    assert disk["phases"]["q2c"]["min_ns"] >= 4 * 2 * MS


def test_stacked_delay(m):
    lower = null_blk(m, delay_us=200)
    m.run("modprobe dm_delay")
    dev = device_mapper(m, "slow", f"0 2097152 delay {lower} 0 10")
    done = trace(m, dev, fio(dev, f"{TIMED} --rw=randread --iodepth=4"), watch=(dev, lower))
    done.assert_equals_stat(dev)
    done.assert_equals_stat(lower)
    assert (done.findings(dev), done.findings(lower)) == (["stacked-delay"], [])
    assert done[dev]["layer"]["mean_ns"] > 8 * MS > done[lower]["phases"]["q2c"]["p50_ns"]


def test_throttled(m):
    dev = null_blk(m, delay_us=1000)
    m.run(f"echo $(cat /sys/block/nullb0/dev) riops=100 >{cgroup(m, 'limited')}/io.max")
    load = f"{TIMED} --rw=randread --iodepth=4 --cgroup=limited --cgroup_nodelete=1"
    _, disk = run(m, dev, fio(dev, load).replace("--thread", ""), "throttled")
    assert disk["counts"]["requests"] < 150
    assert {io["owner"]["cgroup"] for io in disk["slowest"]} == {"/limited"}


@pytest.mark.parametrize(
    ("block", "append"),
    [(1024, 1024), pytest.param(65536, 4096, marks=pytest.mark.on("6.12"))],
    ids=["growing", "64k"],
)
def test_write_amplification(m, block, append):
    m.run("modprobe null_blk nr_devices=0; modprobe xfs; modprobe configfs")
    unload(m, "null_blk")
    m.run("mountpoint -q /sys/kernel/config || mount -t configfs config /sys/kernel/config")
    config, dev = "/sys/kernel/config/nullb/nullb0", "/dev/nullb0"
    m.run(f"mkdir {config}")
    m.later(f"echo 0 >{config}/power; rmdir {config}")
    m.run(f"cd {config}; echo 512 >size; echo 1 >memory_backed; echo 2 >irqmode; echo 1 >power")
    folder = m.mount(dev, f"mkfs.xfs -q -K -f -b size={block}")
    load = f"dd if=/dev/zero of={folder}/f bs={append} count=128 oflag=sync"
    # From 6.6 on, XFS writes back only the dirty blocks of a page.
    is_control = (m.name, block) == ("6.12", 1024)
    _, disk = run(m, dev, load, None if is_control else "write-amplification")
    assert disk["ops"]["write"]["bytes"] >= 128 * block


@together
def test_queue_wait(m):
    dev = null_blk(m, 3000, 1, "hw_queue_depth=2", scheduler="mq-deadline", nr_requests=64)
    done = yield Load(dev, gen(dev, "randread,qd=16,number_ios=200"))
    assert done.findings(dev)[0] == "queue-wait"


@together
@pytest.mark.parametrize(
    ("delay_us", "options", "queue", "spec"),
    [
        (2000, "", {}, "randwrite,numjobs=4,number_ios=50"),
        (5000, "hw_queue_depth=64", {}, "randread,numjobs=16,number_ios=20"),
        (2000, "hw_queue_depth=4", {"max_sectors_kb": 127}, "randread,bs=256k,number_ios=30"),
        (1000, "", {}, "randread,qd=4,number_ios=80,thinktime=10ms,thinktime_blocks=4"),
        (1000, "", {"scheduler": "mq-deadline"}, "randwrite,qd=8,number_ios=300"),
        (1000, "", {"scheduler": "kyber"}, "randread,qd=8,number_ios=300"),
        (1000, "", {"scheduler": "bfq"}, "randread,qd=8,number_ios=300"),
    ],
    ids=["bfq-strict", "starvation", "splits", "late-reap", "mq-deadline", "kyber", "bfq"],
)
def test_a_control_gives_no_finding(m, delay_us, options, queue, spec):
    dev = null_blk(m, delay_us, 1, options, **queue)
    done = yield Load(dev, gen(dev, spec))
    assert done[dev]["phases"]["q2c"]["count"] >= 30 - done.skipped.ios
    assert done.findings(dev) == [], done.report["findings"]
