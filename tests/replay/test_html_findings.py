# SPDX-License-Identifier: GPL-2.0-or-later
"""How the page shows findings and owners, held against the list of I/Os."""

from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest
from browser import Chart, opened, press_every_button
from samples import HERE, iolat, ios, report, unpack

MIXED = HERE / "recordings/mixed"


def end_ns(io):
    return io["time_ns"] + io["q2c_ns"]


def caption(page, name):
    return Chart(page, name).figure.locator("svg[role=img]").get_attribute("aria-label")


def stretch(page, name):
    chart = Chart(page, name)
    (mark,), time = chart.marks("rect.stretch"), chart.reader("x")
    return time(mark["x"]), time(float(mark["x"]) + float(mark["width"]))


def drawn_ios(page):
    """For each line of IOPS by owner, the (middle, I/Os) of its steps."""
    chart, lines = Chart(page, "owner-iops"), {}
    x, y = chart.reader("x"), chart.reader("y")
    for mark in chart.marks("polyline"):
        points = [point.split(",") for point in mark["points"].split()]
        lines[mark["data-series"]] = [
            ((x(a[0]) + x(b[0])) / 2, (x(b[0]) - x(a[0])) * y(a[1]) / 1e9)
            for a, b in zip(points[::2], points[1::2], strict=True)
        ]
    return lines


def total(steps):
    return sum(count for _, count in steps)


def blkparse_text(every):
    """Each I/O is (seconds, RWBS, pid, name, seconds queued, seconds in the device)."""
    events = []
    for n, (start, rwbs, pid, name, queued, served) in enumerate(every):
        after = {"Q": 0, "G": 1e-7, "I": 2e-7, "D": 3e-7 + queued, "C": queued + served}
        for action, delay in after.items():
            owner = 0 if action == "C" else name
            events.append((start + delay, f"{pid} {action} {rwbs} {n * 64} + 8 [{owner}]"))
    lines = (f"8,0 0 {n + 1} {time:.9f} {what}\n" for n, (time, what) in enumerate(sorted(events)))
    return "".join(lines).encode()


def test_a_neighbour_is_marked_and_drawn_beside_its_victim(tmp_path):
    page_file, recording = tmp_path / "page.html", MIXED / "neighbour.iolat"
    iolat("report", "--html", page_file, recording)
    every = ios(recording)
    backup = [io for io in every if io["comm"] == "backup"]
    began, ended = min(io["time_ns"] for io in backup), max(map(end_ns, backup))
    with opened(page_file) as page:
        assert caption(page, "heat") == "D2C, read"
        assert (
            Chart(page, "heat").figure.locator("text.bracket").text_content() == "noisy-neighbour"
        )
        for name in ("heat", "owner-iops", "iops", "depth"):
            assert stretch(page, name) == pytest.approx((began, ended), abs=0.25e9)
        lines = drawn_ios(page)
    assert total(lines["culprit: backup (476)"]) == pytest.approx(len(backup), rel=0.02)
    assert total(s for s in lines["culprit: backup (476)"] if s[0] < began - 0.2e9) < 1
    for low, high in ((0, began), (began + 0.5e9, ended - 0.5e9)):
        counted = sum(io["comm"] == "db" and low < end_ns(io) < high for io in every)
        drawn = total(step for step in lines["victim: db (477)"] if low < step[0] < high)
        assert drawn == pytest.approx(counted, rel=0.15)


@pytest.mark.parametrize("since_s", [0, 4])
def test_the_mark_of_a_slowdown_covers_the_slow_cells(tmp_path, since_s):
    page_file, recording = tmp_path / "page.html", MIXED / "degrades.iolat"
    iolat("report", "--html", page_file, *[f"--since={since_s}s"][:since_s], recording)
    with opened(page_file) as page:
        assert caption(page, "heat") == "D2C, read"
        chart = Chart(page, "heat")
        time, latency = chart.reader("x"), chart.reader("y", logarithmic=True)
        fast = [cell for cell in chart.marks("rect[fill][data-tip]") if latency(cell["y"]) < 2e6]
        last_fast = max(time(cell["x"]) for cell in fast)
        assert stretch(page, "heat")[0] == pytest.approx(last_fast, abs=0.2e9)
    listed = max(end_ns(io) for io in ios(recording) if io["d2c_ns"] < 2e6)
    assert last_fast == pytest.approx(listed, abs=0.2e9)


