/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The short path for plain I/O must give what the general path gives, whatever the events are. */
#include "correlate/state.h"
#include "history.h"
#include "session/analysis.h"
#include "summary/summary.h"
#include "unit.h"

#define NR_SLOTS 6 /* I/Os at once; each slot reuses its addresses */
#define MAX_STEPS 12

enum {
	DISK,
	PARTITION,
	SCSI_DISK,
	NVME_DISK,
	STACK,
	NR_DEVICES
};

/* One stream, analysed in three ways. */
struct trio {
	struct analysis general; /* it never takes the short path */
	struct analysis plain;
	struct analysis followed; /* a follower makes the short path call the general observer */
	uint64_t now_ns, nr_plain, nr_bios;
};

static void count_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	((struct trio *)ctx)->nr_bios++;
}

static void feed(struct trio *trio, struct event ev)
{
	struct event_sink general = analysis_sink(&trio->general);
	struct event_sink plain = analysis_sink(&trio->plain);
	struct event_sink followed = analysis_sink(&trio->followed);
	const struct request *rq = table_find(&trio->plain.timeline->requests, ev.rq);

	ev.time_ns = trio->now_ns;
	trio->nr_plain += ev.type == EV_COMPLETE && rq && rq->plain;
	if (ev.type < NR_BLOCK_EVENTS) {
		trio->general.timeline->now_ns = ev.time_ns;
		timeline_handle(trio->general.timeline, &ev);
	} else {
		event_send(&general, &ev);
	}
	event_send(&plain, &ev);
	event_send(&followed, &ev);
	assert_int_equal(timeline_size(trio->plain.timeline),
			 timeline_size(trio->general.timeline));
}

static void trio_begin(struct trio *trio)
{
	*trio = (struct trio){ .now_ns = 1 };
	analysis_init(&trio->general, NULL);
	analysis_init(&trio->plain, NULL);
	analysis_init(&trio->followed, NULL);
	analysis_follow(&trio->followed, &(struct follower){ .io = { trio, .bio = count_bio } });
	for (int dev = 0; dev < NR_DEVICES; dev++) {
		struct device_info info = {
			.name = { (char)('a' + dev) },
			.nr_sectors = 4096,
			.disk = dev == PARTITION ? DISK : dev,
			.driver = dev == SCSI_DISK ? DRIVER_SCSI :
				  dev == NVME_DISK ? DRIVER_NVME :
						     DRIVER_OTHER,
			.bio_based = dev == STACK,
			.nr_lower = dev == STACK,
		};

		feed(trio, (struct event){ .type = EV_DEVICE, .dev = dev, .device = &info });
	}

	struct trace_info trace = { .features = FEATURE_FILES | FEATURE_WAITS };

	feed(trio, (struct event){ .type = EV_START, .trace = &trace });
}

/* The report has the samples and the detectors only by way of the findings. */
static void assert_same_evidence(const struct device_summary *a, const struct device_summary *b)
{
	assert_memory_equal(&a->detectors, &b->detectors, offsetof(struct detectors, pages_read));
	assert_int_equal(a->nr_samples, b->nr_samples);
	for (size_t i = 0; i < a->nr_samples; i++) {
		const struct sample *x = &a->samples[i], *y = &b->samples[i];

		assert_memory_equal(x, y, offsetof(struct sample, blocker));
		assert_int_equal(x->blocker.owner.pid, y->blocker.owner.pid);
		assert_int_equal(x->blocker.busy_ns, y->blocker.busy_ns);
	}
}

static void assert_same(const struct analysis *a, const struct analysis *b, uint64_t seed)
{
	CLEANUP(summary_cleanup) struct summary *left = summary_new(a->stats);
	CLEANUP(summary_cleanup) struct summary *right = summary_new(b->stats);
	json_auto_t *left_json = analysis_json(a);
	json_auto_t *right_json = analysis_json(b);

	if (!json_equal(left_json, right_json))
		fail_msg("seed %" PRIu64 ": the reports differ", seed);
	for (size_t i = 0; i < left->nr_devices; i++)
		assert_same_evidence(&left->devices[i], &right->devices[i]);
}

