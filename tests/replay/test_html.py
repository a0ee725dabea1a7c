# SPDX-License-Identifier: GPL-2.0-or-later
"""What the page draws, held against the JSON report."""

import pytest
from browser import Chart, opened
from samples import report, unpack


@pytest.fixture(scope="module")
def bfq(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    whole = report("--html", folder / "page.html", unpack("bfq", folder))
    with opened(folder / "page.html") as page:
        yield page, whole, whole["devices"][0]


def test_the_budget_matches_the_json(bfq):
    page, whole, _ = bfq
    assert page.inner_text("h1") == whole["verdict"]
    assert whole["findings"][0]["evidence"] in page.inner_text(".finding")
    chart = Chart(page, "budget")
    share = chart.reader("x")
    for label, key in (("all I/O", "all"), ("slowest 1%", "slowest")):
        budget = whole["budget"][key]
        for part in ("queued", "device"):
            (bar,) = chart.marks(f'[data-series="{label}/{part}"]')
            drawn = share(float(bar["x"]) + float(bar["width"])) - share(bar["x"])
            assert drawn == pytest.approx(budget["parts_ns"][part] / budget["mean_ns"], abs=0.002)


def test_the_percentiles_match_the_json(bfq):
    page, _, disk = bfq
    chart = Chart(page, "percentiles")
    latency = chart.reader("y", logarithmic=True)
    for phase in ("d2c", "i2c", "q2c"):
        stat = disk["ops"]["write"]["phases"][phase]
        drawn = [latency(dot["cy"]) for dot in chart.marks(f"circle[data-series={phase.upper()}]")]
        assert drawn[:2] == pytest.approx([stat["p50_ns"], stat["p90_ns"]], rel=0.005)


def test_the_time_charts_add_up_to_the_json(bfq):
    page, whole, disk = bfq

    def area(name, label):
        chart = Chart(page, name)
        x, y, points = chart.reader("x"), chart.reader("y"), chart.line(label)
        steps = zip(points[::2], points[1::2], strict=True)
        return sum((x(b[0]) - x(a[0])) * y(a[1]) for a, b in steps)

    writes = disk["ops"]["write"]
    assert area("iops", "write") / 1e9 == pytest.approx(writes["requests"], rel=0.005)
    depth = area("depth", "in flight") / whole["duration_ns"]
    assert depth == pytest.approx(disk["in_flight"]["mean"], rel=0.005)
    page.get_by_role("button", name="Q2C").click()
    heat = Chart(page, "heat")
    cells, latency = heat.marks("rect[data-tip]"), heat.reader("y", logarithmic=True)
    assert sum(int(c["data-tip"].split()[-1]) for c in cells) == writes["phases"]["q2c"]["count"]
    highest = max(latency(cell["y"]) for cell in cells)
    assert 1 <= highest / writes["phases"]["q2c"]["max_ns"] <= 1.26


def test_the_waterfall_matches_the_json_and_hovering_gives_values(bfq):
    page, _, disk = bfq
    chart = Chart(page, "slowest")
    end = max(float(bar["x"]) + float(bar["width"]) for bar in chart.marks("rect[data-tip]"))
    assert chart.reader("x")(end) == pytest.approx(disk["slowest"][0]["q2c_ns"], rel=0.005)
    page.locator('[data-series="all I/O/queued"]').hover()
    assert "queued: " in page.inner_text("#tip")


def test_a_dark_page_is_dark(bfq):
    page, colours = bfq[0], []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert colours == ["rgb(20, 23, 27)", "rgb(255, 255, 255)"]
