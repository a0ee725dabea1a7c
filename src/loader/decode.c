/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/decode.h"

#include "loader/limits.h"
#include "os/cgroup.h"
#include "util/clock.h"

/* Searching for cgroups holds up the reader: for this long at once, and for 1% of its time. */
#define MAX_SEARCH_NS (50 * NS_PER_MS)
#define SEARCH_SHARE 100

/* A failed look-up is tried again at the cgroup's next bio after a pause, which doubles. */
#define FIRST_RETRY_NS (10 * NS_PER_MS)
#define LONGEST_RETRY_NS (10 * NS_PER_S)

/* Beyond this many cgroups the idle ones are forgotten, and named again if they return. */
#define CGROUPS_KEPT 16384
#define IDLE_CGROUP_NS (3600 * NS_PER_S)

struct met_cgroup {
	struct table_entry entry;
	uint64_t seen_ns;
	uint64_t look_up_ns; /* not before this time; UINT64_MAX once it has a name */
	uint64_t pause_ns;
};

#define SAME(a, b) _Static_assert((int)(a) == (int)(b), #a " is not " #b)
SAME(WIRE_COMPLETE, EV_COMPLETE);
SAME(WIRE_REMAP, EV_REMAP);
SAME(WIRE_NR_EVENTS, NR_BLOCK_EVENTS);
SAME(WIRE_NO_DEVICE, NO_DEVICE);
SAME(WIRE_TRUNCATED, MARK_TRUNCATED);
SAME(WIRE_NEVER_ISSUED, MARK_NEVER_ISSUED);
SAME(WIRE_FLUSH_STEP, MARK_FLUSH_STEP);
SAME(WIRE_FORWARDED, MARK_FORWARDED);
SAME(WIRE_TIMER, MARK_TIMER);
SAME(WIRE_SILENT_END, MARK_SILENT_END);
SAME(WIRE_FAULT_REJECTED, FAULT_REJECTED);
SAME(WIRE_FAULT_TIMEOUT, FAULT_TIMEOUT);
SAME(WIRE_COOKIE_TAG_SHIFT, JOB_COOKIE_TAG_SHIFT);

void decoder_init(struct decoder *decoder, const struct kernel *kernel, const struct topology *topo)
{
	*decoder = (struct decoder){ .kernel = kernel, .topo = topo, .forget_at = CGROUPS_KEPT };
	table_init(&decoder->cgroups, sizeof(struct met_cgroup));
	decoder->cgroup_root_fd = cgroup_open_root();
	for (size_t i = 0; i < topo->count && !kernel->bios_know_partition; i++)
		decoder->partition_by_sector |= topo->devices[i].info.disk != i;
}

void decoder_close(struct decoder *decoder)
{
	close_fd(&decoder->cgroup_root_fd);
	table_destroy(&decoder->cgroups);
}

uint8_t decode_flags(const struct kernel *kernel, uint8_t op, uint16_t flags)
{
	uint32_t opf = (uint32_t)flags << WIRE_FLAGS_SHIFT;

	return (opf & OPF_SYNC ? IO_SYNC : 0) | (opf & OPF_META ? IO_META : 0) |
	       (opf & OPF_FUA ? IO_FUA : 0) | (opf & OPF_PREFLUSH ? IO_PREFLUSH : 0) |
	       (opf & OPF_READAHEAD ? IO_READAHEAD : 0) |
	       (flags & kernel->polled_flag ? IO_POLLED : 0) | (op & 1 ? IO_OUT : 0);
}

/* The kernels that need this charge a partition's stat by sector too. */
static uint16_t partition_at(const struct topology *topo, const struct event *ev)
{
	if (!ev->bio || ev->op == OP_PASSTHROUGH)
		return ev->dev;
	for (size_t i = 0; i < topo->count; i++) {
		const struct device_info *part = &topo->devices[i].info;

		if (i != ev->dev && part->disk == ev->dev &&
		    ev->sector - part->start_sector < part->nr_sectors)
			return i;
	}
	return ev->dev;
}

static void send_limits(struct decoder *decoder, const char *path, uint64_t time_ns)
{
	size_t count;
	AUTO_FREE struct disk_limit *limits = limits_read(decoder->cgroup_root_fd, path, &count);

	for (size_t dev = 0; count && dev < decoder->topo->count; dev++) {
		const struct device_info *info = &decoder->topo->devices[dev].info;
		struct event ev = { .type = EV_LIMIT, .time_ns = time_ns, .dev = dev };

		for (const struct disk_limit *on = limits; on < limits + count; on++) {
			ev.limit = &on->limit;
			if (on->major == info->major && on->minor == info->minor)
				event_send(&decoder->sink, &ev);
		}
	}
}

static char *find_cgroup(struct decoder *decoder, const struct owner *owner)
{
	char *path = cgroup_path(decoder->cgroup_root_fd, owner->cgroup);

	if (path)
		return path;

	uint64_t now_ns = clock_now_ns(), until_ns = MAX(now_ns, decoder->searched_until_ns);
	uint64_t owed_ns = MIN((until_ns - now_ns) / SEARCH_SHARE, MAX_SEARCH_NS);

	path = cgroup_search(decoder->cgroup_root_fd, owner->cgroup, owner->pid,
			     now_ns + MAX_SEARCH_NS - owed_ns);
	decoder->searched_until_ns = until_ns + (clock_now_ns() - now_ns) * SEARCH_SHARE;
	return path;
}

