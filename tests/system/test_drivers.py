# SPDX-License-Identifier: GPL-2.0-or-later
"""What SCSI and NVMe add."""

import re

import pytest
from checks import MS, gen, run_iolat, start_iolat, stop_iolat, trace
from devices import SCSI_DEBUG, blktrace, null_blk, nvme, scsi_debug
from guest import NVME_BAD_SECTOR
from together import Load, together

pytestmark = pytest.mark.on("guests", "newest")


def has_module_btf(m):
    return m.run("test -e /sys/kernel/btf/virtio_pci -o -e /sys/kernel/btf/9p", None).status == 0


@pytest.mark.on("6.1")
def test_the_main_job_shows_the_scsi_phase(m):
    dev = scsi_debug(m)
    text = m.run(f"iolat --gen randwrite,bs=4k,qd=4 {dev}").out
    counts = {k: int(n) for k, n in re.findall(r"^  (\w+) .{26} +(\d+) +\d", text, re.MULTILINE)}
    assert counts["lat"] > 1000
    assert {"slat", "clat", "D2C", "D2S", "SCSI", "S2C", "Q2C"} <= set(counts)
    m.near(counts["SCSI"], counts["lat"])
    m.near(counts["D2C"], counts["lat"])


@together
def test_scsi_phases_add_up_to_d2c(m):
    dev = scsi_debug(m, "ndelay=5000000")
    done = yield Load(dev, gen(dev, "randread,number_ios=50"))
    done.assert_equals_stat(dev)
    phases = done[dev]["phases"]
    assert phases["scsi"]["count"] == 50 and phases["scsi"]["min_ns"] >= 5 * MS
    parts = sum(phases[name]["mean_ns"] for name in ("d2s", "scsi", "s2c"))
    assert parts == pytest.approx(phases["d2c"]["mean_ns"])


def test_a_medium_error_is_one_request(m):
    dev = scsi_debug(m, "ndelay=1000000 medium_error_start=128 medium_error_count=1")
    m.run(f"echo 2 >{SCSI_DEBUG}/opts")
    read = f"dd if={dev} of=/dev/null iflag=direct,skip_bytes bs=64k count=1 skip=65536"
    done = trace(m, dev, f"! {read}")
    done.assert_equals_stat(dev)
    disk = done[dev]
    assert [disk["counts"][key] for key in ("requests", "errors")] == [1, 1]
    assert [(e["name"], e["meaning"]) for e in disk["errors"]] == [("ENODATA", "medium error")]
    assert disk["slowest"][0]["error"] == "ENODATA"
    assert disk["driver"]["errors"] == (1 if has_module_btf(m) else None)


@pytest.mark.on("guests")
def test_scsi_timeouts_are_counted(m):
    dev = scsi_debug(m)
    m.run(f"echo 1 >/sys/block/{dev[5:]}/device/timeout")
    m.run(f"echo 4 >{SCSI_DEBUG}/opts; echo 8 >{SCSI_DEBUG}/every_nth")
    done = trace(m, dev, f"dd if={dev} of=/dev/null iflag=direct bs=4k count=10 status=none")
    done.assert_equals_stat(dev)
    assert done[dev]["driver"]["timeouts"] == 1
    assert done[dev]["phases"]["q2c"]["max_ns"] > 900 * MS


def test_passthrough_stays_out_of_reads_and_writes(m):
    dev = scsi_debug(m)
    m.run("modprobe sg")
    generic = "/dev/" + m.sh(f"ls /sys/block/{dev[5:]}/device/scsi_generic")
    load = gen(dev, "randrw,qd=4,size=2m")
    done = trace(m, dev, f"{load} & sg_turs -n 20 {dev}; sg_turs -n 10 {generic}; wait")
    disk, ops = done[dev], done[dev]["ops"]
    done.near(ops["read"]["requests"] + ops["write"]["requests"] + disk["counts"]["merges"], 512)
    done.near(disk["counts"]["requests"] + disk["counts"]["merges"], 512)
    assert ops["other"]["requests"] == disk["counts"]["passthrough"] >= 30 - done.skipped.ios
    assert ops["other"]["phases"]["q2c"] == {"count": 0}
    # Those sent beside the load may be issued by another task, and those after it are not.
    sent = {row["comm"]: row["count"] for row in disk["passthrough_by"]}
    assert sent["sg_turs"] >= 1 and sum(sent.values()) <= disk["counts"]["passthrough"]
    done.assert_agreement(dev, "equal", "passthrough")


@together
def test_nvme_phases_and_errors(m):
    dev = nvme(m, "single")
    read = f"dd if={dev} of=/dev/null iflag=direct bs=512 status=none"
    done = yield Load(dev, f"{read} count=20; ! {read} count=1 skip={NVME_BAD_SECTOR}")
    done.assert_equals_stat(dev)
    disk, phases = done[dev], done[dev]["phases"]
    assert phases["nvme"]["count"] == 21 and phases["scsi"] == {"count": 0}
    assert phases["nvme"]["mean_ns"] + phases["s2c"]["mean_ns"] == pytest.approx(
        phases["d2c"]["mean_ns"]
    )
    assert disk["counts"]["errors"] == 1
    assert disk["driver"]["errors"] == (
        1 + disk["counts"]["requeues"] if has_module_btf(m) else None
    )


@pytest.mark.on("5.10")
@pytest.mark.order(-1)
def test_check_follows_the_modules(m):
    dev = null_blk(m)
    assert re.search(r"SCSI phases +no: .*\n(.*\n)*NVMe phases +no: ", m.sh("iolat check"))
    assert trace(m, dev, f"dd if={dev} of=/dev/null count=1")[dev]["driver"] is None
    scsi_debug(m)
    assert re.search(r"SCSI phases +yes", m.sh("iolat check"))


@pytest.mark.on("5.10")
def test_d2c_agrees_with_btt_and_with_littles_law(m):
    dev = null_blk(m, delay_us=2000)
    with blktrace(m, dev) as folder:
        done = run_iolat(m, f"--gen randread,bs=4k,qd=4,runtime=2 {dev}", [dev])
    done.assert_equals_stat(dev)
    btt = m.sh(f"cd {folder}; blkparse -i t -O -d all.bin >/dev/null; btt -i all.bin")
    mean_s = float(re.search(r"^D2C +\S+ +(\S+)", btt, re.MULTILINE)[1])
    disk = done[dev]
    d2c = disk["ops"]["read"]["phases"]["d2c"]
    print(f"D2C: iolat {d2c['mean_ns']:.0f} ns, btt {mean_s * 1e9:.0f} ns")
    assert d2c["min_ns"] >= 2 * MS
    assert d2c["mean_ns"] == pytest.approx(mean_s * 1e9, rel=0.02)
    little = disk["ops"]["read"]["iops"] * d2c["mean_ns"] / 1e9
    assert disk["in_flight"]["mean"] == pytest.approx(little, rel=0.01 if done.skipped else 1e-9)


@pytest.mark.on("guests", "6.1", "newest")
@pytest.mark.order(1)
def test_no_program_has_faulted_since_boot(m):
    """A fault can crash 5.10. There, the commands of a SCSI scan name no disk."""
    pid = start_iolat(m, null_blk(m))
    scsi_debug(m)
    stop_iolat(m, pid)
    assert m.sh("cat /sys/kernel/tracing/kprobe_profile").split() == ["bpf_fault", "0", "0"]
