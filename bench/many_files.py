# SPDX-License-Identifier: GPL-2.0-or-later
"""many_files.py IOLAT [FILES]: the table by file and iolat's memory, with a million small files.

docs/performance.md gives the method. Exits with 1 if a target is missed.
"""

import json
import sys
from pathlib import Path

from counting import ext4_in_memory, guest_on_6_12
from tracers import judge

MIB = 1 << 20
HEAVY_MIB = 4
BATCH = 10_000
SECONDS = 3600
DEVICE = "/dev/nullb0"
# Each batch is written back and then deleted, so that a small disk holds them. A heavy file is
# written after each tenth of the batches, and iolat's peak memory is noted then.
SCRIPT = f"""
set -e
{ext4_in_memory("/mnt/many", size=512)}
cd /mnt/many && sync -f .
cat >/tmp/load <<'END'
for ((batch = 1; batch <= $1; batch++)); do
	mkdir $batch
	head -c {BATCH}00 /dev/zero | split -a 4 -b 100 - $batch/
	sync -f .
	rm -r $batch
	((batch % ($1 / 10) == 0)) || continue
	head -c {HEAVY_MIB * MIB} /dev/zero >heavy$batch
	awk '/VmHWM/ {{ print $2 }}' /proc/$PPID/status >>$share/memory
done
sync -f .
END
share=$share $iolat --json -o $share/report {DEVICE} -- bash /tmp/load $batches
"""


def main() -> None:
    iolat, files = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1_000_000
    with guest_on_6_12("6.12") as guest:
        share = guest.share
        names = f"share={share} iolat={iolat} batches={files // BATCH}\n"
        status, _, errors = guest.run((names + SCRIPT).encode(), SECONDS)
        if status:
            sys.exit(f"status {status}: {errors.decode(errors='replace')}")
        report = json.loads(Path(share, "report").read_text())
        peaks_mib = [int(kib) / 1024 for kib in Path(share, "memory").read_text().split()]
    (device,) = report["devices"]
    rows = device["who"]["files"]
    heavy = [row["bytes"] for row in rows if "/heavy" in (row["path"] or "")]
    in_rows = sum(row["bytes"] for row in rows)
    on_device = sum(op["bytes"] for op in device["ops"].values())
    print(f"{files} files, {on_device / MIB:.0f} MiB, {len(rows)} rows, exact: {report['exact']}")
    print("peak memory after each tenth, MiB:", *(f"{mib:.1f}" for mib in peaks_mib))
    judge(
        [
            ("heavy files without all their bytes", 10 - heavy.count(HEAVY_MIB * MIB), 0),
            ("bytes by which the table is off", abs(in_rows - on_device), 0),
            ("memory, against that at half time", peaks_mib[-1] / peaks_mib[4], 1.05),
        ]
    )


if __name__ == "__main__":
    main()
