# SPDX-License-Identifier: GPL-2.0-or-later
"""The generator finds each kind of claim through every layer, and allows what shares no bytes."""

import re

import pytest
from devices import device_mapper, raid
from holders import attach, hold, image_of
from test_gen_guard import WRITE, digest, partitioned, refused


def in_use(m, target, *words):
    """Consent does not help, a dry run gives the same cause, and the bytes stay."""
    before = digest(m, target)
    refused(m, f"--destroy-data --gen {WRITE} {target}", "is in use", *words)
    preview = m.run(f"iolat --dry-run --gen {WRITE} {target}").err
    assert all(word in preview for word in ("would be refused", *words)), preview
    assert "--destroy-data" not in preview
    assert digest(m, target) == before


def written(m, target):
    before = digest(m, target)
    m.run(f"iolat --no-trace --gen {WRITE} {target}")
    assert digest(m, target) != before


@pytest.mark.parametrize(
    ("way", "word"),
    [
        ("ofd", "locked"),
        ("posix", "locked"),
        ("flock", "locked"),
        ("mapping", "mapped"),
        ("exclusive", "another program"),
    ],
)
def test_a_claim_on_a_device_covers_its_disk_and_its_partitions(m, way, word):
    disk = partitioned(m)
    holder = hold(m, f"{disk}p1", way)
    in_use(m, f"{disk}p1", word)
    in_use(m, disk, word)
    written(m, f"{disk}p2")
    m.run(f"iolat --no-trace --gen read,number_ios=1 {disk}p1")
    holder.terminate()
    holder.wait()
    hold(m, disk, way)
    in_use(m, f"{disk}p2", word)


@pytest.mark.parametrize("way", ["ofd", "posix", "flock", "mapping"])
def test_a_claim_through_another_node_is_seen_and_its_holder_named(m, way):
    dev, folder = m.loop("16M"), m.mount(m.loop("16M"))
    m.run(f"cp -a {dev} {folder}/node")
    holder = hold(m, f"{folder}/node", way)
    m.run(f"rm {folder}/node")
    in_use(m, dev, f"(pid {holder.pid})")


@pytest.mark.parametrize("way", ["ofd", "posix", "flock", "shared flock", "read lease", "mapping"])
def test_a_claim_on_a_file_is_seen_through_a_hard_link(m, way):
    m.run("seq 20000 >file; ln file link")
    holder = hold(m, "file", way)
    in_use(m, "link")
    assert holder.poll() is None


def test_a_write_lease_is_seen_and_not_broken(m):
    m.run("seq 20000 >file")
    holder = hold(m, "file", "write lease")
    refused(m, f"--destroy-data --gen {WRITE} file", "leased", f"(pid {holder.pid})")
    assert holder.poll() is None


def test_a_running_program_is_in_use(m):
    result = m.run(
        f"cp $(which bash) shell; ./shell -c 'iolat --destroy-data --gen {WRITE} shell; exit'", 2
    )
    assert "run or mapped into memory by shell" in result.err


def test_a_lock_is_seen_from_another_pid_namespace(m):
    dev = m.loop("16M")
    hold(m, dev, "flock")
    assert "locked" in m.run(f"unshare -pf --mount-proc iolat --gen {WRITE} {dev}", 2).err


def test_udevs_brief_lock_is_waited_for_and_a_lasting_one_is_refused(m):
    dev = m.loop("16M")
    # The lock ends when iolat first sleeps, which it does only to wait for it.
    m.run(f"""
        exec 3<{dev}; flock -s 3
        strace -o calls -e trace=clock_nanosleep iolat --no-trace --gen {WRITE} {dev} 3<&- &
        until grep -qs nanosleep calls || ! kill -0 $!; do sleep 0.01; done
        grep -q nanosleep calls; exec 3<&-; wait $!
    """)
    hold(m, dev, "shared flock")
    refused(m, f"--gen {WRITE} {dev}", "locked")


def with_a_flock(target, mode, then):
    """Starts iolat under a lock. Its sleeps are made longer, and `slept N` waits for the Nth."""
    slowly = "-e trace=clock_nanosleep -e inject=clock_nanosleep:delay_exit=100000"
    return f"""
        exec 3<{target}; flock {mode} 3; : >calls
        strace -o calls {slowly} iolat --no-trace --destroy-data --gen {WRITE} {target} 3<&- &
        slept() {{ until (($(grep -c nanosleep calls) >= $1)); do kill -0 $!; sleep 0.01; done; }}
        {then}; wait $!
    """


@pytest.mark.parametrize(("locked", "mode"), [("device", "-x"), ("file", "-x"), ("file", "-s")])
def test_the_flock_with_which_another_iolat_probes_is_waited_for(m, locked, mode):
    m.run("seq 20000 >file")
    target = m.loop("16M") if locked == "device" else "file"
    m.run(with_a_flock(target, mode, "slept 1; flock -u 3"))


def test_a_flock_that_comes_back_is_a_claim(m):
    m.run("seq 20000 >file")
    script = with_a_flock("file", "-x", "slept 1; flock -u 3; slept 4; flock -x 3")
    assert "is locked" in m.run(script, 2).err


def test_a_device_that_another_program_writes_needs_consent(m):
    dev = m.loop("16M")
    hold(m, dev, "reader")
    written(m, dev)
    m.run(f"exec 3<>{dev}; iolat --no-trace --gen {WRITE} {dev}; true")
    holder = hold(m, dev, "writer")
    refused(m, f"--gen {WRITE} {dev}", "open for writing", f"(pid {holder.pid})", "--destroy-data")
    m.run(f"iolat --no-trace --destroy-data --gen {WRITE} {dev}")


