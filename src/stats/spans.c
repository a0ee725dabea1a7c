/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/spans.h"

/* The generator's timings come some 10 ms after their bios, which must still be here. */
#define NR_RECENT 32768
#define NR_LAST_WRITES 8

struct position_sampler {
	struct positions positions;
	struct position latest[SPANS_BURST]; /* a ring */
	struct position writes[NR_LAST_WRITES];
	uint64_t nr_writes;
};

struct spans {
	const struct stats *stats;
	struct position_sampler *position_samplers[MAX_DEVICES];
	size_t nr_position_samplers;
	struct span recent[NR_RECENT]; /* a ring of the targets' bios, in the order they ended */
	uint64_t nr_bios;
	struct slow_spans bios, operations;
	uint64_t random;
};

struct spans *spans_new(const struct stats *stats)
{
	struct spans *spans = xcalloc(1, sizeof(*spans));

	spans->stats = stats;
	spans->operations.of_jobs = true;
	return spans;
}

void spans_free(struct spans *spans)
{
	for (size_t i = 0; spans && i < MAX_DEVICES; i++)
		free(spans->position_samplers[i]);
	free(spans);
}

/*
 * Reservoir sampling: the place of the item that follows `seen` others, or `room` or more to pass
 * it over. The generator has a fixed seed, so that a recording gives the same page.
 */
static uint64_t draw_place(struct spans *spans, uint64_t seen, size_t room)
{
	spans->random = spans->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return seen < room ? seen : ((unsigned __int128)spans->random * (seen + 1)) >> 64;
}

static bool was_just_written(const struct position_sampler *position_sampler,
			     const struct position *position)
{
	for (size_t i = 0; i < NR_LAST_WRITES; i++) {
		const struct position *earlier = &position_sampler->writes[i];

		if (position->sector < earlier->sector + earlier->bytes / SECTOR_BYTES &&
		    earlier->sector < position->sector + position->bytes / SECTOR_BYTES)
			return true;
	}
	return false;
}

static void add_position(struct spans *spans, struct position_sampler *position_sampler,
			 struct position position)
{
	struct positions *positions = &position_sampler->positions;
	uint64_t place = draw_place(spans, positions->seen, SPANS_SAMPLES);

	if (position.write) {
		position.again = was_just_written(position_sampler, &position);
		position_sampler->writes[position_sampler->nr_writes++ % NR_LAST_WRITES] = position;
	}
	if (place < SPANS_SAMPLES)
		positions->samples[place] = position;
	position_sampler->latest[positions->seen++ % SPANS_BURST] = position;
	positions->nr_samples = MIN(positions->seen, (uint64_t)SPANS_SAMPLES);
	if (positions->seen <= SPANS_BURST)
		positions->burst[positions->nr_burst++] = position;
	else if (!(positions->seen & (positions->seen - 1))) /* the ring has just come round */
		memcpy(positions->burst, position_sampler->latest, sizeof(positions->burst));
}

static void note_position(struct spans *spans, const struct io_bio *bio,
			  const struct device_info *device)
{
	struct position_sampler **position_sampler = &spans->position_samplers[bio->dev];

	if (!bio->bytes || (bio->op != OP_READ && bio->op != OP_WRITE))
		return;
	if (!*position_sampler && spans->nr_position_samplers < SPANS_DEVICES) {
		*position_sampler = xcalloc(1, sizeof(**position_sampler));
		spans->nr_position_samplers++;
	}
	if (*position_sampler)
		add_position(spans, *position_sampler,
			     (struct position){
				     .queue_ns = bio->queue_ns,
				     .q2c_ns = bio->end_ns - bio->queue_ns,
				     .sector = bio->sector - MIN(bio->sector, device->start_sector),
				     .bytes = bio->bytes,
				     .write = bio->op == OP_WRITE,
			     });
}

static struct span span_of(const struct io_bio *bio, const struct io_request *last,
			   const struct device_info *device)
{
	struct span span = {
		.start_ns = bio->queue_ns - MIN(bio->held_ns, bio->queue_ns),
		.cookie = bio->cookie,
		.sector = bio->sector,
		.bytes = bio->bytes,
		.file = bio->owner.file,
		.pid = bio->owner.pid,
		.dev = bio->dev,
		.op = bio->op,
		.flags = bio->flags,
	};
	uint64_t bar_ns[NR_BARS] = { 0 }, at = span.start_ns;
	struct breakdown breakdown;

	memcpy(span.comm, bio->owner.comm, sizeof(span.comm));
	breakdown_of_bio(&breakdown, bio, last, device);
	breakdown_add_operation(&breakdown, bio->queue_ns - span.start_ns, 0);
	breakdown_to_waterfall(&breakdown, bar_ns);
	/* An empty flush is drawn as a flush, whichever layers it passes through. */
	if (op_is_empty_flush(bio->op, bio->flags, bio->bytes)) {
		bar_ns[BAR_FLUSH] += bar_ns[BAR_STACKED];
		bar_ns[BAR_STACKED] = 0;
	}
	for (int bar = 0; bar < NR_BARS; bar++)
		span.until_ns[bar] = at += bar_ns[bar];
	return span;
}

