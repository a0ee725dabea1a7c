/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Times of the wall clock, as people read and type them. Local time is that of TZ. */
#pragma once

#include <time.h>

#include "util/error.h"

struct wall_text {
	char s[80];
};

/* In local time: "2026-12-26 14:03:07.123 +0100", or "... UTC". wall_time_parse() reads it back. */
struct wall_text wall_text(uint64_t unix_ns);

/*
 * "2026-12-26 14:03:07.123 to 14:03:09.000 UTC". Both ends are whole if the date or zone differs.
 */
struct wall_text wall_text_range(uint64_t from_unix_ns, uint64_t until_unix_ns);

/* How often a clock shows a time that leaves out its year, or its whole date. */
enum wall_repeat {
	WALL_ONCE,
	WALL_YEARLY,
	WALL_DAILY,
};

/* A time as it was typed. It may stand for several moments. */
struct wall_time {
	const char *text; /* NULL if there is none */
	struct tm fields;
	uint64_t fraction_ns;
	uint64_t precision_ns; /* a minute if the seconds were left out, and otherwise a second */
	enum wall_repeat repeat;
	bool is_local;
	long utc_offset_s;     /* unless it is local */
	const char *zone_name; /* of a local time that ends in a name, such as CET; or NULL */
};

/* Takes the forms that docs/recordings.md lists. The text must outlive the result. */
int wall_time_parse(const char *text, struct wall_time *time, struct error *err);

/* The first moment at or after from_unix_ns at which the clock shows this time; 0 if none. */
uint64_t wall_time_next(const struct wall_time *time, uint64_t from_unix_ns);
