# SPDX-License-Identifier: GPL-2.0-or-later
"""The generator against fio itself: the same job must put the same load on a device."""

import os
import re
import shutil
from pathlib import Path

import pytest
from checks import need_fio_3_33, run_iolat
from machine import ROOT

SHARED = Path(os.environ.get("IOLAT_SHARED", ROOT.parent / "shared"))
ASYNC = "ioengine=libaio iodepth=8"

# Nothing in these is left to chance but the order.
EXACT_JOBS = [
    "rw=read bs=64k",
    "rw=write bs=12k size=1200k offset=3m ioengine=sync",
    "rw=randread size=50% offset=25%",
    f"rw=randwrite size=4m {ASYNC}",
    "rw=randwrite size=4m ioengine=io_uring iodepth=16 fixedbufs",
    "rw=randread size=4m ioengine=io_uring iodepth=4 sqthread_poll",
    "rw=randwrite bs=8k size=1m numjobs=3 offset_increment=4m",
    "rw=randread size=1m numjobs=2 loops=3",
    "rw=write size=1m io_size=2560k",
    "rw=read size=8m number_ios=300",
    "rw=write size=1m fsync=8",
    "rw=randwrite size=1m fdatasync=1 end_fsync=1",
    "rw=write size=256k sync=1",
    "rw=trim bs=256k size=8m",
    "rw=randtrim bs=64k",
    "rw=randwrite size=2m verify=crc32c",
    "rw=write size=2m ioengine=vsync iodepth=8 iodepth_batch=8",
    f"rw=read size=4m {ASYNC} iodepth_batch=4 iodepth_batch_complete=4",
    f"rw=randread size=4m {ASYNC} iodepth_low=2",
    f"rw=randread size=4m {ASYNC} iodepth_low=0",
    f"rw=randread size=4m {ASYNC} iodepth_batch_complete=0 iodepth_batch_complete_max=1",
    f"rw=randread size=1m {ASYNC} thinktime=100 thinktime_blocks=3",
    f"rw=read size=1m {ASYNC} thinktime=100 thinktime_blocks=3 thinktime_blocks_type=issue",
    "rw=randread size=2m direct=0",
    "rw=randread size=2m direct=0 ioengine=mmap",
    "rw=write bs=64k size=4m direct=0 end_fsync=1",
]
# These draw their sizes or directions, some thousands of times.
DRAWN_JOBS = [
    f"rw=randrw rwmixread=70 {ASYNC}",
    "rw=rw rwmixwrite=20",
    "rw=randrw bs=4k,8k norandommap",
    "rw=randwrite norandommap",
    "rw=randread ba=512 bs=2k",
    "rw=write bsrange=1k-8k",
    "rw=randwrite bsrange=1k-8k",
    "rw=randwrite bssplit=1k/60:4k/30:16k/10",
    "rw=randread bssplit=1k/60:4k/:16k/ norandommap",
]


class Load:
    """What reached a fresh device when `tool` ran the job, and what the tool said of it."""

    def __init__(self, m, tool, options):
        dev = m.loop("16M", scheduler="none", nomerges=2)
        lines = ["[job]", f"filename={dev}", "direct=1", "group_reporting", *options.split()]
        (m.dir / "job.fio").write_text("\n".join(lines) + "\n")
        own = {
            "fio": "fio --output-format=json --output=own.json job.fio",
            "iolat": "iolat --no-trace --output-format=fio-json -o own.json --job job.fio",
        }
        # Held open, so that its closing does not set off udev's probes; the guard's own probes
        # are the reads that a writing job does not ask for, and consent turns them off.
        consent = "--destroy-data" if tool == "iolat" else ""
        done = run_iolat(m, f"{dev} -- {own[tool]} {consent}", prefix=f"exec 3<{dev};")
        report, self.skipped = done.report, done.skipped
        self.device = report["devices"][0]
        self.said = m.run("sed -n '/^{/,$p' own.json").json["jobs"][0]
        image = Path(m.sh(f"losetup -nO BACK-FILE {dev}")).read_bytes()
        blank = bytes(1024)
        self.written = {at for at in range(0, len(image), 1024) if not image.startswith(blank, at)}

    def ops(self, key):
        return {op: figures[key] for op, figures in self.device["ops"].items()}

    def whole_bytes(self):
        """By operation, with those of the requests whose completion was skipped."""
        skipped = self.skipped.stat
        return {op: size + 512 * skipped[f"{op}_sectors"] for op, size in self.ops("bytes").items()}

    @property
    def in_doubt(self):
        """Whether something was skipped whose size the witness cannot tell."""
        return self.skipped.misses or (self.skipped and self.device["counts"]["flushes"])

    def bio_counts(self):
        """The number of bios up to each power of two."""
        counts = {b["up_to_bytes"]: b["count"] for b in self.device["bio_sizes"].get("bins", [])}
        return {1 << n: counts.get(1 << n, 0) for n in range(9, 31)}

    def sizes(self):
        """The same as shares."""
        counts = self.bio_counts()
        return {size: count / sum(counts.values()) for size, count in counts.items()}

    def regions(self, op):
        return self.device["position"][op]

    def depths(self):
        """fio counts its syncs too, so its shares can add up to more than 100."""
        levels = self.said["iodepth_level"]
        return {level: share / sum(levels.values()) for level, share in levels.items()}


