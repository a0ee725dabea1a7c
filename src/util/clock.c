/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/clock.h"

#include <time.h>

static int64_t namespace_offset_ns;

__attribute__((constructor)) static void read_namespace_offset(void)
{
	FILE *file = fopen("/proc/self/timens_offsets", "re");
	long long sec, nsec;

	if (!file)
		return;
	if (fscanf(file, "monotonic %lld %lld", &sec, &nsec) == 2)
		namespace_offset_ns = sec * (int64_t)NS_PER_S + nsec;
	fclose(file);
}

HOT uint64_t clock_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec - namespace_offset_ns;
}

void clock_sleep_ns(uint64_t ns)
{
	struct timespec left = to_timespec(ns);

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

uint64_t clock_to_unix_ns(uint64_t time_ns)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec - (clock_now_ns() - time_ns);
}
