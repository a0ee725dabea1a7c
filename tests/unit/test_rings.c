/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The programs' writer against the loader's reader, with this file playing the kernel. `make tsan`
 * runs it too. The writer's shared accesses are relaxed here, as on arm64, so the sanitizer reports
 * any slot that the protocol itself does not order.
 */
#include <pthread.h>

#include "loader/rings.h"
#include "unit.h"

#define MAX_CPUS 384

static struct kernel_side {
	struct ring_layout layout;
	union wire_slot *slots;
	struct wire_pool pool;
	pthread_mutex_t lock; /* of the free chunks */
	uint32_t *free_links, nr_free;
	uint64_t clock_ns, wake_ups, written, dropped, nr_finished;
	bool is_called[MAX_CPUS], is_stopping, is_offline;
} kernel;

static __thread uint32_t this_cpu;
static __thread void (*take_interrupts)(void);

/* The writer names a map by its address. */
static char rings, slots, pool;

static void *bpf_map_lookup_elem(const char *map, const uint32_t *key)
{
	if (map == &rings && *key < kernel.layout.nr_cpus * WIRE_RINGS_PER_CPU)
		return &kernel.layout.rings[*key];
	if (map == &slots && *key < kernel.layout.nr_chunks * WIRE_CHUNK_SLOTS)
		return &kernel.slots[*key];
	return map == &pool ? &kernel.pool : NULL;
}

static int pop_link(uint32_t *link)
{
	pthread_mutex_lock(&kernel.lock);
	*link = kernel.nr_free ? kernel.free_links[--kernel.nr_free] : 0;
	pthread_mutex_unlock(&kernel.lock);
	return *link ? 0 : -ENOENT;
}

static void push_link(void *ctx, uint32_t link)
{
	pthread_mutex_lock(&kernel.lock);
	kernel.free_links[kernel.nr_free++] = link;
	pthread_mutex_unlock(&kernel.lock);
}

/* An interrupt may come between any two shared accesses. */
static void barrier(void)
{
	if (take_interrupts)
		take_interrupts();
}

#define RING_LOAD(x) (barrier(), __atomic_load_n(&(x), __ATOMIC_RELAXED))
#define RING_STORE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#define RING_ADD(x, value) __atomic_fetch_add(&(x), value, __ATOMIC_RELAXED)
#define RING_FUNCTION static
#define bpf_map_pop_elem(map, link) pop_link(link)
#define bpf_ringbuf_output(map, data, size, flags) RING_ADD(kernel.wake_ups, 1 + *(data))
#define bpf_get_smp_processor_id() this_cpu
#define bpf_ktime_get_ns() (RING_ADD(kernel.clock_ns, 1) + 1)

#include "ring_writer.h"

static struct reader {
	struct rings *rings;
	struct merge *merge;
	uint64_t delivered, last_ns, late, dropped;
} reader;

/* A record lists as many bios as it has bytes, and they are numbered from its time. */
static bool fill(struct writer *w, uint32_t nr_bios)
{
	union wire_slot *slot = ring_next_slot(w->ring);

	if (slot)
		slot->event = (struct wire_event){ .time_ns = w->time_ns,
						   .type = WIRE_ISSUE,
						   .sector = this_cpu,
						   .bio = w->time_ns,
						   .bytes = nr_bios,
						   .nr_more = nr_bios - 1 };
	for (uint32_t i = 0; slot && i + 1 < nr_bios; i++) {
		if (i % WIRE_BIOS_PER_SLOT == 0)
			slot = ring_next_slot(w->ring);
		if (slot)
			slot->bios[i % WIRE_BIOS_PER_SLOT] = w->time_ns + 1 + i;
	}
	return slot;
}

static bool put(uint32_t nr_bios)
{
	struct writer w;
	bool claimed = ring_claim(&w, WIRE_ISSUE), fits = claimed && fill(&w, nr_bios);

	if (fits)
		ring_commit(&w);
	else if (claimed)
		ring_abort(&w, WIRE_ISSUE);
	RING_ADD(*(fits ? &kernel.written : &kernel.dropped), 1);
	return fits;
}

static void on_record(void *ctx, struct ring_cursor *ring, const struct wire_event *wire,
		      uint64_t time_ns)
{
	uint32_t nr_bios = merge_read_bios(reader.merge, ring, wire);

	assert_int_equal(wire->sector, ring->cpu);
	assert_int_equal(nr_bios, wire->bytes);
	for (uint32_t i = 0; i < nr_bios; i++)
		assert_int_equal(reader.merge->bios[i], wire->time_ns + i);
	assert_true(time_ns >= reader.last_ns);
	reader.late += time_ns != wire->time_ns;
	reader.last_ns = time_ns;
	reader.delivered++;
}

