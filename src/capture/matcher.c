/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds out what each device is, and hands records to the parts of the matcher. */

#include "capture/matcher_state.h"
#include "input/damage.h"

/*
 * The number of records that the matcher reads ahead to learn whether a new device has requests,
 * and which stages it shows.
 */
#define SURVEY_RECORDS 16384

/*
 * After this many I/Os have finished, an I/O with no beginning is no longer assumed to be older
 * than the trace.
 */
#define SETTLED_AFTER_IOS 4096

#define REQUEST_ACTIONS                                                                            \
	(BIT(BLK_GETRQ) | BIT(BLK_BACK_MERGE) | BIT(BLK_FRONT_MERGE) | BIT(BLK_INSERT) |           \
	 BIT(BLK_ISSUE) | BIT(BLK_REQUEUE))

struct matcher *matcher_new(const struct event_sink *sink, const char *name,
			    struct input_info *input)
{
	struct matcher *m = xcalloc(1, sizeof(*m));

	m->sink = *sink;
	m->input = input;
	m->name = name;
	table_init(&m->names, sizeof(struct blk_name));
	m->held = xreallocarray(NULL, SURVEY_RECORDS, sizeof(*m->held));
	open_ios_init(&m->open);
	table_init(&m->devices, sizeof(struct match_device));
	input->by_range = true;
	return m;
}

void matcher_free(struct matcher *m)
{
	table_destroy(&m->names);
	open_ios_destroy(&m->open);
	table_destroy(&m->devices);
	free(m->held);
	free(m->bios);
	free(m);
}

/* When its buffer is full, the kernel drops events and leaves no gap in the sequence numbers. */
void match_orphan(struct matcher *m, enum blk_action missing)
{
	if (!capture_has(m, missing) || m->device->whole_ios < SETTLED_AFTER_IOS)
		return;
	m->input->orphans++;
	m->open.epoch++;
	if (capture_has(m, BLK_QUEUE))
		damage_send_loss(&m->sink, BIT(EV_QUEUE), m->now_ns, m->now_ns);
}

/* dm sends a bio to a partition, and a second A takes it from there to the disk. */
static void note_remap(struct remap *remaps, const struct blk_record *record)
{
	struct remap *remap = &remaps[record->pid % REMAP_SLOTS];

	if (!remap->valid || remap->pid != record->pid || remap->bytes != record->bytes ||
	    remap->sector != record->from_sector)
		*remap = (struct remap){
			.from_sector = record->from_sector,
			.pid = record->pid,
			.bytes = record->bytes,
			.from_device = record->from_device,
			.valid = true,
		};
	remap->sector = record->sector;
}

const struct remap *take_remap(struct remap *remaps, const struct blk_record *record)
{
	struct remap *remap = &remaps[record->pid % REMAP_SLOTS];

	if (likely(!remap->valid) || remap->pid != record->pid || remap->bytes != record->bytes ||
	    (record->bytes && remap->sector != record->sector))
		return NULL;
	remap->valid = false;
	return remap;
}

static void on_plug(struct matcher *m, const struct blk_record *record)
{
	m->ev.op = m->ev.flags = 0;
	m->ev.bytes = record->action == BLK_PLUG ? 0 : record->number;
	m->ev.marks = record->action == BLK_TIMER_UNPLUG ? MARK_TIMER : 0;
	match_send_bio(m, record->action == BLK_PLUG ? EV_PLUG : EV_UNPLUG, 0);
}

static void on_nothing(struct matcher *m, const struct blk_record *record)
{
}

static void (*const handlers[BLK_REMAP])(struct matcher *, const struct blk_record *) = {
	[BLK_QUEUE] = match_queue,
	[BLK_BACK_MERGE] = match_merge,
	[BLK_FRONT_MERGE] = match_merge,
	[BLK_GETRQ] = match_getrq,
	[BLK_SLEEP] = on_nothing,
	[BLK_REQUEUE] = match_requeue,
	[BLK_ISSUE] = match_dispatch,
	[BLK_COMPLETE] = match_complete,
	[BLK_PLUG] = on_plug,
	[BLK_UNPLUG] = on_plug,
	[BLK_TIMER_UNPLUG] = on_plug,
	[BLK_INSERT] = match_dispatch,
	[BLK_SPLIT] = match_split,
	[BLK_BOUNCE] = on_nothing,
};

/* blkparse prints an A under the device that it leads to, which need not be traced. */
static bool is_about_its_device(const struct blk_record *record)
{
	return record->action < BLK_REMAP;
}