@pytest.mark.parametrize("way", ["ofd", "flock", "mapping"])
def test_a_claim_on_an_image_is_seen_from_the_loop_devices_over_it(m, way):
    lower = m.loop("16M")
    hold(m, image_of(m, lower), way)
    in_use(m, lower, "below it")
    m.run(f"rm {image_of(m, lower)}")
    in_use(m, attach(m, lower), "below it")


def test_a_mounted_image_is_seen_through_any_depth_of_loop_devices(m):
    first = m.loop("64M")
    mounted = attach(m, first)
    folder = m.mount(mounted, options="ro")
    top = image_of(m, first)
    for _ in range(3):
        top = attach(m, top)
        in_use(m, top, f"{mounted} is mounted on {folder}")


def test_a_mount_in_another_namespace_is_seen_through_layers(m):
    dev = m.loop("64M")
    top = attach(m, attach(m, image_of(m, dev)))
    m.run(f"mkfs.ext4 -q {dev}; mkdir mnt")
    inner = f"mount {dev} mnt; nsenter -t $$ -m iolat --destroy-data --gen {WRITE} {top}"
    assert f"{dev} is held" in m.run(f'unshare -m sh -ec "{inner}"; true', status=2).err


def test_offsets_add_up_through_the_layers(m):
    """The first partition is at 1 to 17 MiB."""
    disk = partitioned(m)
    m.mount(f"{disk}p1", options="ro")
    for base in (image_of(m, disk), disk):
        window = attach(m, base, "--offset 16M")
        written(m, attach(m, window, "--offset 1M --sizelimit 1M"))
        in_use(m, attach(m, window, f"--offset {(1 << 20) - 512} --sizelimit 1M"), "is mounted")


def test_an_idle_twin_and_a_file_in_a_mounted_image_are_not_in_use(m):
    written(m, attach(m, image_of(m, m.loop("16M"))))
    folder = m.mount(m.loop("64M"))
    m.run(f"iolat --no-trace --gen {WRITE} {folder}/new; truncate -s 1M {folder}/image")
    written(m, attach(m, f"{folder}/image"))


def test_a_dry_run_sees_two_jobs_on_the_same_bytes(m):
    disk = partitioned(m)
    jobs = f"--destroy-data --gen {WRITE},filename={disk}:{disk}p1"
    refused(m, jobs, "another job")
    assert "another job" in m.run(f"iolat --dry-run {jobs}").err
    m.run(f"iolat --no-trace --gen {WRITE},filename={disk}p1:{disk}p2")


def test_the_guards_work_grows_in_line_with_the_number_of_devices(m):
    devs = [m.loop("1M") for _ in range(12)]

    def opens(count):
        jobs = f"--gen {WRITE},filename={':'.join(devs[:count])}"
        m.run(f"strace -f -o calls -e trace=openat iolat --dry-run {jobs}")
        return len(re.findall(f'"{devs[0]}"', (m.dir / "calls").read_text()))

    assert 0 < opens(12) == opens(1)


def test_each_signature_is_found_among_many_devices(m):
    devs = [m.loop("1M") for _ in range(6)]
    m.run(f"mkswap {devs[1]}; mkswap {devs[5]}")
    notes = m.run(f"iolat --dry-run --gen {WRITE},filename={':'.join(devs)}").err
    assert re.findall(r"(/dev/\w+) holds a signature", notes) == [devs[1], devs[5]]


@pytest.mark.on("any guest")
def test_dm_and_md_are_followed_by_their_bytes(m):
    """The mounted file system is the image's first 16 MiB, which are 32768 sectors."""
    image = image_of(m, m.loop("64M"))
    folder = m.mount(attach(m, image, "--sizelimit 16M"), options="ro")
    twin = attach(m, image)
    written(m, device_mapper(m, "beside", f"0 2048 linear {twin} 32768"))
    over = device_mapper(m, "over", f"0 2048 linear {twin} 40000\n2048 2048 linear {twin} 30720")
    in_use(m, over, folder)
    in_use(m, device_mapper(m, "top", f"0 2048 linear {over} 2048"), folder)
    in_use(m, raid(m, 0, [attach(m, image), m.loop("64M")]), folder)


@pytest.mark.on("any guest")
def test_volumes_on_one_disk_do_not_hinder_each_other(m):
    disk = partitioned(m)
    m.mount(device_mapper(m, "home", f"0 32768 linear {disk} 0"))
    written(m, device_mapper(m, "free", f"0 2048 linear {disk} 32768"))
    written(m, device_mapper(m, "striped", f"0 2048 striped 1 128 {disk} 40960"))
    in_use(m, device_mapper(m, "alias", f"0 2048 linear {disk} 2048"), "same sectors")
    in_use(m, disk, "is built on it")


@pytest.mark.on("any guest")
def test_a_thin_volume_may_be_written_beside_a_mounted_one(m):
    m.run("modprobe dm_thin_pool")
    pool = device_mapper(m, "pool", f"0 131072 thin-pool {m.loop('8M')} {m.loop('64M')} 128 0")
    m.run("dmsetup message pool 0 'create_thin 0'; dmsetup message pool 0 'create_thin 1'")
    m.mount(device_mapper(m, "used", f"0 32768 thin {pool} 0"))
    written(m, device_mapper(m, "free", f"0 32768 thin {pool} 1"))
    in_use(m, pool, "is built on it")
