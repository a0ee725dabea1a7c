# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs every thread at once. `make tsan` runs these with a build under ThreadSanitizer."""

import json

from checks import start_iolat, stop_iolat
from devices import cgroup, wait_for
from test_top import Terminal

SLOW_LOAD = "rate_iops=2000,runtime=60"


def test_every_output_beside_a_generated_load(m):
    dev, saved = m.loop(), m.scratch()
    outputs = f"--json -i 0.1 -w r --prom m.prom --html page --flight {saved} --trigger 1us"
    jobs = [f"randrw,qd=4,numjobs=2,ioengine={engine}" for engine in ("libaio", "psync")]
    load = " ".join(f"--gen {job},{SLOW_LOAD}" for job in jobs)
    pid = start_iolat(m, f"{outputs} --flight-size 1m {load} {dev}")
    # Another thread looks up the name of a new cgroup.
    name = f"iolat-test-{m.dir.name}"
    read = f"dd if={dev} of=/dev/null count=9 iflag=direct status=none"
    m.run(f"echo $$ >{cgroup(m, name)}/cgroup.procs; {read}")
    for reports in (1, 2):
        m.run(f"kill -USR1 {pid}")
        wait_for(m, f"[ $(grep -c '\"findings\"' out) = {reports} ]")
    wait_for(m, "grep -q saved err")
    lines = [json.loads(line) for line in stop_iolat(m, pid).splitlines()]
    reports = [line for line in lines if "findings" in line]
    assert len(reports) == 3 and len(lines) > 5 and name in json.dumps(reports[-1])
    assert m.run("iolat report --json r").json == reports[-1]


def test_a_light_trace_that_starts_a_full_one(m):
    pid = start_iolat(m, f"--light --flight . --trigger 1ns --gen randread,{SLOW_LOAD} {m.loop()}")
    wait_for(m, "grep -q 'tracing in full' err")
    assert "Slowest" in stop_iolat(m, pid) and ": saved " in (m.dir / "err").read_text()


def test_top_beside_a_generated_load(m):
    top = Terminal(m, f"--gen randread,qd=4,{SLOW_LOAD} {m.loop()}")
    top.shows("iolat-gen")
    top.do("resize-window -x 100 -y 30")
    top.do("send-keys h")
    top.shows("D2C of")
    top.do("resize-window -x 80 -y 24")
    top.shows(r"\A(.*\n){23}.*q quit$")
    top.do("send-keys q")
    top.assert_restored(0)


def test_a_live_stream_of_lines(m):
    lines = m.run(f"iolat ios --json --gen randread,qd=4,number_ios=2000 {m.loop()}").out
    m.near(sum(json.loads(line)["state"] == "whole" for line in lines.splitlines()), 2000)


def test_a_capture_is_matched_in_one_thread_and_counted_in_another(m):
    """The second thread starts with the first full batch of 2,048 events."""
    ios = (f"{action} R {8 * i} + 8" for i in range(5000) for action in "QGDC")
    lines = (f"8,0 0 {n} {n / 1e6:.9f} 7 {io} [0]\n" for n, io in enumerate(ios, 1))
    (m.dir / "capture").write_text("".join(lines))
    assert m.run("iolat report --json capture").json["devices"][0]["counts"]["bios"] == 5000


def test_the_streams_of_a_replay(m):
    lines = (f"8,0 0 {n} {n / 1e4:.9f} {1 + n % 4} Q WS {8 * n} + 8 [db]\n" for n in range(1, 1001))
    (m.dir / "capture").write_text("".join(lines))
    replay = m.run(f"iolat replay --json capture {m.loop()}").json["jobs"][0]["replay"]
    assert (len(replay["streams"]), replay["replayed"]["ios"]) == (4, 1000)


def test_the_guard_probes_several_devices_at_once(m):
    devs = [m.loop("16M") for _ in range(4)]
    for dev in devs:
        m.run(f"mkswap -q {dev}")
    jobs = " ".join(f"--gen write,filename={dev}" for dev in devs)
    assert "swap" in m.run(f"iolat {jobs}", status=2).err
