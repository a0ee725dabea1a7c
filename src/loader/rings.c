/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/rings.h"

#define CHUNK_BYTES (WIRE_CHUNK_SLOTS * sizeof(union wire_slot))
#define DEFAULT_BYTES_PER_CPU (8ULL << 20)
#define DEFAULT_BYTES_IN_ALL (96ULL << 20)

/* The programs wake the reader when they have filled this many chunks, or a quarter of all. */
#define WAKE_AFTER_CHUNKS 128

#define LOAD(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define STORE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)

struct ring {
	struct ring_cursor cursor;
	uint64_t drops, drops_seen;
};

struct rings {
	struct ring_layout layout;
	size_t count;
	struct ring *ring;
	uint64_t (*drops_by_type)[WIRE_NR_EVENTS]; /* for each ring */
	struct chunks chunks;
	uint32_t wake_after;
	/* The rings that had something to read at the snapshot. */
	struct ring **unread;
	size_t nr_unread;
	bool has_drops;
	struct merge merge;
};

/*
 * Each ring keeps the chunk that it wrote to last, so those come on top. The rest go to whichever
 * CPUs need them, including those that come online later.
 */
uint32_t rings_plan(uint32_t nr_cpus, uint32_t nr_online, uint64_t bytes_per_cpu)
{
	uint64_t bytes = bytes_per_cpu ?
				 bytes_per_cpu * nr_online :
				 MIN(DEFAULT_BYTES_PER_CPU * nr_online, DEFAULT_BYTES_IN_ALL);

	return MIN(bytes / CHUNK_BYTES + nr_cpus * WIRE_RINGS_PER_CPU,
		   INT32_MAX / WIRE_CHUNK_SLOTS);
}

static void supply_chunk(void *ctx, uint32_t link)
{
	const struct ring_layout *layout = ctx;

	layout->free_chunk(layout->ctx, link);
	STORE(layout->pool->supplied, layout->pool->supplied + 1);
}

struct rings *rings_new(const struct ring_layout *layout)
{
	struct rings *rings = xcalloc(1, sizeof(*rings));

	rings->layout = *layout;
	rings->count = layout->nr_cpus * WIRE_RINGS_PER_CPU;
	rings->ring = xcalloc(rings->count, sizeof(*rings->ring));
	rings->drops_by_type = xcalloc(rings->count, sizeof(*rings->drops_by_type));
	rings->unread = xcalloc(rings->count, sizeof(struct ring *));
	rings->merge.heap = xcalloc(rings->count, sizeof(*rings->merge.heap));
	rings->wake_after = MIN((layout->nr_chunks - rings->count) / 4, WAKE_AFTER_CHUNKS);
	rings->chunks = (struct chunks){ .slots = layout->slots,
					 .free = supply_chunk,
					 .ctx = &rings->layout,
					 .finished = xcalloc(layout->nr_chunks, sizeof(uint32_t)) };
	for (size_t i = 0; i < rings->count; i++) {
		uint32_t position = i * WIRE_CHUNK_SLOTS + 1;
		const union wire_slot *first = &layout->slots[position];

		layout->rings[i].head = layout->rings[i].cursor = position;
		rings->ring[i].cursor.cpu = i / WIRE_RINGS_PER_CPU;
		rings->ring[i].cursor.slots =
			(struct chunk_reader){ first, first, first, &rings->chunks };
	}
	for (uint32_t chunk = rings->count; chunk < layout->nr_chunks; chunk++)
		supply_chunk(&rings->layout, chunk * WIRE_CHUNK_SLOTS + 1);
	return rings;
}

void rings_free(struct rings *rings)
{
	if (!rings)
		return;
	free(rings->ring);
	free(rings->drops_by_type);
	free(rings->unread);
	free(rings->merge.heap);
	free(rings->chunks.finished);
	free(rings);
}

