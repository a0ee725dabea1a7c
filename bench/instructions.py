# SPDX-License-Identifier: GPL-2.0-or-later
"""instructions.py IOLAT [WORD...]: the instructions that tracing adds to one I/O, beside its peers.

With WORDs, only the rows whose names contain one are counted. docs/performance.md gives the method.
Exits with 1 if a target is missed.
"""

import sys
from pathlib import Path

from counting import counter
from tracers import judge

IOS = 50_000
DEVICE = "/dev/nullb0"
MAKE_DEVICE = (
    "modprobe null_blk irqmode=0 queue_mode=2 gb=4 nr_devices=2 && "
    "echo none >/sys/block/nullb0/queue/scheduler"
)
# The eighth field is the IOPS of reads.
LOAD = (
    f"fio --name=load --filename={DEVICE} --rw=randread --bs=4k --direct=1 --ioengine=libaio "
    "--thread --iodepth=32 --iodepth_batch=32 --iodepth_batch_complete_min=32 --norandommap "
    f"--gtod_reduce=1 --io_size={IOS * 4096} --output-format=terse | "
    "awk -F';' '{ print 1e9 / $8 }'"
)
IN_PATH = ", in the I/O's path"
IDLE = ", in 1 ms with no I/O"
MOST_INSTRUCTIONS = {
    "iolat --block-only": 2700,
    "iolat --block-only -w": 4200,
    "iolat --light": 1000,
}
MOST_DEFAULT_RATIO = 1.1


def main() -> None:
    iolat, words = Path(sys.argv[1]).resolve(), sys.argv[2:] or [""]
    tracers = {
        "biolatency": "biolatency -d nullb0",
        "blktrace": f"blktrace -d {DEVICE} -D $tmp",
        "iolat": f"{iolat} {DEVICE}",
        "iolat --block-only": f"{iolat} --block-only {DEVICE}",
        f"iolat --block-only{IN_PATH}": f"{iolat} --block-only --buffer 16m {DEVICE}",
        "iolat --block-only, on another disk": f"{iolat} --block-only /dev/nullb1",
        "iolat --block-only -w": f"{iolat} --block-only -w $tmp/recording {DEVICE}",
        "iolat --light": f"{iolat} --light {DEVICE}",
        f"iolat{IDLE}": f"{iolat} {DEVICE}",
        f"iolat --light{IDLE}": f"{iolat} --light {DEVICE}",
    }
    counts = {}
    with counter() as guest:
        guest.sh(MAKE_DEVICE)
        print(f"{'instructions of an I/O with no tracer':44} {guest.bare(LOAD):6.0f}")
        for name, tracer in tracers.items():
            if not any(word in name for word in words):
                continue
            if name.endswith(IDLE):
                counts[name] = guest.idle(tracer) / 1000
            else:
                counts[name] = guest.added(tracer, LOAD, stopped=name.endswith(IN_PATH))
            print(f"{name:44} {counts[name]:+6.0f}", flush=True)
    results: list[tuple[str, float, float]] = [
        (name, counts[name], most) for name, most in MOST_INSTRUCTIONS.items() if name in counts
    ]
    if {"iolat", "iolat --block-only"} <= counts.keys():
        ratio = counts["iolat"] / counts["iolat --block-only"]
        results.append(("the default against --block-only", ratio, MOST_DEFAULT_RATIO))
    judge(results)


if __name__ == "__main__":
    main()