def test_a_slow_member_opens_beside_its_peers_and_has_no_mark(tmp_path):
    page_file, recording = tmp_path / "page.html", MIXED / "slow-raid5-member.iolat"
    iolat("report", "--html", page_file, recording)
    with opened(page_file) as page:
        assert "Latency over time, on bad" in page.inner_text("main")
        assert caption(page, "heat") == "D2C, read"
        assert page.locator(".stretch, .bracket").count() == 0
        chart = Chart(page, "peers")
        latency, drawn = chart.reader("y"), {}
        for name in (mark["data-series"] for mark in chart.marks("polyline")):
            heights = sorted(latency(y) for _, y in chart.line(name))
            drawn[name] = heights[len(heights) // 2]
        slow = drawn.pop("bad")
        assert len(drawn) >= 2 and slow > 3 * max(drawn.values())
        page.get_by_role("button", name="md0", exact=True).click()
        assert "Latency over time, on md0" in page.inner_text("main")
        page.click(".finding button")
        assert "Latency over time, on bad" in page.inner_text("main")
        press_every_button(page)


def test_few_ios_are_counted_exactly_and_small_owners_are_others(tmp_path):
    page_file = tmp_path / "page.html"
    names = [f"<b>{n}" for n in range(8) for _ in range(10 + 4 * n)]
    every = [(n / 100, "R", 100 + int(x[3:]), x, 0, 1e-4) for n, x in enumerate(names)]
    iolat("report", "--html", page_file, stdin=blkparse_text(every))
    expected = Counter(x if int(x[3:]) >= 3 else "others" for x in names)
    with opened(page_file) as page:
        assert "estimated" not in caption(page, "owner-iops")
        drawn = {label.split()[0]: total(steps) for label, steps in drawn_ios(page).items()}
        assert drawn == pytest.approx(expected, abs=0.5)
        assert page.locator("figure b").count() == 0
        assert not Chart(page, "budget").marks('[data-series^="synchronous"]')


def test_many_ios_are_estimated_even_for_a_quiet_owner(tmp_path):
    page_file = tmp_path / "page.html"
    busy = [(n / 20_000, "R", 100, "busy", 0, 2e-5) for n in range(20_000)]
    quiet = [(n / 100 + 2.5e-5, "R", 101, "quiet", 0, 2e-5) for n in range(100)]
    iolat("report", "--html", page_file, stdin=blkparse_text(busy + quiet))
    with opened(page_file) as page:
        assert "estimated" in caption(page, "owner-iops")
        drawn = {label: total(steps) for label, steps in drawn_ios(page).items()}
    assert drawn["busy (100)"] == pytest.approx(len(busy), rel=0.05)
    assert drawn["quiet (101)"] == pytest.approx(len(quiet), rel=0.2)


def test_synchronous_io_has_its_own_budget_and_heat_map(tmp_path):
    """A few reads wait 8 ms in the queue, and many background writes do not wait."""
    page_file = tmp_path / "page.html"
    reads = [(n / 100, "R", 100, "db", 8e-3, 2e-3) for n in range(200)]
    writes = [(n / 1000 + 5e-5, "W", 101, "log", 0, 1e-4) for n in range(2000)]
    whole = report("--html", page_file, stdin=blkparse_text(reads + writes))
    assert whole["findings"][0]["id"] in ("queue-wait", "scheduler-serializes")
    with opened(page_file) as page:
        assert caption(page, "heat") == "I2D, read"
        chart = Chart(page, "budget")
        share = chart.reader("x")
        for label, expected in (("synchronous I/O", 0.8), ("all I/O", 1.6 / 2.2)):
            (bar,) = chart.marks(f'[data-series="{label}/queued"]')
            drawn = share(float(bar["x"]) + float(bar["width"])) - share(bar["x"])
            assert drawn == pytest.approx(expected, abs=0.005)


def test_the_wall_clock_is_in_the_browsers_time_zone(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kolkata")
    page_file = tmp_path / "page.html"
    whole = report("--html", page_file, unpack("flush", tmp_path))
    india = timezone(timedelta(hours=5, minutes=30))
    started = datetime.fromtimestamp(whole["started_unix_ms"] / 1000, india)
    with opened(page_file) as page:
        assert f"from {started:%F %T} GMT+05:30" in page.inner_text("main")
        first_slice = Chart(page, "iops").marks(".target")[0]["data-tip"]
        assert f"({started.time().isoformat('milliseconds')} to " in first_slice
