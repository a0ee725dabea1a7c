# SPDX-License-Identifier: GPL-2.0-or-later
"""An output that is stopped, frozen, closed or full holds up neither the trace nor the others."""

import json
import re

import pytest
from checks import start_iolat, stop_iolat
from devices import wait_for
from machine import EXIT_LOSSY

# More than the generator can do while nobody takes its timings.
NR_IOS = 32000
LOAD = f"--gen randread,qd=4,rate_iops=50000,number_ios={NR_IOS}"
FILL_PIPE = "head -c 65536 /dev/zero"
READ_PIPE = "tail -c +65537"
METRICS_HAVE_IO = "grep -qs '^iolat_.*_count.* [1-9]' metrics.prom"


def until(condition):
    return f"until {condition}; do sleep 0.02; done"


def until_read(m, dev, count):
    """A command that waits until the device has done this many more reads."""
    total = m.stat(dev)["read_ios"] + count
    return until(f"[ $(read -r n _ </sys/block/{dev[5:]}/stat; echo $n) -ge {total} ]")


def assert_undisturbed(m, report):
    assert report["jobs"][0]["read"]["ios"] == NR_IOS
    assert report["loss"]["dropped_events"] == 0
    m.near(report["devices"][0]["counts"]["requests"], NR_IOS)


def test_a_full_pipe_stops_neither_the_load_nor_the_files(m):
    """The pipe is read only once the load has ended and the page, the last file, is complete."""
    dev = m.loop()
    iolat = f"iolat --json -i 0.1 -w r --prom metrics.prom --html page {LOAD} {dev}"
    page_is_whole = until("grep -qs '^</html>' page")
    out = m.run(f"{{ {FILL_PIPE}; {iolat}; }} | {{ {page_is_whole}; {READ_PIPE}; }}").out
    *lines, report = map(json.loads, out.splitlines())
    assert_undisturbed(m, report)
    assert len(lines) >= 3
    m.near(sum(line["ops"]["read"]["requests"] for line in lines), NR_IOS)
    assert m.run("iolat report --json r").json == report
    m.run(METRICS_HAVE_IO)


def test_a_stopped_terminal_stops_neither_top_nor_the_intervals(m):
    dev = m.loop()
    for name, arguments in (("top", "top -i 0.1"), ("lines", "-i 0.1")):
        ctrl_s, ctrl_q = r"printf '\023'", r"printf '\021'"
        keys = f"{until_read(m, dev, 100)}; {ctrl_s}; {until_read(m, dev, NR_IOS)}; {ctrl_q}"
        iolat = f"TERM=xterm iolat {arguments} {LOAD} {dev}"
        m.run(f"{{ {keys}; }} | script -qec '{iolat}' {name} >/dev/null")
        screen = (m.dir / name).read_text(errors="replace")
        m.audit(screen)
        m.near(int(re.search(r"(\d+) bios", screen)[1]), NR_IOS)


def test_a_full_standard_error_holds_up_neither_the_load_nor_the_report(m):
    dev, saved = m.loop(), m.scratch()
    iolat = f"iolat --json --flight {saved} --trigger 1us --flight-size 1m {LOAD} {dev}"
    reader = f"{until('test -s report')}; {READ_PIPE}"
    messages = m.run(f"{{ {FILL_PIPE}; {iolat} 2>&1 >report; }} | {{ {reader}; }}").out
    assert f"saved {saved}/iolat-" in messages
    assert_undisturbed(m, json.loads((m.dir / "report").read_text()))


def test_lines_that_do_not_fit_are_dropped_whole_and_counted(m):
    dev, line = m.loop(), "Q" + "." * 8000
    load = "--gen randread,rate_iops=20000,number_ios=16000"
    iolat = rf"iolat events -a complete -f '{line}\n' {load} {dev} 2>messages"
    reader = f"{until_read(m, dev, 16000)}; {until('grep -qs being.dropped messages')}; uniq -c"
    count, text = m.run(f"{iolat} | {{ {reader}; }}", status=EXIT_LOSSY).out.split()
    said = re.search(r"(\d+) lines \(\d+ bytes\) were dropped", (m.dir / "messages").read_text())
    assert text == line and int(said[1]) > 0
    m.near(int(count) + int(said[1]), 16000)


def test_the_report_comes_first_if_the_files_are_on_a_frozen_file_system(m):
    dev, folder = m.loop(), m.mount(m.loop("64M"))
    files = f"-w {folder}/r --prom {folder}/metrics.prom --html {folder}/page --flight {folder}"
    pid = start_iolat(m, f"--json {files} --trigger 1us {dev}")
    m.later(f"fsfreeze -u {folder} 2>/dev/null || true")
    m.run(f"fsfreeze -f {folder}; dd if={dev} of=/dev/null count=50 iflag=direct status=none")
    m.run(f"kill -INT {pid}")
    wait_for(m, f"grep -q 'waiting to finish writing {folder}/r,' err")
    report = json.loads((m.dir / "out").read_text())
    m.near(report["devices"][0]["counts"]["requests"], 50)

    m.run(f"fsfreeze -u {folder}")
    stop_iolat(m, pid, signal=None)
    assert m.run(f"iolat report --json {folder}/r").json == report
    assert m.sh(f"tail -n 1 {folder}/page") == "</html>"
    m.run(f"cd {folder}; {METRICS_HAVE_IO}; iolat report iolat-*.iolat")


@pytest.mark.parametrize("option", ["--prom {}/metrics.prom", "--flight {} --trigger 1us"])
def test_it_names_the_frozen_file_that_it_waits_for(m, option):
    dev, folder = m.loop(), m.mount(m.loop("64M"))
    pid = start_iolat(m, f"{option.format(folder)} {dev}")
    m.later(f"fsfreeze -u {folder} 2>/dev/null || true")
    m.run(f"fsfreeze -f {folder}; dd if={dev} of=/dev/null count=50 iflag=direct status=none")
    m.run(f"kill -INT {pid}")
    wait_for(m, f"grep -q 'waiting to finish writing {folder}/' err")
    assert " bios" in (m.dir / "out").read_text()
    m.run(f"fsfreeze -u {folder}")
    stop_iolat(m, pid, signal=None)


def test_a_closed_pipe_ends_the_run_and_the_files_are_finished(m):
    load = f"--gen randread,rate_iops=1000,runtime=600 {m.loop()}"
    result = m.run(f"iolat -i 0.1 -w r --html page {load} | head -n 3", status=141)
    assert len(result.out.splitlines()) == 3 and result.err == ""
    assert m.run("iolat report --json r").err == ""
    assert m.sh("tail -n 1 page") == "</html>"


def test_a_closed_pipe_does_not_stop_the_command(m):
    command = "sh -c 'sleep 0.6; touch done'"
    m.run(f"iolat -i 0.1 -w r {m.loop()} -- {command} | true", status=141)
    assert (m.dir / "done").exists()


def test_a_failed_save_leaves_no_file(m):
    dev, full = m.loop(), m.scratch()
    m.run(f"mount -t tmpfs -o size=8k small {full}")
    m.later(f"umount {full}")
    load = f"--gen randread,number_ios=9000 {dev}"
    result = m.run(f"iolat --flight {full} --trigger 1us --html {full}/page {load}", status=1)
    assert re.search(r"cannot write \S+\.iolat: No space left on device", result.err)
    assert f"cannot write {full}/page: No space left on device" in result.err
    assert m.sh(f"ls {full}") == "page"
