# SPDX-License-Identifier: GPL-2.0-or-later
"""The file and the real owner of each bio, against what programs are known to have done."""

import csv
import io
import os
from collections import Counter

import pytest
from browser import opened
from checks import gen, run_iolat, trace
from devices import cgroup, device_mapper, null_blk, raid
from test_top import Terminal

MIB = 1 << 20
MKFS = {
    "ext4": "mkfs.ext4 -q -E lazy_itable_init=1,lazy_journal_init=1",
    "xfs": "mkfs.xfs -q",
    "btrfs": "modprobe btrfs 2>/dev/null || true; mkfs.btrfs -q",
}


def mounted(m, name="ext4", options="defaults"):
    dev = m.loop("512M")
    return dev, m.mount(dev, MKFS[name] + " >/dev/null", options)


def write(path, mib, flags="conv=fsync", program="dd", block="1M"):
    size = f"bs={block} count={mib}M iflag=count_bytes"
    return f"{program} if=/dev/zero of={path} {size} {flags} status=none"


def tally(rows, key, op):
    """The bytes of one operation, by a member of the rows."""
    total = Counter()
    for row in rows:
        total[row[key]] += row["ops"][op]["bytes"]
    return +total


def assert_bytes(done, found, expected, only=False):
    """Exactly these MiB, less at most the bios whose ends the kernel skipped."""
    for name, mib in expected.items():
        assert found[name] <= mib * MIB, (name, found)
        assert found[name] == mib * MIB or done.skipped, (name, found)
    assert not only or set(found) - {None} <= set(expected), found


def assert_adds_up(done, dev):
    who = done[dev]["who"]
    for key in ("bios", "bytes"):
        assert sum(r[key] for r in who["files"]) == sum(r[key] for r in who["processes"])
    if not done.skipped:
        for op in ("read", "write"):
            in_rows = tally(who["files"], "kind", op).total()
            assert in_rows == done.rises[os.path.basename(dev)][f"{op}_sectors"] * 512


# ext4 meets the guests in the test of stacks.
@pytest.mark.parametrize(
    "name",
    [
        pytest.param("ext4", marks=pytest.mark.on("host")),
        pytest.param("xfs", marks=pytest.mark.on("host", "5.10")),
        pytest.param("btrfs", marks=pytest.mark.on("host", "guests")),
    ],
)
def test_every_way_to_read_and_write_is_charged_to_its_file(m, name):
    dev, top = mounted(m, name)
    m.run(
        f"""ln -s $(command -v dd) dirtier; cd {top}; mkdir a
        xfs_io -f -c 'pwrite -q -b 1m 0 3m' -c fsync -c 'fadvise -d 0 3m' old
        ln old a/linked; rm old; sync -f ."""
    )
    script = f"""
        {write(f"{top}/a/direct", 2, "oflag=direct conv=fsync", block="64k")}
        {write(f"{top}/a/before", 4, "", "./dirtier")}
        cd {top}
        mv a/before renamed
        xfs_io -f -c 'truncate 5m' -c 'mmap -w 0 5m' -c 'madvise -r' -c mwrite mapped
        exec 3>gone; rm gone; {write("/proc/self/fd/3", 1)}
        dd if=a/linked of=/dev/null bs=1M status=none
        xfs_io -dr -c 'pread -q -b 64k 0 2m' a/direct
        sync -f ."""
    done = trace(m, dev, script)
    who = done[dev]["who"]
    files = who["files"]
    written = {"renamed": 4, "mapped": 5, "a/direct": 2, "gone": 1}
    read = {"a/linked": 3, "a/direct": 2}
    for op, expected in (("write", written), ("read", read)):
        paths = {f"{top}/{path}": mib for path, mib in expected.items()}
        assert_bytes(done, tally(files, "path", op), paths, only=True)
    assert [row["path"] for row in files if row["deleted"]] == [f"{top}/gone"]
    inode = next(row["inode"] for row in files if row["path"] == f"{top}/renamed")
    assert inode == int(m.sh(f"stat -c %i {top}/renamed"))
    assert_bytes(done, tally(who["processes"], "comm", "write"), {"dirtier": 4})

    kinds = tally(files, "kind", "write")
    assert_bytes(done, kinds, {"data": 12})
    # btrfs may commit its trees for an fsync, in place of its log. That has a test of its own.
    assert kinds["metadata" if name == "btrfs" else "journal"], kinds
    assert set(kinds) <= {"data", "journal", "metadata"}, kinds
    assert_adds_up(done, dev)


