# SPDX-License-Identifier: GPL-2.0-or-later
"""What the kernel hid from BPF programs, known without asking iolat. See docs/architecture.md."""

import json
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / "build/witness"
STAT_FIELDS = (
    "read_ios read_merges read_sectors read_ms write_ios write_merges write_sectors write_ms "
    "in_flight busy_ms queue_ms discard_ios discard_merges discard_sectors discard_ms "
    "flush_ios flush_ms"
)
GROUPS = ("read", "write", "discard")
IOS = [f"{group}_ios" for group in (*GROUPS, "flush")]
MERGES = [f"{group}_merges" for group in GROUPS]
SECTORS = [f"{group}_sectors" for group in GROUPS]
MAX_MERGES = 512  # in one request, on the tests' devices


@dataclass
class Skipped:
    """What was skipped on some disks during some time. It is false if nothing was."""

    # By the fields of stat: what stat counted, and the witness's program did not see.
    stat: Counter = field(default_factory=Counter)
    # Completions of only a part of a request, or of only the data of a write that needs a flush.
    steps: int = 0
    # The kernel's own count of skipped programs. It does not tell the device or the event.
    misses: int = 0
    # The most merged bios that one request can have held.
    most_merges: int = 0

    @property
    def requests(self):
        return sum(self.stat[f"{group}_ios"] for group in GROUPS)

    @property
    def bios(self):
        return self.requests + sum(self.stat[key] for key in MERGES)

    @property
    def uncertain(self):
        """The most bios that the misses can have cost. They may as well have cost none."""
        return self.misses * (1 + self.most_merges)

    @property
    def ios(self):
        """The most I/Os that a tracer can have lost."""
        return self.bios + self.stat["flush_ios"] + self.steps + self.uncertain

    def __bool__(self):
        return self.ios > 0

    def near(self, value, expected):
        """Equal; or, if something was skipped, no further apart than the I/Os that it can cost."""
        assert abs(value - expected) <= self.ios, f"{value} is not {expected}; {self}"

    def assert_explains(self, dropped, missed, incomplete):
        """Holds the figures of a trace that iolat calls not exact against the witness."""
        assert self and not dropped and missed <= self.misses and incomplete <= self.ios, (
            f"iolat says that its trace is not exact: {dropped} events dropped, {missed} programs "
            f"skipped, {incomplete} I/Os incomplete. The witness has {self}. "
            "A test that causes such a loss on purpose is marked `lossy`."
        )


@dataclass
class Reading:
    misses: int
    seen: dict[str, Counter]  # by the witness's program
    stat: dict[str, Counter]

    def restart(self, name, now: "Reading"):
        """Leaves out what happened on this disk until `now`."""
        self.seen[name] = now.seen.get(name, Counter())
        self.stat[name] = now.stat.get(name, Counter())

    def since(self, first: "Reading", names) -> Skipped:
        """Exact for a disk that was at rest at both readings, and otherwise an upper bound."""
        skipped = Skipped(misses=self.misses - first.misses)
        for name in names:
            seen, stat = rise(first.seen, self.seen, name), rise(first.stat, self.stat, name)
            merges = min(MAX_MERGES, sum(stat[key] for key in MERGES))
            skipped.most_merges = max(skipped.most_merges, merges)
            if name not in self.seen:
                continue  # a partition, a disk without requests, or any disk in a guest
            if seen["open"] > 0 and not any(stat[key] > 0 for key in IOS):
                # It keeps no stat, or has been removed; or else its I/O hangs.
                hanging = self.stat.get(name, Counter())["in_flight"]
                skipped.steps += max(0, seen["open"] - hanging)
                continue
            gap = Counter({key: stat[key] - seen[key] for key in IOS + MERGES + SECTORS})
            lacks_requests = any(gap[key] > 0 for key in IOS)
            if any(gap[key] > 0 for key in SECTORS):
                skipped.steps += max(seen["open_in_sequence"], int(not lacks_requests))
            if lacks_requests:
                skipped.stat += gap
        return skipped


def rise(before, after, name):
    counts = Counter(after.get(name))
    counts.subtract(before.get(name))
    return counts


def parse_reading(line, diskstats) -> Reading:
    answer = json.loads(line)
    seen = {name: Counter(counts) for name, counts in answer["disks"].items()}
    stat = {
        row[2]: Counter(dict(zip(STAT_FIELDS.split(), map(int, row[3:]), strict=False)))
        for row in map(str.split, diskstats.splitlines())
    }
    return Reading(answer["misses"], seen, stat)


class Witness:
    """`ask` returns /proc/diskstats, a line from tests/witness/witness.c, and /proc/diskstats
    again. Of the two, a reading takes the one with which a busy disk seems to have more skips."""

    def __init__(self, ask):
        self._ask = ask

    def first(self) -> Reading:
        before, line, _ = self._ask()
        return parse_reading(line, before)

    def last(self) -> Reading:
        _, line, after = self._ask()
        return parse_reading(line, after)


def build():
    subprocess.run(["make", "--silent", "-C", ROOT, "witness"], check=True)


@contextmanager
def on_host():
    build()
    command, pipe = [BUILT / "witness", BUILT / "witness.bpf.o"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def ask():
            before = Path("/proc/diskstats").read_text()
            print(file=process.stdin, flush=True)
            return before, process.stdout.readline(), Path("/proc/diskstats").read_text()

        yield Witness(ask)


def in_guest(run):
    """The guest starts the witness as it boots. There it loads no program, so that only the
    kernel's own count excuses a loss."""
    build()
    script = b"""
        IFS= read -r -d '' stat </proc/diskstats
        echo >/run/witness.in; read -r line </run/witness.out; printf '%s\\n%s' "$line" "$stat" """

    def ask():
        line, _, stat = run(script, 60)[1].decode().partition("\n")
        return stat, line, stat

    return Witness(ask)
