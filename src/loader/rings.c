/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/rings.h"

#include <string.h>

#include "loader/decode.h"
#include "os/sysfs.h"

#define DEFAULT_BYTES_PER_CPU (9ULL << 20)
#define DEFAULT_BYTES_IN_ALL (144ULL << 20)
#define MIN_FIRST_RING_SLOTS 1024

/*
 * A program uses a CPU's later rings only when it has interrupted another that is writing to the
 * earlier ones. That is rare, so they are smaller, by these powers of two.
 */
static const uint8_t ring_shrink[WIRE_RINGS_PER_CPU] = { 0, 2, 4, 4 };

struct ring {
	struct wire_ring *shared;
	struct ring_cursor cursor;
	uint64_t drops, drops_by_type[WIRE_NR_EVENTS];
};

struct rings {
	size_t count;
	struct ring *ring;
	struct merge merge;
};

static uint64_t slots_per_cpu(uint64_t first_ring_slots)
{
	uint64_t slots = 0;

	for (int level = 0; level < WIRE_RINGS_PER_CPU; level++)
		slots += first_ring_slots >> ring_shrink[level];
	return slots;
}

void rings_plan(struct ring_layout *layout, uint32_t nr_cpus, const bool *online,
		uint64_t bytes_per_cpu)
{
	uint64_t nr_online = 0, first = MIN_FIRST_RING_SLOTS;

	for (uint32_t cpu = 0; cpu < nr_cpus; cpu++)
		nr_online += online[cpu];
	nr_online = MAX(nr_online, 1);
	if (!bytes_per_cpu)
		bytes_per_cpu = MIN(DEFAULT_BYTES_PER_CPU, DEFAULT_BYTES_IN_ALL / nr_online);
	while (slots_per_cpu(2 * first) * sizeof(union wire_slot) <= bytes_per_cpu &&
	       slots_per_cpu(2 * first) * nr_online <= INT32_MAX)
		first *= 2;

	*layout = (struct ring_layout){ .nr_cpus = nr_cpus };
	layout->first_ring_slots = xcalloc(nr_cpus, sizeof(*layout->first_ring_slots));
	for (uint32_t cpu = 0; cpu < nr_cpus; cpu++) {
		layout->first_ring_slots[cpu] = online[cpu] ? first : MIN_FIRST_RING_SLOTS;
		layout->nr_slots += slots_per_cpu(layout->first_ring_slots[cpu]);
	}
}

struct rings *rings_new(const struct ring_layout *layout)
{
	struct rings *rings = xcalloc(1, sizeof(*rings));
	uint32_t base = 0;

	rings->count = layout->nr_cpus * WIRE_RINGS_PER_CPU;
	rings->ring = xcalloc(rings->count, sizeof(*rings->ring));
	rings->merge.heap = xcalloc(rings->count, sizeof(*rings->merge.heap));
	for (size_t i = 0; i < rings->count; i++) {
		struct ring *ring = &rings->ring[i];
		size_t level = i % WIRE_RINGS_PER_CPU;

		ring->cursor.cpu = i / WIRE_RINGS_PER_CPU;
		ring->cursor.mask =
			(layout->first_ring_slots[ring->cursor.cpu] >> ring_shrink[level]) - 1;
		ring->cursor.slots = layout->slots + base;
		ring->shared = &layout->rings[i];
		ring->cursor.tail = &ring->shared->tail;
		ring->shared->base = base;
		ring->shared->mask = ring->cursor.mask;
		base += ring->cursor.mask + 1;
	}
	return rings;
}

void rings_free(struct rings *rings)
{
	if (!rings)
		return;
	free(rings->ring);
	free(rings->merge.heap);
	free(rings);
}

uint64_t rings_snapshot(struct rings *rings)
{
	uint64_t first_drop_ns = UINT64_MAX;

	for (size_t i = 0; i < rings->count; i++) {
		struct ring *ring = &rings->ring[i];

		ring->cursor.end = __atomic_load_n(&ring->shared->head, __ATOMIC_ACQUIRE);
		ring->drops = __atomic_load_n(&ring->shared->drops, __ATOMIC_ACQUIRE);
		if (ring->drops != ring->shared->drops_seen)
			first_drop_ns = MIN(first_drop_ns, ring->shared->first_drop_ns);
	}
	return first_drop_ns == UINT64_MAX ? 0 : MAX(first_drop_ns, 1);
}

void rings_add_drops(struct rings *rings, uint16_t cpu, struct loss *loss)
{
	for (int level = 0; level < WIRE_RINGS_PER_CPU; level++) {
		struct ring *ring = &rings->ring[cpu * WIRE_RINGS_PER_CPU + level];

		if (ring->drops == ring->shared->drops_seen)
			continue;
		for (int type = 0; type < WIRE_NR_EVENTS; type++) {
			uint64_t drops = __atomic_load_n(&ring->shared->drops_by_type[type],
							 __ATOMIC_RELAXED);

			loss->dropped[type] += drops - ring->drops_by_type[type];
			ring->drops_by_type[type] = drops;
		}
		/* While a ring is full, anything may be lost, whatever has been counted so far. */
		loss->types = BIT(NR_BLOCK_EVENTS) - 1;
		__atomic_store_n(&ring->shared->drops_seen, ring->drops, __ATOMIC_RELEASE);
	}
}

