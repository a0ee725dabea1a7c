# SPDX-License-Identifier: GPL-2.0-or-later
"""The findings, from blktrace's files and from recordings of faults as production has them."""

import random
import re

import pytest
from btt_tables import phases
from samples import HERE, blkparse, dump, iolat, ios, report, run, unpack


@pytest.mark.parametrize(
    ("capture", "cause"),
    [
        ("baseline", None),
        ("merges", None),
        ("public-nvme", None),
        ("bfq", "scheduler-serializes"),
        ("flush", "flush-bound"),
        ("requeue", "requeues"),
        ("splits", "splits"),
    ],
)
def test_the_first_finding_is_the_planted_cause(tmp_path, capture, cause):
    base = unpack(capture, tmp_path)
    whole = report(base)
    assert [finding["id"] for finding in whole["findings"]][:1] == ([cause] if cause else [])
    assert iolat("report", base).words.startswith(whole["verdict"])


@pytest.mark.parametrize("capture", ["baseline", "merges", "public-nvme", "bfq", "requeue"])
def test_the_budget_adds_up_to_btts_times(tmp_path, capture):
    base = unpack(capture, tmp_path)
    budget = report(base)["budget"]
    theirs = phases(run("btt", "-i", dump(base), cwd=tmp_path).out.replace("Q2Cdm", "Q2C"))
    _, mean_ns, max_ns = (float(seconds) * 1e9 for seconds in theirs["Q2C"][:3])
    parts = budget["all"]["parts_ns"]
    assert sum(parts.values()) == pytest.approx(mean_ns, abs=1)
    assert parts["device"] == pytest.approx(float(theirs["D2C"][1]) * 1e9, abs=1)
    assert mean_ns < sum(budget["slowest"]["parts_ns"].values()) <= max_ns + 1


@pytest.mark.parametrize("capture", ["flush", "splits"])
def test_the_budget_adds_up_to_blkparses_times(tmp_path, capture):
    """btt has no Q2C for these bios. They were queued one at a time, so each ends at the last C
    before the next Q."""
    base = unpack(capture, tmp_path)
    lives = []
    for action, time in re.findall(r"(?m)^@ ([QC]) (.*)", blkparse(base, "-f", r"@ %a %T.%t\n")):
        if action == "Q":
            lives.append([])
        lives[-1].append(float(time) * 1e9)
    q2c_ns = sorted(life[-1] - life[0] for life in lives if len(life) > 1)
    budget = report(base)["budget"]
    assert sum(budget["all"]["parts_ns"].values()) == pytest.approx(sum(q2c_ns) / len(q2c_ns))
    assert sum(budget["slowest"]["parts_ns"].values()) == pytest.approx(q2c_ns[-1])


def recording(name):
    return HERE / f"recordings/{name}.iolat"


@pytest.mark.parametrize(
    ("name", "cause", "device"),
    [
        # db reads alone, and then behind backup's 32, on a disk that serves one at a time.
        ("mixed/neighbour", "noisy-neighbour", "loop0"),
        # Under the same load, the disk goes from 0.5 ms to 15 ms.
        ("mixed/degrades", "degraded", "loop0"),
        # The whole disk stops five times, about every 2 s.
        ("mixed/periodic-stall", "periodic-stall", "loop0"),
        # One member takes 6 ms and the others 0.3 ms, in a mirror and in a RAID 5.
        ("stacked", "slow-member", "bad"),
        ("mixed/slow-raid5-member", "slow-member", "bad"),
    ],
)
def test_a_planted_fault_is_the_only_finding(name, cause, device):
    findings = report(recording(name))["findings"]
    assert [(finding["id"], finding["device"]) for finding in findings] == [(cause, device)]


# A benchmark at depth 64 on a 2 ms disk; four equal members; SQLite's commits on ext4.
@pytest.mark.parametrize("name", ["mixed/deep-queue", "mixed/healthy-raid5", "filesystem"])
def test_a_control_is_healthy_and_says_what_was_examined(name):
    whole = report(recording(name))
    assert whole["findings"] == []
    assert whole["verdict"].startswith("Healthy")
    assert f"Examined: {whole['devices'][0]['phases']['q2c']['count']} I/Os" in whole["verdict"]
    assert ("read-modify-write" in whole["verdict"]) == ("raid5" in name)


@pytest.mark.parametrize("options", [(), ("--comm=db",)], ids=["whole", "the victim alone"])
def test_a_neighbour_is_named_with_its_victim_and_its_time(options):
    path = recording("mixed/neighbour")
    finding = report(*options, path)["findings"][0]
    backup = [io for io in ios(path) if io["comm"] == "backup"]
    assert finding["culprit"]["comm"] == "backup"
    assert finding["culprit"]["pid"] == backup[0]["pid"]
    assert finding["victim"]["comm"] == "db"
    assert finding["from_ns"] == pytest.approx(backup[0]["time_ns"], abs=200e6)
    assert finding["until_ns"] == pytest.approx(backup[-1]["time_ns"], abs=200e6)


def test_a_degraded_stretch_begins_with_the_slow_reads():
    path = recording("mixed/degrades")
    finding, every = report(path)["findings"][0], ios(path)
    fast = [io for io in every if io["d2c_ns"] < 5e6]
    assert finding["from_ns"] == pytest.approx(fast[-1]["time_ns"], abs=100e6)
    assert finding["until_ns"] == pytest.approx(every[-1]["time_ns"], abs=100e6)
    assert finding["culprit"] is finding["victim"] is None


@pytest.mark.parametrize("lines", [None, 16])
def test_completions_alone_show_growing_appends(lines):
    text = (HERE / "captures/appends-c-only.txt").read_bytes().splitlines(keepends=True)
    finding = report("-", stdin=b"".join(text[:lines]))["findings"][0]
    assert finding["id"] == "write-amplification"
    assert "written 8 times, growing from 4 KiB to 32 KiB" in finding["evidence"]


def test_chance_makes_none_of_many_quiet_disks_degraded(tmp_path):
    """Each has few I/Os, whose latencies vary widely and are drawn alike throughout."""
    rng, lines = random.Random(1), []
    for minor in range(300):
        for n in range(100):
            start, op = n / 10 + rng.random() / 100, rng.choice("RW")
            end = start + min(0.08, rng.lognormvariate(-8.5, 1.3))
            for at, action in (
                (start, "Q"),
                (start + 1e-6, "G"),
                (start + 2e-6, "D"),
                (end + 3e-6, "C"),
            ):
                who = 0 if action == "C" else "app"
                lines.append((at, f"8,{minor} 0 0 {at:.9f} 7 {action} {op} {n * 800} + 8 [{who}]"))
    (tmp_path / "disks.txt").write_text("".join(f"{line}\n" for _, line in sorted(lines)))
    found = report(tmp_path / "disks.txt")
    assert len(found["devices"]) == 300
    assert [f for f in found["findings"] if f["id"] == "degraded"] == []
