# SPDX-License-Identifier: GPL-2.0-or-later
"""Modes, exit statuses, messages and the terminal."""

import json
import os
import pty
import re
import select
import shutil

import pytest
from checks import MS, run_iolat
from devices import wait_for
from machine import IOLAT

NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


def refused(m, command, *phrases):
    result = m.run(command, status=2)
    assert result.out == "" and len(result.err.splitlines()) == 1, result
    assert all(phrase in result.err for phrase in phrases), result.err


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("--frobnicate", "unknown option --frobnicate"),
        ("-d", "--duration needs a value"),
        ("-d soon", "'soon' is not a time"),
        ("-d 0", "'0' is not a time"),
        ("--buffer 1k", "from 128k to 1g"),
        ("--json=1", "takes no value"),
        ("--no-trace", "add --gen"),
        ("/dev/iolat-missing", "No such device"),
        ("/dev/null", "not a block device"),
        ("/proc", "is on proc"),
        ("DEV --", "a COMMAND must follow"),
        ("DEV -- /no/such/program", "cannot run /no/such/program"),
        ("--gen read DEV -- true", "not both"),
        ("--gen read DEV DEV", "one TARGET"),
        ("-o DEV DEV -- true", "is a block device"),
        ("-o /dev/iolat-report DEV -- true", "nothing is ever created under /dev"),
        ("-o no/folder DEV -- true", "No such file"),
        ("check DEV", "takes no TARGET"),
        ("check --json", "does not go with check"),
    ],
)
def test_bad_usage_gets_one_line(m, arguments, phrase):
    dev = m.loop() if "DEV" in arguments else ""
    refused(m, f"iolat {arguments.replace('DEV', dev)}", phrase)


def test_the_report_never_overwrites_the_target(m):
    folder = m.mount(m.loop())
    m.run(f"echo precious >{folder}/data")
    refused(m, f"iolat -o {folder}/data {folder}/data -- true", "would overwrite")
    assert m.sh(f"cat {folder}/data") == "precious"


def public_copy(m):
    folder = m.scratch()
    os.chmod(folder, 0o755)
    return shutil.copy(IOLAT, folder)


def test_no_privilege_names_the_remedy(m):
    iolat = f"{NOBODY} {public_copy(m)}"
    refused(m, f"{iolat} {m.loop()}", "no permission", "root", "CAP_BPF")
    assert re.search(r"block tracing +no: no permission", m.run(f"{iolat} check", status=1).out)


def test_two_capabilities_are_enough(m):
    dev, caps = m.loop(), "+bpf,+perfmon"
    iolat = f"{NOBODY} --inh-caps={caps} --ambient-caps={caps} {public_copy(m)}"
    assert "No I/O" in m.sh(f"{iolat} -d 0.1 {dev}")


def test_no_btf_names_the_remedy(m):
    hidden = f"mount -t tmpfs none /sys/kernel/btf; iolat {m.loop()}"
    refused(m, f"unshare --mount sh -c '{hidden}'", "no BTF", "CONFIG_DEBUG_INFO_BTF")


def test_check_help_and_demo(m):
    assert re.search(r"^block tracing +yes$", m.sh("iolat check"), re.MULTILINE)
    assert "iolat --gen randwrite,bs=4k,qd=4 /dev/sdb" in m.sh("iolat --help")
    assert max(map(len, m.sh("iolat --help").splitlines())) <= 100
    disk = m.run("iolat demo -d 0.3 --json").json["devices"][0]
    assert disk["ops"]["write"]["requests"] > 100
    assert "iolat-scratch" not in m.sh(f"cat /sys/block/{disk['name']}/loop/backing_file || true")


def test_no_io_is_said(m):
    dev = m.loop()
    assert re.match(rf"No I/O in \S+ m?s on {dev[5:]}\.\n", m.sh(f"iolat -d 200ms {dev}"))
    assert run_iolat(m, f"-d 0.2 {dev}").report["duration_ns"] >= 200 * MS


def test_a_failed_command_is_still_reported(m):
    dev = m.loop()
    script = f"dd if={dev} of=/dev/null count=3 iflag=direct status=none; echo hello; exit 7"
    done = run_iolat(m, f"{dev} -- sh -c '{script}'", status=1)
    done.near(done[dev]["counts"]["requests"], 3)
    assert done.text == "hello\niolat: sh failed with exit status 7\n"
    assert m.sh(f"iolat {dev} -- echo hello").startswith("hello\n")


