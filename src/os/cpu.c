/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/cpu.h"

#include <ctype.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "os/sysfs.h"

/* The first columns of a CPU's line in /proc/stat. */
enum stat_column {
	STAT_USER,
	STAT_NICE,
	STAT_SYSTEM,
	STAT_IDLE,
	STAT_IOWAIT,
	STAT_IRQ,
	STAT_SOFTIRQ,
	NR_STAT_COLUMNS
};

uint64_t cpu_thread_time_ns(void)
{
	struct timespec used = { 0 };

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * NS_PER_S + used.tv_nsec;
}

uint64_t cpu_thread_wait_ns(void)
{
	char line[80]; /* time on a CPU, time waiting for one, and time slices */

	sysfs_text("/proc/thread-self", "schedstat", line, sizeof(line));
	return strtoull(strchrnul(line, ' '), NULL, 10);
}

/* Reads the next line of /proc/stat that is about one CPU. */
static bool next_cpu(struct line_reader *stat, unsigned long *cpu, struct cpu_times *times)
{
	uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);

	while (line_reader_next(stat) && !strncmp(stat->line, "cpu", strlen("cpu"))) {
		char *at = stat->line + strlen("cpu");

		if (!isdigit((unsigned char)*at))
			continue; /* the sum of all */
		*cpu = strtoul(at, &at, 10);
		*times = (struct cpu_times){ 0 };
		for (int column = 0; column < NR_STAT_COLUMNS; column++) {
			bool idle = column == STAT_IDLE || column == STAT_IOWAIT;

			*(idle ? &times->idle_ns : &times->busy_ns) +=
				strtoull(at, &at, 10) * tick_ns;
		}
		return true;
	}
	return false;
}

struct cpu_times cpu_times_read(void)
{
	struct cpu_times sum = { 0 }, times;
	AUTO_CLOSE_LINES struct line_reader stat = line_reader_open("/proc/stat");
	cpu_set_t allowed;
	bool all = sched_getaffinity(0, sizeof(allowed), &allowed) != 0;

	for (unsigned long cpu; next_cpu(&stat, &cpu, &times);) {
		if (!all && !CPU_ISSET(cpu, &allowed))
			continue;
		sum.busy_ns += times.busy_ns;
		sum.idle_ns += times.idle_ns;
	}
	return sum;
}

uint64_t *cpu_idle_times(size_t count)
{
	AUTO_CLOSE_LINES struct line_reader stat = line_reader_open("/proc/stat");
	uint64_t *idle_ns = xcalloc(count, sizeof(*idle_ns));
	struct cpu_times times;

	for (size_t cpu = 0; cpu < count; cpu++)
		idle_ns[cpu] = CPU_OFFLINE;
	for (unsigned long cpu; next_cpu(&stat, &cpu, &times);)
		if (cpu < count)
			idle_ns[cpu] = times.idle_ns;
	return idle_ns;
}

/* On Linux, a nice value belongs to one thread and not to its process. */
int cpu_raise_priority(void)
{
	int nice = getpriority(PRIO_PROCESS, 0);

	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	return nice;
}

void cpu_restore_priority(int nice)
{
	setpriority(PRIO_PROCESS, 0, nice);
}
