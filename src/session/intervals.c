/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -i: prints what each device did in each interval. */

#include "model/event_types.h"
#include "os/thread.h"
#include "session/outputs.h"
#include "util/clock.h"
#include "util/text.h"

#define LINES_BETWEEN_HEADS 22
#define MAX_WAITING_SUMMARIES 8

/* A longer pause in a file is one line, so that a damaged time cannot cause endless output. */
#define MAX_EMPTY_INTERVALS 10000

struct intervals {
	uint64_t interval_ns;
	bool json, shows_idle, is_live;
	const struct stats *stats;
	struct output *output;
	struct work_queue *queue;
	uint64_t number, skipped;

	/* For a file. */
	struct event_sink next;
	struct filter *filter; /* or NULL */
	uint64_t due_ns;       /* the end of the current interval */

	/* In a live run, these belong to the queue's thread. */
	struct summary *previous;
	uint64_t lines;
	bool was_loaded[MAX_DEVICES];
};

struct interval_end {
	struct summary *summary;
	uint64_t unix_ns;
	bool is_last;
};

static void print_device(struct intervals *intervals, const struct summary *interval,
			 const struct device_summary *dev, uint64_t unix_ns)
{
	FILE *out = output_begin(intervals->output);

	if (intervals->json) {
		report_interval_json(interval, dev, unix_ns, out);
		return;
	}
	if (!intervals->lines || (intervals->lines % LINES_BETWEEN_HEADS == 0 &&
				  text_is_terminal(intervals->output->fd)))
		report_interval_head(out);
	report_interval_text(interval, dev, unix_ns, out);
	intervals->lines++;
}

/*
 * A file does not say whether its targets were named, so one that has had no I/O yet is left out.
 */
static bool shows_when_idle(const struct intervals *intervals, const struct summary *interval,
			    const struct device_summary *dev)
{
	if (dev->info.role != ROLE_TARGET)
		return false;
	return intervals->is_live ? intervals->shows_idle :
				    intervals->was_loaded[dev->index] || interval->nr_devices == 1;
}

static void print_interval(void *ctx, void *item)
{
	struct intervals *intervals = ctx;
	AUTO_FREE struct interval_end *end = item;
	struct summary *interval = summary_between(intervals->previous, end->summary);
	FILE *out = intervals->output->file;

	/* The lock keeps a report so far from landing in the middle of a line. */
	flockfile(out);
	for (size_t i = 0; i < interval->nr_indexes; i++) {
		const struct device_summary *dev = interval->by_index[i];

		intervals->was_loaded[i] |= dev->loaded;
		if (summary_covers(interval, dev) &&
		    (dev->loaded || (!end->is_last && shows_when_idle(intervals, interval, dev))))
			print_device(intervals, interval, dev, end->unix_ns);
	}
	if (end->is_last && intervals->lines)
		fputc('\n', out);
	fflush(out);
	funlockfile(out);
	summary_free(interval);
	summary_free(intervals->previous);
	intervals->previous = end->summary;
}

static void end_interval(struct intervals *intervals, uint64_t now_ns, bool is_last)
{
	struct interval_end *end = xcalloc(1, sizeof(*end));

	end->summary = summary_take(intervals->stats, now_ns, 0);
	/* A live run follows the wall clock even if that is set meanwhile. */
	end->unix_ns = intervals->is_live ? clock_to_unix_ns(now_ns) :
					    summary_unix_ns(end->summary, now_ns);
	end->is_last = is_last;
	/* A file can wait for its output, and so skips no interval. */
	if (!intervals->is_live) {
		print_interval(intervals, end);
		return;
	}
	work_queue_add(intervals->queue, end, 1);
	/* The last lines must precede the report. */
	if (is_last)
		work_queue_drain(intervals->queue, NULL);
}

/* An interval that is skipped is not lost: the next line covers its time and its I/O. */
static bool tick(void *ctx, const struct live_tick *now)
{
	struct intervals *intervals = ctx;
	uint64_t number = (now->now_ns - intervals->stats->start_ns) / intervals->interval_ns;
	bool has_ended = number > intervals->number;

	intervals->number = number;
	if (has_ended &&
	    (output_is_full(intervals->output) || work_queue_is_full(intervals->queue)))
		intervals->skipped++;
	else if (has_ended)
		end_interval(intervals, now->now_ns, false);
	return true;
}

/* Prints what is left of the last interval, so that the lines add up to the report. */
static void finish(void *ctx)
{
	struct intervals *intervals = ctx;

	end_interval(intervals, intervals->stats->end_ns, true);
}

static int close_intervals(void *ctx, struct error *err)
{
	struct intervals *intervals = ctx;

	if (intervals->skipped)
		notice("%" PRIu64
		       " intervals were merged into later lines, because the output was too slow",
		       intervals->skipped);
	work_queue_free(intervals->queue);
	summary_free(intervals->previous);
	return 0;
}

static struct intervals *add_intervals(struct session *session, uint64_t interval_ns)
{
	struct intervals *intervals = xcalloc(1, sizeof(*intervals));

	intervals->interval_ns = interval_ns;
	intervals->json = session->results.format != REPORT_TEXT;
	intervals->stats = session->analysis.stats;
	intervals->output = &session->results.output;
	intervals->is_live = session->live;
	if (intervals->is_live)
		intervals->queue = work_queue_new(MAX_WAITING_SUMMARIES, print_interval, intervals);
	session_add(session, &(struct session_output){ .ctx = intervals,
						       .tick = tick,
						       .finish = finish,
						       .close = close_intervals });
	return intervals;
}

void intervals_open(struct session *session, uint64_t interval_ns, bool shows_idle)
{
	if (interval_ns)
		add_intervals(session, interval_ns)->shows_idle = shows_idle;
}

static void end_intervals_before(struct intervals *intervals, uint64_t time_ns)
{
	uint64_t further = (time_ns - 1 - intervals->due_ns) / intervals->interval_ns;

	for (bool first = true; intervals->due_ns < time_ns; first = false) {
		if (intervals->filter && !filter_advance(intervals->filter, intervals->due_ns)) {
			intervals->due_ns = UINT64_MAX;
			return;
		}
		end_interval(intervals, intervals->due_ns, false);
		intervals->due_ns += intervals->interval_ns *
				     (first && further > MAX_EMPTY_INTERVALS ? further : 1);
	}
}

static void follow_file(void *ctx, const struct event *ev)
{
	struct intervals *intervals = ctx;
	enum event_class class = event_defs[ev->type].class;

	/* Other facts are not in the order of their times. */
	if (ev->time_ns > intervals->due_ns &&
	    (class == EVENT_BLOCK || class == EVENT_LIGHT_FACT || ev->type == EV_END))
		end_intervals_before(intervals, ev->time_ns);
	event_send(&intervals->next, ev);
	if (ev->type == EV_START)
		intervals->due_ns =
			intervals->stats->start_ns + MIN(intervals->interval_ns, MAX_FILE_TIME_NS);
}

struct event_sink intervals_open_for_file(struct session *session, uint64_t interval_ns,
					  struct event_sink next)
{
	if (!interval_ns)
		return next;

	struct intervals *intervals = add_intervals(session, interval_ns);

	intervals->next = next;
	intervals->filter = session->analysis.filter;
	intervals->due_ns = UINT64_MAX;
	return (struct event_sink){ follow_file, intervals };
}
