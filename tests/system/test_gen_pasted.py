# SPDX-License-Identifier: GPL-2.0-or-later
"""fio command lines as people paste them, and their --output."""

import json

import pytest

JOB = "--name=a --filename=data --size=64k --rw=write"


def paste(m, line, options="", status=0):
    return m.run(f"iolat --no-trace {options} --gen '{line}'", status=status)


def test_a_line_with_a_job_file_runs_as_in_fio(m):
    (m.dir / "job.ini").write_text("[global]\nsize=64k\n[a]\nbs=8k\n[b]\n[c]\n")
    line = "fio --bs 16k -threads=8 --section=a --section=b job.ini --output-format=json --output"
    done = paste(m, f"$ sudo {line} ours.json")
    assert done.out == "" and "threads has no effect" in done.err
    m.run(f"{line} fios.json")
    for name in ("ours.json", "fios.json"):
        jobs = json.loads((m.dir / name).read_text())["jobs"]
        assert [(job["jobname"], job["read"]["total_ios"]) for job in jobs] == [("a", 8), ("b", 4)]


def test_iolats_own_options_win(m):
    done = paste(m, f"fio {JOB} --output=pasted --output-format=json", "--json -o own")
    assert done.err.count("is ignored") == 2 and not (m.dir / "pasted").exists()
    assert json.loads((m.dir / "own").read_text())["jobs"][0]["name"] == "a"


def test_a_dry_run_writes_no_output(m):
    assert "job a" in paste(m, f"fio {JOB} --output=out", "--dry-run").out
    assert not (m.dir / "out").exists()


@pytest.mark.parametrize(
    "output", ["data", "link", "job.ini", "included", "binary", "new", "{dev}"]
)
def test_a_pasted_output_destroys_nothing(m, output):
    dev = m.loop("1M")
    (m.dir / "job.ini").write_text("[a]\ninclude included\nfilename=data:new\n")
    (m.dir / "included").write_text("filesize=8k\n")
    (m.dir / "data").write_text("text\n" * 4096)
    (m.dir / "binary").write_bytes(bytes(range(256)))
    (m.dir / "link").symlink_to("data")
    state = f"cat data job.ini included binary {dev} | cksum; ls"
    before = m.sh(state)
    consent = "--destroy-data" + " --overwrite" * (output != "binary")
    done = paste(m, f"fio job.ini --output={output.format(dev=dev)}", consent, status=2)
    assert output.format(dev=dev) in done.err and m.sh(state) == before
