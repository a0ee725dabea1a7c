# SPDX-License-Identifier: GPL-2.0-or-later
"""Names that need escaping, inputs that never end, and outputs that cannot be written."""

import re
import shlex

import pytest
from machine import IOLAT
from samples import HERE, RECORDING, iolat, report, run, story, unpack

COMMANDS = ("report", "report --btt", "report --json", "ios", "ios --csv", "events")


def shell(script, **options):
    return run("bash", "-o", "pipefail", "-c", script, **options)


@pytest.mark.parametrize("command", [*COMMANDS, "diff"])
def test_the_name_of_a_capture_is_escaped(command, tmp_path):
    """The set lacks its first file and the others are cut, so that the messages name them."""
    unpack("baseline", tmp_path)
    base = tmp_path / "a\x1b[2J\nb"
    for cpu, member in enumerate(sorted(tmp_path.iterdir()), 1):
        base.with_name(f"{base.name}.blktrace.{cpu}").write_bytes(member.read_bytes()[:10001])
    result = iolat(*command.split(), *[base] * (2 if command == "diff" else 1), status=3)
    printed = result.out + result.err
    assert "\x1b" not in printed and "2J\n" not in printed
    assert r"a\x1b[2J\x0ab" in printed


@pytest.mark.parametrize("comm", [r"a\x2db", "a\x1bb", "a\\"])
def test_a_name_can_be_pasted_from_the_output_into_comm(comm):
    steps = [f"{action} R 0 + 8 [{comm}]" for action in "QGD"] + ["C R 0 + 8"]
    other = [f"{action} R 8 + 8 [a-b]" for action in "QGD"] + ["C R 8 + 8"]
    trace = story(*steps, *other)
    printed = iolat("ios", "-", stdin=trace).out.splitlines()[1].split()[-1]
    assert printed != comm
    for name in (printed, comm):
        _, line = iolat("ios", "--comm", name, "-", stdin=trace).out.splitlines()
        assert line.split()[3] == "0"
        assert report("--comm", name, "-", stdin=trace)["devices"][0]["counts"]["bios"] == 1


@pytest.mark.parametrize(
    "arguments",
    ["report /dev/zero", "report </dev/zero", "events - </dev/urandom", "diff /dev/zero /dev/zero"],
)
def test_a_device_without_end_is_refused(arguments):
    assert "is a device, not a trace" in shell(f"{IOLAT} {arguments}", status=2).err


@pytest.mark.parametrize(
    "arguments",
    [
        "report --html /dev/full {0}",
        "report -o /dev/full {0}",
        "report {0} >/dev/full",
        "events {0} >/dev/full",
        "export --to blktrace -o /dev/full {0}",
        "diff --html /dev/full {0} {0}",
        "--help >/dev/full",
    ],
)
def test_a_full_disk_is_named_as_the_cause(arguments):
    result = shell(f"{IOLAT} {arguments.format(shlex.quote(str(RECORDING)))}", status=1)
    assert re.search(r"cannot write .*: No space left on device\n\Z", result.err)


@pytest.mark.parametrize("arguments", ["report {0}", "diff {0} {0}"])
def test_the_page_is_whole_if_the_pipe_is_closed(arguments, tmp_path):
    inputs = arguments.format(shlex.quote(str(HERE / "recordings/stacked.iolat")))
    closed_pipe = "exec > >(:); wait $!"
    shell(f"{closed_pipe}; {IOLAT} {inputs} --json --html page; exit $?", status=141, cwd=tmp_path)
    assert (tmp_path / "page").read_text().endswith("</html>\n")
