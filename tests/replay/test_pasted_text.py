# SPDX-License-Identifier: GPL-2.0-or-later
"""The text that people paste: every tracer's columns, lines out of order, and lines with faults."""

import json
import random
import subprocess

import pytest
from machine import IOLAT
from samples import HERE, blkparse, event_lines, figures, iolat, ios, report, story, text, unpack

PASTED = HERE / "captures/pasted"
US = 1000
CUSTOM = "%T.%9t %a %d %S %n"
SORT_RECORDS = 262144


def reads(whole):
    """Their number, and their least and greatest D2C."""
    (disk,) = whole["devices"]
    d2c = disk["ops"]["read"]["phases"]["d2c"]
    assert whole["exact"] and d2c["count"] == disk["counts"]["requests"]
    return d2c["count"], d2c["min_ns"], d2c["max_ns"]


@pytest.mark.parametrize("name", ["btrace-cpu-batches", "btrace-negative-times"])
def test_btrace_prints_each_cpu_in_batches(name):
    whole = report(PASTED / f"{name}.txt")
    assert reads(whole) == (40, 200 * US, 200 * US)
    assert round(whole["duration_ns"], -6) == 195_000_000
    times = [float(x.split()[3]) for x in iolat("events", PASTED / f"{name}.txt").out.splitlines()]
    assert times == sorted(times) and times[0] == 0


@pytest.mark.parametrize("seed", range(4))
def test_any_interleaving_of_the_cpus_gives_the_same_report(seed):
    """Each line keeps its owner too, though the task's name now comes in another order."""
    lines, rng = event_lines(text("bfq")), random.Random(seed)
    by_cpu = {cpu: [x for x in lines if x.split()[1] == cpu] for cpu in "01"}
    mixed = []
    while any(by_cpu.values()):
        rest, size = by_cpu[rng.choice("01")], rng.randint(1, 2000)
        mixed += rest[:size]
        del rest[:size]
    assert len(mixed) == len(lines) and mixed != lines
    as_sorted, as_mixed = (report("-", stdin="\n".join(x).encode()) for x in (lines, mixed))
    assert figures(as_mixed) == figures(as_sorted)


@pytest.mark.parametrize("name", ["ftrace", "ftrace-blk"])
def test_ftrace(name):
    assert reads(report(PASTED / f"{name}.txt")) == (25, 300 * US, 300 * US)
    words = iolat("report", PASTED / f"{name}.txt").out
    assert "Text from ftrace" in words and "It cannot show" in words and "It has no Q" in words


# What comes before the event's name, the tracer, and whether it gives the thread and the process.
LAYOUTS = [
    ("{comm:>16}-812   [{cpu:03}] {time}: {event}", "ftrace", 812, 812),
    ("{comm:>16}-812     [{cpu:03}] dNs.2 {time}: {event}", "ftrace", 812, 812),
    ("{comm:>16}-812     (    810) [{cpu:03}] .... {time}: {event}", "ftrace", 812, 810),
    ("{comm:>16}-812     (-------) [{cpu:03}] ....... {time}: {event}", "ftrace", 812, 812),
    ("           <...>-812   [{cpu:03}] d... {time}: {event}", "ftrace", 812, 812),
    ("{comm:>8.8}-812     {cpu:3}d..1. {us:4}us+: {event}", "ftrace", 812, 812),
    ("{comm:>8.8}-812     {cpu:3}.... {us:4}us : {event}", "ftrace", 812, 812),
    ("{comm:>16}-812   [{cpu:03}] {time}: {event:<21}", "trace-cmd", 812, 812),
    ("db: {comm:>16}-812   [{cpu:03}] d.... {time}000: {event:<21}", "trace-cmd", 812, 812),
    ("{comm:>16}   812 [{cpu:03}] {time}: block:{event}", "perf", 812, 812),
    ("{comm} 810/812  [{cpu:03}] K  {time}000:     1     block:{event}", "perf", 812, 810),
    ("{comm:>16}   812 {time}: block:{event}", "perf", 812, 812),
    ("{time}: block:{event}", "perf", 0, 0),
]
NAMES = ["fio", "Web Content", "jbd2/sda1-8", "kworker/u8:2", "a-1 [002] b", "x] [y", "(sd-pam)",
         "1.5: 8,0 D R", "block_getrq: ", "#7", "caf\xe9 \xff\x1b\t", "12345"]  # fmt: skip


