# SPDX-License-Identifier: GPL-2.0-or-later
"""The generator's figures, against the device's own counters and against each other."""

import json
import shutil

import pytest
from machine import IOLAT

ENGINES = [
    "psync",
    "sync",
    "vsync",
    "libaio,qd=8",
    "io_uring,qd=8",
    "io_uring,qd=8,fixedbufs,iodepth_batch=4,iodepth_batch_complete=0",
]


def generate(m, spec, target, flags="--no-trace"):
    return m.run(f"iolat --json {flags} --gen '{spec}' {target}").json["jobs"][0]


@pytest.mark.on("host", "5.10")
@pytest.mark.parametrize("engine", ENGINES)
def test_counts_equal_the_devices_stat(m, engine):
    dev = m.loop("16M", nomerges=2)
    before = m.stat(dev)
    spec = f"randrw,bs=4k,8k,numjobs=2,number_ios=500,ioengine={engine}"
    job = generate(m, spec, dev, "--no-trace --destroy-data")
    after = m.stat(dev)
    assert job["read"]["ios"] + job["write"]["ios"] == 1000
    assert sum(level["ios"] for level in job["depths"]) == 1000
    for op in ("read", "write"):
        assert job[op]["ios"] == after[f"{op}_ios"] - before[f"{op}_ios"]
        assert job[op]["bytes"] == 512 * (after[f"{op}_sectors"] - before[f"{op}_sectors"])
        assert job[op]["slat"]["count"] == (job[op]["ios"] if "qd" in engine else 0)


@pytest.mark.on("host", "5.10")
@pytest.mark.parametrize("engine", ["libaio", "io_uring"])
def test_queued_syncs_reach_the_device(m, engine):
    dev = m.loop("16M", nomerges=2)
    before = m.stat(dev)
    job = generate(m, f"randwrite,qd=8,fsync=1,number_ios=200,ioengine={engine}", dev, "")
    after = m.stat(dev)
    assert (job["write"]["ios"], job["flush"]["ios"]) == (200, 199)
    assert after["write_ios"] - before["write_ios"] == 200 + 199  # a sync is an empty write
    assert after["flush_ios"] > before["flush_ios"]
    assert (job["flush"]["cached"], job["flush"]["unjoined"]) == (0, 199)


def test_a_recording_keeps_the_times_of_verify(m):
    spec = "write,size=1m,qd=4,verify=crc32c"
    live = generate(m, spec, m.loop("16M"), "-w run.iolat")
    assert live["read"]["runtime_ns"] + live["write"]["runtime_ns"] == live["runtime_ns"]
    assert m.run("iolat report --json run.iolat", status=None).json["jobs"][0] == live


def test_direct_mmap_reaches_the_device_every_time(m):
    dev = m.loop("16M")
    before = m.stat(dev)
    generate(m, "randread,ioengine=mmap,size=16k,io_size=400k", dev)
    assert m.stat(dev)["read_sectors"] - before["read_sectors"] == 800


@pytest.mark.parametrize(
    ("option", "resolved"),
    [("runtime=30sec", "for 30.0 s"), ("bs=1.5k", "bs 1536 B"), ("bs = 8k", "bs 8 KiB")],
)
def test_values_that_fio_misreads_mean_what_they_say(m, option, resolved):
    dev = m.loop("16M")
    (m.dir / "j.fio").write_text(f"[a]\ntime_based\nruntime=1\n{option}\n")
    for source in (f"--gen 'read,{option}'", "--job j.fio"):
        assert resolved in m.run(f"iolat --dry-run {source} {dev}").out


def test_psync_says_that_its_depth_is_one(m):
    result = m.run(f"iolat --gen randread,ioengine=psync,qd=16,number_ios=100 {m.loop('16M')}")
    assert "the depth is 1, not 16; use ioengine=libaio or io_uring" in result.err
    assert "psync, depth 1," in result.out
    assert "100% at 1" in result.out


