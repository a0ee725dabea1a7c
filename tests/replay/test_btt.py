# SPDX-License-Identifier: GPL-2.0-or-later
"""iolat report --btt, beside the real btt and the disks' own counters."""

import statistics

import pytest
from btt_tables import SEEKS, averages, first_row, phases, sections
from samples import (
    CAPTURES,
    dump,
    event_lines,
    iolat,
    need_faithful_blkparse,
    report,
    rise,
    run,
    story,
    text,
    unpack,
)


def both(name, folder):
    base = unpack(name, folder)
    return iolat("report", "--btt", base).out, run("btt", "-A", "-i", dump(base), cwd=folder).out


@pytest.mark.parametrize("name", ["baseline", "merges", "bfq", "public-nvme"])
def test_every_n_and_mean_is_btts(name, tmp_path):
    ours, theirs = map(sections, outputs := both(name, tmp_path))
    assert len(averages(theirs["All Devices"])) >= 4
    for title in ("All Devices", "Device Overhead", "Device Merge Information",
                  "Active Requests At Q Information", "I/O Active Period Information"):  # fmt: skip
        assert ours[title] == theirs[title]
    for title in ("Per Process", "Per Device"):
        # btt has M2D only for all devices together.
        shared = {key: row for key, row in averages(ours[title]).items() if key[0] != "M2D"}
        assert shared == averages(theirs[title])
    for title in SEEKS:
        assert first_row(outputs[0], title)[:2] == first_row(outputs[1], title)[:2]
    # btt's span begins at a partition's A, 184 ns before the first Q of public-nvme.
    digits = slice(-6 if name == "public-nvme" else None)
    assert ours["Plug Information"][2][digits] == theirs["Plug Information"][2][digits]
    assert ours["Plug Information"][3:] == theirs["Plug Information"][3:]


@pytest.mark.parametrize("name", CAPTURES)
def test_counts_equal_stat(name, tmp_path):
    whole, stat = report(unpack(name, tmp_path)), rise(name)
    (disk,) = whole["devices"]
    counts, ops = disk["counts"], disk["ops"]
    assert whole["exact"] and disk["name"] == name
    assert counts["requests"] == stat["read_ios"] + stat["write_ios"] > 0
    assert counts["merges"] == stat["read_merges"] + stat["write_merges"]
    assert counts["flushes"] == stat["flush_ios"]
    assert counts["unfinished"] == counts["began_before"] == 0
    assert ops["read"]["requests"] == stat["read_ios"]
    assert ops["read"]["bytes"] == 512 * stat["read_sectors"]
    assert ops["write"]["bytes"] == 512 * stat["write_sectors"]


def test_split_bios_have_the_times_that_btt_lacks(tmp_path):
    need_faithful_blkparse()
    ours, theirs = both("splits", tmp_path)
    assert "D2C" not in phases(theirs) and phases(ours)["Q2G"] == phases(theirs)["Q2G"]
    assert (phases(ours)["D2C"][3], phases(ours)["Q2C"][3]) == ("320", "20")
    assert first_row(ours, "Device Merge Information")[:2] == ["20", "320"]
    shares = [float(x.rstrip("%")) for x in first_row(ours, "Device Overhead")]
    assert 99 < sum(shares) <= 100


def test_flushes_are_timed_too(tmp_path):
    ours, theirs = both("flush", tmp_path)
    assert (phases(ours)["Q2C"][3], phases(theirs)["Q2C"][3]) == ("79", "40")
    assert float(phases(ours)["Q2C"][2]) > 0.048 > 0.004 > float(phases(theirs)["Q2C"][2])
    writes = iolat("report", "--btt", "--op", "write", tmp_path / "flush").out
    assert phases(writes) == phases(theirs)


def test_a_requeued_request_counts_once(tmp_path):
    ours, theirs = both("requeue", tmp_path)
    assert phases(ours) == phases(theirs)
    assert first_row(theirs, "Device Merge Information")[:2] == ["262", "166"]
    assert " ".join(first_row(ours, "Device Merge Information")) == "150 150 1.0 8 8 8 1200"
    assert first_row(ours, "Active Requests At Q Information") == ["0.0"]  # it ran at depth 1


def test_the_seek_median_is_the_median(tmp_path):
    starts = [int(x.split()[7]) for x in event_lines(text("baseline")) if " Q " in x]
    seeks = [starts[0]]
    seeks += [b - a - 8 if b > a else a - b for a, b in zip(starts, starts[1:], strict=False)]
    ours, theirs = both("baseline", tmp_path)
    assert int(first_row(ours, SEEKS[0])[2]) == statistics.median_low(seeks)
    assert first_row(theirs, SEEKS[0])[2] == "0"


def test_each_bio_of_a_request_counts_for_its_own_process():
    events = story("Q W 0 + 8 [a]", "G W 0 + 8 [a]", "Q W 8 + 8 [kworker/0:1]", "M W 8 + 8",
                   "D W 0 + 16", "C W 0 + 16")  # fmt: skip
    rows = averages(sections(iolat("report", "--btt", "-", stdin=events).out)["Per Process"])
    assert rows["D2C", "a"] == rows["D2C", "kworker"] == [*["0.000001000"] * 3, "1"]
    assert (rows["Q2C", "a"][1], rows["Q2C", "kworker"][1]) == ("0.000005000", "0.000003000")
