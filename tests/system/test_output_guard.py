# SPDX-License-Identifier: GPL-2.0-or-later
"""No output overwrites an input, a target, another output, or anything that is in use."""

import pytest
from holders import attach, hold, image_of

CAPTURE = """\
  8,0    0        1     0.000000000     7  Q   R 8 + 8 [cat]
  8,0    0        2     0.000001000     7  G   R 8 + 8 [cat]
  8,0    0        3     0.000002000     7  D   R 8 + 8 [cat]
  8,0    0        4     0.000102000     0  C   R 8 + 8 [0]
"""
READ = "--gen read,number_ios=1"
LIVE_OUTPUTS = ["-o", "--html", "-w", "--prom"]


def refused(m, command, phrase):
    """Exit 2 with the phrase, and no file in the test's folder has changed, come or gone."""
    listing = "find . -type f -exec sha256sum {} + | sort"
    before = m.sh(listing)
    assert phrase in m.run(command, status=2).err
    assert m.sh(listing) == before


@pytest.mark.parametrize(
    "command",
    ["report", "report --btt", "events", "ios", "export --to blktrace --overwrite", "diff other"],
)
def test_an_input_is_kept_however_it_and_the_output_are_named(m, command):
    (m.dir / "c.txt").write_text(CAPTURE)
    m.run(f"cp c.txt other; ln c.txt hard; ln -s c.txt soft; iolat {command} -o fine c.txt")
    for names in [
        "-o c.txt - <c.txt",
        "-o hard /dev/stdin <c.txt",
        "-o /dev/stdin - <c.txt",
        "-o /dev/fd/3 soft 3<hard",
        "-o soft hard",
        "c.txt >>hard",
        "- <c.txt 1<>soft",
    ]:
        refused(m, f"iolat {command} {names}", "would overwrite")


def test_standard_input_is_kept_when_no_operand_names_it(m):
    (m.dir / "c.txt").write_text(CAPTURE)
    for output in ("-o", "--overwrite --html"):
        refused(m, f"iolat report {output} c.txt <c.txt", "would overwrite standard input")


def test_every_member_of_a_set_is_kept(m):
    (m.dir / "c.txt").write_text(CAPTURE)
    m.run("iolat export --to blktrace -o s.blktrace.0 c.txt; : >s.blktrace.1; ln s.blktrace.1 link")
    refused(m, "iolat report -o link s", "would overwrite s.blktrace.1")
    refused(m, "iolat events s >>s.blktrace.0", "would overwrite s.blktrace.0")


@pytest.mark.parametrize(
    "command",
    [
        *LIVE_OUTPUTS,
        "sweep --vary bs=4k,8k -o",
        "sweep --vary bs=4k,8k --html",
        "events -o",
        "ios -o",
    ],
)
def test_job_files_and_what_they_include_are_kept(m, command):
    (m.dir / "job").write_text(f"[a]\nfilename={m.loop('16M')}\ninclude part\n")
    (m.dir / "part").write_text("number_ios=1\n")
    force = "" if command.startswith(("events", "ios")) else "--overwrite"
    for name in ("job", "part"):
        refused(m, f"iolat {command} {name} {force} --job job", f"would overwrite {name}")
    refused(m, f"iolat {command} job {force} --job /dev/stdin <job", "would overwrite")


@pytest.mark.parametrize("output", LIVE_OUTPUTS)
def test_every_file_of_a_job_is_kept_even_before_it_exists(m, output):
    folder = m.mount(m.loop("16M"))
    m.run(f"seq 2000 | tee {folder}/a >{folder}/b")
    run = f"cd {folder}; iolat --overwrite --gen read,direct=0,size=12k,filename=a:b:new {output}"
    for name in ("b", "./new"):
        refused(m, f"{run} {name}", "would overwrite")
    m.run(f"cd {folder}; cmp a b; test ! -e new")


def test_a_dry_run_does_not_print_into_its_job_file(m):
    (m.dir / "job").write_text(f"[a]\nfilename={m.loop('16M')}\n")
    for command in ("", "sweep --vary bs=4k,8k"):
        refused(m, f"iolat {command} --dry-run --job job >>job", "would overwrite job")


