# SPDX-License-Identifier: GPL-2.0-or-later
"""One capture in all the forms that people have, whole and damaged."""

import gzip
import lzma
import struct
import subprocess

import pytest
from samples import (
    ACTION,
    CAPTURES,
    CPU,
    DEVICE,
    HERE,
    TIME,
    blkparse,
    dump,
    event_lines,
    figures,
    iolat,
    join,
    need_faithful_blkparse,
    records,
    report,
    story,
    text,
    unpack,
)  # fmt: skip


def zstd(data):
    return subprocess.check_output(["zstd"], input=data)


@pytest.mark.parametrize("name", CAPTURES)
def test_every_form_gives_the_same_report(name, tmp_path):
    base = unpack(name, tmp_path)
    members = sorted(tmp_path.iterdir())
    expected = figures(report(base))
    for operands in ([members[1]], members, [f"{base}.blktrace."], [base, members[0]],
                     [HERE / "captures" / name / name]):  # fmt: skip
        assert figures(report(*operands)) == expected

    merged, lines = dump(base).read_bytes(), text(name).encode()
    one_after_another = b"".join(member.read_bytes() for member in members)
    in_two_members = gzip.compress(lines[:999]) + gzip.compress(lines[999:])
    for data in (merged, join(records(merged), ">"), one_after_another, lines, in_two_members,
                 gzip.compress(merged), zstd(lines), zstd(gzip.compress(merged)),
                 blkparse(base).encode()):  # fmt: skip
        assert figures(report("-", stdin=data)) == expected
    need_faithful_blkparse()
    assert figures(report("-", stdin=blkparse(base, "-t").encode())) == expected


