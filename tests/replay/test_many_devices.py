# SPDX-License-Identifier: GPL-2.0-or-later
"""The text report of many devices: a table, and the details of those that matter."""

import re

from samples import iolat, report, story


def read(minor, ending="[0]"):
    events = ["Q R 0 + 8", "G R 0 + 8", "D R 0 + 8", f"C R 0 + 8 {ending}"]
    return [f"8,{minor}: {event}" for event in events]


def details(text):
    return re.findall(r"^==== (\S+) ====$", text, re.M)


def test_sixteen_devices_all_have_their_details():
    text = iolat("report", "-", stdin=story(*(e for n in range(16) for e in read(n)))).out
    assert len(details(text)) == 16 and "Details follow" not in text


def test_many_devices_have_a_table_and_those_that_matter_have_details():
    slow = read(200)
    events = slow[:3] + [e for n in range(100) for e in read(n)] + slow[3:] + read(201, "[-5]")
    text = iolat("report", "-", stdin=story(*events)).out
    table = text[text.index("102 devices") : text.index("Details follow for the first 2.")]
    rows = [line.split() for line in table.splitlines()[1:]]
    assert [row[0] for row in rows[:2]] == ["dev8-201", "dev8-200"]
    assert rows[1][-5:] == ["403", "us", "most", "time", "waited"]
    assert len(rows) == 25 and rows[-1][:2] == ["78", "others"]
    assert details(text) == ["dev8-200", "dev8-201"]
    assert len(text.splitlines()) < 200
    assert len(report("-", stdin=story(*events))["devices"]) == 102