static struct match_device *find_device(struct matcher *m, uint32_t number)
{
	if (unlikely(!m->device || m->device->entry.key != number))
		m->device = table_find(&m->devices, number);
	return m->device;
}

static void on_damage(struct matcher *m, uint64_t length_ns)
{
	if (m->now_ns)
		damage_send_loss(&m->sink, ALL_BLOCK_EVENTS, m->now_ns, m->now_ns + length_ns);
}

/* The categories that tell a record's operation and flags, and not its action. */
#define KIND_CATEGORIES                                                                            \
	(UINT16_MAX ^ (BLK_TC_QUEUE | BLK_TC_REQUEUE | BLK_TC_ISSUE | BLK_TC_COMPLETE | BLK_TC_FS))

static __always_inline void handle(struct matcher *m, const struct blk_record *record,
				   enum io_op op, uint8_t flags, uint64_t sector)
{
	m->device->seen |= BIT(record->action);
	m->seen |= BIT(record->action);
	event_clear(&m->ev);
	m->ev.time_ns = m->now_ns;
	m->ev.op = op;
	m->ev.flags = flags;
	m->ev.dev = m->device->index;
	m->ev.cpu = record->cpu;
	m->ev.sector = sector;
	m->ev.bytes = record->bytes;
	handlers[record->action](m, record);
}

static void on_event(struct matcher *m, const struct blk_record *record)
{
	struct match_device *device = m->device;
	enum io_op op = blk_op(record);
	/* Text leaves out the sector of what has no range, and kernels differ over it. */
	bool has_range = record->bytes && op != OP_PASSTHROUGH;

	m->now_ns = record->time_ns + 1;
	if (unlikely(record->mistimed))
		on_damage(m, 0);
	if (unlikely(device->bio_based && BIT(record->action) & REQUEST_ACTIONS)) {
		damage_note(m->input, "device %u,%u shows requests only after %d records without",
			    blk_major(record->device), blk_minor(record->device),
			    SURVEY_RECORDS / 2);
		return;
	}
	while (unlikely(m->open.count >= MATCHER_MAX_OPEN))
		item_free(&m->open, TAILQ_FIRST(&m->open.by_age));
	if (op <= OP_WRITE && record->bytes && !record->rare_op) {
		m->usual_categories = record->categories & KIND_CATEGORIES;
		m->usual_op = op;
		m->usual_flags = blk_flags(record);
	}
	handle(m, record, op, blk_flags(record), has_range ? record->sector : 0);
}

/* Returns false, having done nothing, if the record's device has not been surveyed. */
static bool match(struct matcher *m, const struct blk_record *record)
{
	if (likely(is_about_its_device(record))) {
		if (likely(find_device(m, record->device)))
			on_event(m, record);
		else if (m->nr_devices < MAX_DEVICES)
			return false;
		else
			damage_note(m->input, "it has more than %d devices", MAX_DEVICES);
	} else if (record->action == BLK_REMAP) {
		note_remap(m->remaps, record);
	} else if (record->action == BLK_NAME) {
		blk_names_take(&m->names, record);
	} else if (record->action == BLK_GAP) {
		m->open.epoch++;
		on_damage(m, record->number);
	}
	return true;
}

static void add_lower(struct match_device *upper, const struct match_device *lower)
{
	for (size_t i = 0; i < upper->nr_lower; i++)
		if (upper->lower[i] == lower->index)
			return;
	if (upper != lower && upper->nr_lower < MAX_LOWER)
		upper->lower[upper->nr_lower++] = lower->index;
}

static void announce(struct matcher *m, struct match_device *device)
{
	struct device_info info = {
		.major = blk_major(device->entry.key),
		.minor = blk_minor(device->entry.key),
		.disk = device->index,
		.bio_based = device->seen & BIT(BLK_QUEUE) && !(device->seen & REQUEST_ACTIONS),
		.nr_lower = device->nr_lower,
	};

	device->bio_based = info.bio_based;
	memcpy(info.lower, device->lower, sizeof(info.lower));
	for (int setting = 0; setting < NR_SETTINGS; setting++)
		info.settings[setting] = SETTING_UNKNOWN;
	if (m->name && m->nr_devices == 1)
		snprintf(info.name, sizeof(info.name), "%s", m->name);
	else
		snprintf(info.name, sizeof(info.name), "dev%u-%u", info.major, info.minor);
	event_send(&m->sink, &(struct event){ .type = EV_DEVICE,
					      .time_ns = m->now_ns,
					      .dev = device->index,
					      .device = &info });
}

