/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "recording/flight_buffer.h"

#define CUT_EVERY_NS (250 * NS_PER_MS)

struct piece {
	STAILQ_ENTRY(piece) next;
	struct chunk *chunk;
	uint64_t from_ns, until_ns;
	struct loss doubt; /* what earlier losses leave missing at from_ns; it counts nothing */
	unsigned int holders;
};

struct flight_buffer {
	struct chunker chunker;
	STAILQ_HEAD(, piece) pieces;
	uint64_t bytes, most_bytes;
	uint64_t from_ns, now_ns; /* of the events in the chunker */
	struct loss doubt_then, doubt_now;
};

struct dump {
	struct piece **pieces;
	size_t count;
};

struct flight_buffer *flight_buffer_new(uint64_t most_bytes)
{
	struct flight_buffer *flight_buffer = xcalloc(1, sizeof(*flight_buffer));

	chunker_init(&flight_buffer->chunker);
	STAILQ_INIT(&flight_buffer->pieces);
	flight_buffer->most_bytes = most_bytes;
	return flight_buffer;
}

static void release(struct piece *piece)
{
	if (--piece->holders)
		return;
	free(piece->chunk);
	free(piece);
}

static void drop_oldest(struct flight_buffer *flight_buffer)
{
	struct piece *oldest = STAILQ_FIRST(&flight_buffer->pieces);

	STAILQ_REMOVE_HEAD(&flight_buffer->pieces, next);
	flight_buffer->bytes -= oldest->chunk->size;
	release(oldest);
}

void flight_buffer_free(struct flight_buffer *flight_buffer)
{
	if (!flight_buffer)
		return;
	while (!STAILQ_EMPTY(&flight_buffer->pieces))
		drop_oldest(flight_buffer);
	chunker_free(&flight_buffer->chunker);
	free(flight_buffer);
}

static void cut(struct flight_buffer *flight_buffer)
{
	struct chunk *chunk = chunker_cut(&flight_buffer->chunker);

	if (chunk) {
		struct piece *piece = xcalloc(1, sizeof(*piece));

		*piece = (struct piece){ .chunk = chunk,
					 .from_ns = flight_buffer->from_ns,
					 .until_ns = flight_buffer->now_ns,
					 .doubt = flight_buffer->doubt_then,
					 .holders = 1 };
		STAILQ_INSERT_TAIL(&flight_buffer->pieces, piece, next);
		flight_buffer->bytes += chunk->size;
	}
	if (flight_buffer->doubt_now.until_ns < flight_buffer->now_ns)
		flight_buffer->doubt_now.types = 0;
	flight_buffer->doubt_then = flight_buffer->doubt_now;
	flight_buffer->from_ns = flight_buffer->now_ns;
	while (flight_buffer->bytes > flight_buffer->most_bytes)
		drop_oldest(flight_buffer);
}

void flight_buffer_add(struct flight_buffer *flight_buffer, const struct event *ev)
{
	if (likely(ev->type < NR_BLOCK_EVENTS)) {
		flight_buffer->now_ns = ev->time_ns;
	} else if (ev->type == EV_START) {
		flight_buffer->from_ns = flight_buffer->now_ns = ev->time_ns;
		return;
	} else if (ev->type == EV_LOSS) {
		flight_buffer->doubt_now.types |= ev->loss->types;
		flight_buffer->doubt_now.until_ns =
			MAX(flight_buffer->doubt_now.until_ns, ev->loss->until_ns);
	} else if (ev->type != EV_CGROUP && ev->type != EV_REMOVED) {
		return;
	}
	if (unlikely(chunker_add(&flight_buffer->chunker, ev)))
		cut(flight_buffer);
}

void flight_buffer_tick(struct flight_buffer *flight_buffer, uint64_t now_ns, uint64_t keep_from_ns)
{
	flight_buffer->now_ns = MAX(flight_buffer->now_ns, now_ns);
	if (flight_buffer->now_ns - flight_buffer->from_ns >= CUT_EVERY_NS)
		cut(flight_buffer);
	while (!STAILQ_EMPTY(&flight_buffer->pieces) &&
	       STAILQ_FIRST(&flight_buffer->pieces)->until_ns < keep_from_ns)
		drop_oldest(flight_buffer);
}

