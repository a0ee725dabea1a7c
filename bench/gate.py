#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""gate.py IOLAT [FOLDER]: counts the pairs of identical runs that fail `iolat diff --gate`.

Each pair is two runs of the generator on a new loop device. At most 1 of 20 may fail. The
machine should be otherwise idle. The reports are kept in FOLDER, if one is given.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tracers import judge, loop_device

PAIRS = 20
JOBS = ("randread,qd=1", "randread,qd=4", "randwrite,qd=4", "randrw,qd=16")
LOSSY, INCONCLUSIVE = 3, 125


def measure(iolat: str, dev: str, job: str, report: Path) -> None:
    command = [iolat, "--json", "--destroy-data", "--gen", f"{job},size=64m", dev]
    with report.open("w") as out:
        status = subprocess.run(command, stdout=out, stderr=subprocess.DEVNULL).returncode
    if status not in (0, LOSSY):
        sys.exit(f"{' '.join(command)} exited with status {status}")


def main() -> None:
    iolat, failed, inconclusive = sys.argv[1], 0, 0
    with tempfile.TemporaryDirectory() as scratch, loop_device() as dev:
        folder = Path(sys.argv[2] if len(sys.argv) > 2 else scratch)
        # The first write to each page of the image allocates it, and is slower than later ones.
        measure(iolat, dev, "write,bs=1m", folder / "fill.json")
        for pair in range(PAIRS):
            reports = [folder / f"{pair}-{side}.json" for side in ("before", "after")]
            for report in reports:
                measure(iolat, dev, f"{JOBS[pair % len(JOBS)]},time_based,runtime=2", report)
            done = subprocess.run(
                [iolat, "diff", "--gate", "--strict", *reports], capture_output=True, text=True
            )
            inconclusive += done.returncode == INCONCLUSIVE
            if done.returncode not in (0, LOSSY, INCONCLUSIVE):
                failed += 1
                print(done.stdout.partition("\n\n")[0] or done.stderr)
    print(f"{inconclusive} of {PAIRS} comparisons were inconclusive")
    judge([(f"identical pairs that failed the gate, of {PAIRS}", failed, 1)])


if __name__ == "__main__":
    main()
