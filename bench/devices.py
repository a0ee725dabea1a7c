# SPDX-License-Identifier: GPL-2.0-or-later
"""The memory that a report of many devices takes: python3 bench/devices.py IOLAT.

The captures are made up, so this needs no devices and gives the same figures on any machine. Each
device has reads and writes by one process, spread over 10 s, with latencies of about 30 us to 3 ms.
"""

import random
import struct
import sys
import tempfile
from pathlib import Path

from files import measure, verdict

# Devices, I/Os on each, and the most megabytes that a report may take, as text or as JSON.
CASES = [(500, 100, 128), (4096, 1, 300)]
DURATION_NS = 10**10

RECORD = struct.Struct("=IIQQIIIIIHH")
MAGIC = 0x65617407
QUEUE, GETRQ, ISSUE, COMPLETE = 1, 4, 7, 8
READ, SYNC_WRITE = 1 << 16, 0b1010 << 16


def write_capture(path: Path, devices: int, ios: int) -> None:
    rng = random.Random(1)
    events = []
    for minor in range(devices):
        for _ in range(ios):
            time = rng.randrange(DURATION_NS)
            sector, kind = 8 * rng.randrange(1 << 24), rng.choice([READ, SYNC_WRITE])
            for action, usual_ns in (QUEUE, 0), (GETRQ, 1000), (ISSUE, 4000), (COMPLETE, 300_000):
                time += int(usual_ns * rng.lognormvariate(0, 1))
                events.append((time, minor, action, kind, sector))
    sequences = [0] * devices
    with path.open("wb") as file:
        for time, minor, action, kind, sector in sorted(events):
            sequences[minor] += 1
            header = MAGIC, sequences[minor], time, sector, 4096, kind | action
            file.write(RECORD.pack(*header, 1000 + minor, 8 << 20 | minor, 0, 0, 0))


def main(iolat: str) -> int:
    results = []
    with tempfile.TemporaryDirectory(prefix="iolat-bench.") as name:
        folder = Path(name)
        for devices, ios, limit in CASES:
            write_capture(folder / "capture", devices, ios)
            text, json = (
                measure(folder, f"{iolat} report {flag} capture")[1] * 2**20 / 1e6
                for flag in ("", "--json")
            )
            what = f"{devices} devices with {ios} I/Os each: {text:.0f} MB, as JSON {json:.0f} MB"
            results.append(verdict(f"{what}; at most {limit}", max(text, json) <= limit))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(str(Path(sys.argv[1]).resolve())))