@pytest.mark.parametrize("options", EXACT_JOBS)
def test_the_load_equals_fios(m, options):
    ours, fios = Load(m, "iolat", options), Load(m, "fio", options)
    # A skipped completion takes its request out of the counts, and stat has its size.
    lost = ours.skipped.ios + fios.skipped.ios
    assert sum(fios.ops("bytes").values()) + lost > 0
    if not (ours.in_doubt or fios.in_doubt):
        assert ours.whole_bytes() == fios.whole_bytes()
    assert ours.written == fios.written
    for op in ("read", "write", "trim"):
        assert ours.said[op]["io_bytes"] == fios.said[op]["io_bytes"]
    if "direct=0 end_fsync" in options:
        return  # writeback chooses the sizes
    assert ours.ops("requests") == pytest.approx(fios.ops("requests"), abs=lost)
    assert ours.bio_counts() == pytest.approx(fios.bio_counts(), abs=lost)
    for op in ("read", "write"):
        assert ours.regions(op) == fios.regions(op)
    assert ours.depths() == pytest.approx(fios.depths(), abs=0.02)


@pytest.mark.parametrize("options", DRAWN_JOBS)
def test_a_drawn_load_is_like_fios(m, options):
    if "randwrite bsrange" in options:
        need_fio_3_33(m, "may issue about 5% fewer of these writes")
    ours, fios = Load(m, "iolat", options), Load(m, "fio", options)
    total = sum(fios.ops("requests").values())
    assert sum(ours.whole_bytes().values()) == pytest.approx(16 << 20, rel=0.002)
    assert sum(fios.whole_bytes().values()) == pytest.approx(16 << 20, rel=0.002)
    assert ours.ops("requests") == pytest.approx(fios.ops("requests"), abs=0.05 * total)
    assert ours.sizes() == pytest.approx(fios.sizes(), abs=0.04)
    assert len(ours.written) == pytest.approx(len(fios.written), abs=0.04 * 16384)
    assert ours.depths() == pytest.approx(fios.depths(), abs=0.02)
    for op in ("read", "write"):
        reached = [
            sum(map(bool, load.regions(op))) / len(load.regions(op)) for load in (ours, fios)
        ]
        assert reached[0] == pytest.approx(reached[1], abs=0.05)


@pytest.mark.parametrize("engine", ["libaio", "io_uring"])
def test_syncs_leave_the_depth_as_it_is_in_fio(m, engine):
    options = f"rw=randwrite size=2m fsync=1 iodepth=8 ioengine={engine}"
    ours, fios = Load(m, "iolat", options), Load(m, "fio", options)
    assert fios.depths()["8"] > 0.95
    assert ours.depths() == pytest.approx(fios.depths(), abs=0.02)
    assert ours.written == fios.written


