# SPDX-License-Identifier: GPL-2.0-or-later
"""The generator and the tracer together, on a loop device."""

import re

import pytest
from checks import MS, fio, run_iolat, trace
from machine import EXIT_LOSSY

FLAT_OUT = "randrw,bs=4k,qd=32,iodepth_batch=32,iodepth_batch_complete_min=32"


@pytest.mark.on("host", "6.12", "arm64")
def test_the_title_command_as_typed(m):
    dev = m.loop(scheduler="mq-deadline")
    before = m.stat(dev)
    result = m.run(f"iolat --gen randwrite,bs=4k,qd=4 {dev}")
    after = m.stat(dev)
    text = result.out
    skipped = m.skipped(dev)
    assert result.err == "" and "\033" not in text
    assert max(map(len, text.splitlines())) <= 100
    assert re.search(r"in (9\.9\d|10\.\d) s: write .* IOPS, .*/s", text)
    assert "scheduler mq-deadline" in text
    if not skipped.misses:
        assert ("The trace is exact" in text) == (not skipped.stat["write_ios"]), skipped
    counts = {k: int(n) for k, n in re.findall(r"^  (\w+) .{26} +(\d+) +\d", text, re.MULTILINE)}
    requests, merges = (after[key] - before[key] for key in ("write_ios", "write_merges"))
    for label in ("Q2G", "G2I", "I2D", "D2C", "I2C"):
        assert abs(counts[label] - (requests - skipped.stat["write_ios"])) <= skipped.uncertain
    for label in ("slat", "clat", "lat"):
        assert counts[label] == requests + merges
    lost_bios = skipped.stat["write_ios"] + skipped.stat["write_merges"]
    assert abs(counts["Q2C"] - (requests + merges - lost_bios)) <= skipped.uncertain
    for heading in ("Latency +D2C +I2C", "Time at each depth", "Bios in", "Slowest", "iostat -x"):
        assert re.search(f"^{heading}", text, re.MULTILINE)


@pytest.mark.parametrize("scheduler", ["none", "mq-deadline", "kyber"])
@pytest.mark.parametrize(
    "spec", [FLAT_OUT, FLAT_OUT.replace("randrw", "rw")], ids=["random", "merging"]
)
def test_counts_are_exact_at_the_highest_rate(m, scheduler, spec):
    dev = m.loop(scheduler=scheduler)
    # With consent, iolat does not read the device before the trace to see that it is blank.
    done = run_iolat(m, f"--destroy-data --gen {spec},runtime=1 {dev}", [dev])
    done.assert_sound()
    done.assert_equals_stat(dev)
    disk, (job,) = done[dev], done.report["jobs"]
    for op in ("read", "write"):
        lost = done.skipped.stat[f"{op}_ios"] + done.skipped.stat[f"{op}_merges"]
        timed = disk["ops"][op]["phases"]["q2c"]["count"]
        assert abs(job[op]["ios"] - lost - timed) <= done.skipped.uncertain and timed > 1000
        assert job[op]["bytes"] == 512 * done.rises[dev[5:]][f"{op}_sectors"]
    counts = disk["counts"]
    done.near(counts["bios"], counts["requests"] + counts["merges"])
    assert counts["merges"] > counts["bios"] / 4 or spec == FLAT_OUT


def test_the_json_has_the_names_of_the_contract(m):
    dev = m.loop()
    report = run_iolat(m, f"--gen rw,qd=2,number_ios=100 {dev}").report
    (disk,), (job,) = report["devices"], report["jobs"]
    phases = {"q2g", "g2i", "i2d", "q2d", "d2c", "i2c", "q2c", "scsi"}
    assert report["schema"] == 1 and report["duration_ns"] > 0 and isinstance(report["exact"], bool)
    assert set(report["loss"]) >= {"dropped_events", "missed_programs", "incomplete_ios"}
    assert disk["dev"] == m.sh(f"cat /sys/block/{disk['name']}/dev")
    names = "bios requests merges splits requeues flushes errors unfinished"
    assert set(disk["counts"]) >= set(names.split()) and set(disk["phases"]) >= phases
    assert list(disk["ops"]) == ["read", "write", "discard", "flush", "other"]
    assert all(
        {"requests", "bytes"} <= set(op) and set(op["phases"]) >= phases
        for op in disk["ops"].values()
    )
    assert set(disk["in_flight"]) >= {"mean", "max"}
    assert set(job["read"]) >= {"ios", "bytes", "iops", "slat", "clat", "lat"}
    figures = ("min", "mean", "stddev", "p50", "p90", "p99", "p999", "max")
    assert set(disk["phases"]["d2c"]) == {"count", "buckets", *(f"{f}_ns" for f in figures)}


