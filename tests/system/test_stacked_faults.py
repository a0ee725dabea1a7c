# SPDX-License-Identifier: GPL-2.0-or-later
"""Faults of arrays, thin volumes and disks with large blocks, which only the guests can have."""

from pathlib import Path

import pytest
from checks import MS, gen, trace
from devices import device_mapper, null_blk, raid, scsi_debug, wait_for

# Only the events of parity I/O differ between kernels, so one kernel is enough for the rest.
pytestmark = pytest.mark.on("6.12")


def disks(m, *delays_us):
    return [null_blk(m, us, options="size=64 memory_backed=1") for us in delays_us]


def raid5(m, members):
    mdadm = "MDADM_NO_UDEV=1 mdadm -q"
    m.run(
        f"modprobe raid456; {mdadm} --create /dev/md9 --run --level=5 --assume-clean "
        f"--bitmap=none --raid-devices={len(members)} {' '.join(members)}"
    )
    m.undo.callback(wait_for, m, f"{mdadm} --stop /dev/md9")
    m.run(": </dev/md9")  # the first open scans for partitions
    return "/dev/md9"


def causes(done):
    return [(finding["id"], finding["device"]) for finding in done.report["findings"]]


def test_a_slow_half_of_a_mirror(m):
    members = disks(m, 300, 6000)
    dev = raid(m, 1, members)
    done = trace(m, dev, gen(dev, "randwrite,number_ios=100"))
    assert causes(done)[:1] == [("slow-member", Path(members[1]).name)]


def test_a_slow_member_of_raid_5(m):
    members = disks(m, 300, 300, 6000, 300)
    dev = raid5(m, members)
    done = trace(m, dev, gen(dev, "randwrite,number_ios=150"))
    assert causes(done)[:1] == [("slow-member", Path(members[2]).name)]
    assert "read-modify-write" in done.report["findings"][0]["evidence"]


@pytest.mark.on("any guest")
def test_parity_and_old_data_are_the_members_time(m):
    dev = raid5(m, disks(m, 5000, 5000, 5000, 5000))
    done = trace(m, dev, gen(dev, "randwrite,number_ios=60"))
    assert causes(done) == []
    # Each write waits for one round of reads and one of writes, of 5 ms each.
    assert done[dev]["budget"]["all"]["parts_ns"]["device"] > 9 * MS
    assert "read-modify-write" in done.report["verdict"]


def test_a_thin_volume_zeroes_each_new_chunk(m):
    metadata, data = null_blk(m, 100, options="size=16 memory_backed=1"), null_blk(m, 1000)
    m.run("modprobe dm_thin_pool")
    pool = device_mapper(m, "pool", f"0 2097152 thin-pool {metadata} {data} 2048 0")
    m.run("dmsetup message pool 0 'create_thin 0'")
    dev = device_mapper(m, "thin", f"0 209715200 thin {pool} 0")
    fresh = trace(m, dev, gen(dev, "randwrite,number_ios=40"))
    assert causes(fresh) == [("write-amplification", Path(dev).name)], fresh.report["verdict"]
    # The same offsets again, which have their chunks now.
    again = trace(m, dev, gen(dev, "randwrite,number_ios=40"))
    assert "write-amplification" not in again.findings(dev)


def test_writes_that_straddle_physical_blocks(m):
    dev = scsi_debug(m, "ndelay=200000 physblk_exp=3")
    load = "write,bs=4k,number_ios=50,offset="
    assert trace(m, dev, gen(dev, load + "512")).findings(dev)[:1] == ["misaligned"]
    assert "misaligned" not in trace(m, dev, gen(dev, load + "4096")).findings(dev)
