/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hands events to the parts of the correlator, and deals with loss, bounds and the end. */
#include "correlate/state.h"
#include "model/event_types.h"

struct timeline *timeline_new(const struct io_observer *observer)
{
	struct timeline *tl = xcalloc(1, sizeof(*tl));

	tl->out = *observer;
	tl->plain = plain_expand(&tl->out);
	table_init(&tl->bios, sizeof(struct bio));
	table_init(&tl->requests, sizeof(struct request));
	table_init(&tl->held, sizeof(struct held));
	table_init(&tl->senders, sizeof(struct sender));
	for (int dev = 0; dev < MAX_DEVICES; dev++) {
		tl->devices[dev].disk = dev;
		TAILQ_INIT(&tl->devices[dev].open_bios);
	}
	return tl;
}

void timeline_observe_plain(struct timeline *tl, const struct plain_observer *observer)
{
	tl->plain = *observer;
}

void timeline_free(struct timeline *tl)
{
	if (!tl)
		return;
	table_destroy(&tl->bios);
	table_destroy(&tl->requests);
	table_destroy(&tl->held);
	table_destroy(&tl->senders);
	free(tl);
}

size_t timeline_size(const struct timeline *tl)
{
	return tl->bios.nr_allocated + tl->requests.nr_allocated;
}

bool timeline_holds(const struct timeline *tl, uint64_t key)
{
	return table_find(&tl->bios, key) || table_find(&tl->requests, key) ||
	       table_find(&tl->held, key);
}

/*
 * The kernel sometimes skips a BPF program, for any device, and tells only roughly when. Marking
 * all I/O of that time as incomplete would discard thousands of good timelines for one bad one.
 * So detectable losses cause general distrust only while two such types are missing at once.
 */
static void on_loss(struct timeline *tl, const struct loss *loss)
{
	uint64_t latest_detectable = 0, distrust = 0;

	for (int type = 0; type < NR_BLOCK_EVENTS; type++) {
		uint64_t *until = &tl->lost_until_ns[type];

		if (loss->types & BIT(type) && event_defs[type].loss != LOSS_HARMLESS)
			*until = MAX(*until, MAX(loss->until_ns, tl->now_ns));
		tl->loss_until_ns = MAX(tl->loss_until_ns, *until);
		if (event_defs[type].loss == LOSS_DETECTABLE) {
			distrust = MAX(distrust, MIN(latest_detectable, *until));
			latest_detectable = MAX(latest_detectable, *until);
		} else {
			distrust = MAX(distrust, *until);
		}
	}
	tl->distrust_until_ns = MAX(tl->distrust_until_ns, distrust);
}

static void evict_older(struct timeline *tl, uint64_t limit_ns)
{
	size_t nr_requests, nr_bios;
	AUTO_FREE uint64_t *requests = table_keys(&tl->requests, &nr_requests);
	AUTO_FREE uint64_t *bios = table_keys(&tl->bios, &nr_bios);

	for (size_t i = 0; i < nr_requests; i++) {
		struct request *rq = table_find(&tl->requests, requests[i]);

		if (rq->first_ns <= limit_ns)
			request_give_up(tl, rq, COUNTER_EVICTION);
	}
	for (size_t i = 0; i < nr_bios; i++) {
		struct bio *bio = table_find(&tl->bios, bios[i]);

		if (bio && bio->origin->first_ns <= limit_ns)
			bio_give_up(tl, bio, COUNTER_EVICTION);
	}
}

static bool is_fuller_than(const struct timeline *tl, size_t quarters)
{
	return tl->bios.nr_allocated >= TIMELINE_MAX_BIOS / 4 * quarters ||
	       tl->requests.nr_allocated >= TIMELINE_MAX_REQUESTS / 4 * quarters;
}

/* Frees a quarter of the room, oldest first, so the cost is spread over many events. */
static void make_room(struct timeline *tl)
{
	for (uint64_t age_ns = 1024 * NS_PER_S; is_fuller_than(tl, 3); age_ns /= 4)
		if (age_ns < tl->now_ns)
			evict_older(tl, tl->now_ns - age_ns);
	/* Later events of the evicted I/Os will have no beginning, as they would after a loss. */
	tl->loss_until_ns = MAX(tl->loss_until_ns, tl->now_ns);
}