def test_a_direct_buffer_that_maps_another_file_is_not_taken_for_it(m):
    dev, top = mounted(m)
    (m.dir / "copy.py").write_text(
        f"""import mmap, os
source = os.open("{top}/source", os.O_RDWR)
buffer = mmap.mmap(source, 0)
os.write(os.open("{top}/target", os.O_WRONLY | os.O_CREAT | os.O_DIRECT), buffer)
os.readv(os.open("{dev}", os.O_RDONLY | os.O_DIRECT), [buffer])"""
    )
    m.run(write(f"{top}/source", 2))
    done = trace(m, dev, "python3 copy.py")
    files = done[dev]["who"]["files"]
    assert_bytes(done, tally(files, "path", "write"), {f"{top}/target": 2}, only=True)
    assert set(tally(files, "path", "read")) <= {None}


def test_a_reused_inode_number_is_another_file(m):
    dev, top = mounted(m)
    script = "".join(f"{write(f'{top}/{n}', n)}; rm {top}/{n}\n" for n in (1, 2, 3))
    done = trace(m, dev, script)
    files = [row for row in done[dev]["who"]["files"] if row["kind"] == "data"]
    assert len({row["inode"] for row in files}) == 1
    assert_bytes(done, tally(files, "path", "write"), {f"{top}/{n}": n for n in (1, 2, 3)}, True)


def test_long_paths_and_paths_that_no_longer_hold(m):
    dev, top = mounted(m)
    deep, long = "x/" * 70, f"{'y' * 250}/" * 10
    m.run(f"cd {top}; mkdir -p {deep} {long} folder")
    script = f"""cd {top}; {write(deep + "f", 1)}; {write(long + "f", 2)}
        {write("folder/f", 3, "")}; mv folder moved
        {write("first", 4, "")}; ln first second; exec 3<first; rm first; sync -f ."""
    done = trace(m, dev, script)
    files = [row for row in done[dev]["who"]["files"] if row["kind"] == "data"]
    expected = {None: 1, f"{top}/{long}f": 2, f"{top}/moved/f": 3, f"{top}/second": 4}
    assert_bytes(done, tally(files, "path", "write"), expected, only=True)


def test_top_and_the_page_show_files(m):
    _, top = mounted(m)
    name = f"{top}/<b>{'long' * 10}.db"
    m.run(write(f"'{name}'", 1))
    load = "--gen randread,rate_iops=200"
    m.run(f"iolat --html page.html {load},runtime=200ms '{name}'")
    with opened(m.dir / "page.html") as page:
        assert name in page.locator("td.path").all_inner_texts()
    m.run(f"ln -s '{name}' link")
    terminal = Terminal(m, f"{load},runtime=60 link")
    terminal.shows(r" file\n.*  \.\.\..*longlong\.db$")
    terminal.do("send-keys q")
    terminal.shows("^status")


@pytest.mark.on("host", "5.10")
def test_btrfs_snapshots_and_compression(m):
    dev, top = mounted(m, "btrfs")
    m.run("ln -s $(command -v dd) dirtier")
    m.run(
        f"""cd {top}; btrfs -q subvolume create a; {write("a/f", 1)}
        btrfs -q subvolume snapshot a b; : >packed; chattr +c packed"""
    )
    script = f"""cd {top}; {write("a/f", 2, "oflag=direct conv=notrunc")}
        {write("b/f", 3, "conv=fsync,notrunc")}; {write("packed", 4, program=m.dir / "dirtier")}"""
    done = trace(m, dev, script)
    found = tally(done[dev]["who"]["files"], "path", "write")
    assert_bytes(done, found, {f"{top}/a/f": 2, f"{top}/b/f": 3})
    assert 0 < found[f"{top}/packed"] < MIB
    owners = tally(done[dev]["who"]["processes"], "comm", "write")
    assert owners["dirtier"] >= found[f"{top}/packed"]
    assert tally(done[dev]["who"]["files"], "kind", "write")["unknown"] == 0


