/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The back end of a light trace. It turns the kernel's sums and open requests into facts. */
#include <errno.h>

#include "light_wire.h"
#include "loader/decode.h"
#include "model/counts.h"

#define DEFAULT_BYTES_PER_CPU (1ULL << 20)
#define DEFAULT_BYTES_IN_ALL (128ULL << 20)
#define MIN_ROWS 128
#define MIN_SETS 2048
#define SETS_PER_CPU 256
#define MAX_SETS (MAX_LEVEL / LIGHT_WAYS)
#define IDLE_SCAN_NS (100 * NS_PER_MS)

/* How many times to check whether a CPU has finished adding to a sum, or to ask it. */
#define MAX_SPINS 1000
#define MAX_CALLS 8

SAME(LIGHT_UNTIMED, TOTALS_UNTIMED);
SAME(LIGHT_REQUEUES, TOTALS_REQUEUED);
SAME(LIGHT_ROW_BUCKETS, TOTALS_BUCKETS);
SAME(LIGHT_SLOW_ROWS *LIGHT_SLOW_PER_ROW, NR_SLOWEST);
SAME(WIRE_MAX_DEVICES, MAX_DEVICES);

/*
 * The integral of a queue's depth over time equals the sum of the times that requests spent in it:
 * those that have ended, plus the open ones so far. Computing it this way needs no counter that is
 * shared between CPUs.
 */
struct integral {
	uint64_t ended_ns, open_ns, sent_ns;
	uint32_t level;
};

struct light_device {
	struct integral queued, in_flight;
	uint32_t given_up;
	uint64_t levels_sent_ns; /* of its last EV_LEVELS, or 0 */
	bool was_busy;
	uint64_t slowest_ns[NR_SLOWEST]; /* the times of those sent so far, fastest first */
};

/* The reader's own state for one CPU. */
struct cpu_state {
	uint64_t no_entry_seen, no_row_seen;
};

struct light {
	struct loader *loader;
	uint32_t nr_sets, rows_per_bank; /* powers of two */

	/* Shared with the programs. */
	const struct light_set *sets;
	const struct light_entry *entries;
	struct light_cpu *cpus;
	struct light_row *rows;
	struct light_globals *globals;

	uint64_t scanned_ns;
	bool is_busy; /* something was open or ended since the last scan */
	struct cpu_state *cpu_states;
	struct light_device devices[MAX_DEVICES];
};

static void choose_sizes(struct light *light, uint32_t nr_cpus, uint64_t bytes_per_cpu)
{
	uint32_t rows = MIN_ROWS, sets = MIN_SETS;

	if (!bytes_per_cpu)
		bytes_per_cpu = MIN(DEFAULT_BYTES_PER_CPU, DEFAULT_BYTES_IN_ALL / nr_cpus);
	while (rows < LIGHT_MAX_ROWS && 2 * sizeof(struct light_row) * 2 * rows <= bytes_per_cpu)
		rows *= 2;
	while (sets < MAX_SETS && (sets < nr_cpus * SETS_PER_CPU || sets < 2 * rows))
		sets *= 2;
	light->nr_sets = sets;
	light->rows_per_bank = rows;
}

static int configure(const struct light *light, struct error *err)
{
	struct loader *loader = light->loader;
	struct wire_light *config = &loader->kernel.config.light;

	config->set_mask = light->nr_sets - 1;
	config->stores_keep_order = STORES_KEEP_ORDER;
	config->row_mask = light->rows_per_bank - 1;
	config->named_flags = OPF_NAMED >> WIRE_FLAGS_SHIFT | loader->kernel.polled_flag;
	for (size_t i = 0; i < loader->topo->count && loader->partition_by_sector; i++) {
		const struct device_info *info = &loader->topo->devices[i].info;

		if (info->disk == i)
			continue;
		if (config->nr_partitions == WIRE_LIGHT_PARTITIONS)
			return fail(
				err, E2BIG,
				"on this kernel --light follows %d partitions at most; name their disks",
				WIRE_LIGHT_PARTITIONS);
		config->partitions[config->nr_partitions++] =
			(struct wire_partition){ info->start_sector, info->nr_sectors, info->disk,
						 i };
	}
	return 0;
}

