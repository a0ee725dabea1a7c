# SPDX-License-Identifier: GPL-2.0-or-later
"""What runs beside production: intervals, the report so far, metrics and the flight recorder."""

import json
import re
import socket
import time
import urllib.request

import pytest
from checks import MS, gen, start_iolat, stop_iolat, trace
from devices import freezable_loop, wait_for


def read(dev, count):
    return f"dd if={dev} of=/dev/null bs=4k count={count} iflag=direct status=none"


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("mode", ["", "--light"])
def test_the_intervals_add_up_to_the_stat(m, mode):
    dev = m.loop()
    before = m.stat(dev)
    load = gen(dev, "randrw,qd=4,runtime=1")
    *lines, report = json_lines(m.sh(f"iolat --json -i 200ms {mode} {dev} -- sh -c '{load}'"))
    after = m.stat(dev)
    assert 5 <= len(lines) <= report["duration_ns"] / (200 * MS) + 1
    assert [line["from_ns"] for line in lines] == [0, *(line["until_ns"] for line in lines[:-1])]
    for op in ("read", "write"):
        requests = sum(line["ops"][op]["requests"] for line in lines)
        m.near(requests, after[f"{op}_ios"] - before[f"{op}_ios"])
    area = sum(line["in_flight"] * (line["until_ns"] - line["from_ns"]) for line in lines)
    mean = report["devices"][0]["in_flight"]["mean"]
    assert area / report["duration_ns"] == pytest.approx(mean, rel=0.01)
    assert abs(lines[0]["unix_ms"] / 1000 - time.time()) < 60


def test_interval_lines_show_a_known_rate(m):
    dev = m.loop()
    head, *lines = m.sh(f"iolat -i 1 --gen randread,rate_iops=200,runtime=2200ms {dev}").split("\n")
    assert head.split()[:4] == ["time", "device", "r/s", "w/s"] and len(head) <= 100
    _, name, reads, writes, *_ = lines[1].split()
    assert (name, writes) == (dev[5:], "0") and 150 - m.skipped().ios < float(reads) < 250


@pytest.mark.parametrize("mode", ["", "--light"])
def test_sigusr1_reports_so_far_and_disturbs_nothing(m, mode):
    dev, folder = freezable_loop(m)
    pid = start_iolat(m, f"--json {mode} -w r {dev}")
    m.run(f"{read(dev, 30)}; fsfreeze -f {folder}")
    m.run(f"dd if=/dev/zero of={dev} bs=4k count=1 oflag=direct >/dev/null 2>&1 & sleep 0.3")
    m.run(f"kill -USR1 {pid}")
    wait_for(m, "test -s out")
    m.run(f"fsfreeze -u {folder}; {read(dev, 12)}")
    m.stat(dev)
    first, last = json_lines(stop_iolat(m, pid))
    for report, requests, unfinished in ((first, 30, 1), (last, 43, 0)):
        (disk,) = report["devices"]
        m.near(disk["counts"]["requests"], requests)
        m.near(disk["counts"]["unfinished"], unfinished)
        assert (disk["iostat"]["agreement"] == "equal") == (disk["counts"]["requests"] == requests)
    assert first["devices"][0]["in_flight"]["mean"] * first["duration_ns"] > 200 * MS
    assert m.run("iolat report --json r").json == last


def samples(text):
    pairs = (line.rsplit(" ", 1) for line in text.splitlines() if line.startswith("iolat_"))
    return {name: float(value) for name, value in pairs}


@pytest.mark.parametrize("mode", ["", "--light"])
def test_metrics_pass_promtool_and_match_the_report(m, mode):
    dev = m.loop()
    done = trace(m, dev, gen(dev, "randrw,number_ios=900"), options=f"{mode} --prom io.prom")
    m.run("promtool check metrics <io.prom")
    assert m.sh("stat -c '%a %n' io.*") == "644 io.prom"
    got, labels = (
        samples((m.dir / "io.prom").read_text()),
        f'device="{dev[5:]}",layer="disk",op="write"',
    )
    done.assert_equals_stat(dev)
    assert got[f"iolat_requests_total{{{labels}}}"] == done[dev]["ops"]["write"]["requests"]
    assert got["iolat_dropped_events_total"] == 0
    d2c = done[dev]["ops"]["write"]["phases"]["d2c"]
    bounds = re.compile(rf'iolat_latency_seconds_bucket{{{labels},phase="d2c",le="(.*)"}}')
    buckets = {float(b[1]): count for name, count in got.items() if (b := bounds.match(name))}
    assert len(buckets) == 24
    for bound, count in buckets.items():
        assert count == sum(b["count"] for b in d2c["buckets"] if b["high_ns"] < bound * 1e9)
    total = got[f'iolat_latency_seconds_sum{{{labels},phase="d2c"}}']
    assert total * 1e9 == pytest.approx(d2c["mean_ns"] * d2c["count"])


def test_node_exporter_serves_the_metrics_while_they_change(m):
    dev = m.loop()
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    exporter = m.sh(
        f"prometheus-node-exporter --web.listen-address=127.0.0.1:{port} "
        "--collector.disable-defaults --collector.textfile --collector.textfile.directory=. "
        ">/dev/null 2>&1 & echo $!"
    )
    m.later(f"kill {exporter}")
    start_iolat(m, f"-i 100ms --prom io.prom --gen randread,rate_iops=1000,runtime=60 {dev}")
    wait_for(m, f"grep -q requests_total.device io.prom && : </dev/tcp/127.0.0.1/{port}")
    direct, counts = urllib.request.build_opener(urllib.request.ProxyHandler({})), []
    while len(set(counts)) < 5 and len(counts) < 5000:
        text = direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()
        assert "\nnode_textfile_scrape_error 0\n" in text
        counts.append(
            samples(text)[f'iolat_requests_total{{device="{dev[5:]}",layer="disk",op="read"}}']
        )
    assert len(set(counts)) == 5 and counts == sorted(counts)


