/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bios that a cgroup's limit holds back before their Q. */
#include "correlate/state.h"

void held_on_throttle(struct timeline *tl, const struct event *ev)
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
		/* A worker queues it, but this is who submitted it. */
		if (held->owner.pid)
			bio->io.owner = held->owner;
	}
	table_remove(&tl->held, &held->entry);
	table_release(&tl->held, &held->entry);
}
