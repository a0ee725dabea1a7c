# SPDX-License-Identifier: GPL-2.0-or-later
"""The generator beside fio, untraced, on a loop device in memory: IOPS and user CPU per I/O,
and then how it scales to many threads.

usage: generator.py IOLAT [ROUNDS [engines|threads]]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

CASES = (("psync", 1), ("libaio", 32), ("io_uring", 32))
SECONDS = 4
LEAST_IOPS, MOST_CPU = 1.0, 0.7  # as shares of fio's

THREADS, TRACED_THREADS = (64, 256, 1024), 256
THREADS_SECONDS = 1
THREADS_LEAST_IOPS = 0.9  # as a share of fio's
MOST_OVERRUN = 1.25  # the time from the first I/O to the last, as a share of the runtime
SAMPLE_S = 0.005


@dataclass
class Run:
    ios: int
    iops: float
    user_s: float


@contextmanager
def scratch_device() -> Iterator[str]:
    with tempfile.NamedTemporaryFile(dir="/dev/shm", prefix="iolat-bench.") as image:
        image.write(os.urandom(64 << 20))
        image.flush()
        attach = ["losetup", "--find", "--show", image.name]
        device = subprocess.check_output(attach, text=True).strip()
        try:
            yield device
        finally:
            subprocess.run(["losetup", "-d", device], check=True)


def measure(command: list[str]) -> Run:
    """iolat is charged its whole process. fio is charged its job alone, since the variation in its
    start-up is as large as a slow job's user time."""
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    job = json.loads(output)["jobs"][0]
    is_fio = command[0] == "fio"
    user_s = job["usr_cpu"] / 100 * job["job_runtime"] / 1000 if is_fio else usage.ru_utime
    return Run(job["read"]["total_ios"], job["read"]["iops"], user_s)


def commands(iolat: str, device: str, options: str) -> dict[str, list[str]]:
    """Both are given the very same options."""
    options = f"--name=bench --rw=randread --bs=4k --direct=1 {options}"
    return {
        "fio": ["fio", "--output-format=json", f"--filename={device}", *options.split()],
        "iolat": [iolat, "--no-trace", "--output-format=fio-json", "--gen", options, device],
    }


def compare(iolat: str, device: str, engine: str, depth: int, rounds: int) -> bool:
    options = f"--ioengine={engine} --iodepth={depth}"
    timed = commands(iolat, device, f"{options} --time_based --runtime={SECONDS}")
    runs: dict[str, list[Run]] = {tool: [] for tool in timed}
    for number in range(rounds):
        for tool in sorted(timed, reverse=number % 2 == 1):
            runs[tool].append(measure(timed[tool]))

    iops = {tool: [run.iops for run in runs[tool]] for tool in runs}
    # The kernel samples user time at its clock ticks, a few dozen times a round, so all are pooled.
    user_ns = {
        tool: sum(run.user_s for run in each) * 1e9 / sum(run.ios for run in each)
        for tool, each in runs.items()
    }
    speeds = [ours / theirs for ours, theirs in zip(iops["iolat"], iops["fio"], strict=True)]
    speed, cost = median(speeds), user_ns["iolat"] / user_ns["fio"]
    missed = ["IOPS"] * (speed < LEAST_IOPS) + ["CPU"] * (cost > MOST_CPU)
    print(
        f"{engine:9} {depth:5} {median(iops['fio']):9.0f} {median(iops['iolat']):9.0f}"
        f" {speed:6.2f} ({min(speeds):.2f}-{max(speeds):.2f})"
        f" {user_ns['fio']:8.0f} {user_ns['iolat']:8.0f} {cost:6.2f}"
        f"  {'MISSED: ' + ', '.join(missed) if missed else 'met'}",
        flush=True,
    )
    return not missed


def compare_engines(iolat: str, device: str, rounds: int) -> bool:
    print(f"4 KiB direct random reads; {rounds} alternating rounds of {SECONDS} s.")
    print(f"Targets: at least {LEAST_IOPS} of fio's IOPS, on at most {MOST_CPU} of its user CPU.")
    print(f"{'':15} {'IOPS':^38} {'user ns per I/O':^24}")
    print("engine    depth       fio     iolat  ratio (range)          fio    iolat  ratio")
    results = [compare(iolat, device, *case, rounds) for case in CASES]
    return all(results)


