# SPDX-License-Identifier: GPL-2.0-or-later
"""Every output of the kept captures and recordings equals its copy in golden/.

After a change that is meant, `make golden` rewrites the copies. So does running this file with
UPDATE_GOLDEN=1. NAME.txt holds the outputs that people read, and NAME.data.zst the bulky ones.
"""

import difflib
import json
import math
import os
import re
import shutil
import subprocess
from itertools import islice

import pytest
from machine import IOLAT, ROOT
from samples import CAPTURES, HERE, records, unpack, unzstd

GOLDEN = HERE / "golden"
LIVE_OUTPUTS = ROOT / "build/tests/live_outputs"
UPDATE = os.environ.get("UPDATE_GOLDEN") == "1"
MAX_DIFF_LINES = 80

# Each recording, with an interval in milliseconds that gives it a few lines of -i.
RECORDINGS = {
    "generated": 100,
    "filesystem": 500,
    "stacked": 500,
    "light": 100,
    "format-1": 50,
    "fsync-hunt": 1000,
}
FILTERS = {
    "generated": ("--op=read", "--since=100ms --until=300ms", "--slower-than=1ms"),
    "filesystem": ("--op=write,flush", "--comm=db", "--cgroup=/"),
    "fsync-hunt": ("--comm=db", "--since=2s"),
    "stacked": ("--slower-than=5ms",),
    "light": ("--op=read",),
    "bfq": ("--pid=172", "--until=150ms"),
}
DIFFS = (
    ("baseline", "baseline"),
    ("baseline", "bfq"),
    ("format-1", "generated"),
    ("generated", "light"),
    ("filesystem", "stacked"),
)

# What depends on the release, or on the moment at which the test runs.
VERSION = re.compile(r'("fio version": ?")[^"]*')
WALL_CLOCK = re.compile(r"(?<=^iolat_updated_timestamp_seconds )\S+", re.M)
NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
SECTION = re.compile(r"^\$ (.*)\n", re.M)


def unfold_json(text):
    """Puts each value of a one-line JSON object on its own line, so that a diff can point at it."""
    return re.sub(
        r"^\{.*\}$", lambda line: json.dumps(json.loads(line[0]), indent=1), text, flags=re.M
    )


def stage(name, folder) -> str:
    """Copies an input into the folder, so that no output holds a path. Returns its name there."""
    if name in CAPTURES:
        return unpack(name, folder).name
    shutil.copy(HERE / f"recordings/{name}.iolat", folder)
    return f"{name}.iolat"


