/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/calls.h"

#include <sys/syscall.h>

#include "util/clock.h"

#define ON_FILE WIRE_CALL_HAS_FILE
#define READS (CALL_READ | ON_FILE | WIRE_CALL_READS)

/* A sleep that goes on is sent every second, so after this long its end has been lost. */
#define ABANDONED_NS (600 * NS_PER_S)

static const uint8_t system_calls[WIRE_NR_SYSCALLS] = {
	[SYS_fsync] = CALL_FSYNC | ON_FILE,
	[SYS_fdatasync] = CALL_FDATASYNC | ON_FILE,
	[SYS_write] = CALL_WRITE | ON_FILE,
	[SYS_writev] = CALL_WRITE | ON_FILE,
	[SYS_pwrite64] = CALL_WRITE | ON_FILE,
	[SYS_pwritev] = CALL_WRITE | ON_FILE,
	[SYS_pwritev2] = CALL_WRITE | ON_FILE,
	[SYS_read] = READS,
	[SYS_readv] = READS,
	[SYS_pread64] = READS,
	[SYS_preadv] = READS,
	[SYS_preadv2] = READS,
	[SYS_readahead] = CALL_READ | ON_FILE,
	[SYS_sync] = CALL_SYNC,
	[SYS_syncfs] = CALL_SYNC | ON_FILE,
	[SYS_sync_file_range] = CALL_SYNC_FILE_RANGE | ON_FILE,
	[SYS_msync] = CALL_MSYNC,
	[SYS_openat] = CALL_OPEN,
	[SYS_openat2] = CALL_OPEN,
	[SYS_close] = CALL_CLOSE,
	[SYS_newfstatat] = CALL_STAT,
	[SYS_statx] = CALL_STAT,
	[SYS_getdents64] = CALL_READDIR | ON_FILE,
	[SYS_unlinkat] = CALL_UNLINK,
	[SYS_renameat] = CALL_RENAME,
	[SYS_renameat2] = CALL_RENAME,
	[SYS_mkdirat] = CALL_MKDIR,
	[SYS_truncate] = CALL_TRUNCATE,
	[SYS_ftruncate] = CALL_TRUNCATE | ON_FILE,
	[SYS_fallocate] = CALL_FALLOCATE | ON_FILE,
	/* These have two files, and a sleep may be for either. */
	[SYS_sendfile] = CALL_COPY,
	[SYS_splice] = CALL_COPY,
	[SYS_copy_file_range] = CALL_COPY,
	[SYS_io_submit] = CALL_IO_SUBMIT,
	[SYS_io_uring_enter] = CALL_IO_URING,
	[SYS_ioctl] = CALL_IOCTL | ON_FILE,
#ifdef SYS_open /* arm64 has only the calls that take a folder's descriptor */
	[SYS_open] = CALL_OPEN,
	[SYS_creat] = CALL_OPEN,
	[SYS_stat] = CALL_STAT,
	[SYS_lstat] = CALL_STAT,
	[SYS_unlink] = CALL_UNLINK,
	[SYS_rmdir] = CALL_UNLINK,
	[SYS_rename] = CALL_RENAME,
	[SYS_mkdir] = CALL_MKDIR,
#endif
};

void calls_describe(uint8_t calls[WIRE_NR_SYSCALLS])
{
	memcpy(calls, system_calls, sizeof(system_calls));
}

/* What stays the same during one call. */
struct call_mark {
	uint64_t entry_ns, registers;
	uint32_t transfers, other_switches, faults, call;
};

struct calling_thread {
	struct table_entry entry;
	struct call_mark mark;
	uint64_t call_id, call_since_ns;
	/* Of its last sleep. */
	uint64_t began_ns, until_ns;
	bool unfinished;
};

void call_tracker_init(struct call_tracker *tracker)
{
	table_init(&tracker->threads, sizeof(struct calling_thread));
}

void call_tracker_destroy(struct call_tracker *tracker)
{
	table_destroy(&tracker->threads);
}

/*
 * Tracing the entry to system calls would slow every task on the machine. But the user's registers
 * do not change during a call, and the kernel counts finished reads, writes and faults. Returns
 * false for the calls that a loop can repeat with no such trace, such as unlink() with one buffer
 * for all names: each of their sleeps then counts as a call.
 */
static bool mark_call(const struct wire_sleep *wire, enum wait_call call, uint64_t entry_ns,
		      struct call_mark *mark)
{
	*mark = (struct call_mark){ .entry_ns = entry_ns, .call = call };
	if (entry_ns)
		return true;
	mark->registers = wire->registers;
	mark->transfers = wire->transfers;
	mark->other_switches = wire->other_switches;
	switch (call) {
	case CALL_READ:
	case CALL_WRITE:
	case CALL_COPY:
		/* They may fault on their own buffers. */
		return wire->call_number >= 0;
	case CALL_FAULT:
	case CALL_MSYNC:
	case CALL_SYNC:
	case CALL_SYNC_FILE_RANGE:
	case CALL_TRUNCATE:
	case CALL_FALLOCATE:
	case CALL_FSYNC:
	case CALL_FDATASYNC:
		mark->faults = wire->faults;
		return wire->call_number >= -1;
	default:
		return false;
	}
}

static void forget_threads(struct call_tracker *tracker, uint64_t now_ns)
{
	size_t count;
	AUTO_FREE uint64_t *keys = table_keys(&tracker->threads, &count);

	for (size_t i = 0; i < count; i++) {
		struct calling_thread *thread = table_find(&tracker->threads, keys[i]);

		if (!thread->unfinished || thread->until_ns + ABANDONED_NS < now_ns)
			table_delete(&tracker->threads, &thread->entry);
	}
}

bool call_tracker_place(struct call_tracker *tracker, uint64_t thread_key,
			const struct wire_sleep *wire, uint64_t entry_ns, struct sleep *sleep)
{
	struct calling_thread *thread = table_find(&tracker->threads, thread_key);
	struct call_mark mark;

	if (!thread) {
		if (tracker->threads.nr_allocated >= MAX_CALLING_THREADS)
			forget_threads(tracker, sleep->until_ns);
		thread = table_add(&tracker->threads, thread_key, sizeof(*thread));
	}

	bool goes_on = thread->began_ns == sleep->began_ns;
	bool can_join = mark_call(wire, sleep->call, entry_ns, &mark);

	/* A scan can see a sleep just as it ends, and write its record after the wake-up's. */
	if (sleep->began_ns < thread->began_ns || (goes_on && !thread->unfinished))
		return false;
	if (!goes_on && !(can_join && !memcmp(&mark, &thread->mark, sizeof(mark)))) {
		thread->call_id = ++tracker->last_id;
		thread->call_since_ns = entry_ns ?: sleep->began_ns;
	}
	sleep->since_ns = goes_on ? thread->until_ns : sleep->began_ns;
	sleep->call_id = thread->call_id;
	sleep->call_since_ns = thread->call_since_ns;
	thread->mark = mark;
	thread->began_ns = sleep->began_ns;
	thread->until_ns = sleep->until_ns;
	thread->unfinished = sleep->unfinished;
	return true;
}
