# SPDX-License-Identifier: GPL-2.0-or-later
"""What iolat looks up beside the reader: the names of cgroups, and changes to a device."""

from pathlib import Path

import pytest
from checks import gen, run_iolat
from devices import cgroup


@pytest.mark.on("host")
def test_a_slow_search_for_a_cgroups_name_costs_no_event(m):
    """strace delays the look-up until the load has ended. The load is twice what the
    rings hold, so a reader that waited would lose most of it."""
    dev, name = m.loop(), f"iolat-test-{m.dir.name}"
    load = gen(dev, "randread,rate_iops=3000,number_ios=3000")
    (m.dir / "load").write_text(f"echo $$ >{cgroup(m, name)}/cgroup.procs; exec {load}")
    delay = (
        "strace -f --seccomp-bpf -o calls -e trace=open_by_handle_at "
        "-e inject=open_by_handle_at:delay_exit=1200000:when=1"
    )
    done = run_iolat(m, f"--buffer 128k -w r --cgroup /{name} {dev} -- sh load", prefix=delay)
    assert "DELAYED" in (m.dir / "calls").read_text()
    done.near(done[dev]["counts"]["bios"], 3000)
    done.near(m.sh("iolat ios --csv r").count(f"/{name}"), 3000)


@pytest.mark.on("host")
@pytest.mark.parametrize("mode", ["", "--light"])
def test_a_scheduler_switch_and_a_resize_are_noted_with_their_time(m, mode):
    m.run("truncate -s 64M image")
    dev = m.sh("losetup --find --show image")
    m.later(f"losetup -d {dev}")
    queue = f"/sys/block/{Path(dev).name}/queue"
    scheduler = m.sh(f"sed -E 's/.*\\[(.*)].*/\\1/' {queue}/scheduler")
    other = "none" if scheduler == "mq-deadline" else "mq-deadline"
    nomerges = m.sh(f"cat {queue}/nomerges")
    m.later(f"echo {scheduler} >{queue}/scheduler; echo {nomerges} >{queue}/nomerges")
    m.run(f"echo 0 >{queue}/nomerges")
    (m.dir / "load").write_text(
        f"dd if={dev} of=/dev/null count=10 iflag=direct\n"
        f"echo {other} >{queue}/scheduler; echo 2 >{queue}/nomerges; sleep 1.6\n"
        f"truncate -s 128M image; losetup --set-capacity {dev}\n"
    )
    disk = run_iolat(m, f"{mode} -w r {dev} -- sh -e load")[dev]
    changes = {change["setting"]: change for change in disk["changes"]}
    switch, resize = changes["scheduler"], changes["size_bytes"]
    assert (switch["old"], switch["new"]) == (scheduler, other)
    assert (resize["old"], resize["new"]) == (str(64 << 20), str(128 << 20))
    assert (changes["nomerges"]["old"], changes["nomerges"]["new"]) == ("0", "2")
    assert switch["from_ns"] <= resize["from_ns"] < resize["until_ns"]
    assert resize["until_ns"] >= 1.6e9
    assert disk["settings"]["scheduler"] == scheduler and disk["size_bytes"] == 64 << 20

    assert m.run("iolat report --json r").json["devices"][0]["changes"] == disk["changes"]
    text = m.run("iolat report r").words
    assert f"scheduler changed from {scheduler} to {other} between" in text
    assert "size changed from 64 MiB to 128 MiB between" in text
