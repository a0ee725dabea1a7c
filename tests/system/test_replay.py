# SPDX-License-Identifier: GPL-2.0-or-later
"""iolat replay, read_iolog and sweep --replay, against stat, fio and planted delays."""

import json
import re

import pytest
from checks import MS, run_iolat, start_iolat, stop_iolat, trace
from devices import SlowDisk, add_partitions, null_blk
from machine import ROOT

CAPTURES = ROOT / "tests/replay/captures"
CLASSES = ("read", "write", "discard", "flush")
KIB, MIB = 1 << 10, 1 << 20


def replay_of(report):
    return report["jobs"][0]["replay"]


def amounts(side):
    return {name: (side[name]["ios"], side[name]["bytes"]) for name in CLASSES if side[name]["ios"]}


def iolog(m, ios, name="log", file="/dev/nothing"):
    """A log of version 3, from (microseconds, action, offset, length)."""
    lines = [f"{us} {file} {action} {offset} {length}" for us, action, offset, length in ios]
    (m.dir / name).write_text("\n".join(["fio version 3 iolog", f"0 {file} add", *lines, ""]))
    return name


def blkparse_text(m, events, name="text"):
    """blkparse's lines, from (device, seconds, pid, the rest of the line)."""
    lines = (
        f"{device} 0 {n + 1} {seconds:.9f} {pid} {rest}\n"
        for n, (device, seconds, pid, rest) in enumerate(events)
    )
    (m.dir / name).write_text("".join(lines))
    return name


def run_replay(m, arguments, dev, status=0):
    """The report, and how the device's stat rose."""
    before = m.stat(dev)
    report = m.run(f"iolat replay --json {arguments} {dev}", status).json
    return report, {key: value - before[key] for key, value in m.stat(dev).items()}


def untraced(m, arguments, dev, status=0):
    report, rise = run_replay(m, f"--no-trace {arguments}", dev, status)
    return replay_of(report), rise


def bios(rise, group):
    """As the kernel counted them: their number, and their bytes."""
    return rise[f"{group}_ios"] + rise[f"{group}_merges"], rise[f"{group}_sectors"] * 512


def queued(m, recording):
    """The (RWBS, sector, sectors) of each bio in a recording."""
    lines = m.sh(f"iolat events -a queue -f '%a %d %S %n\\n' {recording}").splitlines()
    return [(w[1], int(w[2]), int(w[3])) for w in map(str.split, lines) if w[:1] == ["Q"]]


def test_a_bursty_load(m):
    source, target = m.loop(), m.loop()
    load = (
        f"fio --filename={source} --direct=1 --output-format=json --output=fio.json"
        " --name=bursts --ioengine=libaio --iodepth=16 --rw=randrw --bssplit=4k/80:64k/20"
        " --thinktime=20ms --thinktime_blocks=64 --number_ios=1280"
        " --name=log --rw=write --rate_iops=200 --fdatasync=1 --number_ios=60"
        " --name=trims --rw=randtrim --rate_iops=50 --bs=1m --number_ios=10"
    )
    original = trace(m, source, load, options="-w load.iolat")
    report, rise = run_replay(m, "-w again.iolat --destroy-data load.iolat", target)
    replay = replay_of(report)
    issued = amounts(replay["replayed"])

    assert issued == amounts(replay["original"])
    assert replay["complete"] and not any(replay["omitted"].values())
    jobs = json.loads((m.dir / "fio.json").read_text())["jobs"]
    for ours, fios in (("read", "read"), ("write", "write"), ("discard", "trim")):
        count, size = (sum(job[fios][key] for job in jobs) for key in ("total_ios", "io_bytes"))
        original.near(issued[ours][0], count)
        assert abs(issued[ours][1] - size) <= original.skipped.misses * MIB
    assert bios(rise, "read") == issued["read"]
    assert bios(rise, "discard") == issued["discard"]
    assert bios(rise, "write") == (issued["write"][0] + issued["flush"][0], issued["write"][1])
    assert issued["flush"][0] >= 50

    # Each owner has a thread, and no I/O comes early.
    threads = m.sh("iolat events -a queue -f '%a %p %C\\n' again.iolat").splitlines()
    assert (
        len(replay["streams"]) == len({q for q in threads if re.fullmatch(r"Q \d+ re:fio", q)}) == 3
    )
    late_ns = replay["lateness"]["max_ns"]
    assert abs(replay["replayed"]["length_ns"] - replay["original"]["length_ns"]) <= late_ns
    assert m.run("iolat report --json again.iolat").json == report


