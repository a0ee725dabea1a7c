/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What goes into a recording comes out of it, and no address goes in. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "correlate/renumber.h"
#include "history.h"
#include "os/thread.h"
#include "recording/codec.h"
#include "recording/recording.h"
#include "report.h"
#include "session/input.h"
#include "story.h"

#define KERNEL_BASE 0xffff888000000000ULL

static uint64_t any_width(uint64_t *seed)
{
	return random_u64(seed) >> random_below(seed, 64);
}

/* Mostly as in the event before, since the format leaves those fields out. */
#define VARY(seed, field, value) (one_in(seed, 3) ? (void)((field) = (value)) : (void)0)

static void vary_event(uint64_t *seed, struct event *ev, struct owner *owner, uint64_t *bios)
{
	ev->time_ns += any_width(seed) >> 24;
	ev->type = random_below(seed, NR_BLOCK_EVENTS);
	VARY(seed, ev->op, random_below(seed, NR_OPS));
	VARY(seed, ev->flags, random_u64(seed));
	VARY(seed, ev->marks, random_u64(seed));
	VARY(seed, ev->dev, any_width(seed));
	VARY(seed, ev->cpu, any_width(seed));
	VARY(seed, ev->sector, any_width(seed));
	VARY(seed, ev->bytes, any_width(seed));
	VARY(seed, ev->done_bytes, one_in(seed, 2) ? ev->bytes : any_width(seed));
	VARY(seed, ev->error, random_below(seed, 3));
	VARY(seed, ev->bio, any_width(seed));
	VARY(seed, ev->rq, any_width(seed));
	VARY(seed, ev->nr_bios, random_below(seed, 4));
	VARY(seed, bios[random_below(seed, 3)], one_in(seed, 2) ? ev->bio : any_width(seed));
	VARY(seed, ev->owner, one_in(seed, 3) ? NULL : owner);
	VARY(seed, owner->pid, any_width(seed));
	VARY(seed, owner->tid, any_width(seed));
	VARY(seed, owner->cgroup, any_width(seed));
	VARY(seed, owner->comm[random_below(seed, 15)], 1 + random_below(seed, 255));
	ev->parent = any_width(seed);
	ev->from_sector = any_width(seed);
	ev->from_dev = any_width(seed);
}

static void assert_same_event(const struct event *a, const struct event *b)
{
	assert_memory_equal(a, b, offsetof(struct event, bios));
	assert_memory_equal(a->bios, b->bios, a->nr_bios * sizeof(*a->bios));
	assert_true(a->bio == b->bio && a->rq == b->rq && !a->owner == !b->owner);
	if (a->owner)
		assert_memory_equal(a->owner, b->owner, sizeof(*a->owner));
	if (a->type == EV_QUEUE)
		assert_int_equal(a->cookie, b->cookie);
	if (a->type == EV_SPLIT || a->type == EV_REMAP || a->type == EV_RQ_REMAP)
		assert_true(a->parent == b->parent && a->from_sector == b->from_sector &&
			    a->from_dev == b->from_dev);
}

struct round_trip {
	struct codec writer, reader;
	struct decoded decoded;
	uint8_t bytes[RECORD_MAX_BYTES];
};

static const struct event *round_trip(struct round_trip *trip, const struct event *ev)
{
	struct cursor in = { trip->bytes, codec_encode(&trip->writer, ev, trip->bytes), false };

	codec_decode(&trip->reader, &in, &trip->decoded);
	assert_true(!in.bad && in.at == in.end);
	return &trip->decoded.ev;
}

static void every_field_of_a_block_event_is_kept(void **state)
{
	AUTO_FREE struct round_trip *trip = xcalloc(1, sizeof(*trip));
	struct owner owner = { .comm = "fifteen letters" };
	uint64_t seed = 1, bios[3] = { 0 };
	struct event ev = { .bios = bios };

	for (int i = 0; i < 100000; i++) {
		vary_event(&seed, &ev, &owner, bios);
		assert_same_event(&ev, round_trip(trip, &ev));
	}
}

