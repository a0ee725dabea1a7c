# SPDX-License-Identifier: GPL-2.0-or-later
"""The first line and the marks of iolat diff, on traces with planted faults and planted noise."""

import json
import random
import re

import pytest
from samples import HERE, RECORDING, iolat, report

SECONDS = 1.6


def write_run(path, seed, service=1e-3, slow=(0, 0, 1), drift=0.0, think=0.0, extra=None):
    """A program that writes one block at a time, for SECONDS.

    `slow` is (from, until, factor), with times as fractions of the run. `drift` changes the speed
    of each eighth of the run. `extra` is (operation, every, seconds): after every so many writes
    the program waits for a flush ("F"), a read ("R") or a discard ("D").
    """
    rng, lines, now, writes = random.Random(seed), [], 0.0, 0
    levels = [rng.lognormvariate(0, drift) for _ in range(8)]

    def add(wait, event):
        nonlocal now
        now += wait
        end = "[0]" if event[0] == "C" else "[db]"
        lines.append(f"8,0 0 {len(lines) + 1} {now:.9f} 7 {event} {end}\n")

    def add_io(op, seconds):
        seconds *= rng.lognormvariate(0, 0.2)
        what = "FWS" if op == "F" else f"{op}S {rng.randrange(1 << 20) * 8} + 8"
        add(think + 2e-6, f"Q {what}")
        add(1e-6, f"G {what}")
        add(2e-6, "D FN" if op == "F" else f"D {what}")
        add(seconds, "C FN 0" if op == "F" else f"C {what}")
        if op == "F":
            add(1e-6, "C WS 0")

    while now < SECONDS:
        factor = slow[2] if slow[0] <= now / SECONDS < slow[1] else 1
        add_io("W", service * factor * levels[int(8 * now / SECONDS)])
        writes += 1
        if extra and writes % extra[1] == 0:
            add_io(extra[0], extra[2])
    path.write_text("".join(lines))
    return path


@pytest.fixture
def runs(tmp_path):
    def write(before, after, seed=0):
        return write_run(tmp_path / "a", seed, **before), write_run(
            tmp_path / "b", seed + 1, **after
        )

    return write


def verdict(paths, *options, status=0):
    return iolat("diff", "--gate", "--json", *options, *paths, status=status).json["verdict"]


@pytest.mark.parametrize(("op", "name"), [("F", "flush"), ("R", "read"), ("D", "discard")])
def test_a_new_operation_that_costs_throughput_is_a_regression(runs, op, name):
    paths = runs({}, {"extra": (op, 1, 2.5e-3)})
    result = verdict(paths, status=4)
    assert (result["op"], result["statistic"]) == (name, "count")
    assert op != "F" or "loads differ" not in result["summary"]
    rates = re.search(r"appeared .*; write went from (\d+) to (\d+) IOPS", result["summary"])
    assert [int(rate) for rate in rates.groups()] == pytest.approx([975, 280], rel=0.05)
    assert verdict(paths[::-1])["outcome"] == "improvement"


def test_new_flushes_are_a_regression_for_a_program_that_mostly_thinks(runs):
    slowly = {"service": 1e-4, "think": 5e-3}
    paths = runs(slowly, slowly | {"think": 2.25e-3, "extra": ("F", 1, 5e-4)})
    result = verdict(paths, status=4)
    assert result["op"] == "flush" and "IOPS" not in result["summary"]


def test_flushes_that_writes_carry_are_named(runs):
    before, after = runs({}, {"service": 4e-3})
    assert "flush" not in verdict((before, after), status=4)["summary"]
    flushing = report(after)
    flushing["devices"][0]["budget"]["all"]["parts_ns"]["flush"] = 3e6
    after.write_text(json.dumps(flushing))
    assert "Cache flushes appeared, and take 7" in verdict((before, after), status=4)["summary"]


def test_a_new_operation_that_costs_little_is_no_regression(runs):
    assert verdict(runs({}, {"extra": ("F", 10, 1e-4)}))["outcome"] == "no-change"


