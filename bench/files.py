# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading and recording, beside blkparse and btt: python3 bench/files.py IOLAT, as root.

The capture is real I/O on a loop device in memory, at its top rate. iolat records it, and the
export is cut into one file for each CPU, so this also runs where the kernel refuses blktrace.
"""

import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

IOS = 1_000_000
ROUNDS = 3
HEADER_BYTES = 48
CPU_AND_LENGTH = struct.Struct("=40xI2xH")


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def loop_device(folder: Path) -> Iterator[str]:
    image = folder / "image"
    with image.open("wb") as file:
        file.truncate(256 << 20)
    device = output("losetup", "--find", "--show", image).strip()
    try:
        yield device
    finally:
        output("losetup", "--detach", device)


def record(iolat: str, device: str, path: Path, ios: int) -> Any:
    spec = f"randread,bs=4k,qd=32,numjobs=2,io_size={ios // 2 * 4}k"
    return json.loads(output(iolat, "--json", "-w", path, "--gen", spec, device))


def split_by_cpu(iolat: str, recording: Path, base: Path) -> int:
    """Writes BASE.blktrace.N, and returns their size."""
    data = subprocess.check_output([iolat, "export", "--to", "blktrace", recording])
    with ExitStack() as stack:
        cpus = range(os.cpu_count() or 1)
        files = [stack.enter_context(open(f"{base}.blktrace.{cpu}", "wb")) for cpu in cpus]
        at = 0
        while at < len(data):
            cpu, length = CPU_AND_LENGTH.unpack_from(data, at)
            at += files[cpu].write(data[at : at + HEADER_BYTES + length])
    return len(data)


def measure(folder: Path, script: str) -> tuple[float, float]:
    """Seconds, and the peak memory in MiB."""
    start = time.perf_counter()
    timed = ["time", "--format=%M", "--output=peak", "sh", "-ec", script]
    subprocess.run(timed, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, int((folder / "peak").read_text()) / 1024


def verdict(what: str, met: bool) -> bool:
    print(f"{'met   ' if met else 'MISSED'} {what}")
    return met


def main(iolat: str) -> int:
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="iolat-bench.") as name:
        folder = Path(name)
        with loop_device(folder) as device:
            record(iolat, device, folder / "small.iolat", IOS // 10)
            live = record(iolat, device, folder / "large.iolat", IOS)
        split_by_cpu(iolat, folder / "small.iolat", folder / "small")
        capture_size = split_by_cpu(iolat, folder / "large.iolat", folder / "large")
        size = (folder / "large.iolat").stat().st_size

        scripts = {
            "blkparse -O -d, then btt": "blkparse -i large -O -d dump; btt -i dump",
            "iolat report": f"{iolat} report large",
            "iolat report --btt": f"{iolat} report --btt large",
            "iolat report, the recording": f"{iolat} report large.iolat",
            "iolat report, a tenth": f"{iolat} report small",
        }
        rounds = [{k: measure(folder, v) for k, v in scripts.items()} for _ in range(ROUNDS)]
        counted = json.loads(output(iolat, "report", "--json", folder / "large"))

    seconds = {key: statistics.median(each[key][0] for each in rounds) for key in scripts}
    memory = {key: max(each[key][1] for each in rounds) for key in scripts}
    print(f"{IOS} I/Os, medians of {ROUNDS} rounds")
    for key in scripts:
        print(f"  {key:30} {seconds[key]:7.3f} s {memory[key]:7.1f} MiB")

    speed = seconds["blkparse -O -d, then btt"] / seconds["iolat report"]
    growth = seconds["iolat report"] / seconds["iolat report, a tenth"]
    swelling = memory["iolat report"] / memory["iolat report, a tenth"]
    requests = [report["devices"][0]["counts"]["requests"] for report in (live, counted)]
    results = [
        verdict(f"{speed:.1f} times as fast as blkparse and btt; at least 15", speed >= 15),
        verdict(
            f"ten times the input: {growth:.1f} times as long, in {swelling:.2f} times the memory",
            growth <= 12 and swelling <= 1.1,
        ),
        verdict(
            f"the recording is 1/{capture_size / size:.1f} of blktrace's size, at "
            f"{size / IOS:.1f} bytes an I/O; at most 1/5",
            capture_size >= 5 * size,
        ),
        verdict(
            f"recording {live['jobs'][0]['read']['iops']:.0f} IOPS lost "
            f"{live['loss']['dropped_events']} events, and left "
            f"{live['loss']['incomplete_ios']} I/Os incomplete",
            live["exact"] and requests[0] == requests[1] >= IOS,
        ),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(str(Path(sys.argv[1]).resolve())))
