# SPDX-License-Identifier: GPL-2.0-or-later
"""The write guard, and everything else that is refused before the first I/O."""

import os
import pty
import struct
import subprocess

import pytest
from holders import attach
from machine import IOLAT

WRITE = "write,bs=4k,size=64k"


def refused(m, arguments, *words):
    """Exit 2, and one line that has the words."""
    result = m.run(f"iolat {arguments}", status=2)
    assert result.out == ""
    assert len(result.err.splitlines()) == 1, result.err
    for word in words:
        assert word in result.err


def digest(m, path):
    """Of the bytes that WRITE would change."""
    return m.sh(f"head -c 64k {path} | sha256sum")


def partitioned(m, table="gpt", first=",16M"):
    dev = m.loop("64M", flags="--partscan")
    m.run(f"printf 'label: {table}\\n{first}\\n,16M\\n' | sfdisk -q {dev}; partx -u {dev}")
    return dev


@pytest.mark.parametrize("consent", ["", "--destroy-data"])
@pytest.mark.parametrize("spec", [WRITE, "randrw,rwmixread=99", "trim", "'--rw=write --name=a'"])
def test_a_mounted_device_is_refused_through_a_link(m, spec, consent):
    dev = m.loop("64M")
    folder = m.mount(dev, options="ro")
    before = m.stat(dev)
    refused(m, f"{consent} --gen {spec} $(ln -s {dev} link; echo link)", "in use", folder)
    after = m.stat(dev)
    assert [after[key] - before[key] for key in ("write_ios", "discard_ios")] == [0, 0]


def test_a_disk_with_a_mounted_partition_is_refused_and_its_blank_one_is_not(m):
    dev = partitioned(m)
    folder = m.mount(f"{dev}p1", options="ro")
    before = digest(m, dev), digest(m, f"{dev}p1")
    refused(m, f"--destroy-data --gen {WRITE} {dev}", f"{dev}p1 is mounted on {folder}")
    m.run(f"iolat --gen {WRITE} {dev}p2")
    assert m.stat(f"{dev}p2")["write_sectors"] == 128
    assert (digest(m, dev), digest(m, f"{dev}p1")) == before


def test_a_mounted_device_may_be_read(m):
    dev = m.loop("64M")
    m.mount(dev)
    job = m.run(f"iolat --json --gen randread,number_ios=50 {dev}").json["jobs"][0]
    assert job["read"]["ios"] == 50


def test_a_mount_in_another_namespace_is_refused(m):
    dev = m.loop("64M")
    m.run(f"mkfs.ext4 -q {dev}; mkdir mnt")
    inner = f"mount {dev} mnt; nsenter -t $$ -m iolat --destroy-data --gen {WRITE} {dev}"
    assert "in use" in m.run(f'unshare -m sh -ec "{inner}"; true', status=2).err


def test_a_job_file_passes_through_the_same_guard(m):
    blank, mounted = m.loop("64M"), m.loop("64M")
    m.mount(mounted)
    (m.dir / "j.fio").write_text(
        f"[global]\nrw=write\nallow_mounted_write=1\n[a]\nfilename={blank}\n"
        f"[b]\nstonewall\nfilename={mounted}\n"
    )
    before = m.stat(blank)
    refused(m, "--destroy-data --job j.fio", f"{mounted} is in use")
    assert m.stat(blank)["write_ios"] == before["write_ios"]


