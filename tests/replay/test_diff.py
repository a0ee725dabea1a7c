# SPDX-License-Identifier: GPL-2.0-or-later
"""iolat diff, on traces whose latencies are planted."""

import gzip
import json
import random

import pytest
from samples import RECORDING, iolat, report, unpack


def write_run(
    path, seed, i2d=5e-6, d2c=100e-6, tail=0.0, drift=0.0, ios=4000, error=0, stall=0.0, since=0
):
    """One read at a time. Each latency has noise, and `drift` moves each eighth of the run."""
    rng, lines, now = random.Random(seed), [], 0.0
    levels = [rng.lognormvariate(0, drift) for _ in range(8)]
    for n in range(ios):
        device = d2c * levels[8 * n // ios] * rng.lognormvariate(0, 0.2)
        device += tail if n % 50 == 0 and n >= since else 0
        device += stall if n == ios // 2 else 0
        sector = rng.randrange(1 << 20) * 8
        for action, wait in zip("QGIDC", (2e-6, 1e-6, 1e-6, i2d, device), strict=True):
            now += wait
            end = error if action == "C" else "fio"
            lines.append(f"8,0 0 {len(lines) + 1} {now:.9f} 7 {action} R {sector} + 8 [{end}]\n")
    path.write_text("".join(lines))
    return path


@pytest.fixture
def diff(tmp_path):
    def run(before, after, *options, status=0):
        paths = write_run(tmp_path / "a", 1, **before), write_run(tmp_path / "b", 2, **after)
        return iolat("diff", "--gate", "--json", *options, *paths, status=status).json

    return run


@pytest.mark.parametrize(
    ("change", "phase", "statistics"),
    [
        ({"i2d": 100e-6}, "i2d", {"mean", "p50"}),
        ({"d2c": 200e-6}, "d2c", {"mean", "p50"}),
        ({"tail": 2e-3}, "d2c", {"p99"}),
    ],
)
def test_the_phase_and_the_percentile_that_moved_are_named(diff, change, phase, statistics):
    result = diff({}, change, status=4)
    assert result["verdict"]["phase"] == phase and result["verdict"]["statistic"] in statistics
    assert result["load"] == []
    moved = {
        p for p, row in result["measures"][0]["phases"].items() if row["mean_ns"]["moved"] != "same"
    }
    assert moved == {"q2c", phase}
    assert diff(change, {})["verdict"]["outcome"] == "improvement"


def test_a_tail_that_begins_halfway_does_not_widen_its_margin(diff):
    steady = {"ios": 8000}
    late = diff(steady, steady | {"tail": 1.5e-3, "since": 3000}, status=4)
    assert late["verdict"]["statistic"] == "p99"


def test_a_tail_leaves_the_median_alone(diff):
    q2c = diff({}, {"tail": 2e-3}, status=4)["measures"][0]["phases"]["q2c"]
    assert [q2c[f"{p}_ns"]["moved"] for p in ("p50", "p99", "p999")] == ["same", "worse", None]


def test_a_change_is_judged_against_the_variation_within_the_runs(diff):
    diff({}, {"d2c": 135e-6}, status=4)
    diff({}, {"d2c": 135e-6}, "--tolerance=50")
    assert diff({"drift": 0.4}, {"drift": 0.4, "d2c": 135e-6})["verdict"]["outcome"] == "no-change"


def test_runs_of_the_same_noisy_thing_pass_the_gate(tmp_path):
    runs = [write_run(tmp_path / str(seed), seed, drift=0.3, ios=1200) for seed in range(40)]
    pairs = zip(runs[::2], runs[1::2], strict=True)
    assert [iolat("diff", "--gate", a, b, status=None).status for a, b in pairs] == [0] * 20


def test_one_stall_does_not_hide_in_its_own_variation(diff, tmp_path):
    assert diff({}, {"stall": 0.6}, status=4)["verdict"]["statistic"] == "max"
    assert report(tmp_path / "b")["verdict"].startswith("No finding, but a stall")
    diff({"stall": 0.2}, {"stall": 0.6})


def test_a_load_that_moved_to_another_disk_is_not_compared(tmp_path):
    whole = report(write_run(tmp_path / "a", 1))
    idle = report("--since=0", "--until=1ns", tmp_path / "a")["devices"][0]
    for name, other in (("sda", "sdb"), ("sdb", "sda")):
        devices = [whole["devices"][0] | {"name": name}, idle | {"name": other}]
        (tmp_path / name).write_text(json.dumps(whole | {"devices": devices}))
    result = iolat("diff", "--json", tmp_path / "sda", tmp_path / "sdb").json
    assert result["verdict"]["outcome"] == "incomparable" and len(result["load"]) == 2


def test_new_errors_are_a_regression_even_if_they_are_fast(diff):
    assert diff({}, {"d2c": 10e-6, "error": -5}, status=4)["verdict"]["statistic"] == "errors"


def test_the_gate_does_not_pass_what_it_cannot_compare(diff):
    assert diff({}, {"ios": 20}, status=1)["verdict"]["outcome"] == "incomparable"


def test_the_text_and_the_status_without_a_gate(tmp_path):
    before, after = write_run(tmp_path / "a", 1), write_run(tmp_path / "b", 2, i2d=300e-6)
    text = iolat("diff", before, after).out
    assert text.startswith("Regression: read on ") and "I2D moved most" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: (
            json.dumps(json.loads(text), indent=2).replace("\n", "\r\n").encode("utf-8-sig")
        ),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
    ids=["plain", "bom-crlf", "utf-16", "gzip"],
)
def test_a_json_report_stands_for_its_run(save):
    saved = save(iolat("report", "--json", RECORDING).out)
    result = iolat("diff", "--json", "--gate", "-", RECORDING, stdin=saved).json
    assert result["measures"] == iolat("diff", "--json", RECORDING, RECORDING).json["measures"]
    assert result["measures"] and (result["settings"], result["load"]) == ([], [])