struct lister {
	const struct timeline *tl;
	void (*take)(void *ctx, const struct io_open *io);
	void *ctx;
};

static void report_open(const struct lister *to, struct io_open *io, const struct bio *bio)
{
	if (bio && bio->origin->io.queue_ns)
		io->owner = bio->origin->io.owner;
	io->uncertain = io->since_ns <= to->tl->loss_until_ns;
	to->take(to->ctx, io);
}

static void report_open_request(const struct lister *to, const struct request *rq)
{
	struct io_open io = {
		.since_ns = rq->first_ns,
		.stage_ns = rq->last_ns,
		.sector = rq->io.sector,
		.bytes = rq->io.bytes,
		.dev = rq->io.dev,
		.op = rq->io.op,
		.flags = rq->io.flags,
		.last_event = rq->last_event,
	};

	const struct sender *sender = table_find(&to->tl->senders, rq->entry.key);

	if (sender)
		io.owner = sender->owner;
	if (rq->last_event != EV_RQ_REMAP)
		report_open(to, &io, rq->bios);
}

static void report_open_bio(const struct lister *to, const struct bio *bio)
{
	const struct bio *origin = bio->origin;
	struct io_open io = {
		.since_ns = origin->first_ns,
		.stage_ns = bio->getrq_ns ?: origin->first_ns,
		.sector = bio->sector,
		.bytes = bio->bytes,
		.dev = origin->io.dev,
		.op = origin->io.op,
		.flags = origin->io.flags,
		.last_event = bio->getrq_ns ? EV_GETRQ : EV_QUEUE,
	};

	report_open(to, &io, bio);
}

void timeline_list_open(const struct timeline *tl,
			void (*take)(void *ctx, const struct io_open *io), void *ctx)
{
	struct lister to = { tl, take, ctx };
	size_t nr_requests, nr_bios;
	AUTO_FREE uint64_t *requests = table_keys(&tl->requests, &nr_requests);
	AUTO_FREE uint64_t *bios = table_keys(&tl->bios, &nr_bios);

	for (size_t i = 0; i < nr_requests; i++)
		report_open_request(&to, table_find(&tl->requests, requests[i]));
	for (size_t i = 0; i < nr_bios; i++) {
		const struct bio *bio = table_find(&tl->bios, bios[i]);

		/* A merged bio is in some request, and that is reported in its place. */
		if (!bio->silent && !bio->rq && !bio->merged && !bio->announced)
			report_open_bio(&to, bio);
	}
	for (int dev = 0; dev < MAX_DEVICES; dev++) {
		const struct bio *bio;

		TAILQ_FOREACH(bio, &tl->devices[dev].open_bios, on_disk)
			if (bio->handed_on)
				report_open_bio(&to, bio);
	}
}

static void end_silent_bios(struct timeline *tl)
{
	size_t nr_bios;
	AUTO_FREE uint64_t *bios = table_keys(&tl->bios, &nr_bios);

	for (size_t i = 0; i < nr_bios; i++) {
		struct bio *bio = table_find(&tl->bios, bios[i]);

		if (bio && bio->silent)
			bio_end_piece(tl, bio, NULL, 0);
	}
}

static void on_plug(struct timeline *tl, const struct event *ev)
{
	enum counter unplug = ev->marks & MARK_TIMER ? COUNTER_TIMER_UNPLUG : COUNTER_UNPLUG;

	counter(tl, ev->dev, ev->type == EV_PLUG ? COUNTER_PLUG : unplug, ev);
}

/* Notes when a cgroup's limit holds a bio back. held_release() takes the note at the bio's Q. */
static void on_throttle(struct timeline *tl, const struct event *ev)
{
	/* The rest of a split bio can be held after its Q; that wait is in its Q2G. */
	if (table_find(&tl->bios, ev->bio))
		return;

	struct held *held = table_find(&tl->held, ev->bio);

	if (!held && tl->held.nr_allocated >= TIMELINE_MAX_BIOS) {
		counter(tl, ev->dev, COUNTER_UNTIMED_HOLD, ev);
		return;
	}
	held = held ?: table_add(&tl->held, ev->bio, sizeof(*held));
	held->since_ns = tl->now_ns;
	held->sector = ev->sector;
	held->bytes = ev->bytes;
	held->owner = ev->owner ? *ev->owner : (struct owner){ 0 };
}