def test_a_collapse_under_the_same_load_is_a_regression(runs):
    """No latency moves, and no operation is new: the same flushes come four times as often."""
    paths = runs({"extra": ("F", 4, 8e-3)}, {"extra": ("F", 1, 8e-3)})
    result = verdict(paths, status=4)
    assert (result["op"], result["statistic"]) == ("write", "iops")
    assert verdict(paths[::-1])["outcome"] == "improvement"


def test_a_different_job_is_not_taken_for_a_new_operation():
    paths = RECORDING, HERE / "recordings/generated.iolat"
    result = verdict(paths, status=4)
    assert result["statistic"] == "mean" and result["summary"].endswith("The loads differ.")


def test_a_lighter_load_is_no_collapse(runs):
    result = verdict(runs({}, {"think": 4e-3}))
    assert result["outcome"] == "no-change" and result["summary"].endswith("The loads differ.")


def test_throttling_before_q_is_a_collapse(runs):
    before, after = runs({}, {"think": 4e-3})
    throttled = report(after)
    throttled["devices"][0]["budget"]["all"]["parts_ns"]["throttled"] = 4e6
    after.write_text(json.dumps(throttled))
    assert "the second run was throttled" in verdict((before, after), status=4)["summary"]


@pytest.mark.parametrize("service", [2e-4, 2e-3])
@pytest.mark.parametrize("slow", [(0.5, 1, 14), (0.5, 1, 3), (0, 0.5, 5), (0.3, 0.7, 4)])
def test_a_run_that_degrades_is_a_regression(runs, service, slow):
    paths = runs({"service": service}, {"service": service, "slow": slow})
    result = verdict(paths, status=4)
    assert (result["statistic"], result["phase"]) == ("stretch", "d2c")
    times = re.search(r"between about (\S+) (\w+) and (\S+) (\w+)", result["summary"]).groups()
    seconds = [float(times[i]) * {"s": 1, "ms": 1e-3, "ns": 1e-9}[times[i + 1]] for i in (0, 2)]
    assert seconds == pytest.approx([SECONDS * slow[0], SECONDS * slow[1]], abs=SECONDS / 7)
    assert verdict(paths[::-1])["outcome"] != "regression"


def test_a_worse_fault_does_not_widen_the_margin(runs):
    def margin(factor):
        result = iolat("diff", "--json", *runs({}, {"slow": (0.5, 1, factor)})).json
        return result["measures"][0]["phases"]["q2c"]["mean_ns"]["margin"]

    assert margin(3) == margin(14) < 1.6


def test_runs_that_degrade_alike_are_no_regression(runs):
    assert verdict(runs({"slow": (0.5, 1, 5)}, {"slow": (0.2, 0.7, 5)}))["outcome"] != "regression"


def test_noise_that_could_hide_a_threefold_rise_is_inconclusive(runs):
    paths = runs({"drift": 0.9}, {"drift": 0.9})
    result = verdict(paths)
    assert result["inconclusive"] and result["outcome"] == "no-change"
    assert iolat("diff", *paths).out.startswith("The comparison is inconclusive")
    verdict(paths, "--strict", status=125)
    assert not verdict(runs({}, {}), "--strict")["inconclusive"]
    far_slower = runs({"drift": 0.5, "service": 2e-4}, {"service": 2e-2})
    assert not verdict(far_slower, "--strict", status=4)["inconclusive"]


def test_strict_needs_the_gate():
    assert "add --gate" in iolat("diff", "--strict", RECORDING, RECORDING, status=2).err


@pytest.mark.parametrize("drift", [0, 0.1, 0.25, 0.5])
def test_19_of_20_identical_pairs_pass_the_gate(runs, drift):
    same = {"drift": drift, "service": 2e-3, "extra": ("F", 8, 4e-3)}
    statuses = [
        iolat("diff", "--gate", *runs(same, same, seed), status=None).status
        for seed in range(0, 40, 2)
    ]
    assert statuses.count(0) >= 19 and set(statuses) <= {0, 4}