def test_iostat_figures_match_iostat(m):
    dev = m.loop(scheduler="mq-deadline")
    load = fio(dev, "--rw=rw --iodepth=16 --iodepth_batch=8 --size=64m --output=/dev/null")
    # iostat's second report covers all of the load; its rates are over another time than ours.
    script = f"iostat -dxy -o JSON {dev} 3 1 >iostat.json & sleep 0.3; {load}; wait"
    ours = trace(m, dev, script)[dev]["iostat"]
    theirs = m.run("cat iostat.json").json["sysstat"]["hosts"][0]["statistics"][0]["disk"][0]
    for op in ("read", "write"):
        assert ours[op]["request_kb"] == pytest.approx(theirs[f"{op[0]}areq-sz"], abs=0.01)
        assert ours[op]["merged_percent"] == pytest.approx(theirs[f"{op[0]}rqm"], abs=0.01)
        assert ours[op]["await_ms"] == pytest.approx(theirs[f"{op[0]}_await"], abs=0.01)
        assert ours[op]["per_s"] == pytest.approx(theirs[f"{op[0]}/s"], rel=0.1)


def test_memory_does_not_follow_the_length_of_the_run(m):
    dev = m.loop()
    measure = (
        "import resource, subprocess, sys; "
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    short, long = (
        int(m.sh(f"python3 -c '{measure}' iolat --buffer 9m --gen {FLAT_OUT},io_size={mb}m {dev}"))
        for mb in (200, 2000)
    )
    rings_beyond_two_cpus = 9 * 1024 * max(0, int(m.sh("nproc --all")) - 2)
    assert long - rings_beyond_two_cpus < 64 * 1024
    assert long - short < 1024


@pytest.mark.lossy
def test_an_overrun_is_counted_and_no_wrong_time_is_reported(m):
    dev = m.loop()
    load = fio(dev, "--rw=randread --iodepth=8 --size=64m --output-format=json --output=fio.json")
    calm = f"dd if=/dev/zero of={dev} bs=4k count=10 oflag=direct status=none"
    (m.dir / "load").write_text(f"kill -STOP $PPID; {load}; kill -CONT $PPID; sleep 0.3; {calm}")
    done = run_iolat(m, f"--buffer 128k {dev} -- bash load", [dev], status=3)
    loss, disk = done.report["loss"], done[dev]
    assert not done.report["exact"] and "the trace is not exact" in done.text
    assert loss["dropped_events"] == sum(loss["dropped_by_cpu"].values()) > 50_000
    missing = done.rises[dev[5:]]["read_ios"] + 10 - disk["counts"]["requests"]
    done.near(loss["dropped_by_event"]["rq_complete"], missing)
    assert disk["iostat"]["agreement"] == "loss"
    done.near(disk["counts"]["unfinished"], 0)
    fio_max = m.run("cat fio.json").json["jobs"][0]["read"]["lat_ns"]["max"]
    assert 0 < disk["ops"]["read"]["phases"]["q2c"]["max_ns"] < fio_max + MS // 100
    done.near(disk["ops"]["write"]["phases"]["q2c"]["count"], 10)  # and it recovers


def test_two_tracers_are_both_exact(m):
    dev = m.loop()
    load = f"iolat --json --gen randwrite,qd=4,number_ios=5000 {dev} >inner.json"
    outer = trace(m, dev, f"{load} || [ $? = {EXIT_LOSSY} ]")
    inner = m.run("cat inner.json").json["devices"][0]
    outer.assert_equals_stat(dev)
    for disk in (outer[dev], inner):
        outer.near(disk["ops"]["write"]["phases"]["q2c"]["count"], 5000)
