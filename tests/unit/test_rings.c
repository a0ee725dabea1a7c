/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader of the rings, with this file playing the BPF programs. */
#include "loader/rings.h"
#include "unit.h"

#define NR_CPUS 5
#define NR_RINGS (NR_CPUS * WIRE_RINGS_PER_CPU)

struct bench {
	struct ring_layout layout;
	union wire_slot *slots;
	struct rings *rings;
	struct merge *merge;
	uint64_t delivered, last_ns;
};

/* Each record carries its place in the true order as its sector. */
static void on_record(void *ctx, struct ring_cursor *ring, const struct wire_event *wire,
		      uint64_t time_ns)
{
	struct bench *bench = ctx;
	uint32_t nr_bios = wire->type == WIRE_ISSUE ? merge_read_bios(bench->merge, ring, wire) : 0;

	assert_int_equal(wire->sector, bench->delivered++);
	assert_true(time_ns >= bench->last_ns);
	for (uint32_t i = 0; i < nr_bios; i++)
		assert_int_equal(bench->merge->bios[i], wire->bio + i);
	assert_int_equal(nr_bios, wire->bytes);
	bench->last_ns = time_ns;
}

static void deliver(struct bench *bench, uint64_t limit_ns)
{
	bench->merge = rings_merge(bench->rings, limit_ns);
	merge_run(bench->merge, on_record, bench);
}

static int set_up(void **state)
{
	static const bool online[NR_CPUS] = { true, true, false, true, true };
	struct bench *bench = *state = xcalloc(1, sizeof(*bench));

	rings_plan(&bench->layout, NR_CPUS, online, 256 << 10);
	bench->layout.slots = bench->slots = xcalloc(bench->layout.nr_slots, sizeof(*bench->slots));
	bench->layout.rings = xcalloc(NR_RINGS, sizeof(*bench->layout.rings));
	bench->rings = rings_new(&bench->layout);
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	rings_free(bench->rings);
	free(bench->layout.first_ring_slots);
	free(bench->layout.rings);
	free(bench->slots);
	free(bench);
	return 0;
}

static union wire_slot *take_slot(struct bench *bench, struct wire_ring *ring)
{
	assert_true(ring->head - ring->tail <= ring->mask);
	return &bench->slots[ring->base + (ring->head++ & ring->mask)];
}

static void put(struct bench *bench, size_t index, uint64_t place, uint64_t time_ns, uint32_t bios)
{
	struct wire_ring *ring = &bench->layout.rings[index];
	union wire_slot *slot = take_slot(bench, ring);

	slot->event = (struct wire_event){ .time_ns = time_ns,
					   .type = bios ? WIRE_ISSUE : WIRE_GETRQ,
					   .sector = place,
					   .bio = 1000,
					   .bytes = bios,
					   .nr_more = bios ? bios - 1 : 0 };
	for (uint32_t i = 0; i + 1 < bios; i++) {
		if (i % WIRE_BIOS_PER_SLOT == 0)
			slot = take_slot(bench, ring);
		slot->bios[i % WIRE_BIOS_PER_SLOT] = 1001 + i;
	}
}

static void records_come_out_in_order_across_wraps(void **state)
{
	struct bench *bench = *state;
	uint64_t seed = 1, count = 200000;

	for (uint64_t n = 0; n < count; n++) {
		put(bench, random_below(&seed, NR_RINGS), n, n + 1, random_below(&seed, 15));
		if (n % 16 == 15) {
			uint64_t limit_ns = n + 1 - random_below(&seed, 4);

			assert_int_equal(rings_snapshot(bench->rings), 0);
			deliver(bench, limit_ns);
			assert_int_equal(bench->delivered, limit_ns - 1);
		}
	}
	deliver(bench, UINT64_MAX);
	assert_int_equal(bench->delivered, count);
}

static void a_preempted_writer_holds_nothing_up(void **state)
{
	struct bench *bench = *state;

	bench->layout.rings[0].claims = 1;
	put(bench, 1, 0, 150, 0);
	rings_snapshot(bench->rings);
	deliver(bench, 200);
	assert_int_equal(bench->delivered, 1);
	assert_true(rings_busy(bench->rings));

	put(bench, 0, 1, 100, 0);
	rings_snapshot(bench->rings);
	deliver(bench, 300);
	assert_int_equal(bench->delivered, 2);
	assert_int_equal(bench->last_ns, 200);
}

static void drops_are_told_once_with_their_time(void **state)
{
	struct bench *bench = *state;
	struct wire_ring *ring = &bench->layout.rings[3 * WIRE_RINGS_PER_CPU + 1];
	struct loss other = { 0 }, loss = { 0 };

	ring->drops = ring->drops_by_type[WIRE_COMPLETE] = 7;
	ring->first_drop_ns = 500;
	assert_int_equal(rings_snapshot(bench->rings), 500);
	rings_add_drops(bench->rings, 1, &other);
	rings_add_drops(bench->rings, 3, &loss);
	assert_int_equal(other.types, 0);
	assert_int_equal(loss.dropped[EV_COMPLETE], 7);
	assert_int_equal(rings_snapshot(bench->rings), 0);
}

static void many_cpus_share_a_bounded_total(void **state)
{
	static bool online[512];
	struct ring_layout layout;

	for (uint32_t nr_cpus = 1; nr_cpus <= ARRAY_SIZE(online); nr_cpus++) {
		online[nr_cpus - 1] = true;
		rings_plan(&layout, nr_cpus, online, 0);
		assert_true(layout.nr_slots * sizeof(union wire_slot) <= MIN(144U, 9 * nr_cpus)
										 << 20);
		free(layout.first_ring_slots);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(records_come_out_in_order_across_wraps, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_preempted_writer_holds_nothing_up, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(drops_are_told_once_with_their_time, set_up,
						tear_down),
		cmocka_unit_test(many_cpus_share_a_bounded_total),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