static int light_open(struct loader *loader, const struct loader_options *options,
		      struct error *err)
{
	struct light *light = loader->state = xcalloc(1, sizeof(*light));

	light->loader = loader;
	light->cpu_states = xcalloc(loader->nr_cpus, sizeof(*light->cpu_states));
	choose_sizes(light, loader->nr_cpus, options->buffer_bytes);

	struct shared_array arrays[] = {
		{ "light_sets", light->nr_sets, .writable = false },
		{ "light_entries", light->nr_sets * LIGHT_WAYS, .writable = false },
		{ "light_cpus", loader->nr_cpus, .writable = true },
		{ "light_rows", loader->nr_cpus * 2 * light->rows_per_bank, .writable = true },
	};
	int ret = loader_probe_kernel(loader, &(struct kernel_needs){ 0 }, err) ?:
			  configure(light, err);

	if (!ret)
		ret = programs_open(&loader->kernel, loader->topo, FEATURE_LIGHT, arrays,
				    ARRAY_SIZE(arrays), &loader->programs, err);
	if (ret)
		return ret;
	light->sets = arrays[0].address;
	light->entries = arrays[1].address;
	light->cpus = arrays[2].address;
	light->rows = arrays[3].address;
	light->globals = programs_light_globals(loader->programs);
	return 0;
}

static void light_close(struct loader *loader)
{
	struct light *light = loader->state;

	free(light->cpu_states);
	free(light);
}

static uint64_t delta(const __u64 *counter, uint64_t *seen)
{
	uint64_t before = *seen;

	*seen = __atomic_load_n(counter, __ATOMIC_RELAXED);
	return *seen - before;
}

/* Sends the skipped programs, and the requests for which the programs found no room. */
static void send_losses(struct light *light)
{
	loader_send_misses(light->loader);
	for (uint32_t cpu = 0; cpu < light->loader->nr_cpus; cpu++) {
		struct cpu_state *state = &light->cpu_states[cpu];
		struct loss loss = { .cpu = cpu };

		loss.dropped[EV_ISSUE] = delta(&light->cpus[cpu].no_entry, &state->no_entry_seen);
		loss.dropped[EV_COMPLETE] = delta(&light->cpus[cpu].no_row, &state->no_row_seen);
		if (loss.dropped[EV_ISSUE] || loss.dropped[EV_COMPLETE])
			loss.types = BIT(EV_ISSUE) | BIT(EV_COMPLETE);
		loader_send_loss(light->loader, &loss);
	}
}

/* A partition's requests count for its disk as well. Returns that disk, or NO_DEVICE for a disk. */
static uint16_t enclosing(const struct light *light, uint16_t dev)
{
	uint16_t disk = light->loader->topo->devices[dev].info.disk;

	return disk == dev ? NO_DEVICE : disk;
}

static void send_row(struct light *light, const struct light_row *row)
{
	const struct kernel *kernel = &light->loader->kernel;
	uint16_t dev = row->key >> LIGHT_DEV_SHIFT;
	uint8_t op = row->key >> LIGHT_OP_SHIFT, kind = row->key >> LIGHT_KIND_SHIFT;
	struct totals totals = {
		.kind = kind & ~LIGHT_CLONE,
		.op = kernel->op[op],
		.flags = decode_flags(kernel, op, row->key >> LIGHT_FLAGS_SHIFT),
		.is_clone = kind & LIGHT_CLONE,
		.row = (uint8_t)(row->key >> LIGHT_NUMBER_SHIFT),
		.count = row->count,
		.bytes = row->bytes,
		.sum_ns = row->sum_ns,
	};

	if (totals_are_latencies(&totals)) {
		totals.min_ns = row->min_ns;
		totals.max_ns = row->max_ns;
		totals.squares_low = row->squares_low;
		totals.squares_high = row->squares_high;
		memcpy(totals.buckets, row->buckets, sizeof(totals.buckets));
	}
	if (totals.kind == TOTALS_D2C) {
		for (uint16_t at = dev; at != NO_DEVICE; at = enclosing(light, at))
			light->devices[at].in_flight.ended_ns += row->sum_ns;
	} else if (totals.kind == TOTALS_I2C) {
		for (uint16_t at = dev; at != NO_DEVICE; at = enclosing(light, at))
			light->devices[at].queued.ended_ns += row->bytes;
		totals.bytes = 0;
	} else if (totals.kind == TOTALS_EMPTY) {
		totals.flags |= IO_PREFLUSH; /* the kernel has stripped it by C */
	} else if (totals.kind == TOTALS_FAILED) {
		totals.row = decode_completion_error(kernel, totals.row);
	}
	light->is_busy = true;
	loader_send_fact(light->loader,
			 (struct event){ .type = EV_TOTALS, .dev = dev, .totals = &totals });
}