bool flight_buffer_is_losing(const struct flight_buffer *flight_buffer, uint64_t time_ns)
{
	const struct piece *piece;
	uint64_t since = 0;

	STAILQ_FOREACH(piece, &flight_buffer->pieces, next)
		since += piece->until_ns >= time_ns ? piece->chunk->size : 0;
	return since > flight_buffer->most_bytes / 2;
}

static void hold(struct dump *dump, struct piece *piece)
{
	dump->pieces = xreallocarray(dump->pieces, dump->count + 1, sizeof(struct piece *));
	dump->pieces[dump->count++] = piece;
	piece->holders++;
}

/* The facts around the events go through the backlog's chunker, which has just been emptied. */
struct framer {
	struct dump *dump;
	struct chunker *chunker;
	uint64_t time_ns;
};

static void frame_cut(struct framer *framer)
{
	struct chunk *chunk = chunker_cut(framer->chunker);

	if (!chunk)
		return;

	struct piece *piece = xcalloc(1, sizeof(*piece));

	piece->chunk = chunk;
	hold(framer->dump, piece);
}

static void frame(struct framer *framer, struct event ev)
{
	ev.time_ns = framer->time_ns;
	if (chunker_add(framer->chunker, &ev))
		frame_cut(framer);
}

static void frame_opening(struct framer *framer, const struct stats *stats,
			  const struct loss *doubt)
{
	for (size_t i = 0; i < stats->nr_devices; i++)
		frame(framer, (struct event){ .type = EV_DEVICE,
					      .dev = i,
					      .device = &stats->devices[i]->info });
	frame(framer, (struct event){ .type = EV_START, .trace = &stats->trace });
	frame_cut(framer);

	size_t nr_cgroups;
	AUTO_FREE uint64_t *ids = cgroup_names_ids(&stats->cgroups, &nr_cgroups);

	for (size_t i = 0; i < nr_cgroups; i++) {
		struct cgroup_name name = { ids[i], cgroup_name_of(&stats->cgroups, ids[i]) };

		frame(framer, (struct event){ .type = EV_CGROUP, .cgroup = &name });
	}
	for (size_t i = 0; i < stats->nr_devices; i++)
		for (size_t at = 0; at < stats->devices[i]->nr_limits; at++)
			frame(framer, (struct event){ .type = EV_LIMIT,
						      .dev = i,
						      .limit = &stats->devices[i]->limits[at] });
	if (doubt->types)
		frame(framer, (struct event){ .type = EV_LOSS, .loss = doubt });
	frame_cut(framer);
}

struct dump *flight_buffer_dump(struct flight_buffer *flight_buffer, const struct stats *stats,
				uint64_t now_ns)
{
	flight_buffer->now_ns = MAX(flight_buffer->now_ns, now_ns);
	cut(flight_buffer);

	struct piece *piece = STAILQ_FIRST(&flight_buffer->pieces);
	struct framer framer = { xcalloc(1, sizeof(struct dump)), &flight_buffer->chunker,
				 piece ? piece->from_ns : flight_buffer->from_ns };

	frame_opening(&framer, stats, piece ? &piece->doubt : &flight_buffer->doubt_then);
	STAILQ_FOREACH(piece, &flight_buffer->pieces, next)
		hold(framer.dump, piece);
	framer.time_ns = flight_buffer->now_ns;
	frame(&framer, (struct event){ .type = EV_END });
	frame_cut(&framer);
	return framer.dump;
}

void dump_free(struct dump *dump)
{
	if (!dump)
		return;
	for (size_t i = 0; i < dump->count; i++)
		release(dump->pieces[i]);
	free(dump->pieces);
	free(dump);
}

int dump_write(const struct dump *dump, int fd)
{
	CLEANUP(chunk_writer_free) struct chunk_writer writer;
	int ret = 0;

	chunk_writer_init(&writer, fd);
	for (size_t i = 0; i < dump->count && !ret; i++)
		ret = chunk_write(&writer, dump->pieces[i]->chunk);
	return ret;
}