def make_raid_member(m, dev):
    """A version 1.2 superblock, since the kernel here may have no md."""
    block = bytearray(256)
    struct.pack_into("<II", block, 0, 0xA92B4EFC, 1)
    struct.pack_into("<Q", block, 144, 8)
    (m.dir / "super").write_bytes(block)
    return f"dd if=super of={dev} bs=4k seek=1 conv=fsync status=none"


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ('ext4, label "home"', lambda m, dev: f"mkfs.ext4 -q -L home {dev}"),
        ("xfs", lambda m, dev: f"mkfs.xfs -q {dev}"),
        ("btrfs", lambda m, dev: f"mkfs.btrfs -q {dev}"),
        ("swap", lambda m, dev: f"mkswap {dev}"),
        ("LVM2_member", lambda m, dev: f"pvcreate --devices {dev} {dev}"),
        ("linux_raid_member", make_raid_member),
        ("partition table (gpt)", lambda m, dev: f"echo 'label: gpt' | sfdisk -q {dev}"),
        ("partition table (dos)", lambda m, dev: f"echo , | sfdisk -q --no-tell-kernel {dev}"),
    ],
)
def test_a_signature_is_named_and_needs_consent(m, name, make):
    dev = m.loop("320M")
    m.run(make(m, dev))
    before = digest(m, dev)
    refused(m, f"--gen {WRITE} {dev}", name, "--destroy-data")
    assert name in m.run(f"iolat --dry-run --gen {WRITE} {dev}").err
    m.run(f"iolat --dry-run --destroy-data --gen {WRITE} {dev}")
    assert digest(m, dev) == before
    m.run(f"iolat --destroy-data --gen {WRITE} {dev}")
    assert digest(m, dev) != before


def test_a_boot_loaders_partition_needs_consent(m):
    dev = partitioned(m, first=",1M,21686148-6449-6E6F-744E-656564454649")
    refused(m, f"--gen {WRITE} {dev}p1", "boot loader")


@pytest.mark.parametrize(("answer", "status"), [("yes\n", 0), ("y\n", 2), ("\n", 2), ("\x04", 2)])
def test_only_a_yes_at_a_terminal_is_consent(m, answer, status):
    dev = m.loop("64M")
    m.run(f"mkfs.ext4 -q {dev}")
    before = digest(m, dev)
    keyboard, terminal = pty.openpty()
    m.undo.callback(os.close, keyboard)
    m.undo.callback(os.close, terminal)
    os.write(keyboard, answer.encode())
    command = [IOLAT, "--gen", WRITE, dev]
    done = subprocess.run(
        command, stdin=terminal, stdout=subprocess.DEVNULL, stderr=terminal, timeout=30
    )
    assert m.succeeded(done.returncode) if status == 0 else done.returncode == status
    assert b"ext4" in os.read(keyboard, 4096)
    assert (digest(m, dev) == before) == (status == 2)


def test_a_piped_yes_is_not_consent(m):
    m.run("echo precious >file")
    assert "--destroy-data" in m.run(f"iolat --gen {WRITE} file <<<yes", status=2).err
    assert m.sh("cat file") == "precious"


def test_a_device_is_held_for_the_whole_run(m):
    dev = m.loop("64M")
    written = f"awk '{{print $5}}' /sys/class/block/{dev[5:]}/stat"
    result = m.run(f"""
        before=$({written})
        iolat --no-trace --gen write,rate_iops=100,runtime=60 {dev} >/dev/null &
        trap 'kill $!; wait' EXIT
        while [ $({written}) = $before ]; do sleep 0.02; done
        mkfs.ext4 -q {dev} </dev/null || echo mkfs refused
        iolat --destroy-data --gen {WRITE} {dev} || echo exit $?
    """)
    assert result.out.splitlines() == ["mkfs refused", "exit 2"]


def test_what_backs_a_loop_device_is_in_use(m):
    image = f"{m.scratch()}/image"
    m.run(f"truncate -s 64M {image}; ln {image} {image}.link")
    lower = attach(m, image)
    upper = attach(m, lower)
    refused(m, f"--destroy-data --gen {WRITE} {image}.link", f"it backs {lower}")
    refused(m, f"--destroy-data --gen {WRITE} {lower}", f"it backs {upper}")


def test_a_second_way_to_mounted_bytes_is_in_use(m):
    mounted = m.loop("64M")
    m.mount(mounted)
    twin = attach(m, m.sh(f"losetup -nO BACK-FILE {mounted}"))
    refused(m, f"--destroy-data --gen {WRITE} {twin}", f"{mounted} has the same backing file")
    refused(m, f"--destroy-data --gen {WRITE} {attach(m, mounted)}", "below it", "is mounted")


