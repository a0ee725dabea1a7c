# SPDX-License-Identifier: GPL-2.0-or-later
"""I/O by process and by cgroup, the live filters, containers, and disks that appear."""

import json
import shlex
from collections import Counter

import pytest
from checks import gen, run_iolat, start_iolat, stop_iolat
from devices import cgroup, null_blk, wait_for
from machine import IOLAT
from test_unfinished import removable


def two_programs(m, dev, join=""):
    """A victim that reads 50 blocks, one at a time, beside a neighbour at depth 16."""
    m.run("ln -s $(command -v dd) victim")
    (m.dir / "load").write_text(
        f"{gen(dev, 'randread,qd=16,runtime=500ms')} &\n"
        f"({join}\nexec ./victim if={dev} of=/dev/null bs=4k count=50 iflag=direct); wait"
    )
    return f"{dev} -- bash -e load"


def bios(rows, key):
    return Counter({row[key]: row["bios"] for row in rows})


def assert_bios(m, rows, key, expected):
    """The rows are these and no others."""
    assert set(bios(rows, key)) <= set(expected)
    for name, count in expected.items():
        m.near(bios(rows, key)[name], count)


def test_tables_by_process_and_by_cgroup(m):
    dev, name = m.loop(), f"iolat-test-{m.dir.name}"
    load = two_programs(m, dev, f"echo $BASHPID >{cgroup(m, name)}/cgroup.procs")
    disk = run_iolat(m, f"-w r {load}")[dev]
    who, others = disk["who"], disk["counts"]["bios"] - 50
    assert_bios(m, who["processes"], "comm", {"victim": 50, "iolat-gen": others})
    m.near(bios(who["cgroups"], "cgroup")[f"/{name}"], 50)
    assert sum(row["wait_share"] for row in who["processes"]) == pytest.approx(1)
    for row in who["processes"]:
        m.near(row["q2c"]["count"], row["bios"])
    text = m.sh("iolat report r")
    assert "By process" in text and "By cgroup" in text and f"/{name}" in text


@pytest.mark.parametrize("option", ["--comm victim", "--cgroup /{}"])
def test_a_filter_keeps_the_depth_true_and_shows_the_neighbour(m, option):
    dev, name = m.loop(), f"iolat-test-{m.dir.name}"
    load = two_programs(m, dev, f"echo $BASHPID >{cgroup(m, name)}/cgroup.procs")
    disk = run_iolat(m, f"-w r {option.format(name)} {load}")[dev]
    everything = m.run("iolat report --json r").json["devices"][0]
    m.near(disk["counts"]["bios"], 50)
    m.near(disk["phases"]["q2c"]["count"], 50)
    assert disk["in_flight"] == everything["in_flight"] and disk["in_flight"]["max"] > 1
    others = everything["counts"]["bios"] - 50
    assert_bios(m, disk["who"]["neighbours"], "comm", {"iolat-gen": others})


def test_a_heavy_process_is_listed_after_more_than_a_table_of_short_ones(m):
    dev = m.loop()
    (m.dir / "short.py").write_text(
        "import mmap, os\n"
        f"fd, page = os.open({dev!r}, os.O_DIRECT), mmap.mmap(-1, 4096)\n"
        "for _ in range(1200):\n"
        "    if not os.fork():\n"
        "        os.preadv(fd, [page], 0)\n"
        "        os._exit(0)\n"
        "    os.wait()\n"
    )
    heavy = f"dd if={dev} of=/dev/null bs=512 count=10000 iflag=direct"
    done = run_iolat(m, f"{dev} -- sh -c 'python3 -S short.py; {heavy}'")
    who = done[dev]["who"]
    first = who["processes"][0]
    assert first["comm"] == "dd" and first["missed_bios"] < 100
    assert 10000 - first["missed_bios"] - done.skipped.ios <= first["bios"] <= 10000
    done.near(bios(who["names"], "comm")["dd"], 10000)
    done.near(bios(who["names"], "comm")["python3"], 1200)
    for view in "processes", "names", "cgroups":
        done.near(sum(row["bios"] for row in who[view]), 11200)