static void assert_fact_kept(struct round_trip *trip, enum event_type type, const void *fact,
			     size_t size)
{
	struct event ev = { .type = type, .time_ns = 5000, .dev = 300, .device = fact };
	const struct event *back = round_trip(trip, &ev);

	assert_true(back->type == type && back->time_ns == 5000 && back->dev == 300);
	assert_memory_equal(back->device, fact, size);
}

/* The initialisers name no fields, so that the compiler objects when one is left out. */
static void every_field_of_a_fact_is_kept(void **state)
{
	static const struct device_info device = {
		"sdb",
		"\xff model",
		8,
		17,
		2048,
		1ULL << 40,
		3,
		ROLE_LOWER,
		DRIVER_NVME,
		true,
		"bfq",
		"write back",
		{ SETTING_UNKNOWN, 0, 7, [NR_SETTINGS - 1] = SETTING_UNKNOWN },
		3,
		{ 4, 5, 0 },
		"sdb1 ext4 rw,noatime\n",
	};
	static const struct job_info job = {
		1,    2,    3,	  4,	"name",		 "summary",  "libaio",
		true, true, true, true, { 1, 99900000 }, "a=1\0b=2", "c=3",
	};
	static const struct job_io ios[] = {
		{ 1, OP_WRITE, true, 5, 77, 4096, 2, 3, 4, 1ULL << 41, 1ULL << 62, 10, 20, 30 },
		{ 1, OP_READ, false, 0, 76, 1, 0, 0, 1, 511, 0, 9, 9, 6000 },
		{ 0, OP_FLUSH, false, 0, 1, 0, 0, 0, 1, UINT64_MAX - 700, 1, 1, 2, 3 },
	};
	static const struct job_end end = { 1,
					    2,
					    3,
					    4,
					    5,
					    6,
					    7,
					    8,
					    9,
					    10,
					    11,
					    12,
					    { 13, 14 },
					    15,
					    { 16, [6] = 17 },
					    { 18, [6] = 19 } };
	static const struct job_steady steady = {
		1, true, true, true, true, true, 2, 3, 4, 5, 6, 7, 8, { 9, [299] = 10 }, { 11 }
	};
	static const struct cpu_idle idle = { 1, true, 2, 1ULL << 40 };
	static const struct job_pause pause = { 1, 2, 1ULL << 40 };
	static const struct job_target target = { 1, 259, 1 << 19 };
	static const struct job_period period = { 1, 2, 3, 1ULL << 40 };
	static const struct loss loss = { 6000, 5, 9, { 1, 0, 2 }, { [NR_BLOCK_EVENTS - 1] = 3 } };
	static const struct trace_info trace = { "6.1.0", FEATURE_PLUGS, 0, -NS_PER_S };
	static const struct diskstat stat = { { 1, UINT64_MAX, [NR_DS_FIELDS - 1] = 2 } };
	AUTO_FREE struct round_trip *trip = xcalloc(1, sizeof(*trip));
	struct cgroup_name name = { 42, "/a\n\xff" };

	assert_fact_kept(trip, EV_DEVICE, &device, sizeof(device));
	assert_fact_kept(trip, EV_START, &trace, sizeof(trace));
	assert_fact_kept(trip, EV_DISKSTAT, &stat, sizeof(stat));
	assert_fact_kept(trip, EV_LOSS, &loss, sizeof(loss));
	assert_fact_kept(trip, EV_JOB, &job, sizeof(job));
	for (size_t i = 0; i < ARRAY_SIZE(ios); i++)
		assert_fact_kept(trip, EV_JOB_IO, &ios[i], sizeof(ios[i]));
	assert_fact_kept(trip, EV_JOB_END, &end, sizeof(end));
	assert_fact_kept(trip, EV_JOB_STEADY, &steady, sizeof(steady));
	assert_fact_kept(trip, EV_CPU_IDLE, &idle, sizeof(idle));
	assert_fact_kept(trip, EV_JOB_PAUSE, &pause, sizeof(pause));
	assert_fact_kept(trip, EV_JOB_TARGET, &target, sizeof(target));
	assert_fact_kept(trip, EV_JOB_PERIOD, &period, sizeof(period));
	round_trip(trip, &(struct event){ .type = EV_CGROUP, .cgroup = &name });
	assert_int_equal(trip->decoded.ev.cgroup->id, 42);
	assert_string_equal(trip->decoded.ev.cgroup->path, name.path);
}

