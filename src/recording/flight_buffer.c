/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "recording/flight_buffer.h"

#include <sys/queue.h>

#include "model/cgroups.h"
#include "model/files.h"
#include "model/titles.h"
#include "model/wait.h"
#include "util/queue.h"

#define CUT_EVERY_NS (250 * NS_PER_MS)
#define MAX_KEPT_TUNABLES 256

struct piece {
	STAILQ_ENTRY(piece) next;
	struct chunk *chunk;
	uint64_t from_ns, until_ns;
	/* Which types earlier losses leave missing at from_ns. Its counts are zero. */
	struct loss loss;
	size_t nr_changes; /* EV_CHANGEs in it */
};

struct buffered_change {
	uint16_t dev;
	struct device_change change;
};

struct known_device {
	struct device_info info;
	struct io_limit *limits;
	size_t nr_limits;
};

struct flight_buffer {
	struct chunker chunker;
	STAILQ_HEAD(, piece) pieces;
	uint64_t bytes, max_bytes;
	uint64_t from_ns, now_ns; /* of the events in the chunker */
	/* The losses that are in effect at those two times. */
	struct loss loss_then, loss_now;

	/* What a dump must begin with, however long ago the stream said it. */
	struct trace_info trace;
	struct known_device *devices;
	size_t nr_devices;
	struct cgroup_names cgroups;
	struct file_names files;
	struct titles titles;
	struct tunable *tunables;
	size_t nr_tunables;
	/* The EV_CHANGEs in the buffer. Each is applied to `devices` when its piece is dropped. */
	struct queue changes;
	size_t nr_uncut_changes;
};

struct dump {
	struct chunk **chunks;
	size_t count;
	/*
	 * While it is made: the buffer's emptied chunker, and the time, for the facts that it adds.
	 */
	struct chunker *chunker;
	uint64_t time_ns;
};

struct flight_buffer *flight_buffer_new(uint64_t max_bytes)
{
	struct flight_buffer *buffer = xcalloc(1, sizeof(*buffer));

	STAILQ_INIT(&buffer->pieces);
	buffer->max_bytes = max_bytes;
	buffer->changes.item_size = sizeof(struct buffered_change);
	return buffer;
}

static void release(struct chunk *chunk)
{
	if (!--chunk->references)
		free(chunk);
}

static void drop_oldest(struct flight_buffer *buffer)
{
	struct piece *oldest = STAILQ_FIRST(&buffer->pieces);

	STAILQ_REMOVE_HEAD(&buffer->pieces, next);
	buffer->bytes -= oldest->chunk->size;
	for (size_t i = 0; i < oldest->nr_changes; i++) {
		const struct buffered_change *first = queue_first(&buffer->changes);

		device_apply_change(&buffer->devices[first->dev].info, &first->change);
		queue_pop(&buffer->changes);
	}
	release(oldest->chunk);
	free(oldest);
}

void flight_buffer_free(struct flight_buffer *buffer)
{
	while (!STAILQ_EMPTY(&buffer->pieces))
		drop_oldest(buffer);
	queue_free(&buffer->changes);
	for (size_t i = 0; i < buffer->nr_devices; i++)
		free(buffer->devices[i].limits);
	free(buffer->devices);
	cgroup_names_free(&buffer->cgroups);
	file_names_free(&buffer->files);
	titles_free(&buffer->titles);
	free(buffer->tunables);
	free(buffer);
}

static void cut(struct flight_buffer *buffer)
{
	struct chunk *chunk = chunker_cut(&buffer->chunker);

	if (chunk) {
		struct piece *piece = xcalloc(1, sizeof(*piece));

		*piece = (struct piece){ .chunk = chunk,
					 .from_ns = buffer->from_ns,
					 .until_ns = buffer->now_ns,
					 .loss = buffer->loss_then,
					 .nr_changes = buffer->nr_uncut_changes };
		buffer->nr_uncut_changes = 0;
		STAILQ_INSERT_TAIL(&buffer->pieces, piece, next);
		buffer->bytes += chunk->size;
	}
	if (buffer->loss_now.until_ns < buffer->now_ns)
		buffer->loss_now.types = 0;
	buffer->loss_then = buffer->loss_now;
	buffer->from_ns = buffer->now_ns;
	while (buffer->bytes > buffer->max_bytes)
		drop_oldest(buffer);
}

