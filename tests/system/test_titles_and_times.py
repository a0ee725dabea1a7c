# SPDX-License-Identifier: GPL-2.0-or-later
"""What ties a live trace to other logs: the wall clock, titles, and a flight recording's cause."""

import json
import re
import time
from datetime import datetime

import pytest
from checks import MS, start_iolat, stop_iolat, trace
from devices import freezable_loop, wait_for


def reader(dev, title=""):
    """A Perl program with a secret among its arguments. It reads twice, 0.2 s apart."""
    rename = f'$0 = "{title}";' if title else ""
    read = "sysseek D, 1 << 20 + $_, 0; sysread D, $b, 512; select $x, $x, $x, 0.2"
    return f"perl -e '{rename} open D, \"{dev}\"; for (1, 2) {{ {read} }}' -- --password hunter2"


def chunks(path):
    """The compressed frames of a recording, one after another."""
    data, at, frames = path.read_bytes(), 12, b""
    while at < len(data):
        size = int.from_bytes(data[at + 8 : at + 12], "little")
        frames += data[at + 20 : at + 20 + size]
        at += 20 + size
    return frames


def test_a_title_is_shown_and_recorded_and_arguments_are_not(m):
    dev = m.loop()
    titled = reader(dev, r"shop: nightly\e[2J\xff export --key hunter2")
    done = trace(m, dev, f"{titled}; {reader(dev)}", options="-w r")
    title = r"shop: nightly\x1b[2J\xff export"
    titles = {row["comm"][:4]: row["title"] for row in done[dev]["who"]["processes"]}
    assert (titles["shop"], titles["perl"]) == (title, None)
    assert title in [io["owner"]["title"] for io in done[dev]["slowest"]]
    assert m.run("iolat report --json r").json == done.report
    assert f"  {title} (" in m.run("iolat report r").out
    assert f", by {title} (" in m.run(r"iolat report --comm 'shop: nightly\x1b[' r").words
    m.run("iolat report --html page r")
    data = re.search(r'<script id="data"[^>]*>(.*?)</script>', (m.dir / "page").read_text())[1]
    page = json.loads(data)
    assert title in [owner.get("title") for owner in page["devices"][0]["by_owner"]["owners"]]
    assert title in [io["title"] for io in page["slowest"]["ios"]]
    (m.dir / "frames").write_bytes(chunks(m.dir / "r"))
    m.run("zstd -dc frames >raw; grep -qa 'shop: nightly' raw")
    assert b"hunter2" not in (m.dir / "raw").read_bytes()


def test_a_time_from_a_log_finds_the_io_after_it(m):
    dev = m.loop()
    read = f"dd if={dev} of=/dev/null bs=4k iflag=direct status=none"
    before = time.time()
    load = f"{read} count=20; date -Ins >log; {read} count=7"
    done = trace(m, dev, load, options="-w r")
    assert before - 1 < done.report["started_unix_ms"] / 1000 < time.time() + 1
    later = m.run('iolat report --json --since "$(cat log)" r').json
    m.near(later["devices"][0]["counts"]["requests"], 7)
    assert "only for files" in m.run(f"iolat ios -d 1 --since 14:03 {dev}", status=2).err


@pytest.mark.parametrize("finishes", [True, False], ids=["slow", "hung"])
def test_a_flight_recording_starts_with_the_io_that_set_it_off(m, finishes):
    (dev, folder), saved = freezable_loop(m), m.scratch()
    pid = start_iolat(m, f"--flight {saved} --flight-before 100ms {dev}")
    m.run(f"sleep 0.7; fsfreeze -f {folder}")
    write = f'$0 = "shop: writer"; open D, "+<{dev}"; sysseek D, 8192, 0; syswrite D, "x" x 4096'
    began = float(m.sh("date +%s.%N"))
    writer = int(m.sh(f"perl -MIO::Handle -e '{write}; D->sync' >/dev/null 2>&1 & echo $!"))
    wait_for(m, f"grep -q ' [1-9]' /sys/class/block/{dev[5:]}/inflight")
    seen = float(m.sh("date +%s.%N; sleep 0.4"))
    if finishes:
        m.run(f"fsfreeze -u {folder}")
        m.stat(dev)
    stop_iolat(m, pid)
    if not finishes:
        m.run(f"fsfreeze -u {folder}")

    whole = json.loads(m.sh(f"iolat report --json {saved}/*"))
    assert list(whole)[:2] == ["schema", "trigger"]
    io = whole["trigger"]
    assert (io["device"], io["op"], io["sector"], io["bytes"]) == (dev[5:], "write", 16, 4096)
    assert (io["owner"]["pid"], io["owner"]["title"]) == (writer, "shop: writer")
    assert io["finished"] == finishes or m.skipped()
    assert io["duration_ns"] > 400 * MS and io["threshold_ns"] == 100 * MS
    assert began - 0.002 <= io["unix_ms"] / 1000 <= seen
    assert whole["started_unix_ms"] + io["from_ns"] / MS == pytest.approx(io["unix_ms"], abs=1)

    opening = " ".join(m.sh(f"TZ=UTC iolat report {saved}/*").split("\n\n")[0].split())
    verb = "took" if io["finished"] else "had not finished after"
    assert opening.startswith(f"Saved because an I/O on {dev[5:]} {verb} ")
    assert f": write 4 KiB at sector 16 (raw), by shop: writer ({writer})" in opening
    shown = datetime.fromisoformat(re.search(r"at (\S+ \S+) UTC", opening)[1] + "Z")
    assert round(shown.timestamp() * 1000) == io["unix_ms"]
