# SPDX-License-Identifier: GPL-2.0-or-later
"""scripts/check-includes, on a small made-up tree."""

import pytest
from machine import ROOT
from samples import run

SCRIPT = ROOT / "scripts/check-includes"
# Each file, with what it includes.
TREE = {
    "util/base.h": "stdio.h",
    "gen.h": "util/base.h",
    "gen/engines/sync.c": "gen.h",
    "stats/hist.h": "util/base.h",
    "summary/build.h": "stats/hist.h",
    "summary/summary.h": "summary/device.h",
    "summary/device.h": "summary/summary.h",
    "report.h": "summary/summary.h",
    "report/text/table.c": "report.h",
    "cmd/commands.h": "summary/build.h",
    "main.c": "cmd/commands.h report.h",
}


@pytest.mark.parametrize(
    ("path", "includes", "offence"),
    [
        ("session/live.c", "stats/hist.h report.h", None),
        ("os/sysfs.c", "util/base.h gen.h", ":2: os/ may not include gen/: gen.h"),
        ("gen/plan/plan.c", "../../report.h", ":1: gen/ may not include report/: report.h"),
        ("loader.c", "stats/hist.h", ":1: loader/ may not include stats/: stats/hist.h"),
        ("diagnose/a.c", "stats/hist.h", ":1: diagnose/ may not include stats/: stats/hist.h"),
        (
            "compare/diff.c",
            "summary/build.h",
            ":1: compare/ may not include stats/: summary/build.h -> stats/hist.h",
        ),
        ("misc/a.c", "", ": is in no known folder"),
        ("stray.c", "", ": is in no known folder"),
    ],
)
def test_one_more_file(tmp_path, path, includes, offence):
    for name, headers in (TREE | {path: includes}).items():
        file = tmp_path / "src" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f'#include "{header}"\n' for header in headers.split()))
    result = run(SCRIPT, cwd=tmp_path, status=1 if offence else 0)
    assert result.out == (f"src/{path}{offence}\n" if offence else "")


def test_a_missing_tree_is_an_error(tmp_path):
    assert "no C files" in run(SCRIPT, cwd=tmp_path, status=1).err