struct merge *rings_merge(struct rings *rings, uint64_t limit_ns)
{
	rings->merge.limit_ns = limit_ns;
	for (size_t i = 0; i < rings->count; i++)
		merge_add(&rings->merge, &rings->ring[i].cursor);
	return &rings->merge;
}

bool rings_busy(const struct rings *rings)
{
	for (size_t i = 0; i < rings->count; i++)
		if (wire_ring_users(rings->ring[i].shared))
			return true;
	return false;
}

static struct kernel_needs find_needs(const struct topology *topo,
				      const struct loader_options *options)
{
	struct kernel_needs needs = { .scsi = options->all_drivers,
				      .nvme = options->all_drivers,
				      .cookies = options->cookies };

	for (size_t i = 0; i < topo->count; i++) {
		const struct device_info *info = &topo->devices[i].info;

		needs.scsi |= info->driver == DRIVER_SCSI;
		needs.nvme |= info->driver == DRIVER_NVME;
	}
	return needs;
}

static int open_rings(struct loader *loader, const struct loader_options *options,
		      struct error *err)
{
	struct kernel_needs needs = find_needs(loader->topo, options);
	struct wire_config *config = &loader->kernel.config;
	AUTO_FREE bool *online = xcalloc(loader->nr_cpus, sizeof(*online));
	struct ring_layout layout;
	int ret = loader_probe_kernel(loader, &needs, err);

	if (ret)
		return ret;
	config->every_owner = options->every_owner;
	for (uint32_t cpu = 0; cpu < loader->nr_cpus; cpu++) {
		AUTO_FREE char *dir = xasprintf("/sys/devices/system/cpu/cpu%u", cpu);

		/* A CPU that cannot be taken offline has no such file. */
		online[cpu] = sysfs_has(dir, ".") && sysfs_number(dir, "online") != 0;
	}
	rings_plan(&layout, loader->nr_cpus, online, options->buffer_bytes);

	uint32_t features = FEATURE_THROTTLE | (options->plugs ? FEATURE_PLUGS : 0) |
			    (needs.scsi ? FEATURE_SCSI : 0) | (needs.nvme ? FEATURE_NVME : 0) |
			    (config->scsi_result_offset >= 0 ? FEATURE_SCSI_STATUS : 0) |
			    (config->nvme_status_offset >= 0 ? FEATURE_NVME_STATUS : 0);
	struct shared_array arrays[] = {
		{ "rings", loader->nr_cpus * WIRE_RINGS_PER_CPU, .writable = true },
		{ "slots", layout.nr_slots, .writable = false },
	};

	ret = programs_open(&loader->kernel, loader->topo, features, arrays, ARRAY_SIZE(arrays),
			    &loader->programs, err);
	if (!ret) {
		layout.rings = arrays[0].address;
		layout.slots = arrays[1].address;
		loader->state = rings_new(&layout);
	}
	free(layout.first_ring_slots);
	return ret;
}

static void close_rings(struct loader *loader)
{
	rings_free(loader->state);
}

static void deliver_until(struct loader *loader, uint64_t limit_ns)
{
	loader->read_ns = MAX(loader->read_ns, limit_ns);
	decode_records(loader, rings_merge(loader->state, loader->read_ns));
}

static void begin_rings(struct loader *loader)
{
	deliver_until(loader, loader->read_ns);
}

/* A loss is sent before the events that it may affect. */
static void read_rings(struct loader *loader)
{
	uint64_t limit_ns = clock_now_ns() - CLOCK_SKEW_NS - VISIBILITY_NS;
	uint64_t first_drop_ns = rings_snapshot(loader->state);

	if (VISIBILITY_NS)
		clock_sleep_ns(VISIBILITY_NS);
	loader_send_misses(loader);
	if (first_drop_ns) {
		deliver_until(loader, MIN(first_drop_ns, limit_ns));
		for (uint32_t cpu = 0; cpu < loader->nr_cpus; cpu++) {
			struct loss drops = { .cpu = cpu };

			rings_add_drops(loader->state, cpu, &drops);
			loader_send_loss(loader, &drops);
		}
	}
	deliver_until(loader, limit_ns);
}

static bool are_rings_busy(const struct loader *loader)
{
	return rings_busy(loader->state);
}

const struct backend rings_backend = {
	.open = open_rings,
	.close = close_rings,
	.begin = begin_rings,
	.read = read_rings,
	.read_all = read_rings,
	.is_busy = are_rings_busy,
};
