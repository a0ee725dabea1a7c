# SPDX-License-Identifier: GPL-2.0-or-later
"""A place where tests run shell commands as root: this machine, or a guest."""

import json
import os
import re
import secrets
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from guest import SETUPS
from witness import ROOT, STAT_FIELDS, Skipped, Witness

IOLAT = Path(os.environ.get("IOLAT", ROOT / "build/iolat"))
EXIT_LOSSY = 3
LOSS = r"exact: (\d+) events dropped, (\d+) programs skipped, (\d+) I/Os incomplete"
LOSS_NOTICE = re.compile(rf"iolat: the trace is not {LOSS}(; the counts differ .*)?\n")
DISK_NAME = re.compile(r"\b(?:loop\d+|nullb\d+|dm-\d+|nvme\d+(?:c\d+)?n\d+|(?:[sv]|xv)d[a-z]+)")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, f"no output, and exit {self.status}: {self.err}"
        return json.loads(self.out)

    @property
    def words(self) -> str:
        """The output on one line. Where a report wraps depends on the width of its numbers."""
        return " ".join(self.out.split())


def run_here(script: bytes, timeout: float) -> tuple[int, bytes, bytes]:
    # Files and not pipes, so that what the script leaves in the background holds up nothing.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        shell = subprocess.Popen(
            ["env", "--default-signal", "bash", "-c", script],  # also under nohup
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        try:
            status = shell.wait(timeout)
        except BaseException:
            os.killpg(shell.pid, signal.SIGKILL)
            shell.wait()
            raise
        out.seek(0)
        err.seek(0)
        return status, out.read(), err.read()


class Machine:
    """One test's view of a machine. What it makes through these methods is undone afterwards.

    `dir` is the test's folder, where commands start; it has the same path in a guest.

    Whenever iolat says that a trace is not exact, the witness must account for the loss, unless
    the test is `lossy`. The test's disks are those that its commands or their output name.
    """

    def __init__(self, name, parent: Path, runner, witness: Witness, lossy=False):
        self.name, self._runner, self.witness, self.lossy = name, runner, witness, lossy
        self.iolat = SETUPS[name].build / "static/iolat" if name == "arm64" else IOLAT
        self.dir = Path(tempfile.mkdtemp(dir=parent))
        self.undo = ExitStack()
        self._start, self._disks, self._losses = witness.first(), set(), set()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.undo.close()
        self._check(self._losses)  # again: the witness is exact only once the loads have ended

    def sibling(self):
        """Another test's view of the same machine."""
        return Machine(self.name, self.dir.parent, self._runner, self.witness)

    def skipped(self, *devs) -> Skipped:
        """What the kernel has skipped during this test, on these disks or on all of the test's."""
        names = [Path(dev).name for dev in devs] or self._disks
        return self.witness.last().since(self._start, names)

    def near(self, value, expected):
        """For a traced count of I/Os: equal, but for those whose events the kernel skipped."""
        self.skipped().near(value, expected)

    def succeeded(self, status) -> bool:
        """Whether iolat's status is 0, or is the one for a lossy trace after a skip."""
        return status == 0 or (status == EXIT_LOSSY and bool(self.skipped()))

    def audit(self, text):
        """Holds any loss that iolat states in `text` against the witness. `run` does this."""
        self._disks.update(DISK_NAME.findall(text))
        if self.lossy:
            return
        losses = {tuple(map(int, figures)) for figures in re.findall(LOSS, text)}
        if re.search(r'"exact": ?false|NOT EXACT', text):
            losses.add((0, 0, 0))
        self._check(losses - self._losses)
        self._losses |= losses

    def _check(self, losses):
        for loss in losses:
            self.skipped().assert_explains(*loss)

    def run(self, script, status=0, timeout=60) -> Result:
        """Runs bash, with iolat on the PATH, and expects `status` unless that is None.

        After a skip that the witness confirms, iolat's status for a lossy trace passes for 0, and
        its notice of the loss is taken out of `err`. That status still ends the script, so give
        each command that traces, or reads a recording, a call of its own.
        """
        head = (
            f"PATH={self.iolat.parent}:$PATH:/usr/sbin:/sbin; cd {self.dir}; set -e -o pipefail\n"
        )
        code, out, err = self._runner(os.fsencode(head + script), timeout)
        # Strict decoding: everything that iolat prints must be valid UTF-8.
        result = Result(code, out.decode(), err.decode())
        self.audit(f"{script}\n{result.err}\n{result.out}")
        if not self.lossy:
            result.err = LOSS_NOTICE.sub("", result.err)
        as_expected = self.succeeded(code) if status == 0 else status in (None, code)
        assert as_expected, f"{script}\nexit {code}\n{result.err}\n{result.out[:4000]}"
        return result

    def sh(self, script) -> str:
        return self.run(script).out.strip()

    def later(self, script):
        """Runs `script` when the test ends, however it ends; the last one registered goes first."""
        self.undo.callback(self.run, script)

    def scratch(self) -> str:
        """A new folder in memory."""
        folder = self.sh("mktemp -d -p /dev/shm iolat-test.XXXXXX")
        self.later(f"rm -rf {folder}")
        return folder

    def loop(self, size="256M", flags="", **queue) -> str:
        """A blank loop device in memory, with the given queue settings."""
        image = f"/dev/shm/iolat-test.{secrets.token_hex(6)}"
        self.later(f"rm -f {image}")
        dev = self.sh(
            ("" if self.name == "host" else "modprobe loop; ")
            + f"truncate -s {size} {image}; losetup --find --show {flags} {image}"
        )
        self.later(f"losetup -d {dev}")
        self._start.restart(Path(dev).name, self.witness.first())  # it was someone else's before
        self.set_queue(dev, **queue)
        return dev

    def set_queue(self, dev, **settings):
        """For a device that the test made. Loop devices keep settings, so they are put back."""
        for key, value in settings.items():
            path = f"/sys/class/block/{Path(dev).name}/queue/{key}"
            old = self.sh(f'read -r old <{path}; echo "$old"; echo {value} >{path}')
            old = old.split("[")[-1].split("]")[0]  # the scheduler in use is in brackets
            self.later(f"[ ! -e {path} ] || echo {old} >{path}")
            if key == "scheduler" and value != "none":
                # The loop devices of 5.10 accept any scheduler, and use none.
                assert f"[{value}]" in self.sh(f'read -r now <{path}; echo "$now"')

    def mount(self, dev, mkfs="mkfs.ext4 -q", options="defaults") -> str:
        folder = self.scratch()
        if mkfs.startswith("mkfs.ext4"):
            options += ",noinit_itable"  # or it zeroes its inode tables, at a random time
        self.run(f"{mkfs} {dev}; mount -o {options} {dev} {folder}")
        self.later(f"umount {folder}")
        return folder

    def stats(self, devs) -> dict[str, dict[str, int]]:
        """The kernel's counters by device name, once they have stopped moving."""
        names, last = [Path(dev).name for dev in devs], None
        script = "\n".join(f"read -r line </sys/class/block/{n}/stat; echo $line" for n in names)
        for _ in range(100):
            lines = self.sh(script).splitlines() if names else []
            if lines == last or not names:
                return {
                    name: dict(zip(STAT_FIELDS.split(), map(int, line.split()), strict=True))
                    for name, line in zip(names, lines, strict=True)
                }
            last = lines
            time.sleep(0.02)
        raise AssertionError(f"{names} do not come to rest")

    def stat(self, dev) -> dict[str, int]:
        return self.stats([dev])[Path(dev).name]
