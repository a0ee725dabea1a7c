# SPDX-License-Identifier: GPL-2.0-or-later
"""I/O that stalls or never ends, and devices that go away."""

import re

import pytest
from checks import MS, run_iolat
from devices import freezable_loop, scsi_debug, wait_for
from machine import Machine

pytestmark = pytest.mark.on("host", "any guest")


def hang_a_write(dev):
    write = f"dd if=/dev/zero of={dev} bs=4k seek=5 count=1 oflag=direct"
    in_flight = f"[ $(awk '{{print $2}}' /sys/block/{dev[5:]}/inflight) = 1 ]"
    return f"{write} >/dev/null 2>&1 & until {in_flight}; do sleep 0.05; done"


def test_a_request_that_hangs_is_listed_with_its_age(m):
    dev, folder = freezable_loop(m)
    m.run(f"fsfreeze -f {folder}")
    (m.dir / "load").write_text(f"{hang_a_write(dev)}; sleep 1")
    done = run_iolat(m, f"{dev} -- bash load")
    assert done[dev]["counts"]["unfinished"] == 1
    (io,) = done[dev]["unfinished"]
    assert (io["op"], io["sector"], io["bytes"], io["last_stage"]) == ("write", 40, 4096, "issued")
    assert io["owner"]["comm"] == "dd"
    assert 1000 * MS < io["age_ns"] < done.report["duration_ns"]
    assert done.findings(dev) == ["stuck-io"]

    # To a second trace, the same request is older than anything it saw.
    text = m.sh(f"iolat -d 0.1 -w r {dev}")
    assert "Unfinished when the trace ended: 1" in text and "No I/O in" not in text
    counts = m.run("iolat report --json r").json["devices"][0]["counts"]
    assert counts["unfinished"] == counts["unfinished_older"] == 1


@pytest.fixture(scope="session")
def stall(site):
    """A trace of a write that hangs for 20 s, while the machine goes on with other tests."""
    with Machine(*site) as m:
        dev, folder = freezable_loop(m)
        m.run(f"fsfreeze -f {folder}")
        (m.dir / "load").write_text(
            f"{hang_a_write(dev)}; : >hanging; sleep 20; fsfreeze -u {folder}; wait"
        )
        m.run(f"(iolat --json {dev} -- bash load >report; : >ended) >/dev/null 2>&1 &")

        def report():
            m.run("for _ in {1..60}; do [ -e ended ] || sleep 0.5; done")
            return m.run("cat report").json

        m.undo.callback(report)
        wait_for(m, "test -e hanging")
        yield dev, report, m


@pytest.mark.order(-1)
def test_a_stall_begins(m, stall):
    assert m.sh(f"cat /sys/block/{stall[0][5:]}/inflight").split() == ["0", "1"]


@pytest.mark.order(1)
def test_a_20_second_stall_is_the_true_tail(stall):
    _, read_report, m = stall
    report = read_report()
    d2c = report["devices"][0]["ops"]["write"]["phases"]["d2c"]
    m.near(d2c["count"], 1)
    if d2c["count"]:
        assert 20_000 * MS < d2c["p999_ns"] == d2c["max_ns"] < report["duration_ns"]


@pytest.mark.on("host")
def test_a_hung_generator_does_not_hang_the_report(m):
    dev, folder = freezable_loop(m)
    m.run(f"fsfreeze -f {folder}")
    m.run(f"iolat -d 0.2 -o report --gen write,qd=4,bs=4k {dev} >/dev/null 2>err &")
    assert wait_for(m, "grep 'Unfinished when' report").endswith("4, oldest first")
    assert "the generator did not stop in time" in m.sh("cat err")


def removable(m):
    """A device, and the command that removes it."""
    if m.name != "host":
        dev = scsi_debug(m)
        return dev, f"echo 1 >/sys/block/{dev[5:]}/device/delete"
    number = next(n for n in range(900, 999) if m.run(f"test -e /dev/loop{n}", None).status)
    dev, image = f"/dev/loop{number}", f"{m.scratch()}/image"
    ioctl = "python3 -c 'import fcntl; fcntl.ioctl(open(\"/dev/loop-control\"), {}, {})'"
    m.run(ioctl.format(0x4C80, number))  # LOOP_CTL_ADD
    remove = f"losetup -d {dev} || true; until {ioctl.format(0x4C81, number)}; do sleep 0.1; done"
    m.later(f"[ ! -e {dev} ] || {{ {remove}; }}")
    m.run(f"truncate -s 16M {image}; losetup {dev} {image}")
    return dev, remove


def read_and_remove(m):
    dev, remove = removable(m)
    (m.dir / "load").write_text(f"dd if={dev} of=/dev/null bs=4k count=9 iflag=direct\n{remove}")
    return dev


def assert_removed(m, disk):
    assert disk["removed"]
    m.near(disk["ops"]["read"]["requests"], 9)
    assert disk["iostat"] == {"agreement": "unknown"}


def test_removal_ends_the_trace_with_what_was_seen(m):
    dev = read_and_remove(m)
    m.run(f"iolat -w r {dev} >text 2>&1 & echo $! >pid")
    m.later("kill $(cat pid) 2>/dev/null || true")
    wait_for(m, "test -s r")
    m.run("bash load")
    wait_for(m, "test ! -e /proc/$(<pid)/fd/1")
    text = m.sh("cat text")
    assert f"\n{dev[5:]} was removed" in text
    m.near(sum(map(int, re.findall(r"(\d+) bios?, 4 KiB each", text))), 9)
    assert_removed(m, m.run("iolat report --json r").json["devices"][0])


@pytest.mark.on("host")
def test_removal_by_the_command_is_reported(m):
    dev = read_and_remove(m)
    assert_removed(m, run_iolat(m, f"{dev} -- bash load")[dev])