def test_a_commands_program_and_input_are_kept(m):
    dev = m.loop("16M")
    m.run("echo true | tee data >script; chmod +x script")
    refused(m, f"iolat -o script {dev} -- ./script", "would overwrite ./script")
    refused(m, f"iolat -o data {dev} -- cat <data", "would overwrite standard input")


def test_two_outputs_do_not_share_a_file(m):
    run = f"iolat --overwrite {READ} {m.loop('16M')}"
    m.run("echo kept >old")
    for names in ("-w old >>old", "--prom old >>old", "--html old >>old", "-o new --html ./new"):
        refused(m, f"{run} {names}", "would overwrite")


@pytest.mark.parametrize("output", [*LIVE_OUTPUTS, "sweep --vary bs=4k,8k -o"])
def test_an_output_does_not_replace_the_image_of_a_loop_device(m, output):
    m.run("seq 9999 >image")
    loop, dev = attach(m, "image"), m.loop("16M")
    command = f"iolat {output} image --overwrite {READ} {dev}"
    refused(m, command, f"it backs {loop}")
    assert (
        f"would be refused: image is in use: it backs {loop}" in m.run(f"{command} --dry-run").err
    )


@pytest.mark.parametrize("way", ["ofd", "posix", "flock", "write lease", "mapping"])
def test_an_output_does_not_replace_a_file_that_is_claimed(m, way):
    (m.dir / "c.txt").write_text(CAPTURE)
    file = f"{m.scratch()}/db"
    m.run(f"seq 9999 >{file}")
    holder = hold(m, file, way)
    for command in ("report", "export --to blktrace", "diff c.txt"):
        refused(m, f"iolat {command} --overwrite -o {file} c.txt", "is in use")
    assert holder.poll() is None
    m.run(f"seq 9999 | cmp - {file}")


def test_standard_output_does_not_overwrite_a_device_or_its_image(m):
    (m.dir / "c.txt").write_text(CAPTURE)
    dev = m.loop("16M")
    refused(m, f"iolat report c.txt >{dev}", "block device")
    refused(m, f"iolat report c.txt 1<>{image_of(m, dev)}", f"it backs {dev}")
    m.run(f"cmp -n 4096 {image_of(m, dev)} /dev/zero")


def test_an_output_is_no_kernel_file_and_no_raw_device(m):
    (m.dir / "c.txt").write_text(CAPTURE)
    m.run("mknod node c 60 0")  # a number that is set aside for experiments
    refused(m, "iolat report --overwrite -o /proc/self/comm c.txt", "the kernel's files")
    refused(m, "iolat report -o node c.txt", "no terminal")


def test_harmless_outputs_are_written(m):
    (m.dir / "c.txt").write_text(CAPTURE)
    report = m.sh("iolat report c.txt")
    m.run("echo old | tee log >followed; iolat report -o /dev/null c.txt")
    hold(m, "followed", "reader")
    hold(m, "log", "flock")
    assert m.sh("iolat report -o followed c.txt; cat followed") == report
    assert m.sh("iolat report c.txt >>log; cat log") == f"old\n{report}"
    assert m.sh("iolat report -o /dev/stdout c.txt | cat") == report


@pytest.mark.parametrize("output", ["/dev/stdout >>", "/dev/stderr 2>>", "/dev/fd/5 5>>"])
def test_an_output_that_names_an_appending_descriptor_keeps_the_log(m, output):
    (m.dir / "c.txt").write_text(CAPTURE)
    report = m.sh("iolat report c.txt")
    assert m.sh(f"echo old >log; iolat report c.txt -o {output}log; cat log") == f"old\n{report}"


def test_the_report_may_be_added_to_the_file_that_names_the_disk(m):
    log = f"{m.mount(m.loop('64M'))}/log"
    text = m.sh(f"echo old >{log}; iolat -d 0.1 {log} >>{log}; cat {log}")
    assert text.startswith("old\n") and len(text) > 20