def tracepoints(layout, comm="fio", count=3, priority="", after="\n"):
    """Reads that take 300 us, and complete on another CPU."""
    lines = []
    for n in range(count):
        place = f"{2048 + 64 * n} + 8"
        for offset, cpu, event, fields in (
            (0, 1, "bio_queue", f"{place} [{comm}]"),
            (1, 1, "getrq", f"{place} [{comm}]"),
            (1, 1, "rq_issue", f"4096 () {place} {priority}[{comm}]"),
            (301, 0, "rq_complete", f"() {place} {priority}[0]"),
        ):
            us = 10000 * n + offset
            start = layout.format(comm=comm, cpu=cpu, us=us, time=f"{500 + us / 1e6:.6f}",
                                  event=f"block_{event}:")  # fmt: skip
            lines.append(f"{start} 8,32 R {fields}{after}")
    return "".join(lines).encode("latin-1")


@pytest.mark.parametrize(("layout", "tracer", "tid", "pid"), LAYOUTS, ids=range(len(LAYOUTS)))
def test_every_layout_with_every_name(layout, tracer, tid, pid):
    whole = report("-", stdin=tracepoints(layout, priority="be,0,4 "))
    assert (whole["input"]["format"], reads(whole)) == (tracer, (3, 300 * US, 300 * US))
    expected = ios("-", stdin=tracepoints(LAYOUTS[0][0]))
    for name in NAMES:
        if name[0] == "#" and layout.startswith("{comm}"):
            continue  # that is a comment
        (comm,) = {
            io["comm"]
            for io in ios(
                "-",
                stdin=story("Q R 0 + 8 [@]", "D R 0 + 8", "C R 0 + 8").replace(
                    b"@", name.encode("latin-1")
                ),
            )
        }
        found = ios("-", stdin=tracepoints(layout, name))
        assert [(io["comm"], io["sector"]) for io in found] == [
            (comm, x["sector"]) for x in expected
        ]
        assert {(io["tid"] or 0, io["pid"] or 0) for io in found} == {(tid, pid)}, name


@pytest.mark.parametrize(
    "after",
    [
        "\n\tffffffff8155 submit_bio+0x5 ([kernel.kallsyms])\n\t  7f12 pread (libc.so)\n\n",
        " ffffffff81558ae8 blk_mq_start_request ([kernel.kallsyms])\n",
        "\n  fio-812 [001] .... 500.000000: <stack trace>\n => trace_event_raw_event_block_rq\n",
        "\n  fio-812 [001] d... 500.000000: sched_switch: prev_comm=fio prev_pid=812\n",
        "\n  fio-812 [001] .... 500.000000: block_plug: [fio]\n",
        "\n  fio-812 [001] .... 500.000000: block_rq_issue: 0,0 N 4096 () 0 + 0 [nvme]\n",
        "\r\n",
    ],
    ids=range(7),
)
def test_stacks_and_other_events_are_skipped(after):
    layout = LAYOUTS[9][0]
    assert ios("-", stdin=tracepoints(layout, after=after)) == ios("-", stdin=tracepoints(layout))


@pytest.mark.parametrize("layout", [LAYOUTS[n][0] for n in (2, 5, 7, 9)], ids=range(4))
def test_tracepoints_are_read_as_people_save_them(layout):
    from test_inputs import SAVED_AS

    lines = tracepoints(layout).decode()
    expected = report("-", stdin=lines.encode())
    for form, save in SAVED_AS.items():
        if form != "squeezed":
            assert figures(report("-", stdin=save(lines))) == figures(expected), form
    squeezed = "\n".join("\t".join(x.split()) for x in lines.splitlines())
    assert figures(report("-", stdin=squeezed.encode())) == figures(expected)


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("CPU:0 [LOST 12 EVENTS]", 12),
        ("CPU:0 [LOST EVENTS]", 0),
        ("db: CPU:0 [12 EVENTS DROPPED]", 12),
        ("CPU:0 [EVENTS DROPPED]", 0),
        ("##### CPU 0 buffer started ####", 0),
        ("  fio   812 [000]   500.030000: PERF_RECORD_LOST lost 12", 12),
    ],
)
def test_a_lost_completion_is_never_paired_with_a_later_one(line, count):
    """The same sector is read every 10 ms. CPU 0 loses a C, and then the other CPU has one."""
    layout = LAYOUTS[0][0]
    lines = tracepoints(layout, count=6).decode().splitlines()
    lines = [x.replace(x.split(" + ")[0].split()[-1] + " +", "2048 +") for x in lines]
    lines[11] = lines[11].replace("[000]", "[001]")
    lines[15:15] = [line]
    del lines[7]
    whole = report("-", stdin="\n".join(lines).encode(), status=3)
    d2c = whole["devices"][0]["phases"]["d2c"]
    assert (whole["input"]["losses"], whole["input"]["lost_events"]) == (1, count)
    assert not whole["exact"] and d2c["count"] >= 2 and d2c["max_ns"] == 300 * US