/* Returns whether any of the CPU's rings has changed since the last snapshot. */
static bool read_heads(struct rings *rings, uint32_t cpu)
{
	bool changed = false;

	for (size_t i = cpu * WIRE_RINGS_PER_CPU; i < (cpu + 1) * WIRE_RINGS_PER_CPU; i++) {
		struct ring *ring = &rings->ring[i];
		struct wire_ring *shared = &rings->layout.rings[i];
		const union wire_slot *head =
			&rings->layout.slots[__atomic_load_n(&shared->head, __ATOMIC_ACQUIRE)];

		ring->drops = __atomic_load_n(&shared->drops, __ATOMIC_ACQUIRE);
		rings->has_drops |= ring->drops != ring->drops_seen;
		changed |= head != ring->cursor.slots.head || ring->drops != ring->drops_seen;
		ring->cursor.slots.head = head;
		if (ring->cursor.slots.at != head)
			rings->unread[rings->nr_unread++] = ring;
	}
	return changed;
}

static uint64_t first_drop_ns(const struct rings *rings)
{
	uint64_t first_ns = UINT64_MAX;

	for (size_t i = 0; i < rings->count; i++)
		if (rings->ring[i].drops != rings->ring[i].drops_seen)
			first_ns = MIN(first_ns, LOAD(rings->layout.rings[i].first_drop_ns));
	return MAX(first_ns, 1);
}

/* bpf/ring_writer.h has the argument for the order of these accesses. */
uint64_t rings_snapshot(struct rings *rings)
{
	const struct ring_layout *layout = &rings->layout;
	uint64_t taken = LOAD(layout->pool->taken);

	rings->nr_unread = 0;
	rings->has_drops = false;
	for (uint32_t cpu = 0; cpu < layout->nr_cpus; cpu++)
		if (read_heads(rings, cpu) && layout->fence)
			layout->fence(layout->ctx, cpu);
	STORE(layout->pool->wake_at, taken + (rings_are_idle(rings) ? 0 : rings->wake_after));
	return rings->has_drops ? first_drop_ns(rings) : 0;
}

bool rings_are_idle(const struct rings *rings)
{
	return !rings->nr_unread && !rings->has_drops;
}

void rings_add_drops(struct rings *rings, uint16_t cpu, struct loss *loss)
{
	for (int i = cpu * WIRE_RINGS_PER_CPU; i < (cpu + 1) * WIRE_RINGS_PER_CPU; i++) {
		struct ring *ring = &rings->ring[i];
		struct wire_ring *shared = &rings->layout.rings[i];

		if (ring->drops == ring->drops_seen)
			continue;
		for (int type = 0; type < WIRE_NR_EVENTS; type++) {
			uint64_t drops = LOAD(shared->drops_by_type[type]);

			loss->dropped[type] += drops - rings->drops_by_type[i][type];
			rings->drops_by_type[i][type] = drops;
		}
		/* While no chunk is free, anything may be lost, whatever has been counted so far.
		 */
		loss->types = BIT(NR_BLOCK_EVENTS) - 1;
		ring->drops_seen = ring->drops;
		__atomic_store_n(&shared->drops_seen, ring->drops, __ATOMIC_RELEASE);
	}
}

struct merge *rings_merge(struct rings *rings, uint64_t limit_ns)
{
	rings->merge.limit_ns = limit_ns;
	for (size_t i = 0; i < rings->nr_unread; i++)
		merge_add(&rings->merge, &rings->unread[i]->cursor);
	chunks_recycle(&rings->chunks);
	return &rings->merge;
}

bool rings_busy(const struct rings *rings)
{
	for (size_t i = 0; i < rings->count; i++) {
		struct wire_ring *ring = &rings->layout.rings[i];
		uint32_t claims = __atomic_load_n(&ring->claims, __ATOMIC_ACQUIRE);

		if ((uint16_t)claims != LOAD(ring->releases))
			return true;
	}
	return false;
}
