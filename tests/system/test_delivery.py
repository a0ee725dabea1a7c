# SPDX-License-Identifier: GPL-2.0-or-later
"""The ways in which iolat reaches a machine. `make system` builds what these need."""

import re
import shlex

import pytest
from machine import ROOT

STATIC = ROOT / "build/static/iolat"
PACKAGE = ROOT / "build/iolat.deb"
FILES = [
    "bin/iolat",
    "lib/systemd/system/iolat.service",
    "share/bash-completion/completions/iolat",
    "share/man/man1/iolat.1",
]


def runs_the_demo(m, command):
    disk = m.run(f"cd /; {command} demo -d 0.3 --json").json["devices"][0]
    assert disk["ops"]["write"]["phases"]["d2c"]["count"] > 10


def files_in(m, folder):
    return sorted(m.sh(f"find {shlex.quote(folder)} -type f -printf '%P\\n'").split())


@pytest.mark.on("host", "5.10")
def test_the_static_file_needs_nothing_else(m):
    assert STATIC.stat().st_size < 4_000_000
    if m.name != "host":
        m.run("modprobe loop")
    root = m.scratch()
    # The mounts end with their namespace.
    mounts = "".join(
        f"mkdir {root}/{d}; mount --bind /{d} {root}/{d}; " for d in ("dev", "proc", "sys")
    )
    m.run(f"cp {STATIC} {root}")
    runs_the_demo(m, f"unshare --mount sh -ec '{mounts} exec chroot {root} /iolat \"$@\"' -")


def test_the_package(m):
    m.run(f"dpkg-deb --extract {PACKAGE} root")
    expected = [*FILES[:-1], "share/doc/iolat/copyright", FILES[-1] + ".gz"]
    assert files_in(m, "root/usr") == expected
    assert "libbpf" in m.sh(f"dpkg-deb --field {PACKAGE} Depends")
    assert f"iolat {m.sh(f'dpkg-deb --field {PACKAGE} Version')}" == m.sh("iolat --version")
    assert "ExecStart=/usr/bin/iolat " in m.sh(f"cat root/usr/{FILES[1]}")
    runs_the_demo(m, f"{m.dir}/root/usr/bin/iolat")


def test_an_upgrade_restarts_the_unit_and_removal_stops_it(m):
    m.run(f"dpkg-deb --control {PACKAGE} scripts; mkdir bin")
    (m.dir / "bin/systemctl").write_text('#!/bin/sh\necho "$@"\n')
    (m.dir / "bin/systemctl").chmod(0o755)

    def calls(script, has_systemd=True):
        run = "mount -t tmpfs run /run" + has_systemd * "; mkdir -p /run/systemd/system"
        return m.sh(f"unshare --mount sh -ec '{run}; PATH=bin scripts/{script}'").splitlines()

    assert calls("prerm upgrade 0.2") == []
    assert calls("postinst configure 0.1") == ["daemon-reload", "try-restart iolat"]
    assert calls("prerm remove") == ["disable --now iolat"]
    assert calls("postrm remove") == ["daemon-reload"]
    assert calls("postinst configure", has_systemd=False) == []


def test_the_unit_fails_once_without_the_collectors_folder(m):
    lines = (ROOT / "packaging/iolat.service").read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if re.match(r"\w+=", line))
    assert unit["ReadWritePaths"].startswith("-")  # or systemd itself fails, and tries again
    command = unit["ExecStart"].replace("/usr/bin/", "")
    script = f"unshare --mount sh -ec 'mount -t tmpfs empty /var/lib; exec {command}'"
    assert "/var/lib/prometheus" in m.run(script, int(unit["RestartPreventExitStatus"])).err


def test_old_libraries_are_refused_in_one_line(m):
    m.run("mkdir old; echo 'struct io_uring;' >old/liburing.h")
    make = f"env -u MAKEFLAGS -u MAKELEVEL make -s -C {ROOT} B={m.dir}/build CPPFLAGS=-I{m.dir}/old"
    (line,) = m.run(make, 2).err.splitlines()
    assert "liburing 2.3" in line and "older here: liburing)" in line and "make static" in line


@pytest.mark.parametrize(("result", "status"), [("", 0), ("return ", 1)])
def test_the_build_refuses_an_instruction_that_linux_5_10_would(m, result, status):
    # A fetching add needs the instruction set that the build does not ask for.
    source = f"long n; long f(void) {{ {result}__sync_fetch_and_add(&n, 1); return 0; }}"
    m.run(f"echo '{source}' | clang -target bpf -mcpu=v{2 + status} -O2 -x c -c -o f.o -")
    refusal = m.run(f"{ROOT}/scripts/check-bpf-object f.o", status).err
    assert ("atomic" in refusal) == bool(status)


def test_verbose_says_what_was_probed_loaded_and_attached(m):
    dev = m.loop()
    done = m.run(f"iolat -v --json -d 0.1 {dev}")
    assert done.json["devices"] and m.sh("uname -r") in done.err
    for words in ("probed: block_rq_issue has", "loaded on_issue,", f"tracing {dev[5:]} ("):
        assert f"iolat: {words}" in done.err
    assert "attached on_issue to tp_btf/block_rq_issue" in done.err


def test_a_fresh_clone_builds_installs_and_uninstalls(m):
    # Without optimisation, which would take three times as long and has been tested above.
    make = "env -u MAKEFLAGS make -s -j$(nproc) -C clone CFLAGS=-O0 LTO="
    make += f" PREFIX=/opt/io DESTDIR='{m.dir}/a b'"
    m.run(f"git clone --quiet {ROOT} clone; {make}; {make} install", timeout=600)
    assert files_in(m, "a b/opt/io") == FILES
    assert "ExecStart=/opt/io/bin/iolat " in m.sh(f"cat 'a b/opt/io/{FILES[1]}'")
    assert '.TH "IOLAT" "1"' in m.sh(f"cat 'a b/opt/io/{FILES[3]}'").upper()
    m.run("mv clone elsewhere")
    runs_the_demo(m, f"'{m.dir}/a b/opt/io/bin/iolat'")
    m.run(f"mv elsewhere clone; {make} uninstall; rm -r clone")
    assert files_in(m, "a b") == []


def complete(m, *words):
    script = f"""
        set +e; . {ROOT}/packaging/iolat.bash
        COMP_WORDS=(iolat {shlex.join(words)}) COMP_CWORD={len(words)}
        _iolat iolat "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}" """
    return set(m.sh(script).split())


def test_completion_knows_every_option_and_command(m):
    usage = m.sh("iolat --help")
    options = set(re.findall(r"(?<!\S)--[a-z][a-z0-9-]*", usage)) - {"--read"}  # fio's
    assert len(options) > 25 and complete(m, "--") == options
    assert complete(m, "report", "--js") == {"--json"}
    assert complete(m, "") == set(re.findall(r"^  iolat ([a-z]+)", usage, re.MULTILINE))
    assert {"demo", "report", "check"} <= complete(m, "")
    assert complete(m, "--gen", "randw") == {"randwrite"}
    assert complete(m, "--output-format", "=", "f") == {"fio-json"}
    assert complete(m, "-o", "de") == set()  # which leaves it to file names
    assert "true" in complete(m, "sda", "--", "tru")
