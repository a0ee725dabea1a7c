# SPDX-License-Identifier: GPL-2.0-or-later
"""Other programs that claim a file or a device, each in one of the ways that Linux has."""

import os
import subprocess
import sys

OFD = "fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack('hhqqi4x', fcntl.F_RDLCK, 0, 100, 1, 0))"
LEASE = "signal.signal(signal.SIGIO, lambda *_: os._exit(1)); fcntl.fcntl(fd, fcntl.F_SETLEASE, "

# Each is the flags of open(), and what is then done with the descriptor.
WAYS = {
    "ofd": ("O_RDONLY", OFD),  # as QEMU locks a disk
    "posix": ("O_RDWR", "fcntl.lockf(fd, fcntl.LOCK_EX, 1, 1 << 30)"),  # as SQLite does
    "flock": ("O_RDONLY", "fcntl.flock(fd, fcntl.LOCK_EX)"),  # as etcd does
    "shared flock": ("O_RDONLY", "fcntl.flock(fd, fcntl.LOCK_SH)"),
    "read lease": ("O_RDONLY", LEASE + "fcntl.F_RDLCK)"),
    "write lease": ("O_RDWR", LEASE + "fcntl.F_WRLCK)"),
    "mapping": ("O_RDONLY", "kept = mmap.mmap(fd, 4096, prot=mmap.PROT_READ)"),
    "exclusive": ("O_EXCL", ""),
    "writer": ("O_RDWR", ""),
    "reader": ("O_RDONLY", ""),
}


def hold(m, path, way) -> subprocess.Popen:
    """Claims `path` on the host until the test ends."""
    flags, action = WAYS[way]
    script = (
        "import fcntl, mmap, os, signal, struct, sys\n"
        f"fd = os.open(sys.argv[1], os.{flags})\n{action}\nprint(flush=True); sys.stdin.read()"
    )
    holder = subprocess.Popen(
        [sys.executable, "-S", "-c", script, os.fspath(path)],
        cwd=m.dir,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    m.undo.callback(holder.communicate)
    assert holder.stdout.readline()
    return holder


def attach(m, backing, flags=""):
    """A loop device over a file or device of the test's."""
    dev = m.sh(f"losetup --find --show {flags} {backing}")
    m.later(f"losetup -d {dev}")
    return dev


def image_of(m, loop):
    return m.sh(f"losetup -nO BACK-FILE {loop}")
