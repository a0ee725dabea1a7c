/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ties bios on a lower device to the bio that caused them on a dm, md or multipath device. */
#include "correlate/state.h"

#define MAX_HEIGHT 16
#define MAX_SEARCH 512 /* from each end of the open bios */

void stack_extra_changed(struct timeline *tl, struct disk_state *array, int change)
{
	if (array->open_extra)
		array->extra_ns += tl->now_ns - array->extra_since_ns;
	array->extra_since_ns = tl->now_ns;
	array->open_extra += change;
}

static uint64_t extra_so_far_ns(struct timeline *tl, const struct bio *upper)
{
	struct disk_state *array = disk_of(tl, upper->io.dev);

	stack_extra_changed(tl, array, 0);
	return array->extra_ns;
}

/*
 * Nothing says which write an extra bio serves. So while a write has no bio of its own below, the
 * time in which its array has any extra bio open counts as time on the members.
 */
void stack_add_extra_time(struct timeline *tl, struct bio *upper)
{
	uint64_t extra_ns = extra_so_far_ns(tl, upper);

	if (upper->io.op == OP_WRITE && upper->io.queue_ns != tl->now_ns)
		upper->io.lower_ns += extra_ns - upper->extra_mark_ns;
	upper->extra_mark_ns = extra_ns;
}

void stack_lower_began(struct timeline *tl, struct bio *upper)
{
	if (upper->open_lower++)
		return;
	stack_add_extra_time(tl, upper);
	upper->lower_since_ns = tl->now_ns;
}

void stack_lower_ended(struct timeline *tl, struct bio *lower)
{
	struct bio *upper = lower->upper;

	if (lower->io.queue_ns && !upper->ended) {
		if (!--upper->open_lower) {
			upper->io.lower_ns += tl->now_ns - upper->lower_since_ns;
			upper->extra_mark_ns = extra_so_far_ns(tl, upper);
		}
		if (lower->io.completeness != IO_WHOLE || !lower->io.end_ns)
			upper->lower_unknown = true;
		if (upper->io.link == LINK_EXACT)
			upper->io.error = upper->io.error ?: lower->io.error;
		if (upper->handed_on && !upper->open_lower) {
			upper->broken |= upper->lower_unknown;
			bio_end(tl, upper, NULL);
		}
	}
	bio_put(tl, upper);
}

static void link_to(struct bio *lower, struct bio *upper, enum link link)
{
	lower->upper = upper;
	lower->height = upper->height + 1;
	upper->io.link = MAX(upper->io.link, link);
	upper->holds++;
}

static bool could_be_source(const struct bio *upper, const struct event *ev, uint16_t lower_disk)
{
	uint64_t offset = ev->from_sector - upper->io.sector;
	bool other_disk = upper->last_lower_disk != lower_disk; /* a mirror's second leg */

	if (upper->handed_on || upper->height >= MAX_HEIGHT)
		return false;
	if (!ev->bytes)
		return other_disk &&
		       ((upper->io.flags & IO_PREFLUSH) || (!upper->io.bytes && !offset));
	return upper->io.op == ev->op && offset < upper->io.bytes / SECTOR_BYTES &&
	       (upper->cloned_bytes < upper->io.bytes || (other_disk && (ev->flags & IO_OUT)));
}

/* Most drivers clone the newest bio; one that holds bios back clones the oldest. */
static struct bio *find_source(struct timeline *tl, const struct event *ev)
{
	struct bio_list *open = &disk_of(tl, ev->from_dev)->open_bios;
	struct bio *old = TAILQ_FIRST(open), *new = TAILQ_LAST(open, bio_list);
	uint16_t lower_disk = tl->devices[ev->dev].disk;

	for (int i = 0; old && i < MAX_SEARCH; i++) {
		if (could_be_source(old, ev, lower_disk))
			return old;
		if (could_be_source(new, ev, lower_disk))
			return new;
		old = TAILQ_NEXT(old, on_disk);
		new = TAILQ_PREV(new, bio_list, on_disk);
	}
	return NULL;
}

