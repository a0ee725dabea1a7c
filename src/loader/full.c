/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The back end of a full trace. It connects the rings to the kernel, and sends their records. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "loader/decode.h"
#include "loader/rings.h"

/* With no records to read, the programs' counts of skipped runs are read this often. */
#define IDLE_MISSES_EVERY_NS NS_PER_S

struct full {
	struct programs *programs;
	struct rings *rings;
	int free_chunks_fd;
	struct ring_buffer *doorbell;
	uint64_t misses_read_ns;
};

static struct kernel_needs find_needs(const struct topology *topo,
				      const struct loader_options *options)
{
	struct kernel_needs needs = { .scsi = options->all_drivers,
				      .nvme = options->all_drivers,
				      .cookies = options->cookies,
				      .files = !options->block_only,
				      .paths = !options->no_paths };

	for (size_t i = 0; i < topo->count; i++) {
		const struct device_info *info = &topo->devices[i].info;

		needs.scsi |= info->driver == DRIVER_SCSI;
		needs.nvme |= info->driver == DRIVER_NVME;
	}
	return needs;
}

/* It cannot fail: the map has room for every chunk, and no program holds its lock for long. */
static void free_chunk(void *ctx, uint32_t link)
{
	const struct full *full = ctx;

	bpf_map_update_elem(full->free_chunks_fd, NULL, &link, 0);
}

static void fence(void *ctx, uint32_t cpu)
{
	const struct full *full = ctx;

	programs_run_on(full->programs, "fence", cpu);
}

static int ignore_record(void *ctx, void *data, size_t size)
{
	return 0;
}

static int connect_rings(struct loader *loader, struct ring_layout *layout, struct error *err)
{
	struct full *full = layout->ctx = loader->state;

	full->programs = loader->programs;
	full->free_chunks_fd = programs_map_fd(loader->programs, "free_chunks");
	loader->wake_fd = programs_map_fd(loader->programs, "doorbell");
	full->doorbell = ring_buffer__new(loader->wake_fd, ignore_record, NULL, NULL);
	if (!full->doorbell)
		return fail(err, errno, "cannot map a BPF ring buffer: %m");
	layout->free_chunk = free_chunk;
	layout->fence = STORES_KEEP_ORDER ? NULL : fence;
	full->rings = rings_new(layout);
	return 0;
}

static int open_rings(struct loader *loader, const struct loader_options *options,
		      struct error *err)
{
	struct kernel_needs needs = find_needs(loader->topo, options);
	struct wire_config *config = &loader->kernel.config;
	struct ring_layout layout = {
		.nr_cpus = loader->nr_cpus,
		.nr_chunks = rings_plan(loader->nr_cpus, sysconf(_SC_NPROCESSORS_ONLN),
					options->buffer_bytes),
	};

	loader->state = xcalloc(1, sizeof(struct full));

	int ret = loader_probe_kernel(loader, &needs, err);

	if (ret)
		return ret;
	config->every_owner = options->every_owner;

	uint32_t features = FEATURE_THROTTLE | loader->kernel.file_features |
			    (loader->kernel.has_waits ? FEATURE_WAITS : 0) |
			    (options->plugs ? FEATURE_PLUGS : 0) | (needs.scsi ? FEATURE_SCSI : 0) |
			    (needs.nvme ? FEATURE_NVME : 0) |
			    (config->scsi_result_offset >= 0 ? FEATURE_SCSI_STATUS : 0) |
			    (config->nvme_status_offset >= 0 ? FEATURE_NVME_STATUS : 0);
	struct shared_array arrays[] = {
		{ "rings", loader->nr_cpus * WIRE_RINGS_PER_CPU, .writable = true },
		{ "slots", layout.nr_chunks * WIRE_CHUNK_SLOTS, .writable = false },
		{ "pool", 1, .writable = true },
		{ "free_chunks", layout.nr_chunks, .writable = false },
	};

	ret = programs_open(&loader->kernel, loader->topo, features, arrays, ARRAY_SIZE(arrays),
			    &loader->programs, err);
	if (ret)
		return ret;
	layout.rings = arrays[0].address;
	layout.slots = arrays[1].address;
	layout.pool = arrays[2].address;
	return connect_rings(loader, &layout, err);
}

static void close_rings(struct loader *loader)
{
	struct full *full = loader->state;

	ring_buffer__free(full->doorbell);
	rings_free(full->rings);
	free(full);
}

static void deliver_until(struct loader *loader, uint64_t limit_ns)
{
	const struct full *full = loader->state;

	loader->read_ns = MAX(loader->read_ns, limit_ns);
	decode_records(loader, rings_merge(full->rings, loader->read_ns));
}

static void begin_rings(struct loader *loader)
{
	deliver_until(loader, loader->read_ns);
}

/* A loss is sent before the events that it may affect. */
static void read_rings(struct loader *loader)
{
	struct full *full = loader->state;

	ring_buffer__consume(full->doorbell);

	uint64_t limit_ns = clock_now_ns() - CLOCK_SKEW_NS;
	uint64_t first_drop_ns = rings_snapshot(full->rings);

	loader->is_idle = rings_are_idle(full->rings);
	/* That is a system call for each program, and most of the cost of finding nothing. */
	if (!loader->is_idle || limit_ns >= full->misses_read_ns + IDLE_MISSES_EVERY_NS) {
		full->misses_read_ns = limit_ns;
		loader_send_misses(loader);
	}
	if (first_drop_ns) {
		deliver_until(loader, MIN(first_drop_ns, limit_ns));
		for (uint32_t cpu = 0; cpu < loader->nr_cpus; cpu++) {
			struct loss drops = { .cpu = cpu };

			rings_add_drops(full->rings, cpu, &drops);
			loader_send_loss(loader, &drops);
		}
	}
	deliver_until(loader, limit_ns);
}

static void read_all(struct loader *loader)
{
	struct full *full = loader->state;

	full->misses_read_ns = 0;
	read_rings(loader);
}

static bool are_rings_busy(const struct loader *loader)
{
	const struct full *full = loader->state;

	return rings_busy(full->rings);
}

const struct backend rings_backend = {
	.open = open_rings,
	.close = close_rings,
	.begin = begin_rings,
	.read = read_rings,
	.read_all = read_all,
	.is_busy = are_rings_busy,
	.read_every_ns = 10 * NS_PER_MS,
};
