# SPDX-License-Identifier: GPL-2.0-or-later
"""overhead.py IOLAT [ROUNDS]: what tracing costs for each I/O, beside biolatency.

docs/performance.md gives the method. Needs root. Exits with 1 if a target is missed.
"""

import ctypes
import os
import platform
import random
import re
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tracers import IOS, drive, judge, loop_device, peak_mib, running

EVENTS_PER_IO = 4  # Q, G, D and C
MOST_COST_RATIO = 1.35
MOST_LIGHT_RATIO = 0.6
MOST_IDLE_PERCENT = 0.2
MOST_START_SECONDS = 0.5
MOST_MEMORY_MIB = 64
SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_ENABLE_STATS = 32


class Cost(NamedTuple):
    bpf_ns: float
    process_ns: float
    iops: float


def spent_ns(pid: int) -> tuple[int, int]:
    """By the process's BPF programs, and by its threads."""
    programs = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            fields = dict(re.findall(r"(\w+):\s+(\d+)", path.read_text()))
        except FileNotFoundError:
            continue
        if "run_time_ns" in fields:
            programs[fields["prog_id"]] = int(fields["run_time_ns"])
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(programs.values()), sum(int(t.read_text().split()[0]) for t in threads)


def measure(command: list[str], dev: str) -> Cost:
    if not command:
        return Cost(0, 0, drive(dev))
    with running(command) as pid:
        before = spent_ns(pid)
        iops = drive(dev)
        time.sleep(0.2)
        after = spent_ns(pid)
    return Cost((after[0] - before[0]) / IOS, (after[1] - before[1]) / IOS, iops)


def compare(tracers: dict[str, list[str]], dev: str, rounds: int) -> dict[str, float]:
    """Prints each tracer's cost, and returns the medians."""
    runs: dict[str, list[Cost]] = {name: [] for name in tracers}
    for _ in range(rounds):
        for name in random.sample(list(tracers), len(tracers)):
            runs[name].append(measure(tracers[name], dev))
    print(f"{'':28} {'ns per I/O':>10} {'range':>12} {'BPF':>6} {'process':>8} {'IOPS':>6}")
    medians = {}
    for name, costs in runs.items():
        totals = [cost.bpf_ns + cost.process_ns for cost in costs]
        bpf, process, iops = (statistics.median(column) for column in zip(*costs, strict=True))
        medians[name] = statistics.median(totals)
        spread = f"{min(totals):.0f}..{max(totals):.0f}"
        parts = f"{bpf:6.0f} {process:8.0f} {iops / 1e3:5.0f}k"
        print(f"{name:28} {medians[name]:10.0f} {spread:>12} {parts}")
    return medians


def start_seconds(iolat: str, dev: str) -> float:
    """From starting iolat until its COMMAND runs, which is after tracing is live."""
    began = time.time()
    output = subprocess.check_output([iolat, dev, "--", "date", "+%s.%N"], text=True)
    return float(output.split()[0]) - began


def memory_mib(command: list[str], dev: str, passes: int) -> float:
    with running(command) as pid:
        drive(dev, passes)
        return peak_mib(pid)


def events_per_second(iolat: str, dev: str) -> float:
    """Fills large rings while the reader is stopped, and times how it empties them."""
    with running([iolat, "--block-only", "--buffer=80m", dev]) as pid:
        os.kill(pid, signal.SIGSTOP)
        drive(dev)
        before = spent_ns(pid)[1]
        os.kill(pid, signal.SIGCONT)
        time.sleep(0.4)
        return IOS * EVENTS_PER_IO * 1e9 / (spent_ns(pid)[1] - before)


def idle_percent(command: list[str]) -> float:
    with running(command) as pid:
        time.sleep(1)
        before = spent_ns(pid)[1]
        time.sleep(4)
        return (spent_ns(pid)[1] - before) / 4e9 * 100


def main() -> None:
    os.environ["PATH"] += ":/usr/sbin"
    iolat, rounds = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 9
    # The kernel keeps statistics for as long as this descriptor is open.
    if ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, ctypes.create_string_buffer(8), 4) < 0:
        sys.exit("cannot enable BPF statistics; run as root")
    with loop_device() as dev, loop_device() as other:
        full, light = [iolat, dev], [iolat, "--light", dev]
        tracers = {
            "no tracer": [],
            "biolatency": ["biolatency", "-d", Path(dev).name],
            "iolat": full,
            "iolat --block-only": [iolat, "--block-only", dev],
            "iolat --light": light,
            "iolat, another disk": [iolat, other],
            "iolat --light, another disk": [iolat, "--light", other],
        }
        cost = compare(tracers, dev, rounds)
        ceiling = statistics.median(events_per_second(iolat, dev) for _ in range(3))
        print(f"one reader takes {ceiling / 1e6:.1f} million events in a second of CPU time")
        idle, light_idle = idle_percent(full), idle_percent(light)
        print(f"iolat --light takes {memory_mib(light, dev, 1):.1f} MiB")
        start = statistics.median(start_seconds(iolat, dev) for _ in range(rounds))
        short, long = memory_mib(full, dev, 1), memory_mib(full, dev, 10)
    ratio = {name: value / cost["biolatency"] for name, value in cost.items()}
    judge(
        [
            (
                "cost of --block-only against biolatency",
                ratio["iolat --block-only"],
                MOST_COST_RATIO,
            ),
            ("cost of --light against biolatency", ratio["iolat --light"], MOST_LIGHT_RATIO),
            ("CPU with no I/O, %", idle, MOST_IDLE_PERCENT),
            ("CPU of --light with no I/O, %", light_idle, MOST_IDLE_PERCENT),
            ("start-up, s", start, MOST_START_SECONDS),
            ("memory, MiB", short, MOST_MEMORY_MIB),
            ("memory after 10 times the I/Os, MiB", long, short + 1),
        ]
    )


if __name__ == "__main__":
    main()
