# SPDX-License-Identifier: GPL-2.0-or-later
"""A cgroup's path matches both as systemd spells it and as a report does."""

import re

from devices import cgroup


def test_a_cgroup_can_be_pasted_from_the_report_into_a_filter(m):
    dev, stem = m.loop(), f"/{m.dir.name}"
    escaped, lookalike = rf"{stem}\x2db.slice", f"{stem}-b.slice"
    script = ""
    for path, count in ((escaped, 7), (lookalike, 3)):
        folder = cgroup(m, f"'{path[1:]}'")
        script += f"echo $$ >{folder}/cgroup.procs\n"
        script += f"dd if={dev} of=/dev/null count={count} iflag=direct status=none\n"
    (m.dir / "load").write_text(script)
    text = m.run(f"iolat -w r {dev} -- sh load").out
    printed = re.search(rf"{stem}\\\S+", text)[0]
    assert printed != escaped
    for path in (printed, escaped):
        report = m.run(f"iolat report --json --cgroup '{path}' r").json
        m.near(report["devices"][0]["counts"]["bios"], 7)
