# SPDX-License-Identifier: GPL-2.0-or-later
"""The generator with many threads, and what the report says when iolat has slowed its own load."""

import json
import re
import sys
from pathlib import Path

import pytest
from checks import MS, run_iolat
from devices import wait_for

HOLD_THREAD = Path(__file__).with_name("hold_thread.py")


def reads_of(dev):
    return f"$(read -r reads _ </sys/block/{dev[5:]}/stat; echo $reads)"


def test_a_thousand_threads_start_and_end_together(m):
    dev = m.loop()
    # Each thread's first I/O is due at once, and its second only after its runtime.
    slow = "randread,numjobs=1024,runtime=1,rate=1"
    done = run_iolat(m, f"--no-trace --gen {slow} {dev}", [dev])
    assert done.report["jobs"][0]["read"]["ios"] == done.rises[dev[5:]]["read_ios"] == 1024

    done = run_iolat(m, f"--no-trace --gen randread,numjobs=1024,runtime=1 {dev}", [dev])
    job = done.report["jobs"][0]
    assert job["read"]["ios"] == done.rises[dev[5:]]["read_ios"]
    # It is wide, for slow machines; bench/generator.py has the target.
    assert 1000 * MS <= job["runtime_ns"] < 5000 * MS


def test_256_threads_do_not_starve_the_reader(m):
    dev = m.loop()
    done = run_iolat(m, f"--gen randread,numjobs=256,number_ios=400 {dev}", [dev], status=None)
    assert done.report["loss"]["dropped_events"] == 0
    assert done.report["jobs"][0]["read"]["ios"] == 256 * 400
    done.assert_equals_stat(dev)


def test_only_the_reader_gets_a_higher_priority(m):
    dev = m.loop()
    job = "randread,numjobs=3,rate_iops=10,runtime=60"
    pid = m.sh(f"nice -n 3 iolat --no-trace --gen {job} {dev} >/dev/null 2>&1 & echo $!")
    m.later(f"kill {pid}; while [ -e /proc/{pid}/fd/1 ]; do sleep 0.05; done")
    wait_for(m, f"test $(grep -l iolat-gen /proc/{pid}/task/*/comm | wc -l) = 3")
    wait_for(m, f"test $(cut -d' ' -f19 /proc/{pid}/stat) = -20")
    threads = m.sh(f"cut -d' ' -f2,19 /proc/{pid}/task/*/stat").splitlines()
    assert threads.count(f"(iolat-gen) {min(int(m.sh('nice')) + 3, 19)}") == 3


def test_a_pause_of_the_load_is_counted_and_printed(m):
    """The reader thread alone is stopped, until the device has stood still for half a second."""
    dev = m.loop()
    job = "randread,qd=4,rate_iops=50000,time_based,runtime=50"
    start = int(m.sh(f"echo {reads_of(dev)}"))
    live = m.run(
        f"""
        iolat -i 0.1 -w run.iolat --gen {job} {dev} &
        until [ {reads_of(dev)} -gt {start + 1000} ]; do sleep 0.02; done
        {sys.executable} {HOLD_THREAD} $! bash -c '
            until [ "${{seen-}}" = {reads_of(dev)} ]; do seen={reads_of(dev)}; sleep 0.5; done'
        sleep 0.1; kill -INT $!; wait $!""",
        status=None,
    )
    assert "Healthy" not in live.out
    assert re.search(r"^iolat fell behind, and paused the load for \d", live.out, re.M), live.err
    assert re.search(r"^  PAUSED for [\d.]+% of its time", live.out, re.M)

    replay = m.run("iolat report --json run.iolat", status=None)
    job = json.loads(replay.out)["jobs"][0]
    pauses = job["pauses"]
    assert job["read"]["ios"] == m.stat(dev)["read_ios"] - start
    assert 450 * MS <= pauses["longest_ns"] <= pauses["total_ns"] < job["runtime_ns"]
    assert pauses["percent"] == pytest.approx(100 * pauses["total_ns"] / job["runtime_ns"])
    assert job["read"]["lat"]["max_ns"] < pauses["longest_ns"]
    assert (
        "paused the load"
        in m.run("iolat report --output-format=fio-json run.iolat", status=None).err
    )


def test_an_untraced_load_has_no_cost_and_no_pause(m):
    report = run_iolat(m, f"--no-trace --gen randread,number_ios=100 {m.loop()}").report
    assert report["tracing_cost"] is None and report["jobs"][0]["pauses"]["count"] == 0


def test_the_first_line_of_a_cached_job_gives_the_jobs_mean(m):
    file = f"{m.mount(m.loop())}/file"
    m.run(f"dd if=/dev/zero of={file} bs=1M count=48 conv=fsync status=none")
    report = run_iolat(m, f"-w run.iolat --gen read,direct=0,size=48m {file}", status=None).report
    read = report["jobs"][0]["read"]
    assert read["ios"] == 12288 and read["cached"] > 12288 // 2
    text = m.run("iolat report run.iolat", status=None).words
    verdict = report["verdict"]
    assert text.startswith(verdict) and " uncached " in text
    said = re.search(
        r"an I/O takes ([\d.]+) (.s), and the page cache served (\d+) of 12288", verdict
    )
    assert said, verdict
    mean_ns = float(said[1]) * {"ns": 1, "us": 1e3, "ms": 1e6}[said[2]]
    assert mean_ns == pytest.approx(read["lat"]["mean_ns"], rel=0.01)
    assert int(said[3]) == read["cached"]


def test_tracing_that_competes_for_the_cpu_is_reported(m):
    dev = m.loop()
    one_cpu = "taskset -c $(grep -Po 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status)"
    # It polls for its completions, so it leaves that CPU no idle time on any machine.
    job = "randread,qd=32,iodepth_batch_complete=0,runtime=500ms"
    done = run_iolat(m, f"-w run.iolat --gen {job} {dev}", prefix=one_cpu, status=None)
    cost, cpu = done.report["tracing_cost"], done.report["jobs"][0]["cpu"]
    assert cost["short_ns"] == cost["measured_ns"] >= 500 * MS
    assert cost["busy_ns"] <= cost["measured_ns"] + 50 * MS  # the other CPUs are left out
    assert 0 < cost["reader_ns"] < cost["measured_ns"] - cpu["user_ns"] - cpu["system_ns"] + 20 * MS
    text = m.run("iolat report run.iolat", status=None).out
    said = f"competed with the load for CPU, and slowed it by roughly {cost['loss_percent']:.0f}%"
    assert (said in text) == cost["competed"] == (cost["loss_percent"] >= 2)