/* Returns whether a request of this time is among the device's slowest, and notes it if so. */
static bool rank_slow(struct light *light, uint16_t dev, uint64_t ns)
{
	uint64_t *slowest_ns = light->devices[dev].slowest_ns;
	size_t at = 0;

	if (ns <= slowest_ns[0])
		return false;
	for (; at + 1 < NR_SLOWEST && slowest_ns[at + 1] < ns; at++)
		slowest_ns[at] = slowest_ns[at + 1];
	slowest_ns[at] = ns;
	__atomic_store_n(&light->globals->slow_ns[dev], slowest_ns[0], __ATOMIC_RELAXED);
	return true;
}

static void send_slow(struct light *light, uint16_t dev, const struct light_slow *slow)
{
	struct loader *loader = light->loader;
	uint64_t start_ns = slow->end_ns - slow->ns;
	struct slow_request request = {
		.end_ns = slow->end_ns,
		.i2c_ns = start_ns != slow->issue_ns ? slow->ns : 0,
		.d2c_ns = slow->issue_ns ? slow->end_ns - slow->issue_ns : 0,
		.sector = slow->sector,
		.cgroup = slow->cgroup,
		.bytes = slow->bytes,
		.error = decode_completion_error(&loader->kernel, slow->status),
		.op = loader->kernel.op[slow->op],
		.flags = decode_flags(&loader->kernel, slow->op, slow->flags),
	};

	resolver_note_owner(loader->resolver, &(struct owner){ .cgroup = slow->cgroup },
			    loader->read_ns);
	loader_send_fact(loader,
			 (struct event){ .type = EV_SLOW_REQUEST, .dev = dev, .slow = &request });
}

static void send_slowest(struct light *light, const struct light_row *row)
{
	uint16_t dev = row->key >> LIGHT_DEV_SHIFT;

	for (size_t i = 0; i < LIGHT_SLOW_PER_ROW; i++)
		if (rank_slow(light, dev, row->slow[i].ns))
			send_slow(light, dev, &row->slow[i]);
}

/*
 * A program that begins after the banks were swapped takes the other bank. bpf/light.bpf.h has the
 * argument for the order of these accesses.
 */
static bool has_left_bank(const struct light *light, uint32_t cpu)
{
	for (int tries = STORES_KEEP_ORDER ? MAX_SPINS : MAX_CALLS; tries; tries--)
		if (!(STORES_KEEP_ORDER ?
			      __atomic_load_n(&light->cpus[cpu].users, __ATOMIC_ACQUIRE) :
			      programs_run_on(light->loader->programs, "light_users", cpu)))
			return true;
	return false;
}

static bool has_rows(const struct light *light, uint32_t cpu, uint32_t bank)
{
	for (size_t word = 0; word < light->rows_per_bank / 64; word++)
		if (__atomic_load_n(&light->cpus[cpu].used[bank][word], __ATOMIC_RELAXED))
			return true;
	return false;
}

