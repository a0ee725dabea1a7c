# SPDX-License-Identifier: GPL-2.0-or-later
"""What real tracers printed on real kernels, against what iolat counted live at the same time.

captures/tracers/KERNEL holds one load on a scsi_debug disk, with merges, splits, flushes, FUA
writes, a discard, write zeroes and passthrough commands. The blk tracer cannot run beside blktrace,
so its files are of a second run of that load.
"""

import json
import re
import struct

import pytest
from samples import HERE, iolat, ios, report, unzstd

TRACERS = HERE / "captures/tracers"
OTHER = TRACERS / "other"
SAMPLES = sorted(p for p in TRACERS.glob("[0-9]*/*.txt.zst"))
ODD_NAME = "a-1 [2] b:\\xe9 x"
# Linux 7.2 leaves FUA writes and write zeroes out of blktrace's version 1.
LACKS_WRITES = TRACERS / "7.2/btrace.txt.zst"


def assert_counts(whole, live_file):
    """Later versions of iolat have more counts than the one that ran in the guest."""
    ours, live = {d["dev"]: d for d in whole["devices"]}, json.loads(live_file.read_text())
    assert ours.keys() == live.keys() and whole["exact"]
    for dev, theirs in live.items():
        assert ours[dev]["counts"].items() >= theirs["counts"].items()
        for op, sums in theirs["ops"].items():
            assert {key: ours[dev]["ops"][op][key] for key in sums} == sums


def time_of_reads_ns(lines):
    """The sum of their D2C is the sum of the times of their Cs less that of their Ds."""
    total = 0
    for line in lines:
        if found := re.search(
            r"(issue: +8,0|complete: +8,0| D| C) +RS? (\d+ )?(\(\) )?\d+ \+", line
        ):
            seconds, micro = re.search(r"(\d+\.\d{6,9})\b|(\d+)us", line).groups()
            ns = round(float(seconds) * 1e9) if seconds else int(micro) * 1000
            total += -ns if found[1].startswith(("issue", " D")) else ns
    return total


@pytest.mark.parametrize("path", SAMPLES, ids=lambda p: f"{p.parent.name}/{p.name[:-8]}")
def test_real_text_gives_what_iolat_counted_live(path):
    whole = report(path)
    tracer = re.match("btrace|ftrace|perf|trace-cmd", path.name)[0]
    assert whole["input"]["format"] == {"btrace": "blktrace"}.get(tracer, tracer)
    if path != LACKS_WRITES:
        assert_counts(whole, path.parent / "live.json")
    reads = whole["devices"][0]["ops"]["read"]["phases"]["d2c"]
    total_ns = time_of_reads_ns(unzstd(path).decode("latin-1").split("\n"))
    assert reads["mean_ns"] == pytest.approx(total_ns / reads["count"], abs=1)
    assert [row["comm"] for row in whole["devices"][0]["passthrough_by"]] == ["sg_turs", "sg_inq"]
    assert ODD_NAME in {row["comm"] for row in whole["devices"][0]["who"]["processes"]}


def test_a_version_1_capture_of_linux_7_2_lacks_only_fua_writes_and_write_zeroes():
    def writes(path):
        return sorted((io["sector"], io["op"], "F" in io["rwbs"])
                      for io in ios(path) if io["bytes"] and "write" in io["op"])  # fmt: skip

    all_writes = writes(TRACERS / "7.2/ftrace.txt.zst")
    plain = [write for write in all_writes if write[1:] == ("write", False)]
    assert writes(LACKS_WRITES) == plain and len(all_writes) == len(plain) + 4


def test_device_mapper_over_a_partition_is_linked_to_its_disk():
    whole = report(OTHER / "stack.txt.zst")
    assert_counts(whole, OTHER / "stack.json")
    upper, disk = whole["devices"]
    assert upper["phases"]["layer"]["count"] == upper["counts"]["bios"]
    assert [error["count"] for error in disk["errors"]] == [1]


def test_threads_belong_to_their_process_if_the_text_names_it():
    for name, known in (("ftrace-tgid", True), ("perf-pid-ns", True), ("ftrace", False)):
        rows = [io for io in ios(TRACERS / f"7.2/{name}.txt.zst") if io["comm"] == "iolat-gen"]
        assert {io["pid"] != io["tid"] for io in rows} == {known}


@pytest.mark.parametrize("name", ["version-2", "zoned"])
def test_blktraces_version_2(name):
    assert_counts(report(OTHER / name), OTHER / f"{name}.json")


def version_2_records(name):
    data, at = b"".join(unzstd(path) for path in sorted(OTHER.glob(f"{name}.blktrace.*"))), 0
    while at < len(data):
        head = struct.unpack_from("<IIQQIIQIIHH12x", data, at)
        yield head, data[at + 64 : at + 64 + head[-1]]
        at += 64 + head[-1]


def test_version_2_in_a_pipe_in_either_byte_order_and_without_its_start():
    for order in "><":
        packed = (struct.pack(f"{order}IIQQIIQIIHH12x", *head) + data
                  for head, data in version_2_records("version-2"))  # fmt: skip
        data = b"".join(packed)
        assert_counts(report("-", stdin=data), OTHER / "version-2.json")
    whole = report("-", stdin=data[7:], status=3)
    assert whole["input"]["damaged"] == 1 and whole["devices"][0]["counts"]["requests"] == 56


def test_zone_operations_keep_their_letters_through_text():
    assert_counts(report(OTHER / "zoned.txt.zst"), OTHER / "zoned.json")
    lines = iolat("events", OTHER / "zoned").out
    columns = [line.split() for line in lines.splitlines()]
    assert " ".join(x[6] for x in columns if x[5] == "D" and "Z" in x[6]) == "ZFS ZRS ZOS ZCS ZRAS"
    assert {"ZP", "ZU"} <= {x[5] for x in columns}
    assert_counts(report("-", stdin=lines.encode()), OTHER / "zoned.json")
    assert " WZS 8192 + 128 " in iolat("events", OTHER / "version-2").out


@pytest.mark.parametrize("name", ["lost", "overwritten"])
def test_a_real_loss_is_named_and_gives_no_false_latency(name):
    path = OTHER / f"{name}.txt.zst"
    whole, full = report(path, status=3), report(TRACERS / "7.2/ftrace.txt.zst")
    said = sum(map(int, re.findall(rb"LOST (\d+) EVENTS", unzstd(path))))
    assert not whole["exact"] and whole["input"]["lost_events"] == said
    assert whole["input"]["overwritten"] == {"lost": 0, "overwritten": 440 - 192}[name]
    assert 0 < whole["devices"][0]["phases"]["d2c"]["count"] < 60
    assert not any(finding["id"] == "stuck" for finding in whole["findings"])
    reads = (x["devices"][0]["ops"]["read"]["phases"]["d2c"] for x in (whole, full))
    assert next(reads).get("max_ns", 0) < 2 * next(reads)["max_ns"]
    assert "LOST" in iolat("report", path, status=3).out
    assert "lost" in iolat("events", path, status=3).err
