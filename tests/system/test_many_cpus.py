# SPDX-License-Identifier: GPL-2.0-or-later
"""I/O that is submitted and completed across eight CPUs, while they go offline and online."""

import json
from dataclasses import replace

import pytest
from checks import gen, start_iolat, stop_iolat, trace
from devices import null_blk, nvme

CPUS = "/sys/devices/system/cpu"
LATE_CPU = 7


def switch(cpu, state):
    return f"echo {state} >{CPUS}/cpu{cpu}/online"


@pytest.mark.on("8cpu")
def test_both_modes_equal_stat_while_cpus_come_and_go(m):
    # With no rq_affinity, a request completes on the CPU that its timer or interrupt reaches.
    timed = null_blk(m, 200, 1, "submit_queues=2", scheduler="mq-deadline", rq_affinity=0)
    devs = [timed, nvme(m, "null1")]
    m.later("; ".join(switch(cpu, 1) for cpu in range(1, 8)))
    m.run(switch(LATE_CPU, 0))
    loads = [gen(dev, "randrw,qd=8,numjobs=4,runtime=600") + " & loads+=($!)" for dev in devs]
    script = f"""
        ios() {{ read -r count _ </sys/block/$1/stat; echo $count; }}
        more_io() {{
            for dev in {" ".join(dev[5:] for dev in devs)}; do
                goal=$(($(ios $dev) + 100))
                until (($(ios $dev) > goal)); do sleep 0.02; done
            done
        }}
        {"; ".join(loads)}
        more_io; {switch(LATE_CPU, 1)}
        for cpu in 1 4 6; do {switch("$cpu", 0)}; more_io; {switch("$cpu", 1)}; done
        for cpu in {{0..7}}; do
            taskset -c $cpu dd if={timed} of=/dev/null count=9 iflag=direct status=none
        done
        kill -INT ${{loads[@]}}; wait
        # Far more than the one chunk that a ring starts with, while nothing is read.
        kill -STOP $PPID
        taskset -c {LATE_CPU} {gen(timed, "randread,qd=16,number_ios=3000")}
        kill -CONT $PPID
    """
    pid = start_iolat(m, f"--json --light {' '.join(devs)}")
    full = trace(m, " ".join(devs), script, options="-w r")
    light = replace(
        full,
        report=json.loads(stop_iolat(m, pid)),
        skipped_on={dev[5:]: m.skipped(dev) for dev in devs},
    )
    for dev in devs:
        full.assert_equals_stat(dev)
        light.assert_equals_stat(dev)

    submitted_on, pairs = {}, set()
    for line in m.sh("iolat events -f '%D %S %a %c\\n' r").splitlines():
        *io, action, cpu = line.split()
        if action == "Q":
            submitted_on[tuple(io)] = int(cpu)
        elif action == "C" and tuple(io) in submitted_on:
            pairs.add((submitted_on[tuple(io)], int(cpu)))
    assert {first for first, _ in pairs} == set(range(8))
    assert any(first != last for first, last in pairs)
