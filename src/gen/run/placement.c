/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives a worker's thread its CPUs, its memory policy and its priorities. */
#include <errno.h>
#include <numaif.h>
#include <sys/resource.h>

#include "gen/run/worker.h"

#define IOPRIO_OF_THREAD 1
#define IOPRIO_LEVEL_BITS 13

/*
 * As in fio, cpus_allowed_policy=split assigns the CPUs in turn to the threads of all jobs
 * together, and does not start again with each job.
 */
static bool pin_to_cpus(struct worker *w)
{
	cpu_set_t cpus = w->job->cpus;
	int count = CPU_COUNT(&cpus);

	if (!count)
		return true;
	for (int cpu = 0, nth = 0; w->job->split_cpus && cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus) && nth++ != w->clone->number % count)
			CPU_CLR(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		return worker_fail(w, errno, "cannot run on the CPUs given: %m");
	return true;
}

static bool bind_memory(struct worker *w)
{
	const struct job_options *job = w->job;

	if (job->memory_policy != MPOL_DEFAULT &&
	    set_mempolicy(job->memory_policy, (const unsigned long *)&job->memory_nodes,
			  CPU_SETSIZE))
		return worker_fail(w, errno, "cannot take memory as numa_mem_policy asks: %m");
	return true;
}

/* On Linux, both priorities belong to one thread and not to its process. */
static bool set_priorities(struct worker *w)
{
	const struct job_options *job = w->job;

	if (job->io_class && syscall(SYS_ioprio_set, IOPRIO_OF_THREAD, 0,
				     job->io_class << IOPRIO_LEVEL_BITS | job->io_level))
		return worker_fail(w, errno,
				   "cannot take the I/O priority of prioclass and prio: %m");
	if (!job->nice)
		return true;
	if (setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + job->nice))
		return worker_fail(w, errno, "cannot run with nice=%d: %m", job->nice);
	return true;
}

bool worker_place(struct worker *w)
{
	return pin_to_cpus(w) && bind_memory(w) && set_priorities(w);
}