def test_slat_and_clat_make_up_lat_with_a_polling_thread(m):
    spec = "randread,ioengine=io_uring,sqthread_poll,qd=8,number_ios=2000"
    read = generate(m, spec, m.loop("16M"))["read"]
    slat, clat, lat = read["slat"], read["clat"], read["lat"]
    assert slat["count"] == clat["count"] == lat["count"] == 2000
    assert slat["mean_ns"] + clat["mean_ns"] == pytest.approx(lat["mean_ns"], abs=0.01)
    assert clat["max_ns"] <= lat["max_ns"] and clat["min_ns"] <= lat["min_ns"]


@pytest.mark.parametrize("engine", ["libaio", "io_uring", "libaio,iodepth_batch=16"])
def test_waiting_for_a_rate_limit_is_not_latency(m, engine):
    """The pause between I/Os is 20 ms, and the device answers in a fraction of one."""
    dev = m.loop("16M")
    spec = f"randread,rate_iops=50,number_ios=20,ioengine={engine}"
    shallow, deep = (generate(m, f"{spec},qd={depth}", dev) for depth in (1, 64))
    assert deep["runtime_ns"] >= 380e6
    assert deep["depths"][0]["ios"] >= 15
    assert deep["read"]["lat"]["p50_ns"] < shallow["read"]["lat"]["p50_ns"] + 4e6


def test_each_direction_of_a_mix_has_its_own_rate(m):
    job = generate(m, "randrw,rate_iops=400,100,qd=4,runtime=500ms", m.loop("16M"))
    assert job["read"]["ios"] == pytest.approx(200, rel=0.15)
    assert job["write"]["ios"] == pytest.approx(50, rel=0.15)


def test_a_group_is_the_sum_of_its_jobs(m):
    specs = "--gen read,size=1m --gen randread,size=2m,qd=4 --gen read,size=64k,stonewall"
    report = m.run(f"iolat --json {specs} {m.loop('16M')}").json
    assert [(job["name"], job["group"]) for job in report["jobs"]] == [
        ("read", 0),
        ("randread", 0),
        ("read-2", 1),
    ]
    first, second = report["groups"]
    assert (first["read"]["ios"], second["read"]["ios"]) == (768, 16)
    assert first["read"]["slat"]["count"] == 512
    together = report["jobs"][:2]
    assert first["read"]["lat"]["max_ns"] == max(j["read"]["lat"]["max_ns"] for j in together)
    assert first["cpu"]["context_switches"] == sum(j["cpu"]["context_switches"] for j in together)


def test_spinning_is_user_time_and_sleeping_is_not(m):
    dev = m.loop("16M")
    spec = "read,number_ios=31,thinktime=10ms"
    asleep, spinning = (generate(m, f"{spec},thinktime_spin={t}", dev) for t in ("0", "10ms"))
    assert asleep["runtime_ns"] >= 300e6 and asleep["cpu"]["context_switches"] >= 30
    assert spinning["cpu"]["user_ns"] > max(30e6, 3 * asleep["cpu"]["user_ns"])


def test_threads_are_pinned_and_memory_is_locked(m):
    cpus = m.sh("python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])'").split()
    spec = f"read,numjobs={len(cpus)},lockmem=2m,rate_iops=10,cpus_allowed={','.join(cpus)}"
    result = m.run(f"""
        iolat --no-trace --gen {spec},cpus_allowed_policy=split {m.loop("16M")} >/dev/null &
        trap 'kill $!; wait' EXIT
        until grep -q 'VmLck:\\s*{2048 * len(cpus)} kB' /proc/$!/status; do
            kill -0 $!; sleep 0.02
        done
        grep -h Cpus_allowed_list $(grep -l iolat-gen /proc/$!/task/*/status) | cut -f2 | sort -n
    """)
    assert result.out.split() == cpus


@pytest.mark.parametrize("engine", ["psync", "libaio,qd=8", "io_uring,qd=8", "mmap,direct=0"])
def test_a_failed_write_ends_the_run_and_is_reported(m, engine):
    """The loop device's own file system fills up."""
    small = m.scratch()
    m.run(f"mount -t tmpfs -o size=1m none {small}; truncate -s 16M {small}/image")
    m.later(f"umount --lazy {small}")
    dev = m.sh(f"losetup --find --show {small}/image")
    m.later(f"losetup -d {dev}")
    spec = f"write,bs=64k,size=4m,end_fsync=1,ioengine={engine}"
    result = m.run(f"iolat --no-trace --json --gen {spec} {dev}", status=1)
    job = result.json["jobs"][0]
    assert job["errors"] >= 1 and job["write"]["ios"] >= 1
    assert f"{dev} failed" in result.err