static void remember_limit(struct known_device *device, const struct io_limit *limit)
{
	size_t at = 0;

	while (at < device->nr_limits && strcmp(device->limits[at].cgroup, limit->cgroup) != 0)
		at++;
	if (at == MAX_LIMITS)
		return;
	if (at == device->nr_limits)
		device->limits = xreallocarray(device->limits, ++device->nr_limits, sizeof(*limit));
	device->limits[at] = *limit;
}

static void remember_tunable(struct flight_buffer *buffer, const struct tunable *new)
{
	const struct tunable *known = buffer->tunables;
	size_t at = 0;

	while (at < buffer->nr_tunables &&
	       (known[at].dev != new->dev || strcmp(known[at].name, new->name) != 0 ||
		strcmp(known[at].cgroup, new->cgroup) != 0))
		at++;
	if (at == MAX_KEPT_TUNABLES)
		return;
	if (at == buffer->nr_tunables)
		buffer->tunables =
			xreallocarray(buffer->tunables, ++buffer->nr_tunables, sizeof(*new));
	buffer->tunables[at] = *new;
}

static void remember_fact(struct flight_buffer *buffer, const struct event *ev)
{
	switch (ev->type) {
	case EV_DEVICE:
		buffer->devices = xreallocarray(buffer->devices, buffer->nr_devices + 1,
						sizeof(*buffer->devices));
		buffer->devices[buffer->nr_devices++] =
			(struct known_device){ .info = *ev->device };
		break;
	case EV_START:
		buffer->trace = *ev->trace;
		buffer->from_ns = buffer->now_ns = ev->time_ns;
		break;
	case EV_TITLE:
		titles_set(&buffer->titles, ev->title);
		break;
	case EV_CGROUP:
		cgroup_names_set(&buffer->cgroups, ev->cgroup);
		break;
	case EV_FILE:
		file_names_set(&buffer->files, ev->file, ev->time_ns);
		break;
	case EV_TUNABLE:
		remember_tunable(buffer, ev->tunable);
		break;
	case EV_LIMIT:
		remember_limit(&buffer->devices[ev->dev], ev->limit);
		break;
	case EV_CHANGE:
		*(struct buffered_change *)queue_push(&buffer->changes) =
			(struct buffered_change){ ev->dev, *ev->change };
		buffer->nr_uncut_changes++;
		break;
	case EV_LOSS:
		buffer->loss_now.types |= ev->loss->types;
		buffer->loss_now.until_ns = MAX(buffer->loss_now.until_ns, ev->loss->until_ns);
		break;
	default:
		break;
	}
}

void flight_buffer_add(struct flight_buffer *buffer, const struct event *ev)
{
	if (likely(ev->type < NR_BLOCK_EVENTS)) {
		buffer->now_ns = ev->time_ns;
	} else {
		remember_fact(buffer, ev);
		if (!event_defs[ev->type].kept_in_flight)
			return;
	}
	if (unlikely(chunker_add(&buffer->chunker, ev)))
		cut(buffer);
}

void flight_buffer_tick(struct flight_buffer *buffer, uint64_t now_ns, uint64_t keep_from_ns)
{
	buffer->now_ns = MAX(buffer->now_ns, now_ns);
	if (buffer->now_ns - buffer->from_ns >= CUT_EVERY_NS)
		cut(buffer);
	while (!STAILQ_EMPTY(&buffer->pieces) &&
	       STAILQ_FIRST(&buffer->pieces)->until_ns < keep_from_ns)
		drop_oldest(buffer);
}

bool flight_buffer_is_losing(const struct flight_buffer *buffer, uint64_t time_ns)
{
	const struct piece *piece;
	uint64_t since = 0;

	STAILQ_FOREACH(piece, &buffer->pieces, next)
		since += piece->until_ns >= time_ns ? piece->chunk->size : 0;
	return since > buffer->max_bytes / 2;
}

/* Takes over one reference to the chunk, which may be NULL. */
static void add_chunk(struct dump *dump, struct chunk *chunk)
{
	if (!chunk)
		return;
	dump->chunks = xreallocarray(dump->chunks, dump->count + 1, sizeof(*dump->chunks));
	dump->chunks[dump->count++] = chunk;
}

static void add_fact(struct dump *dump, struct event ev)
{
	ev.time_ns = dump->time_ns;
	if (chunker_add(dump->chunker, &ev))
		add_chunk(dump, chunker_cut(dump->chunker));
}