@pytest.mark.parametrize("capture", ["flush", "splits", "merges"])
def test_a_capture_gives_the_bios_that_blkparse_shows(m, capture):
    text = m.sh(f"zstdcat {CAPTURES}/{capture}/blkparse.txt.zst")
    lines = [words for words in map(str.split, text.splitlines()) if words[5:6] == ["Q"]]
    sizes = [int(words[9]) * 512 for words in lines if words[8:9] == ["+"]]
    arguments = f"--speed max --fit wrap {CAPTURES}/{capture}/{capture}"
    replay, rise = untraced(m, f"--destroy-data {arguments}", m.loop("64M"))
    assert replay["replayed"]["ios"] == len(lines) >= 20
    assert (rise["read_sectors"] + rise["write_sectors"]) * 512 == sum(sizes)
    assert replay["lateness"] is None
    for stream in replay["streams"]:
        assert stream["replayed"]["max_depth"] <= stream["original"]["max_depth"]


def test_flags_and_sizes_reach_the_target(m):
    """The capture has Q events alone, as people make them for fio."""
    dev = m.loop()
    ios = ["FWFS 8 + 8", "WS 16 + 8", "FWS", "R 4096 + 16384", "D 65536 + 2048", "WFS 24 + 8"]
    events = [("8,0", 0.03 * n, 70, f"Q {what} [db]") for n, what in enumerate(ios)]
    text = blkparse_text(m, events)
    replay = replay_of(run_replay(m, f"<{text} --iodepth 1 --destroy-data -w out.iolat -", dev)[0])
    assert amounts(replay["replayed"]) == {
        "read": (1, 8 * MIB),
        "write": (3, 12 * KIB),
        "discard": (1, MIB),
        "flush": (1, 0),
    }
    assert replay["original"]["max_depth"] is None
    seen = queued(m, "out.iolat")
    writes = [(rwbs, sector if size else None) for rwbs, sector, size in seen if "W" in rwbs]
    expected = [("FWS", None), ("WFS", 8), ("WS", 16), ("FWS", None), ("WFS", 24)]
    assert writes == expected or m.skipped().misses


def test_a_trace_without_q_gives_its_requests(m):
    events = [
        ("8,0", 0.001 * n + delay, 70, f"{action} R {64 * n} + 16 [{tail}]")
        for n in range(20)
        for delay, action, tail in ((0, "D", "db"), (0.0005, "C", 0))
    ]
    replay, rise = untraced(m, blkparse_text(m, events), m.loop())
    assert replay["of_requests"]
    assert bios(rise, "read") == amounts(replay["replayed"])["read"] == (20, 160 * KIB)


def test_several_devices_need_a_choice(m):
    dev = m.loop()
    events = [
        ("8,16" if n % 3 else "8,0", 0.001 * n, 70, f"Q R {n * 64} + 8 [db]") for n in range(9)
    ]
    text = blkparse_text(m, events)
    assert "(3 I/Os)" in (error := m.run(f"iolat replay {text} {dev}", 2).err)
    assert "choose one with --device" in error
    assert "no I/O on sdz" in m.run(f"iolat replay --device sdz {text} {dev}", 2).err
    assert bios(untraced(m, f"--device 8,16 {text}", dev)[1], "read") == (6, 24 * KIB)


def test_a_partition_counts_from_its_own_start(m):
    disk = m.loop("64M", "--partscan")
    add_partitions(m, disk, (32768, 32768))
    m.run("udevadm settle 2>/dev/null || true")
    m.later(f"partx --delete --nr 1 {disk}")
    node = f"{m.scratch()}/part"
    m.run(f"mknod {node} b $(tr : ' ' </sys/class/block/{disk.removeprefix('/dev/')}p1/dev)")
    m.run(f"iolat -w part.iolat --gen write,offset=1m,size=64k {node}")
    plan = m.sh(f"iolat replay --dry-run --op write part.iolat {m.loop('16M')}")
    assert f"between offsets {MIB} and {MIB + 64 * KIB}" in plan


def test_offsets_and_blocks_that_the_target_cannot_take(m):
    dev = m.loop("16M", "--sector-size 4096")
    ios = [(n, "read", (1 << 40) + n * 8192, 8192) for n in range(10)] + [(20, "read", 512, 512)]
    log = iolog(m, ios)
    assert "--fit scale or --fit wrap" in m.run(f"iolat replay {log} {dev}", 2).err
    for fit in ("scale", "wrap"):
        replay, rise = untraced(m, f"--fit {fit} {log}", dev)
        assert (replay["fit"], replay["realigned_ios"]) == (fit, 1)
        assert bios(rise, "read") == (11, 84 * KIB)
    text = m.run(f"iolat replay --no-trace --fit wrap {log} {dev}").words
    assert "1 I/Os were moved or resized" in text and "Offsets were wrapped" in text