class Transcript:
    """Runs commands in a folder, and keeps what they print under a title for each."""

    def __init__(self, folder):
        self.folder, self.sections = folder, {}

    def run(self, command, keep=lambda out: out):
        program, *arguments = command.split()
        done = subprocess.run(
            [{"iolat": IOLAT, "live_outputs": LIVE_OUTPUTS}[program], *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=self.folder,
            env={"TZ": "UTC", "LC_ALL": "C"},
            timeout=60,
        )
        assert done.returncode >= 0, (command, done.stderr)
        text = keep(done.stdout.decode()) if done.stdout or not done.returncode else ""
        text = unfold_json(text)
        text += "".join(f"stderr: {line}\n" for line in done.stderr.decode().splitlines())
        self.sections[command] = VERSION.sub(r"\1VERSION", text) + f"exit: {done.returncode}\n"

    def page_data(self, _):
        page = (self.folder / "page.html").read_text()
        data = re.search(r'<script id="data"[^>]*>(.*?)</script>', page, re.S)[1]
        return data.strip() + "\n"

    def exported_records(self, out):
        for path in sorted(self.folder.glob("exported*")):
            out += f"{path.name}\n"
            for head, payload in records(path.read_bytes()):
                out += " ".join([*map(str, head), payload.hex()]).rstrip() + "\n"
        return out


def interval_lines(out):
    return out.partition("\n\n")[0] + "\n"


def json_interval_lines(out):
    return "".join(out.splitlines(keepends=True)[:-1])


def without_wall_clock(text):
    return WALL_CLOCK.sub("0", text)


def same_but_for_rounding(expected, actual) -> bool:
    """Only a real number that is printed in full may differ, and only in its last digits."""

    def close(old, new):
        in_full = any(len(x) > 14 and not x.isdigit() for x in (old, new))
        return old == new or (in_full and math.isclose(float(old), float(new), rel_tol=1e-9))

    old, new = NUMBER.split(expected), NUMBER.split(actual)
    return old[::2] == new[::2] and all(map(close, old[1::2], new[1::2]))


def difference(title, expected, actual) -> list[str]:
    old, new = expected.splitlines(), actual.splitlines()
    if len(old) == len(new):
        pairs = zip(old, new, strict=True)
        new = [a if a == b or same_but_for_rounding(a, b) else b for a, b in pairs]
    if old == new:
        return []
    lines = difflib.unified_diff(old, new, f"golden: {title}", f"actual: {title}", lineterm="")
    return list(islice(lines, MAX_DIFF_LINES))


def read_golden(path) -> dict[str, str]:
    if not path.exists():
        return {}
    parts = SECTION.split((unzstd(path) if path.suffix == ".zst" else path.read_bytes()).decode())
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def write_golden(path, sections):
    data = "".join(f"$ {title}\n{text}" for title, text in sections.items()).encode()
    if path.suffix == ".zst":
        data = subprocess.check_output(["zstd", "-15", "-c"], input=data)
    path.write_bytes(data)


def check(name, plain, bulky):
    lines = []
    for path, transcript in ((GOLDEN / f"{name}.txt", plain), (GOLDEN / f"{name}.data.zst", bulky)):
        expected, actual = read_golden(path), transcript.sections
        for title in expected | actual:
            lines += difference(title, expected.get(title, ""), actual.get(title, ""))
        if UPDATE and expected != actual:
            write_golden(path, actual)
    if lines and not UPDATE:
        pytest.fail("\n".join([*lines, "If this is meant, run `make golden`."]), pytrace=False)


@pytest.mark.parametrize("name", [*CAPTURES, *RECORDINGS])
def test_outputs(tmp_path, name):
    file, plain, bulky = stage(name, tmp_path), Transcript(tmp_path), Transcript(tmp_path)
    plain.run(f"iolat report {file}")
    plain.run(f"iolat report --btt {file}")
    bulky.run(f"iolat report --json {file}")
    bulky.run(f"iolat report --output-format=fio-json {file}")
    bulky.run(f"iolat report --html page.html {file}", bulky.page_data)
    bulky.run(f"iolat ios --csv {file}")
    bulky.run(f"iolat events {file}")
    bulky.run(f"iolat export --to blktrace -o exported {file}", bulky.exported_records)
    for options in FILTERS.get(name, ()):
        plain.run(f"iolat report {options} {file}")
        bulky.run(f"iolat report --json {options} {file}")
    if name == "generated":
        plain.run(f"iolat ios --slower-than=6ms {file}")
        bulky.run(f"iolat ios --json --slower-than=6ms {file}")
    if name in RECORDINGS:
        plain.run(f"iolat report -i {RECORDINGS[name]}ms {file}", interval_lines)
        bulky.run(f"iolat report --json -i {RECORDINGS[name]}ms {file}", json_interval_lines)
        bulky.run(f"live_outputs {file}", without_wall_clock)
    check(name, plain, bulky)


def test_diffs(tmp_path):
    plain, bulky = Transcript(tmp_path), Transcript(tmp_path)
    for pair in DIFFS:
        files = " ".join(stage(name, tmp_path) for name in pair)
        plain.run(f"iolat diff --gate {files}")
        bulky.run(f"iolat diff --json {files}")
    bulky.run("iolat diff --html page.html format-1.iolat generated.iolat", bulky.page_data)
    check("diff", plain, bulky)


@pytest.mark.parametrize(
    ("expected", "actual", "same"),
    [
        ('"iops": 0.30000000000000004,', '"iops": 0.3,', True),
        ('"iops": 402.12345678901234,', '"iops": 402.12346678901234,', False),
        ('"ns": 1000000000000000001,', '"ns": 1000000000000000002,', False),
        ("6.000000001 Q", "6.000000002 Q", False),
        ("1.10 ms", "1.11 ms", False),
        ("1.10 ms", "1.10 us", False),
    ],
)
def test_only_rounding_is_ignored(expected, actual, same):
    assert (not difference("title", expected, actual)) == same
