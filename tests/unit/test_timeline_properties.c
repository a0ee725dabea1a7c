/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The correlator against random histories: whole, joined late, with events missing, and nonsense.
 */
#include "correlate/timeline.h"
#include "history.h"
#include "unit.h"

#define SEEDS 150
#define EVENTS 3000
#define POLL_EVENTS 50 /* the loader learns of loss once for each batch */
#define ALL_TYPES (BIT(NR_BLOCK_EVENTS) - 1)

struct judge {
	struct history history;
	struct timeline *tl;
	uint64_t seed, joined_ns;
	bool lossy, blind;
	size_t whole_requests, whole_bios, early, incomplete, unfinished;
	uint64_t counters[NR_COUNTERS];
	long queued, in_flight;
};

#define EXPECT(judge, condition, time_ns)                                                          \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg("seed %lu, time %lu: %s", (unsigned long)(judge)->seed,           \
				 (unsigned long)(time_ns), #condition);                            \
	} while (0)

static bool stage_may_differ(const struct judge *judge, const struct io_request *rq,
			     const struct io_request *truth, enum stage stage)
{
	/* Nothing shows that a request was tried before the trace began. */
	if (truth->at[STAGE_FIRST_TRY] && truth->at[STAGE_FIRST_TRY] <= judge->joined_ns &&
	    stage == STAGE_INSERT)
		return true;
	if (rq->at[stage])
		return false;
	return rq->completeness == IO_BEGAN_EARLIER ||
	       (judge->lossy && (stage == STAGE_DRIVER_START || stage == STAGE_DRIVER_DONE));
}

static void on_request(void *ctx, const struct io_request *rq)
{
	struct judge *judge = ctx;
	uint64_t end_ns = rq->at[STAGE_COMPLETE];

	if (judge->blind || rq->completeness == IO_INCOMPLETE)
		return;

	const struct io_request *truth = &judge->history.requests[end_ns];

	for (int stage = 0; stage < NR_STAGES; stage++)
		if (!stage_may_differ(judge, rq, truth, stage))
			EXPECT(judge, rq->at[stage] == truth->at[stage], end_ns);
	if (rq->completeness == IO_BEGAN_EARLIER || (judge->joined_ns && !truth->nr_bios))
		return;
	judge->whole_requests++;
	EXPECT(judge, rq->op == truth->op && rq->flags == truth->flags, end_ns);
	EXPECT(judge, rq->sector == truth->sector && rq->bytes == truth->bytes, end_ns);
	EXPECT(judge, rq->nr_bios == truth->nr_bios, end_ns);
	EXPECT(judge, rq->nr_requeues == truth->nr_requeues || (judge->lossy && !truth->nr_bios),
	       end_ns);
	EXPECT(judge, rq->error == truth->error, end_ns);
}

static void on_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	struct judge *judge = ctx;

	judge->early += bio->completeness == IO_BEGAN_EARLIER;
	judge->incomplete += bio->completeness == IO_INCOMPLETE;
	if (judge->blind || bio->completeness != IO_WHOLE)
		return;

	const struct io_bio *truth = &judge->history.bios[bio->queue_ns];

	judge->whole_bios++;
	EXPECT(judge, bio->end_ns == truth->end_ns, bio->queue_ns);
	EXPECT(judge, bio->sector == truth->sector && bio->bytes == truth->bytes, bio->queue_ns);
	EXPECT(judge, bio->nr_pieces == truth->nr_pieces, bio->queue_ns);
	EXPECT(judge, bio->nr_late_pieces == truth->nr_late_pieces, bio->queue_ns);
	EXPECT(judge, bio->error == truth->error, bio->queue_ns);
}

static void on_issue(void *ctx, const struct io_request *rq)
{
	assert_true(rq->depth > 0);
}

static void on_depth(void *ctx, uint16_t dev, uint64_t time_ns, int queued, int in_flight)
{
	struct judge *judge = ctx;

	judge->queued += queued;
	judge->in_flight += in_flight;
	EXPECT(judge, judge->queued >= 0 && judge->in_flight >= 0, time_ns);
}

static void on_counter(void *ctx, uint16_t dev, enum counter what, enum io_op op,
		       unsigned int flags)
{
	((struct judge *)ctx)->counters[what]++;
}