def test_settings_and_the_kernel_are_named_and_stay_text():
    whole = report(RECORDING)
    whole["kernel"] = "9.9\x1b[2J"
    whole["devices"][0]["settings"]["nr_requests"] = 7
    text = iolat("diff", RECORDING, "-", stdin=json.dumps(whole).encode()).out
    assert "-> 9.9\\x1b[2J" in text and "-> 7\n" in text and "\x1b" not in text


def test_blktrace_sets_are_read(tmp_path):
    result = iolat("diff", "--json", unpack("baseline", tmp_path), unpack("bfq", tmp_path)).json
    assert {"read share", "write share"} <= {item["name"] for item in result["load"]}


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b'{"schema": 1, "devices": [', "not one JSON report"),
        (b'{"schema": 2, "devices": []}', "a later iolat"),
        (b'{"fio version": "3"}', "fio's layout"),
        (b"{}\n{}\n", "tail -n 1"),
        (b"{}", "not the report of a run"),
        (b'{"a":' + b"[" * 5000, "depth"),
        (b"", "empty"),
    ],
)
def test_bad_input_names_the_cause(content, phrase):
    result = iolat("diff", RECORDING, "-", stdin=content, status=1)
    assert phrase in result.err and not result.out


@pytest.mark.parametrize(
    "path",
    [
        "duration_ns",
        "loss.serious",
        "devices[0].series",
        "devices[0].ops.read.iops",
        "devices[0].ops.write.phases.q2c.p99_ns",
        "jobs[0].write.lat.count",
    ],
)
def test_a_missing_or_mistyped_member_is_named(path):
    whole = parent = report(RECORDING)
    *steps, key = path.replace("[0]", ".0").split(".")
    for step in steps:
        parent = parent[0 if step == "0" else step]
    parent[key] = "text"
    result = iolat("diff", RECORDING, "-", stdin=json.dumps(whole).encode(), status=1)
    assert f"{path} is not " in result.err and not result.out
    del parent[key]
    result = iolat("diff", RECORDING, "-", stdin=json.dumps(whole).encode(), status=1)
    assert f"{path} is missing" in result.err and not result.out


def test_bad_usage():
    for arguments in ([RECORDING], ["-", "-"], ["--tolerance=x", RECORDING, RECORDING]):
        assert iolat("diff", *arguments, status=2).err.count("\n") == 1
