# SPDX-License-Identifier: GPL-2.0-or-later
"""Partitions, files, and stacks of devices."""

import re
from pathlib import Path

import pytest
from checks import MS, gen, run_iolat, trace
from devices import add_partitions, device_mapper, null_blk, nvme, raid, unload
from together import Load, together

everywhere = pytest.mark.on("host", "guests")
guests = pytest.mark.on("guests")
MIXED = "randrw,qd=4,size=32m,number_ios=200"


def partitioned(m, dev, size_mb):
    sectors = size_mb * 2048
    add_partitions(m, dev, (2048, sectors), (2048 + sectors, sectors))
    m.later(f"partx --delete --nr 1:2 {dev}")
    return f"{dev}p1", f"{dev}p2"


def names(done):
    return [device["name"] for device in done.report["devices"]]


@everywhere
@together
def test_a_partition_shows_only_its_own_io(m):
    disk = m.loop()
    first, second = partitioned(m, disk, 64)
    load = f"{gen(first, MIXED)} & {gen(second, 'randwrite,size=1m')}; wait"
    done = yield Load(second, load)
    done.assert_equals_stat(second)
    assert names(done) == [Path(second).name]
    done.near(done[second]["counts"]["bios"], 256)
    done.near(done[second]["in_flight"]["max"], 1)
    assert sum(done[second]["position"]["write"][1:]) == 0


@everywhere
@together
def test_a_disk_includes_its_traced_partitions(m):
    disk = m.loop()
    first, second = partitioned(m, disk, 64)
    done = yield Load(f"{first} {disk}", f"{gen(first, MIXED + ',fsync=50')}; {gen(second, MIXED)}")
    done.assert_equals_stat(first)
    done.assert_equals_stat(disk)
    assert done[first]["counts"]["flushes"] == 0 < done.rises[disk[5:]]["flush_ios"]


def test_a_link_and_a_bare_name_are_the_same_device(m):
    dev = m.loop()
    m.run(f"ln -s {dev} link")
    assert names(run_iolat(m, f"link {dev[5:]} {dev} -- true")) == [dev[5:]]


def test_no_target_means_all_disks(m):
    dev = m.loop()
    done = run_iolat(m, f"-- dd if={dev} of=/dev/null bs=4k count=7 iflag=direct", status=None)
    assert set(names(done)) >= {dev[5:], *m.sh("ls /sys/block | grep -v loop").split()}
    done.near(done[dev]["counts"]["requests"], 7)


def test_a_btrfs_folder_resolves_to_all_its_devices(m):
    first, second = m.loop(), m.loop()
    folder = m.mount(first, f"mkfs.btrfs -q -d raid1 -m raid1 {second}", f"device={second}")
    m.run(f"btrfs -q subvolume create {folder}/sub; touch {folder}/sub/file")
    for target in (folder, f"{folder}/sub/file"):
        assert sorted(names(run_iolat(m, f"{target} -- true"))) == sorted([first[5:], second[5:]])


def test_xfs_brings_its_external_log(m):
    data, log = m.loop("512M"), m.loop("128M")
    folder = m.mount(data, f"mkfs.xfs -q -l logdev={log}", f"logdev={log}")
    assert names(run_iolat(m, f"{folder} -- true")) == [data[5:], log[5:]]


WORK = {
    "mixed": "fio --name=a --directory={0} --size=16m --rw=randrw --bsrange=4k-512k --numjobs=2 "
    "--name=b --directory={0} --size=16m --rw=randrw --direct=1 --ioengine=libaio --iodepth=16; "
    "sync -f {0}",
    "fsync": "fio --name=a --directory={0} --size=1m --rw=randwrite --fsync=1 --numjobs=4",
    "discard": "for n in $(seq 40); do dd if=/dev/urandom of={0}/$n bs=256k count=1 status=none; "
    "done; sync -f {0}; rm {0}/*[13579]; sync -f {0}; fstrim {0}",
}


@pytest.mark.parametrize("work", WORK)
@pytest.mark.parametrize(
    "mkfs",
    ["mkfs.ext4 -q -E lazy_journal_init=0", "mkfs.xfs -q", "mkfs.btrfs -q"],
    ids=["ext4", "xfs", "btrfs"],
)
def test_file_systems(m, mkfs, work):
    dev = m.loop("512M", scheduler="mq-deadline")
    folder = m.mount(dev, mkfs, "discard")
    # Freezing leaves the file system nothing to do later, outside the trace.
    rest = f"fsfreeze -f {folder}"
    m.run(rest)
    m.later(f"fsfreeze -u {folder} 2>/dev/null || true")
    script = f"fsfreeze -u {folder}; {WORK[work].format(folder)}; {rest}"
    done = trace(m, folder, script, watch=[dev])
    done.assert_equals_stat(dev)
    disk = done[dev]
    rise = done.rises[dev[5:]]
    assert rise["flush_ios"] > (100 if work == "fsync" else 0)
    assert rise["discard_ios"] > 0 or work != "discard"
    assert any("meta" in kind["flags"] for kind in disk["kinds"])


def check_stack(m, dev, lowers, methods, load=MIXED):
    done = yield Load(dev, gen(dev, load), watch=[dev, *lowers])
    top = done[dev]
    assert names(done) == [Path(d).name for d in (dev, *lowers)]
    assert top["layer"]["lower"] == names(done)[1:]
    assert top["layer"]["method"] in methods
    assert top["phases"]["d2c"] == {"count": 0}
    done.near(top["phases"]["q2c"]["count"], 200)
    for lower in lowers:
        done.assert_equals_stat(lower)
    return done