static void empty_bank(struct light *light, uint32_t cpu, uint32_t bank)
{
	struct light_row *rows = &light->rows[(size_t)(cpu * 2 + bank) * light->rows_per_bank];
	__u64 *used = light->cpus[cpu].used[bank];

	for (size_t word = 0; word < light->rows_per_bank / 64; word++) {
		for (; used[word]; used[word] &= used[word] - 1) {
			struct light_row *row = &rows[word * 64 + __builtin_ctzll(used[word])];

			if ((uint8_t)(row->key >> LIGHT_KIND_SHIFT) == LIGHT_SLOWEST)
				send_slowest(light, row);
			else
				send_row(light, row);
			memset(row, 0, sizeof(*row));
		}
	}
}

/* If a program is still writing to a CPU's bank, its sums stay until that bank's next turn. */
static void empty_banks(struct light *light, uint32_t bank)
{
	for (uint32_t cpu = 0; cpu < light->loader->nr_cpus; cpu++)
		if (has_rows(light, cpu, bank) && has_left_bank(light, cpu))
			empty_bank(light, cpu, bank);
}

typedef void (*entry_fn)(struct light *light, const struct light_entry *entry);

/* The programs keep running during the scan, so a request that ends meanwhile may be left out. */
static inline void for_each_open(struct light *light, entry_fn fn)
{
	for (size_t set = 0; set < light->nr_sets; set++) {
		const __u64 *key = light->sets[set].key;

		if (likely(!(key[0] | key[1] | key[2] | key[3] | key[4] | key[5] | key[6] |
			     key[7])))
			continue;
		for (size_t way = 0; way < LIGHT_WAYS; way++) {
			if (!key[way])
				continue;

			struct light_entry entry = light->entries[set * LIGHT_WAYS + way];

			if (entry.state != LIGHT_FREE && entry.dev < light->loader->topo->count &&
			    !light->loader->topo->devices[entry.dev].removed)
				fn(light, &entry);
		}
	}
}

static void add_open(struct light *light, const struct light_entry *entry)
{
	uint64_t now_ns = light->loader->read_ns;
	bool issued = entry->issue_ns && entry->issue_ns <= now_ns;
	bool inserted = entry->insert_ns && entry->insert_ns <= now_ns;

	light->is_busy = true;
	for (uint16_t at = entry->dev; at != NO_DEVICE; at = enclosing(light, at)) {
		struct light_device *device = &light->devices[at];

		if (issued) {
			device->in_flight.open_ns +=
				MAX(MIN(entry->answer_ns ?: now_ns, now_ns), entry->issue_ns) -
				entry->issue_ns;
			device->in_flight.level += entry->state == LIGHT_ISSUED;
		}
		if (inserted) {
			device->queued.open_ns +=
				MAX(issued ? entry->issue_ns : now_ns, entry->insert_ns) -
				entry->insert_ns;
			device->queued.level += !issued;
		}
	}
}

/*
 * Returns how much the integral has grown. A request that ends between the swap of the banks and
 * the scan is in neither, so the integral can seem to shrink; the next call catches up. After a
 * loss it may never catch up, because a request's end is missing, so the lower value is accepted.
 */
static uint64_t integral_delta(struct integral *integral, bool after_loss)
{
	int64_t delta_ns = integral->ended_ns + integral->open_ns - integral->sent_ns;

	if (delta_ns > 0 || after_loss)
		integral->sent_ns += delta_ns;
	return MAX(delta_ns, 0);
}

static void send_levels(struct light *light, uint16_t dev)
{
	struct light_device *device = &light->devices[dev];
	uint32_t given_up = __atomic_load_n(&light->globals->given_up[dev], __ATOMIC_RELAXED) -
			    device->given_up;
	bool after_loss = given_up || light->loader->loss_until_ns > light->scanned_ns;
	struct totals lost = { .kind = TOTALS_GIVEN_UP, .op = OP_UNKNOWN, .count = given_up };
	struct levels levels = {
		.queued = device->queued.level,
		.in_flight = device->in_flight.level,
		.queued_ns = integral_delta(&device->queued, after_loss),
		.in_flight_ns = integral_delta(&device->in_flight, after_loss),
		.period_ns = light->loader->read_ns - light->scanned_ns,
	};
	bool is_busy = levels.queued || levels.in_flight;
	/* Once a device has been used, its depth is sent periodically even when it is idle. */
	bool is_due = device->levels_sent_ns &&
		      light->loader->read_ns - device->levels_sent_ns >= IDLE_SCAN_NS;

	device->given_up += given_up;
	if (given_up)
		loader_send_fact(light->loader,
				 (struct event){ .type = EV_TOTALS, .dev = dev, .totals = &lost });
	if (is_busy || device->was_busy || is_due || levels.queued_ns || levels.in_flight_ns) {
		device->levels_sent_ns = light->loader->read_ns;
		loader_send_fact(
			light->loader,
			(struct event){ .type = EV_LEVELS, .dev = dev, .levels = &levels });
	}
	device->was_busy = is_busy;
	device->queued.level = device->in_flight.level = 0;
	device->queued.open_ns = device->in_flight.open_ns = 0;
}

