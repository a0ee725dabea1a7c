# SPDX-License-Identifier: GPL-2.0-or-later
"""The reader sleeps long while there is no I/O, and the programs wake it when I/O begins."""

import re

from checks import run_iolat


def test_an_idle_reader_sleeps_long_and_a_burst_wakes_it(m):
    dev = m.loop()
    # Several bursts, since one may begin in the moment in which the reader is awake anyway.
    burst = f"dd if={dev} of=/dev/null count=500 iflag=direct status=none"
    (m.dir / "load").write_text(f"for _ in 1 2 3 4 5 6; do sleep 0.15; {burst}; done")
    strace = "strace -o calls -e trace=ppoll"
    done = run_iolat(m, f"--block-only {dev} -- sh load", [dev], prefix=strace)
    done.assert_equals_stat(dev)
    pattern = r"ppoll\(\[.*\{fd=(\d+), events=POLLIN\}\], 3, \{tv_sec=0, tv_nsec=(\d+)\}.*= (.*)"
    sleeps = re.findall(pattern, (m.dir / "calls").read_text())
    # The last descriptor is the one that the programs make readable.
    assert any(ns == "100000000" and f"fd={fd}," in result for fd, ns, result in sleeps), sleeps
    assert any(ns == "10000000" for _, ns, _ in sleeps)
