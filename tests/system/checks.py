# SPDX-License-Identifier: GPL-2.0-or-later
"""Running a trace, and holding its report against the kernel's own counters."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from devices import wait_for
from machine import EXIT_LOSSY
from witness import GROUPS, Skipped

MS = 1_000_000


def fio(dev, options, engine="libaio"):
    return f"fio --name=j --filename={dev} --direct=1 --ioengine={engine} --thread {options}"


def need_fio_3_33(m, reason):
    """For the few comparisons in which later releases differ from the one that iolat follows."""
    if (version := m.sh("fio --version")) != "fio-3.33":
        pytest.skip(f"{version} {reason}")


def gen(dev, *specs, output="/dev/null"):
    """The generator as a load like any other. In a guest it starts a second sooner than fio."""
    jobs = " ".join(f"--gen {spec}" for spec in specs)
    return f"iolat --no-trace --destroy-data --json {jobs} {dev} >{output}"


@dataclass
class Trace:
    report: dict
    rises: dict  # of stat, by device name, read by the test and not by iolat
    text: str  # standard error, which has the COMMAND's output
    skipped: Skipped  # by the kernel meanwhile, on the report's disks, as the witness has it
    skipped_on: dict[str, Skipped]  # the same by device name; a partition has its disk's

    def __getitem__(self, dev):
        return next(d for d in self.report["devices"] if d["name"] == Path(dev).name)

    def findings(self, dev):
        """Their ids, the likeliest cause first."""
        return [f["id"] for f in self.report["findings"] if f["device"] == Path(dev).name]

    def near(self, value, expected):
        """For a count of I/Os: equal, but for those whose events the kernel skipped."""
        self.skipped.near(value, expected)

    def assert_sound(self):
        """Nothing is amiss, beyond what the kernel's skips explain."""
        loss = self.report["loss"]
        if not self.report["exact"]:
            keys = ("dropped_events", "missed_programs", "incomplete_ios")
            self.skipped.assert_explains(*(loss[key] for key in keys))
        for device in self.report["devices"]:
            self.near(device["counts"]["began_before"], 0)
            self.near(device["counts"]["unfinished"], 0)
            for phase in device["phases"].values():
                assert_ordered(phase)

    def assert_agreement(self, dev, *expected):
        """iolat's own comparison with stat, which a skip on this disk may turn into another."""
        excused = ("loss", "different", "edges") if self.skipped_on[Path(dev).name] else ()
        assert self[dev]["iostat"]["agreement"] in (*expected, *excused), self.skipped

    def assert_equals_stat(self, dev):
        """iolat has counted all that stat has, less exactly the completions that were skipped."""
        name = Path(dev).name
        device, rise, skipped = self[dev], self.rises[name], self.skipped_on[name]
        counts, ops = device["counts"], device["ops"]
        # Merges are counted as they happen, so a skipped completion takes none away.
        merges = sum(rise[f"{group}_merges"] for group in GROUPS)
        assert abs(counts["merges"] - merges) <= skipped.misses, (counts, rise)
        assert sum(rise[f"{group}_ios"] for group in GROUPS) > 0

        def assert_counted(ours, *keys, unit=1, slack=skipped.misses):
            whole = sum(rise[key] for key in keys) * unit
            seen = whole - sum(skipped.stat[key] for key in keys) * unit
            # The witness cannot tell in which partition of a disk a completion was skipped.
            most = whole if is_partition(name) else seen
            assert seen - slack <= ours <= most + slack, (keys, ours, whole, skipped)

        assert_counted(counts["requests"], *(f"{group}_ios" for group in GROUPS))
        assert_counted(counts["flushes"], "flush_ios")
        assert_counted(ops["read"]["requests"], "read_ios")
        assert_counted(ops["discard"]["requests"], "discard_ios")
        # stat counts a request's sectors at each step of its completion, and iolat at the last.
        in_steps = skipped.steps or (skipped and (rise["flush_ios"] or counts["requeues"]))
        doubtful = skipped.ios if in_steps else skipped.misses
        slack = doubtful * device["request_sizes"].get("max_bytes", 1 << 20)
        for group in GROUPS:
            assert_counted(ops[group]["bytes"], f"{group}_sectors", unit=512, slack=slack)
        self.assert_agreement(dev, "equal")
        if skipped.requests and not skipped.misses and not is_partition(name):
            assert not self.report["exact"], skipped


def is_partition(name):
    return disk_of(name) != name


def disk_of(name):
    return re.sub(r"(?<=\d)p\d+$", "", name)


def assert_ordered(stat):
    if not stat["count"]:
        assert stat == {"count": 0}
        return
    figures = [stat[f"{key}_ns"] for key in ("min", "p50", "p90", "p99", "p999", "max")]
    assert figures == sorted(figures)
    assert stat["min_ns"] <= stat["mean_ns"] <= stat["max_ns"]
    assert sum(bucket["count"] for bucket in stat["buckets"]) == stat["count"]


def start_iolat(m, arguments, prefix=""):
    """Returns its pid once it traces. It writes to the files `out` and `err`."""
    pid = m.sh(f"{prefix} iolat {arguments} >out 2>err & echo $!")
    m.later(f"kill {pid} 2>/dev/null || true")
    wait_for(m, f"ls -l /proc/{pid}/fd | grep -q signalfd && sleep 0.1")
    return pid


def stop_iolat(m, pid, signal="INT"):
    """With no signal, it only waits for iolat to end."""
    if signal:
        m.run(f"kill -{signal} {pid}")
    wait_for(m, f"test ! -e /proc/{pid}/fd/1")
    out = (m.dir / "out").read_text()
    m.audit(out + (m.dir / "err").read_text())
    return out


def run_iolat(m, arguments, watch=(), status=0, timeout=60, prefix="") -> Trace:
    """`watch` names the devices whose stat the test reads before and after."""
    before, start = m.stats(watch), m.witness.first()
    result = m.run(f"{prefix} iolat --json {arguments}", status=status, timeout=timeout)
    rises = {
        name: {key: value - before[name][key] for key, value in after.items()}
        for name, after in m.stats(watch).items()
    }
    report = result.json
    disks = {d["name"]: disk_of(d["name"]) for d in report.get("devices", [])}
    end = m.witness.last()
    skipped_on = {name: end.since(start, [disk]) for name, disk in disks.items()}
    skipped = end.since(start, set(disks.values()))
    if result.status == EXIT_LOSSY and not m.lossy:
        # That status is for the loss of more than one I/O in 1,000.
        assert skipped.ios * 1000 > min(d["counts"]["requests"] for d in report["devices"]), skipped
    return Trace(report, rises, result.err, skipped, skipped_on)


def run_beside(m, pid, dev, arguments) -> Trace:
    """Runs iolat beside the load of process `pid`, and then ends that load, since the witness is
    exact only for a disk at rest."""
    stop = f"kill {pid} 2>/dev/null || true; while [ -e /proc/{pid}/fd/1 ]; do sleep 0.05; done"
    try:
        done = run_iolat(m, arguments)
    finally:
        m.run(stop)
    m.stat(dev)
    skipped = m.skipped(dev)
    return replace(done, skipped=skipped, skipped_on={Path(dev).name: skipped})


def trace(m, targets, script, watch=None, options="") -> Trace:
    """Traces the targets around a script, and checks that the trace is sound."""
    script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + script
    arguments = f"{options} {targets} -- bash -e -c {shlex.quote(script)}"
    done = run_iolat(m, arguments, targets.split() if watch is None else watch, status=None)
    assert "iolat: bash" not in done.text, done.text
    done.assert_sound()
    return done
