/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Random histories, stripped of their addresses as blktrace would, must give the true timelines. */
#include "capture/from_events.h"
#include "capture/matcher.h"
#include "correlate/timeline.h"
#include "history.h"
#include "unit.h"

#define SEEDS 200
#define EVENTS 3000
#define FIRST_SECTOR 2048 /* a C of no bytes at sector 0 would be an empty flush's */

struct replay {
	struct history history;
	struct timeline *tl;
	struct input_info input;
	uint64_t seed;
	bool exact; /* the history allows only one reading */
	size_t requests, bios, unfinished, most_held;
	uint64_t counters[NR_COUNTERS];
};

#define EXPECT(replay, condition, time_ns)                                                         \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg("seed %lu, time %lu: %s", (unsigned long)(replay)->seed,          \
				 (unsigned long)(time_ns), #condition);                            \
	} while (0)

static void on_request(void *ctx, const struct io_request *rq)
{
	struct replay *replay = ctx;
	uint64_t end_ns = rq->at[STAGE_COMPLETE];
	const struct io_request *truth = &replay->history.requests[end_ns];

	replay->requests++;
	if (!replay->exact)
		return;
	EXPECT(replay, rq->completeness == IO_WHOLE, end_ns);
	for (int stage = 0; stage < NR_STAGES; stage++)
		if (stage != STAGE_DRIVER_START && stage != STAGE_DRIVER_DONE)
			EXPECT(replay, rq->at[stage] == truth->at[stage], end_ns);
	EXPECT(replay, rq->op == truth->op && rq->flags == truth->flags, end_ns);
	EXPECT(replay, rq->sector == truth->sector + FIRST_SECTOR, end_ns);
	EXPECT(replay, rq->bytes == truth->bytes && rq->nr_bios == truth->nr_bios, end_ns);
	EXPECT(replay, rq->nr_requeues == truth->nr_requeues && rq->error == truth->error, end_ns);
}

static void on_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	struct replay *replay = ctx;
	const struct io_bio *truth = &replay->history.bios[bio->queue_ns];

	replay->bios++;
	if (!replay->exact)
		return;
	EXPECT(replay, bio->completeness == IO_WHOLE && bio->end_ns == truth->end_ns,
	       bio->queue_ns);
	EXPECT(replay, bio->nr_pieces == truth->nr_pieces, bio->queue_ns);
	EXPECT(replay, bio->error == truth->error, bio->queue_ns);
}

static void on_issue(void *ctx, const struct io_request *rq)
{
}

static void on_depth(void *ctx, uint16_t dev, uint64_t time_ns, int queued, int in_flight)
{
}

static void on_counter(void *ctx, uint16_t dev, enum counter what, enum io_op op,
		       unsigned int flags)
{
	((struct replay *)ctx)->counters[what]++;
}

static void on_unfinished(void *ctx, const struct io_open *io)
{
	((struct replay *)ctx)->unfinished++;
}

static void correlate(void *ctx, const struct event *ev)
{
	struct replay *replay = ctx;

	timeline_feed(replay->tl, ev);
	replay->most_held = MAX(replay->most_held, timeline_size(replay->tl));
}

/* Unlike the model, the kernel leaves a request's sector alone when its last byte completes. */
static uint64_t kernel_sector(const struct event *ev)
{
	uint64_t rq = ev->rq;

	if (ev->type == EV_COMPLETE && !ev->bytes)
		while (ev->time_ns > 1 && (ev->rq != rq || !ev->bytes))
			ev--;
	return ev->sector;
}

/* Event n comes out at time n + 1 again, as the trace starts at time 1. */
static void run(struct replay *replay)
{
	struct io_observer observer = {
		replay, on_issue, on_request, on_bio, on_depth, on_counter, on_unfinished,
	};
	struct matcher *matcher =
		matcher_new(&(struct event_sink){ correlate, replay }, NULL, &replay->input);
	struct blk_sink records = matcher_sink(matcher);
	struct to_blk *converter = to_blk_new(&records);
	struct event_sink sink = to_blk_sink(converter);

	replay->tl = timeline_new(&observer);
	event_send(&sink, &(struct event){ .type = EV_START, .time_ns = 1 });
	for (size_t i = 0; i < replay->history.nr_events; i++) {
		struct event ev = replay->history.events[i];

		ev.sector = kernel_sector(&replay->history.events[i]) + FIRST_SECTOR;
		event_send(&sink, &ev);
	}
	assert_true(matcher_finish(matcher));
	to_blk_free(converter);
	matcher_free(matcher);
	timeline_free(replay->tl);
}

static void io_that_does_not_overlap_is_matched_exactly(void **state)
{
	uint64_t seen[NR_COUNTERS] = { 0 };

	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct replay replay = { .seed = seed, .exact = true };
		uint64_t merges = 0;

		history_play_apart(&replay.history, seed, EVENTS);
		run(&replay);
		for (int what = 0; what < NR_COUNTERS; what++) {
			seen[what] += replay.counters[what];
			merges += what < NR_MERGE_KINDS ? replay.counters[what] : 0;
		}
		EXPECT(&replay, replay.requests == replay.history.nr_requests, 0);
		EXPECT(&replay, replay.bios == replay.history.nr_bios, 0);
		EXPECT(&replay, merges == replay.history.nr_merges, 0);
		EXPECT(&replay, !replay.unfinished && !replay.counters[COUNTER_CONTRADICTION], 0);
		history_free(&replay.history);
	}
	assert_true(seen[COUNTER_BACK_MERGE] && seen[COUNTER_FRONT_MERGE] &&
		    seen[COUNTER_RQ_MERGE]);
	assert_true(seen[COUNTER_SPLIT] && seen[COUNTER_REQUEUE] && seen[COUNTER_PARTIAL]);
}

/* One range may then be several I/Os', but the correlator's memory must not fill with leftovers. */
static void overlapping_io_stays_within_bounds(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct replay replay = { .seed = seed };

		history_play(&replay.history, seed, EVENTS);
		run(&replay);
		EXPECT(&replay, replay.requests && replay.most_held < EVENTS / 4, 0);
		history_free(&replay.history);
	}
}

static void count_event(void *ctx, const struct event *ev)
{
	uint64_t *highest = ctx;

	if (ev->type < NR_BLOCK_EVENTS)
		*highest = MAX(*highest, ev->bio);
}

static void io_that_never_ends_is_forgotten(void **state)
{
	struct input_info input = { 0 };
	uint64_t highest = 0;
	struct matcher *matcher =
		matcher_new(&(struct event_sink){ count_event, &highest }, NULL, &input);
	struct blk_sink sink = matcher_sink(matcher);

	for (uint64_t i = 0; i < 4 * MATCHER_MAX_OPEN; i++) {
		struct blk_record record = {
			.time_ns = i,
			.sector = i / 2 * 8,
			.bytes = 4096,
			.action = i % 2 ? BLK_GETRQ : BLK_QUEUE,
		};

		sink.fn(sink.ctx, &record);
	}
	matcher_finish(matcher);
	matcher_free(matcher);
	assert_in_range(highest, MATCHER_MAX_OPEN - 1, MATCHER_MAX_OPEN);
	assert_int_equal(input.absent, BIT(EV_ISSUE) | BIT(EV_COMPLETE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(io_that_does_not_overlap_is_matched_exactly),
		cmocka_unit_test(overlapping_io_stays_within_bounds),
		cmocka_unit_test(io_that_never_ends_is_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