/*
 * A file is named again each second while it does I/O, so only recent names are needed, and that of
 * an I/O which has been hanging. Each set's oldest goes first.
 */
static void add_file_names(struct dump *dump, const struct file_names *names,
			   const struct event *trigger)
{
	for (size_t i = MAX_FILE_NAMES; names->files && i--;) {
		const struct file *file = names->files[i];

		if (file && (file->named_ns + 2 * NS_PER_S >= dump->time_ns ||
			     (trigger && trigger->type == EV_TRIGGER &&
			      trigger->trigger->owner.file == file->name.id)))
			add_fact(dump, (struct event){ .type = EV_FILE, .file = &file->name });
	}
}

static void add_opening(struct dump *dump, const struct flight_buffer *buffer,
			const struct loss *loss, const struct event *trigger)
{
	for (size_t i = 0; i < buffer->nr_devices; i++)
		add_fact(dump, (struct event){ .type = EV_DEVICE,
					       .dev = i,
					       .device = &buffer->devices[i].info });
	add_fact(dump, (struct event){ .type = EV_START, .trace = &buffer->trace });
	add_chunk(dump, chunker_cut(dump->chunker));

	size_t nr_cgroups;
	AUTO_FREE uint64_t *ids = cgroup_names_ids(&buffer->cgroups, &nr_cgroups);

	for (size_t i = 0; i < nr_cgroups; i++) {
		struct cgroup_name name = { ids[i], cgroup_name_of(&buffer->cgroups, ids[i]) };

		add_fact(dump, (struct event){ .type = EV_CGROUP, .cgroup = &name });
	}
	for (size_t i = 0; i < buffer->nr_devices; i++)
		for (size_t at = 0; at < buffer->devices[i].nr_limits; at++)
			add_fact(dump, (struct event){ .type = EV_LIMIT,
						       .dev = i,
						       .limit = &buffer->devices[i].limits[at] });
	add_file_names(dump, &buffer->files, trigger);
	for (size_t i = 0; i < buffer->nr_tunables; i++)
		add_fact(dump,
			 (struct event){ .type = EV_TUNABLE, .tunable = &buffer->tunables[i] });
	if (trigger)
		add_fact(dump, *trigger);
	if (loss->types)
		add_fact(dump, (struct event){ .type = EV_LOSS, .loss = loss });
	add_chunk(dump, chunker_cut(dump->chunker));
}

struct dump *flight_buffer_dump(struct flight_buffer *buffer, uint64_t now_ns,
				uint64_t unix_offset_ns, const struct event *trigger)
{
	buffer->trace.unix_offset_ns = unix_offset_ns;
	buffer->now_ns = MAX(buffer->now_ns, now_ns);
	cut(buffer);

	struct piece *piece = STAILQ_FIRST(&buffer->pieces);
	struct dump *dump = xcalloc(1, sizeof(*dump));

	dump->chunker = &buffer->chunker;
	dump->time_ns = piece ? piece->from_ns : buffer->from_ns;
	add_opening(dump, buffer, piece ? &piece->loss : &buffer->loss_then, trigger);
	STAILQ_FOREACH(piece, &buffer->pieces, next) {
		piece->chunk->references++;
		add_chunk(dump, piece->chunk);
	}
	dump->time_ns = buffer->now_ns;
	/* Titles come last, since a reader keeps old ones only for processes that it has listed. */
	for (size_t i = 0; i < buffer->titles.count; i++)
		add_fact(dump, (struct event){ .type = EV_TITLE,
					       .title = &buffer->titles.known[i].title });
	add_fact(dump, (struct event){ .type = EV_END });
	add_chunk(dump, chunker_cut(dump->chunker));
	return dump;
}

void dump_free(struct dump *dump)
{
	if (!dump)
		return;
	for (size_t i = 0; i < dump->count; i++)
		release(dump->chunks[i]);
	free(dump->chunks);
	free(dump);
}

int dump_write(const struct dump *dump, int fd)
{
	CLEANUP(chunk_writer_free) struct chunk_writer writer = { .fd = fd };
	int ret = 0;

	for (size_t i = 0; i < dump->count && !ret; i++)
		ret = chunk_write(&writer, dump->chunks[i], i);
	return ret;
}
