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

struct backlog {
	struct chunker chunker;
	STAILQ_HEAD(, piece) pieces;
	uint64_t bytes, most_bytes;
	uint64_t from_ns, now_ns; /* of the events in the chunker */
	struct loss doubt_then, doubt_now;
};

struct excerpt {
	struct piece **pieces;
	size_t count;
};

struct backlog *backlog_new(uint64_t most_bytes)
{
	struct backlog *backlog = xcalloc(1, sizeof(*backlog));

	chunker_init(&backlog->chunker);
	STAILQ_INIT(&backlog->pieces);
	backlog->most_bytes = most_bytes;
	return backlog;
}

static void release(struct piece *piece)
{
	if (--piece->holders)
		return;
	free(piece->chunk);
	free(piece);
}

static void drop_oldest(struct backlog *backlog)
{
	struct piece *oldest = STAILQ_FIRST(&backlog->pieces);

	STAILQ_REMOVE_HEAD(&backlog->pieces, next);
	backlog->bytes -= oldest->chunk->size;
	release(oldest);
}

void backlog_free(struct backlog *backlog)
{
	if (!backlog)
		return;
	while (!STAILQ_EMPTY(&backlog->pieces))
		drop_oldest(backlog);
	chunker_free(&backlog->chunker);
	free(backlog);
}

static void cut(struct backlog *backlog)
{
	struct chunk *chunk = chunker_cut(&backlog->chunker);

	if (chunk) {
		struct piece *piece = xcalloc(1, sizeof(*piece));

		*piece = (struct piece){ .chunk = chunk,
					 .from_ns = backlog->from_ns,
					 .until_ns = backlog->now_ns,
					 .doubt = backlog->doubt_then,
					 .holders = 1 };
		STAILQ_INSERT_TAIL(&backlog->pieces, piece, next);
		backlog->bytes += chunk->size;
	}
	if (backlog->doubt_now.until_ns < backlog->now_ns)
		backlog->doubt_now.types = 0;
	backlog->doubt_then = backlog->doubt_now;
	backlog->from_ns = backlog->now_ns;
	while (backlog->bytes > backlog->most_bytes)
		drop_oldest(backlog);
}

void backlog_add(struct backlog *backlog, const struct event *ev)
{
	if (likely(ev->type < NR_BLOCK_EVENTS)) {
		backlog->now_ns = ev->time_ns;
	} else if (ev->type == EV_START) {
		backlog->from_ns = backlog->now_ns = ev->time_ns;
		return;
	} else if (ev->type == EV_LOSS) {
		backlog->doubt_now.types |= ev->loss->types;
		backlog->doubt_now.until_ns = MAX(backlog->doubt_now.until_ns, ev->loss->until_ns);
	} else if (ev->type != EV_CGROUP && ev->type != EV_REMOVED) {
		return;
	}
	if (unlikely(chunker_add(&backlog->chunker, ev)))
		cut(backlog);
}

void backlog_tick(struct backlog *backlog, uint64_t now_ns, uint64_t keep_from_ns)
{
	backlog->now_ns = MAX(backlog->now_ns, now_ns);
	if (backlog->now_ns - backlog->from_ns >= CUT_EVERY_NS)
		cut(backlog);
	while (!STAILQ_EMPTY(&backlog->pieces) &&
	       STAILQ_FIRST(&backlog->pieces)->until_ns < keep_from_ns)
		drop_oldest(backlog);
}

bool backlog_is_losing(const struct backlog *backlog, uint64_t time_ns)
{
	const struct piece *piece;
	uint64_t since = 0;

	STAILQ_FOREACH(piece, &backlog->pieces, next)
		since += piece->until_ns >= time_ns ? piece->chunk->size : 0;
	return since > backlog->most_bytes / 2;
}

static void hold(struct excerpt *excerpt, struct piece *piece)
{
	excerpt->pieces =
		xreallocarray(excerpt->pieces, excerpt->count + 1, sizeof(struct piece *));
	excerpt->pieces[excerpt->count++] = piece;
	piece->holders++;
}

/* The facts around the events go through the backlog's chunker, which has just been emptied. */
struct framer {
	struct excerpt *excerpt;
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
	hold(framer->excerpt, piece);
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

struct excerpt *backlog_excerpt(struct backlog *backlog, const struct stats *stats, uint64_t now_ns)
{
	backlog->now_ns = MAX(backlog->now_ns, now_ns);
	cut(backlog);

	struct piece *piece = STAILQ_FIRST(&backlog->pieces);
	struct framer framer = { xcalloc(1, sizeof(struct excerpt)), &backlog->chunker,
				 piece ? piece->from_ns : backlog->from_ns };

	frame_opening(&framer, stats, piece ? &piece->doubt : &backlog->doubt_then);
	STAILQ_FOREACH(piece, &backlog->pieces, next)
		hold(framer.excerpt, piece);
	framer.time_ns = backlog->now_ns;
	frame(&framer, (struct event){ .type = EV_END });
	frame_cut(&framer);
	return framer.excerpt;
}

void excerpt_free(struct excerpt *excerpt)
{
	if (!excerpt)
		return;
	for (size_t i = 0; i < excerpt->count; i++)
		release(excerpt->pieces[i]);
	free(excerpt->pieces);
	free(excerpt);
}

int excerpt_write(const struct excerpt *excerpt, int fd)
{
	CLEANUP(chunk_writer_free) struct chunk_writer writer;
	int ret = 0;

	chunk_writer_init(&writer, fd);
	for (size_t i = 0; i < excerpt->count && !ret; i++)
		ret = chunk_write(&writer, excerpt->pieces[i]->chunk);
	return ret;
}
