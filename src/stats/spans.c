/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/spans.h"

/* The generator's timings come some 10 ms after their bios, which must still be here. */
#define NR_RECENT 32768
#define NR_LAST_WRITES 8

const char *const leg_names[NR_LEGS] = {
	[LEG_SUBMIT] = "submit",  [LEG_THROTTLED] = "throttled", [LEG_GET_REQUEST] = "get_request",
	[LEG_PREFLUSH] = "flush", [LEG_QUEUED] = "queued",	 [LEG_REQUEUED] = "requeued",
	[LEG_DEVICE] = "device",  [LEG_STACKED] = "stacked",	 [LEG_FLUSH] = "flush",
	[LEG_REAP] = "reap",
};

struct spotter {
	struct spots spots;
	struct spot latest[CLOSEUP_BURST]; /* a ring */
	struct spot writes[NR_LAST_WRITES];
	uint64_t nr_writes;
};

struct closeup {
	const struct stats *stats;
	struct spotter *spotters[MAX_DEVICES];
	size_t nr_spotters;
	struct journey recent[NR_RECENT]; /* a ring of the targets' bios, in the order they ended */
	uint64_t nr_bios;
	struct stragglers bios, operations;
	uint64_t random;
};

struct closeup *closeup_new(const struct stats *stats)
{
	struct closeup *closeup = xcalloc(1, sizeof(*closeup));

	closeup->stats = stats;
	closeup->operations.of_jobs = true;
	return closeup;
}

void closeup_free(struct closeup *closeup)
{
	for (size_t i = 0; closeup && i < MAX_DEVICES; i++)
		free(closeup->spotters[i]);
	free(closeup);
}

/*
 * Reservoir sampling: the place of the item that follows `seen` others, or `room` or more to pass
 * it over. The generator has a fixed seed, so that a recording gives the same page.
 */
static uint64_t draw_place(struct closeup *closeup, uint64_t seen, size_t room)
{
	closeup->random = closeup->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return seen < room ? seen : ((unsigned __int128)closeup->random * (seen + 1)) >> 64;
}

static bool was_just_written(const struct spotter *spotter, const struct spot *spot)
{
	for (size_t i = 0; i < NR_LAST_WRITES; i++) {
		const struct spot *earlier = &spotter->writes[i];

		if (spot->sector < earlier->sector + earlier->bytes / SECTOR_BYTES &&
		    earlier->sector < spot->sector + spot->bytes / SECTOR_BYTES)
			return true;
	}
	return false;
}

static void add_spot(struct closeup *closeup, struct spotter *spotter, struct spot spot)
{
	struct spots *spots = &spotter->spots;
	uint64_t place = draw_place(closeup, spots->seen, CLOSEUP_SAMPLES);

	if (spot.write) {
		spot.again = was_just_written(spotter, &spot);
		spotter->writes[spotter->nr_writes++ % NR_LAST_WRITES] = spot;
	}
	if (place < CLOSEUP_SAMPLES)
		spots->samples[place] = spot;
	spotter->latest[spots->seen++ % CLOSEUP_BURST] = spot;
	spots->nr_samples = MIN(spots->seen, (uint64_t)CLOSEUP_SAMPLES);
	if (spots->seen <= CLOSEUP_BURST)
		spots->burst[spots->nr_burst++] = spot;
	else if (!(spots->seen & (spots->seen - 1))) /* the ring has just come round */
		memcpy(spots->burst, spotter->latest, sizeof(spots->burst));
}

static void note_position(struct closeup *closeup, const struct io_bio *bio,
			  const struct device_info *device)
{
	struct spotter **spotter = &closeup->spotters[bio->dev];

	if (!bio->bytes || (bio->op != OP_READ && bio->op != OP_WRITE))
		return;
	if (!*spotter && closeup->nr_spotters < CLOSEUP_DEVICES) {
		*spotter = xcalloc(1, sizeof(**spotter));
		closeup->nr_spotters++;
	}
	if (*spotter)
		add_spot(closeup, *spotter,
			 (struct spot){
				 .queue_ns = bio->queue_ns,
				 .q2c_ns = bio->end_ns - bio->queue_ns,
				 .sector = bio->sector - MIN(bio->sector, device->start_sector),
				 .bytes = bio->bytes,
				 .write = bio->op == OP_WRITE,
			 });
}

static struct journey journey_of(const struct io_bio *bio, const struct io_request *last,
				 const struct device_info *device)
{
	struct journey journey = {
		.start_ns = bio->queue_ns - MIN(bio->held_ns, bio->queue_ns),
		.cookie = bio->cookie,
		.sector = bio->sector,
		.bytes = bio->bytes,
		.pid = bio->owner.pid,
		.dev = bio->dev,
		.op = bio->op,
		.flags = bio->flags,
	};
	uint64_t *until = journey.until_ns, at = journey.start_ns;

	memcpy(journey.comm, bio->owner.comm, sizeof(journey.comm));
	until[LEG_THROTTLED] = bio->queue_ns;
	until[LEG_FLUSH] = bio->end_ns;
	if (last) {
		const uint64_t *stage = last->at;

		until[LEG_GET_REQUEST] = MAX(stage[STAGE_GETRQ], bio->merge_ns);
		until[last->flags & IO_PREFLUSH ? LEG_PREFLUSH : LEG_QUEUED] =
			stage[STAGE_FIRST_TRY]	   ?:
				stage[STAGE_ISSUE] ?:
						     bio->end_ns;
		until[LEG_REQUEUED] = stage[STAGE_ISSUE];
		until[LEG_DEVICE] = stage[STAGE_ANSWER] ?: bio->end_ns;
	} else if (!op_is_empty_flush(bio->op, bio->flags, bio->bytes)) {
		until[device->nr_lower ? LEG_STACKED : LEG_DEVICE] = bio->end_ns;
	}
	for (int leg = 0; leg < NR_LEGS; leg++)
		at = until[leg] = MIN(MAX(until[leg], at), bio->end_ns);
	return journey;
}