def test_active_swap_is_in_use(m):
    dev, file = m.loop("16M"), f"{m.mount(m.loop('64M'))}/swap file"
    m.run(f"head -c 8M /dev/zero >'{file}'; chmod 600 '{file}'")
    for path in (dev, file):
        m.run(f"mkswap '{path}'; swapon '{path}'")
        m.later(f"swapoff '{path}'")
        refused(m, f"--destroy-data --gen {WRITE} '{path}'", "active swap")


def test_a_locked_file_is_in_use(m):
    with open(m.dir / "image", "wb") as image:
        os.lockf(image.fileno(), os.F_LOCK, 0)
        refused(m, f"--destroy-data --gen {WRITE} image", "locked")


def test_a_read_only_device_is_refused(m):
    refused(m, f"--gen {WRITE} {m.loop('16M', flags='--read-only')}", "read-only")


def test_files_that_iolat_named_itself_are_used_again_unasked(m):
    folder = m.mount(m.loop("64M"))
    for _ in range(2):
        m.run(f"iolat --gen {WRITE} {folder}")
    refused(m, f"--gen {WRITE} {folder}/write.0.0", "64 KiB of data")


@pytest.mark.parametrize("target", ["/dev/sdzzz", "/dev/disk/by-id/iolat-none", "link"])
@pytest.mark.parametrize("spec", [WRITE, "randread,size=1m", "randread"])
def test_a_mistyped_device_is_not_created(m, target, spec):
    m.run("ln -s /dev/sdzzz link")
    refused(m, f"--destroy-data --gen {spec} {target}", "no such device")
    assert not os.path.lexists("/dev/sdzzz")


def test_a_devices_bare_name_does_not_become_a_file(m):
    dev = m.loop("16M")
    refused(m, f"--gen {WRITE} {dev[5:]}", f"write {dev} for the device")
    assert not (m.dir / dev[5:]).exists()


@pytest.mark.parametrize(
    ("options", "sector", "words"),
    [
        ("bs=1000", 512, "bs 1000 is not a multiple of the 512-byte block size"),
        ("bs=1k", 4096, "bs 1024 is not a multiple of the 4096-byte block size"),
        ("bs=4KiB", 512, "bs 4000"),
        ("bssplit=4k/50:4100/50", 512, "bs 4100"),
        ("offset=100", 512, "offset 100"),
        ("offset=1g", 512, "ends at 16 MiB"),
    ],
)
def test_a_misaligned_job_is_refused_beforehand(m, options, sector, words):
    dev = m.loop("16M", flags=f"--sector-size {sector}")
    before = m.stat(dev)
    refused(m, f"--gen randwrite,{options} {dev}", words)
    assert m.stat(dev)["write_ios"] == before["write_ios"]


def test_a_misaligned_job_creates_no_file(m):
    folder = m.mount(m.loop("64M", flags="--sector-size 4096"))
    refused(m, f"--gen write,bs=512,size=1m {folder}/new", "4096-byte block size")
    assert m.sh(f"ls {folder}") == "lost+found"


@pytest.mark.parametrize(("offset", "size"), [("50%", "100%"), ("768k", "50%"), ("25%", "50%")])
def test_a_share_of_a_file_stops_at_its_end_as_in_fio(m, offset, size):
    m.run("head -c 1M /dev/urandom >file")
    ours = m.run(f"iolat --no-trace --json --gen read,direct=0,offset={offset},size={size} file")
    fio = m.run(
        f"fio --name=a --filename=file --offset={offset} --size={size} --output-format=json"
    )
    assert ours.json["jobs"][0]["read"]["ios"] == fio.json["jobs"][0]["read"]["total_ios"]
    assert (m.dir / "file").stat().st_size == 1 << 20
