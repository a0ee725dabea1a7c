/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/wait.h"

const char *const wait_call_names[NR_CALLS] = {
	[CALL_OTHER] = "other",		[CALL_FSYNC] = "fsync",
	[CALL_FDATASYNC] = "fdatasync", [CALL_WRITE] = "write",
	[CALL_READ] = "read",		[CALL_FAULT] = "fault",
	[CALL_SYNC] = "sync",		[CALL_SYNC_FILE_RANGE] = "sync_file_range",
	[CALL_MSYNC] = "msync",		[CALL_OPEN] = "open",
	[CALL_CLOSE] = "close",		[CALL_STAT] = "stat",
	[CALL_READDIR] = "readdir",	[CALL_UNLINK] = "unlink",
	[CALL_RENAME] = "rename",	[CALL_MKDIR] = "mkdir",
	[CALL_TRUNCATE] = "truncate",	[CALL_FALLOCATE] = "fallocate",
	[CALL_COPY] = "copy",		[CALL_IO_SUBMIT] = "io_submit",
	[CALL_IO_URING] = "io_uring",	[CALL_IOCTL] = "ioctl",
	[CALL_KERNEL] = "kernel",
};

const char *const wait_cause_names[NR_CAUSES] = {
	[CAUSE_OTHER] = "other",
	[CAUSE_JOURNAL] = "journal",
	[CAUSE_WRITEBACK] = "writeback",
	[CAUSE_READ] = "read",
	[CAUSE_WRITE] = "write",
	[CAUSE_FLUSH] = "flush",
	[CAUSE_DIRTY_THROTTLE] = "dirty_throttle",
	[CAUSE_FROZEN] = "frozen",
	[CAUSE_LOCK] = "lock",
	[CAUSE_WBT] = "wbt",
	[CAUSE_IOCOST] = "iocost",
	[CAUSE_IOLATENCY] = "iolatency",
	[CAUSE_TAGS] = "tags",
};