/* A names the device and sector that a clone came from, but not the bio. Its Q follows. */
static void on_clone(struct timeline *tl, const struct event *ev)
{
	struct bio *stale = table_find(&tl->bios, ev->bio);

	if (stale)
		bio_give_up(tl, stale, COUNTER_CONTRADICTION);

	if (ev->from_dev == NO_DEVICE)
		return;

	struct bio *upper = find_source(tl, ev);
	struct disk_state *array = disk_of(tl, ev->from_dev);

	if (!upper && !array->has_parity)
		return;

	struct bio *clone = bio_new(tl, ev->bio, ev);

	clone->announced = true;
	if (!upper) {
		clone->extra_of = array;
		return;
	}
	link_to(clone, upper, LINK_INFERRED);
	upper->cloned_bytes += ev->bytes;
	upper->last_lower_disk = tl->devices[ev->dev].disk;
}

static bool can_forward(struct timeline *tl, const struct bio *bio, const struct event *ev)
{
	return bio && bio->io.queue_ns && tl->devices[bio->io.dev].bio_based &&
	       bio->height < MAX_HEIGHT && disk_of(tl, bio->io.dev) != disk_of(tl, ev->dev);
}

/*
 * On 5.10, bcache without a cache hands its bio to the backing disk with no event, and without a
 * wait. The bio is next seen there, at its G, M or X, and takes its Q from above.
 */
struct bio *stack_on_unannounced_move(struct timeline *tl, struct bio *bio, const struct event *ev)
{
	struct bio *upper = bio;
	bool fits = ev->type == EV_SPLIT ? ev->bytes < bio->bytes : ev->bytes == bio->bytes;

	if (!can_forward(tl, upper, ev) || !fits || ev->op != upper->io.op || upper->open_lower ||
	    tl->loss_until_ns >= upper->first_ns)
		return bio;

	uint64_t key = upper->entry.key;

	upper->handed_on = true;
	table_remove(&tl->bios, &upper->entry);
	bio = bio_new(tl, key, ev);
	bio->bytes = bio->io.bytes = upper->bytes;
	link_to(bio, upper, LINK_EXACT);
	bio_begin(tl, bio, ev);
	bio->io.owner = upper->io.owner;
	bio->first_ns = bio->io.queue_ns = upper->lower_since_ns = upper->io.queue_ns;
	return bio;
}

/* The same bio, or a piece cut from it without an event, arrives below with no Q of its own. */
static void on_forward(struct timeline *tl, const struct event *ev)
{
	struct bio *bio = table_find(&tl->bios, ev->bio), *upper;

	/* A path that is down gives the bios of a request back before any event has listed them. */
	if (bio && !bio->rq && tl->devices[bio->origin->io.dev].driver == DRIVER_NVME &&
	    tl->loss_until_ns < bio->origin->first_ns) {
		bio->getrq_ns = 0;
		bio->merged = false;
	}
	if (can_forward(tl, bio, ev)) {
		upper = bio;
		upper->handed_on = true;
		table_remove(&tl->bios, &upper->entry);
	} else if (bio && !bio->rq && !bio->getrq_ns && !bio->merged && !bio->announced &&
		   (disk_of(tl, bio->origin->io.dev) == disk_of(tl, ev->dev) ||
		    !(tl->devices[ev->dev].bio_based ||
		      tl->devices[bio->origin->io.dev].bio_based))) {
		/* From a partition to its disk, or from a failed path to another. */
		bio->plain = false;
		bio->sector = ev->sector;
		if (bio->origin == bio)
			bio->io.sector = ev->sector;
		if (!tl->devices[ev->dev].bio_based)
			bio->origin->io.dev = ev->dev;
		return;
	} else {
		if (bio)
			bio_give_up(tl, bio, COUNTER_CONTRADICTION);
		upper = table_find(&tl->bios, ev->parent);
	}

	bio = bio_new(tl, ev->bio, ev);
	if (can_forward(tl, upper, ev))
		link_to(bio, upper, LINK_EXACT);
	bio_begin(tl, bio, ev);
}

void stack_on_remap(struct timeline *tl, const struct event *ev)
{
	if (ev->marks & MARK_FORWARDED)
		on_forward(tl, ev);
	else
		on_clone(tl, ev);
}