def test_metrics_replace_only_metrics(m):
    dev = m.loop()
    m.run("echo precious >other; ln -s other link")
    for path, phrase in [
        ("other", "--overwrite"),
        ("link", "no regular file"),
        (dev, "no regular file"),
        ("absent/io.prom", "No such file"),
        ("same -o same", "would overwrite"),
    ]:
        assert phrase in m.run(f"iolat -d 0.1 --prom {path} {dev}", status=2).err
    assert m.sh("cat other; ls") == "precious\nlink\nother"
    m.run(f"iolat -d 0.1 --prom other --overwrite {dev}; iolat -d 0.1 --prom other {dev}")


def stall(folder, seconds):
    return f"fsfreeze -f {folder}; sleep {seconds}; fsfreeze -u {folder}"


def recordings(folder, m):
    return m.sh(f"ls -d {folder}/* 2>/dev/null || true").split()


def test_one_stall_in_a_long_fast_run_yields_one_recording(m):
    (dev, folder), saved = freezable_loop(m), m.scratch()
    flight = f"--flight {saved} --trigger 180ms --flight-before 1"
    pid = start_iolat(m, f"--json {flight} --gen randwrite,qd=4,runtime=60 {dev}")
    m.run(f"sleep 3; {stall(folder, 0.2)}; sleep 3")
    whole = json.loads(stop_iolat(m, pid))
    (path,) = recordings(saved, m)
    notice, *warnings = m.sh("cat err").splitlines()
    # An I/O whose completion was skipped just before the stall seems to outlast it.
    verb = "(took|has hung for)" if m.skipped() else "took"
    assert re.fullmatch(rf"iolat: {dev[5:]}: write I/O {verb} .* saved {path}", notice)
    assert ["is not exact" in line for line in warnings] == ([] if whole["exact"] else [True])

    part = m.run(f"iolat report --json {path}").json
    assert 2200 * MS < part["duration_ns"] < whole["duration_ns"] - 2000 * MS
    ours, theirs = (report["devices"][0]["slowest"][0] for report in (part, whole))
    assert ours["q2c_ns"] == theirs["q2c_ns"] > 200 * MS
    assert (ours["sector"], ours["owner"]) == (theirs["sector"], theirs["owner"])
    for neighbours in ("--until 900ms", f"--since {part['duration_ns'] - 900 * MS}ns"):
        around = m.run(f"iolat report --json {neighbours} {path}").json["devices"][0]
        assert around["counts"]["requests"] > 100


def test_a_hang_is_saved_while_it_lasts_and_only_once(m):
    (dev, folder), saved = freezable_loop(m), m.scratch()
    pid = start_iolat(m, f"--flight {saved} {dev}")
    m.run(f"fsfreeze -f {folder}")
    m.run(f"dd if=/dev/zero of={dev} bs=4k count=1 oflag=direct >/dev/null 2>&1 &")
    wait_for(m, "grep 'has hung for' err")
    m.run(f"fsfreeze -u {folder}")
    m.stat(dev)
    stop_iolat(m, pid)
    (path,) = recordings(saved, m)
    assert m.run(f"iolat report --json {path}").json["findings"][0]["id"] == "stuck-io"


def test_the_files_are_limited_in_number_and_size(m):
    dev, saved = m.loop(), m.scratch()
    flight = f"--flight {saved} --trigger 1us --flight-files 2 --flight-size 1m"
    for _ in range(2):
        result = m.run(f"iolat {flight} --gen randread,qd=8,number_ios=150000 {dev}")
        assert result.err.count("has its 2 recordings") == 1
        assert len(recordings(saved, m)) == 2
    for path in recordings(saved, m):
        assert int(m.sh(f"stat -c %s {path}")) < 1 << 20
        assert m.run(f"iolat report --json {path}").json["devices"][0]["counts"]["bios"] > 5000


def test_a_recording_that_cannot_be_saved_fails_the_run(m):
    dev, saved = m.loop(), m.scratch()
    m.run(f"mount -t tmpfs -o size=8k small {saved}")
    m.later(f"umount {saved}")
    load = f"--gen randread,number_ios=9000 {dev}"
    result = m.run(f"iolat --flight {saved} --trigger 1us {load}", status=1)
    assert "No space left" in result.err
    m.near(int(re.search(r"(\d+) bios", result.out)[1]), 9000)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("-i 5ms", "100ms or more"),
        ("--trigger 5ms", "need --flight"),
        ("--flight absent", "No such file"),
        ("--flight /dev", "under /dev"),
        ("--flight . --light --flight-before 1", "use --flight-after"),
        ("--flight . --flight-after 1", "needs --light"),
        ("--flight . --flight-size 4k", "1m or more"),
        ("-i 1 --no-trace --gen read", "needs a trace"),
        ("--html -", "a file of its own"),
    ],
)
def test_bad_options_are_refused(m, arguments, phrase):
    result = m.run(f"iolat -d 0.1 {arguments} {m.loop()}", status=2)
    assert phrase in result.err and result.err.count("\n") == 1
