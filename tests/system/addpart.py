# SPDX-License-Identifier: GPL-2.0-or-later
"""addpart.py DISK START+SECTORS...: gives a disk partitions, without writing a table to it.

Debian 13 no longer has util-linux's addpart.
"""

import ctypes
import fcntl
import os
import struct
import sys

BLKPG, BLKPG_ADD_PARTITION = 0x1269, 1

disk = os.open(sys.argv[1], os.O_RDONLY)
for number, extent in enumerate(sys.argv[2:], 1):
    start, length = (512 * int(sectors) for sectors in extent.split("+"))
    partition = ctypes.create_string_buffer(struct.pack("qqi132x", start, length, number))
    address = ctypes.addressof(partition)
    fcntl.ioctl(disk, BLKPG, struct.pack("iiiP", BLKPG_ADD_PARTITION, 0, len(partition), address))