@pytest.mark.parametrize("action", ["write", "trim"])
def test_the_guard_applies(m, action):
    dev = m.loop("32M")
    log = iolog(m, [(0, "read", 0, 4096), (1, action, 0, MIB)])
    m.run(f"mkfs.ext4 -q {dev}")
    before = m.sh(f"md5sum {dev}")
    assert "holds a file system" in m.run(f"iolat replay {log} {dev}", 2).err
    assert (
        "--destroy-data" in m.run(f"iolat sweep --replay {log} --vary scheduler=none {dev}", 2).err
    )
    dry = m.run(f"iolat replay --dry-run {log} {dev}")
    assert f"1 of 1 MiB in all, between offsets 0 and {MIB}" in dry.words
    assert "would need --destroy-data" in dry.err

    assert m.sh(f"md5sum {dev}") == before

    folder = m.scratch()
    m.run(f"mount -o ro {dev} {folder}")
    m.later(f"umount {folder}")
    before = m.stat(dev)
    assert "mounted" in m.run(f"iolat replay --destroy-data {log} {dev}", 2).err
    m.run(f"strace -f -o calls -e trace=openat iolat replay --no-trace --op read {log} {dev}")
    opens = [line for line in (m.dir / "calls").read_text().splitlines() if f'"{dev}"' in line]
    assert any("O_DIRECT" in line for line in opens) and all("O_RDONLY" in line for line in opens)
    after = m.stat(dev)
    assert after["read_ios"] > before["read_ios"]
    assert all(after[key] == before[key] for key in ("write_ios", "discard_ios", "flush_ios"))


def test_the_trace_is_never_the_target(m):
    log = iolog(m, [(n, "write", 0, 512) for n in range(400)])
    dev = m.sh(f"ln {log} link; losetup --find --show {log}")
    m.later(f"losetup -d {dev}")
    before = m.sh(f"md5sum {log}")
    for operands in (f"{log} {log}", f"{log} link", f"- link <{log}", f"{log} {dev}"):
        assert "holds the trace itself" in m.run(f"iolat replay --destroy-data {operands}", 2).err
    assert log in m.run(f"iolat replay -o {log} {log} {m.loop()}", 2).err
    assert "exists" in m.run(f"iolat replay {log} missing", 2).err
    jobs = f"--name=a --read_iolog={log} --replay_redirect={m.loop()} --name=b --rw=write"
    for target in ("link", dev):
        line = f"iolat --no-trace --destroy-data --gen '{jobs} --filename={target}'"
        assert "holds the trace of job a" in m.run(line, 2).err
    assert m.sh(f"md5sum {log}") == before
    assert not (m.dir / "missing").exists()


def test_a_job_replays_fios_own_log(m):
    named, dev = m.loop(), m.loop()
    fio = f"fio --name=j --filename={named} --direct=1 --rw=randrw --bsrange=4k-32k --fsync=8"
    job = m.run(f"{fio} --number_ios=200 --write_iolog=log --output-format=json").json["jobs"][0]
    (m.dir / "job.fio").write_text("[again]\nread_iolog=log.gz\ndirect=1\n")
    m.run("gzip log")
    untouched = m.stat(named)
    assert "needs a TARGET or replay_redirect" in m.run("iolat --job job.fio", 2).err
    m.run(f"echo replay_redirect={dev} >>job.fio")
    issued = amounts(replay_of(run_iolat(m, "--job job.fio").report)["replayed"])
    for name in ("read", "write"):
        assert issued[name] == (job[name]["total_ios"], job[name]["io_bytes"])
    assert issued["flush"][0] == m.sh("zcat log.gz").count(" sync ") > 0
    assert m.stat(named) == untouched
    m.run("echo numjobs=2 >>job.fio")
    assert "does not go with numjobs" in m.run("iolat --job job.fio", 2).err


def test_logs_as_people_save_them(m):
    dev = m.loop()
    lines = ["\ufefffio version 2 iolog", "f add", "", "f read 0 4096", "f wait 50000 0"]
    (m.dir / "log").write_text("\r\n".join([*lines, "f\tread  8192 4096"]))
    report = m.run(f"iolat replay --no-trace --json log {dev}").json
    assert amounts(replay_of(report)["replayed"]) == {"read": (2, 8 * KIB)}
    assert report["duration_ns"] > 50 * MS

    (m.dir / "log").write_text("\n".join([*lines, "f read 81"]))
    replay, _ = untraced(m, "log", dev, status=3)
    assert (replay["replayed"]["ios"], replay["damaged_places"]) == (1, 1)
    for line in ("f write -4096 4096", "f write 4k 4k", "f erase 0 512", "my file write 0 512"):
        (m.dir / "log").write_text("\n".join([*lines, line, ""]))
        assert "iolat: log:6: " in m.run(f"iolat replay log {dev}", 2).err