static void send_name(struct decoder *decoder, uint64_t id, const char *path, uint64_t time_ns)
{
	struct cgroup_name name = { id, path };

	event_send(&decoder->sink,
		   &(struct event){ .type = EV_CGROUP, .time_ns = time_ns, .cgroup = &name });
}

static void name_cgroup(struct decoder *decoder, struct met_cgroup *cgroup,
			const struct owner *owner, uint64_t time_ns)
{
	AUTO_FREE char *path = owner->cgroup ? find_cgroup(decoder, owner) : NULL;

	if (!path) {
		cgroup->pause_ns = MIN(cgroup->pause_ns * 2 ?: FIRST_RETRY_NS, LONGEST_RETRY_NS);
		cgroup->look_up_ns = time_ns + cgroup->pause_ns;
		return;
	}
	cgroup->look_up_ns = UINT64_MAX;
	send_name(decoder, owner->cgroup, path, time_ns);
	send_limits(decoder, path, time_ns);
}

static void forget_idle_cgroups(struct decoder *decoder, uint64_t time_ns)
{
	size_t count;
	AUTO_FREE uint64_t *ids = table_keys(&decoder->cgroups, &count);

	for (size_t i = 0; i < count; i++) {
		struct met_cgroup *cgroup = table_find(&decoder->cgroups, ids[i]);

		if (cgroup->seen_ns + IDLE_CGROUP_NS > time_ns)
			continue;
		send_name(decoder, ids[i], "", time_ns);
		table_remove(&decoder->cgroups, &cgroup->entry);
		table_release(&decoder->cgroups, &cgroup->entry);
	}
	decoder->forget_at = MAX(CGROUPS_KEPT, 2 * decoder->cgroups.nr_allocated);
}

static struct met_cgroup *meet_cgroup(struct decoder *decoder, uint64_t id, uint64_t time_ns)
{
	struct met_cgroup *cgroup = table_find(&decoder->cgroups, id);

	if (likely(cgroup))
		return cgroup;
	if (decoder->cgroups.nr_allocated >= decoder->forget_at)
		forget_idle_cgroups(decoder, time_ns);
	return table_add(&decoder->cgroups, id, sizeof(*cgroup));
}

static inline void put_owner(struct decoder *decoder, struct event *ev, const struct owner *owner)
{
	struct met_cgroup *cgroup = decoder->last_cgroup;

	ev->owner = owner;
	if (!cgroup || cgroup->entry.key != owner->cgroup)
		cgroup = decoder->last_cgroup = meet_cgroup(decoder, owner->cgroup, ev->time_ns);
	cgroup->seen_ns = ev->time_ns;
	if (unlikely(ev->time_ns >= cgroup->look_up_ns))
		name_cgroup(decoder, cgroup, owner, ev->time_ns);
}

HOT void decoder_feed(void *ctx, const struct ring_record *record)
{
	struct decoder *decoder = ctx;
	const struct kernel *kernel = decoder->kernel;
	const struct wire_event *wire = record->wire;
	struct event ev = {
		.time_ns = record->time_ns,
		.type = wire->type,
		.op = kernel->op[wire->op],
		.flags = decode_flags(kernel, wire->op, wire->flags),
		.marks = wire->marks,
		.dev = wire->dev,
		.cpu = record->cpu,
		.sector = wire->sector,
		.bytes = wire->bytes,
		.nr_bios = record->nr_bios,
		.bios = record->bios,
		.bio = wire->bio,
		.rq = wire->rq,
		.owner = kernel->config.every_owner ? record->owner : NULL,
	};

	switch (wire->type) {
	case WIRE_COMPLETE:
		ev.done_bytes = wire->marks & WIRE_NEVER_ISSUED ?
					wire->bytes :
					MIN(wire->done_bytes, wire->bytes);
		ev.error = decode_completion_error(kernel, wire->status);
		break;
	case WIRE_BIO_DONE:
		ev.error = kernel->error[wire->status];
		break;
	case WIRE_DRIVER_FAULT:
		ev.error = wire->status;
		break;
	case WIRE_SPLIT:
		ev.parent = wire->parent;
		ev.rq = 0;
		break;
	case WIRE_RQ_REMAP:
		ev.from_dev = NO_DEVICE;
		break;
	case WIRE_REMAP:
		if (wire->marks & WIRE_FORWARDED)
			ev.parent = wire->parent;
		else
			ev.from_sector = wire->from_sector;
		ev.from_dev = wire->from_dev;
		ev.rq = 0;
		put_owner(decoder, &ev, record->owner);
		break;
	case WIRE_QUEUE:
	case WIRE_THROTTLE:
		ev.cookie = wire->cookie;
		ev.rq = 0;
		put_owner(decoder, &ev, record->owner);
		break;
	}
	if (unlikely(decoder->partition_by_sector))
		ev.dev = partition_at(decoder->topo, &ev);
	event_send(&decoder->sink, &ev);
}
