# SPDX-License-Identifier: GPL-2.0-or-later
"""One load, captured at once by iolat, btrace, ftrace, perf and trace-cmd."""

import subprocess

import pytest
from checks import MS, gen, trace
from devices import scsi_debug, wait_for
from samples import report

# Each tracer reads the clock in turn. Where the clock counts instructions, the time between two of
# them is microseconds, as on a real machine, however busy the host is.
pytestmark = pytest.mark.on("counting")

EVENTS = """bio_queue getrq bio_backmerge bio_frontmerge split
    rq_merge rq_insert rq_issue rq_complete"""
INSTANCES = "/sys/kernel/tracing/instances"


def test_every_tracer_gives_the_counts_and_the_latency_of_iolat(m):
    dev = scsi_debug(m, "ndelay=3000000 lbpu=1", scheduler="mq-deadline", max_sectors_kb=16)
    folder, ftrace = m.scratch(), f"{INSTANCES}/ftrace"
    events = " ".join(f"-e block:block_{name}" for name in EVENTS.split())

    m.run(f"mkdir {ftrace}; echo 1 >{ftrace}/events/block/enable")
    m.later(f"rmdir {ftrace}")
    m.run(f"trace-cmd start -B cmd {events}")
    m.later(f"[ ! -e {INSTANCES}/cmd ] || rmdir {INSTANCES}/cmd")
    perf = f"perf record -a -B -N -m 64 --synth=no --no-bpf-event {events} -o perf.data"
    group = m.sh(
        f"""cd {folder}; mkfifo ready stop
        setsid btrace {dev} >btrace.txt 2>/dev/null </dev/null & echo $!
        {perf} -- sh -c 'echo >ready; cat stop' >perf.log 2>&1 </dev/null &
        cat ready >/dev/null"""
    )
    # Without -w, blktrace runs until it is interrupted, and blkparse then prints its summary.
    stop_btrace = f"pkill -INT -s {group} -x blktrace"
    m.later(f"{stop_btrace} || true; echo 1<>{folder}/stop")
    wait_for(m, f"grep -q . /sys/kernel/debug/block/{dev[5:]}/dropped && sleep 0.2")

    jobs = ("randread,qd=4,number_ios=40", "write,size=128k,qd=16,iodepth_batch_submit=8,stonewall",
            "randrw,bs=64k,qd=2,number_ios=6,stonewall")  # fmt: skip
    others = f"""dd if=/dev/zero of={dev} bs=4k count=2 oflag=direct,dsync conv=fsync
        blkdiscard -f -l 1m {dev}; sg_turs -n 2 {dev}"""
    live = trace(m, dev, f"{gen(dev, *jobs)}; {others}")
    live.assert_equals_stat(dev)

    m.run(
        f"""cd {folder}; echo >stop; cat {ftrace}/trace >ftrace.txt
        trace-cmd extract -B cmd -o trace.dat
        {stop_btrace}"""
    )
    wait_for(m, f"grep -q ^Events {folder}/btrace.txt && grep -q Captured {folder}/perf.log")
    m.run(f"cp {folder}/{{*.txt,perf.data,trace.dat}} .")
    for name, command in (("perf", "perf script -f"), ("trace-cmd", "trace-cmd report")):
        (m.dir / f"{name}.txt").write_bytes(subprocess.check_output(command.split(), cwd=m.dir))

    ours = live[dev]
    assert ours["counts"]["merges"] and ours["counts"]["splits"] and ours["counts"]["flushes"]
    assert ours["passthrough_by"] == [{"comm": "sg_turs", "count": 2}]
    assert ours["phases"]["d2c"]["mean_ns"] > 2 * MS
    for name in ("btrace", "ftrace", "perf", "trace-cmd"):
        whole = report(m.dir / f"{name}.txt")
        (theirs,) = whole["devices"]
        assert whole["exact"] and theirs["counts"] == ours["counts"], name
        assert theirs["passthrough_by"] == ours["passthrough_by"], name
        for op, row in ours["ops"].items():
            assert theirs["ops"][op]["bytes"] == row["bytes"], (name, op)
        our_d2c, their_d2c = ours["phases"]["d2c"], theirs["phases"]["d2c"]
        assert their_d2c["count"] == our_d2c["count"], name
        assert their_d2c["mean_ns"] == pytest.approx(our_d2c["mean_ns"], rel=0.02), name
