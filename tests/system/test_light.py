# SPDX-License-Identifier: GPL-2.0-or-later
"""--light, held against the disk's stat and against a full trace of the same I/O."""

import json
import re
from dataclasses import replace

import pytest
from checks import MS, gen, run_iolat, start_iolat, stop_iolat, trace
from devices import cgroup, freezable_loop, full_loop, null_blk, wait_for


@pytest.mark.on("host", "guests", "arm64")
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
    assert len(disk["slowest"]) == 10
    for slow in disk["slowest"]:
        times = list(slow["stages_ns"].values())
        assert times == sorted(times) and times[-1] - times[0] == slow["ns"]
    assert disk["slowest"][0]["ns"] >= disk["phases"]["i2c"]["max_ns"]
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
    assert "This is a light trace" in text and "D2C" in text and "Slowest" in text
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


def stalled_write(dev, folder, block):
    """A write of one block that takes 0.3 s from when it is in flight."""
    write = f"dd if=/dev/zero of={dev} bs=4k seek={block} count=1 oflag=direct status=none"
    in_flight = f"until grep -q '1$' /sys/block/{dev[5:]}/inflight; do sleep 0.01; done"
    thaw = f"sleep 0.3; fsfreeze -u {folder}; wait"
    return f"fsfreeze -f {folder}; {write} & {in_flight}; {thaw}"


def test_it_lists_the_ten_slowest_requests_with_their_stages_and_cgroup(m):
    dev, folder = freezable_loop(m)
    m.set_queue(dev, scheduler="mq-deadline")
    name, reads = f"iolat-test-{m.dir.name}", gen(dev, "randread,qd=4,numjobs=2,number_ios=3000")
    stall = f"(echo 0 >{cgroup(m, name)}/cgroup.procs; {stalled_write(dev, folder, 77)})"
    (m.dir / "load").write_text(f"{reads}; {stall}; {reads}")
    done = run_iolat(m, f"--light -w r {dev} -- bash load")
    slowest, phase = done[dev]["slowest"], done[dev]["phases"]["i2c"]
    times = [slow["ns"] for slow in slowest]
    assert len(times) == 10 and times == sorted(times, reverse=True)
    # The histogram has every request, so it tells whether a slower one was left out.
    assert times[0] == phase["max_ns"]
    assert sum(b["count"] for b in phase["buckets"] if b["low_ns"] > times[-1]) <= 9
    writes = [slow for slow in slowest if slow["op"] == "write"]
    done.near(len(writes), 1)
    for write in writes:
        assert (write["sector"], write["bytes"], write["cgroup"]) == (77 * 8, 4096, f"/{name}")
        stages = write["stages_ns"]
        assert stages["insert"] < stages["issue"] < stages["complete"] - 300 * MS
        line = rf"write 4\S* ?KiB at sector 616, .* in cgroup /{name}\s+I .* D .* C\n"
        assert re.search(line, m.sh("iolat report r") + "\n", re.DOTALL)


def test_a_slow_request_starts_a_full_trace_that_explains_the_next(m):
    dev, folder = freezable_loop(m)
    saved = m.scratch()
    options = f"--light --flight {saved} --trigger 250ms --flight-after 10m --flight-files 1"
    pid = start_iolat(m, f"{options} {dev}")
    assert not m.sh(f"ls {saved}")
    # The kernel may skip the program for a completion.
    wait_for(m, f"{stalled_write(dev, folder, 1)}; sleep 0.2; grep -q 'tracing in full' err")
    wait_for(m, f"grep -q {dev[5:]} < <(iolat report {saved}/*)")
    m.run(stalled_write(dev, folder, 2))
    assert "This is a light trace" in stop_iolat(m, pid)
    (file,) = m.sh(f"ls {saved}/*").split()
    errors = (m.dir / "err").read_text()
    assert re.search(rf"{dev[5:]}: .*write request took .*; tracing in full for ", errors)
    assert f"saved {file}" in errors
    ios = [json.loads(line) for line in m.sh(f"iolat ios --json --op write {file}").splitlines()]
    m.near(sum(io["sector"] == 16 and (io["q2c_ns"] or 0) > 300 * MS for io in ios), 1)


def test_full_traces_end_by_themselves_and_stop_at_the_number_of_files(m):
    dev, saved = m.loop(), m.scratch()
    options = f"--light --flight {saved} --trigger 1ns --flight-after 0.1 --flight-files 2"
    pid = start_iolat(m, f"{options} {dev}")
    wait_for(m, f"dd if={dev} of=/dev/null count=9 iflag=direct; grep -q 'has its 2 rec' err")
    stop_iolat(m, pid)
    assert len(m.sh(f"ls {saved}").split()) == 2 == (m.dir / "err").read_text().count(": saved ")


def test_a_full_trace_that_cannot_be_saved_is_named_and_the_light_one_goes_on(m):
    dev, saved = m.loop(), m.scratch()
    m.run(f"mkdir {saved}/gone")
    read = f"dd if={dev} of=/dev/null count=9 iflag=direct status=none"
    failed = "for _ in $(seq 600); do grep -q failed err && break; sleep 0.05; done"
    (m.dir / "load").write_text(f"rmdir {saved}/gone; {read}; {failed}; {read}")
    options = f"--json --light --flight {saved}/gone --trigger 1ns"
    done = m.run(f"iolat {options} {dev} -- sh load 2>err", status=1)
    m.near(done.json["devices"][0]["counts"]["requests"], 18)
    errors = (m.dir / "err").read_text()
    assert re.search(f"the full trace failed: .*{saved}/gone", errors), errors
