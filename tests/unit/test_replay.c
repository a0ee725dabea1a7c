/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A trace on its way to a replay: its order, its streams, and where its I/Os go. */
#include "gen/replay/replay.h"
#include "unit.h"

#define TRACE CLEANUP(replay_trace_free) struct replay_trace *

static struct replay_trace *new_trace(uint64_t max_idle_ns)
{
	struct replay_trace *trace;

	assert_int_equal(replay_trace_new(max_idle_ns, &trace, &(struct error){ 0 }), 0);
	return trace;
}

static void finish(struct replay_trace *trace)
{
	assert_int_equal(replay_trace_finish(trace, &(struct error){ 0 }), 0);
}

static struct traced_io read_by(uint32_t tid, uint64_t start_ns, uint64_t end_ns)
{
	return (struct traced_io){ start_ns, end_ns, .bytes = 4096,
				   .owner = { .pid = tid, .tid = tid } };
}

static void add(struct replay_trace *trace, struct traced_io io)
{
	replay_trace_add(trace, &io);
}

/* The caller frees them. */
static struct stored_io *stored_ios(const struct replay_trace *trace, size_t index)
{
	const struct trace_stream *stream = &trace->streams[index];
	struct stored_io *ios = xcalloc(stream->info.ios, sizeof(*ios));
	struct stored_block block = { .next_position = stream->first_position };
	size_t count = 0;

	do {
		assert_int_equal(replay_trace_read(trace, block.next_position, &block), 0);
		assert_true(count + block.count <= stream->info.ios);
		memcpy(ios + count, block.ios, block.count * sizeof(*ios));
		count += block.count;
	} while (block.next_position);
	assert_int_equal(count, stream->info.ios);
	return ios;
}

/* There are more of them than the window that sorts them, and each batch ends in reverse. */
static void ios_are_sorted_by_their_starts(void **state)
{
	const uint64_t count = 300000, batch = 10;
	TRACE trace = new_trace(0);

	for (uint64_t i = 0; i < count; i++) {
		uint64_t first = i - i % batch, number = first + batch - 1 - i % batch;

		add(trace, read_by(7, 5000 + 100 * number, 5000 + 100 * (first + batch) - 1));
	}
	finish(trace);

	AUTO_FREE struct stored_io *ios = stored_ios(trace, 0);

	assert_int_equal(trace->nr_streams, 1);
	assert_int_equal(trace->streams[0].info.ios, count);
	for (uint64_t i = 0; i < count; i++) {
		assert_int_equal(ios[i].time_ns, 100 * i);
		assert_int_equal(ios[i].depth, i % batch + 1);
	}
}

static void owners_beyond_the_limit_share_threads(void **state)
{
	TRACE trace = new_trace(0);
	uint64_t ios = 0;

	for (uint32_t tid = 1; tid <= 5000; tid++)
		add(trace, read_by(tid, tid, tid + 1));
	finish(trace);
	assert_in_range(trace->nr_streams, MAX_REPLAY_STREAMS - 1, MAX_REPLAY_STREAMS);
	assert_int_equal(trace->info.shared_ios, 5000 - (MAX_REPLAY_STREAMS - NR_SHARED_STREAMS));
	for (size_t i = 0; i < trace->nr_streams; i++) {
		free(stored_ios(trace, i));
		ios += trace->streams[i].info.ios;
	}
	assert_int_equal(ios, 5000);
}

static void each_kind_is_replayed_or_counted(void **state)
{
	static const struct traced_io ios[] = {
		{ .op = OP_READ, .bytes = 512 },
		{ .op = OP_WRITE, .flags = IO_PREFLUSH | IO_SYNC },
		{ .op = OP_WRITE, .bytes = 512 },
		{ .op = OP_DISCARD, .bytes = 1U << 31 },
		{ .op = OP_WRITE_ZEROES, .bytes = 512 },
		{ .op = OP_SECURE_ERASE, .bytes = 512 },
		{ .op = OP_ZONE_MANAGE },
		{ .op = OP_PASSTHROUGH, .bytes = 36, .is_request = true },
		{ .op = OP_READ, .bytes = 512, .is_request = true },
		{ .op = OP_FLUSH, .is_request = true },
		{ .op = OP_WRITE, .bytes = 1U << 30 },
	};
	TRACE trace = new_trace(0);

	for (size_t i = 0; i < ARRAY_SIZE(ios); i++)
		add(trace, ios[i]);
	finish(trace);
	assert_int_equal(trace->nr_streams, NR_LANES);
	assert_int_equal(trace->streams[LANE_FOREGROUND].info.ios, 2);
	assert_int_equal(trace->streams[LANE_WRITEBACK].info.ios, 1);
	assert_int_equal(trace->streams[LANE_DISCARD].info.ios, 2);
	assert_int_equal(trace->ops[OP_FLUSH].ios, 1);
	assert_int_equal(trace->info.background_ios, 1);
	assert_int_equal(trace->info.omitted[OMITTED_COMMANDS], 3);
	assert_int_equal(trace->info.omitted[OMITTED_NO_START], 1);
	assert_int_equal(trace->info.omitted[OMITTED_TOO_LARGE], 1);
}