static uint64_t length_ns(const struct journey *journey)
{
	return journey_end_ns(journey) - journey->start_ns;
}

static void meet(struct closeup *closeup, struct straggler *slow, const struct journey *other)
{
	if (other->dev != slow->own.dev || other->start_ns >= journey_end_ns(&slow->own) ||
	    journey_end_ns(other) <= slow->own.start_ns)
		return;

	uint64_t place = draw_place(closeup, slow->nr_overlapping++, CLOSEUP_NEIGHBOURS);

	if (place < CLOSEUP_NEIGHBOURS)
		slow->neighbours[place] = *other;
}

/* The bio that ended `age` before the latest, or NULL if that is forgotten or ended before then. */
static const struct journey *recent(const struct closeup *closeup, uint64_t age, uint64_t since_ns)
{
	if (age >= MIN(closeup->nr_bios, (uint64_t)NR_RECENT))
		return NULL;

	const struct journey *bio = &closeup->recent[(closeup->nr_bios - 1 - age) % NR_RECENT];

	return journey_end_ns(bio) < since_ns ? NULL : bio;
}

static bool would_rank(const struct stragglers *list, uint64_t ns)
{
	return list->count < CLOSEUP_SLOWEST || ns > length_ns(&list->all[CLOSEUP_SLOWEST - 1].own);
}

/* `bio` is the entry among the recent that the journey was made from. */
static void rank(struct closeup *closeup, struct stragglers *list, const struct journey *journey,
		 const struct journey *bio)
{
	size_t at = MIN(list->count, CLOSEUP_SLOWEST - 1U);
	const struct journey *other;
	uint64_t age = 0;

	list->count = at + 1;
	for (; at && length_ns(&list->all[at - 1].own) < length_ns(journey); at--)
		list->all[at] = list->all[at - 1];
	list->all[at] = (struct straggler){ .own = *journey };
	for (; (other = recent(closeup, age, journey->start_ns)); age++)
		if (other != bio)
			meet(closeup, &list->all[at], other);
	list->all[at].undercounted = age == NR_RECENT;
}

static void on_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	struct closeup *closeup = ctx;
	const struct device_info *device = &closeup->stats->devices[bio->dev]->info;

	if (bio->fate != FATE_WHOLE || !bio->queue_ns || !bio->end_ns)
		return;
	note_position(closeup, bio, device);
	if (device->role != ROLE_TARGET)
		return;

	struct journey *journey = &closeup->recent[closeup->nr_bios++ % NR_RECENT];

	*journey = journey_of(bio, last, device);
	for (size_t i = 0; i < closeup->operations.count; i++)
		meet(closeup, &closeup->operations.all[i], journey);
	if (closeup->operations.count)
		return;
	for (size_t i = 0; i < closeup->bios.count; i++)
		meet(closeup, &closeup->bios.all[i], journey);
	if (would_rank(&closeup->bios, length_ns(journey)))
		rank(closeup, &closeup->bios, journey, journey);
}

/* The age of the latest bio that ended by this time. */
static uint64_t age_at(const struct closeup *closeup, uint64_t time_ns)
{
	uint64_t low = 0, high = NR_RECENT;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (recent(closeup, middle, time_ns + 1))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Of the operation's bios, the one that ended last. */
static const struct journey *bio_of(const struct closeup *closeup, const struct job_io *io)
{
	const struct journey *bio;

	for (uint64_t age = age_at(closeup, io->reaped_ns);
	     (bio = recent(closeup, age, io->start_ns)); age++)
		if (bio->start_ns >= io->start_ns && bio->cookie &&
		    (bio->cookie == io->cookie || bio->cookie == (JOB_COOKIE_THREAD | io->tid)))
			return bio;
	return NULL;
}

static void add_operation(struct closeup *closeup, const struct job_io *io)
{
	if (io->ramp || !would_rank(&closeup->operations, io->reaped_ns - io->start_ns))
		return;

	const struct journey *bio = bio_of(closeup, io);

	if (!bio)
		return;

	struct journey whole = *bio;

	whole.start_ns = io->start_ns;
	whole.until_ns[LEG_REAP] = io->reaped_ns;
	rank(closeup, &closeup->operations, &whole, bio);
}

static void on_fact(void *closeup, const struct event *ev)
{
	if (ev->type == EV_JOB_IO)
		add_operation(closeup, ev->job_io);
}

struct io_observer closeup_observer(struct closeup *closeup)
{
	return (struct io_observer){ .ctx = closeup, .bio = on_bio };
}

struct event_sink closeup_sink(struct closeup *closeup)
{
	return (struct event_sink){ on_fact, closeup };
}

const struct spots *closeup_spots(const struct closeup *closeup, const struct device_stats *dev)
{
	for (size_t i = 0; i < closeup->stats->nr_devices; i++)
		if (closeup->stats->devices[i] == dev && closeup->spotters[i])
			return &closeup->spotters[i]->spots;
	return NULL;
}

const struct stragglers *closeup_stragglers(const struct closeup *closeup)
{
	return closeup->operations.count ? &closeup->operations : &closeup->bios;
}
