/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/rings.h"

#include <string.h>

#include "loader/decode.h"
#include "os/sysfs.h"
#include "util/heap.h"

#define DEFAULT_BYTES_PER_CPU (9ULL << 20)
#define DEFAULT_BYTES_IN_ALL (144ULL << 20)
#define MIN_FIRST_RING_SLOTS 1024
#define FREE_EVERY_SLOTS 4096

/*
 * A program uses a CPU's later rings only when it has interrupted another that is writing to the
 * earlier ones. That is rare, so they are smaller, by these powers of two.
 */
static const uint8_t ring_shrink[WIRE_RINGS_PER_CPU] = { 0, 2, 4, 4 };

struct ring {
	struct wire_ring *shared;
	const union wire_slot *slots;
	uint64_t mask;
	uint64_t next, end, freed; /* slot numbers */
	uint64_t next_ns;
	uint64_t drops, drops_by_type[WIRE_NR_EVENTS];
	struct owner owner;
	uint16_t cpu;
};

struct rings {
	ring_record_fn fn;
	void *ctx;
	uint64_t delivered_ns; /* no later record gets an earlier time */
	size_t count;
	struct ring *ring;
	void **heap;
	uint64_t bios[WIRE_MAX_MORE_BIOS + 1];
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

struct rings *rings_new(const struct ring_layout *layout, ring_record_fn fn, void *ctx)
{
	struct rings *rings = xcalloc(1, sizeof(*rings));
	uint32_t base = 0;

	rings->fn = fn;
	rings->ctx = ctx;
	rings->count = layout->nr_cpus * WIRE_RINGS_PER_CPU;
	rings->ring = xcalloc(rings->count, sizeof(*rings->ring));
	rings->heap = xcalloc(rings->count, sizeof(*rings->heap));
	for (size_t i = 0; i < rings->count; i++) {
		struct ring *ring = &rings->ring[i];
		size_t level = i % WIRE_RINGS_PER_CPU;

		ring->cpu = i / WIRE_RINGS_PER_CPU;
		ring->mask = (layout->first_ring_slots[ring->cpu] >> ring_shrink[level]) - 1;
		ring->slots = layout->slots + base;
		ring->shared = &layout->rings[i];
		ring->shared->base = base;
		ring->shared->mask = ring->mask;
		base += ring->mask + 1;
	}
	return rings;
}

void rings_free(struct rings *rings)
{
	if (!rings)
		return;
	free(rings->ring);
	free(rings->heap);
	free(rings);
}

uint64_t rings_snapshot(struct rings *rings)
{
	uint64_t first_drop_ns = UINT64_MAX;

	for (size_t i = 0; i < rings->count; i++) {
		struct ring *ring = &rings->ring[i];

		ring->end = __atomic_load_n(&ring->shared->head, __ATOMIC_ACQUIRE);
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

static const union wire_slot *next_slot(const struct ring *ring)
{
	return &ring->slots[ring->next & ring->mask];
}

/* Whether the ring has a record to deliver; if so, next_ns is its time. */
static bool peek(struct ring *ring, uint64_t limit_ns)
{
	if (ring->next == ring->end)
		return false;
	ring->next_ns = next_slot(ring)->event.time_ns;
	return ring->next_ns < limit_ns;
}

/* A coarse clock can give two records one time. The earlier stage of an I/O then goes first. */
static bool goes_first(const void *left, const void *right)
{
	const struct ring *a = left, *b = right;

	if (a->next_ns != b->next_ns)
		return a->next_ns < b->next_ns;
	return (next_slot(a)->event.type + 1) % (WIRE_OWNER + 1) <
	       (next_slot(b)->event.type + 1) % (WIRE_OWNER + 1);
}

static bool lists_bios(const struct wire_event *wire)
{
	if (wire->type == WIRE_COMPLETE)
		return wire->marks & WIRE_NEVER_ISSUED;
	return BIT(wire->type) &
	       (BIT(WIRE_INSERT) | BIT(WIRE_ISSUE) | BIT(WIRE_REQUEUE) | BIT(WIRE_RQ_MERGE));
}

static void read_bios(struct rings *rings, struct ring *ring, struct ring_record *record)
{
	uint32_t more = MIN(record->wire->nr_more, WIRE_MAX_MORE_BIOS);

	rings->bios[0] = record->wire->bio;
	for (uint32_t i = 0; i < more; i += WIRE_BIOS_PER_SLOT, ring->next++)
		memcpy(&rings->bios[1 + i], next_slot(ring)->bios, sizeof(union wire_slot));
	record->bios = rings->bios;
	record->nr_bios = 1 + more;
}

static void read_owner(struct ring *ring, const struct wire_task *task)
{
	ring->owner.pid = task->pid_tgid >> 32;
	ring->owner.tid = task->pid_tgid;
	ring->owner.cgroup = task->cgroup;
	memcpy(ring->owner.comm, task->comm, sizeof(ring->owner.comm) - 1);
}

static void deliver_one(struct rings *rings, struct ring *ring)
{
	const union wire_slot *slot = next_slot(ring);

	ring->next++;
	__builtin_prefetch(&ring->slots[(ring->next + 16) & ring->mask]);
	if (slot->event.type == WIRE_OWNER) {
		read_owner(ring, &slot->owner.task);
		return;
	}

	/*
	 * A record may be older than one already delivered, if it was still being written at the
	 * last snapshot. It then gets the later time. That is safe: its tracepoint had not returned
	 * at that time, so no event that it caused can have been delivered.
	 */
	struct ring_record record = {
		.wire = &slot->event,
		.time_ns = MAX(slot->event.time_ns, rings->delivered_ns),
		.owner = &ring->owner,
		.cpu = ring->cpu,
	};

	if (slot->event.bio && lists_bios(&slot->event))
		read_bios(rings, ring, &record);
	rings->delivered_ns = record.time_ns;
	rings->fn(rings->ctx, &record);
}

/* The programs read the tail for every record. Changing it rarely saves them cache misses. */
static void free_slots(struct ring *ring)
{
	ring->freed = ring->next;
	__atomic_store_n(&ring->shared->tail, ring->next, __ATOMIC_RELEASE);
}

HOT void rings_deliver(struct rings *rings, uint64_t limit_ns)
{
	void **heap = rings->heap;
	size_t count = 0;

	for (size_t i = 0; i < rings->count; i++)
		if (peek(&rings->ring[i], limit_ns))
			heap[count++] = &rings->ring[i];
	heap_build(heap, count, goes_first);

	while (count) {
		struct ring *ring = heap[0];

		deliver_one(rings, ring);
		if (!peek(ring, limit_ns)) {
			free_slots(ring);
			heap[0] = heap[--count];
		} else if (ring->next - ring->freed >= FREE_EVERY_SLOTS) {
			free_slots(ring);
		}
		heap_sift_down(heap, count, 0, goes_first);
	}
	rings->delivered_ns = MAX(rings->delivered_ns, limit_ns);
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
		needs.bio_based |= info->bio_based;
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
		loader->state = rings_new(&layout, decode_record, loader);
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
	rings_deliver(loader->state, loader->read_ns);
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
