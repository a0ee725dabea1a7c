# SPDX-License-Identifier: GPL-2.0-or-later
"""The witness itself: a loss that it did not see fails a test, and one that it saw does not."""

import pytest
from checks import fio, gen, trace
from devices import null_blk
from witness import parse_reading

DISK = '{{"misses": 0, "disks": {{"loop0": {{"read_ios": {}, "read_merges": {}}}}}}}'


def test_the_gap_to_stat_is_the_most_that_may_be_lost():
    first = parse_reading(DISK.format(10, 0), "7 0 loop0 500 0")
    last = parse_reading(DISK.format(108, 4), "7 0 loop0 600 7")
    skipped = last.since(first, ["loop0"])
    assert (skipped.requests, skipped.ios) == (2, 5)
    skipped.assert_explains(dropped=0, missed=0, incomplete=5)
    for loss in ((0, 0, 6), (0, 1, 0), (1, 0, 0)):
        with pytest.raises(AssertionError):
            skipped.assert_explains(*loss)
    with pytest.raises(AssertionError):
        first.since(first, ["loop0"]).assert_explains(0, 0, 0)


def test_a_loss_of_iolats_own_making_fails_a_test(m):
    dev = m.loop()
    load = fio(dev, "--rw=randread --iodepth=8 --number_ios=5000 >/dev/null")
    (m.dir / "load").write_text(f"kill -STOP $PPID; {load}; kill -CONT $PPID")
    with pytest.raises(AssertionError, match="The witness has"):
        m.run(f"iolat --buffer 128k {dev} -- bash load", status=None)


@pytest.mark.on("6.12")
def test_programs_that_interrupt_themselves_are_counted_as_the_kernel_counts_them(m):
    """One disk completes in its submitter, and the other's timer interrupts that."""
    inline, timed = null_blk(m), null_blk(m, delay_us=3000)
    load = "randread,qd=8,time_based,runtime=2,cpus_allowed=0"
    jobs = (f"{load},filename={dev}" for dev in (inline, timed))
    done = trace(m, f"{inline} {timed}", gen("", *jobs))
    assert 0 < done.report["loss"]["missed_programs"] <= done.skipped.misses
    done.assert_equals_stat(inline)
    done.assert_equals_stat(timed)
