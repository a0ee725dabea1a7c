# SPDX-License-Identifier: GPL-2.0-or-later
"""replay.py IOLAT [ROUNDS]: how well `iolat replay` and `fio --read_iolog` keep a trace's times.

Three loads are recorded on a loop device: 10,000 IOPS, bursts, and pgbench. Both programs replay
each on another, and both are measured alike: a second iolat records the target, and each Q there is
matched with the original's by its direction, sector and size. The machine should be otherwise idle.
"""

import glob
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tracers import judge, loop_device

SECONDS = 4
MOST_LENGTH_PERCENT, MOST_LATE_US = 1.0, 200.0
LOSSY = 3


@dataclass(frozen=True)
class Bio:
    writes: bool
    sector: int
    sectors: int


@dataclass
class Fidelity:
    matched_percent: float
    length_percent: float
    p50_us: float
    p99_us: float


def shell(script: str, folder: Path) -> str:
    done = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, LOSSY):
        sys.exit(f"{script}\n{done.stderr}")
    return done.stdout


def record(iolat: str, dev: str, script: str, name: str, folder: Path) -> None:
    tracer = f"{iolat} --block-only --overwrite -o /dev/null -w {name} {dev}"
    shell(f"{tracer} -- bash -ec {shlex.quote(script)}", folder)


def fio_load(options: str) -> Callable[[str, str, Path], None]:
    def run(iolat: str, dev: str, folder: Path) -> None:
        common = f"--filename={dev} --direct=1 --ioengine=libaio --time_based --runtime={SECONDS}"
        record(iolat, dev, f"fio --name=load {common} {options}", "original.iolat", folder)

    return run


def pgbench_load(iolat: str, dev: str, folder: Path) -> None:
    run = f"runuser -u postgres -- {max(glob.glob('/usr/lib/postgresql/*/bin'))}"
    mount = folder / "mount"
    mount.mkdir()
    shell(f"mkfs.ext4 -qF {dev}; mount -o noinit_itable {dev} {mount}", folder)
    control = f"{run}/pg_ctl -s -D {mount}/data"
    try:
        shutil.chown(mount, "postgres")
        shell(f"{run}/initdb --no-sync --locale=C {mount}/data", mount)
        shell(f"{control} -o \"-k {mount} -c listen_addresses=''\" -l {mount}/log start", mount)
        try:
            shell(f"{run}/pgbench -h {mount} -i -q -s 4; sync -f {mount}", mount)
            load = f"{run}/pgbench -h {mount} -n -c 4 -R 1000 -T {SECONDS}"
            record(iolat, dev, load, "original.iolat", folder)
        finally:
            shell(f"{control} -m immediate stop", mount)
    finally:
        shell(f"umount {mount}", folder)


LOADS = {
    "10,000 IOPS": fio_load("--rw=randread --iodepth=4 --rate_iops=10000"),
    "bursts": fio_load("--rw=randrw --iodepth=16 --thinktime=20ms --thinktime_blocks=64"),
    "pgbench": pgbench_load,
}


def queued(iolat: str, name: str, folder: Path) -> list[tuple[float, Bio]]:
    """The reads and writes, with their times in seconds."""
    lines = shell(f"{iolat} events -a queue -f '%a %T.%9t %d %S %n\\n' {name}", folder)
    rows = (words for words in map(str.split, lines.splitlines()) if words[:1] == ["Q"])
    return [
        (float(time), Bio("W" in rwbs, int(sector), int(sectors)))
        for _, time, rwbs, sector, sectors in rows
        if sectors != "0" and "D" not in rwbs
    ]


def compare(original: list[tuple[float, Bio]], replay: list[tuple[float, Bio]]) -> Fidelity:
    """The two clocks are aligned so that the most punctual I/O of the first 100 is on time."""
    times: defaultdict[Bio, deque[float]] = defaultdict(deque)
    for time, bio in replay:
        times[bio].append(time)
    pairs = [(time, times[bio].popleft()) for time, bio in original if times[bio]]
    zero = min(again - time for time, again in pairs[:100])
    errors = sorted(abs(again - time - zero) * 1e6 for time, again in pairs)
    length = max(again for _, again in pairs) - min(again for _, again in pairs)
    return Fidelity(
        100 * len(pairs) / len(original),
        100 * abs(length / (pairs[-1][0] - pairs[0][0]) - 1),
        errors[len(errors) // 2],
        errors[len(errors) * 99 // 100],
    )


def measure(iolat: str, script: str, target: str, folder: Path, rounds: int) -> Fidelity:
    """The median of each figure."""
    original, runs = queued(iolat, "original.iolat", folder), []
    for _ in range(rounds):
        record(iolat, target, script, "replay.iolat", folder)
        runs.append(vars(compare(original, queued(iolat, "replay.iolat", folder))))
    return Fidelity(**{key: median(run[key] for run in runs) for key in runs[0]})


def main() -> None:
    iolat, rounds = str(Path(sys.argv[1]).resolve()), int(sys.argv[2]) if sys.argv[2:] else 3
    results = []
    print(f"{'':26} {'I/Os found':>10} {'length off':>11} {'p50 error':>12} {'p99 error':>12}")
    for name, load in LOADS.items():
        with (
            tempfile.TemporaryDirectory() as scratch,
            loop_device() as dev,
            loop_device() as target,
        ):
            folder = Path(scratch)
            folder.chmod(0o755)
            load(iolat, dev, folder)
            shell(f"{iolat} export --to blktrace -o original.bin original.iolat", folder)
            ours = f"{iolat} replay --no-trace --destroy-data --json original.iolat {target}"
            fios = f"fio --name=replay --read_iolog=original.bin --replay_redirect={target}"
            scripts = {
                "iolat": f"{ours} >own.json",
                "fio": f"{fios} --direct=1 --ioengine=libaio --iodepth=32",
            }
            # The first write to each page of the image allocates it, and is slower than later ones.
            shell(f"{ours} --speed max", folder)
            for program, script in scripts.items():
                run = measure(iolat, script, target, folder, rounds)
                print(
                    f"{name:19} {program:6} {run.matched_percent:9.1f}% {run.length_percent:10.2f}%"
                    f" {run.p50_us:9.0f} us {run.p99_us:9.0f} us"
                )
                if program == "iolat":
                    results.append(
                        (f"{name}: length off, %", run.length_percent, MOST_LENGTH_PERCENT)
                    )
                if program == "iolat" and name == "10,000 IOPS":
                    results.append((f"{name}: p99 error, us", run.p99_us, MOST_LATE_US))
            own = json.loads((folder / "own.json").read_text())["jobs"][0]["replay"]["lateness"]
            p50_us, p99_us = own["p50_ns"] / 1e3, own["p99_ns"] / 1e3
            print(f"{'':19} {'iolat, by its own report':29} {p50_us:9.0f} us {p99_us:9.0f} us")
    judge(results)


if __name__ == "__main__":
    main()