static void on_unfinished(void *ctx, const struct io_open *io)
{
	struct judge *judge = ctx;

	judge->unfinished++;
	/* Every history runs to its end, so only loss can leave something open. */
	EXPECT(judge, judge->blind || io->uncertain, io->since_ns);
}

static void judge_begin(struct judge *judge, uint64_t seed, size_t nr_events)
{
	struct io_observer observer = {
		judge, on_issue, on_request, on_bio, on_depth, on_counter, on_unfinished,
	};

	*judge = (struct judge){ .seed = seed, .tl = timeline_new(&observer) };
	history_play(&judge->history, seed, nr_events);
}

static void judge_end(struct judge *judge)
{
	timeline_feed(judge->tl, &(struct event){ .type = EV_END });
	timeline_free(judge->tl);
	history_free(&judge->history);
}

static void every_timeline_is_the_true_one(void **state)
{
	uint64_t counters[NR_COUNTERS] = { 0 };

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct judge judge;

		judge_begin(&judge, seed, EVENTS);
		for (size_t i = 0; i < judge.history.nr_events; i++)
			timeline_feed(judge.tl, &judge.history.events[i]);
		EXPECT(&judge, judge.whole_requests == judge.history.nr_requests, 0);
		EXPECT(&judge, judge.whole_bios == judge.history.nr_bios, 0);
		EXPECT(&judge, !judge.early && !judge.incomplete && !timeline_size(judge.tl), 0);
		EXPECT(&judge, !judge.queued && !judge.in_flight, 0);
		assert_int_equal(judge.counters[COUNTER_BACK_MERGE] +
					 judge.counters[COUNTER_FRONT_MERGE] +
					 judge.counters[COUNTER_RQ_MERGE] +
					 judge.counters[COUNTER_DISCARD_MERGE],
				 judge.history.nr_merges);
		for (int what = 0; what < NR_COUNTERS; what++)
			counters[what] += judge.counters[what];
		judge_end(&judge);
	}
	for (int what = COUNTER_BACK_MERGE; what <= COUNTER_PARTIAL; what++)
		assert_true(counters[what] > 100); /* the histories took every path */
	assert_int_equal(counters[COUNTER_CONTRADICTION], 0);
}

static void joining_late_is_not_loss(void **state)
{
	size_t early = 0;

	for (uint64_t seed = 0; seed < 20 * SEEDS; seed++) {
		struct judge judge;

		judge_begin(&judge, seed, 200);
		judge.joined_ns = 100;
		for (size_t i = judge.joined_ns; i < judge.history.nr_events; i++)
			timeline_feed(judge.tl, &judge.history.events[i]);
		EXPECT(&judge, !judge.incomplete && !judge.counters[COUNTER_CONTRADICTION], 0);
		EXPECT(&judge, !timeline_size(judge.tl), 0);
		early += judge.early;
		judge_end(&judge);
	}
	assert_true(early > SEEDS);
}

/* Plays the history in batches, each announced by the types that were removed from it. */
static void play_with_loss(struct judge *judge, uint32_t losable, uint64_t odds)
{
	const struct history *history = &judge->history;
	uint64_t random = ~judge->seed;

	judge->lossy = true;
	for (size_t first = 0; first < history->nr_events; first += POLL_EVENTS) {
		size_t count = MIN(history->nr_events - first, POLL_EVENTS);
		struct loss loss = { .until_ns = first + count };
		bool removed[POLL_EVENTS];

		for (size_t i = 0; i < count; i++) {
			uint32_t type = BIT(history->events[first + i].type);

			removed[i] = (losable & type) && one_in(&random, odds);
			loss.types |= removed[i] ? type : 0;
		}
		if (loss.types)
			timeline_feed(judge->tl, &(struct event){ .type = EV_LOSS, .loss = &loss });
		for (size_t i = 0; i < count; i++)
			if (!removed[i])
				timeline_feed(judge->tl, &history->events[first + i]);
		/* No more than the model has addresses for, and the origins that they keep. */
		EXPECT(judge, timeline_size(judge->tl) < 200, first);
	}
}