static void facts_may_have_fewer_or_more_fields(void **state)
{
	static const uint8_t older[] = { EV_JOB_END, 2, 3, 0, 7, 8 };
	static const uint8_t newer[] = { EV_START, 2, 7, 0, 2, '7', 'x', 1, 99, 99 };
	AUTO_FREE struct round_trip *trip = xcalloc(1, sizeof(*trip));
	struct cursor in = { older, older + sizeof(older), false };

	codec_decode(&trip->reader, &in, &trip->decoded);
	assert_true(!in.bad && trip->decoded.ev.job_end->clone == 8);
	assert_int_equal(trip->decoded.ev.job_end->minor_faults, 0);
	in = (struct cursor){ newer, newer + sizeof(newer), false };
	codec_decode(&trip->reader, &in, &trip->decoded);
	assert_true(!in.bad && in.at == in.end && trip->decoded.ev.trace->features == 1);
	assert_string_equal(trip->decoded.ev.trace->kernel, "7x");
}

static void fields_of_variable_length_are_kept_up_to_their_limits(void **state)
{
	struct sample {
		const char *path;
		struct number_list stack;
	};
	static const struct field_def fields[] = {
		{ offsetof(struct sample, path), .kind = FIELD_STRING },
		{ offsetof(struct sample, stack), .kind = FIELD_LIST },
	};
	static const struct event_def def = { .size = sizeof(struct sample),
					      .fields = fields,
					      .nr_fields = ARRAY_SIZE(fields) };
	AUTO_FREE struct round_trip *trip = xcalloc(1, sizeof(*trip));
	uint64_t frames[PATH_MAX + 1], seed = 1;
	char path[PATH_MAX + 2] = "";

	for (size_t length = 0; length <= PATH_MAX; length++) {
		struct sample sample = { path, { frames, length } };
		struct event ev = { .fact = &sample };
		struct cursor in = { trip->bytes,
				     codec_encode_fact(&trip->writer, &def, &ev, trip->bytes),
				     false };

		codec_decode_fact(&trip->reader, &def, &in, &trip->decoded);

		const struct sample *back = trip->decoded.ev.fact;

		assert_true(!in.bad && in.at == in.end);
		assert_int_equal(strlen(back->path), MIN(length, PATH_MAX - 1U));
		assert_memory_equal(back->path, path, strlen(back->path));
		assert_int_equal(back->stack.count, MIN(length, (size_t)MAX_LIST_ITEMS));
		assert_memory_equal(back->stack.items, frames, back->stack.count * sizeof(*frames));
		path[length] = (char)(1 + random_below(&seed, 255));
		frames[length] = any_width(&seed);
	}
}

static void every_type_has_a_row_that_fits_the_decoder(void **state)
{
	for (int type = 0; type <= UINT8_MAX; type++) {
		const struct event_def *def = &event_defs[type];
		bool is_fact = type >= FIRST_FACT && type < NR_EVENT_TYPES;
		size_t nr_variable = 0;

		assert_int_equal(def->class == EVENT_BLOCK, type < NR_BLOCK_EVENTS);
		assert_int_equal(def->class >= EVENT_FACT, is_fact);
		for (size_t i = 0; i < def->nr_fields; i++)
			nr_variable += def->fields[i].kind >= FIELD_STRING;
		assert_true(def->size <= MAX_FACT_BYTES && nr_variable <= MAX_VARIABLE_FIELDS);
	}
}

