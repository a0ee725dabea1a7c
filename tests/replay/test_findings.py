# SPDX-License-Identifier: GPL-2.0-or-later
"""The findings, from blktrace's files alone."""

import re

import pytest
from btt_tables import phases
from samples import blkparse, dump, iolat, report, run, unpack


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
    assert " ".join(iolat("report", base).out.split()).startswith(whole["verdict"])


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