def test_btrfs_writes_its_log_for_the_fsync_of_a_new_file(m):
    dev, top = mounted(m, "btrfs")
    done = trace(m, dev, write(f"{top}/f", 1))
    assert tally(done[dev]["who"]["files"], "kind", "write")["journal"] or done.skipped


def test_a_mounted_subvolume_and_another_mount_namespace(m):
    dev, folder = m.loop("512M"), m.scratch()
    mount = f"mount -o subvol=home {dev} {folder}"
    m.run(
        f"""mkfs.btrfs -q {dev} >/dev/null
        unshare -m sh -ec 'mount {dev} {folder}; btrfs -q subvolume create {folder}/home'"""
    )
    m.later(f"! mountpoint -q {folder} || umount {folder}")

    def only_file(done):
        (row,) = (row for row in done[dev]["who"]["files"] if row["kind"] == "data")
        assert row["path"] == f"{folder}/f"
        return row

    # The namespace, and later the mount, must last until iolat has looked at it.
    inside = f"{mount}; {write(f'{folder}/f', 1)}; sleep 1"
    assert only_file(trace(m, dev, f"unshare -m sh -ec '{inside}'"))["seen_by_pid"]
    unmounted = f"{mount}; {write(f'{folder}/f', 1, '')}; sleep 1; umount {folder}"
    assert only_file(trace(m, dev, unmounted))["seen_by_pid"] is None


def test_filters_and_recordings_know_files_and_dirtiers(m):
    dev, top = mounted(m)
    group = cgroup(m, f"iolat-test-{m.dir.name}")
    m.run(f"mkdir {top}/secret {top}/secret2; ln -s {top}/secret link")
    odd = r"secret/a b\x0a\xff,\\"
    script = f"""
        (echo $BASHPID >{group}/cgroup.procs; {write(f"{top}/$'{odd}'", 2, "")})
        head -c 3M /dev/zero >{top}/secret2/b; sync -f {top}"""
    live = trace(m, dev, script, options="-w r")
    odd_path = f"{top}/{odd}"

    def chosen(options):
        report = m.run(f"iolat report --json {options} r").json
        return tally(report["devices"][0]["who"]["files"], "path", "write")

    assert chosen("") == tally(live[dev]["who"]["files"], "path", "write")
    in_group = f"--cgroup /{os.path.basename(group)}"
    for options in ("--comm dd", in_group, "--file link/", f"--file '{odd_path}'"):
        assert_bytes(live, chosen(options), {odd_path: 2}, only=True)
    assert_bytes(live, chosen(f"--file {top}/x/../secret2/b"), {f"{top}/secret2/b": 3}, only=True)
    volume = m.dir / "volumes/one"
    m.run(f"mkdir -p {volume}; mount --bind {top}/secret2 {volume}")
    m.later(f"umount {volume}")
    for path in (volume / "b", volume, volume.parent):
        assert_bytes(live, chosen(f"--file {path}"), {f"{top}/secret2/b": 3}, only=True)
    assert "--file chose nothing" in m.run(f"iolat report --file {top}/secre r").err

    text = m.sh("iolat report r")
    assert "By file" in text
    assert f", in {top}/secret" in m.run(f"iolat report --file {top} r").words
    rows = list(csv.DictReader(io.StringIO(m.sh("iolat ios --csv r"))))
    assert list(rows[0])[-3:] == ["file_kind", "inode", "path"]
    assert {row["path"] for row in rows if row["file_kind"] == "data"} <= {
        odd_path,
        f"{top}/secret2/b",
    }
    assert m.sh("iolat ios --comm head r").endswith(f" {top}/secret2/b")
    for command in (
        "report",
        "report --json",
        "ios",
        "ios --json",
        "report --html /dev/stdout -o o",
    ):
        assert "secret" not in m.sh(f"iolat {command} --no-paths r")


def test_no_paths_and_block_only_leave_no_path_in_a_recording(m):
    dev, top = mounted(m)
    done = trace(m, dev, write(f"{top}/secret", 2), options="--no-paths -w bare")
    inode = int(m.sh(f"stat -c %i {top}/secret"))
    assert_bytes(done, tally(done[dev]["who"]["files"], "inode", "write"), {inode: 2})
    text = m.sh("iolat report bare")
    assert f"inode {inode}" in text and "secret" not in text + m.sh("iolat report --json bare")
    done = trace(m, dev, write(f"{top}/secret", 2), options="--block-only")
    assert done[dev]["who"]["files"] == []
    assert "leaves out" in m.run(f"iolat --block-only --file {top} {dev}", status=2).err