SAVED_AS = {
    "crlf": lambda t: t.replace("\n", "\r\n").encode(),
    "cr": lambda t: t.replace("\n", "\r").encode(),
    "bom": lambda t: t.encode("utf-8-sig"),
    "utf-16": lambda t: t.encode("utf-16"),
    "prompt": lambda t: f"Slow disk, 3,5 ms\nroot@db:~# blkparse -i sda\n\n{t}root@db:~# ".encode(),
    "comments": lambda t: t.replace("\n", "\n# 8,0 0 1 0.0 1 Q R 0 + 8 [x]\n\n", 9).encode(),
    "quoted": lambda t: "".join(f"> {line}\n" for line in t.splitlines()).encode(),
    "squeezed": lambda t: "\n".join("\t".join(x.split()) for x in event_lines(t)).encode(),
    "web page": lambda t: t.replace("  ", "\xa0 ").encode(),
    "grep -n": lambda t: "".join(
        f"sda.txt:{n}:{x}\n" for n, x in enumerate(t.split("\n"))
    ).encode(),
    "grep --color": lambda t: t.replace(" C ", "\x1b[01;31m\x1b[K C \x1b[m\x1b[K").encode(),
    "nul": lambda t: f"\0\n{t}".encode(),
    "remarks": lambda t: t.replace("[0]\n", "[0]   <-- slow [sic]\n").encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_is_read_as_people_save_it(form):
    lines = text("flush")
    expected = report("-", stdin=lines.encode())
    assert report("-", stdin=SAVED_AS[form](lines)) == expected


def test_a_line_that_has_lost_its_start_or_its_end_is_named():
    lines = event_lines(text("baseline"))
    for harmed in (lines[98][9:], lines[98].partition(" + ")[0], lines[98] + lines[99]):
        data = "\n".join([*lines[:98], harmed, *lines[99:]]).encode()
        assert "line 99 is not an event" in iolat("report", stdin=data, status=3).err


def test_an_excerpt_keeps_its_times_and_its_edges_are_not_loss():
    lines = event_lines(text("baseline"))[402:799]
    excerpt = "\n".join(lines).encode()
    whole = report("-", stdin=excerpt)
    counts = whole["devices"][0]["counts"]
    assert whole["exact"]
    assert (counts["requests"], counts["began_before"], counts["unfinished"]) == (99, 1, 1)
    assert iolat("events", "-", stdin=excerpt).out.splitlines() == lines
    since = lines[-6].split()[3]
    assert report("--since", since, "-", stdin=excerpt)["devices"][0]["counts"]["requests"] == 1


def test_several_devices_also_when_one_shows_late(tmp_path):
    first = records(dump(unpack("baseline", tmp_path)).read_bytes())
    second = records(dump(unpack("flush", tmp_path)).read_bytes())
    rounds = [(first, n * 10**9) for n in range(20)] + [(second, 20 * 10**9)]
    data = b"".join(
        join(([*head[:TIME], head[TIME] + shift, *head[TIME + 1 :]], rest)
             for head, rest in some if head[1])
        for some, shift in rounds
    )  # fmt: skip
    assert first[-1][0][DEVICE] != second[-1][0][DEVICE]
    early, late = report("-", stdin=data)["devices"]
    alone = report(tmp_path / "flush")["devices"][0]
    assert (early["dev"], early["counts"]["requests"]) == ("252:0", 6000)
    assert (late["name"], late["phases"]) == ("dev8-0", alone["phases"])
    assert late["in_flight"]["ns_at_depth"][1] == alone["in_flight"]["ns_at_depth"][1]

    together = report(tmp_path / "baseline", tmp_path / "flush")["devices"]
    assert sorted(device["counts"]["requests"] for device in together) == [79, 300]


@pytest.mark.parametrize("name", CAPTURES)
@pytest.mark.parametrize("kept", ["DRC", "C", "QDRC", "QGXMIC"])
def test_a_filtered_capture_gives_what_it_can(name, kept):
    lines = event_lines(text(name))
    some = "\n".join(line for line in lines if line.split()[5] in kept).encode()
    full = report("-", stdin=text(name).encode())["devices"][0]
    whole = report("-", stdin=some)
    (disk,) = whole["devices"]
    assert whole["exact"] and disk["counts"]["unfinished"] == 0
    for count in ("requests", "flushes", *(("bios", "merges", "splits") if "Q" in kept else ())):
        assert disk["counts"][count] == full["counts"][count]
    for op in ("read", "write"):
        assert disk["ops"][op]["bytes"] == full["ops"][op]["bytes"]
    for phase, needs in (("d2c", "D"), ("q2c", "Q"), ("q2g", "G")):
        assert disk["phases"][phase] == (full["phases"][phase] if needs in kept else {"count": 0})

    words = iolat("report", "-", stdin=some).out
    assert ("It has no Q events" in words) == ("Q" not in kept)
    assert ("It has no D events" in words) == ("D" not in kept)
    assert ("rq_issue" in whole["input"]["absent_events"]) == ("D" not in kept)


def test_q_and_c_alone_give_q2c_through_merges():
    some = "\n".join(x for x in event_lines(text("merges")) if x.split()[5] in "QC").encode()
    full = report("-", stdin=text("merges").encode())["devices"][0]
    assert report("-", stdin=some)["devices"][0]["phases"]["q2c"] == full["phases"]["q2c"]


def test_a_capture_with_no_completions_is_refused_by_name():
    issues = "\n".join(x for x in event_lines(text("baseline")) if " D " in x).encode()
    assert "no C events" in iolat("report", "-", stdin=issues, status=1).err


@pytest.mark.parametrize("form", ["member", "gzip", "zstd", "text"])
def test_a_cut_capture_gives_a_report_a_warning_and_exit_3(form, tmp_path):
    path = unpack("baseline", tmp_path).with_suffix(".blktrace.0")
    lines = text("baseline").encode()
    data = {"member": path.read_bytes(), "gzip": gzip.compress(path.read_bytes()),
            "zstd": zstd(lines) + zstd(b"# more\n" * 9)[:-4], "text": lines}[form]  # fmt: skip
    cut = {"text": lines.index(b"[fio]", 40000), "zstd": len(data)}.get(form, len(data) // 2 + 1)
    path = path if form == "member" else tmp_path / "cut"
    path.write_bytes(data[:cut])
    result = iolat("report", "--json", path, status=3)
    assert "cut off" in result.err and result.json["input"]["cut"] and not result.json["exact"]
    assert 100 < result.json["devices"][0]["phases"]["d2c"]["count"] <= 300
    assert "DAMAGED" in iolat("report", path, status=3).out
    for command in (["report", "--btt"], ["events"], ["ios"]):
        result = iolat(*command, path, status=3)
        assert "cut off" in result.err and result.out


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (gzip.compress(b""), "is empty"),
        (b"hello\nworld\n", 'of block events that iolat knows; line 1 is "hello"'),
        (bytes(4096), "is not a recording or a trace of block events"),
        (b"8,0 1 Q 4096\n", "line 1 is not an event as blkparse, ftrace, perf script or"),
        (struct.pack("<I", 0x65617409) + bytes(60), "format 9"),
        (b"PERFILE2" + bytes(96), "perf script"),
        (b"\x17\x08Dtracing6" + bytes(96), "trace-cmd report"),
        (b"# tracer: nop\n#\n", "only comments and empty lines. Capture with"),
        (struct.pack("<IIQQIIIIIHH", 0x65617407, 0, 1, 0, 0, 0x4000001, *[0] * 5), "was idle"),
        (lzma.compress(b"x"), "xz -d"),
        (gzip.compress(gzip.compress(zstd(zstd(zstd(b"x"))))), "more than 4 times"),
    ],
    ids=range(12),
)
def test_input_without_events_is_an_error_and_costs_no_file(data, cause, tmp_path):
    (tmp_path / "in").write_bytes(data)
    (tmp_path / "out").write_text("kept")
    for command in (["report"], ["events"], ["ios"], ["export", "--to=blktrace", "--overwrite"]):
        result = iolat(*command, "-o", "out", "in", cwd=tmp_path, status=None)
        assert result.status in (1, 2) and cause in result.err and result.err.count("\n") == 1
        assert (tmp_path / "out").read_text() == "kept"


