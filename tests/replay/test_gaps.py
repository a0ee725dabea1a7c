# SPDX-License-Identifier: GPL-2.0-or-later
"""Inputs that lack a part, and inputs that outgrow a table."""

import pytest
from samples import (
    ACTION,
    CPU,
    HERE,
    TIME,
    dump,
    event_lines,
    iolat,
    ios,
    join,
    records,
    report,
    story,
    text,
    unpack,
)

COLLISION = HERE / "recordings/cgroup-collision.iolat"
SEQUENCE, SECTOR = 1, 3
QUEUE, ISSUE, FLUSH, NOTIFY = 1, 7, 1 << 18, 1 << 26


def test_cgroups_whose_ids_are_4093_apart_are_both_chosen_and_named():
    (disk,) = report("--cgroup", "/pods", COLLISION)["devices"]
    rows = disk["who"]["cgroups"]
    assert disk["counts"]["requests"] == 2000
    assert abs(rows[0]["cgroup_id"] - rows[1]["cgroup_id"]) % 4093 == 0
    assert [(row["cgroup"][:6], row["bios"]) for row in rows] == [("/pods/", 1000)] * 2
    assert {io["cgroup"] for io in ios(COLLISION)} == {row["cgroup"] for row in rows}


def test_a_cgroup_that_was_charged_nothing_names_the_controller():
    assert "io controller" in iolat("report", "--cgroup", "/pods/none", COLLISION).err


def test_a_set_without_its_first_file_names_it(tmp_path):
    base = unpack("bfq", tmp_path)
    (tmp_path / "bfq.blktrace.0").unlink()
    done = iolat("report", "--json", base, status=3)
    assert "bfq.blktrace.0 is missing" in done.err and not done.json["exact"]
    assert done.json["input"]["first_missing"] == "bfq.blktrace.0"
    assert "bfq.blktrace.0 is MISSING" in iolat("report", base, status=3).out


@pytest.mark.parametrize("command", ["events", "ios", "export --to blktrace -o /dev/null"])
def test_every_command_names_the_missing_first_file(tmp_path, command):
    base = unpack("bfq", tmp_path)
    assert "missing" not in iolat(*command.split(), base).err
    (tmp_path / "bfq.blktrace.0").unlink()
    assert "bfq.blktrace.0 is missing" in iolat(*command.split(), base, status=3).err


def test_a_device_is_not_called_idle_if_the_file_with_its_events_is_missing(tmp_path):
    base = unpack("baseline", tmp_path)
    (tmp_path / "baseline.blktrace.0").unlink()
    err = iolat("report", base, status=1).err
    assert "baseline.blktrace.0 is missing" in err and "idle" not in err


def test_a_gap_among_the_cpus_is_named_and_may_be_an_offline_one(tmp_path):
    unpack("baseline", tmp_path)
    for old, new in (0, 0), (1, 3):
        (tmp_path / f"baseline.blktrace.{old}").rename(tmp_path / f"a\033b.blktrace.{new}")
    whole = report(tmp_path / "a\033b")
    assert whole["input"]["missing_files"] == 2 and not whole["exact"]
    done = iolat("report", tmp_path / "a\033b")
    assert "b.blktrace.1 is MISSING, with other files, unless" in done.out
    assert "\033" not in done.out + done.err


def test_a_hole_in_the_sequence_numbers_is_named():
    lines = story(*(f"{a} R {8 * n} + 8" for n in range(50) for a in "QGDC")).splitlines(True)
    assert report("-", stdin=b"".join(lines))["exact"]
    cut = b"".join(lines[:40] + lines[120:])
    done = iolat("report", "--json", "-", stdin=cut)
    assert "80 events are missing, such as numbers 41 to 120 of CPU 0 on 8,0" in done.err
    assert not done.json["exact"] and done.json["devices"][0]["counts"]["requests"] == 30
    assert done.json["verdict"].startswith("No finding")
    assert "80 events are MISSING" in iolat("report", "-", stdin=cut).out
    assert "80 events are missing" in iolat("events", "-", stdin=cut).err


def test_a_hole_in_a_binary_file_is_named(tmp_path):
    base, member = unpack("baseline", tmp_path), tmp_path / "baseline.blktrace.0"
    every = records(member.read_bytes())
    assert {head[CPU] for head, _ in every} == {0}
    member.write_bytes(join(r for r in every if not 100 <= r[0][SEQUENCE] < 400))
    assert report(base, status=None)["input"]["hole"].startswith("numbers 100 to 399 of CPU 0")


@pytest.mark.parametrize("actions", ["QGDC", "DC"])
def test_the_holes_of_a_filter_are_no_warning(actions):
    kept = [line for line in event_lines(text("merges")) if line.split()[5] in actions + "MF"]
    done = iolat("report", "--json", "-", stdin="\n".join(kept).encode() + b"\n", status=None)
    assert done.json["input"]["skipped"] > 0 and done.json["input"]["hole"] is None
    assert "are missing, such as" not in done.err


@pytest.mark.parametrize("command", ["report", "report --json", "ios", "ios --json", "ios --csv"])
def test_a_flush_that_hangs_has_no_sector(tmp_path, command):
    never = 2**64 - 1
    base = unpack("flush", tmp_path)
    every = records(dump(base).read_bytes())
    last = max(
        i for i, (head, _) in enumerate(every) if head[ACTION] & (FLUSH | 0xFF) == FLUSH | ISSUE
    )
    every[last][0][SECTOR] = never
    head, payload = next(r for r in every if r[0][ACTION] & (NOTIFY | 0xFF) == QUEUE)
    late = [*head]
    late[TIME] = every[last][0][TIME] + 9 * 10**9
    data = join([*every[: last + 1], (late, payload)])
    out = iolat(*command.split(), "-", stdin=data, status=None).out
    assert ("I/O is stuck" if "report" in command else "unfinished") in out
    assert str(never) not in out


def test_a_selection_too_long_to_quote_says_so():
    names = [f"--comm=name-{n}" for n in range(60)]
    whole = report(*names, "--comm=cgio", COLLISION)
    assert whole["selection"].endswith("...") and whole["devices"][0]["counts"]["requests"] == 2000


def test_an_errno_above_255_is_not_taken_for_another():
    lines = story("Q R 0 + 8", "G R 0 + 8", "D R 0 + 8", "C R 0 + 8 [-524]")
    out = iolat("report", "-", stdin=lines).out
    assert "1 failed: Unknown error 524" in out and "ENOMEM" not in out
