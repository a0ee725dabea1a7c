# SPDX-License-Identifier: GPL-2.0-or-later
"""-w on a live trace, and what is left when things go wrong."""

import re
import struct
import subprocess
from collections import Counter

import pytest
from checks import fio, run_iolat

LOAD = "--gen randrw,qd=8,number_ios=5000,fsync=500 --gen write,bs=1m,number_ios=8"
# Runs "$@" in the background, and returns once its recording has begun.
START = 'start() { "$@" & pid=$!; trap "kill -9 $pid 2>/dev/null || true" EXIT\n'
START += "  for _ in $(seq 400); do [ -s r ] && break; sleep 0.05; done; }\n"


def unpacked(path) -> bytes:
    data, at, frames = path.read_bytes(), 12, b""
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        frames += data[at + 20 : at + 20 + size]
        at += 20 + size
    return subprocess.check_output(["zstd", "-d"], input=frames)


@pytest.mark.parametrize("form", ["", "--json", "--output-format=fio-json"])
def test_a_recording_gives_the_live_report_byte_for_byte(m, form):
    dev = m.loop(scheduler="mq-deadline", max_sectors_kb=128)
    live = m.run(f"iolat {form} --plugs -w r {LOAD} {dev}").out
    assert "randrw" in live and m.run(f"iolat report {form} r").out == live


def test_a_recording_is_small_has_no_addresses_and_needs_no_privileges(m):
    dev, folder = m.loop(max_sectors_kb=128), m.scratch()
    live = m.run(f"iolat --json -w r {LOAD} {dev}").json
    m.run("iolat export --to blktrace -o out r")
    m.run(f"cp r $(which iolat) {folder}; chmod 755 {folder}")
    assert (m.dir / "r").stat().st_size * 5 <= (m.dir / "out").stat().st_size
    # The format's bytes for any number from ffff800000000000 to ffffdfffffffffff.
    assert not re.search(rb"[\x80-\xff]{6}[\xe0-\xf7]\xff\xff\x01", unpacked(m.dir / "r"))
    nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups"
    assert m.run(f"{nobody} {folder}/iolat report --json {folder}/r").json == live


def test_no_file_is_overwritten_unasked(m):
    dev = m.loop()
    m.run("echo kept >r")
    assert "r exists; --overwrite" in m.run(f"iolat -d 0.1 -w r {dev}", status=2).err
    assert "would overwrite" in m.run(f"iolat -d 0.1 -w new -o new {dev}", status=2).err
    assert "block device" in m.run(f"iolat -d 0.1 --overwrite -w {dev} {dev}", status=2).err
    assert (
        "would overwrite"
        in m.run("iolat --no-trace --gen read,bs=1,direct=0 --overwrite -w r r", status=2).err
    )
    assert m.sh("cat r; ls") == "kept\nr"
    live = m.run(f"iolat -d 0.1 --overwrite -w r {dev}")
    assert m.run("iolat report r").out == live.out and not live.err


def test_a_file_on_the_traced_disk_is_warned_of(m):
    dev = m.loop()
    assert "is on the traced disk" in m.run(f"iolat -d 0.1 -w {m.mount(dev)}/r {dev}").err


@pytest.mark.lossy
def test_after_a_kill_it_opens_up_to_its_last_second(m):
    dev = m.loop()
    reads = f"dd if={dev} of=/dev/null bs=4k count=50 iflag=direct status=none"
    m.stat(dev)
    m.run(f"{START} start iolat -w r {dev}; {reads}; sleep 1; kill -9 $pid; wait $pid || true")
    result = m.run("iolat report --json r", status=3)
    assert "cut off" in result.err and result.json["input"]["cut"]
    m.near(result.json["devices"][0]["ops"]["read"]["bytes"] / 4096, 50)
    assert result.json["duration_ns"] > 0.4e9  # though nothing happened after the reads
    run_iolat(m, f"-d 0.1 {dev}").assert_sound()


