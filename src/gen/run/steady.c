/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/run/steady.h"

#include <math.h>

struct second {
	uint64_t ios, bytes;
};

struct steady_watch {
	const struct steady_options *options;
	uint16_t job;
	struct event_sink sink, next;
	size_t nr_running;
	bool decided;
	uint64_t from_ns; /* of the current second; 0 before the first I/O */
	struct second current;
	/* A ring of the latest seconds. */
	struct second *window;
	size_t length, nr_seen;
};

static size_t count_seconds(const struct steady_watch *watch)
{
	return MIN(watch->nr_seen, watch->length);
}

/* Index 0 is the oldest in the window. */
static struct second second_at(const struct steady_watch *watch, size_t index)
{
	return watch->window[(watch->nr_seen - count_seconds(watch) + index) % watch->length];
}

static double sample_at(const struct steady_watch *watch, size_t index)
{
	struct second second = second_at(watch, index);

	return watch->options->of_bytes ? second.bytes : second.ios;
}

/* The slope of the least-squares line, or the largest distance from the mean. */
static double measure(const struct steady_watch *watch, double mean)
{
	double products = 0, squares = 0, deviation = 0;

	for (size_t i = 0; i < watch->length; i++) {
		double x = i - (watch->length - 1) / 2.0, y = sample_at(watch, i) - mean;

		products += x * y;
		squares += x * x;
		deviation = MAX(deviation, fabs(y));
	}
	if (!watch->options->of_slope)
		return deviation;
	return squares ? products / squares : 0;
}

static uint64_t scaled(double value)
{
	return MIN(round(fabs(value) * STEADY_SCALE), 0x1p62);
}

static void judge(const struct steady_watch *watch, struct job_steady *out)
{
	const struct steady_options *options = watch->options;
	size_t count = count_seconds(watch), skipped = count - MIN(count, MAX_STEADY_SAMPLES);
	double ios = 0, bytes = 0;

	*out = (struct job_steady){ .job = watch->job,
				    .of_bytes = options->of_bytes,
				    .of_slope = options->of_slope,
				    .in_percent = options->in_percent,
				    .duration_s = watch->length,
				    .nr_seconds = count,
				    .limit = scaled(options->limit) };
	for (size_t i = 0; i < count; i++) {
		struct second second = second_at(watch, i);

		ios += second.ios;
		bytes += second.bytes;
		if (i < skipped)
			continue;
		out->iops[i - skipped] = second.ios;
		out->bytes_per_s[i - skipped] = second.bytes;
	}
	/* A disk that does nothing is steady, but not in the sense that was asked for. */
	if (!ios)
		return;
	out->mean_iops = round(ios / count);
	out->mean_bytes_per_s = round(bytes / count);
	if (count < watch->length)
		return;

	double mean = (options->of_bytes ? bytes : ios) / count, value = measure(watch, mean);
	double criterion = options->in_percent ? 100 * value / mean : value;

	out->falling = value < 0;
	out->measure = scaled(value);
	out->criterion = scaled(criterion);
	out->attained = fabs(criterion) < options->limit;
}

/* Sends the outcome if the steady state is reached, or if there will be no more seconds. */
static bool decide(struct steady_watch *watch, uint64_t time_ns)
{
	struct job_steady outcome;

	judge(watch, &outcome);
	watch->decided = outcome.attained || !watch->nr_running;
	if (watch->decided)
		event_send(&watch->next, &(struct event){ .type = EV_JOB_STEADY,
							  .time_ns = time_ns,
							  .job_steady = &outcome });
	return outcome.attained;
}

static void count_io(struct steady_watch *watch, const struct job_io *io)
{
	if (io->ramp || io->error || io->op == OP_FLUSH)
		return;
	watch->from_ns = watch->from_ns ?: io->start_ns + watch->options->ramp_ns;
	if (io->reaped_ns < watch->from_ns && !watch->nr_seen)
		return;
	watch->current.ios++;
	watch->current.bytes += io->bytes;
}

static void on_event(void *ctx, const struct event *ev)
{
	struct steady_watch *watch = ctx;

	event_send(&watch->next, ev);
	if (ev->type == EV_JOB_IO)
		count_io(watch, ev->job_io);
	else if (ev->type == EV_JOB_END && !--watch->nr_running && !watch->decided)
		decide(watch, ev->time_ns);
}

struct steady_watch *steady_watch_new(const struct steady_options *options, uint16_t job)
{
	struct steady_watch *watch = xcalloc(1, sizeof(*watch));

	watch->options = options;
	watch->job = job;
	watch->sink = (struct event_sink){ on_event, watch };
	watch->length = options->duration_ns / NS_PER_S;
	watch->window = xcalloc(watch->length, sizeof(*watch->window));
	return watch;
}

void steady_watch_free(struct steady_watch *watch)
{
	free(watch->window);
	free(watch);
}

const struct event_sink *steady_watch_add(struct steady_watch *watch, struct event_sink next)
{
	watch->next = next;
	watch->nr_running++;
	return &watch->sink;
}

uint64_t steady_watch_due_ns(const struct steady_watch *watch)
{
	return watch->from_ns && !watch->decided ? watch->from_ns + NS_PER_S : UINT64_MAX;
}

bool steady_watch_tick(struct steady_watch *watch)
{
	watch->window[watch->nr_seen++ % watch->length] = watch->current;
	watch->current = (struct second){ 0 };
	watch->from_ns += NS_PER_S;
	return decide(watch, watch->from_ns);
}
