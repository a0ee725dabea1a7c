# SPDX-License-Identifier: GPL-2.0-or-later
"""The verdict on real databases: PostgreSQL under pgbench, and SQLite, on ext4 and XFS."""

import glob
import shutil
import subprocess
import tempfile

import pytest
from checks import MS, trace
from devices import SlowDisk

US = 1000
GOOD = {"io_ns": 300 * US, "byte_ns": 2, "flush_ns": 300 * US}
FILE_SYSTEMS = pytest.mark.parametrize("mkfs", ["mkfs.ext4 -q", "mkfs.xfs -q"], ids=["ext4", "xfs"])


def postgres(program):
    """Debian keeps the server's programs out of the PATH."""
    return f"runuser -u postgres -- {max(glob.glob('/usr/lib/postgresql/*/bin'))}/{program}"


@pytest.fixture(scope="module")
def cluster():
    """A stopped cluster with pgbench's tables, to be copied."""
    folder = tempfile.mkdtemp(dir="/dev/shm", prefix="iolat-test.")
    control = f"{postgres('pg_ctl')} -s -D data"
    script = f"""
        {postgres("initdb")} --no-sync --locale=C data >/dev/null
        echo "listen_addresses = ''" >>data/postgresql.conf
        {control} -o '-k {folder} -c fsync=off' -l log start
        trap "{control} stop" EXIT
        {postgres("pgbench")} -h {folder} -i -q -s 4"""
    try:
        shutil.chown(folder, "postgres")
        subprocess.run(["bash", "-ec", script], cwd=folder, check=True)
        yield f"{folder}/data"
    finally:
        shutil.rmtree(folder)


class Postgres:
    """A server of the test's own, which listens only on a socket in its folder."""

    def __init__(self, m, cluster, mkfs):
        self.disk = SlowDisk(m)
        self.folder = m.mount(self.disk.dev, mkfs)
        control = f"cd /; {postgres('pg_ctl')} -s -D {self.folder}/data"
        m.run(f"chown postgres {self.folder}; cp -a {cluster} {self.folder}/data")
        m.later(f"{control} -m immediate stop")
        m.run(f"{control} -o '-k {self.folder} -c autovacuum=off' -l {self.folder}/log start")

    def sql(self, text):
        return f"(cd /; {postgres('psql')} -h {self.folder} -qc '{text}')"

    def pgbench(self, seconds):
        return f"(cd /; {postgres('pgbench')} -h {self.folder} -n -N -c 4 -T {seconds})"


def first_id(done):
    return [finding["id"] for finding in done.report["findings"]][:1]


@FILE_SYSTEMS
def test_postgresql(m, cluster, mkfs):
    server = Postgres(m, cluster, mkfs)
    disk = server.disk
    m.run(f"sync -f {server.folder}")

    disk.set(**GOOD)
    alone = trace(m, disk.dev, server.pgbench(2))
    assert alone.report["findings"] == []
    assert alone[disk.dev]["counts"]["flushes"] > 50
    commits = alone.report["waits"][0]
    assert (commits["comm"], commits["call"]) == ("postgres", "fdatasync")
    assert commits["causes"]["writeback"] + commits["causes"]["flush"] > commits["ns"] / 2
    written = [
        r for r in alone[disk.dev]["who"]["files"] if r["ops"]["write"]["bytes"] and r["path"]
    ]
    log = max(written, key=lambda row: row["bios"])
    assert log["path"].startswith(f"{server.folder}/data/pg_wal/")

    disk.set(flush_ns=8 * MS)
    slow = trace(m, disk.dev, server.pgbench(2))
    assert first_id(slow) == ["flush-bound"], slow.report["findings"]

    # The update leaves every page of the table dirty in the server's buffers.
    disk.set(io_ns=0, byte_ns=0, flush_ns=0)
    m.run(server.sql("update pgbench_accounts set abalance = 1 where aid % 20 = 0"))
    m.run(f"sync -f {server.folder}")
    disk.set(**{**GOOD, "byte_ns": 30})
    checkpointer = int(m.sh(f"pgrep -P $(head -n 1 {server.folder}/data/postmaster.pid) -f checkp"))
    busy = trace(m, disk.dev, f"{server.pgbench(4)} & sleep 1.5; {server.sql('checkpoint')}; wait")
    assert first_id(busy) == ["noisy-neighbour"], busy.report["verdict"]
    first = busy.report["findings"][0]
    assert first["culprit"]["pid"] == checkpointer
    assert first["culprit"]["title"] == "postgres: checkpointer"
    assert f"postgres: checkpointer (PID {checkpointer}) had written to" in busy.report["verdict"]
    assert busy.report["verdict"].startswith(
        f"postgres's fdatasync of {server.folder}/data/pg_wal/"
    )
    # Whichever of them synced the log in the longest stall.
    assert first["victim"]["title"] in (
        "postgres: postgres postgres [local]",
        "postgres: walwriter",
    )
    assert first["victim"]["comm"] == "postgres"
    assert first["victim"]["pid"] != checkpointer
    assert first["from_ns"] > 1000 * MS
    table = server.sql("copy (select pg_relation_filepath($$pgbench_accounts$$)) to stdout")
    heaviest = max(busy[disk.dev]["who"]["files"], key=lambda row: row["bytes"])
    assert heaviest["path"] == f"{server.folder}/data/{m.sh(table)}"


def test_a_replay_of_pgbench_issues_its_bios(m, cluster):
    server, target = Postgres(m, cluster, "mkfs.ext4 -q"), m.loop("512M")
    m.run(f"sync -f {server.folder}")
    load = f"{server.pgbench(1)}; {server.sql('checkpoint')}"
    original = trace(m, server.disk.dev, load, options="-w pgbench.iolat")
    before = m.stat(target)
    done = m.run(f"iolat replay --no-trace --json --destroy-data pgbench.iolat {target}")
    replay = done.json["jobs"][0]["replay"]
    rise = {key: value - before[key] for key, value in m.stat(target).items()}

    lines = m.sh("iolat events -a queue -f '%a %N\\n' pgbench.iolat").splitlines()
    sizes = [int(line.split()[1]) for line in lines if line.startswith("Q ")]
    original.near(replay["replayed"]["ios"], len(sizes))
    if not original.skipped:
        moved = sum(rise[f"{group}_sectors"] for group in ("read", "write", "discard"))
        assert moved * 512 == sum(sizes)
    for name in ("read", "write", "discard", "flush"):
        assert replay["replayed"][name] == replay["original"][name]
    assert rise["flush_ios"] > 0
    assert sum(stream["comm"] == "postgres" for stream in replay["streams"]) >= 3
    off_ns = abs(replay["replayed"]["length_ns"] - replay["original"]["length_ns"])
    assert off_ns <= replay["lateness"]["max_ns"]


@FILE_SYSTEMS
@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_sqlite(m, mkfs, journal):
    disk = SlowDisk(m)
    folder = m.mount(disk.dev, mkfs)

    def commits(count):
        lines = [f"pragma journal_mode={journal}; pragma synchronous=full;"]
        lines += ["create table if not exists t(x);"]
        lines += ["insert into t values(randomblob(500));"] * count
        (m.dir / "script").write_text("\n".join(lines))
        return trace(m, disk.dev, f"sqlite3 {folder}/db <script")

    disk.set(**GOOD)
    alone = commits(150)
    assert alone.report["findings"] == []
    assert alone[disk.dev]["counts"]["flushes"] >= 140

    disk.set(flush_ns=8 * MS)
    assert first_id(commits(20)) == ["flush-bound"]