@pytest.mark.parametrize("mkfs", ["mkfs.ext4 -q", "mkfs.xfs -q"])
def test_a_new_file_is_filled_before_the_trace_and_read_from_the_device(m, mkfs):
    # Otherwise ext4 reads its block bitmaps at a random time in the seconds after mounting.
    options = "noatime,no_prefetch_block_bitmaps" if "ext4" in mkfs else "noatime"
    folder = m.mount(m.loop("320M"), mkfs=mkfs, options=options)
    report = m.run(f"iolat --json --gen randread,size=8m,qd=4 {folder}/new").json
    ops = report["devices"][0]["ops"]
    assert report["jobs"][0]["read"]["bytes"] == 8 << 20
    m.near(ops["read"]["bytes"] / 4096, 2048)
    assert ops["write"]["bytes"] < 1 << 20


def test_a_percentage_of_a_new_file_gets_a_note(m):
    command = "iolat --dry-run --gen write,size=1m,offset=50%,direct=0 file"
    assert "fio starts such a file at offset 0" in m.run(command).err
    assert "fio starts" not in m.run(f"truncate -s 4M file; {command}").err


def test_reading_holes_is_pointed_out(m):
    m.run("truncate -s 1M sparse")
    assert "never written" in m.run("iolat --no-trace --gen read,size=1m,direct=0 sparse").err


def test_verify_finds_what_changed_behind_its_back(m):
    dev = m.loop("16M")
    job = generate(m, "randwrite,size=4m,qd=8,verify=crc32c", dev)
    assert job["read"]["bytes"] == job["write"]["bytes"] == 4 << 20
    m.run(f"printf iolat | dd of={dev} bs=1 seek=1234700 conv=fsync status=none")
    result = m.run(f"iolat --gen read,bs=1m,size=4m,verify=crc32c {dev}", status=1)
    assert f"failed at offset 1234432 of {dev}: the checksum is wrong" in result.err


def test_a_stop_before_the_reading_back_is_pointed_out(m):
    result = m.run(f"iolat -d 200ms --gen write,size=8m,rate_iops=100,verify=md5 {m.loop('16M')}")
    assert "stopped before verify had read back" in result.err


def test_it_needs_no_privilege_without_tracing(m):
    folder = m.scratch()
    shutil.copy(IOLAT, folder)
    nobody = f"chmod 777 {folder}; cd {folder}; setpriv --reuid=65534 --regid=65534 --clear-groups"
    result = m.run(f"{nobody} ./iolat --no-trace --json --gen write,size=1m,direct=0 file")
    assert result.json["jobs"][0]["write"]["ios"] == 256
    dev = m.loop("16M")
    assert "use sudo" in m.run(f"{nobody} ./iolat --no-trace --gen read {dev}", status=2).err
    assert "16 MiB" in m.run(f"{nobody} ./iolat --dry-run --gen read {dev}").out


def test_any_bytes_make_a_name(m):
    (m.dir / "j.fio").write_bytes(b"[a\xff\x1b[2J\xe2\x80\xae]\nsize=8k\ndescription=\xfe\n")
    for flags in ("--dry-run", "--no-trace", "--no-trace --output-format=fio-json"):
        out = m.run(f"iolat {flags} --job j.fio {m.scratch()}").out
        assert "\x1b" not in out and "\u202e" not in out
    assert json.loads(out)["jobs"][0]["jobname"] == r"a\xff\x1b[2J\xe2\x80\xae"


def test_memory_does_not_follow_the_length_of_the_run(m):
    folder = m.scratch()
    peak = "import os, sys; print(os.wait4(os.spawnvp(os.P_NOWAIT, 'iolat', sys.argv), 0)[2][2])"

    def peak_kib(count):
        spec = f"randread,bs=512,size=4m,io_size={512 * count},numjobs=8,direct=0,invalidate=0"
        return int(m.sh(f'python3 -Sc "{peak}" --no-trace -o out --gen {spec} {folder}'))

    short, long = peak_kib(20_000), peak_kib(200_000)
    assert long < short + 1024 and long < 24 << 10