def test_events_overwritten_before_the_first_line_are_no_loss():
    for start in (
        b"# entries-in-buffer/entries-written: 12/99   #P:2\n",
        b"CPU:1 [LOST 87 EVENTS]\n",
    ):
        whole = report("-", stdin=start + tracepoints(LAYOUTS[0][0]))
        assert whole["exact"] and whole["input"]["overwritten"] == 87


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "fio-8 [001] .... 14443937574: block_getrq: 8,0 R 8 + 8 [fio]",
            "set trace_clock to local",
        ),
        ("fio 8 [001] block:block_getrq: 8,0 R 8 + 8 [fio]", "has no time"),
        ("block:block_getrq: 8,0 R 8 + 8 [fio]", "has no time"),
        ("fio 8 [001] 5.000001: block:block_getrq:", "lacks the event's fields"),
        ("fio-8 [001] 5.000001: block_getrq: dev=0x800000 (8388608)", "lacks the event's fields"),
        ("fio-8 [001] 5.000001: block_io_start: 8,0 R 4096 () 8 + 8 [fio]", "events/block"),
        ("sda 1021.00 4084.00 0.00 0.00 0.21", "btrace DEVICE"),
    ],
    ids=range(7),
)
def test_unreadable_text_is_quoted_with_what_to_capture(line, cause):
    err = iolat("report", "-", stdin=f"# title\nA slow disk\n{line}\n".encode(), status=1).err
    assert cause in err and "line 3" in err and f'"{line}"' in err


def test_a_broken_line_among_good_ones_is_quoted_as_text():
    lines = tracepoints(LAYOUTS[0][0]).splitlines(True)
    ends, starts = lines[6][:-15] + b"\x1b\xff\n", lines[6][-20:]
    assert report("-", stdin=starts + b"".join(lines))["exact"]
    for harmed in (ends, starts, lines[6][:-1] + lines[7], story("D R 0 + 8")):
        done = iolat("report", "-", stdin=b"".join([*lines[:6], harmed, *lines[7:]]), status=3)
        assert "line 7 " in done.err and harmed.split()[0].decode() in done.err
        assert "\x1b" not in done.err + done.out


def lines_of(*devices):
    """A read on each device in turn."""
    steps = [(device, action) for device in devices for action in "QDC"]
    return "".join(
        f"{device:>5}    0 {n + 1:8}     0.{n * 1000:09}   700  {action}   R 8 + 8 [0]\n"
        for n, (device, action) in enumerate(steps)
    )


@pytest.mark.parametrize("lost", [1, 2])
def test_a_paste_that_starts_inside_a_major_number_has_no_second_device(lost):
    run = iolat("report", "--json", "-", stdin=lines_of("259,0", "259,0")[lost:].encode(), status=3)
    assert len(json.loads(run.out)["devices"]) == 1
    assert "line 1 seems to have lost the first digits of its device" in run.err


def test_a_short_major_number_without_its_blanks_is_a_device():
    whole = report("-", stdin=lines_of("9,0", "259,0").lstrip().encode())
    assert [disk["counts"]["requests"] for disk in whole["devices"]] == [1, 1]


def test_a_custom_format_is_suggested_and_read(tmp_path):
    path = PASTED / "custom-format.txt"
    err = iolat("report", path, status=1).err
    assert "--input-format" in err and '"0.000000000 D R 2048 8"' in err
    assert reads(report("--input-format", CUSTOM, path)) == (25, 300 * US, 300 * US)
    assert len(ios("--input-format", CUSTOM + r"\n", path)) == 25
    target = tmp_path / "target"
    target.write_bytes(bytes(2 << 20))
    assert (
        " 25 of 100 KiB" in iolat("replay", "--dry-run", "--input-format", CUSTOM, path, target).out
    )
    assert "does not fit" in iolat("report", "--input-format", CUSTOM + " %p", path, status=1).err


@pytest.mark.parametrize("name", ["bfq", "flush", "splits", "requeue"])
@pytest.mark.parametrize(
    "form",
    [
        r"%D %2c %8s %5T.%9t %5p %2a %3d %S %N %e (%P) [%C]\n",
        r"%C,%p,%M,%m,%c,%T,%t,%a,%d,%S,%n,%e\n",
    ],
)
def test_what_blkparse_prints_in_a_format_is_read_with_it(name, form, tmp_path):
    base = unpack(name, tmp_path)
    whole = report("--input-format", form, "-", stdin=blkparse(base, "-f", form).encode())
    assert figures(whole) == figures(report(base))


@pytest.mark.parametrize(
    ("form", "cause"),
    [("%T.%t %a %d %S", "needs %n or %N"), (CUSTOM + " %q", "%q is not a field"),
     (CUSTOM + " %C %C", "only once"), (CUSTOM + " %p" * 27, "more than 32")],
    ids=range(4),
)  # fmt: skip
def test_a_format_that_cannot_work_is_refused(form, cause):
    assert cause in iolat("report", "--input-format", form, PASTED / "ftrace.txt", status=2).err


