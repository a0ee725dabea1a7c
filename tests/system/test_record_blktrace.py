# SPDX-License-Identifier: GPL-2.0-or-later
"""The real blktrace and iolat, on the same I/O at the same time."""

import re
from collections import Counter

import pytest
from btt_tables import first_row, phases
from checks import gen, trace
from devices import blktrace, null_blk, scsi_debug
from samples import blkparse, dump, iolat, report, run

pytestmark = pytest.mark.on("any guest")


def trace_with_both(m, dev, script):
    """Returns iolat's trace, and the base name of blktrace's files. r is the recording."""
    with blktrace(m, dev) as folder:
        done = trace(m, dev, script, options=f"--plugs -w {folder}/r")
    m.run(f"cp {folder}/* .")
    return done, m.dir / "t"


@pytest.mark.on("6.1")
def test_btt_gives_the_same_on_the_export_as_on_blktraces_capture(m):
    dev = null_blk(m, delay_us=10000, scheduler="mq-deadline")
    batches = "qd=16,iodepth_batch_submit=16,iodepth_batch_complete_min=16"
    script = gen(dev, f"write,size=1m,{batches}", "randread,qd=4,number_ios=100,stonewall")
    done, base = trace_with_both(m, dev, script)
    iolat("export", "--to", "blktrace", "-o", m.dir / "export", m.dir / "r", status=None)
    ours, theirs = (run("btt", "-i", x, cwd=m.dir).out for x in (m.dir / "export", dump(base)))
    # btt takes a disk with the major number 253 or 254 for device-mapper's.
    ours, theirs = (text.replace("Q2Cdm", "Q2C") for text in (ours, theirs))
    assert set(phases(ours)) == set(phases(theirs)) >= {"Q2G", "Q2M", "I2D", "M2D", "D2C", "Q2C"}
    for phase, (_, mean, _, count) in phases(theirs).items():
        done.near(int(phases(ours)[phase][3]), int(count))
        # Each tracer reads the clock for itself, and emulation stretches the time between them.
        assert float(phases(ours)[phase][1]) == pytest.approx(float(mean), rel=0.02, abs=100e-6)
    for title in ("Device Merge Information", "Device D2D Seek Information"):
        # The rows begin with a count of I/Os. Their means are only equal if no I/O is missing.
        our_row, their_row = first_row(ours, title), first_row(theirs, title)
        done.near(int(our_row[0]), int(their_row[0]))
        if not done.skipped:
            assert our_row == their_row


def test_matching_by_range_finds_what_the_addresses_show(m):
    dev = scsi_debug(m, "ndelay=200000 lbpu=1", scheduler="mq-deadline", max_sectors_kb=16)
    done, base = trace_with_both(
        m,
        dev,
        f"""
        {gen(dev, "randwrite,size=512k,qd=32,iodepth_batch_submit=8")}
        {gen(dev, "randrw,bs=64k,qd=4,number_ios=20,fsync=5")}
        dd if=/dev/zero of={dev} bs=4k seek=9 count=3 oflag=direct,dsync
        blkdiscard -f -o 1m -l 1m {dev}
        sg_turs -n 3 {dev}
        """,
    )
    by_range = report(base)
    assert by_range["exact"]
    ours, theirs = done[dev], by_range["devices"][0]
    assert theirs["counts"]["splits"] and theirs["counts"]["merges"] and theirs["counts"]["flushes"]
    for name, count in ours["counts"].items():
        assert abs(theirs["counts"][name] - count) <= done.skipped.ios, name
    for phase in ("q2g", "i2d", "d2c", "postflush", "q2c"):
        done.near(theirs["phases"][phase]["count"], ours["phases"][phase]["count"])

    assert iolat("events", base).out.count("\n") == len(re.findall(r"(?m)^ +8,", blkparse(base)))
    columns = ["-f", r"@ %a %d %S %N %e\n"]
    lines = Counter(re.findall(r"(?m)^@.*", blkparse(base, *columns)))
    lines.subtract(iolat("events", *columns, m.dir / "r", status=None).out.splitlines())
    differing = {line: count for line, count in lines.items() if count}
    assert sum(map(abs, differing.values())) <= done.skipped.misses, differing
