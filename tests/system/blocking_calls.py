# SPDX-License-Identifier: GPL-2.0-or-later
"""blocking_calls.py WHAT FOLDER DISK: makes calls that wait in storage, for test_sleeps.py.

DISK is the file of a slow disk, which is slowed down for one call at a time.
"""

import mmap
import os
import sys
import threading
import time
from contextlib import contextmanager

what, folder, disk = sys.argv[1:]
MIB = 1 << 20


@contextmanager
def slowed(**speed):
    for key, ns in speed.items():
        os.setxattr(disk, f"user.{key}", str(ns).encode())
    yield
    for key in speed:
        os.setxattr(disk, f"user.{key}", b"0")


def written(name, size):
    fd = os.open(f"{folder}/{name}", os.O_RDWR | os.O_CREAT)
    os.write(fd, b"x" * size)
    return fd


def uncached(name):
    fd = written(name, 4096)
    os.fdatasync(fd)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    return fd


def one_of_each():
    to_read, to_map = uncached("read"), uncached("mapped")
    fd = written("data", 4 * MIB)
    with slowed(byte_ns=120):
        os.fdatasync(fd)
    os.fchmod(fd, 0o600)
    with slowed(io_ns=200_000_000):
        os.fsync(fd)
    with slowed(io_ns=400_000_000):
        os.preadv(to_read, [bytearray(4096)], 0)
    mapping = mmap.mmap(to_map, 4096)
    with slowed(io_ns=100_000_000):
        assert mapping[0] == ord("x")
    os.mkdir(f"{folder}/new")
    with slowed(io_ns=20_000_000):
        os.fsync(os.open(f"{folder}/new", os.O_RDONLY))


def hard_to_tell():
    """A descriptor goes to another file during its fsync(). Then one call repeats, unchanged."""
    fd, other = written("synced", 4096), written("other", 0)
    thread = threading.Thread(target=os.fsync, args=[fd])
    os.setxattr(disk, "user.io_ns", b"200000000")
    thread.start()
    with open(f"/proc/self/task/{thread.native_id}/stat") as stat:
        while thread.is_alive() and ") D " not in stat.read():
            stat.seek(0)
            time.sleep(0.001)
    os.dup2(other, fd)
    os.setxattr(disk, "user.io_ns", b"0")
    thread.join()
    with slowed(flush_ns=3_000_000):
        for _ in range(20):
            os.fdatasync(fd)


{"one_of_each": one_of_each, "hard_to_tell": hard_to_tell}[what]()
