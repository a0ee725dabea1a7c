# SPDX-License-Identifier: GPL-2.0-or-later
"""waits.py IOLAT: the instructions that files, dirtiers and waits add to `iolat --block-only`.

docs/performance.md gives the method. Exits with 1 if a target is missed.
"""

import sys
from pathlib import Path

from counting import counter, ext4_in_memory
from tracers import judge

DEVICE = "/dev/nullb0"
FILE = "/mnt/waits/file"
# The reader must sleep for each read, so the disk answers from a timer.
MAKE_FILE = f"""
{ext4_in_memory("/mnt/waits", size=64, irqmode=2, completion_nsec=100_000)}
echo none >/sys/block/nullb0/queue/scheduler
dd if=/dev/zero of={FILE} bs=1M count=16 conv=fsync status=none
"""
# With this many readers the CPU is never idle. The eighth field is the IOPS of reads.
READ = (
    f"fio --name=load --filename={FILE} --rw=randread --bs=4k --direct=1 --ioengine=psync "
    "--thread --numjobs=24 --group_reporting --norandommap --invalidate=0 --gtod_reduce=1 "
    "--time_based --ramp_time=100ms --runtime=1s --output-format=terse | "
    "awk -F';' '{ print 1e9 / $8 }'"
)
PIPE = "perf bench sched pipe -l 30000 | awk '/usecs.op/ { print $1 * 1000 }'"
MOST_READ_INSTRUCTIONS = 1500
MOST_PIPE_RATIO = 1.05


def main() -> None:
    iolat = Path(sys.argv[1]).resolve()
    counts = {}
    with counter() as guest:
        guest.sh(f"set -e\n{MAKE_FILE}")
        for name, load in (("a 4 KiB direct read of a file", READ), ("sched pipe", PIPE)):
            bare = guest.bare(load)
            print(f"{name:34} {bare:6.0f} instructions with no tracer", flush=True)
            for option in ("--block-only", ""):
                counts[load, option] = guest.beside(f"{iolat} {option} {DEVICE}", load)
                print(f"  {'iolat ' + option:32} {counts[load, option] - bare:+6.0f}", flush=True)
    added = counts[READ, ""] - counts[READ, "--block-only"]
    ratio = counts[PIPE, ""] / counts[PIPE, "--block-only"]
    judge(
        [
            ("instructions added to a read", added, MOST_READ_INSTRUCTIONS),
            ("sched pipe against --block-only", ratio, MOST_PIPE_RATIO),
        ]
    )


if __name__ == "__main__":
    main()
