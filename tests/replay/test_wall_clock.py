# SPDX-License-Identifier: GPL-2.0-or-later
"""The wall clock of a file, --since and --until by it, and the intervals of a file."""

import json
import struct
from datetime import datetime

import pytest
from samples import (
    ACTION,
    HERE,
    RECORDING,
    TIME,
    dump,
    event_lines,
    iolat,
    ios,
    join,
    records,
    report,
    rise,
    text,
    unpack,
)

S = 10**9
MS = 10**6
NOTE = 0x04000000
TIMESTAMP_NOTE = NOTE | 1
# Written as rules, so that the tests need no time zone database.
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
INDIA = "IST-5:30"


@pytest.fixture(autouse=True)
def zone(monkeypatch):
    monkeypatch.setenv("TZ", BERLIN)


def unix_s(iso):
    return int(datetime.fromisoformat(iso).timestamp())


def capture(start, count=10, step_s=1, order="<", slow=()) -> bytes:
    """A read every step_s from `start`, of sector 0, 8, 16 and so on. Tracing began 2 s before."""
    found, boot_ns = [], 500 * S

    def add(time_ns, action, sector=0, data=b""):
        size = 0 if data else 4096
        head = [0x65617407, len(found), time_ns, sector, size, action, 7, 8 << 20, 0, 0, len(data)]
        found.append((head, data))

    add(boot_ns - 2 * S, TIMESTAMP_NOTE, data=struct.pack(order + "II", unix_s(start) - 2, 0))
    for i in range(count):
        at = boot_ns + round(i * step_s * S)
        for offset, action in ((0, 0x110001), (1000, 0x110004), (2000, 0x410007)):
            add(at + offset, action, 8 * i)
        add(at + (9 * MS if i in slow else MS // 10), 0x810008, 8 * i)
    return join(found, order)


def chosen(data, *options):
    return [io["sector"] // 8 for io in ios(*options, "-", stdin=data)]


def test_a_real_capture_starts_at_its_first_event(tmp_path):
    base = unpack("flush", tmp_path)
    every = [r for path in tmp_path.glob("flush.blktrace.*") for r in records(path.read_bytes())]
    ((note, data),) = [(head, data) for head, data in every if head[ACTION] == TIMESTAMP_NOTE]
    seconds, ns = struct.unpack("<II", data)
    first_ns = min(head[TIME] for head, _ in every if not head[ACTION] & NOTE)
    assert report(base)["started_unix_ms"] == (seconds * S + ns + first_ns - note[TIME]) // MS
    assert "This report covers 2026-12-25 10:03:41.671 to " in iolat("report", base).out


def test_an_input_without_a_clock_says_so(tmp_path):
    (tmp_path / "text").write_text(text("flush"))
    for path in (tmp_path / "text", RECORDING, dump(unpack("flush", tmp_path))):
        assert report(path)["started_unix_ms"] is None
        assert "This report covers" not in iolat("report", path).out
        for command in ("report", "ios", "events"):
            failed = iolat(command, "--since", "14:03", path, status=1)
            assert "has no wall clock" in failed.err and not failed.out


@pytest.mark.parametrize("order", "<>")
def test_the_note_is_read_in_either_byte_order(order):
    data = capture("2026-12-26T13:03:02Z", order=order)
    assert report("-", stdin=data)["started_unix_ms"] == unix_s("2026-12-26T13:03:02Z") * 1000


@pytest.mark.parametrize(
    "since",
    [
        "5",
        "14:03:07",
        "14:03:06.5",
        "13:03:07Z",
        "2026-12-26 14:03:06.123",
        "2026-12-26 14:03:06,123",
        "2026-12-26T14:03:07",
        "2026-12-26T13:03:07Z",
        "2026-12-26T18:33:06.000200001+05:30",
        "2026-12-26 05:03:07 -0800",
        "2026-12-26 14:03:07+01",
        "2026-12-26 13:03:06.999 UTC",
        "2026-12-26 14:03:07 CET",
        "2026/12/26 14:03:07",
        "Dec 26 14:03:07",
        f"@{unix_s('2026-12-26T13:03:07Z')}",
        f"@{unix_s('2026-12-26T13:03:06Z')}.5",
    ],
)
def test_each_form_of_a_time_chooses_the_same_io(since):
    assert chosen(capture("2026-12-26T13:03:02Z"), "--since", since) == [5, 6, 7, 8, 9]


def test_a_minute_that_the_trace_begins_or_ends_in_is_taken():
    data = capture("2026-12-26T13:03:02Z")
    assert chosen(data, "--since", "14:03", "--until", "14:04") == list(range(10))


def test_every_command_takes_the_wall_clock(tmp_path):
    path = tmp_path / "capture"
    path.write_bytes(capture("2026-12-26T13:03:02Z"))
    for command in ("events", "ios", "report --btt", "diff --json"):
        files = [path] * (2 if "diff" in command else 1)
        by_clock = iolat(*command.split(), "--since=14:03:04", "--until=14:03:07", *files).out
        assert by_clock == iolat(*command.split(), "--since=2", "--until=5", *files).out
    assert len(event_lines(iolat("events", "--since=2.5", "--until=14:03:07", path).out)) == 9


@pytest.mark.parametrize("start", ["2026-12-26T22:59:55Z", "2026-12-31T22:59:55Z"])
def test_a_trace_may_cross_midnight(start):
    data = capture(start)
    assert chosen(data, "--since", "23:59:58", "--until", "00:00:02") == [3, 4, 5, 6]
    assert chosen(data, "--since", "00:00") == [5, 6, 7, 8, 9]
    if "12-31" in start:
        assert chosen(data, "--since", "Jan  1 00:00:03") == [8, 9]
        assert (
            "covers 2026-12-31 23:59:55.000 +0100 to 2027-01-01 00:00:04.000 +0100."
            in iolat("report", "-", stdin=data).out
        )


def test_a_time_that_comes_twice_is_ambiguous():
    two_days = capture("2026-12-26T12:00:00Z", count=48, step_s=3600)
    err = iolat("report", "--since=14:03", "-", stdin=two_days, status=1).err
    assert "give '2026-12-26 14:03:00.000 +0100' or '2026-12-27 14:03:00.000 +0100'" in err
    assert chosen(two_days, "--since=2026-12-28 10:30") == [46, 47]

    end_of_summer = capture("2026-10-25T00:00:00Z", count=12, step_s=600)
    failed = iolat("report", "--since=2026-10-25 02:35", "-", stdin=end_of_summer, status=1)
    assert "02:35:00.000 +0200' or '2026-10-25 02:35:00.000 +0100'" in failed.err
    assert chosen(end_of_summer, "--since=02:35 CET") == [10, 11]
    assert chosen(end_of_summer, "--until=02:35 CEST") == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("option", "status", "phrase"),
    [
        ("--since=13:03:07", 1, "runs from 2026-12-26 14:03:02.000 to 14:03:11.000 +0100"),
        ("--since=14:03:12", 1, "outside the trace"),
        ("--since=2026-12-25 14:03:07", 1, "outside the trace"),
        ("--until=14:03", 1, "outside the trace"),
        ("--until=14:05", 1, "outside the trace"),
        ("--since=14:03:07|--until=14:03:05", 1, "later than --since"),
        ("--since=14:03:07|--until=2", 1, "later than --since"),
        ("--since=14:03:07 CST", 2, "CST is not the local time zone"),
        ("--since=2:03 PM", 2, "24-hour"),
        ("--since=1766757787", 2, "write @1766757787"),
        ("--since=@1766757787000", 2, "is not a time"),
        ("--since=2026-02-30 14:03", 2, "no such date"),
        ("--since=12/11/2026 14:03", 2, "is not a time"),
        ("--since=2026-12-26", 2, "is not a time"),
        ("--since=25:00", 2, "is not a time"),
        ("--since=14:03:", 2, "is not a time"),
    ],
)
def test_a_bad_time_is_named_and_replaces_no_report(tmp_path, option, status, phrase):
    (tmp_path / "out").write_text("earlier\n")
    options = [*option.split("|"), "-o", tmp_path / "out", "-"]
    failed = iolat("report", *options, stdin=capture("2026-12-26T13:03:02Z"), status=status)
    assert phrase in failed.err
    assert (tmp_path / "out").read_text() == "earlier\n"


def test_a_finding_has_the_same_times_however_the_trace_is_narrowed(monkeypatch):
    monkeypatch.setenv("TZ", INDIA)
    data = capture("2026-12-26T08:33:00Z", count=1000, step_s=0.01, slow=range(600, 1000))
    for options in ([], ["--since=14:03:02"]):
        whole = report(*options, "-", stdin=data)
        (finding,) = [f for f in whole["findings"] if f["id"] == "degraded"]
        from_ms = whole["started_unix_ms"] + finding["from_ns"] / MS
        assert from_ms == pytest.approx(unix_s("2026-12-26T08:33:06Z") * 1000, abs=20)
        out = iolat("report", *options, "-", stdin=data).out
        assert "got slower after 6.00 s" in out
        assert "When: from 6.000 s to 9.999 s, that is 2026-12-26 14:03:06.000 to " in out
        assert " to 14:03:09.999 +0530\n" in out


def intervals(*arguments, **options):
    out = iolat("report", "--json", *arguments, **options).out
    *lines, whole = map(json.loads, out.splitlines())
    return lines, whole


def test_the_intervals_of_a_capture_add_up_to_its_stat(tmp_path):
    lines, whole = intervals("-i", "200ms", unpack("flush", tmp_path))
    assert [line["from_ns"] for line in lines] == list(range(0, whole["duration_ns"], 200 * MS))
    assert lines[-1]["until_ns"] == whole["duration_ns"]
    assert sum(line["flushes"] for line in lines) == rise("flush")["flush_ios"]
    assert max(line["max_ns"] for line in lines) == whole["devices"][0]["phases"]["q2c"]["max_ns"]
    assert lines[0]["unix_ms"] == whole["started_unix_ms"] + 200


def test_an_interval_shows_its_own_maximum_and_idle_ones_are_shown():
    data = capture("2026-12-26T13:03:02Z", count=4, step_s=2, slow=[1])
    lines, _ = intervals("-i", "1", "-", stdin=data)
    maxima = [line["max_ns"] for line in lines]
    assert maxima[::2] == pytest.approx([MS / 10, 9 * MS, MS / 10, MS / 10], rel=0.02)
    assert maxima[1::2] == [None] * 3
    out = iolat("report", "-i", "1", "--since=14:03:04", "--until=14:03:06", "-", stdin=data).out
    _, slow = out.split("\n\n")[0].splitlines()  # an idle last interval has no line
    assert slow.split()[0] == "14:03:05" and slow.split()[-3:] == ["9.00", "ms", "0"]


def test_a_window_that_opens_during_a_stall_shows_it_from_its_first_line():
    data = capture("2026-12-26T13:03:02Z", count=2, slow=[0])
    lines, _ = intervals("-i", "1ms", "--since=2ms", "--until=5ms", "-", stdin=data)
    assert [line["in_flight"] for line in lines] == [1, 1, 1]


def test_a_very_long_pause_is_one_line():
    data = capture("2026-12-26T13:03:02Z", count=2, step_s=10**7)
    lines, whole = intervals("-i", "1", "-", stdin=data)
    assert len(lines) < 5 and lines[-1]["until_ns"] == whole["duration_ns"]


def test_interval_lines_keep_their_columns_and_fit_with_a_long_name(tmp_path):
    for member in unpack("flush", tmp_path).parent.glob("flush.*"):
        member.rename(tmp_path / member.name.replace("flush", "nvme10n1p12"))
    out = iolat("report", "-i", "1", tmp_path / "nvme10n1p12").out
    head, *lines = out.split("\n\n")[0].splitlines()
    released = "time device r/s w/s IOPS MiB/s flight queued D2C p50 D2C p99 I2C p99 Q2C p99"
    assert " ".join(head.split()) == f"{released} max f/s"
    assert {len(line) for line in (head, *lines)} == {100}
    assert len(lines[0].split()) == len(head.split()) + 1  # the maximum has a unit


def test_the_intervals_of_a_light_recording_add_up():
    lines, whole = intervals("-i", "100ms", HERE / "recordings/light.iolat")
    requests = sum(op["requests"] for line in lines for op in line["ops"].values())
    assert requests == whole["devices"][0]["counts"]["requests"]
    assert {line["unix_ms"] for line in lines} == {None}
