/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's accounts of CPU time, and the priority of the calling thread. */
#pragma once

#include "util/base.h"

uint64_t cpu_thread_time_ns(void);

/* How long the calling thread has waited for a CPU; 0 if the kernel does not count that. */
uint64_t cpu_thread_wait_ns(void);

/*
 * Sums over the CPUs on which the calling thread may run. Both are 0 if /proc/stat cannot be read.
 */
struct cpu_times {
	uint64_t busy_ns, idle_ns;
};

struct cpu_times cpu_times_read(void);

#define CPU_OFFLINE UINT64_MAX

/* The idle time of the first `count` CPUs, with their waits for I/O. The caller frees it. */
uint64_t *cpu_idle_times(size_t count);

/*
 * Gives the calling thread the highest priority of the ordinary class, if the process may. Returns
 * the nice value that cpu_restore_priority() takes. A thread that it then creates inherits it.
 */
int cpu_raise_priority(void);
void cpu_restore_priority(int nice);