def test_targets_are_paired_with_targets():
    """The first run's target has the device number of a member of the second run's mirror."""
    paths = [HERE / f"recordings/{name}.iolat" for name in ("filesystem", "stacked")]
    result = iolat("diff", "--json", *paths).json
    assert {(table["before"], table["after"]) for table in result["measures"]} == {("data", "md0")}
    assert result["verdict"]["summary"].startswith("Regression: write on md0 (data in the first")


@pytest.mark.parametrize(
    "names",
    [("format-1", "generated"), ("generated", "filesystem"), ("filesystem", "format-1")],
    ids="-".join,
)
def test_each_mark_follows_from_the_factor_and_the_margin_beside_it(names):
    units = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
    row = r"(\S+) (\w+) +(\S+) (\w+) +([\d.]+)x +([\d.]+)x *(\w*)$"
    text = iolat("diff", *(HERE / f"recordings/{name}.iolat" for name in names)).out
    rows = [found for found in re.findall(row, text, re.MULTILINE) if found[1] in units]
    assert any(found[-1] for found in rows)
    for before, before_unit, after, after_unit, factor, margin, mark in rows:
        ratio = float(after) * units[after_unit] / (float(before) * units[before_unit])
        assert float(factor) == pytest.approx(ratio, rel=0.02, abs=0.006)
        if abs(max(ratio, 1 / ratio) / float(margin) - 1) > 0.02:
            moved = max(ratio, 1 / ratio) > float(margin)
            assert mark == ("" if not moved else "WORSE" if ratio > 1 else "better")


def test_a_phase_that_more_ios_pass_shows_the_figure_that_is_judged(tmp_path):
    """Each I2D takes as long as before, but ten times as many requests have one."""

    def trace(every):
        lines, now = [], 0.0
        for n in range(400):
            for action in "QGIDC" if n % every == 0 else "QGDC":
                now += {"C": 1e-4, "D": 2e-4 if n % every == 0 else 1e-6}.get(action, 1e-6)
                end = 0 if action == "C" else "db"
                lines.append(f"8,0 0 {len(lines) + 1} {now:.9f} 7 {action} R {n * 80} + 8 [{end}]")
        return "\n".join(lines) + "\n"

    (tmp_path / "a").write_text(trace(10))
    text = iolat("diff", tmp_path / "a", "-", stdin=trace(1).encode()).out
    assert re.search(r"I2D +mean +20.0 us +200 us +10.00x +\S+x  WORSE", text)


def mounted(*mounts):
    whole = report(RECORDING)
    keys = ("device", "type", "options")
    whole["devices"][0]["mounts"] = [dict(zip(keys, m.split(), strict=True)) for m in mounts]
    return json.dumps(whole)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (["a ext4 rw,noatime,nobarrier"], ["b ext4 noatime,rw"], [("b", "nobarrier", "(unset)")]),
        (["a ext4 rw,commit=5"], ["a ext4 rw,commit=50"], [("a", "commit=5", "commit=50")]),
        (["a ext4 rw,data=ordered"], ["a xfs rw,inode64"], [("a", "ext4", "xfs")]),
        (["a xfs rw", "b xfs ro"], ["b xfs ro", "a xfs rw,sync"], [("a", "(unset)", "sync")]),
        (["a ext4 rw,noatime"], ["a ext4 noatime,rw"], []),
        (None, ["a ext4 rw"], []),
    ],
)
def test_changed_mount_options_are_named(tmp_path, before, after, expected):
    (tmp_path / "a").write_text(mounted(*before) if before else json.dumps(report(RECORDING)))
    result = iolat("diff", "--json", tmp_path / "a", "-", stdin=mounted(*after).encode()).json
    assert [(s["where"], s["before"], s["after"]) for s in result["settings"]] == expected
    assert ("Changed: " in result["verdict"]["summary"]) == bool(expected)