/* Returns the time of the first drop, or 0. */
static uint64_t read_until(uint64_t limit_ns)
{
	uint64_t first_drop_ns = rings_snapshot(reader.rings);
	struct loss loss = { 0 };

	for (uint32_t cpu = 0; cpu < kernel.layout.nr_cpus; cpu++)
		rings_add_drops(reader.rings, cpu, &loss);
	reader.dropped += loss.dropped[EV_ISSUE];
	reader.merge = rings_merge(reader.rings, limit_ns);
	merge_run(reader.merge, on_record, NULL);
	return first_drop_ns;
}

static uint64_t read_all(void)
{
	return read_until(RING_LOAD(kernel.clock_ns) + 1);
}

static void set_up(uint32_t nr_cpus, uint32_t nr_online, uint64_t bytes_per_cpu,
		   void (*fence)(void *ctx, uint32_t cpu))
{
	uint32_t nr_chunks = rings_plan(nr_cpus, nr_online, bytes_per_cpu);

	kernel = (struct kernel_side){
		.slots = xcalloc(nr_chunks, WIRE_CHUNK_SLOTS * sizeof(union wire_slot)),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.free_links = xcalloc(nr_chunks, sizeof(uint32_t)),
	};
	kernel.layout = (struct ring_layout){
		.nr_cpus = nr_cpus,
		.nr_chunks = nr_chunks,
		.rings = xcalloc(nr_cpus, WIRE_RINGS_PER_CPU * sizeof(struct wire_ring)),
		.slots = kernel.slots,
		.pool = &kernel.pool,
		.free_chunk = push_link,
		.fence = fence,
	};
	reader = (struct reader){ .rings = rings_new(&kernel.layout) };
	this_cpu = 0;
}

static int tear_down(void **state)
{
	rings_free(reader.rings);
	free(kernel.layout.rings);
	free(kernel.slots);
	free(kernel.free_links);
	return 0;
}

static void records_come_out_in_order_across_chunks(void **state)
{
	uint64_t seed = 1, count = 50000;

	set_up(5, 4, 256 << 10, NULL);
	for (uint64_t n = 1; n <= count; n++) {
		this_cpu = random_below(&seed, 5);
		assert_true(put(one_in(&seed, 5000) ? WIRE_MAX_MORE_BIOS + 1 :
						      1 + random_below(&seed, 15)));
		if (n % 16 == 0) {
			uint64_t limit_ns = n - random_below(&seed, 4);

			assert_int_equal(read_until(limit_ns), 0);
			assert_int_equal(reader.delivered, limit_ns - 1);
		}
	}
	read_all();
	assert_int_equal(reader.delivered, count);
	assert_int_equal(reader.late, 0);
	assert_int_equal(kernel.nr_free, kernel.layout.nr_chunks - 5 * WIRE_RINGS_PER_CPU);
}

static void a_preempted_writer_holds_nothing_up(void **state)
{
	struct writer w;

	set_up(1, 1, 0, NULL);
	assert_true(ring_claim(&w, WIRE_ISSUE) && fill(&w, 1) && put(1));
	read_until(200);
	assert_int_equal(reader.delivered, 1);
	assert_true(rings_busy(reader.rings));

	ring_commit(&w);
	read_until(300);
	assert_int_equal(reader.delivered, 2);
	assert_int_equal(reader.last_ns, 200);
	assert_false(rings_busy(reader.rings));
}

static void a_writer_that_finds_every_ring_taken_counts_a_drop(void **state)
{
	struct writer w[WIRE_RINGS_PER_CPU];

	set_up(1, 1, 0, NULL);
	for (int level = 0; level < WIRE_RINGS_PER_CPU; level++)
		assert_true(ring_claim(&w[level], WIRE_ISSUE));
	assert_false(put(1));
	assert_int_equal(read_all(), kernel.clock_ns);
	assert_int_equal(reader.dropped, 1);
}

static void drops_are_told_once_with_their_time_and_leak_no_chunk(void **state)
{
	set_up(2, 1, 128 << 10, NULL);
	while (put(1000))
		;

	uint64_t first_drop_ns = kernel.clock_ns;

	assert_false(put(1000));
	assert_true(put(1));
	assert_int_equal(read_all(), first_drop_ns);
	assert_int_equal(reader.dropped, 2);
	assert_int_equal(read_all(), 0);
	for (int i = 0; i < 5; i++)
		assert_true(put(1000));
	read_all();
	assert_int_equal(reader.delivered, kernel.written);
	assert_int_equal(kernel.nr_free, kernel.layout.nr_chunks - 2 * WIRE_RINGS_PER_CPU);
}