def test_a_missing_file_and_an_empty_set_are_named(tmp_path):
    assert "No such file" in iolat("report", tmp_path / "sda", status=2).err
    for cpu in range(2):
        (tmp_path / f"sda.blktrace.{cpu}").touch()
    assert "is empty" in iolat("report", tmp_path / "sda", status=1).err


def test_no_input_is_overwritten(tmp_path):
    base = unpack("flush", tmp_path)
    assert "would overwrite" in iolat("report", "-o", f"{base}.blktrace.1", base, status=2).err


@pytest.mark.parametrize("wrong_ns", [5, 10**18])
@pytest.mark.parametrize("mixed", [False, True])
def test_an_impossible_time_is_damage_and_never_a_latency(wrong_ns, mixed, tmp_path):
    base = unpack("baseline", tmp_path)
    full = report(base)
    path = dump(base) if mixed else base.with_suffix(".blktrace.0")
    every = records(path.read_bytes())
    [head for head, _ in every if head[ACTION] & 0xFF == 8][150][TIME] = wrong_ns
    path.write_bytes(join(every))
    whole = report(path, status=3)
    d2c = whole["devices"][0]["phases"]["d2c"]
    assert whole["input"]["damaged"] == whole["loss"]["incomplete_ios"] == 1
    assert whole["duration_ns"] == full["duration_ns"]
    assert (whole["devices"][0]["counts"]["requests"], d2c["count"]) == (300, 299)
    assert d2c["max_ns"] <= full["devices"][0]["phases"]["d2c"]["max_ns"]


def test_reading_goes_on_after_garbage(tmp_path):
    path = unpack("baseline", tmp_path).with_suffix(".blktrace.0")
    data = path.read_bytes()
    path.write_bytes(data[:20000] + b"\xee" * 1001 + data[21000:])
    whole = report(path, status=3)
    assert "are not blktrace records" in whole["input"]["first_fault"]
    assert 290 <= whole["devices"][0]["phases"]["d2c"]["count"] <= 296


def test_events_that_blktrace_dropped_in_silence_are_noticed():
    events = [f"{action} R {8 * n} + 8" for n in range(6000) for action in "QGDC"]
    kept = [e for n, e in enumerate(events) if n < 20000 or n % 40 not in (0, 1, 2)]
    whole = report("-", stdin=story(*kept), status=3)
    assert whole["input"]["orphans"] == whole["loss"]["incomplete_ios"] == 100
    assert whole["devices"][0]["phases"]["q2c"]["count"] == 5900


def test_a_cpu_that_comes_late_in_a_pipe_is_sorted_in(tmp_path):
    every = records(dump(unpack("bfq", tmp_path)).read_bytes())
    batches = [
        sorted(every[n : n + 500], key=lambda r: -r[0][CPU]) for n in range(0, len(every), 500)
    ]
    assert figures(report(stdin=b"".join(map(join, batches)))) == figures(report(tmp_path / "bfq"))