def test_fio_json_has_fios_fields_and_types(m):
    need_fio_3_33(m, "may list options that have no value")
    dev = m.loop("16M")
    (m.dir / "job.fio").write_text(
        f"[global]\nfilename={dev}\ndirect=1\nioengine=libaio\nsize=1m\ngroup_reporting\n"
        "[a]\nrw=rw\nfdatasync=4\niodepth=4\n[b]\nrw=write\n"
        "[c]\nstonewall\npercentile_list=50:99.9\nrate_iops=200\ntime_based\nruntime=1200ms\n"
    )
    ours = m.run("iolat --output-format=fio-json --job job.fio").json
    fios = m.run("fio --output-format=json job.fio").json

    def assert_part_of(part, whole, path):
        assert type(part) is type(whole), path
        if isinstance(part, dict):
            for key in part:
                assert_part_of(part[key], whole[key], f"{path}/{key}")

    assert ours["global options"] == fios["global options"]
    assert [(j["jobname"], j["groupid"]) for j in ours["jobs"]] == [("a", 0), ("c", 1)]
    assert ours["jobs"][1]["job options"] == fios["jobs"][1]["job options"]
    # For a group, iolat gives the options of the job that names it, and fio those of the last.
    assert ours["jobs"][0].pop("job options") == {"rw": "rw", "fdatasync": "4", "iodepth": "4"}
    for our, their in zip(ours["jobs"], fios["jobs"], strict=True):
        assert_part_of(our, their, our["jobname"])
        percentiles = [job["read"]["clat_ns"]["percentile"] for job in (our, their)]
        assert list(percentiles[0]) == list(percentiles[1])
    assert_part_of(ours["disk_util"][0], fios["disk_util"][0], "disk_util")

    mixed, paced = ours["jobs"]
    assert mixed["read"]["io_bytes"] + mixed["write"]["io_bytes"] == 2 << 20
    assert mixed["sync"]["lat_ns"]["percentile"]["99.000000"] > 0
    assert ours["disk_util"][0]["read_ios"] == sum(j["read"]["total_ios"] for j in ours["jobs"])
    assert paced["read"]["iops_samples"] == 2
    for key in ("iops", "iops_mean", "bw", "bw_mean", "bw_bytes", "runtime", "total_ios"):
        assert paced["read"][key] == pytest.approx(fios["jobs"][1]["read"][key], rel=0.15), key


def test_files_are_laid_out_as_fio_lays_them_out(m):
    folder = m.mount(m.loop("128M"))
    (m.dir / "job.fio").write_text(
        "[a]\nsize=1m\nnrfiles=3\nnumjobs=2\n"
        "[b]\nname=other\nrw=randwrite\nfilesize=256k\nnrfiles=2\nfilename_format=$filenum-$jobname\n"
        "[c]\nfilename=x:y\nsize=64k\noffset=8k\nrw=write\nfallocate=none\n"
        "[d]\nsize=64k\nunlink=1\n"
    )
    listings = [
        m.sh(f"mkdir {folder}/{name}; cd {folder}/{name}; {tool} {m.dir}/job.fio >&2; wc -c *")
        for name, tool in (("ours", "iolat --no-trace --job"), ("fios", "fio"))
    ]
    assert listings[0] == listings[1]


PUBLIC_JOBS = sorted(
    str(path.relative_to(SHARED / "jobs"))
    for path in SHARED.glob("jobs/**/*.fio")
    if "include" not in path.name
)


@pytest.mark.parametrize("name", PUBLIC_JOBS or [None])
def test_a_public_job_file_resolves_and_runs(m, name):
    if not name:
        pytest.skip("../shared is absent")
    dev = m.loop("64M")
    original = SHARED / "jobs" / name
    sections = re.findall(r"^\[(?!global)", original.read_text(), re.M)
    described = m.run(f"iolat --dry-run --job {original} {dev}").out
    assert len(re.findall("^job ", described, re.M)) == len(sections)

    for path in shutil.copytree(SHARED / "jobs", m.dir / "jobs").rglob("*.fio"):
        text = re.sub(r"^(runtime|ramp_time)=.*", r"\1=100ms", path.read_text(), flags=re.M)
        path.write_text(re.sub(r"^(size|filesize)=[^%\n]*$", r"\1=8m", text, flags=re.M))
    before = m.stat(dev)
    jobs = m.run(f"iolat --json --job jobs/{name} {dev}").json["jobs"]
    after = m.stat(dev)
    assert len(jobs) == len(sections)
    assert all(job["read"]["ios"] + job["write"]["ios"] and not job["errors"] for job in jobs)
    for op in ("read", "write"):
        moved = 512 * (after[f"{op}_sectors"] - before[f"{op}_sectors"])
        assert moved >= sum(job[op]["bytes"] for job in jobs)
