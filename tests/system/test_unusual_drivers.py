# SPDX-License-Identifier: GPL-2.0-or-later
"""Drivers that leave out an event that others give."""

import pytest
from checks import MS, gen, run_iolat, trace
from devices import null_blk, wait_for

NVMET = "/sys/kernel/config/nvmet"


@pytest.mark.on("5.10", "6.12")
def test_bcache_without_a_cache(m):
    """On 5.10 it hands the same bio to its backing disk, with neither an A nor a Q."""
    lower = null_blk(m, delay_us=5000, options="memory_backed=1", max_sectors_kb=64)
    m.run(f"modprobe bcache; make-bcache -B {lower}; echo {lower} >/sys/fs/bcache/register")
    dev = wait_for(m, "ls /dev/bcache[0-9]*")
    m.undo.callback(wait_for, m, f"test ! -e /sys/block/{lower[5:]}/bcache")
    m.later(f"echo 1 >/sys/block/{dev[5:]}/bcache/stop")
    done = trace(m, dev, gen(dev, "randrw,qd=2,number_ios=40,bssplit=4k/50:256k/50"), (lower,))
    done.assert_equals_stat(lower)
    for disk in (done[dev], done[lower]):
        done.near(disk["phases"]["q2c"]["count"], 40)
        assert disk["phases"]["q2c"]["min_ns"] >= 5 * MS


def nvme_over_tcp(m, backing):
    """A disk with two paths to a target in the same guest."""
    ports = (1, 2)
    script = f"""
        modprobe -a nvmet_tcp nvme_tcp; busybox ip link set lo up; cd {NVMET}
        mkdir -p subsystems/test/namespaces/1; echo 1 >subsystems/test/attr_allow_any_host
        echo -n {backing} >subsystems/test/namespaces/1/device_path
        echo 1 >subsystems/test/namespaces/1/enable
        for n in {" ".join(map(str, ports))}; do
            mkdir ports/$n; echo tcp >ports/$n/addr_trtype; echo ipv4 >ports/$n/addr_adrfam
            echo 127.0.0.1 >ports/$n/addr_traddr; echo 442$n >ports/$n/addr_trsvcid
            ln -s {NVMET}/subsystems/test ports/$n/subsystems/
            path=transport=tcp,traddr=127.0.0.1,trsvcid=442$n
            echo $path,nqn=test,nr_io_queues=1,queue_size=16 >/dev/nvme-fabrics
        done"""
    m.later(f"""
        for c in /sys/class/nvme/*/delete_controller; do [ ! -e $c ] || echo 1 >$c; done
        cd {NVMET}; rm -f ports/*/subsystems/*; rmdir ports/* subsystems/*/namespaces/* subsystems/*
        """)
    m.run(script)
    subsystem = m.sh("dirname $(grep -lx test /sys/class/nvme-subsystem/*/subsysnqn)")
    wait_for(m, f"paths=({subsystem}/nvme*/nvme*c*); test ${{#paths[@]}} = {len(ports)}")
    dev = wait_for(m, f"cd {subsystem}; ls /dev/$(echo nvme*n1)")
    m.stat(dev)
    return dev


@pytest.mark.on("6.12")
def test_an_nvme_path_that_drops_gives_errors_and_an_exact_trace(m):
    dev = nvme_over_tcp(m, null_blk(m, delay_us=50_000))
    # The driver cancels the commands in flight, and refuses the one that was waiting for a tag.
    drop = f"sleep 1; rm {NVMET}/ports/1/subsystems/test"
    (m.dir / "load").write_text(f"({drop}) & {gen(dev, 'randread,qd=32,runtime=2')} && wait")
    done = run_iolat(m, f"-w drop.iolat {dev} -- bash load", [dev])
    done.assert_sound()
    paths = [disk for disk in done.report["devices"] if disk["driver"]]
    assert sum(path["driver"]["errors"] for path in paths) >= 1
    assert sum(path["driver"]["timeouts"] for path in paths) == 0
    assert done[dev]["counts"]["errors"] == 0  # the other path served them