static void long_pauses_are_cut(void **state)
{
	TRACE trace = new_trace(100);

	add(trace, read_by(1, 9000, 0));
	add(trace, read_by(2, 9060, 0));
	add(trace, read_by(1, 20000, 0));
	finish(trace);
	assert_int_equal(trace->info.length_ns, 160);
	assert_int_equal(trace->info.idle_cut_ns, 20000 - 9060 - 100);
}

static struct replay replay_onto(const struct replay_trace *trace, enum replay_fit fit,
				 uint32_t block, uint64_t start, uint64_t bytes)
{
	return (struct replay){ trace, .info = { .fit = fit, .block_bytes = block }, .start = start,
				.bytes = bytes };
}

static void no_io_leaves_the_region(void **state)
{
	uint64_t seed = 17;

	for (int round = 0; round < 40; round++) {
		TRACE trace = new_trace(0);
		uint32_t block = 512 << random_below(&seed, 8);
		uint64_t start = block * random_below(&seed, 100);
		uint64_t bytes = block * (1 + random_below(&seed, 1ULL << random_below(&seed, 30)));
		uint64_t reach = 1ULL << (10 + random_below(&seed, 53)), offset = 0;

		for (uint64_t i = 0; i < 300; i++) {
			uint32_t size =
				1 + random_below(&seed, UINT32_MAX >> random_below(&seed, 30));

			offset = one_in(&seed, 3) ? random_below(&seed, reach) : offset;
			add(trace, (struct traced_io){ i, 0, offset, size, .op = OP_DISCARD });
			offset += size;
		}
		finish(trace);

		AUTO_FREE struct stored_io *ios = stored_ios(trace, 0);

		for (size_t i = 0; i < 300 * (size_t)NR_FITS; i++) {
			struct replay replay = replay_onto(trace, i % NR_FITS, block, start, bytes);
			struct placed_io place = replay_place(&replay, &ios[i / NR_FITS]);

			assert_true(place.bytes && !(place.bytes % block) &&
				    !(place.offset % block));
			assert_true(place.offset >= start &&
				    place.offset + place.bytes <= start + bytes);
		}
	}
}

/* Two runs, far apart, whose I/Os alternate. */
static void sequential_runs_survive_fitting(void **state)
{
	const uint64_t starts[] = { 3ULL << 30, 700ULL << 30 }, bytes = 1ULL << 30;
	TRACE trace = new_trace(0);

	add(trace, (struct traced_io){ .offset = 1ULL << 40, .bytes = 4096 });
	for (uint64_t i = 0; i < 400; i++)
		add(trace,
		    (struct traced_io){ 1 + i, 0, starts[i % 2] + i / 2 * 8192, .bytes = 8192 });
	finish(trace);

	AUTO_FREE struct stored_io *ios = stored_ios(trace, 0);

	for (enum replay_fit fit = FIT_SCALE; fit < NR_FITS; fit++) {
		struct replay replay = replay_onto(trace, fit, 512, 0, bytes);

		for (size_t i = 3; i <= 400; i++)
			assert_int_equal(replay_place(&replay, &ios[i]).offset,
					 replay_place(&replay, &ios[i - 2]).offset + 8192);
	}

	struct replay scaled = replay_onto(trace, FIT_SCALE, 512, 0, bytes);

	assert_int_equal(replay_place(&scaled, &ios[1]).offset, 0);
	assert_int_equal(replay_place(&scaled, &ios[2]).offset * 100 / bytes, 68);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ios_are_sorted_by_their_starts),
		cmocka_unit_test(owners_beyond_the_limit_share_threads),
		cmocka_unit_test(each_kind_is_replayed_or_counted),
		cmocka_unit_test(long_pauses_are_cut),
		cmocka_unit_test(no_io_leaves_the_region),
		cmocka_unit_test(sequential_runs_survive_fitting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
