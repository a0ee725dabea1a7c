# SPDX-License-Identifier: GPL-2.0-or-later
"""diff and sweep on real devices."""

import json
import re

import pytest
from checks import start_iolat, stop_iolat
from devices import add_partitions, configure, full_loop, null_blk, wait_for


def diff(m, before, after, status):
    return m.run(f"iolat diff --gate --json {before} {after}", status=status).json


@pytest.mark.on("6.1")
def test_diff_blames_the_scheduler_and_a_slower_device(m):
    dev, slower = null_blk(m, delay_us=2000), null_blk(m, delay_us=8000)
    for name, disk, scheduler in [
        ("none", dev, "none"),
        ("bfq", dev, "bfq"),
        ("slow", slower, "none"),
    ]:
        configure(m, disk, scheduler)
        if scheduler == "bfq":
            m.run(f"echo 1 >/sys/block/{dev[5:]}/queue/iosched/strict_guarantees")
        m.run(f"iolat -w {name} --destroy-data --gen randwrite,numjobs=4,runtime=2 {disk}")
    result = diff(m, "none", "bfq", 4)
    assert result["verdict"]["phase"] == "i2d" and result["load"] == []
    assert "scheduler from none to bfq" in result["verdict"]["summary"]
    assert diff(m, "none", "slow", 4)["verdict"]["phase"] == "d2c"
    assert diff(m, "slow", "none", 0)["verdict"]["outcome"] == "improvement"


def test_diff_says_that_the_loads_differ(m):
    dev = m.loop()
    m.run(f"iolat --json --gen randread,number_ios=2000 {dev} >a")
    m.run(f"iolat -w b --gen read,bs=64k,qd=4,number_ios=2000 {dev}")
    result = m.run("iolat diff --json a b").json
    assert {"engine", "depth", "mean size", "sequential share"} <= {
        d["name"] for d in result["load"]
    }
    assert result["verdict"]["summary"].endswith("The loads differ.")


def test_diff_names_changed_mount_options(m):
    disk = m.loop(flags="--partscan")
    add_partitions(m, disk, (2048, 400000))
    wait_for(m, f"test -b {disk}p1")
    folder = m.mount(f"{disk}p1", options="noatime,nobarrier")
    m.run(f"iolat -w a -d 0.1 {disk}; mount -o remount,barrier {folder}")
    m.run(f"iolat --json -d 0.1 {disk} >b")
    (mount,) = m.run("iolat report --json a").json["devices"][0]["mounts"]
    assert (mount["device"], mount["type"]) == (f"{disk[5:]}p1", "ext4")
    assert {"rw", "noatime", "nobarrier"} <= set(mount["options"].split(","))
    (change,) = m.run("iolat diff --json a b").json["settings"]
    assert (change["name"], change["before"]) == ("mount options", "nobarrier")


def sweep(m, arguments):
    return m.run(f"iolat sweep --json {arguments}").json


def test_each_point_runs_the_job_with_its_values(m):
    dev = m.loop()
    before = m.stat(dev)
    job = f"--gen randwrite,bsrange=1k-2k,number_ios=100 {dev}"
    result = sweep(m, f"--vary numjobs=3,1 --vary bs=4k,16k {job}")
    assert m.stat(dev)["write_sectors"] - before["write_sectors"] == 100 * ((1 + 3) * (8 + 32) + 8)
    assert (result["varies"], result["complete"]) == ("numjobs", True)
    assert result["repeat"]["bytes_per_s"] == pytest.approx(result["repeat"]["iops"] * 4096)
    assert [curve["settings"] for curve in result["curves"]] == [{"bs": 4096}, {"bs": 16384}]
    for curve in result["curves"]:
        assert [(p["value"], p["outstanding"]) for p in curve["points"]] == [(1, 1), (3, 3)]
        for point in curve["points"]:
            assert point["bytes_per_s"] == pytest.approx(point["iops"] * curve["settings"]["bs"])
            assert 0 < point["d2c_mean_ns"] < point["q2c_mean_ns"] < point["lat_mean_ns"]


@pytest.mark.on("6.1")
def test_the_knee_is_the_depth_of_the_device(m):
    dev = null_blk(m, delay_us=20_000, options="hw_queue_depth=4")
    # The mean depth includes the idle moments at each end of a run, which a guest makes long.
    (curve,) = sweep(m, f"--vary qd=1,2,4,16 --gen randread,runtime=3 {dev}")["curves"]
    assert curve["knee"] == 4 and not curve["still_rising"]
    assert [round(p["in_flight_mean"]) for p in curve["points"]] == [1, 2, 4, 4]


def test_the_table_and_a_new_file(m):
    folder = m.mount(m.loop())
    text = m.sh(f"iolat sweep --vary qd=1,2,4,8 -d 0.2 --gen randwrite,size=4m {folder}/new")
    assert re.findall(r"^\d+", text, re.MULTILINE) == ["1", "2", "4", "8"]
    assert "Run again at the end, qd=1 gave" in text and max(map(len, text.splitlines())) <= 100
    assert "knee" in text and ("T_issue" in text) != ("The speed changed" in text)


