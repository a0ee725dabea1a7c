# SPDX-License-Identifier: GPL-2.0-or-later
"""The ways through the block layer, one at a time."""

import json
import re
from collections import Counter

import pytest
from checks import MS, assert_ordered, fio, gen, run_beside, trace
from devices import (
    blktrace,
    cgroup,
    device_mapper,
    null_blk,
    nvme,
    replay,
    scheduled,
    scsi_debug,
    wait_for,
)
from together import Load, together

everywhere = pytest.mark.on("host", "guests", "newest", "arm64")
guests = pytest.mark.on("guests", "newest")
K = 1024


def dd_read(dev, size, options=""):
    return f"dd if={dev} of=/dev/null bs={size} count=1 iflag=direct status=none {options}"


def batches(size):
    return f"qd={size},iodepth_batch={size},iodepth_batch_complete_min={size}"


@everywhere
@together
def test_one_bio_split_into_16_requests(m):
    dev = m.loop(max_sectors_kb=16)
    done = yield Load(dev, dd_read(dev, "256k"))
    done.assert_equals_stat(dev)
    disk = done[dev]
    done.near(disk["phases"]["q2c"]["count"], 1)
    done.near(disk["phases"]["d2c"]["count"], 16)
    done.near(disk["counts"]["splits"], 15)
    assert [io["pieces"] for io in disk["slowest"]] == [16] * disk["phases"]["q2c"]["count"]


@guests
@together
def test_pieces_that_finish_out_of_order_are_counted(m):
    lower = null_blk(m)
    m.run("modprobe dm_delay; modprobe loop")
    table = f"0 32 delay {lower} 0 300\n32 8160 linear {lower} 32"
    dev = m.sh(f"losetup --find --show --direct-io=on {device_mapper(m, 'head', table)}")
    m.later(f"losetup -d {dev}")
    m.set_queue(dev, max_sectors_kb=16, scheduler="none")
    done = yield Load(dev, dd_read(dev, "256k"))
    done.near(done[dev]["counts"]["pieces_out_of_order"], 1)
    assert done[dev]["phases"]["q2c"]["min_ns"] > 290 * MS > done[dev]["phases"]["d2c"]["p50_ns"]


@everywhere
@together
def test_32_in_flight_to_one_sector_on_two_disks(m):
    if m.name == "host":
        disks, planted = (m.loop(), m.loop()), 0
    else:
        disks, planted = (null_blk(m, delay_us=50_000), null_blk(m, delay_us=50_000)), 50 * MS
    jobs = [f"read,size=4k,qd=32,time_based,runtime=500ms,filename={dev}" for dev in disks]
    done = yield Load(" ".join(disks), gen("", *jobs, output="load.json"))
    for dev, job in zip(disks, json.loads((m.dir / "load.json").read_text())["jobs"], strict=True):
        done.assert_equals_stat(dev)
        d2c = done[dev]["phases"]["d2c"]
        done.near(d2c["count"], job["read"]["ios"])
        assert planted <= d2c["min_ns"] and d2c["max_ns"] <= job["read"]["lat"]["max_ns"]
        assert not planted or done[dev]["in_flight"]["max"] >= 32


@guests
@together
def test_a_write_between_two_queued_writes_joins_them(m):
    dev = null_blk(m, 200_000, 1, "hw_queue_depth=1", scheduler="mq-deadline", nr_requests=64)
    blockers = [("write", n * 4096 * K, 4 * K) for n in (1, 2, 3)]
    a_c_b = [("write", 100_000 * K + n * 4 * K, 4 * K) for n in (0, 2, 1)]
    backwards = [("write", 200_000 * K + n * 4 * K, 4 * K) for n in (1, 0)]
    done = yield Load(dev, replay(m, dev, blockers + a_c_b + backwards))
    done.assert_equals_stat(dev)
    counts = done[dev]["counts"]
    for key, value in dict(
        bios=8, requests=5, back_merges=1, request_merges=1, front_merges=1
    ).items():
        done.near(counts[key], value)


