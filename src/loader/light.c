/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/light.h"

#include "util/clock.h"

#define DEFAULT_BYTES_PER_CPU (1ULL << 20)
#define DEFAULT_BYTES_IN_ALL (128ULL << 20)
#define MIN_ROWS 128
#define MIN_SETS 2048
#define SETS_PER_CPU 256
#define MAX_SETS (MAX_LEVEL / LIGHT_WAYS)
#define IDLE_SCAN_NS (100 * NS_PER_MS)
#define PATIENCE 1000 /* looks at a CPU that is in the middle of a sum */

#define SAME(a, b) _Static_assert((int)(a) == (int)(b), #a " is not " #b)
SAME(LIGHT_UNTIMED, TOTALS_UNTIMED);
SAME(LIGHT_REQUEUES, TOTALS_REQUEUED);
SAME(LIGHT_ROW_BUCKETS, TOTALS_BUCKETS);
SAME(WIRE_MAX_DEVICES, MAX_DEVICES);

/*
 * A depth's integral over time is the time spent there by the requests that have ended, plus that
 * of the open ones so far. So no counter has to be shared between CPUs.
 */
struct integral {
	uint64_t ended_ns, open_ns, sent_ns;
	uint32_t level;
};

struct light_device {
	struct integral queued, in_flight;
	uint32_t given_up;
	uint64_t told_ns; /* of its last EV_LEVELS, or 0 */
	bool was_busy;
};

struct light {
	const struct light_layout *layout;
	const struct decoder *decoder;
	uint64_t now_ns, scanned_ns, loss_until_ns;
	bool is_busy; /* something was open or ended since the last scan */
	struct {
		uint64_t no_entry, no_row;
	} * drops_seen;
	bool *has_left; /* by CPU, within empty_banks() */
	struct light_device devices[MAX_DEVICES];
};

void light_plan(struct light_layout *layout, uint32_t nr_cpus, uint64_t bytes_per_cpu)
{
	uint32_t rows = MIN_ROWS, sets = MIN_SETS;

	if (!bytes_per_cpu)
		bytes_per_cpu = MIN(DEFAULT_BYTES_PER_CPU, DEFAULT_BYTES_IN_ALL / nr_cpus);
	while (rows < LIGHT_MAX_ROWS && 2 * sizeof(struct light_row) * 2 * rows <= bytes_per_cpu)
		rows *= 2;
	while (sets < MAX_SETS && (sets < nr_cpus * SETS_PER_CPU || sets < 2 * rows))
		sets *= 2;
	*layout =
		(struct light_layout){ .nr_cpus = nr_cpus, .nr_sets = sets, .rows_per_bank = rows };
}

struct light *light_new(const struct light_layout *layout, const struct decoder *decoder)
{
	struct light *light = xcalloc(1, sizeof(*light));

	light->layout = layout;
	light->decoder = decoder;
	light->drops_seen = xcalloc(layout->nr_cpus, sizeof(*light->drops_seen));
	light->has_left = xcalloc(layout->nr_cpus, sizeof(*light->has_left));
	return light;
}

void light_free(struct light *light)
{
	if (!light)
		return;
	free(light->drops_seen);
	free(light->has_left);
	free(light);
}

static uint64_t delta(const __u64 *counter, uint64_t *seen)
{
	uint64_t before = *seen;

	*seen = __atomic_load_n(counter, __ATOMIC_RELAXED);
	return *seen - before;
}

void light_add_drops(struct light *light, uint16_t cpu, struct loss *loss)
{
	const struct light_cpu *shared = &light->layout->cpus[cpu];

	loss->dropped[EV_ISSUE] += delta(&shared->no_entry, &light->drops_seen[cpu].no_entry);
	loss->dropped[EV_COMPLETE] += delta(&shared->no_row, &light->drops_seen[cpu].no_row);
	if (loss->dropped[EV_ISSUE] || loss->dropped[EV_COMPLETE])
		loss->types |= BIT(EV_ISSUE) | BIT(EV_COMPLETE);
}

void light_note_loss(struct light *light, uint64_t until_ns)
{
	light->loss_until_ns = until_ns;
}

static void send_fact(const struct light *light, struct event ev)
{
	ev.time_ns = light->now_ns;
	event_send(&light->decoder->sink, &ev);
}

