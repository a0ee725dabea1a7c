# SPDX-License-Identifier: GPL-2.0-or-later
"""Waits and their chains, from recordings of faults above the block layer."""

import pytest
from browser import Chart, opened
from machine import ROOT
from samples import HERE, iolat, ios, report

# SQLite commits to ext4, and bulk writes and syncs 60 MiB, on a disk that writes 30 MB/s.
HUNT = HERE / "recordings/fsync-hunt.iolat"


@pytest.mark.parametrize(
    ("name", "cause", "culprit", "victim", "setting"),
    [
        # The kernel writes back what bulk has dirtied, while db commits.
        ("journal-stall", "noisy-neighbour", "bulk", "db", None),
        # PostgreSQL's checkpointer fills the queue, in which like writes then take longer.
        ("checkpoint", "noisy-neighbour", "postgres", "postgres", None),
        ("dirty-throttled", "dirty-throttled", None, "bulk", "vm.dirty_bytes"),
        # Both cgroups are held, and batch has a tenth of db's weight.
        ("iocost", "throttled", None, "batch", "io.cost.model"),
    ],
)
def test_the_first_finding_is_the_planted_cause(name, cause, culprit, victim, setting):
    first = report(HERE / f"recordings/mixed/{name}.iolat")["findings"][0]
    assert first["id"] == cause
    assert [(first[side] or {}).get("comm") for side in ("culprit", "victim")] == [culprit, victim]
    assert (first["setting"] or {}).get("name") == setting


def test_a_database_that_only_waits_for_its_commits_is_healthy():
    whole = report(HERE / "recordings/mixed/healthy-sqlite.iolat")
    assert whole["findings"] == []
    assert whole["verdict"].startswith("Healthy: db's fdatasync waits")


def test_the_chain_agrees_with_the_list_of_ios():
    call = next(call for call in report(HUNT)["slowest_calls"] if call["comm"] == "db")
    of_bulk = ios(HUNT, "--comm=bulk")
    commit = max(ios(HUNT, "--comm=jbd2/loop2-8"), key=lambda io: io["q2c_ns"])
    assert call["behind"]["bytes"] == sum(io["bytes"] for io in of_bulk) == 60 << 20
    assert call["behind"]["path"] == "/srv/big"
    assert call["chain"][0]["comm"] == "jbd2/loop2-8"
    assert call["causes"]["journal"] == pytest.approx(commit["q2c_ns"], rel=0.02)


def test_filters_narrow_the_waits():
    def waited(*options):
        rows = report(HUNT, *options)["waits"]
        return sum(row["ns"] for row in rows if row["comm"] == "db")

    assert {row["comm"] for row in report(HUNT, "--comm=db")["waits"]} == {"db"}
    assert waited("--comm=db") == waited()
    assert waited("--until=2s") + waited("--since=2s") == pytest.approx(waited(), rel=0.001)
    assert waited("--since=1.5s", "--until=2.5s") == pytest.approx(1e9, rel=0.001)
    assert [row["count"] for row in report(HUNT, "--comm=db", "--slower-than=1s")["waits"]] == [1]


@pytest.mark.parametrize("page", ["README.md", "docs/waits.md"])
def test_the_manual_quotes_this_report(page):
    opening = iolat("report", HUNT).out.split("\n\nloop2")[0]
    assert opening in (ROOT / page).read_text()


def test_the_page_draws_each_call_with_its_chain(tmp_path):
    iolat("report", "--html", tmp_path / "page.html", HUNT)
    calls = report(HUNT)["slowest_calls"]
    with opened(tmp_path / "page.html") as page:
        assert len(Chart(page, "calls").marks("rect[data-tip]")) == sum(
            len(c["causes"]) for c in calls
        )
        tips = [mark["data-tip"] for mark in Chart(page, "chain").marks("rect[data-tip]")]
        assert [tip.split()[0] for tip in tips][-2:] == ["jbd2/loop2-8", "60"]
        assert "/srv/big" in tips[-1]
        page.get_by_role("button", name="1", exact=True).first.click()
        assert (
            Chart(page, "chain").marks("rect[data-tip]")[0]["data-tip"].startswith("fsync by bulk")
        )