def check_own_time(done, dev, planted_ns):
    """The layer is not charged with the time below it."""
    top = done[dev]
    assert top["phases"]["q2c"]["min_ns"] >= planted_ns
    assert 0 < top["layer"]["mean_ns"] <= top["phases"]["q2c"]["mean_ns"] - planted_ns


@guests
@together
def test_dm_linear(m):
    lower = null_blk(m, delay_us=5000)
    dev = device_mapper(m, "linear", f"0 204800 linear {lower} 4096")
    done = yield from check_stack(m, dev, [lower], ["inferred"])
    done.assert_equals_stat(dev)
    done.near(done[dev]["phases"]["layer"]["count"], 200)
    check_own_time(done, dev, 5 * MS)


@pytest.mark.on("6.1")
def test_a_stack_has_a_row_for_each_layer(m):
    dev = device_mapper(m, "linear", f"0 204800 linear {null_blk(m)} 4096")
    text = m.sh(f"iolat {dev} -- dd if={dev} of=/dev/null count=1 iflag=direct")
    assert re.search(r"D2C .* not applicable", text)
    assert re.search(r"\n  dm-\d+ linear .*inferred.*\n    nullb0 ", text)


@guests
@together
def test_dm_crypt(m):
    lower = null_blk(m, delay_us=5000)
    m.run("modprobe dm_crypt")
    dev = device_mapper(
        m, "crypt", f"0 204800 crypt aes-xts-plain64 {'1a' * 16}{'2b' * 16} 0 {lower} 0"
    )
    done = yield from check_stack(m, dev, [lower], ["inferred", "means"])
    check_own_time(done, dev, 5 * MS)


@guests
@together
def test_three_layers_with_splits_and_chained_discards(m):
    disk = m.loop()
    first, second = partitioned(m, disk, 64)
    middle = device_mapper(m, "middle", f"0 131072 striped 2 64 {first} 0 {second} 0")
    top = device_mapper(m, "top", f"0 131072 linear {middle} 0")
    load = gen(top, "randrw,bs=128k,number_ios=40,qd=2,end_fsync=1")
    done = yield Load(top, f"{load}; blkdiscard -f -z -l 8m {top}", watch=[first, second])
    assert names(done) == [Path(d).name for d in (top, middle, first, second)]
    done.assert_equals_stat(first)
    done.assert_equals_stat(second)
    assert done[middle]["counts"]["splits"] > 0


@guests
@pytest.mark.parametrize("size", ["4k", "256k"])
@together
def test_raid0(m, size):
    lowers = [null_blk(m, delay_us=5000) for _ in range(2)]
    dev = raid(m, 0, lowers, "--chunk=64")
    load = f"randrw,qd=4,number_ios=200,bs={size}"
    done = yield from check_stack(m, dev, lowers, ["exact", "inferred"], load)
    done.near(done[dev]["phases"]["layer"]["count"], 200)
    check_own_time(done, dev, 5 * MS)


@guests
@together
def test_raid1(m):
    lowers = [null_blk(m, delay_us=5000) for _ in range(2)]
    dev = raid(m, 1, lowers)
    done = yield from check_stack(m, dev, lowers, ["inferred"])
    check_own_time(done, dev, 5 * MS)
    for lower in lowers:
        done.near(
            done[lower]["ops"]["write"]["phases"]["q2c"]["count"],
            done[dev]["ops"]["write"]["requests"],
        )


@guests
@together
def test_zram(m):
    m.run("modprobe zram")
    unload(m, "zram")
    m.run("echo 64M >/sys/block/zram0/disksize")
    done = yield from check_stack(m, "/dev/zram0", [], ["bottom"])
    done.assert_agreement("zram0", "equal")


@guests
@together
def test_nvme_multipath(m):
    dev = nvme(m, "multipath")
    paths = m.sh("ls /sys/block | grep '^nvme[0-9]*c'").split()
    done = yield Load(dev, gen(dev, "randrw,qd=2,number_ios=60,bssplit=4k/50:1m/50"), paths)
    assert names(done) == [dev[5:], *paths]
    assert done[dev]["layer"]["method"] == "exact"
    done.near(done[dev]["phases"]["layer"]["count"], done[dev]["counts"]["bios"])
    assert done[dev]["counts"]["bios"] >= 60
    used = [path for path in paths if done[path]["counts"]["requests"]]
    assert sum(done[path]["phases"]["nvme"]["count"] for path in used) >= 60 - done.skipped.ios
    for path in used:
        done.assert_equals_stat(path)


@guests
def test_dm_multipath(m):
    lower = null_blk(m, delay_us=5000)
    m.run("modprobe dm_round_robin")
    dev = device_mapper(m, "paths", f"0 204800 multipath 0 0 1 1 round-robin 0 1 1 {lower} 1")
    load = gen(dev, "write,size=1m,qd=16,iodepth_batch=8")
    done = trace(m, dev, load, watch=(dev, lower))
    done.assert_equals_stat(dev)
    done.assert_equals_stat(lower)
    done.near(done[dev]["phases"]["q2c"]["count"], 256)
    assert done[lower]["phases"]["d2c"]["min_ns"] >= 5 * MS