@everywhere
@together
def test_a_request_absorbed_as_it_is_inserted(m):
    dev = scheduled(m, "mq-deadline", nomerges=0)
    a_c_b = [("write", n * 4 * K, 4 * K) for n in (0, 2, 1)]
    done = yield Load(dev, replay(m, dev, a_c_b, "--iodepth=3 --iodepth_batch=3"))
    done.assert_equals_stat(dev)
    done.near(done[dev]["counts"]["merges"], 2)
    done.near(done[dev]["phases"]["q2c"]["count"], 3)


@everywhere
@together
def test_a_partial_completion_is_one_request(m):
    # The loop driver completes what it could read, requeues the rest, and then fails that.
    image = f"{m.mount(m.loop('64M'))}/image"
    m.run(f"dd if=/dev/zero of={image} bs=1M count=1 conv=fsync status=none")
    dev = m.sh(f"losetup --find --show --direct-io=on {image}")
    m.later(f"losetup -d {dev}")
    m.run(f"truncate -s 16k {image}")
    done = yield Load(dev, f"! {dd_read(dev, '64k')}")
    done.assert_equals_stat(dev)
    disk = done[dev]
    for key in ("requests", "partial_completions", "requeues", "errors"):
        done.near(disk["counts"][key], 1)
    done.near(disk["phases"]["q2c"]["count"], 1)


@everywhere
@together
def test_a_request_of_many_bios(m):
    # Debian's arm64 kernel has no scsi_debug.
    dev, most = (m.loop(), 128) if m.name in ("host", "arm64") else (scsi_debug(m), 512)
    done = yield Load(dev, gen(dev, f"read,bs=512,size=1m,{batches(512)}"))
    done.assert_equals_stat(dev)
    done.near(done[dev]["phases"]["q2c"]["count"], 2048)
    if done.skipped.bios < most:  # or that request may be the one that was skipped
        assert done[dev]["request_sizes"]["max_bytes"] >= most * 512


@guests
@together
def test_discards_that_merge_without_a_tracepoint(m):
    dev = nvme(m, "single")
    folder = m.mount(dev, "mkfs.xfs -q -K -f -d size=400m", "discard")
    # XFS does not discard what was never written. Frozen, it does nothing outside the trace.
    rest = f"sync -f {folder}; fsfreeze -f {folder}"
    m.run(f"for n in {{10..39}}; do echo data >{folder}/$n; done; {rest}")
    m.later(f"fsfreeze -u {folder} 2>/dev/null || true")
    done = yield Load(dev, f"fsfreeze -u {folder}; rm {folder}/?[02468]; sleep 0.3; {rest}")
    done.assert_equals_stat(dev)
    assert done[dev]["counts"]["discard_merges"] > 0, (done[dev]["counts"], done.rises)


@guests
@together
def test_batched_issue(m):
    dev = nvme(m, "null1")
    m.set_queue(dev, scheduler="none")
    done = yield Load(dev, gen(dev, f"randread,number_ios=320,{batches(16)}"))
    done.assert_equals_stat(dev)
    phases = done[dev]["phases"]
    done.near(phases["g2d"]["count"] + phases["i2d"]["count"], done[dev]["counts"]["requests"])


@guests
@together
def test_polled_io(m):
    dev = nvme(m, "null2")
    done = yield Load(
        dev, fio(dev, "--rw=randread --size=256m --number_ios=50 --hipri", "io_uring")
    )
    done.assert_equals_stat(dev)
    (kind,) = done[dev]["kinds"]
    assert "polled" in kind["flags"]
    done.near(kind["d2c"]["count"], 50)


@guests
@together
def test_bios_that_fail_before_they_get_a_request(m):
    dev = null_blk(m, delay_us=100_000, options="hw_queue_depth=2")
    load = "--rw=randread --number_ios=8 --iodepth=8 --nowait=1 --continue_on_error=all"
    done = yield Load(dev, fio(dev, load) + " || true")
    done.assert_equals_stat(dev)
    counts = done[dev]["counts"]
    assert [error["name"] for error in done[dev]["errors"]] == ["EAGAIN"]
    done.near(counts["failed_before_request"], counts["bios"] - counts["requests"])