/* A partition's requests count for its disk as well. */
static struct light_device *enclosing(struct light *light, const struct light_device *device)
{
	struct light_device *disk =
		&light->devices[light->decoder->topo->devices[device - light->devices].info.disk];

	return disk == device ? NULL : disk;
}

#define FOR_EACH_LEVEL(device, light, dev)                                                         \
	for (struct light_device * (device) = &(light)->devices[dev]; (device);                    \
	     (device) = enclosing(light, device))

static void send_row(struct light *light, const struct light_row *row)
{
	const struct kernel *kernel = light->decoder->kernel;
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
		FOR_EACH_LEVEL(device, light, dev)
		device->in_flight.ended_ns += row->sum_ns;
	} else if (totals.kind == TOTALS_I2C) {
		FOR_EACH_LEVEL(device, light, dev)
		device->queued.ended_ns += row->bytes;
		totals.bytes = 0;
	} else if (totals.kind == TOTALS_EMPTY) {
		totals.flags |= IO_PREFLUSH; /* the kernel has stripped it by C */
	} else if (totals.kind == TOTALS_FAILED) {
		totals.row = decode_completion_error(kernel, totals.row);
	}
	light->is_busy = true;
	send_fact(light, (struct event){ .type = EV_TOTALS, .dev = dev, .totals = &totals });
}

/* A program that begins after the banks were swapped takes the other bank. */
static bool has_left_bank(const struct light_cpu *cpu)
{
	for (int look = 0; look < PATIENCE; look++)
		if (!__atomic_load_n(&cpu->users, __ATOMIC_ACQUIRE))
			return true;
	return false;
}

static void empty_bank(struct light *light, uint32_t cpu, uint32_t bank)
{
	const struct light_layout *layout = light->layout;
	struct light_row *rows = &layout->rows[(size_t)(cpu * 2 + bank) * layout->rows_per_bank];
	__u64 *used = layout->cpus[cpu].used[bank];

	for (size_t word = 0; word < layout->rows_per_bank / 64; word++) {
		for (; used[word]; used[word] &= used[word] - 1) {
			struct light_row *row = &rows[word * 64 + __builtin_ctzll(used[word])];

			send_row(light, row);
			memset(row, 0, sizeof(*row));
		}
	}
}

/* A bank that is passed over keeps its sums until its next turn. */
static void empty_banks(struct light *light, uint32_t bank)
{
	bool *has_left = light->has_left;

	for (uint32_t cpu = 0; cpu < light->layout->nr_cpus; cpu++)
		has_left[cpu] = has_left_bank(&light->layout->cpus[cpu]);
	if (VISIBILITY_NS)
		clock_sleep_ns(VISIBILITY_NS);
	for (uint32_t cpu = 0; cpu < light->layout->nr_cpus; cpu++)
		if (has_left[cpu])
			empty_bank(light, cpu, bank);
}

typedef void (*entry_fn)(struct light *light, const struct light_entry *entry);

/* The programs go on meanwhile, so this gives those that were open at now_ns and still are. */
static inline void for_each_open(struct light *light, entry_fn fn)
{
	const struct light_layout *layout = light->layout;

	for (size_t set = 0; set < layout->nr_sets; set++) {
		const __u64 *key = layout->sets[set].key;

		if (likely(!(key[0] | key[1] | key[2] | key[3] | key[4] | key[5] | key[6] |
			     key[7])))
			continue;
		for (size_t way = 0; way < LIGHT_WAYS; way++) {
			if (!key[way])
				continue;

			struct light_entry entry = layout->entries[set * LIGHT_WAYS + way];

			if (entry.state != LIGHT_FREE && entry.dev < light->decoder->topo->count &&
			    !light->decoder->topo->devices[entry.dev].removed)
				fn(light, &entry);
		}
	}
}

