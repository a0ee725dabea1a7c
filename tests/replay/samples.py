# SPDX-License-Identifier: GPL-2.0-or-later
"""The kept captures, and running iolat and the real tools on files. Nothing here needs root."""

import json
import os
import struct
import subprocess
from pathlib import Path

import pytest
from machine import IOLAT, ROOT, STAT_FIELDS, Result

HERE = Path(__file__).resolve().parent
SHARED = Path(os.environ.get("IOLAT_SHARED", ROOT.parent / "shared"))
CAPTURES = ("baseline", "merges", "splits", "bfq", "flush", "requeue")
RECORDING = HERE / "recordings/format-1.iolat"
HEADER = "IIQQIIIIIHH"
HEADER_BYTES = 48
TIME, ACTION, DEVICE, CPU = 2, 5, 7, 8


def run(*command, status=0, stdin=b"", cwd=None) -> Result:
    done = subprocess.run(command, input=stdin, capture_output=True, cwd=cwd, timeout=60)
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert status in (None, result.status), (command, result.err, result.out[:2000])
    return result


def iolat(*arguments, **options) -> Result:
    return run(IOLAT, *arguments, **options)


def report(*arguments, **options):
    return iolat("report", "--json", *arguments, **options).json


def ios(*arguments, **options):
    return [json.loads(x) for x in iolat("ios", "--json", *arguments, **options).out.splitlines()]


def figures(whole):
    """What must not depend on the form of the input."""
    devices = [{k: v for k, v in d.items() if k != "name"} for d in whole["devices"]]
    return whole["exact"], whole["duration_ns"], devices


def unzstd(path) -> bytes:
    return subprocess.check_output(["zstd", "-dc", path])


def unpack(name, folder) -> Path:
    """Writes the capture's per-CPU files, and returns their base name."""
    if name == "public-nvme":
        source = SHARED / "captures/public-nvme/sample.blktrace.0"
        if not source.exists():
            pytest.skip("../shared is absent")
        # It holds several CPUs, and blkparse wants each in its own file.
        every = records(source.read_bytes())
        for cpu in range(max(head[CPU] for head, _ in every) + 1):
            own = [record for record in every if record[0][CPU] == cpu]
            (folder / f"{name}.blktrace.{cpu}").write_bytes(join(own))
    for member in HERE.glob(f"captures/{name}/*.blktrace.*.zst"):
        (folder / member.stem).write_bytes(unzstd(member))
    return folder / name


def text(name) -> str:
    """As blkparse printed it."""
    return unzstd(HERE / f"captures/{name}/blkparse.txt.zst").decode()


def event_lines(output) -> list[str]:
    return [line for line in output.splitlines() if line[:4].strip().endswith(",")]


def rise(name):
    before, after = (HERE / f"captures/{name}/stat.txt").read_text().splitlines()
    pairs = zip(STAT_FIELDS.split(), before.split(), after.split(), strict=True)
    return {field: int(new) - int(old) for field, old, new in pairs}


def blkparse(base, *options) -> str:
    return run("blkparse", "-i", base.name, *options, cwd=base.parent).out


def need_faithful_blkparse():
    version = run("blkparse", "-V").out.split()[-1]
    if version >= "1.3":
        pytest.skip(
            f"blkparse {version} alters the C of a split bio, and garbles its lines with -t"
        )


def dump(base) -> Path:
    blkparse(base, "-O", "-d", "dump.bin")
    return base.parent / "dump.bin"


def records(data) -> list[tuple[list[int], bytes]]:
    found, at = [], 0
    while at < len(data):
        head = list(struct.unpack_from("<" + HEADER, data, at))
        found.append((head, data[at + HEADER_BYTES : at + HEADER_BYTES + head[-1]]))
        at += HEADER_BYTES + head[-1]
    return found


def join(some, order="<") -> bytes:
    return b"".join(struct.pack(order + HEADER, *head) + data for head, data in some)


def story(*events, device="8,0") -> bytes:
    """Lines such as "Q W 0 + 8", a microsecond apart, as blkparse would print them."""
    lines = []
    for number, event in enumerate(events, 1):
        own, _, event = event.rpartition(": ")
        ending = (
            "" if event[-1] == "]" or "<-" in event else " [0]" if event[0] in "CR" else " [app]"
        )
        lines.append(f"{own or device} 0 {number} {number / 1e6:.9f} 7 {event}{ending}\n")
    return "".join(lines).encode()
