/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/run/idle.h"

#include "os/cpu.h"
#include "util/clock.h"

void idle_profile_start(struct idle_profile *profile, const struct plan *plan)
{
	uint64_t wanted = IDLE_PROFILE_NONE;

	for (size_t i = 0; i < plan->nr_jobs; i++)
		wanted = MAX(wanted, plan->jobs[i].options.idle_profile);
	if (wanted == IDLE_PROFILE_NONE)
		return;
	profile->lists_cpus = wanted == IDLE_PROFILE_EACH_CPU;
	profile->idle_ns = cpu_idle_times(MAX_IDLE_CPUS);
	profile->start_ns = clock_now_ns();
}

void idle_profile_end(struct idle_profile *profile, const struct event_sink *sink)
{
	if (!profile->idle_ns)
		return;

	AUTO_FREE uint64_t *after_ns = cpu_idle_times(MAX_IDLE_CPUS);
	uint64_t now_ns = clock_now_ns(), period_ns = now_ns - profile->start_ns;

	for (uint32_t cpu = 0; cpu < MAX_IDLE_CPUS; cpu++) {
		uint64_t before_ns = profile->idle_ns[cpu];

		if (before_ns == CPU_OFFLINE || after_ns[cpu] == CPU_OFFLINE)
			continue;

		/* The count is in ticks, so it may exceed the period. */
		uint64_t idle_ns = MIN(after_ns[cpu] - MIN(before_ns, after_ns[cpu]), period_ns);
		struct cpu_idle idle = { cpu, profile->lists_cpus, idle_ns, period_ns };

		event_send(sink, &(struct event){ .type = EV_CPU_IDLE,
						  .time_ns = now_ns,
						  .cpu_idle = &idle });
	}
	idle_profile_free(profile);
}

void idle_profile_free(struct idle_profile *profile)
{
	free(profile->idle_ns);
	profile->idle_ns = NULL;
}