def test_a_pasted_log_is_read_like_a_clean_one(m):
    dev = m.loop()
    path = m.dir / iolog(m, [(0, "read", 0, 4096), (9, "write", 8192, 512)])
    clean, dry_run = path.read_text(), f"iolat replay --dry-run log {dev}"
    expected = m.sh(dry_run)
    for pasted in (
        f"\n{clean}\n",
        f"root@db1:~# cat log\n{clean}root@db1:~# ",
        f"[me@db1 tmp]$ tail -f log\n{clean}^C\n[me@db1 tmp]$\n",
        f"\ufeff```text\n# last night\n{clean}```",
        "".join(f"    {line}\r\n" for line in clean.splitlines()),
    ):
        path.write_text(pasted)
        assert m.sh(dry_run) == expected, pasted
    assert "is a fio iolog" in m.run("iolat report log", 1).err

    path.write_text("fio version 2 iolog\nf read 0 512\n#f write 0 512\n")
    assert "opened read-only" in m.sh(dry_run)

    # The end of an earlier log is not passed over in silence.
    path.write_text(f"5 f write 0 512\n{clean}")
    assert "begins with" in m.run(dry_run, 2).err


def test_what_is_left_out_is_said(m):
    image = f"{m.mount(m.loop('64M'))}/image"
    log = iolog(m, [(0, "write", 0, 4096), (1, "trim", 0, 4096)])
    m.run(f"head -c 1M /dev/zero >{image}")
    text = m.sh(f"iolat replay --destroy-data {log} {image}")
    assert "Not replayed: 1 discards or write-zeroes that the target cannot do." in text
    m.run(f"iolat --light -w light.iolat --gen randread,number_ios=10 {m.loop()}")
    assert "light" in m.run(f"iolat replay light.iolat {image}", 2).err


def test_speed_pauses_and_ctrl_c(m):
    dev = m.loop()
    log = iolog(m, [(us, "read", 0, 4096) for us in (0, 400_000, 3_600_000_000)])
    replay, _ = untraced(m, f"--speed 4 --max-idle 400ms {log}", dev)
    assert replay["original"]["length_ns"] == 800 * MS
    assert abs(replay["replayed"]["length_ns"] - 200 * MS) <= replay["lateness"]["max_ns"]

    before = m.stat(dev)["read_ios"]
    pid = start_iolat(m, f"replay --speed 20 {log} {dev}")
    while m.stat(dev)["read_ios"] < before + 2:
        pass
    assert stop_iolat(m, pid).startswith("The replay stopped after 2 of 3 I/Os.")
    assert "see --max-idle" in (m.dir / "err").read_text()


