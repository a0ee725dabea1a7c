/* SPDX-License-Identifier: GPL-2.0-or-later */
/* idle-prof: how long each CPU was idle while the jobs ran, from the kernel's own count. */
#pragma once

#include "gen/plan/plan.h"
#include "model/event.h"

/* Starts zeroed. */
struct idle_profile {
	uint64_t start_ns;
	bool lists_cpus;
	uint64_t *idle_ns; /* by CPU, at the start; NULL if no job asks for the profile */
};

void idle_profile_start(struct idle_profile *profile, const struct plan *plan);

/* Sends an EV_CPU_IDLE for each CPU that was online at both times. Later calls do nothing. */
void idle_profile_end(struct idle_profile *profile, const struct event_sink *sink);

void idle_profile_free(struct idle_profile *profile);