static void loss_never_gives_a_wrong_timeline(void **state)
{
	size_t whole = 0, incomplete = 0;

	for (uint64_t seed = 0; seed < 4 * SEEDS; seed++) {
		struct judge judge;

		judge_begin(&judge, seed, EVENTS);
		play_with_loss(&judge, ALL_TYPES, 2ULL << (seed % 9));
		whole += judge.whole_bios;
		incomplete += judge.incomplete;
		judge_end(&judge);
	}
	assert_true(whole > 10000 && incomplete > 10000);
}

/* These are lost all the time, and yet most timelines must survive, and be right. */
static void one_missing_type_gives_itself_away(void **state)
{
	static const uint8_t types[] = { EV_QUEUE, EV_GETRQ, EV_ISSUE, EV_COMPLETE, EV_BIO_DONE };

	for (uint64_t seed = 0; seed < 10 * SEEDS; seed++) {
		struct judge judge;

		judge_begin(&judge, seed, EVENTS);
		play_with_loss(&judge, BIT(types[seed % ARRAY_SIZE(types)]), 12);
		EXPECT(&judge, judge.whole_bios > judge.history.nr_bios / 2, 0);
		judge_end(&judge);
	}
}

static void memory_is_bounded_when_nothing_ends(void **state)
{
	struct judge judge;

	judge_begin(&judge, 0, 0);
	judge.blind = true;
	for (uint64_t n = 1; n < 4ULL * TIMELINE_MAX_BIOS; n++) {
		struct event ev = { .time_ns = n, .type = EV_QUEUE, .bio = n, .bytes = 512 };

		timeline_feed(judge.tl, &ev);
		ev = (struct event){ .time_ns = n, .type = EV_ISSUE, .op = OP_FLUSH, .rq = n };
		if (n % 3 == 0)
			timeline_feed(judge.tl, &ev);
		assert_true(timeline_size(judge.tl) <= TIMELINE_MAX_BIOS + TIMELINE_MAX_REQUESTS);
	}
	assert_true(judge.incomplete >= 3ULL * TIMELINE_MAX_BIOS - 1);
	assert_true(judge.counters[COUNTER_EVICTION] > judge.incomplete);
	judge_end(&judge);
}

/* Two disks, a partition of the first, and two bio-based devices. */
static void announce_stack(struct timeline *tl)
{
	for (uint16_t dev = 0; dev < 5; dev++) {
		struct device_info info = { .disk = dev == 2 ? 0 : dev, .bio_based = dev > 2 };

		timeline_feed(tl,
			      &(struct event){ .type = EV_DEVICE, .dev = dev, .device = &info });
	}
}

static void nonsense_is_survived(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		uint64_t random = seed, addresses = 2 + seed % 12, list[3];
		struct judge judge;

		judge_begin(&judge, seed, 0);
		judge.blind = true;
		announce_stack(judge.tl);
		for (uint64_t n = 1; n < 20000; n++) {
			uint64_t bits = random_u64(&random);
			struct event ev = {
				.time_ns = n,
				.type = random_below(&random, NR_BLOCK_EVENTS),
				.op = one_in(&random, 5) ? random_below(&random, NR_OPS) : OP_WRITE,
				.marks = bits & bits >> 8, /* each one time in four */
				.dev = seed % 2 ? random_below(&random, 5) :
						  3 * random_below(&random, 2),
				.sector = random_below(&random, 2),
				.bytes = 512 * random_below(&random, 3),
				.done_bytes = 512 * random_below(&random, 3),
				.nr_bios = random_below(&random, ARRAY_SIZE(list) + 1),
				.bios = list,
				.bio = random_below(&random, addresses),
				.rq = random_below(&random, addresses),
				.parent = random_below(&random, addresses),
				.from_dev = random_below(&random, 5),
			};

			for (size_t i = 0; i < ARRAY_SIZE(list); i++)
				list[i] = random_below(&random, addresses);
			timeline_feed(judge.tl, &ev);
			EXPECT(&judge, timeline_size(judge.tl) < 40 * addresses, n);
		}
		assert_true(judge.counters[COUNTER_CONTRADICTION] > 0);
		judge_end(&judge);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_timeline_is_the_true_one),
		cmocka_unit_test(joining_late_is_not_loss),
		cmocka_unit_test(loss_never_gives_a_wrong_timeline),
		cmocka_unit_test(one_missing_type_gives_itself_away),
		cmocka_unit_test(memory_is_bounded_when_nothing_ends),
		cmocka_unit_test(nonsense_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