struct saving {
	struct event_sink file, analysis;
	uint64_t highest;
};

static void save(void *ctx, const struct event *ev)
{
	struct saving *saving = ctx;

	if (ev->type < NR_BLOCK_EVENTS)
		saving->highest = MAX(saving->highest, MAX(ev->bio, ev->rq));
	if (ev->type == EV_SPLIT)
		saving->highest = MAX(saving->highest, ev->parent);
	for (uint32_t i = 0; i < ev->nr_bios; i++)
		saving->highest = MAX(saving->highest, ev->bios[i]);
	event_send(&saving->file, ev);
	event_send(&saving->analysis, ev);
}

/* Each round has addresses of its own, and one bio hangs through all of them. */
static void send_rounds(const struct event_sink *sink, const struct history *history, int rounds)
{
	static const struct device_info disk = { .name = "sda", .major = 8 };
	static const struct trace_info trace;
	static const struct owner owner = { .pid = 9, .comm = "hangs" };
	uint64_t bios[256], base_ns = 1;

	event_send(sink, &(struct event){ .type = EV_DEVICE, .device = &disk });
	event_send(sink, &(struct event){ .type = EV_START, .time_ns = 1, .trace = &trace });
	event_send(sink, &(struct event){ .time_ns = 1, .bytes = 512, .bio = 1, .owner = &owner });
	for (int round = 0; round < rounds; round++, base_ns += history->nr_events) {
		uint64_t base = KERNEL_BASE + ((uint64_t)round << 32);

		for (size_t i = 0; i < history->nr_events; i++) {
			struct event ev = history->events[i];

			ev.time_ns += base_ns;
			ev.bio += ev.bio ? base : 0;
			ev.rq += ev.rq ? base : 0;
			ev.parent += ev.type == EV_SPLIT ? base : 0;
			for (uint32_t n = 0; n < ev.nr_bios; n++)
				bios[n] = ev.bios[n] + base;
			ev.bios = bios;
			event_send(sink, &ev);
		}
	}
	event_send(sink, &(struct event){ .type = EV_END, .time_ns = base_ns });
}

static char *finish_as_json(struct analysis *analysis)
{
	struct summary *summary = summary_new(analysis->stats);
	char *json = NULL;
	size_t size;
	FILE *out = open_memstream(&json, &size);

	assert_true(summary->exact && summary->devices[0].counts.unfinished == 1);
	report_write(REPORT_JSON, summary, out, false);
	fclose(out);
	summary_free(summary);
	analysis_free(analysis);
	return json;
}

static void small_numbers_mean_what_the_addresses_meant(void **state)
{
	enum {
		ROUNDS = 200
	};
	AUTO_CLOSE int fd = memfd_create("recording", 0);
	struct analysis plain, live, replayed;
	struct recorder *recorder = NULL;
	struct history history;
	struct error err;

	history_play(&history, 7, 1000);
	analysis_init(&plain, NULL);
	analysis_init(&live, NULL);
	analysis_init(&replayed, NULL);
	recorder = recorder_new(fd);

	struct saving saving = { recorder_sink(recorder), analysis_sink(&live), 0 };
	struct renumberer *renumberer =
		renumberer_new(&(struct event_sink){ save, &saving }, live.timeline);
	struct event_sink sinks[] = { analysis_sink(&plain), renumberer_sink(renumberer),
				      analysis_sink(&replayed) };

	send_rounds(&sinks[0], &history, ROUNDS);
	send_rounds(&sinks[1], &history, ROUNDS);
	assert_int_equal(recorder_close(recorder), 0);
	renumberer_free(renumberer);
	history_free(&history);
	assert_in_range(saving.highest, 1000, 1500);

	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	CLEANUP(input_free) struct input *input = NULL;

	assert_int_equal(input_open((const char *[]){ path }, 1, &input, &err), 0);
	assert_int_equal(input_read_events(input, &sinks[2], &err), 0);

	AUTO_FREE char *expected = finish_as_json(&plain);
	AUTO_FREE char *renumbered = finish_as_json(&live);
	AUTO_FREE char *read_back = finish_as_json(&replayed);

	assert_string_equal(renumbered, expected);
	assert_string_equal(read_back, expected);
}

