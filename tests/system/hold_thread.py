# SPDX-License-Identifier: GPL-2.0-or-later
"""hold_thread.py TID COMMAND...: stops one thread with ptrace for as long as COMMAND runs."""

import ctypes
import os
import subprocess
import sys

PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207

if __name__ == "__main__":
    libc, tid = ctypes.CDLL(None, use_errno=True), int(sys.argv[1])
    for request in (PTRACE_SEIZE, PTRACE_INTERRUPT):
        if libc.ptrace(request, tid, None, None):
            sys.exit(f"ptrace: {os.strerror(ctypes.get_errno())}")
    os.waitpid(tid, 0)
    sys.exit(subprocess.call(sys.argv[2:]))  # the thread resumes when its tracer exits
