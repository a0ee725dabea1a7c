/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cmd/window.h"

/*
 * A time may lie outside the trace by less than its own precision, so that --since 14:03 fits a
 * trace that began at 14:03:20. Any further off, it is more likely of another day or time zone.
 */
static uint64_t first_match(const struct window *window, const struct wall_time *time)
{
	uint64_t start_ns = window->zero_unix_ns + window->first_ns;

	return wall_time_next(time, start_ns - MIN(start_ns, time->precision_ns - 1));
}

static bool place(const struct window *window, const struct wall_time *time, uint64_t *ns)
{
	if (!time->text)
		return true;

	uint64_t unix_ns = first_match(window, time);

	*ns = unix_ns - MIN(unix_ns, window->zero_unix_ns);
	return unix_ns;
}

void window_begin(struct window *window, uint64_t zero_unix_ns, uint64_t first_ns)
{
	struct filter_spec *spec = window->spec;
	bool has_until = spec->until_wall.text || spec->until_ns;

	window->begun = true;
	window->zero_unix_ns = zero_unix_ns;
	window->first_ns = window->last_ns = first_ns;
	window->placed = zero_unix_ns && place(window, &spec->since_wall, &spec->since_ns) &&
			 place(window, &spec->until_wall, &spec->until_ns) &&
			 (!has_until || spec->until_ns > MAX(spec->since_ns, first_ns));
}

static int check_edge(const struct window *window, const char *option, const struct wall_time *time,
		      struct error *err)
{
	if (!time->text)
		return 0;
	if (!window->zero_unix_ns)
		return fail(
			err, ENODATA,
			"--%s %s: this input has no wall clock; give a time into the trace, such as 2.5s",
			option, time->text);

	uint64_t start_ns = window->zero_unix_ns + window->first_ns;
	uint64_t end_ns = window->zero_unix_ns + window->last_ns;
	uint64_t first_ns = first_match(window, time),
		 second_ns = wall_time_next(time, first_ns + 1);
	bool is_inside = time == &window->spec->until_wall ?
				 first_ns > start_ns && first_ns < end_ns + time->precision_ns :
				 first_ns && first_ns <= end_ns;

	if (!is_inside)
		return fail(err, ERANGE, "--%s %s is outside the trace, which runs from %s", option,
			    time->text, wall_text_range(start_ns, end_ns).s);
	if (second_ns && second_ns <= end_ns)
		return fail(err, EINVAL, "--%s %s is ambiguous in this trace; give '%s' or '%s'",
			    option, time->text, wall_text(first_ns).s, wall_text(second_ns).s);
	return 0;
}

int window_check(const struct window *window, struct error *err)
{
	int ret = check_edge(window, "since", &window->spec->since_wall, err) ?:
			  check_edge(window, "until", &window->spec->until_wall, err);

	if (!ret && !window->placed)
		return fail(err, EINVAL, "--until must be later than --since");
	return ret;
}

struct placing {
	struct window window;
	const struct event_sink *next;
	uint64_t zero_ns; /* the stream's time when the trace's own clock showed 0 */
};

static void place_and_forward(void *ctx, const struct event *ev)
{
	struct placing *placing = ctx;
	struct window *window = &placing->window;

	if (ev->type == EV_START) {
		uint64_t offset_ns = ev->trace->unix_offset_ns;

		placing->zero_ns = ev->time_ns - ev->trace->clock_ns;
		window_begin(window, offset_ns ? placing->zero_ns + offset_ns : 0,
			     ev->trace->clock_ns);
	} else if (ev->type == EV_END) {
		window->last_ns = ev->time_ns - placing->zero_ns;
	}
	if (window->placed || !window->begun)
		event_send(placing->next, ev);
}

int window_read_events(struct filter_spec *spec, struct input *input, const struct event_sink *sink,
		       struct error *err)
{
	struct placing placing = { .window.spec = spec, .next = sink };

	if (!window_needs_clock(spec))
		return input_read_events(input, sink, err);
	return input_read_events(input, &(struct event_sink){ place_and_forward, &placing }, err) ?:
		       window_check(&placing.window, err);
}
