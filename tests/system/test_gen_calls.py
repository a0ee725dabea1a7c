# SPDX-License-Identifier: GPL-2.0-or-later
"""The generator's system calls beside fio's, as strace sees them for the same job file."""

import os
import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pytest

TOOLS = {
    "fio": "fio --output-format=json --output=own.json",
    "iolat": "iolat --no-trace --destroy-data --output-format=fio-json -o own.json --job",
}
FILE_CALLS = "pread64,pwrite64,fsync,fdatasync"
both_tools = pytest.mark.parametrize("tool", TOOLS)


@dataclass
class Call:
    time: float
    name: str
    text: str  # the arguments and the result

    @property
    def file(self):
        """The name of the job's file that the call is on, if it is on one."""
        found = re.match(r"\d+</dev/shm/iolat-test[^/]*/([^>]*)>", self.text)
        return found and found[1]

    @property
    def extent(self):
        """The offset and the length of a pread64 or a pwrite64."""
        found = re.search(r", (\d+), (\d+)\)", self.text)
        return found and (int(found[2]), int(found[1]))


class Run:
    """`tool` runs `job`, whose words are the lines of a job file, with its files in `folder`."""

    def __init__(self, m, tool, job, calls=FILE_CALLS, strace="", folder=None):
        self.folder = folder or m.scratch()
        lines = ["[global]", f"directory={self.folder}", *job.split()]
        (m.dir / "job.fio").write_text("\n".join(lines) + "\n")
        m.run(
            f"rm -f calls.* own.json; strace -ff -o calls -ttt -y -s1 -e trace={calls} {strace} "
            f"{TOOLS[tool]} job.fio"
        )
        log = "".join(path.read_text() for path in m.dir.glob("calls.*"))
        found = re.findall(r"^([\d.]+) (\w+)\((.*)", log, re.M)
        self.calls = sorted((Call(float(t), *rest) for t, *rest in found), key=lambda c: c.time)
        self.jobs = m.run("sed -n '/^{/,$p' own.json").json["jobs"]

    def on_files(self, name=None):
        return [call for call in self.calls if call.file and name in (None, call.name)]

    def steps(self):
        """From the first write on. fio may repeat a sync, which does nothing the second time."""
        calls = self.on_files()
        start = [call.name for call in calls].index("pwrite64")
        return [step for step, _ in groupby((c.name, c.file, c.extent) for c in calls[start:])]


@pytest.mark.parametrize(
    "options",
    [
        "size=32k number_ios=3 loops=2",
        "size=16k number_ios=3 loops=3",
        "size=16k number_ios=6 io_size=64k",
        "size=16k loops=0",
        "size=8k io_size=24k end_fsync=1",
        "size=8k io_size=24k fsync_on_close=1",
        "size=32k fsync=2 fdatasync=3",
        "size=32k nrfiles=2 loops=2 end_fsync=1",
        "size=48k nrfiles=3 openfiles=2",
        "size=32k nrfiles=2 file_service_type=sequential",
        "size=16k verify=crc32c end_fsync=1",
    ],
)
def test_the_calls_are_fios(m, options):
    ours, fios = (Run(m, tool, f"[a] rw=write {options}").steps() for tool in ("iolat", "fio"))
    assert ours == fios


@both_tools
def test_every_loop_has_the_same_random_order(m, tool):
    writes = Run(m, tool, "[a] rw=randwrite size=128k loops=2").on_files("pwrite64")
    order = [call.extent for call in writes]
    assert len(order) == 64 and order[:32] == order[32:] != sorted(order[:32])


@both_tools
def test_number_ios_does_not_end_a_time_based_job(m, tool):
    run = Run(m, tool, "[a] rw=write size=16k number_ios=1 time_based runtime=300ms rate_iops=100")
    assert len(run.on_files("pwrite64")) > 1 and run.jobs[0]["write"]["runtime"] >= 300


@both_tools
def test_a_rate_limit_adds_no_wait_after_the_last_io(m, tool):
    write = Run(m, tool, "[a] rw=write size=4k rate=100").jobs[0]["write"]
    assert write["total_ios"] == 1 and write["runtime"] < 20_000  # the next would be due at 41 s


@both_tools
def test_create_on_open_allocates_nothing_ahead(m, tool):
    run = Run(m, tool, "[a] rw=write size=8k create_on_open=1", "pwrite64,fallocate,ftruncate")
    assert [call.name for call in run.on_files()] == ["pwrite64"] * 2


@both_tools
@pytest.mark.parametrize(("refill", "distinct"), [("", 16), ("refill_buffers=0", 1)])
def test_compressible_data_is_fresh_unless_told_otherwise(m, tool, refill, distinct):
    run = Run(m, tool, f"[a] rw=write size=64k buffer_compress_percentage=50 {refill}")
    data = Path(run.folder, "a.0.0").read_bytes()
    assert len({data[at : at + 4096] for at in range(0, len(data), 4096)}) == distinct