static void trio_end(struct trio *trio, uint64_t seed)
{
	feed(trio, (struct event){ .type = EV_END });
	assert_same(&trio->general, &trio->plain, seed);
	assert_same(&trio->general, &trio->followed, seed);
	analysis_free(&trio->general);
	analysis_free(&trio->plain);
	analysis_free(&trio->followed);
}

static void legal_histories_agree(void **state)
{
	static const struct owner owner = { 1, 1, .comm = "one" };
	uint64_t nr_plain = 0;

	for (uint64_t seed = 0; seed < 4; seed++) {
		struct history history;
		struct trio trio;

		trio_begin(&trio);
		history_play(&history, seed, 10000);
		for (size_t i = 0; i < history.nr_events; i++) {
			struct event ev = history.events[i];

			ev.owner = ev.type == EV_QUEUE ? &owner : NULL;
			trio.now_ns += 100;
			feed(&trio, ev);
		}
		nr_plain += trio.nr_plain;
		trio_end(&trio, seed);
		history_free(&history);
	}
	assert_true(nr_plain > 200);
}

/* The events of one I/O, of which `next` have been sent. */
struct script {
	struct event steps[MAX_STEPS];
	size_t count, next;
};

static struct event *add_step(struct script *script, struct event ev, enum event_type type)
{
	ev.type = type;
	ev.nr_bios = type == EV_INSERT || type == EV_ISSUE;
	ev.done_bytes = type == EV_COMPLETE ? ev.bytes : 0;
	script->steps[script->count] = ev;
	return &script->steps[script->count++];
}

static void write_plain_io(struct script *script, uint64_t slot, uint64_t *random)
{
	static const struct owner owners[] = { { 1, 1, 7, "one", FILE_RAW },
					       { 1, 1, 7, "one", FILE_JOURNAL },
					       { 2, 2, 7, "two", FILE_RAW },
					       { 2, 3, 8, "two", FILE_METADATA } };
	static const uint8_t flags[] = {
		0, 0, IO_SYNC, IO_META, IO_READAHEAD, IO_FUA, IO_PREFLUSH
	};
	struct event ev = {
		.op = random_below(random, 2),
		.flags = flags[random_below(random, ARRAY_SIZE(flags))],
		.dev = random_below(random, STACK),
		.sector = 8 * random_below(random, 16),
		.bytes = 4096 << random_below(random, 2),
		.bio = 1 + slot,
		.rq = 101 + slot,
		.owner = &owners[random_below(random, ARRAY_SIZE(owners))],
	};
	struct event upper = ev;
	bool stacked = one_in(random, 5);

	*script = (struct script){ 0 };
	upper.dev = STACK;
	upper.bio += 200;
	if (stacked) {
		add_step(script, upper, EV_QUEUE);

		struct event *remap = add_step(script, ev, EV_REMAP);

		remap->from_dev = STACK;
		remap->from_sector = ev.sector;
	}
	if (one_in(random, 200))
		add_step(script, ev, EV_THROTTLE);
	add_step(script, ev, EV_QUEUE);
	add_step(script, ev, EV_GETRQ);
	if (one_in(random, 2))
		add_step(script, ev, EV_INSERT);
	add_step(script, ev, EV_ISSUE);
	if (ev.dev == SCSI_DISK)
		add_step(script, ev, EV_DRIVER_START);
	if (ev.dev >= SCSI_DISK)
		add_step(script, ev, EV_DRIVER_DONE);
	add_step(script, ev, EV_COMPLETE);
	if (stacked)
		add_step(script, upper, EV_BIO_DONE);
}