@pytest.mark.on("host", "6.12")
def test_a_cgroup_without_the_io_controller_is_explained(m):
    dev, name = m.loop(), f"iolat-test-{m.dir.name}"
    folder = cgroup(m, name)
    if m.sh(f"stat -fc %T {folder}") == "cgroup2fs":
        path, bare, charged = f"/{name}/leaf", f"{folder}/leaf", f"is charged to /{name};"
    else:
        unified = m.sh("findmnt -nt cgroup2 -o TARGET | head -n 1")
        if not unified:
            pytest.skip("this machine has only cgroups of version 1")
        path, charged = f"/{name}-bare", "is charged to the cgroups below /"
        bare = unified + path
    m.run(f"mkdir {bare}")
    m.undo.callback(wait_for, m, f"rmdir {bare}")
    read = f"echo $$ >{bare}/cgroup.procs; exec dd if={dev} of=/dev/null count=9 iflag=direct"
    said = run_iolat(m, f"--cgroup {path} {dev} -- sh -c '{read}'").text
    assert f"cgroup {path} has no io controller" in said and charged in said
    assert "has no io controller" not in run_iolat(m, f"--cgroup /{name} -d 0.01 {dev}").text


@pytest.mark.on("host", "5.10")
def test_in_a_pid_namespace_pids_are_its_own(m):
    dev, go = m.loop(), f"{m.scratch()}/go"
    read = f"dd if={dev} of=/dev/null bs=4k iflag=direct status=none"
    (m.dir / "inside").write_text(
        f"mkfifo {go}; (read -r <{go}; exec {read} count=7) & echo $! >pid\n"
        f"iolat --json --pid $! {dev} -- sh -c 'echo >{go}; {read} count=5; sleep 0.5'"
    )
    disk = m.run("unshare --pid --fork --mount-proc bash -e inside").json["devices"][0]
    assert_bios(m, disk["who"]["processes"], "pid", {int(m.sh("cat pid")): 7})


@pytest.mark.parametrize("mode", ["", "--light"])
def test_two_capabilities_and_no_root_attach(m, mode):
    dev, folder = m.loop(), m.scratch()
    m.run(f"chmod 755 {folder}; cp {IOLAT} {folder}")
    caps = "+bpf,+perfmon"
    user = f"setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps={caps}"
    pid = start_iolat(
        m, f"--json {mode} {dev}", f"PATH={folder}:$PATH {user} --ambient-caps={caps}"
    )
    assert m.sh(f"stat -c %u /proc/{pid}/task") == "65534"
    m.run(f"dd if={dev} of=/dev/null bs=4k count=9 iflag=direct")
    m.near(json.loads(stop_iolat(m, pid))["devices"][0]["counts"]["requests"], 9)


@pytest.mark.on("host", "5.10")
@pytest.mark.parametrize("mode", ["", pytest.param("--light", marks=pytest.mark.on("host"))])
def test_a_disk_that_appears_is_traced(m, mode):
    pid = start_iolat(m, f"--json -i 200ms {mode}")
    dev = removable(m)[0] if m.name == "host" else null_blk(m)
    seen = shlex.quote(f'"device":"{dev[5:]}"')
    wait_for(m, f"dd if={dev} of=/dev/null bs=4k count=1 iflag=direct; grep -q {seen} out")
    m.run(f"dd if=/dev/zero of={dev} bs=4k count=9 oflag=direct")
    report = json.loads(stop_iolat(m, pid).splitlines()[-1])
    (disk,) = (d for d in report["devices"] if d["name"] == dev[5:])
    m.skipped(dev).near(disk["ops"]["write"]["phases"]["d2c"]["count"], 9)