def test_patterns_and_mixes_run_from_reads_to_writes(m):
    dev = m.loop()
    m.run(f"mkfs.ext4 -q {dev}")
    arguments = f"--vary rw=randwrite,read --gen randread,number_ios=100 {dev}"
    before = m.stat(dev)
    assert "--destroy-data" in m.run(f"iolat sweep {arguments}", status=2).err
    (curve,) = sweep(m, f"--destroy-data {arguments}")["curves"]
    assert [point["value"] for point in curve["points"]] == ["read", "randwrite"]
    assert m.stat(dev)["write_sectors"] - before["write_sectors"] == 100 * 8

    # The file is made by the first point, and its data needs no consent at the later ones.
    job = f"--gen randrw,size=1m {m.mount(m.loop())}/new"
    (curve,) = sweep(m, f"--vary rwmixread=0,100,70 {job}")["curves"]
    assert [point["value"] for point in curve["points"]] == [100, 70, 0]
    assert all(point["d2c_mean_ns"] for point in curve["points"]) and not curve["still_rising"]


def test_each_point_has_its_rate(m):
    job = f"--gen randread,rate_iops=1,number_ios=21 {m.loop()}"
    (curve,) = sweep(m, f"--vary rate_iops=400,200 {job}")["curves"]
    for point, rate in zip(curve["points"], (200, 400), strict=True):
        assert point["value"] == rate and 2 < point["iops"] <= rate * 21 / 20


def tuned_loop(m):
    """Returns the device, and a function that reads what a change of scheduler resets."""
    dev = m.loop(scheduler="mq-deadline", nr_requests=50)
    queue = f"/sys/block/{dev[5:]}/queue"
    m.run(f"echo 120 >{queue}/iosched/read_expire")
    return dev, lambda: m.sh(
        f"grep -rs . {queue}/scheduler {queue}/nr_requests {queue}/iosched || true"
    )


def test_the_scheduler_is_restored(m):
    dev, settings = tuned_loop(m)
    before, job = settings(), f"--gen randread,number_ios=200 {dev}"
    (curve,) = sweep(m, f"--vary scheduler=mq-deadline,none {job}")["curves"]
    assert [point["value"] for point in curve["points"]] == ["mq-deadline", "none"]
    assert settings() == before
    stat = m.stat(dev)
    refusal = m.run(f"iolat sweep --vary scheduler=none,absent {job}", status=2).err
    assert "has no scheduler absent" in refusal and (settings(), m.stat(dev)) == (before, stat)


@pytest.mark.parametrize("signal", ["INT", "TERM", "HUP", "KILL"])
def test_the_scheduler_is_restored_after_a_signal(m, signal):
    dev, settings = tuned_loop(m)
    before = settings()
    pid = start_iolat(m, f"sweep --json --vary scheduler=none --gen randread,runtime=60 {dev}")
    assert "[none]" in settings()
    out = stop_iolat(m, pid, signal)
    if signal == "KILL":
        wait_for(m, f"grep -x 50 /sys/block/{dev[5:]}/queue/nr_requests")
    else:
        assert not json.loads(out)["complete"]
    assert settings() == before


def test_the_scheduler_is_restored_after_an_error(m):
    dev = full_loop(m)
    m.set_queue(dev, scheduler="mq-deadline")
    result = m.run(f"iolat sweep --vary scheduler=none --gen write,size=1m {dev}", status=1)
    assert "stopped after 0 of its 1 points" in result.words
    assert "[mq-deadline]" in m.sh(f"cat /sys/block/{dev[5:]}/queue/scheduler")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("--gen read", "needs --vary"),
        ("--vary qd=1,2", "needs a job"),
        ("--vary size=1,2 --gen read", "takes qd, bs"),
        ("--vary rw=read,seek --gen read", "not a pattern"),
        ("--vary rwmixread=50,101 --gen randrw", "from 0 to 100"),
        ("--vary rwmixread=50,70 --gen write", "use randrw"),
        ("--vary qd=1,,2 --gen read", "not a number"),
        ("--vary bs=4k,4096 --gen read", "twice"),
        ("--vary scheduler=../x --gen read", "not the name"),
        ("--vary qd=$(seq -s, 20) --vary numjobs=$(seq -s, 20) --gen read", "at most 256"),
        ("--vary qd=1,2 --gen write,ioengine=psync", "one I/O at a time"),
        ("--vary bs=4k,4100 --gen write", "4100"),
    ],
)
def test_a_bad_sweep_touches_nothing(m, arguments, phrase):
    dev = m.loop()
    before = m.stat(dev)["write_ios"]
    result = m.run(f"iolat sweep {arguments} {dev}", status=2)
    assert phrase in result.err and result.err.count("\n") == 1
    assert m.stat(dev)["write_ios"] == before


def test_a_sweep_passes_the_write_guard(m):
    dev = m.loop()
    m.run(f"mkfs.ext4 -q {dev}")
    arguments = f"--vary qd=1,2 --gen write,number_ios=9 {dev}"
    assert "--destroy-data" in m.run(f"iolat sweep {arguments}", status=2).err
    m.run(f"e2fsck -fn {dev}")
    assert sweep(m, f"--destroy-data {arguments}")["complete"]
