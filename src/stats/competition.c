/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/competition.h"

#define MAX_IDLE 0.25	 /* of the CPUs' time, in a period that counts as saturated */
#define MIN_RUNNABLE 0.9 /* of the threads' time, if the CPU is their limit */
#define MIN_LOSS 0.02	 /* that the report mentions */

/*
 * The BPF programs run inside the I/O path, and the kernel times them only if a system-wide setting
 * is on. Their cost follows the number of events, as the reader's does, and is of the same order.
 */
#define BPF_PER_READER 1.0

static void add_period(struct job_period *sum, const struct job_period *period)
{
	sum->period_ns += period->period_ns;
	sum->reader_ns += period->reader_ns;
	sum->busy_ns += period->busy_ns;
	sum->idle_ns += period->idle_ns;
}

void competition_add(struct competition_stats *stats, const struct job_period *period)
{
	add_period(&stats->all, period);
	if (period->idle_ns < MAX_IDLE * ((double)period->busy_ns + period->idle_ns))
		add_period(&stats->saturated, period);
}

struct competition competition_judge(const struct competition_stats *stats, uint64_t thread_ns,
				     uint64_t running_ns, uint64_t waiting_ns)
{
	const struct job_period *all = &stats->all, *saturated = &stats->saturated;
	struct competition out = { .all = *all };

	if (saturated->busy_ns) {
		/* Whatever tracing used, the other work on those CPUs had to give up. */
		out.shortage = SHORT_OF_CPUS;
		out.during = *saturated;
		out.loss = (1 + BPF_PER_READER) * saturated->reader_ns / saturated->busy_ns;
	} else if (all->period_ns && running_ns &&
		   (double)running_ns + waiting_ns >= MIN_RUNNABLE * thread_ns) {
		/* The reader had a CPU to itself, so only the programs slowed the threads. */
		out.shortage = SHORT_OF_THREADS;
		out.during = *all;
		out.loss = BPF_PER_READER * all->reader_ns / running_ns;
	}
	out.loss = MIN(out.loss, 1.0);
	out.noticeable = out.loss >= MIN_LOSS;
	return out;
}