@pytest.mark.lossy
def test_what_a_paused_tracer_lost_is_saved(m):
    dev = m.loop()
    load = fio(dev, "--rw=randread --iodepth=8 --number_ios=20000 >/dev/null")
    m.run(
        f"{START} start iolat --json --buffer 128k -w r -o live {dev}\n"
        f"kill -STOP $pid; {load}; kill -CONT $pid; kill -INT $pid; wait $pid",
        status=3,
    )
    replay = m.run("iolat report --json r", status=3)
    assert replay.out == (m.dir / "live").read_text()
    assert replay.json["loss"]["dropped_events"] > 50000
    for command in ("events", "export --to blktrace"):
        assert "events were lost" in m.run(f"iolat {command} r >/dev/null", status=3).err


def small_disk(m):
    folder = m.scratch()
    m.run(f"mount -t tmpfs -o size=256k none {folder}")
    m.later(f"umount {folder}")
    return folder


@pytest.mark.lossy
def test_a_full_disk_ends_the_run_and_what_was_written_opens(m):
    dev, folder = m.loop(), small_disk(m)
    live = m.run(f"iolat --json -w {folder}/r --gen randread,qd=8,runtime=60 {dev}", status=1)
    assert "No space left" in live.err and live.json["duration_ns"] < 30e9
    saved = m.run(f"iolat report --json {folder}/r", status=3).json
    requests = [report["devices"][0]["counts"]["requests"] for report in (saved, live.json)]
    assert 1000 < requests[0] < requests[1]


def test_a_full_disk_does_not_stop_the_command(m):
    dev, folder = m.loop(), small_disk(m)
    load = fio(dev, "--rw=randread --iodepth=8 --number_ios=40000")
    live = m.run(f"iolat -w {folder}/r {dev} -- sh -c '{load}; sleep 0.6; touch done'", status=1)
    assert "No space left" in live.err and (m.dir / "done").exists()


def test_events_and_ios_are_printed_live(m):
    dev = m.loop(scheduler="mq-deadline")
    m.stat(dev)
    command = f"{dev} -- dd if={dev} of=/dev/null bs=4k skip=3 count=20 iflag=direct"
    lines = [line.split() for line in m.run(f"iolat events {command}").out.splitlines()]
    counts = Counter(words[5] for words in lines)
    assert [counts[action] for action in "QGID"] == [20] * 4
    m.near(counts["C"], 20)
    assert lines[0][7:] == lines[1][7:] == ["24", "+", "8", "[dd]"]
    batch = f"--gen read,qd=8,iodepth_batch_submit=8,number_ios=8 {dev}"
    actions = m.sh(f"iolat events -f %a {batch}")
    assert actions.removesuffix("C") == "QGP" + "QM" * 7 + "UID"
    m.near(actions.count("C"), 1)

    rows = m.run(f"iolat ios --csv --comm dd {command}").out.splitlines()[1:]
    sectors = [int(row.split(",")[4]) for row in rows]
    m.near(len(sectors), 20)
    in_order = sectors if m.skipped() else sorted(sectors)  # an incomplete I/O is listed late
    assert sectors == in_order and set(sectors) <= set(range(24, 184, 8))
    assert len(set(sectors)) == len(sectors)


@pytest.mark.on("host", "guests")
def test_the_programs_load_with_every_option_on(m):
    # The verifier skips code that an option turns off: owners, plugs, the join, PID namespaces.
    command = f"iolat events -f %a --gen read,number_ios=3 {m.loop(scheduler='none')}"
    actions = Counter(m.sh(f"unshare --pid --fork --mount-proc {command}"))
    assert [actions[action] for action in "QGD"] == [3] * 3
    m.near(actions["C"], 3)


def test_the_files_are_whole_if_nobody_reads_the_report(m):
    m.run(f"iolat -w r --html page {LOAD} {m.loop()} | true", status=141)
    assert m.run("iolat report --json r").err == ""
    assert m.sh("tail -n 1 page") == "</html>"