@both_tools
def test_verify_gives_each_direction_its_own_time(m, tool):
    """strace makes a write take 10 ms and a read 5 ms."""
    folder = m.scratch()
    slow = "-e inject=pwrite64:delay_exit=10ms -e inject=pread64:delay_exit=5ms"
    run = Run(m, tool, "[a] rw=write size=80k verify=crc32c", "pread64,pwrite64,fadvise64",
              f"-P {folder}/a.0.0 {slow}", folder)  # fmt: skip
    job = run.jobs[0]
    for op, name, each_ms in (("write", "pwrite64", 10), ("read", "pread64", 5)):
        calls = run.on_files(name)
        assert len(calls) == job[op]["total_ios"] == 20
        assert job[op]["runtime"] >= 1000 * (calls[-1].time - calls[0].time) + each_ms - 1
        seconds = job[op]["runtime"] / 1000
        assert job[op]["iops"] == pytest.approx(20 / seconds, rel=0.011)
        assert job[op]["bw"] == pytest.approx(80 / seconds, rel=0.011, abs=1)
    assert job["read"]["runtime"] + job["write"]["runtime"] <= job["job_runtime"] + 4


@pytest.mark.parametrize(
    ("option", "opcode"), [("fsync", "IOCB_CMD_FSYNC"), ("fdatasync", "IOCB_CMD_FDSYNC")]
)
def test_libaio_queues_a_sync_like_any_io(m, option, opcode):
    job = f"[a] rw=write size=128k create_on_open=1 ioengine=libaio iodepth=8 {option}=1"
    run = Run(m, "iolat", job, "io_submit,io_getevents,io_pgetevents,fsync,fdatasync")
    steps = [(re.findall(r"IOCB_CMD_\w+", c.text) or [c.name])[0] for c in run.calls]
    steps = [step.replace("io_pget", "io_get") for step in steps]  # as newer libaio calls it
    assert steps[:9] == ["IOCB_CMD_PWRITE", opcode] * 4 + ["io_getevents"]
    submitted = [step for step in steps if step != "io_getevents"]
    assert submitted == ["IOCB_CMD_PWRITE", opcode] * 31 + ["IOCB_CMD_PWRITE"]


@both_tools
def test_split_deals_out_the_cpus_over_all_jobs(m, tool):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    job = f"size=4k cpus_allowed={','.join(map(str, cpus))} cpus_allowed_policy=split [a] [b]"
    run = Run(m, tool, job, "sched_setaffinity", "-v")
    # fio first tries each CPU, to check its clock.
    pinned = [re.search(r"\[(.*)\]", call.text)[1] for call in run.calls[-2:]]
    assert sorted(map(int, pinned)) == [cpus[0], cpus[-1]]


@both_tools
def test_startdelay_counts_from_the_start_of_the_run(m, tool):
    """b's delay is over when a ends, and c's is not."""
    first = "rw=write size=8k [a] time_based runtime=1200ms rate_iops=50"
    job = f"{first} [b] stonewall startdelay=1 [c] stonewall startdelay=1800ms"
    run = Run(m, tool, job, "execve,pwrite64")
    a, b, c = ([w.time for w in run.on_files() if w.file == f"{name}.0.0"] for name in "abc")
    assert 0 < b[0] - a[-1] < 1
    assert c[0] - run.calls[0].time >= 1.8


@both_tools
@pytest.mark.parametrize(("op", "name"), [("read", "pread64"), ("write", "pwrite64")])
def test_the_rest_of_a_short_transfer_is_submitted(m, tool, op, name):
    folder = m.scratch()
    m.run(f"head -c 12k /dev/urandom >{folder}/f")
    short = f"-P {folder}/f -e inject={name}:retval=1024:when=2"
    run = Run(m, tool, f"[a] filename=f rw={op} size=12k", name, short, folder)
    extents = [call.extent for call in run.on_files(name)]
    assert extents == [(0, 4096), (4096, 4096), (5120, 3072), (8192, 4096)]
    said = run.jobs[0][op]
    assert (said["short_ios"], said["clat_ns"]["N"], run.jobs[0]["error"]) == (1, 3, 0)


def test_a_write_cut_short_by_a_full_disk_ends_with_its_cause(m):
    folder = m.scratch()
    m.run(f"mount -t tmpfs -o size=1m none {folder}")
    m.later(f"umount {folder}")
    m.run(f"head -c 32k /dev/zero >{folder}/other; truncate -s 1M {folder}/sparse")
    spec = "write,bs=64k,size=1m,direct=0"
    result = m.run(f"iolat --no-trace --json --destroy-data --gen {spec} {folder}/sparse", status=1)
    assert "No space left on device" in result.err
    write = result.json["jobs"][0]["write"]
    assert (write["ios"], write["short_ios"]) == (15, 1)
