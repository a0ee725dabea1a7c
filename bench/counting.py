# SPDX-License-Identifier: GPL-2.0-or-later
"""Counts the instructions that a tracer adds to a load, kernel and user space together.

Both run in a guest with one CPU, whose clock advances 1 ns for each instruction. The load keeps
that CPU busy, so its duration is a count of instructions, which repeats on any machine, however
busy. The count is blind to cache misses and to the price of atomic instructions.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/vm"))

import kernels
from guest import Guest

SCRIPT_SECONDS = 600

# A tracer has started once it uses under 5% of the CPU and waits for no file. The guest's clock
# leaps while its CPU is idle: a sleep takes no real time, and a wait for a file can take seconds.
START_TRACER = r"""
set -e
cpu_ns() { cat /proc/$tracer/task/*/schedstat | awk '{ ns += $1 } END { printf "%.0f", ns }'; }
tmp=$(mktemp -d -p /dev/shm)
trap 'kill -KILL $tracer 2>/dev/null || true; wait; tail -n 5 $tmp/log >&2; rm -r $tmp' EXIT
cat "$(command -v "${command%% *}")" >/dev/null
(eval "exec $command") >$tmp/log 2>&1 &
tracer=$!
before=-1000000000
while is_waiting=$(grep -h '^State:.D' /proc/$tracer/task/*/status || true); now=$(cpu_ns); do
	[ -n "$is_waiting" ] || ((now - before > 50000000)) || break
	before=$now; sleep 1
done
"""

# iolat exits with 3 if it has lost an event, and a count would then be too low.
END_TRACER = """
kill -CONT $tracer; sleep 0.5; kill -TERM $tracer
wait $tracer || [ $? = 143 ]
"""


class Counter:
    """A load is a shell command that prints the nanoseconds that one of its operations took."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self.bare_counts: dict[str, float] = {}

    def sh(self, script: str) -> str:
        status, output, errors = self.guest.run(script.encode(), SCRIPT_SECONDS)
        if status:
            sys.exit(f"status {status} from:\n{script}\n{errors.decode(errors='replace')}")
        return output.decode()

    def bare(self, load: str) -> float:
        """The instructions of one operation with no tracer. The first run only warms up."""
        if load not in self.bare_counts:
            self.sh(load)
            self.bare_counts[load] = float(self.sh(load))
        return self.bare_counts[load]

    def beside(self, tracer: str, script: str) -> float:
        """Runs a script that prints a number. The tracer may write to the folder $tmp."""
        quoted = tracer.replace("'", r"'\''")
        return float(self.sh(f"command='{quoted}'\n{START_TRACER}\n{script}\n{END_TRACER}"))

    def added(self, tracer: str, load: str, stopped: bool = False) -> float:
        """With its process stopped, a tracer adds only what runs in the path of the load."""
        bare = self.bare(load)
        return self.beside(tracer, f"kill -STOP $tracer; {load}" if stopped else load) - bare

    def idle(self, tracer: str) -> float:
        """The instructions that the tracer's threads run in one second with no load."""
        return self.beside(tracer, "ns=$(cpu_ns); sleep 10; echo $(( ($(cpu_ns) - ns) / 10 ))")


def ext4_in_memory(folder: str, **settings: int) -> str:
    """A script for a guest. It makes /dev/nullb0 with these null_blk settings, and mounts it."""
    writes = "; ".join(f"echo {value} >{name}" for name, value in settings.items())
    return f"""
modprobe -a crc32c_generic ext4 configfs
modprobe null_blk nr_devices=0
mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
mkdir /sys/kernel/config/nullb/nullb0 && cd /sys/kernel/config/nullb/nullb0
{writes}; echo 1 >memory_backed; echo 1 >power
mkfs.ext4 -q -b 4096 -E lazy_itable_init=0 /dev/nullb0
mkdir -p {folder} && mount /dev/nullb0 {folder}
"""


@contextmanager
def guest_on_6_12(setup: str) -> Iterator[Guest]:
    """The guest sees this machine's files, read-only, at their usual paths."""
    subprocess.run([sys.executable, "-B", kernels.__file__, "6.12"], check=True)
    with tempfile.TemporaryDirectory() as share, Guest(setup, Path(share)) as guest:
        yield guest


@contextmanager
def counter() -> Iterator[Counter]:
    with guest_on_6_12("counting") as guest:
        yield Counter(guest)
