# SPDX-License-Identifier: GPL-2.0-or-later
"""events, ios, export and the filters."""

import csv
import json
import re

import pytest
from btt_tables import phases
from samples import (
    CAPTURES,
    RECORDING,
    blkparse,
    dump,
    event_lines,
    figures,
    iolat,
    ios,
    need_faithful_blkparse,
    report,
    run,
    story,
    text,
    unpack,
)  # fmt: skip

MASKS = ("-a issue", "-a write", "-a queue -a requeue", "-a flush", "-a fs", "-A c0")


@pytest.mark.parametrize("name", CAPTURES)
def test_events_are_blkparses_lines(name, tmp_path):
    expected = event_lines(text(name))
    assert iolat("events", unpack(name, tmp_path)).out.splitlines() == expected
    assert iolat("events", "-", stdin=text(name).encode()).out.splitlines() == expected


@pytest.mark.parametrize(
    "options",
    [
        ["-f", r"@ %D|%M|%-5m|%c|%6s|%T.%t|%3T.%12t|%p|%-3a|%4d|%S|%n|%N|%e|%%\t\n"],
        ["-f", r"@ %-16C|%3C\n", "-a", "queue", "-a", "issue"],
        ["-F", r"X,@ %S %U\n", "-F", r"U,@ %a %U\n", "-f", r"@ %a\n"],
        *(["-f", r"@ %a %d %s\n", *masks.split()]
          for masks in MASKS),
    ],
    ids=range(9),
)  # fmt: skip
def test_formats_and_masks_are_blkparses(options, tmp_path):
    need_faithful_blkparse()
    seen = 0
    for name in ("flush", "splits", "requeue"):
        base = unpack(name, tmp_path)
        expected = re.findall(r"^@.*", blkparse(base, *options), re.MULTILINE)
        assert iolat("events", *options, base).out.splitlines() == expected
        seen += len(expected)
    assert seen > 100


def test_a_schedulers_messages_are_shown_on_request(tmp_path):
    lines = iolat("events", "-a", "notify", unpack("bfq", tmp_path)).out.splitlines()
    assert lines[0].endswith("0  m   N bfq [bfq_limit_depth] wr_busy 0 sync 1 depth 24")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("events -f %q", "%q is not a field"),
        ("events -f %u", "iolat ios has"),
        ("events -f %1000a", "at most 999"),
        ("events -a reads", "'reads' is none of"),
        ("events -F Z,%a", "an action's letter"),
        ("events -d 5", "for a live trace"),
        ("events --slower-than 1ms", "does not go with events"),
        ("report --op trim", "not 'trim'"),
        ("report --pid x", "not a process"),
        ("report --slower-than 10", "needs a unit"),
        ("report --since 2 --until 1", "later than --since"),
        ("report --btt --json", "does not go with JSON"),
        ("export", "--to blktrace"),
    ],
)
def test_bad_options_are_refused(arguments, cause):
    assert cause in iolat(*arguments.split(), RECORDING, status=2).err


def test_ios_has_each_request_as_the_lines_give_it(tmp_path):
    base = unpack("bfq", tmp_path)
    stages = {"Q": "queue", "G": "getrq", "I": "insert", "D": "issue", "C": "complete"}
    open_ios, expected = {}, []
    for words in map(str.split, event_lines(text("bfq"))):
        if words[5] == "Q":
            open_ios[words[7]] = {"sector": int(words[7]), "pid": int(words[4]), "comm": "fio"}
        if words[5] in stages:
            open_ios[words[7]][f"{stages[words[5]]}_at_ns"] = int(words[3].replace(".", ""))
        if words[5] == "C":
            expected.append(open_ios.pop(words[7]) | {"bytes": 4096, "rwbs": "WS", "depth": 1})
    listed = ios(base)
    assert [{key: io[key] for key in expected[0]} for io in listed] == expected
    assert all(io["d2c_ns"] == io["complete_at_ns"] - io["issue_at_ns"] for io in listed)

    rows = list(csv.DictReader(iolat("ios", "--csv", base).out.splitlines()))
    assert rows == [{k: "" if v is None else str(v) for k, v in io.items()} for io in listed]
    head, *lines = map(str.split, iolat("ios", base).out.splitlines())
    assert [x[head.index("D2C_us")] for x in lines] == [f"{x['d2c_ns'] / 1000:.3f}" for x in listed]


def test_names_stay_text_in_every_output():
    events = story(*(f"{a} R 0 + 8 [NAME]" for a in "QGD"), "C R 0 + 8")
    events = events.replace(b"NAME", b'=a,"]\x1b[2J\xff\\')
    escaped = r'=a,"]\x1b[2J\xff' + "\\\\"
    assert ios("-", stdin=events)[0]["comm"] == escaped
    (row,) = csv.DictReader(iolat("ios", "--csv", "-", stdin=events).out.splitlines())
    assert row["comm"] == "'" + escaped
    for command in (["ios"], ["events"], ["report"], ["report", "--btt"]):
        assert escaped in iolat(*command, "-", stdin=events).out