def kinds_by_label(disk):
    labels = Counter()
    for kind in disk["kinds"]:
        labels[kind["label"]] += kind["requests"]
    return labels


def odd_operations(dev):
    return f"""
        blkdiscard -f -o 1m -l 1m {dev}; blkdiscard -f -z -o 4m -l 1m {dev}
        dd if=/dev/zero of={dev} bs=4k count=3 oflag=direct,dsync status=none
        dd if=/dev/zero of={dev} bs=4k count=1 oflag=direct conv=fsync status=none
        dd if={dev} of=/dev/null bs=4k count=1 status=none; {dd_read(dev, "4k")}"""


@pytest.mark.on("guests")  # the newest kernel hides FUA writes from this blktrace
def test_labels_are_those_of_blkparse(m):
    dev = scsi_debug(m, "ndelay=100000 lbpu=1 lbpws=1 lbprz=1")
    with blktrace(m, dev) as out:
        done = trace(m, dev, odd_operations(dev))
    done.assert_equals_stat(dev)
    lines = re.findall(
        r"^(Q|D) (\w+)$", m.sh(f"blkparse -D {out} -i t -f '%a %d\\n'"), re.MULTILINE
    )
    theirs = Counter(label for action, label in lines if action == "Q" or label == "FN")
    assert set(theirs) >= {"WFS", "FWS", "FN", "RA"}
    ours = kinds_by_label(done[dev])
    for label in ours | theirs:
        done.near(ours[label], theirs[label])
    assert {"discard", "write-zeroes"} <= {kind["op"] for kind in done[dev]["kinds"]}


@everywhere
@together
def test_discard_write_zeroes_and_emulated_fua(m):
    dev = m.loop()
    done = yield Load(dev, odd_operations(dev))
    done.assert_equals_stat(dev)
    disk = done[dev]
    for op in ("discard", "write-zeroes"):
        kinds = [kind for kind in disk["kinds"] if kind["op"] == op]
        done.near(sum(kind["requests"] for kind in kinds), 1)
        assert all(kind["bytes"] == kind["requests"] * K * K for kind in kinds)
    fua = sum(kind["requests"] for kind in disk["kinds"] if "fua" in kind["flags"])
    done.near(fua, 3)
    done.near(disk["phases"]["postflush"]["count"], 3)


@guests
@together
def test_zoned_writes_and_resets(m):
    dev = null_blk(m, 200, 1, "zoned=1 zone_size=8", scheduler="mq-deadline")
    load = fio(dev, "--rw=write --zonemode=zbd --size=16m --bs=64k --iodepth=8")
    done = yield Load(dev, f"{load}; blkzone reset -c 1 {dev}")
    disk = done[dev]
    done.assert_agreement(dev, "equal")
    done.near(disk["ops"]["write"]["bytes"] / (64 * K), 256)
    assert "zone-manage" in {kind["op"] for kind in disk["kinds"]}


@everywhere
@pytest.mark.parametrize("count", [1, 10])
@together
def test_percentiles_of_few_samples(m, count):
    dev = m.loop()
    done = yield Load(dev, dd_read(dev, "4k", f"count={count}"))
    disk = done[dev]
    for phase in ("d2c", "q2c"):
        done.near(disk["phases"][phase]["count"], count)
        assert_ordered(disk["phases"][phase])


@everywhere
def test_attaching_in_mid_flight(m):
    dev = m.loop() if m.name == "host" else null_blk(m, delay_us=50_000)
    before = m.stat(dev)["read_ios"]
    pid = m.sh(f"{gen(dev, 'randread,qd=16,runtime=100')} 2>&1 & echo $!")
    m.later(f"kill {pid} 2>/dev/null || true")
    wait_for(m, f"read -r ios _ </sys/block/{dev[5:]}/stat; [ $ios -gt {before + 99} ]")
    done = run_beside(m, pid, dev, f"-d 0.5 {dev}")
    disk = done[dev]
    counts, phases = disk["counts"], disk["phases"]
    done.assert_agreement(dev, "equal", "edges")
    done.near(phases["q2c"]["count"], counts["bios"] - counts["began_before"])
    assert phases["q2c"]["count"] <= phases["d2c"]["count"] + counts["merges"]
    done.near(counts["unfinished_older"], 0)
    if m.name != "host":
        assert counts["began_before"] + done.skipped.ios > 0
        assert phases["d2c"]["min_ns"] >= 50 * MS