@dataclass
class Observed:
    iops: float
    seconds: float  # from the first I/O to the last


def observe(command: list[str], device: str) -> Observed:
    """Takes the figures from the device's stat. fio divides by the longest time of any one thread,
    which overstates its IOPS severalfold when a thousand threads start at different times."""
    stat = Path("/sys/class/block", Path(device).name, "stat")

    def sample() -> tuple[float, int]:
        return time.monotonic(), int(stat.read_text().split()[0])

    samples = [sample()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        # As their equal, this process would wait seconds for a CPU behind the threads.
        nice = os.getpriority(os.PRIO_PROCESS, 0)
        os.setpriority(os.PRIO_PROCESS, 0, -20)
        while process.poll() is None:
            time.sleep(SAMPLE_S)
            samples.append(sample())
        os.setpriority(os.PRIO_PROCESS, 0, nice)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    before, after = samples[0][1], samples[-1][1]
    began = max(at for at, reads in samples if reads == before)
    ended = min(at for at, reads in samples if reads == after)
    return Observed((after - before) / (ended - began), ended - began)


def many_threads(threads: int) -> str:
    return f"--thread --numjobs={threads} --time_based --runtime={THREADS_SECONDS}"


def compare_threads(iolat: str, device: str, threads: int, rounds: int) -> bool:
    timed = commands(iolat, device, f"{many_threads(threads)} --group_reporting")
    runs: dict[str, list[Observed]] = {tool: [] for tool in timed}
    for number in range(rounds):
        for tool in sorted(timed, reverse=number % 2 == 1):
            runs[tool].append(observe(timed[tool], device))

    iops = {tool: [run.iops for run in runs[tool]] for tool in runs}
    seconds = {tool: median(run.seconds for run in runs[tool]) for tool in runs}
    speeds = [ours / theirs for ours, theirs in zip(iops["iolat"], iops["fio"], strict=True)]
    missed = ["IOPS"] * (median(speeds) < THREADS_LEAST_IOPS)
    missed += ["time"] * (seconds["iolat"] > MOST_OVERRUN * THREADS_SECONDS)
    print(
        f"{threads:7} {median(iops['fio']):9.0f} {median(iops['iolat']):9.0f}"
        f" {median(speeds):6.2f} ({min(speeds):.2f}-{max(speeds):.2f})"
        f" {seconds['fio']:8.2f} {seconds['iolat']:8.2f}"
        f"  {'MISSED: ' + ', '.join(missed) if missed else 'met'}",
        flush=True,
    )
    return not missed


def trace_threads(iolat: str, device: str, rounds: int) -> bool:
    job = f"--name=bench --rw=randread --bs=4k --direct=1 {many_threads(TRACED_THREADS)}"
    dropped = pauses = 0
    for _ in range(rounds):
        done = subprocess.run([iolat, "--json", "--gen", job, device], capture_output=True)
        if done.returncode not in (0, 3):  # 3 is a trace with losses
            sys.exit(done.stderr.decode())
        report = json.loads(done.stdout)
        dropped += report["loss"]["dropped_events"]
        pauses += report["jobs"][0]["pauses"]["count"]
    print(
        f"Traced, with {TRACED_THREADS} threads: {dropped} events dropped and {pauses} pauses in"
        f" {rounds} rounds. The target is no drop: {'MISSED' if dropped else 'met'}"
    )
    return not dropped


def compare_scaling(iolat: str, device: str, rounds: int) -> bool:
    print(f"The same reads with psync; {rounds} alternating rounds of {THREADS_SECONDS} s.")
    print(
        f"Targets: at least {THREADS_LEAST_IOPS} of fio's IOPS,"
        f" in at most {MOST_OVERRUN} times the runtime."
    )
    print(f"{'':7} {'IOPS':^38} {'seconds':^17}")
    print("threads       fio     iolat  ratio (range)          fio    iolat")
    results = [compare_threads(iolat, device, threads, rounds) for threads in THREADS]
    return all([*results, trace_threads(iolat, device, rounds)])


def main() -> int:
    parts = {"engines": compare_engines, "threads": compare_scaling}
    chosen = sys.argv[3:] or list(parts)
    if len(sys.argv) < 2 or not set(chosen) <= set(parts):
        sys.exit(__doc__)
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 9
    with scratch_device() as device:
        results = [parts[name](sys.argv[1], device, rounds) for name in chosen]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