static void add_open(struct light *light, const struct light_entry *entry)
{
	uint64_t now_ns = light->now_ns;
	bool issued = entry->issue_ns && entry->issue_ns <= now_ns;
	bool inserted = entry->insert_ns && entry->insert_ns <= now_ns;

	light->is_busy = true;
	FOR_EACH_LEVEL(device, light, entry->dev)
	{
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
 * A request that ends between the swap and the scan is in neither, which the next call makes good.
 * Time that was sent for a request whose end is lost never comes back, and is forgiven.
 */
static uint64_t integral_rise(struct integral *integral, bool forgive)
{
	int64_t rise_ns = integral->ended_ns + integral->open_ns - integral->sent_ns;

	if (rise_ns > 0 || forgive)
		integral->sent_ns += rise_ns;
	return MAX(rise_ns, 0);
}

static void send_levels(struct light *light, uint16_t dev)
{
	struct light_device *device = &light->devices[dev];
	uint32_t given_up =
		__atomic_load_n(&light->layout->globals->given_up[dev], __ATOMIC_RELAXED) -
		device->given_up;
	bool forgive = given_up || light->loss_until_ns > light->scanned_ns;
	struct totals lost = { .kind = TOTALS_GIVEN_UP, .op = OP_UNKNOWN, .count = given_up };
	struct levels levels = {
		.queued = device->queued.level,
		.in_flight = device->in_flight.level,
		.queued_ns = integral_rise(&device->queued, forgive),
		.in_flight_ns = integral_rise(&device->in_flight, forgive),
		.period_ns = light->now_ns - light->scanned_ns,
	};
	bool is_busy = levels.queued || levels.in_flight;
	/* A device that has been in use says now and then that it is idle. */
	bool is_due = device->told_ns && light->now_ns - device->told_ns >= IDLE_SCAN_NS;

	device->given_up += given_up;
	if (given_up)
		send_fact(light, (struct event){ .type = EV_TOTALS, .dev = dev, .totals = &lost });
	if (is_busy || device->was_busy || is_due || levels.queued_ns || levels.in_flight_ns) {
		device->told_ns = light->now_ns;
		send_fact(light,
			  (struct event){ .type = EV_LEVELS, .dev = dev, .levels = &levels });
	}
	device->was_busy = is_busy;
	device->queued.level = device->in_flight.level = 0;
	device->queued.open_ns = device->in_flight.open_ns = 0;
}

static void collect(struct light *light, uint64_t now_ns, bool must_scan)
{
	uint32_t bank = light->layout->globals->bank;
	bool scans = must_scan || light->is_busy || now_ns - light->scanned_ns >= IDLE_SCAN_NS;

	light->now_ns = now_ns;
	light->is_busy = false;
	__atomic_store_n(&light->layout->globals->bank, !bank, __ATOMIC_SEQ_CST);
	if (scans)
		for_each_open(light, add_open);
	if (VISIBILITY_NS)
		clock_sleep_ns(VISIBILITY_NS);
	empty_banks(light, bank);
	if (!scans)
		return;
	for (size_t dev = 0; dev < light->decoder->topo->count; dev++)
		send_levels(light, dev);
	light->scanned_ns = now_ns;
}

void light_begin(struct light *light, uint64_t now_ns)
{
	light->scanned_ns = now_ns;
}

void light_collect(struct light *light, uint64_t now_ns)
{
	collect(light, now_ns, false);
}

bool light_busy(const struct light *light)
{
	for (uint32_t cpu = 0; cpu < light->layout->nr_cpus; cpu++)
		if (!has_left_bank(&light->layout->cpus[cpu]))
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
	const struct kernel *kernel = light->decoder->kernel;
	uint64_t last_ns =
		MAX(MAX(entry->insert_ns, entry->issue_ns), MAX(entry->answer_ns, entry->other_ns));
	struct open_request open = {
		.stage_ns = MIN(last_ns, light->now_ns),
		.sector = entry->sector,
		.bytes = entry->bytes,
		.op = kernel->op[entry->op],
		.flags = decode_flags(kernel, entry->op, entry->flags),
		.last_event = last_event[entry->state],
	};

	open.since_ns = MIN(entry->insert_ns ?: entry->issue_ns ?: last_ns, open.stage_ns);
	open.uncertain = open.since_ns <= light->loss_until_ns;
	if (last_ns)
		send_fact(light,
			  (struct event){ .type = EV_OPEN, .dev = entry->dev, .open = &open });
}

void light_collect_all(struct light *light, uint64_t now_ns)
{
	light->now_ns = now_ns;
	empty_banks(light, !light->layout->globals->bank);
	collect(light, now_ns, true);
	for_each_open(light, send_open);
}