static void collect(struct light *light, bool must_scan)
{
	uint64_t now_ns = light->loader->read_ns;
	uint32_t bank = light->globals->bank;
	bool scans = must_scan || light->is_busy || now_ns - light->scanned_ns >= IDLE_SCAN_NS;

	light->is_busy = false;
	__atomic_store_n(&light->globals->bank, !bank, __ATOMIC_SEQ_CST);
	if (scans)
		for_each_open(light, add_open);
	empty_banks(light, bank);
	if (!scans)
		return;
	for (size_t dev = 0; dev < light->loader->topo->count; dev++)
		send_levels(light, dev);
	light->scanned_ns = now_ns;
}

static void light_begin(struct loader *loader)
{
	struct light *light = loader->state;

	light->scanned_ns = loader->read_ns;
}

static void light_read(struct loader *loader)
{
	struct light *light = loader->state;

	send_losses(light);
	loader->read_ns = clock_now_ns();
	collect(light, false);
	loader->is_idle = !light->is_busy;
}

static bool light_is_busy(const struct loader *loader)
{
	const struct light *light = loader->state;

	for (uint32_t cpu = 0; cpu < loader->nr_cpus; cpu++)
		if (!has_left_bank(light, cpu))
			return true;
	return false;
}

static void send_open(struct light *light, const struct light_entry *entry)
{
	static const uint8_t last_event[] = {
		[LIGHT_INSERTED] = EV_INSERT,	[LIGHT_ISSUED] = EV_ISSUE,
		[LIGHT_REQUEUED] = EV_REQUEUE,	[LIGHT_ANSWERED] = EV_COMPLETE,
		[LIGHT_MET_LATE] = EV_COMPLETE,
	};
	const struct kernel *kernel = &light->loader->kernel;
	uint64_t last_ns =
		MAX(MAX(entry->insert_ns, entry->issue_ns), MAX(entry->answer_ns, entry->other_ns));
	struct open_request open = {
		.stage_ns = MIN(last_ns, light->loader->read_ns),
		.sector = entry->sector,
		.bytes = entry->bytes,
		.op = kernel->op[entry->op],
		.flags = decode_flags(kernel, entry->op, entry->flags),
		.last_event = last_event[entry->state],
	};

	open.since_ns = MIN(entry->insert_ns ?: entry->issue_ns ?: last_ns, open.stage_ns);
	open.uncertain = open.since_ns <= light->loader->loss_until_ns;
	if (last_ns)
		loader_send_fact(
			light->loader,
			(struct event){ .type = EV_OPEN, .dev = entry->dev, .open = &open });
}

/* Empties both banks, and also sends the requests that are open. */
static void light_read_all(struct loader *loader)
{
	struct light *light = loader->state;

	send_losses(light);
	loader->read_ns = clock_now_ns();
	empty_banks(light, !light->globals->bank);
	collect(light, true);
	for_each_open(light, send_open);
}

const struct backend light_backend = {
	.open = light_open,
	.close = light_close,
	.begin = light_begin,
	.read = light_read,
	.read_all = light_read_all,
	.is_busy = light_is_busy,
	.read_every_ns = 50 * NS_PER_MS,
	/* A request is first seen at I or D. Until then it may sit in a task's plug. */
	.request_visible_ns = 2 * NS_PER_MS,
};