def test_pages_dirtied_before_the_trace_are_said_to_have_no_dirtier(m):
    dev, top = mounted(m)
    m.run(write(f"{top}/early", 2, ""))
    assert "counts for kernel workers" in m.sh(f"iolat {dev} -- sync -f {top}")


def test_a_flight_recording_names_a_file_that_was_named_before_it_begins(m):
    dev, top = mounted(m)
    m.run(f"{write(f'{top}/f', 1)}; mkdir flight")
    options = "--flight flight --trigger 1us --flight-before 100ms --flight-files 100"
    run_iolat(m, f"{options} --gen randread,rate_iops=200,runtime=2 {top}/f")
    for saved in (m.dir / "flight").glob("*.iolat"):
        report = m.run(f"iolat report --json {saved}").json
        assert set(tally(report["devices"][0]["who"]["files"], "path", "read")) == {f"{top}/f"}
        assert report["trigger"]["file"]["path"] == f"{top}/f"
    assert list((m.dir / "flight").glob("*.iolat"))


@pytest.mark.on("host", "5.10")
def test_raw_io_and_its_dirtier(m):
    dev = m.loop()
    m.run("ln -s $(command -v dd) dirtier")
    script = f"""exec 3<{dev}; {write(dev, 2, "", "./dirtier")}; sync {dev}
        {write(dev, 1, "oflag=direct", block="64k")}; {gen(dev, "write,qd=4,bs=64k,size=1m")}"""
    done = trace(m, dev, script)
    assert set(tally(done[dev]["who"]["files"], "kind", "write")) == {"raw"}
    assert_bytes(done, tally(done[dev]["who"]["processes"], "comm", "write"), {"dirtier": 2})


@pytest.mark.on("6.1")
def test_swap(m):
    # A loop device would charge its own pages to the cgroup, and swap those too.
    dev, group = null_blk(m, options="memory_backed=1"), cgroup(m, "swapping")
    m.run(f"mkswap -q {dev}; swapon {dev}; echo 8M >{group}/memory.max")
    m.later(f"swapoff {dev}")
    script = f"""echo $$ >{group}/cgroup.procs
        dd if=/dev/zero bs=12M count=1 status=none | cat >/dev/null"""
    files = trace(m, dev, script)[dev]["who"]["files"]
    assert set(tally(files, "kind", "write")) == set(tally(files, "kind", "read")) == {"swap"}


def assert_carried(m, top_dev, targets, copies):
    """`copies` says how many times each device, or group of devices, gets the data."""
    top = m.mount(top_dev, MKFS["ext4"])
    group = cgroup(m, "stacked")
    m.run("ln -sf $(command -v dd) dirtier; ln -sf $(command -v dd) direct")
    for target in targets:
        script = f"""(echo $BASHPID >{group}/cgroup.procs; {write(f"{top}/a", 2, "", "./dirtier")})
            {write(f"{top}/b", 1, "oflag=direct", "./direct", "64k")}; sync -f {top}
            ./direct if={top}/b of=/dev/null bs=64k iflag=direct status=none; rm {top}/[ab]"""
        done = trace(m, target, script, watch=())
        for dev in copies:
            who = done[dev]["who"]
            files = {f"{top}/a": 2, f"{top}/b": 1}
            assert_bytes(done, tally(who["files"], "path", "write"), files, only=True)
            assert_bytes(
                done, tally(who["processes"], "comm", "write"), {"dirtier": 2, "direct": 1}
            )
            assert_bytes(done, tally(who["cgroups"], "cgroup", "write"), {"/stacked": 2})
            assert tally(who["files"], "kind", "write")["journal"]
            assert set(tally(who["files"], "kind", "read")) <= {"data", "metadata"}


@pytest.mark.on("5.10", "6.12")
def test_through_dm_crypt_on_a_mirror(m):
    disks = [m.loop("32M"), m.loop("32M")]
    array = raid(m, 1, disks)
    m.run("modprobe dm_crypt")
    top = device_mapper(m, "secret", f"0 61440 crypt cipher_null-ecb - 0 {array} 0")
    # The layers above a target are followed even if they are not traced.
    assert_carried(m, top, [top, " ".join(disks)], disks)