static void the_reader_is_woken_long_before_the_chunks_run_out(void **state)
{
	set_up(2, 2, 0, NULL);
	read_all();
	assert_true(rings_are_idle(reader.rings));
	for (int i = 0; i < WIRE_CHUNK_SLOTS; i++)
		put(1);
	assert_int_equal(kernel.wake_ups, 1);

	read_all();
	assert_false(rings_are_idle(reader.rings));
	while (kernel.wake_ups == 1)
		assert_true(put(1));
	assert_in_range(kernel.written, 10000, kernel.nr_free * WIRE_CHUNK_SLOTS / 4);
}

/* With a scheduler and SCSI, an I/O has 7 events. The busy CPU was offline at the start. */
static void one_cpu_of_384_holds_half_a_second_of_500000_iops(void **state)
{
	set_up(MAX_CPUS, MAX_CPUS - 1, 0, NULL);
	for (this_cpu = 0; this_cpu < MAX_CPUS - 1; this_cpu++)
		assert_true(put(1));
	for (int i = 0; i < 500000 / 2 * 7; i++)
		put(1);
	assert_int_equal(kernel.dropped, 0);
	assert_true(kernel.layout.nr_chunks * WIRE_CHUNK_SLOTS * sizeof(union wire_slot) <=
		    114 << 20);
}

#define NR_THREADS 3
#define NR_THREADED_RECORDS 100000

/* As the kernel's cross call does it: a release on that CPU, and an acquire on this one. */
static void call_cpu(void *ctx, uint32_t cpu)
{
	__atomic_store_n(&kernel.is_called[cpu], true, __ATOMIC_RELAXED);
	while (!kernel.is_offline && __atomic_load_n(&kernel.is_called[cpu], __ATOMIC_ACQUIRE))
		usleep(20);
}

static __thread uint64_t cpu_seed;

static void answer_calls(void)
{
	if (__atomic_load_n(&kernel.is_called[this_cpu], __ATOMIC_RELAXED))
		__atomic_store_n(&kernel.is_called[this_cpu], false, __ATOMIC_RELEASE);
}

static void answer_calls_and_interrupt(void)
{
	answer_calls();
	if (one_in(&cpu_seed, 20))
		put(1);
}

static void *run_cpu(void *number)
{
	cpu_seed = this_cpu = (uintptr_t)number;
	take_interrupts = answer_calls_and_interrupt;
	while (RING_LOAD(kernel.written) < NR_THREADED_RECORDS)
		if (!put(one_in(&cpu_seed, 500) ? 2000 : 1 + random_below(&cpu_seed, 8)))
			usleep(20);
	take_interrupts = answer_calls;
	RING_ADD(kernel.nr_finished, 1);
	while (!RING_LOAD(kernel.is_stopping))
		usleep(20);
	return NULL;
}

static void every_record_of_racing_cpus_is_read_whole_or_counted(void **state)
{
	pthread_t threads[NR_THREADS];

	set_up(NR_THREADS, NR_THREADS, 128 << 10, call_cpu);
	for (uintptr_t cpu = 0; cpu < NR_THREADS; cpu++)
		assert_int_equal(pthread_create(&threads[cpu], NULL, run_cpu, (void *)cpu), 0);
	while (RING_LOAD(kernel.nr_finished) < NR_THREADS)
		read_all();
	RING_STORE(kernel.is_stopping, true);
	for (int cpu = 0; cpu < NR_THREADS; cpu++)
		pthread_join(threads[cpu], NULL);
	kernel.is_offline = true;
	read_all();
	assert_int_equal(reader.delivered, kernel.written);
	assert_int_equal(reader.dropped, kernel.dropped);
	assert_false(rings_busy(reader.rings));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(records_come_out_in_order_across_chunks, tear_down),
		cmocka_unit_test_teardown(a_preempted_writer_holds_nothing_up, tear_down),
		cmocka_unit_test_teardown(a_writer_that_finds_every_ring_taken_counts_a_drop,
					  tear_down),
		cmocka_unit_test_teardown(drops_are_told_once_with_their_time_and_leak_no_chunk,
					  tear_down),
		cmocka_unit_test_teardown(the_reader_is_woken_long_before_the_chunks_run_out,
					  tear_down),
		cmocka_unit_test_teardown(one_cpu_of_384_holds_half_a_second_of_500000_iops,
					  tear_down),
		cmocka_unit_test_teardown(every_record_of_racing_cpus_is_read_whole_or_counted,
					  tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
