# SPDX-License-Identifier: GPL-2.0-or-later
"""--light, held against the disk's stat and against a full trace of the same I/O."""

import json
import re
from dataclasses import replace

import pytest
from checks import MS, gen, run_iolat, start_iolat, stop_iolat, trace
from devices import freezable_loop, full_loop, null_blk


@pytest.mark.on("host", "guests", "newest", "arm64")
def test_it_agrees_with_stat_and_with_a_full_trace(m):
    if m.name == "host":
        dev = m.loop(scheduler="mq-deadline")
    else:
        dev = null_blk(
            m, 1000, 1, "memory_backed=1 discard=1 cache_size=8", scheduler="mq-deadline"
        )
    pid = start_iolat(m, f"--json --light {dev}")
    jobs = ("randrw,qd=8,number_ios=600", "write,fsync=4,number_ios=80", "randtrim,number_ios=30")
    full = trace(m, dev, gen(dev, *jobs))
    light = json.loads(stop_iolat(m, pid))
    disk = light["devices"][0]
    skipped = m.skipped(dev)  # the light trace ran for longer
    replace(full, report=light, skipped_on={dev[5:]: skipped}).assert_equals_stat(dev)
    for op in ("read", "write"):
        for phase in ("d2c", "i2c"):
            ours, theirs = (d["ops"][op]["phases"][phase] for d in (disk, full[dev]))
            m.near(ours["count"], theirs["count"])
            assert ours["mean_ns"] == pytest.approx(theirs["mean_ns"], rel=0.1)
            assert ours["p50_ns"] == pytest.approx(theirs["p50_ns"], rel=0.1)
    areas = [r["devices"][0]["in_flight"]["mean"] * r["duration_ns"] for r in (light, full.report)]
    # A request whose completion was skipped may seem to be in flight for the rest of the trace.
    doubt = skipped.ios * light["duration_ns"]
    assert areas[0] == pytest.approx(areas[1], abs=0.1 * areas[1] + doubt)


def test_counts_are_exact_at_the_highest_rate(m):
    dev = m.loop()
    done = run_iolat(
        m, f"--light --destroy-data --gen randrw,qd=32,numjobs=2,runtime=2 {dev}", [dev]
    )
    done.assert_equals_stat(dev)


def test_a_file_system_with_flushes_and_discards(m):
    dev = m.loop()
    folder = m.mount(dev, options="discard")
    load = f"{gen(folder + '/f', 'randwrite,size=4m,fsync=8')}; rm {folder}/f; sync -f {folder}"
    m.run(f"fsfreeze -f {folder}; fsfreeze -u {folder}")
    done = run_iolat(m, f"--light {dev} -- sh -c '{load}; fsfreeze -f {folder}'", [dev])
    m.run(f"fsfreeze -u {folder}")
    done.assert_equals_stat(dev)
    assert done.rises[dev[5:]]["flush_ios"] > 100


def test_it_says_what_it_cannot_show_and_replays(m):
    dev = m.loop()
    text = m.sh(f"iolat --light -w r --html page --gen randread,number_ios=500 {dev}")
    assert "This is a light trace" in text and "D2C" in text and "Slowest" not in text
    assert m.sh("iolat report r") == text
    for command in ("ios", "events", "report --btt", "report --op=read", "diff --until=1 r"):
        assert "recorded with --light" in m.run(f"iolat {command} r", status=1).err


def test_a_hung_request_is_found(m):
    dev, folder = freezable_loop(m)
    write = f"dd if=/dev/zero of={dev} bs=4k count=1 oflag=direct >/dev/null 2>&1"
    done = run_iolat(m, f"--light {dev} -- sh -c 'fsfreeze -f {folder}; {write} & sleep 1.3'")
    assert done.findings(dev) == ["stuck-io"] and done[dev]["unfinished"][0]["age_ns"] > 1000 * MS


@pytest.mark.lossy
def test_a_paused_reader_loses_nothing_and_a_full_trace_suggests_it(m):
    dev, reports = m.loop(), {}
    for mode in ("--light", "--buffer=128k"):
        pid = start_iolat(m, f"{mode} {dev}")
        m.run(f"kill -STOP {pid}; {gen(dev, 'randread,number_ios=20000')}; kill -CONT {pid}")
        reports[mode] = stop_iolat(m, pid)
        if mode == "--light":
            m.near(int(re.search(r"(?m)^  D2C .{26} +(\d+)", reports[mode])[1]), 20000)
    assert not re.search(r"[1-9]\d* events dropped", reports["--light"])
    assert "--light" in reports["--buffer=128k"]


def test_errors_are_found(m):
    dev = full_loop(m)
    done = run_iolat(m, f"--light --gen write,size=1m {dev}", status=1)
    errors = done[dev]["counts"]["errors"]
    done.near(errors, 1)
    assert done.findings(dev) == ["errors"] * errors
