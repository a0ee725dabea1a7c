# SPDX-License-Identifier: GPL-2.0-or-later
"""Each generated I/O is tied to its bios, and its latency is cut into parts."""

import pytest
from checks import MS, fio, run_beside, run_iolat
from devices import cgroup, configure, device_mapper, freezable_loop, null_blk

everywhere = pytest.mark.on("host", "guests")
guests = pytest.mark.on("guests")
ENGINES = {
    "psync": "ioengine=psync",
    "libaio": "ioengine=libaio,qd=16,iodepth_batch=8",
    "io_uring": "ioengine=io_uring,qd=16,iodepth_batch=8",
    "sqpoll": "ioengine=io_uring,qd=16,sqthread_poll,fixedbufs",
}


def assert_joined(done, direction):
    assert direction["ios"] > 0
    assert direction["ios"] == direction["joined"] + direction["unjoined"]
    done.near(direction["unjoined"], 0)
    parts = direction["budget"].values()
    assert all(part["count"] == direction["joined"] for part in parts)
    if direction["unjoined"]:
        return  # the figures below are then of different sets of I/Os
    assert direction["device_bytes"] == direction["bytes"]
    assert sum(part["mean_ns"] for part in parts) == pytest.approx(direction["lat"]["mean_ns"])
    slat = direction["slat"].get("mean_ns", 0)
    assert sum(direction["budget_in_slat_ns"].values()) == pytest.approx(slat)
    tail = sum(direction["tail_budget_ns"].values())
    assert 0.99 * direction["lat"]["p99_ns"] <= tail <= 1.000001 * direction["lat"]["max_ns"]


def every_engine(m, *loads):
    """One job after another, in one run."""
    jobs = [f"--gen {load},{engine},stonewall" for load in loads for engine in ENGINES.values()]
    done = run_iolat(m, f"--destroy-data {' '.join(jobs)}")
    assert len(done.report["jobs"]) == len(jobs)
    for job in done.report["jobs"]:
        assert_joined(done, job["read"])
        assert_joined(done, job["write"])
    return done


@everywhere
def test_every_io_to_a_device_is_joined(m):
    queue = dict(scheduler="mq-deadline", max_sectors_kb=64, nomerges=0)
    overlapping, merged, split = (
        m.loop(**queue) if m.name == "host" else null_blk(m, delay_us=500, **queue)
        for _ in range(3)
    )
    if m.name == "5.10":
        # There, io_uring fails a split I/O that finds no free request: see docs/kernels.md.
        configure(m, split, "mq-deadline", nr_requests=1024)
    done = every_engine(
        m,
        f"randrw,size=16k,io_size=400k,norandommap,numjobs=2,filename={overlapping}",
        f"rw,size=512k,filename={merged}",
        f"rw,bs=2m,size=24m,filename={split}",
    )
    done.near(done.report["other_io"]["bios"], 0)
    assert done[merged]["counts"]["merges"] > 0 and done[split]["counts"]["splits"] > 0


@everywhere
def test_every_direct_io_to_a_file_is_joined(m):
    folders = [m.mount(m.loop("320M"), f"mkfs.{kind} -q") for kind in ("ext4", "xfs")]
    load = "randrw,bssplit=4k/70:256k/30,size=4m,io_size=6m"
    every_engine(m, *(f"{load},filename={folder}/file" for folder in folders))


def budget(done, job=0):
    direction = done.report["jobs"][job]["read"]
    assert_joined(done, direction)
    return {name: part.get("mean_ns", 0) / MS for name, part in direction["budget"].items()}


@pytest.mark.on("6.1")
def test_a_planted_wait_lands_in_its_part(m):
    def device(tags, **queue):
        return null_blk(m, 20_000, 1, f"hw_queue_depth={tags}", **queue)

    jobs = {
        "device": f"qd=4,filename={device(64)}",
        "get_request": f"numjobs=4,filename={device(1)}",
        "queued": f"qd=8,filename={device(2, scheduler='mq-deadline', nr_requests=64)}",
    }
    done = run_iolat(m, " ".join(f"--gen randread,runtime=1,{job}" for job in jobs.values()))
    for number, part in enumerate(jobs):
        parts = budget(done, number)
        assert max(parts, key=parts.get) == part
        assert parts[part] >= 20 <= parts["device"]


@guests
def test_throttling_lands_before_q(m):
    raw, below_file, group = m.loop(), m.loop(), cgroup(m, "limited")
    file = f"{m.mount(below_file)}/file"
    m.run(f"dd if=/dev/zero of={file} bs=1M count=1 conv=fsync status=none")
    for dev in (raw, below_file):
        m.run(f"read -r dev </sys/block/{dev[5:]}/dev; echo $dev riops=20 >{group}/io.max")
    load = "--gen randread,size=1m,runtime=1,time_based"
    jobs = " ".join(
        f"{load},qd={qd},filename={raw},stonewall {load},qd={qd},filename={file}" for qd in (1, 4)
    )
    done = run_iolat(m, jobs, prefix=f"echo $BASHPID >{group}/cgroup.procs;")
    for job in done.report["jobs"]:
        assert_joined(done, job["read"])
        assert job["read"]["budget"]["before_q"]["mean_ns"] > 0.7 * job["read"]["lat"]["mean_ns"]