void held_release(struct timeline *tl, struct bio *bio)
{
	struct held *held = table_find(&tl->held, bio->entry.key);

	if (!held)
		return;
	/* After a loss, the address may have stood for other bios since. */
	if (held->sector == bio->sector && held->bytes == bio->bytes &&
	    held->since_ns > tl->loss_until_ns) {
		bio->io.held_ns = tl->now_ns - held->since_ns;
		/* A kernel worker queues the bio, so credit the task that first submitted it. */
		if (held->owner.pid)
			bio->io.owner = held->owner;
	}
	table_delete(&tl->held, &held->entry);
}

static void (*const handlers[NR_BLOCK_EVENTS])(struct timeline *, const struct event *) = {
	[EV_QUEUE] = bio_on_queue,
	[EV_GETRQ] = bio_on_placed,
	[EV_INSERT] = request_on_insert,
	[EV_ISSUE] = request_on_issue,
	[EV_COMPLETE] = request_on_complete,
	[EV_REQUEUE] = request_on_requeue,
	[EV_SPLIT] = bio_on_split,
	[EV_BACK_MERGE] = bio_on_placed,
	[EV_FRONT_MERGE] = bio_on_placed,
	[EV_RQ_MERGE] = request_on_merge,
	[EV_BIO_DONE] = bio_on_done,
	[EV_REMAP] = stack_on_remap,
	[EV_RQ_REMAP] = request_on_clone,
	[EV_PLUG] = on_plug,
	[EV_UNPLUG] = on_plug,
	[EV_DRIVER_START] = request_on_driver,
	[EV_DRIVER_DONE] = request_on_driver,
	[EV_DRIVER_FAULT] = request_on_driver,
	[EV_THROTTLE] = on_throttle,
};

__attribute_noinline__ void timeline_handle(struct timeline *tl, const struct event *ev)
{
	if (unlikely(is_fuller_than(tl, 4)))
		make_room(tl);
	handlers[ev->type](tl, ev);
}

static void (*const plain_handlers[NR_BLOCK_EVENTS])(struct timeline *, const struct event *) = {
	[EV_QUEUE] = plain_on_queue,
	[EV_GETRQ] = plain_on_getrq,
	[EV_INSERT] = plain_on_insert,
	[EV_ISSUE] = plain_on_issue,
	[EV_COMPLETE] = plain_on_complete,
	[EV_COMPLETE + 1 ... NR_BLOCK_EVENTS - 1] = timeline_handle,
};

HOT void timeline_feed_block(struct timeline *tl, const struct event *ev)
{
	tl->now_ns = MAX(tl->now_ns, ev->time_ns);
	plain_handlers[ev->type](tl, ev);
}

void timeline_feed(struct timeline *tl, const struct event *ev)
{
	if (likely(ev->type < NR_BLOCK_EVENTS)) {
		timeline_feed_block(tl, ev);
	} else if (ev->type == EV_DEVICE) {
		tl->devices[ev->dev].disk = ev->device->disk;
		tl->devices[ev->dev].has_parity = device_has_parity(ev->device);
		tl->devices[ev->dev].driver = ev->device->driver;
		tl->devices[ev->dev].bio_based = ev->device->bio_based;
	} else if (ev->type == EV_LOSS) {
		on_loss(tl, ev->loss);
	} else if (ev->type == EV_END) {
		end_silent_bios(tl);
		timeline_list_open(tl, tl->out.unfinished, tl->out.ctx);
	}
}

void timeline_watch_pieces(struct timeline *tl,
			   void (*take)(void *ctx, const struct io_bio *piece,
					const struct io_request *last),
			   void *ctx)
{
	tl->pieces = (struct io_observer){ .ctx = ctx, .bio = take };
}