/* Learns from all held records about the devices that appear among the first `count`. */
static void survey(struct matcher *m, size_t count)
{
	AUTO_FREE struct remap *remaps = xcalloc(REMAP_SLOTS, sizeof(*remaps));
	AUTO_FREE struct match_device **found = xcalloc(MAX_DEVICES, sizeof(*found));
	size_t nr_known = m->nr_devices;

	for (size_t i = 0; i < m->nr_held; i++) {
		const struct blk_record *record = &m->held[i];

		if (record->action == BLK_REMAP)
			note_remap(remaps, record);
		if (!is_about_its_device(record))
			continue;

		struct match_device *device = find_device(m, record->device), *upper;

		if (!device && (i >= count || m->nr_devices == MAX_DEVICES))
			continue;
		if (!device) {
			device = table_add(&m->devices, record->device, sizeof(*device));
			device->index = m->nr_devices++;
			found[device->index] = device;
		}
		device->seen |= BIT(record->action);
		if (unlikely(blk_has_payload(record)))
			match_note_command(device, record);

		const struct remap *remap = take_remap(remaps, record);

		if (remap && (upper = table_find(&m->devices, remap->from_device)))
			add_lower(upper, device);
	}
	for (size_t i = nr_known; i < m->nr_devices; i++)
		announce(m, found[i]);
}

/*
 * Called when the first held record is of a new device. A device that first appears near the end of
 * the held records waits until more are read.
 */
static void release_held(struct matcher *m, bool at_end)
{
	bool starting = !m->now_ns;
	size_t done = 0;

	m->now_ns = m->held[0].time_ns + 1;
	survey(m, at_end ? m->nr_held : m->nr_held / 2);
	if (starting) {
		struct trace_info trace = { .clock_ns = m->held[0].time_ns };
		struct event start = { .type = EV_START, .time_ns = m->now_ns, .trace = &trace };

		/* The stream's times are those of the records, plus 1. */
		if (m->input->zero_unix_ns)
			trace.unix_offset_ns = m->input->zero_unix_ns - 1;
		for (size_t i = 0; i < m->nr_held; i++)
			trace.features |= m->held[i].action == BLK_PLUG ? FEATURE_PLUGS : 0;
		event_send(&m->sink, &start);
	}
	while (done < m->nr_held && match(m, &m->held[done]))
		done++;
	m->nr_held -= done;
	memmove(m->held, m->held + done, m->nr_held * sizeof(*m->held));
}

static __attribute_noinline__ void feed_any(struct matcher *m, const struct blk_record *record)
{
	if (likely(!m->nr_held) && likely(match(m, record)))
		return;
	m->held[m->nr_held++] = *record;
	if (m->nr_held == SURVEY_RECORDS)
		release_held(m, false);
}

/* Most records have the device and the kind of the one before, and need none of its checks. */
static HOT void feed(void *ctx, const struct blk_record *record)
{
	struct matcher *m = ctx;
	const struct match_device *device = m->device;

	if (unlikely(m->nr_held || !is_about_its_device(record) || !device ||
		     device->entry.key != record->device || device->bio_based ||
		     (record->categories & KIND_CATEGORIES) != m->usual_categories ||
		     !record->bytes || record->rare_op || record->mistimed ||
		     m->open.count >= MATCHER_MAX_OPEN)) {
		feed_any(m, record);
		return;
	}
	m->now_ns = record->time_ns + 1;
	handle(m, record, m->usual_op, m->usual_flags, record->sector);
}

struct blk_sink matcher_sink(struct matcher *m)
{
	return (struct blk_sink){ feed, m };
}

bool matcher_finish(struct matcher *m)
{
	if (m->nr_held)
		release_held(m, true);
	if (!m->now_ns)
		return false;
	m->input->absent = (m->seen & BIT(BLK_QUEUE) ? 0 : BIT(EV_QUEUE)) |
			   (m->seen & BIT(BLK_GETRQ) ? 0 : BIT(EV_GETRQ)) |
			   (m->seen & BIT(BLK_ISSUE) ? 0 : BIT(EV_ISSUE)) |
			   (m->seen & BIT(BLK_COMPLETE) ? 0 : BIT(EV_COMPLETE));
	event_send(&m->sink,
		   &(struct event){ .type = EV_INPUT, .time_ns = m->now_ns, .input = m->input });
	event_send(&m->sink, &(struct event){ .type = EV_END, .time_ns = m->now_ns });
	return true;
}