@everywhere
@together
def test_d2c_without_the_requests_own_timestamps(m):
    off = dict(scheduler="none", wbt_lat_usec=0, iostats=0)
    dev, planted = (m.loop(**off), 0) if m.name == "host" else (null_blk(m, 5000, **off), 5 * MS)
    done = yield Load(dev, gen(dev, "randread,number_ios=40", output="load.json"))
    d2c = done[dev]["phases"]["d2c"]
    lat = json.loads((m.dir / "load.json").read_text())["jobs"][0]["read"]["lat"]
    done.near(d2c["count"], 40)
    if d2c["count"]:
        # The quickest I/O may be one that was skipped.
        quickest_ns = lat["max_ns"] if done.skipped else lat["min_ns"]
        assert planted < d2c["min_ns"] < quickest_ns and d2c["max_ns"] < lat["max_ns"]
    assert done[dev]["iostat"]["agreement"] == "iostats-off"


@everywhere
@together
def test_the_owner_is_who_queued_the_bio(m):
    dev = m.loop() if m.name == "host" else null_blk(m, delay_us=5000)
    group = cgroup(m, f"iolat-{m.dir.name}")
    bystander = "while :; do :; done"
    load = f"echo $BASHPID >pid; cat pid >{group}/cgroup.procs; exec {dd_read(dev, '4k')} count=12"
    done = yield Load(dev, f"({bystander}) & ({load})")
    owners = {
        (o["comm"], o["pid"], o["cgroup"]) for o in (io["owner"] for io in done[dev]["slowest"])
    }
    done.near(done[dev]["phases"]["q2c"]["count"], 12)
    owner = ("dd", int((m.dir / "pid").read_text()), f"/iolat-{m.dir.name}")
    assert owners == ({owner} if done[dev]["phases"]["q2c"]["count"] else set())


@guests
def test_writeback_belongs_to_the_cgroup_that_dirtied_it(m):
    dev = m.loop()
    folder = m.mount(dev, "mkfs.ext4 -q -O ^has_journal")
    group = cgroup(m, "dirtier")
    dirty = f"dd if=/dev/zero of={folder}/f bs=1M count=8 status=none"
    done = trace(m, dev, f"(echo $BASHPID >{group}/cgroup.procs; {dirty}); sync -f {folder}")
    data = [io["owner"] for io in done[dev]["slowest"] if io["bytes"] >= 512 * K]
    assert data and {owner["cgroup"] for owner in data} == {"/dirtier"}


@everywhere
def test_plugs_are_counted_on_request(m):
    dev = scheduled(m, "mq-deadline")
    # A batch whose thread moves to another CPU is unplugged in two parts.
    load = gen(dev, f"randread,number_ios=64,cpus_allowed=0,{batches(8)}")
    assert m.name != "host" or trace(m, dev, load)[dev]["plugs"] is None
    done = trace(m, dev, load, options="--plugs")
    done.near(done[dev]["plugs"]["plugs"], 8)
    done.near(done[dev]["plugs"]["unplugs"], 8)


def test_position_and_seeks(m):
    dev = m.loop("64M")
    ios = [("read", offset * K * K, 4 * K) for offset in (0, 10, 30)] + [("read", 30724 * K, 4 * K)]
    position = trace(m, dev, replay(m, dev, ios, "--iodepth=1"))[dev]["position"]
    assert position["sequential"] == 1
    seeks = position["seeks"]
    assert (seeks["count"], seeks["min_bytes"], seeks["max_bytes"]) == (2, 10236 * K, 20476 * K)
    assert {n: count for n, count in enumerate(position["read"]) if count} == {0: 1, 10: 1, 30: 2}