@pytest.mark.parametrize("kept", ["", "[", "[f"])
@pytest.mark.parametrize("name", ["baseline", "flush"])
def test_lines_without_their_last_column_have_no_owner(name, kept):
    lines = event_lines(text(name))
    short = [x.partition("[")[0] + kept[: 2 - x.endswith("[0]")] if "[" in x else x for x in lines]
    whole, full = (report("-", stdin="\n".join(x).encode()) for x in (short, lines))
    assert whole["exact"] and whole["input"]["short_lines"] == sum("[" in x for x in lines)
    for key in ("counts", "phases"):
        assert whole["devices"][0][key] == full["devices"][0][key]
    assert {row["comm"] for row in whole["devices"][0]["who"]["processes"]} == {""}
    assert "lack their last column" in iolat("report", "-", stdin="\n".join(short).encode()).out


@pytest.mark.parametrize("actions", ["GIDC", "DC"])
def test_old_kernels_do_not_end_a_command_without_data(actions):
    lines = (PASTED / "passthrough-without-c.txt").read_text().splitlines(True)
    data = "".join(x for x in lines if x.split()[5] in actions).encode()
    whole = report("-", stdin=data)
    (disk,) = whole["devices"]
    d2c = disk["phases"]["d2c"]
    assert (d2c["count"], d2c["min_ns"], d2c["max_ns"]) == (4, 100 * US, 100 * US)
    assert not whole["findings"] and not disk["counts"]["unfinished"]
    assert whole["input"]["endless_commands"] == 4
    assert disk["passthrough_by"] == [{"comm": "diskprobe", "count": 4}]
    assert "Passthrough commands: 4 by diskprobe\n" in iolat("report", "-", stdin=data).out
    assert [io["pid"] for io in ios("--comm", "diskprobe", "-", stdin=data)] == [900] * 4


def test_only_the_first_programs_that_send_commands_are_named():
    data = story(*(event for n in range(10) for event in (f"D N 0 [p{n}]", "C N")))
    assert "1 by p7, 2 by others" in iolat("report", "-", stdin=data).words


def test_a_command_that_hangs_on_a_recent_kernel_is_unfinished():
    whole = report("-", stdin=story("D N 0", "D R 36", "C R", "D R 0 + 8", "C R 0 + 8"))
    assert [io["owner"]["comm"] for io in whole["devices"][0]["unfinished"]] == ["app"]
    assert whole["devices"][0]["ops"]["other"]["bytes"] == 36


def test_an_append_completes_at_another_sector_of_its_zone():
    events = [
        "D ZA 0 + 8",
        "D ZA 8192 + 8",
        "C ZA 8200 + 8",
        "D ZA 0 + 8",
        "C ZA 64 + 8",
        "C ZA 72 + 8",
    ]
    whole = report("-", stdin=story(*events))
    d2c = whole["devices"][0]["ops"]["write"]["phases"]["d2c"]
    assert whole["exact"] and (d2c["count"], d2c["min_ns"], d2c["max_ns"]) == (3, US, 4 * US)


def seconds_of_reads(cpu, seconds):
    """A block of 10,000 lines for each second."""
    line = "a-1 [%03d] @.%06d: block_rq_%s: 8,0 R %s() %d + 8 [0]\n"
    block = "".join(
        line % (cpu, 200 * n, "issue", "1 ", 8 * cpu)
        + line % (cpu, 200 * n + 50, "complete", "", 8 * cpu)
        for n in range(5000)
    ).encode()
    return (block.replace(b"@", b"%d" % second) for second in seconds)


def read_measured(*streams):
    """Returns iolat's exit status, its standard error, and the most memory that it held."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([IOLAT, "report", "-"], **pipes) as child:
        for stream in streams:
            child.stdin.writelines(stream)
        child.stdin.flush()
        with open(f"/proc/{child.pid}/status") as status:
            peak = next(int(x.split()[1]) for x in status if x.startswith("VmHWM"))
        err = child.communicate()[1].decode()
    return child.returncode, err, peak


def test_a_line_may_be_as_late_as_the_limit_and_no_later():
    within = SORT_RECORDS // 10000 - 1
    for seconds, status in ((within, 0), (3 * within, 3)):
        early, late = seconds_of_reads(0, range(1, 1 + seconds)), seconds_of_reads(1, [1])
        ending = seconds_of_reads(0, range(100, 130))
        done = read_measured(early, late, ending)
        assert done[0] == status and ("is out of order" in done[1]) == bool(status)


def test_ten_times_the_text_takes_the_same_memory():
    small, large = (read_measured(seconds_of_reads(0, range(1, 1 + n))) for n in (55, 550))
    assert small[:2] == large[:2] == (0, "") and large[2] <= 1.1 * small[2]
