/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Places a --since or --until of the wall clock on a trace's own clock. A trace is read only once,
 * so a time is placed when its start is known, and checked when its end is.
 */
#pragma once

#include "correlate/filter.h"
#include "session/input.h"

/* Set `spec`, and leave the rest zeroed. */
struct window {
	struct filter_spec *spec;
	bool begun;
	bool placed;		    /* if not, nothing is chosen, and window_check() says why */
	uint64_t zero_unix_ns;	    /* at time 0 of the trace's own clock; 0 if that is not known */
	uint64_t first_ns, last_ns; /* the trace's extent on its own clock */
};

static inline bool window_needs_clock(const struct filter_spec *spec)
{
	return spec->since_wall.text || spec->until_wall.text;
}

/* Sets the spec's since_ns and until_ns. */
void window_begin(struct window *window, uint64_t zero_unix_ns, uint64_t first_ns);

/* Once last_ns is that of the trace's end: fails unless each time occurs once in the trace. */
int window_check(const struct window *window, struct error *err);

/* input_read_events(), with both of those steps if the spec needs them. */
int window_read_events(struct filter_spec *spec, struct input *input, const struct event_sink *sink,
		       struct error *err);