static uint64_t length_ns(const struct span *span)
{
	return span_end_ns(span) - span->start_ns;
}

static void note_overlap(struct spans *spans, struct slow_span *slow, const struct span *other)
{
	if (other->dev != slow->own.dev || other->start_ns >= span_end_ns(&slow->own) ||
	    span_end_ns(other) <= slow->own.start_ns)
		return;

	uint64_t place = draw_place(spans, slow->nr_overlapping++, SPANS_NEIGHBOURS);

	if (place < SPANS_NEIGHBOURS)
		slow->neighbours[place] = *other;
}

/* The bio that ended `age` before the latest, or NULL if that is forgotten or ended before then. */
static const struct span *recent_bio(const struct spans *spans, uint64_t age, uint64_t since_ns)
{
	if (age >= MIN(spans->nr_bios, (uint64_t)NR_RECENT))
		return NULL;

	const struct span *bio = &spans->recent[(spans->nr_bios - 1 - age) % NR_RECENT];

	return span_end_ns(bio) < since_ns ? NULL : bio;
}

static bool would_rank(const struct slow_spans *list, uint64_t ns)
{
	return list->count < SPANS_SLOWEST || ns > length_ns(&list->all[SPANS_SLOWEST - 1].own);
}

/* Inserts a span among the slowest. `bio` is the entry of spans->recent that it was made from. */
static void rank(struct spans *spans, struct slow_spans *list, const struct span *span,
		 const struct span *bio)
{
	size_t at = MIN(list->count, SPANS_SLOWEST - 1U);
	const struct span *other;
	uint64_t age = 0;

	list->count = at + 1;
	for (; at && length_ns(&list->all[at - 1].own) < length_ns(span); at--)
		list->all[at] = list->all[at - 1];
	list->all[at] = (struct slow_span){ .own = *span };
	for (; (other = recent_bio(spans, age, span->start_ns)); age++)
		if (other != bio)
			note_overlap(spans, &list->all[at], other);
	list->all[at].undercounted = age == NR_RECENT;
}

static void on_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	struct spans *spans = ctx;
	const struct device_info *device = &spans->stats->devices[bio->dev]->info;

	if (bio->completeness != IO_WHOLE || !bio->queue_ns || !bio->end_ns)
		return;
	note_position(spans, bio, device);
	if (device->role != ROLE_TARGET)
		return;

	struct span *span = &spans->recent[spans->nr_bios++ % NR_RECENT];

	*span = span_of(bio, last, device);
	for (size_t i = 0; i < spans->operations.count; i++)
		note_overlap(spans, &spans->operations.all[i], span);
	if (spans->operations.count)
		return;
	for (size_t i = 0; i < spans->bios.count; i++)
		note_overlap(spans, &spans->bios.all[i], span);
	if (would_rank(&spans->bios, length_ns(span)))
		rank(spans, &spans->bios, span, span);
}

/* The age of the latest bio that ended by this time. */
static uint64_t age_at(const struct spans *spans, uint64_t time_ns)
{
	uint64_t low = 0, high = NR_RECENT;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (recent_bio(spans, middle, time_ns + 1))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Of the operation's bios, the one that ended last. */
static const struct span *bio_of(const struct spans *spans, const struct job_io *io)
{
	const struct span *bio;

	for (uint64_t age = age_at(spans, io->reaped_ns);
	     (bio = recent_bio(spans, age, io->start_ns)); age++)
		if (bio->start_ns >= io->start_ns && bio->cookie &&
		    (bio->cookie == io->cookie || bio->cookie == (JOB_COOKIE_THREAD | io->tid)))
			return bio;
	return NULL;
}

static void add_operation(struct spans *spans, const struct job_io *io)
{
	if (io->ramp || !would_rank(&spans->operations, io->reaped_ns - io->start_ns))
		return;

	const struct span *bio = bio_of(spans, io);

	if (!bio)
		return;

	struct span whole = *bio;

	whole.start_ns = io->start_ns;
	if (io->op == OP_FLUSH && !io->cookie)
		whole.until_ns[BAR_FILE_SYSTEM] = io->reaped_ns;
	whole.until_ns[BAR_REAP] = io->reaped_ns;
	rank(spans, &spans->operations, &whole, bio);
}

static void on_fact(void *spans, const struct event *ev)
{
	if (ev->type == EV_JOB_IO)
		add_operation(spans, ev->job_io);
}

struct io_observer spans_observer(struct spans *spans)
{
	return (struct io_observer){ .ctx = spans, .bio = on_bio };
}

struct event_sink spans_sink(struct spans *spans)
{
	return (struct event_sink){ on_fact, spans };
}

const struct positions *spans_positions(const struct spans *spans, uint16_t dev)
{
	return spans->position_samplers[dev] ? &spans->position_samplers[dev]->positions : NULL;
}

const struct slow_spans *spans_slowest(const struct spans *spans)
{
	return spans->operations.count ? &spans->operations : &spans->bios;
}
