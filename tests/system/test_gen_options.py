# SPDX-License-Identifier: GPL-2.0-or-later
"""Gaps, skew, priorities, NUMA and the ways to end a run, traced in both iolat and fio. Several
jobs share each run, with a file or a region for each, since fio takes long to start."""

import csv
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from checks import need_fio_3_33
from devices import null_blk
from test_gen_calls import TOOLS, Run, both_tools

BLOCK = 4096


def sections(jobs):
    """Job n works on the file fn."""
    return " ".join(f"[j{n}] filename=f{n} {job}" for n, job in enumerate(jobs))


def blocks(run, n, call=None):
    """The blocks that job n read or wrote. The writes that fill a file are larger than these."""
    extents = [c.extent for c in run.on_files(call) if c.file == f"f{n}" and c.extent]
    return [offset // BLOCK for offset, size in extents if size <= 2 * BLOCK]


def test_gaps_and_generators_give_fios_blocks(m):
    ordered = [
        "rw=read:8k size=64k",
        "rw=write:8k size=76k offset=16k",
        "rw=read:8k size=64k io_size=160k",
        "rw=read:16k size=64k loops=2",
        "rw=read:8k bs=8k size=68k",
        "rw=randread percentage_random=0 size=64k",
        "rw=read size=64k random_distribution=zipf:1.2",
    ]
    shuffled = [
        "rw=randread size=400k random_generator=lfsr norandommap",
        "rw=randread size=400k random_generator=tausworthe64",
        "rw=randwrite size=400k verify=sha256 verify_state_save=0",
        "rw=randwrite size=400k verify=sha512 verify_state_save=0",
        "rw=randwrite size=400k verify=sha1 verify_state_save=0",
    ]
    ours, fios = (Run(m, tool, sections(ordered + shuffled)) for tool in ("iolat", "fio"))
    for n, job in enumerate(ordered):
        call = "pwrite64" if "write" in job else "pread64"
        assert blocks(ours, n, call) == blocks(fios, n, call) != [], job
    for n, job in enumerate(shuffled, len(ordered)):
        for run in (ours, fios):
            reads = blocks(run, n, "pread64")
            assert reads != sorted(reads) == list(range(100)), job
            assert "verify" not in job or reads == blocks(run, n, "pwrite64"), job


@both_tools
def test_random_jobs_that_follow_on(m, tool):
    jobs = ["rw=randread:4", "rw=randread:4 rw_sequencer=identical", "percentage_random=30"]
    m.run(f"cd {(folder := m.scratch())}; truncate -s 1G f0 f1 f2")
    run = Run(m, tool, "rw=randread io_size=800k norandommap " + sections(jobs), folder=folder)
    steps = [[b - a for a, b in pairwise(blocks(run, n, "pread64"))] for n in range(3)]
    for found, step in zip(steps, (1, 0), strict=False):
        assert [s == step for s in found] == [n % 4 != 3 for n in range(199)]
    assert sum(s != 1 for s in steps[2]) / 199 == pytest.approx(0.3, abs=0.08)


DISTRIBUTIONS = [
    "zipf:1.2:0.25",
    "zipf:0.6",
    "pareto:0.2:0.75",
    "pareto:0.7",
    "normal",
    "normal:40",
    "zoned:60/10:30/20:10/70",
    "zoned_abs:80/256k:20/512k",
]


def traced_blocks(m, tool):
    """For each distribution, how often each of its 512 blocks was read. fio's ranks collide unless
    that number is a power of two."""
    dev = m.loop("16M", scheduler="none", nomerges=2)
    m.run(f"ln -sf {dev} disk")  # fio's seed comes from the name
    lines = ["[global]", "filename=disk", "direct=1", "rw=randread", "size=2m", "io_size=16m"]
    for n, distribution in enumerate(DISTRIBUTIONS):
        lines += [f"[j{n}]", f"offset={2 * n}m", f"random_distribution={distribution}"]
    (m.dir / "job.fio").write_text("\n".join(lines) + "\n")
    out = m.run(f"exec 3<{dev}; iolat ios --csv {dev} -- {TOOLS[tool]} job.fio").out
    counts = [Counter() for _ in DISTRIBUTIONS]
    for row in csv.DictReader(out.splitlines()):
        if row["comm"] in ("fio", "iolat-gen"):
            region, block = divmod(int(row["sector"]) // 8, 512)
            counts[region][block] += 1
    return counts


def test_skewed_distributions_are_like_fios(m):
    def top_shares(counts):
        ranked = sorted(counts.values(), reverse=True)
        return [sum(ranked[:top]) / sum(ranked) for top in (1, 5, 25, 50, 100, 200)]

    def place_shares(counts):
        return [
            sum(n for block, n in counts.items() if block < end) / counts.total()
            for end in (51, 64, 153, 192)
        ]

    ours, fios = traced_blocks(m, "iolat"), traced_blocks(m, "fio")
    for name, our, their in zip(DISTRIBUTIONS, ours, fios, strict=True):
        assert min(our.total(), their.total()) > 4000, name
        assert top_shares(our) == pytest.approx(top_shares(their), abs=0.04), name
        if name.startswith("zoned"):
            assert place_shares(our) == pytest.approx(place_shares(their), abs=0.04), name
        elif name.count(":") == 2:
            centre = 512 * float(name.split(":")[2])
            assert our.most_common(1)[0][0] == their.most_common(1)[0][0] == centre, name


@both_tools
def test_poisson_arrivals_leave_gaps_that_a_fixed_rate_does_not(m, tool):
    """The sleeps that the tool asks for are read, since a busy machine distorts the times between
    its I/Os. No sleep is longer than the gap to the next I/O."""
    job = "[a] filename=f0 size=96k rate_iops=40 rate_process=poisson"
    run = Run(m, tool, job, calls="pread64,futex,clock_nanosleep")
    reads = run.on_files("pread64")
    sleeps = [int(ns) / 1e6 for ns in re.findall(r"tv_sec=0, tv_nsec=(\d+)", thread_calls(m, 0))]
    assert len(reads) == 24 and max(sleeps) > 25 and sum(sleeps) < 2 * 24 * 25


def thread_calls(m, n):
    """The log of the thread that read job n's file."""
    logs = (path.read_text() for path in m.dir.glob("calls.*"))
    return next(log for log in logs if re.search(rf"pread\w+\(\d+<[^>]*/f{n}>", log))


def test_priorities_and_flags_are_fios(m):
    jobs = [
        "prio=3",
        "prio=0",
        "prioclass=3",
        "prio=2 prioclass=1",
        "prioclass=0 prio=6",
        "nice=5",
        "ioengine=pvsync",
        "ioengine=pvsync2",
        "ioengine=pvsync2 hipri",
    ]
    wanted = r"ioprio_set\(.*\)|setpriority\(PRIO_PROCESS, 0, [1-9]\d*|preadv2?(?=\()|RWF_HIPRI"
    found = []
    for tool in TOOLS:
        calls = "ioprio_set,setpriority,pread64,preadv,preadv2"
        Run(m, tool, "size=4k " + sections(jobs), calls=calls)
        found.append([re.findall(wanted, thread_calls(m, n)) for n in range(len(jobs))])
    if int(m.sh("nice")):  # both then add their share to it, and fio sets it for every job
        found = [[[c for c in job if "setp" not in c] for job in tool[:5]] for tool in found]
    assert found[0] == found[1] and all(found[0])


@both_tools
def test_a_hint_may_contradict_the_pattern(m, tool):
    jobs = ["rw=read fadvise_hint=random", "rw=randread fadvise_hint=sequential"]
    run = Run(m, tool, "size=8k " + sections(jobs), calls="fadvise64")
    hints = {(c.file, h) for c in run.on_files() for h in re.findall("RANDOM|SEQUENTIAL", c.text)}
    assert hints == {("f0", "RANDOM"), ("f1", "SEQUENTIAL")}


@both_tools
def test_posixaio_leaves_the_calls_to_one_other_thread_at_a_time(m, tool):
    job = "[a] filename=f0 rw=write size=128k ioengine=posixaio iodepth=8 fallocate=none"
    run = Run(m, tool, job, calls="pwrite64,fadvise64")
    assert blocks(run, 0, "pwrite64") == list(range(32))
    assert run.jobs[0]["iodepth_level"]["8"] > 0 and run.jobs[0]["write"]["slat_ns"]["N"] == 32
    logs = [path.read_text() for path in m.dir.glob("calls.*")]
    assert not any("fadvise64" in log and "pwrite64" in log for log in logs)


def test_posixaio_is_joined_with_its_bios_on_a_device_and_never_called_cached(m):
    dev = m.loop()
    spec = "randrw,ioengine=posixaio,qd=4,number_ios=400,fsync=50"
    (job,) = m.run(f"iolat --json --gen {spec} {dev}").json["jobs"]
    m.near(job["read"]["joined"] + job["write"]["joined"], 400)
    assert job["flush"]["ios"] >= 2 and not job["errors"]
    spec = "randread,ioengine=posixaio,direct=0,number_ios=50"
    (job,) = m.run(f"iolat --json --gen {spec} {dev}").json["jobs"]
    assert (job["read"]["cached"], job["read"]["unjoined"]) == (0, 50)


@both_tools
@pytest.mark.parametrize(("scope", "later_reads"), [("group", 8), ("all", 0)])
def test_exitall_ends_the_other_jobs(m, tool, scope, later_reads):
    jobs = ["size=8k", "size=8m rate_iops=20", "size=32k stonewall"]
    run = Run(m, tool, f"exitall exit_what={scope} " + sections(jobs))
    first, other, later = (len(blocks(run, n, "pread64")) for n in range(3))
    assert (first, later) == (2, later_reads) and other < 200


def assert_same_form(ours, fios, path=""):
    assert type(ours) is type(fios), path
    if isinstance(ours, dict):
        assert set(ours) == set(fios), path
        for key in ours:
            assert_same_form(ours[key], fios[key], f"{path}/{key}")


def test_steady_state_idleness_and_the_json_are_fios(m):
    """Two jobs are steady as soon as they can be. Nothing is below the third one's limit."""
    need_fio_3_33(m, "may refuse a steadystate_duration of 1 s")
    jobs = [
        "runtime=50 steadystate=iops:1000 steadystate_duration=1 steadystate_ramp_time=1",
        "runtime=50 steadystate=bw_slope:1g steadystate_duration=2 new_group",
        "runtime=1900ms steadystate=bw:0% steadystate_duration=1 new_group",
    ]
    text = f"[global] directory={m.scratch()} size=1m time_based rate_iops=50 {sections(jobs)}"
    (m.dir / "job.fio").write_text("\n".join(text.split()) + "\n")
    options = "--idle-prof=percpu --output-format=json job.fio"
    ours = m.run(f"iolat --no-trace --destroy-data --gen 'fio {options}'").json
    fios = m.run(f"fio {options}").json

    for report in (ours, fios):
        assert [job["steadystate"]["attained"] for job in report["jobs"]] == [1, 1, 0]
        assert all(job["job_runtime"] < 25_000 for job in report["jobs"])
        shares = [report["jobs"][0][f"latency_{unit}"].values() for unit in ("ns", "us", "ms")]
        assert sum(map(sum, shares)) == pytest.approx(100, abs=0.1)
    assert all(job["job_runtime"] >= 2000 for job in ours["jobs"][:2])
    for our, their in zip(ours["jobs"], fios["jobs"], strict=True):
        assert_same_form(our, their)
        for key in ("iodepth_submit", "iodepth_complete", "latency_depth", "job options"):
            assert our[key] == their[key], key
        assert our["steadystate"]["ss"] == their["steadystate"]["ss"]
    assert set(fios) <= set(ours) and 0 <= fios["timestamp"] - ours["timestamp"] < 120
    assert set(fios["cpu_idleness"]) - set(ours["cpu_idleness"]) == {"unit_mean", "unit_stddev"}


def test_a_cpu_that_spins_is_not_idle_and_a_recording_says_so_too(m):
    cpu = re.search(r"Cpus_allowed_list:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    spin = f"thinktime=100ms,thinktime_spin=100ms,cpus_allowed={cpu}"
    spec = f"read,runtime=30,{spin},idle-prof=percpu,ss=iops:5,ss_dur=1"
    live = m.run(f"iolat -w r --gen {spec} {m.loop()}").out
    assert re.search(r"^  steady: .* in the last 1 s", live, re.M) and f"cpu{cpu} " in live
    report = m.run("iolat report --json r").json
    assert {c["cpu"]: c["idle_percent"] for c in report["idle_cpus"]}[int(cpu)] < 50
    assert report["jobs"][0]["steady_state"]["attained"]


def test_batches_are_counted_as_fio_counts_them(m):
    job = "[a] size=1m ioengine=libaio iodepth=16 iodepth_batch=16 iodepth_batch_complete=16"
    ours, fios = (Run(m, tool, job).jobs[0] for tool in ("iolat", "fio"))
    for key in ("iodepth_submit", "iodepth_complete"):
        assert ours[key] == fios[key] and ours[key]["16"] == 100


@pytest.mark.on("8cpu")
def test_numa_placement_and_polling_are_fios(m):
    """The jobs sleep after their first I/O, while the kernel is asked where their threads are."""
    dev = null_blk(m)
    jobs = [
        "numa_cpu_nodes=1 numa_mem_policy=bind:0",
        "numa_cpu_nodes=0 numa_mem_policy=prefer:1 cpus_allowed=7",
        "numa_cpu_nodes=all numa_mem_policy=interleave:0-1",
        "numa_cpu_nodes=0,1 numa_mem_policy=local",
    ]
    text = f"[global] filename={dev} direct=1 thread thinktime=60s thinktime_blocks=1"
    text += "".join(f" [j{n}] {job}" for n, job in enumerate(jobs))
    (m.dir / "job.fio").write_text("\n".join(text.split()) + "\n")
    found = {}
    for tool, command in TOOLS.items():
        script = f"""
            reads() {{ read -r count _ </sys/block/{dev[5:]}/stat; }}
            reads; wanted=$((count + {len(jobs)}))
            {command} job.fio >/dev/null 2>&1 &
            trap "kill -KILL $!" EXIT
            while reads; [ $count -lt $wanted ]; do sleep 0.1; done
            for task in /proc/$!/task/*; do
                policy=$(grep -m1 stack $task/numa_maps | cut -d' ' -f2)
                cpus=$(grep Cpus_allowed_list $task/status | cut -f2)
                [ $policy = default ] || echo $policy $cpus
            done | sort"""
        found[tool] = m.sh(script).splitlines()
    node = [m.sh(f"cat /sys/devices/system/node/node{n}/cpulist") for n in (0, 1)]
    expected = [f"bind:0 {node[1]}", "interleave:0-1 0-7", "local 0-7", f"prefer:1 {node[0]}"]
    assert found == {"fio": expected, "iolat": expected}
    assert "NUMA node 2" in m.run(f"iolat --gen read,numa_cpu_nodes=2 {dev}", status=2).err

    spec = "randwrite,hipri,qd=4,number_ios=40,rate_iops=400,fsync=10"
    (job,) = m.run(f"iolat --no-trace --json --gen {spec} {dev}").json["jobs"]
    assert (job["write"]["ios"], job["flush"]["ios"], job["errors"]) == (40, 3, 0)


def test_the_ring_is_set_up_as_fio_sets_it_up(m):
    cpu = re.search(r"Cpus_allowed_list:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    job = f"--name=a --filename={m.loop()} --size=4k --direct=1 --ioengine=io_uring"
    job += f" --hipri --sqthread_poll --sqthread_poll_cpu={cpu}"
    # A loop device cannot be polled, so the first I/O fails.
    for tool in (f"fio {job}", f"iolat --no-trace --gen '{job}'"):
        m.run(f"strace -f -o calls -e trace=io_uring_setup {tool}", status=1)
        flags = "IORING_SETUP_IOPOLL|IORING_SETUP_SQPOLL|IORING_SETUP_SQ_AFF"
        assert re.search(
            rf"flags={re.escape(flags)}\S*, sq_thread_cpu={cpu},", (m.dir / "calls").read_text()
        )