/* Changes one thing about an event. */
static void spoil(struct event *ev, uint64_t *random)
{
	switch (random_below(random, 12)) {
	case 0:
		ev->type = random_below(random, NR_BLOCK_EVENTS);
		ev->parent = ev->type == EV_SPLIT ? 1 + random_below(random, NR_SLOTS) : 0;
		break;
	case 1:
		ev->op = random_below(random, NR_OPS);
		break;
	case 2:
		ev->flags ^= BIT(random_below(random, 7));
		break;
	case 3:
		ev->marks = BIT(random_below(random, 7));
		break;
	case 4:
		ev->dev = random_below(random, NR_DEVICES);
		break;
	case 5:
		ev->sector += 8;
		break;
	case 6:
		ev->bytes = 4096 * random_below(random, 3);
		break;
	case 7:
		ev->done_bytes = 2048 * random_below(random, 3);
		break;
	case 8:
		ev->error = EIO;
		break;
	case 9:
		ev->nr_bios = random_below(random, 3);
		break;
	case 10:
		ev->bio = random_below(random, NR_SLOTS + 1);
		break;
	default:
		ev->rq = 101 + random_below(random, NR_SLOTS);
	}
}

/* What a task that has just slept is told that the disk did meanwhile. */
static void assert_same_activity(const struct trio *trio, uint64_t *random)
{
	uint64_t since_ns = trio->now_ns - random_below(random, MIN(trio->now_ns, 5 * NS_PER_MS));
	struct sleep sleep = { since_ns, trio->now_ns, since_ns,
			       .task = { 1, 1, 7, .comm = "one" } };
	struct meanwhile a = activity_between(trio->general.stats->calls.activity, DISK, &sleep);
	struct meanwhile b = activity_between(trio->plain.stats->calls.activity, DISK, &sleep);

	assert_int_equal(a.awaited_ns, b.awaited_ns);
	assert_int_equal(a.journal_ns, b.journal_ns);
	assert_int_equal(a.own_bytes, b.own_bytes);
	assert_int_equal(a.own_flushed_bytes, b.own_flushed_bytes);
	assert_int_equal(a.ahead.owner.pid, b.ahead.owner.pid);
	assert_int_equal(a.ahead.busy_ns, b.ahead.busy_ns);
	assert_int_equal(a.ahead.bytes, b.ahead.bytes);
	assert_int_equal(a.ahead.file_bytes, b.ahead.file_bytes);
}

/* Plays plain I/O in which one event in `odds` is spoilt, lost or repeated. */
static void play_spoilt(struct trio *trio, uint64_t random, uint64_t odds)
{
	struct script scripts[NR_SLOTS] = { 0 };

	for (int n = 0; n < 20000; n++) {
		uint64_t slot = random_below(&random, NR_SLOTS);
		struct script *script = &scripts[slot];

		if (script->next == script->count)
			write_plain_io(script, slot, &random);

		struct event ev = script->steps[script->next];

		script->next += !one_in(&random, 4 * odds);
		if (one_in(&random, 4 * odds))
			continue;
		if (one_in(&random, odds))
			spoil(&ev, &random);
		ev.bios = (uint64_t[]){ ev.bio, 1 + random_below(&random, NR_SLOTS) };
		trio->now_ns += random_below(&random, 4) * random_below(&random, 5000);
		feed(trio, ev);
		if (n % 100 == 0)
			assert_same_activity(trio, &random);
		if (one_in(&random, 100 * odds)) {
			struct loss loss = { trio->now_ns + 10000, .types = random_u64(&random) };

			feed(trio, (struct event){ .type = EV_LOSS, .loss = &loss });
		}
	}
}

static void any_unusual_event_falls_back(void **state)
{
	uint64_t nr_plain = 0, nr_bios = 0;

	for (uint64_t seed = 0; seed < 12; seed++) {
		struct trio trio;

		trio_begin(&trio);
		play_spoilt(&trio, seed, 4ULL << seed % 6);
		nr_plain += trio.nr_plain;
		nr_bios += trio.nr_bios;
		trio_end(&trio, seed);
	}
	/* Both paths were taken often. */
	assert_in_range(nr_plain, nr_bios / 4, nr_bios / 4 * 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(legal_histories_agree),
		cmocka_unit_test(any_unusual_event_falls_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