@pytest.mark.parametrize("name", CAPTURES)
def test_an_export_of_text_is_the_capture_again(name, tmp_path):
    need_faithful_blkparse()
    base, out = unpack(name, tmp_path), tmp_path / "out.bin"
    iolat("export", "--to", "blktrace", "-o", out, "-", stdin=text(name).encode())
    again = run("blkparse", "-i", "-", stdin=out.read_bytes()).out
    assert event_lines(again) == event_lines(text(name))
    theirs = run("btt", "-i", dump(base), cwd=tmp_path).out
    assert phases(run("btt", "-i", out, cwd=tmp_path).out) == phases(theirs)
    assert figures(report(out)) == figures(report(base))


def test_an_export_of_a_recording_suits_blkparse_and_fio(tmp_path):
    need_faithful_blkparse()
    export = ["export", "--to", "blktrace", "-o", tmp_path / "out.blktrace.0", RECORDING]
    iolat(*export)
    assert "--overwrite" in iolat(*export, status=2).err
    iolat(*export, "--overwrite")
    columns = ["-f", r"@ %D %p %a %d %S %N %e\n"]
    theirs = re.findall(r"^@.*", blkparse(tmp_path / "out", *columns), re.MULTILINE)
    assert theirs == iolat("events", *columns, RECORDING).out.splitlines()

    (tmp_path / "disk").write_bytes(b"")
    replay = ("fio --name=replay --read_iolog=out.blktrace.0 --replay_redirect=disk "
              "--replay_no_stall=1 --ioengine=null --output-format=json")  # fmt: skip
    output = run(*replay.split(), cwd=tmp_path).out
    job, ops = (
        json.loads(output[output.index("{") :])["jobs"][0],
        report(RECORDING)["devices"][0]["ops"],
    )
    assert job["read"]["io_bytes"] == ops["read"]["bytes"] > 0
    assert job["write"]["total_ios"] == ops["write"]["phases"]["q2c"]["count"] > 0


def inputs(name, folder):
    if name == "recording":
        return RECORDING
    (folder / "text").write_text(text("flush"))
    return folder / "text" if name == "text" else unpack(name, folder)


@pytest.mark.parametrize("name", ["recording", "bfq", "merges", "requeue", "splits", "text"])
def test_filters_choose_the_same_io_everywhere(name, tmp_path):
    path = inputs(name, tmp_path)
    every = [io for io in ios(path) if io["op"] != "flush"]
    ends, times = (sorted(io[key] for io in every) for key in ("complete_at_ns", "q2c_ns"))
    since, until, slow = ends[len(ends) // 4], ends[len(ends) // 2], times[len(times) // 2]
    one = every[-1]
    for options, wanted in {
        f"--since {since}ns --until {until}ns": lambda io: since <= io["complete_at_ns"] <= until,
        f"--slower-than {slow}ns --op read,write": lambda io: io["q2c_ns"] > slow and io["bytes"],
        f"--op {one['op']}": lambda io: io["op"] == one["op"],
        f"--pid 1,{one['tid']}": lambda io: one["tid"] in (io["tid"], io["pid"]),
        f"--comm {one['comm']} --comm x": lambda io: io["comm"] == one["comm"],
        "--comm nobody": lambda io: False,
    }.items():
        chosen = list(filter(wanted, every))
        assert [io for io in ios(*options.split(), path) if io["op"] != "flush"] == chosen
        whole = report(*options.split(), path)
        counts = whole["devices"][0]["counts"]
        assert counts["requests"] == len(chosen), options
        assert counts["requeues"] == sum(io["requeues"] for io in chosen)
        if "slower" in options:  # a bio that joined a slow request late may be fast itself
            assert whole["devices"][0]["phases"]["q2c"].get("min_ns", slow + 1) > slow
        else:
            assert counts["merges"] == sum(io["bios"] - 1 for io in chosen)
        assert whole["devices"][0]["iostat"]["agreement"] == "unknown" and whole["selection"]
        assert "stat" not in iolat("report", *options.split(), path).out.replace("no stat", "")


def test_a_window_has_its_own_duration_and_depth():
    events = story(*(f"{a} R {s} + 8" for s in (0, 8, 16) for a in "QGD"),
                   *(f"C R {s} + 8" for s in (0, 8, 16)))  # fmt: skip
    whole = report("--since", "7us", "--until", "10500ns", "-", stdin=events)
    assert whole["duration_ns"] == 3500
    assert whole["devices"][0]["in_flight"]["ns_at_depth"] == [0, 0, 2500, 1000]
    assert report("--since", "1h", "-", stdin=events)["devices"][0]["counts"]["requests"] == 0


def test_events_are_filtered_by_their_own_columns(tmp_path):
    base, lines = unpack("flush", tmp_path), event_lines(text("flush"))
    for options, wanted in {
        "--since 1 --until 1.5": lambda words: 1 <= float(words[3]) <= 1.5,
        "--pid 56": lambda words: words[4] == "56",
        "--op write": lambda words: "+" in words,
    }.items():
        expected = [line for line in lines if wanted(line.split())]
        assert iolat("events", *options.split(), base).out.splitlines() == expected != []


def test_a_full_disk_is_not_success():
    for command in (["report"], ["events"], ["ios"], ["export", "--to", "blktrace"]):
        assert "No space left" in iolat(*command, "-o", "/dev/full", RECORDING, status=1).err