@pytest.mark.on("6.1")
def test_throttled_jobs_at_the_same_sectors_of_two_devices(m):
    """A kernel worker queues a throttled bio, so only its device and range tell whose it is."""
    devs, group = [null_blk(m, delay_us=delay) for delay in (3000, 0)], cgroup(m, "limited")
    for dev in devs:
        m.run(f"read -r dev </sys/block/{dev[5:]}/dev; echo $dev riops=10 >{group}/io.max")
    load = "--gen read,size=4k,time_based,runtime=1"
    jobs = f"{load},filename={devs[0]} {load},filename={devs[1]}"
    done = run_iolat(m, jobs, prefix=f"echo $BASHPID >{group}/cgroup.procs;")
    slow, fast = (job["read"] for job in done.report["jobs"])
    assert_joined(done, slow)
    assert_joined(done, fast)
    assert slow["budget"]["device"]["min_ns"] >= 3 * MS


@pytest.mark.on("6.1")
def test_a_late_reap_lands_after_the_completion(m):
    dev = null_blk(m, delay_us=20_000, options="hw_queue_depth=1")
    # Each submit call waits for the one tag, so the first I/Os lie finished until the last is in.
    job = "randread,qd=6,iodepth_batch=6,iodepth_batch_complete_min=6,number_ios=24"
    parts = budget(run_iolat(m, f"--gen {job} {dev}"))
    assert parts["reap"] > 1.5 * parts["device"] >= 30


@pytest.mark.on("5.10")
def test_a_device_that_completes_inside_the_submit_call(m):
    done = run_iolat(m, f"--gen randread,qd=2,number_ios=200 {null_blk(m)}")
    read = done.report["jobs"][0]["read"]
    assert budget(done)["device"] * MS == pytest.approx(read["budget_in_slat_ns"]["device"])
    assert read["slat_ends_in"]["reap"] == read["joined"]


@pytest.mark.on("5.10")
def test_a_stacked_device_counts_once(m):
    lower = null_blk(m, delay_us=5000)
    dev = device_mapper(m, "linear", f"0 204800 linear {lower} 0")
    assert budget(run_iolat(m, f"--gen randread,number_ios=20 {dev}"))["device"] >= 5


def test_the_slowest_percent_has_its_own_budget(m):
    """The first of 100 writes is held in the device for 300 ms."""
    dev, folder = freezable_loop(m)
    held = f"until [ $(awk '{{print $2}}' /sys/block/{dev[5:]}/inflight) = 1 ]; do sleep 0.01; done"
    m.run(f"fsfreeze -f {folder}")
    thaw = m.sh(f"({held}; sleep 0.3; fsfreeze -u {folder}) >/dev/null 2>&1 & echo $!")
    m.later(f"kill {thaw} 2>/dev/null || true")
    done = run_iolat(m, f"--destroy-data --gen randwrite,number_ios=100 {dev}", [dev])
    write = done.report["jobs"][0]["write"]
    assert_joined(done, write)
    if write["unjoined"]:
        return  # the held write may be among them
    assert write["tail_count"] == 1
    assert 300 * MS < write["tail_budget_ns"]["device"] < write["lat"]["max_ns"] * 1.01
    in_kernel_ns = sum(write["budget"][part]["mean_ns"] for part in ("queued", "device"))
    assert 100 * in_kernel_ns == pytest.approx(done.rises[dev[5:]]["write_ms"] * MS, rel=0.1)


def test_buffered_io_that_never_reaches_the_device(m):
    folder = m.mount(m.loop())
    jobs = "--gen write,direct=0,size=4m,end_fsync=1 --gen read,direct=0,size=4m,stonewall"
    done = run_iolat(m, f"{jobs} {folder}/file")
    writer, reader = done.report["jobs"]
    assert writer["write"]["cached"] == 1024 and writer["write"]["device_bytes"] == 0
    done.near(writer["flush"]["joined"], 1)
    done.near(reader["read"]["unjoined"], 0)
    assert -done.skipped.ios < reader["read"]["joined"] < 100
    for direction in (writer["flush"], reader["read"]):
        lost_bytes = (4 << 20) - direction["device_bytes"]
        # One skipped piece makes its whole bio incomplete, and a bio can hold all of the file.
        assert 0 <= lost_bytes <= (4 << 20 if done.skipped else 0)


def test_other_programs_are_kept_apart(m):
    dev = m.loop()
    other = fio(dev, "--rw=read --size=16k --iodepth=4 --time_based --runtime=60")
    pid = m.sh(f"{other} >/dev/null 2>&1 & echo $!; sleep 0.5")
    done = run_beside(m, pid, dev, f"--gen read,size=16k,qd=4,io_size=8m {dev}")
    assert_joined(done, done.report["jobs"][0]["read"])
    counts = done[dev]["counts"]
    done.near(done.report["other_io"]["bios"], counts["bios"] - 2048 - counts["began_before"])
    assert done.report["other_io"]["bios"] > 100


def test_in_pid_and_time_namespaces(m):
    unshare = "unshare --pid --fork --mount-proc --time --monotonic 100000"
    done = run_iolat(m, f"--gen randread,number_ios=100 {m.loop()}", prefix=unshare)
    assert_joined(done, done.report["jobs"][0]["read"])