struct copier {
	int from, to;
};

static void copy_all(void *ctx)
{
	const struct copier *copier = ctx;
	char bytes[4096];

	for (ssize_t size; (size = read(copier->from, bytes, sizeof(bytes))) > 0;)
		write_all(copier->to, bytes, size);
}

static void count_names(void *ctx, const struct event *ev)
{
	*(size_t *)ctx += ev->type == EV_CGROUP;
}

/* The recorder writes to a pipe that is full, and that nobody reads until the stream has ended. */
static void a_stalled_recorder_drops_chunks_and_the_file_shows_it(void **state)
{
	enum {
		NAMES = 20000,
		NAME_BYTES = 4000,
	};
	static char name[NAME_BYTES + 1], filler[4096];
	AUTO_CLOSE int file = memfd_create("recording", 0);
	struct thread thread = { 0 };
	int ends[2];

	assert_int_equal(pipe(ends), 0);

	size_t capacity = fcntl(ends[1], F_SETPIPE_SZ, sizeof(filler));

	for (size_t at = 0; at < capacity; at += sizeof(filler))
		write_all(ends[1], filler, sizeof(filler));

	struct recorder *recorder = recorder_new(ends[1]);
	struct event_sink sink = recorder_sink(recorder);

	memset(name, 'x', NAME_BYTES);
	event_send(&sink, &(struct event){ .type = EV_DEVICE,
					   .time_ns = 1,
					   .device = &(struct device_info){ .name = "sda" } });
	event_send(&sink, &(struct event){ .type = EV_START,
					   .time_ns = 1,
					   .trace = &(struct trace_info){ .features = 0 } });
	for (uint64_t id = 1; id <= NAMES; id++)
		event_send(&sink, &(struct event){ .type = EV_CGROUP,
						   .time_ns = 1,
						   .cgroup = &(struct cgroup_name){ id, name } });
	event_send(&sink, &(struct event){ .type = EV_END, .time_ns = 2 });

	struct copier copier = { ends[0], file };

	for (size_t at = 0; at < capacity; at += sizeof(filler))
		assert_int_equal(read(ends[0], filler, sizeof(filler)), sizeof(filler));
	assert_int_equal(thread_start(&thread, copy_all, &copier), 0);
	assert_true(recorder_drain(recorder, NULL) > 0);
	assert_int_equal(recorder_close(recorder), 0);
	close(ends[1]);
	thread_wait(&thread);
	close(ends[0]);

	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file);
	CLEANUP(input_free) struct input *input = NULL;
	struct error err;
	size_t names = 0;

	assert_int_equal(input_open((const char *[]){ path }, 1, &input, &err), 0);
	assert_int_equal(
		input_read_events(input, &(struct event_sink){ count_names, &names }, &err), 0);
	assert_in_range(names, (60 << 20) / NAME_BYTES, NAMES - 1);
	assert_non_null(strstr(input->info.first_fault, "chunks are missing"));
	assert_false(input->info.cut);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_of_a_block_event_is_kept),
		cmocka_unit_test(every_field_of_a_fact_is_kept),
		cmocka_unit_test(facts_may_have_fewer_or_more_fields),
		cmocka_unit_test(fields_of_variable_length_are_kept_up_to_their_limits),
		cmocka_unit_test(every_type_has_a_row_that_fits_the_decoder),
		cmocka_unit_test(small_numbers_mean_what_the_addresses_meant),
		cmocka_unit_test(a_stalled_recorder_drops_chunks_and_the_file_shows_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