@pytest.mark.parametrize("signal", ["INT", "TERM"])
@pytest.mark.parametrize("load", ["", "--gen randread,runtime=100", "-- sleep 100"])
def test_a_signal_ends_the_run_with_a_report(m, signal, load):
    dev = m.loop()
    script = f"""
        set -m; iolat --json {dev} {load} & until ls -l /proc/$!/fd | grep -q signalfd; do :; done
        sleep 0.2; kill -{signal} $!; wait $!"""
    assert 100 * MS < m.run(script, timeout=30).json["duration_ns"] < 5000 * MS


def test_a_duration_ends_the_command(m):
    report = run_iolat(m, f"-d 0.2 {m.loop()} -- sleep 100", timeout=30).report
    assert report["duration_ns"] < 5000 * MS


def test_a_killed_tracer_leaves_nothing(m):
    pid = m.sh(f"iolat {m.loop()} >/dev/null 2>&1 & echo $!")
    m.later(f"kill {pid} 2>/dev/null || true")
    wait_for(m, f"ls -l /proc/{pid}/fd | grep -q signalfd")
    ids = set(m.sh(f"awk '/^prog_id/ {{print $2}}' /proc/{pid}/fdinfo/*").split())
    assert len(ids) > 10
    m.run(f"kill -KILL {pid}")
    bpftool = m.sh("ls /usr/lib/linux-tools/*/bpftool 2>/dev/null | head -1 || echo bpftool")
    wait_for(m, f"! {bpftool} prog | grep -qE '^({'|'.join(ids)}):'")


def test_the_output_file_and_a_full_disk(m):
    dev = m.loop()
    m.run("seq 100000 >report")
    assert m.sh(f"iolat --json -o report {dev} -- true") == ""
    assert json.loads((m.dir / "report").read_text())["schema"] == 1
    for redirect in ("-o /dev/full", ">/dev/full"):
        result = m.run(f"iolat {redirect} {dev} -- true", status=1)
        assert result.err.count("No space left") == 1


def test_the_report_never_replaces_the_job_file(m):
    (m.dir / "job").write_text("[a]\nsize=4k\n")
    assert "would overwrite" in m.run(f"iolat --job job -o job {m.loop()}", status=2).err


def test_names_stay_text(m):
    dev = m.loop()
    os.symlink(shutil.which("dd"), os.fsencode(m.dir) + b'/n\x1b[2J\xff"\n\xc3\xa9')
    load = f"{dev} -- ./n?[[]* if={dev} of=/dev/null count=1 iflag=direct status=none"
    escaped = 'n\\x1b[2J\\xff"\\x0aé'
    done = run_iolat(m, f"-w r {load}")
    done.near([io["owner"]["comm"] for io in done[dev]["slowest"]].count(escaped), 1)
    done.near(m.sh("iolat report r").count(f"by {escaped} ("), 1)


def on_terminal(arguments, until, **environment):
    """Runs iolat on a terminal and types Ctrl-C once `until` shows. Returns status and screen."""
    pid, terminal = pty.fork()
    if not pid:
        os.execve(IOLAT, ["iolat", *arguments], {"TERM": "xterm", **environment})
    screen = b""
    try:
        while select.select([terminal], [], [], 20)[0]:
            before, screen = screen, screen + os.read(terminal, 65536)
            if until in screen and until not in before:
                os.write(terminal, b"\x03")
    except OSError:
        pass  # the other end has closed
    os.close(terminal)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), screen


def test_progress_and_colour_on_a_terminal(m):
    arguments = ["--gen", "randread,runtime=100", m.loop()]
    status, screen = on_terminal(arguments, b"Ctrl-C for the report")
    assert m.succeeded(status)
    assert re.search(rb"\r0\.\d s, \d+ I/Os, \S+ IOPS", screen) and b"\x1b[1mLatency" in screen
    status, screen = on_terminal(arguments, b"Ctrl-C for the report", NO_COLOR="1")
    assert m.succeeded(status) and b"Latency" in screen and b"\x1b[1m" not in screen


@pytest.mark.lossy
def test_a_trace_that_differs_only_from_stat_says_so(m):
    dev = m.loop("64M")
    iostats = f"/sys/block/{dev.removeprefix('/dev/')}/queue/iostats"
    read = f"dd if={dev} of=/dev/null bs=4k count=50 iflag=direct status=none"
    unaccounted = f"echo 0 >{iostats}; {read}; echo 1 >{iostats}"
    done = m.run(f"iolat --json {dev} -- sh -c '{unaccounted}; {read}'", status=None)
    assert "the counts differ from the kernel's stat" in done.err