@pytest.mark.parametrize("options", ["", "--block-only"])
def test_replayed_appends_are_not_blamed_on_a_file_system(m, options):
    dev = m.loop()
    sizes = [(32 * KIB * (n // 8), 4 * KIB * (n % 8 + 1)) for n in range(128)]
    log = iolog(m, [(n, "write", at, size) for n, (at, size) in enumerate(sizes)])
    report = run_replay(m, f"{options} --speed max --iodepth 1 {log}", dev)[0]
    (finding,) = (f for f in report["findings"] if f["id"] == "write-amplification")
    assert finding["summary"].startswith("Small synchronous appends are written 4.")


def test_one_late_io_is_no_failure_to_keep_up(m):
    """The second I/O waits for the first, and the others have time to spare."""
    dev = SlowDisk(m, io_ns=20 * MS).dev
    times = [0, 1, *range(100_000, 1_100_000, 50_000)]
    log = iolog(m, [(us, "read", 8192 * n, 4096) for n, us in enumerate(times)])
    replay, _ = untraced(m, f"--iodepth 1 {log}", dev)
    assert replay["lateness"]["max_ns"] > 19 * MS
    assert replay["delayed_by"] is None


def test_a_slow_target_is_blamed(m):
    dev = SlowDisk(m, io_ns=4 * MS).dev
    log = iolog(m, [(100 * n, "read", 8192 * n, 4096) for n in range(150)])
    report = run_replay(m, log, dev)[0]
    assert replay_of(report)["delayed_by"] == "target"
    assert replay_of(report)["replayed"]["max_depth"] == 32
    assert report["verdict"].startswith("The target could not keep up with the replay")


def test_a_lack_of_cpu_is_blamed(m):
    """Copying from the page cache takes all of the time, and never sleeps."""
    file = f"{m.scratch()}/file"
    m.run(f"head -c 1M /dev/urandom >{file}")
    log = iolog(m, [(n, "read", 0, MIB) for n in range(3000)])
    job = f"--gen '--name=j --read_iolog={log} --ioengine=libaio --iodepth=32'"
    text = m.sh(f"iolat --no-trace {job} {file}")
    assert text.startswith("The CPU could not keep up with the replay")


def test_write_zeroes_and_overlapping_flushes(m):
    # A loop device takes a write-zeroes only if its file system does, and tmpfs does not.
    image, target = f"{m.mount(m.loop('64M'))}/image", m.loop()
    source = m.sh(f"truncate -s 16M {image}; losetup --find --show {image}")
    m.later(f"losetup -d {source}; while losetup -j {image} | grep -q .; do sleep 0.05; done")
    m.run(f"iolat -w zeroes.iolat {source} -- blkdiscard -f -z -o 1M -l 2M {source}")
    m.run(f"head -c 4M /dev/urandom | dd of={target} bs=1M iflag=fullblock oflag=direct")
    untraced(m, "--destroy-data --op write zeroes.iolat", target)
    with open(target, "rb") as disk:
        assert [any(disk.read(MIB)) for _ in range(4)] == [True, False, False, True]

    # A read is in flight throughout, so the flushes cannot be blocking calls.
    lines = ["Q R 0 + 8 [db]", "G R 0 + 8 [db]", "D R 0 + 8 [db]"]
    for sector in (64, 128):
        write = f"{sector} + 8"
        lines += [f"Q FWS {write} [db]", f"G FWS {write} [db]", "D FN [db]", "C FN 0 [0]"]
        lines += [f"D WS {write} [db]", f"C WS {write} [0]", f"C WS {sector} [0]"]
    events = [("8,0", 0.001 * n, 70, line) for n, line in enumerate([*lines, "C R 0 + 8 [0]"])]
    replay, rise = untraced(m, f"--destroy-data {blkparse_text(m, events)}", target)
    assert replay["original"]["max_depth"] == 2
    assert amounts(replay["replayed"]) == {"read": (1, 4 * KIB), "write": (2, 8 * KIB)}
    assert bios(rise, "write") == (4, 8 * KIB)


def test_a_sweep_lists_each_owner_under_each_scheduler(m):
    dev = m.loop(scheduler="kyber")
    owners = {70: "db", 80: "backup"}
    events = [
        ("8,0", 0.001 * n, pid, f"Q R {64 * n + pid} + 8 [{comm}]")
        for n in range(60)
        for pid, comm in owners.items()
    ]
    sweep = f"iolat sweep --replay {blkparse_text(m, events)} --vary scheduler=none,mq-deadline"
    points = m.run(f"{sweep} --json --comm db {dev}").json["replays"]
    assert [point["scheduler"] for point in points] == ["none", "mq-deadline"]
    for point in points:
        (stream,) = point["replay"]["streams"]
        assert (stream["comm"], stream["replayed"]["synchronous"]["count"]) == ("db", 60)
    rows = m.sh(f"{sweep} {dev}").splitlines()
    assert rows[0].split()[-2:] == ["none", "mq-deadline"]
    assert [row[:28].strip() for row in rows[2:5]] == ["db (70)", "backup (80)", "all owners"]
    assert "[kyber]" in m.sh(f"cat /sys/block/{dev.removeprefix('/dev/')}/queue/scheduler")
    assert "only the scheduler" in m.run(f"{sweep} --vary qd=1,2 {dev}", 2).err


@pytest.mark.on("6.12")
def test_a_replay_shows_bfqs_serialisation(m):
    dev = null_blk(m, delay_us=2000)
    jobs = " ".join(f"--gen randwrite,offset={250 * n}m,size=200m,number_ios=120" for n in range(4))
    m.run(f"iolat --block-only -w load.iolat {jobs} {dev}")
    m.run("modprobe bfq; cd /sys/block/nullb0/queue; echo bfq >scheduler")
    m.run("echo 1 >/sys/block/nullb0/queue/iosched/strict_guarantees")
    sweep = f"iolat sweep --block-only --json --replay load.iolat --vary scheduler=bfq,none {dev}"
    strict, none = m.run(sweep).json["replays"]
    assert strict["finding"] == "scheduler-serializes" != none["finding"]
    assert len(strict["replay"]["streams"]) == 4
    slow, fast = (point["replay"]["replayed"]["synchronous"] for point in (strict, none))
    assert slow["mean_ns"] > 1.5 * fast["mean_ns"]
