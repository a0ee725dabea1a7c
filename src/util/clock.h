/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The clock of the event stream. */
#pragma once

#include "util/base.h"

/* CLOCK_MONOTONIC as BPF programs read it: without the offset of this process's time namespace. */
uint64_t clock_now_ns(void);

/* Sleeps the whole time, whatever signals arrive. */
void clock_sleep_ns(uint64_t ns);

/* A time of clock_now_ns(), as nanoseconds since 1970. */
uint64_t clock_to_unix_ns(uint64_t time_ns);

static inline struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };
}
