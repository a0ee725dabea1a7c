# SPDX-License-Identifier: GPL-2.0-or-later
"""iolat top, driven in tmux."""

import os
import re
import shutil
import time

import pytest
from checks import gen
from devices import freezable_loop


class Terminal:
    """Runs iolat top, and then shows whether the terminal's settings are as before."""

    def __init__(self, m, arguments, lang="C.UTF-8"):
        self.m, self.tmux = m, f"tmux -u -f /dev/null -S {m.dir}/socket"
        (m.dir / "session").write_text(
            f"export LANG={lang} LC_ALL={lang}; ulimit -c 0; trap : INT QUIT; echo first words\n"
            f"before=$(stty -g); sh -c 'echo $$ >pid; exec iolat top -i 200ms {arguments}'\n"
            'echo "status $?"; [ "$before" != "$(stty -g)" ] || echo restored; sleep 60'
        )
        m.run(f"{self.tmux} new-session -d -x 80 -y 24 'bash session' >/dev/null 2>&1")
        m.later(f"{self.tmux} kill-server")

    def do(self, command):
        return self.m.run(f"{self.tmux} {command}").out

    def screen(self):
        return self.do("capture-pane -p")

    def shows(self, pattern):
        for _ in range(300):
            if re.search(pattern, screen := self.screen(), re.MULTILINE):
                return screen
            time.sleep(0.05)
        raise AssertionError(f"no {pattern} in\n{screen}")

    def assert_restored(self, status):
        actual = int(re.search(r"(?m)^status (\d+)", self.shows(r"^status \d+\nrestored"))[1])
        assert self.m.succeeded(actual) if status == 0 else actual == status
        assert self.do("display -p '#{alternate_on} #{cursor_flag}'") == "0 1\n"
        assert self.do("capture-pane -p -S -").startswith("first words")


def background(m, command):
    m.later(f"kill {m.sh(f'{command} 2>/dev/null & echo $!')}")


def test_under_load_with_keys_and_a_resize(m):
    first, second = m.loop(), m.loop()
    background(m, gen(first, "randread,qd=4,runtime=60"))
    background(m, gen(second, "randwrite,rate_iops=300,runtime=60"))
    top = Terminal(m, f"{first} {second}")
    screen = top.shows(rf"^> {first[5:]} +[\d.]+k +0 [\s\S]*[░▒▓█]{{3}}$[\s\S]*iolat-gen \(\d+\)")
    assert screen.splitlines()[23].endswith("q quit")
    top.shows(rf"^  {second[5:]} +0 +(29\d|30\d) ")

    top.do("send-keys Down h")
    top.shows(rf"^> {second[5:]} [\s\S]*D2C of {second[5:]} over time")
    top.do("send-keys p")
    paused = top.shows("PAUSED")
    time.sleep(1.2)
    assert top.screen() == paused

    top.do("resize-window -x 120 -y 40")
    top.shows(r"\A(.*\n){39}.*q quit$")
    top.shows(r"^.{119}[░▒▓█]$")
    top.do("resize-window -x 30 -y 8")
    top.shows("Too small")
    top.do("resize-window -x 80 -y 24")
    top.do("send-keys p")
    top.shows(r"^iolat top: \d+ s\n.*device")
    top.do("send-keys q")
    top.assert_restored(0)


def test_it_watches_a_generated_load_and_then_reports(m):
    top = Terminal(m, f"--gen randread,qd=4,runtime=1 {m.loop()}", lang="C")
    top.shows(r"\|.*#$")
    top.assert_restored(0)
    assert "Job randread" in top.screen()


def test_a_finding_shows_and_names_stay_text(m):
    dev, folder = freezable_loop(m)
    os.symlink(shutil.which("dd"), os.fsencode(m.dir) + b"/n\x1b[2J\xff")
    top = Terminal(m, dev)
    top.shows("No finding")
    m.run(f"./n?[[]* if={dev} of=/dev/null count=99 iflag=direct")
    top.shows(re.escape(r"n\x1b[2J\xff"))
    m.run(f"fsfreeze -f {folder}; dd if=/dev/zero of={dev} count=1 oflag=direct >/dev/null 2>&1 &")
    top.shows("^stuck-io: ")
    m.run(f"fsfreeze -u {folder}")
    top.shows("No finding")


@pytest.mark.parametrize(
    ("signal", "status"), [("INT", 0), ("TERM", 0), ("QUIT", 131), ("SEGV", 139)]
)
def test_the_terminal_is_restored_after_a_signal(m, signal, status):
    top = Terminal(m, f"--light {m.loop()}")
    top.shows("over time")
    m.run(f"kill -{signal} $(cat pid)")
    top.assert_restored(status)


def test_it_needs_a_terminal(m):
    assert "needs a terminal" in m.run(f"iolat top {m.loop()}", status=2).err


def test_a_process_is_shown_by_its_title(m):
    dev = m.loop()
    read = "sysseek D, 4096 * $n++, 0; sysread D, $b, 512; select $x, $x, $x, 0.05"
    background(m, f'perl -e \'$0 = "shop: nightly export"; open D, "{dev}"; {{ {read}; redo }}\'')
    Terminal(m, dev).shows(r"  shop: nightly export \(\d+\)$")


def test_a_wait_is_shown_while_the_disk_is_idle(m):
    _, folder = freezable_loop(m)
    top = Terminal(m, folder)
    top.shows("^> loop")
    m.run(f"fsfreeze -f {folder}")
    m.run(f"dd if=/dev/zero of={folder}/log count=1 >/dev/null 2>&1 &")
    top.shows(r"frozen 100% +dd \(\d+\)[\s\S]*^fs-frozen: dd's ")
    m.run(f"fsfreeze -u {folder}")
    top.do("send-keys q")
    top.assert_restored(0)
