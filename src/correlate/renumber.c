/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "correlate/renumber.h"

#include "util/table.h"

#define MIN_BETWEEN_SWEEPS 1024

struct address {
	struct table_entry entry;
	uint32_t number;
};

struct renumberer {
	struct event_sink sink;
	const struct timeline *tl;
	struct table addresses;
	struct address **by_number; /* NULL where free; 0 is not used */
	size_t capacity;
	size_t next_free; /* none below it is free */
	size_t sweep_at;
	uint64_t *bios;
	size_t bios_capacity;
	struct event ev; /* the one that is being sent */
};

struct renumberer *renumberer_new(const struct event_sink *sink, const struct timeline *tl)
{
	struct renumberer *r = xcalloc(1, sizeof(*r));

	r->sink = *sink;
	r->tl = tl;
	r->next_free = 1;
	r->sweep_at = MIN_BETWEEN_SWEEPS;
	table_init(&r->addresses, sizeof(struct address));
	return r;
}

void renumberer_free(struct renumberer *r)
{
	if (!r)
		return;
	table_destroy(&r->addresses);
	free(r->by_number);
	free(r->bios);
	free(r);
}

static __attribute_noinline__ uint32_t give_number(struct renumberer *r, uint64_t key)
{
	while (r->next_free < r->capacity && r->by_number[r->next_free])
		r->next_free++;
	if (r->next_free >= r->capacity) {
		size_t capacity = 2 * r->capacity + MIN_BETWEEN_SWEEPS;

		r->by_number = xreallocarray(r->by_number, capacity, sizeof(*r->by_number));
		while (r->capacity < capacity)
			r->by_number[r->capacity++] = NULL;
	}

	struct address *address = table_add(&r->addresses, key, sizeof(*address));

	r->by_number[r->next_free] = address;
	return address->number = r->next_free++;
}

static inline uint64_t number_of(struct renumberer *r, uint64_t key)
{
	const struct address *address = key ? table_find(&r->addresses, key) : NULL;

	return likely(address) ? address->number : key ? give_number(r, key) : 0;
}

static __attribute_noinline__ void sweep(struct renumberer *r)
{
	for (size_t number = 1; number < r->capacity; number++) {
		struct address *address = r->by_number[number];

		if (!address || timeline_holds(r->tl, number))
			continue;
		table_delete(&r->addresses, &address->entry);
		r->by_number[number] = NULL;
	}
	r->next_free = 1;
	/*
	 * Schedule the next sweep late enough that sweeping costs little for each address, even
	 * after a burst.
	 */
	r->sweep_at = MAX(2 * r->addresses.nr_allocated + MIN_BETWEEN_SWEEPS, r->capacity / 4);
}

static __attribute_noinline__ void feed_any(struct renumberer *r, const struct event *original)
{
	if (original->type >= NR_BLOCK_EVENTS) {
		event_send(&r->sink, original);
		return;
	}
	if (unlikely(r->addresses.nr_allocated >= r->sweep_at))
		sweep(r);
	if (unlikely(original->nr_bios > r->bios_capacity)) {
		r->bios_capacity = original->nr_bios;
		r->bios = xreallocarray(r->bios, r->bios_capacity, sizeof(*r->bios));
	}

	struct event ev = *original;

	ev.bio = number_of(r, ev.bio);
	ev.rq = number_of(r, ev.rq);
	if (event_has_source(ev.type))
		ev.parent = number_of(r, ev.parent);
	for (uint32_t i = 0; i < ev.nr_bios; i++)
		r->bios[i] = ev.bios[i] == original->bio ? ev.bio : number_of(r, ev.bios[i]);
	ev.bios = r->bios;
	event_send(&r->sink, &ev);
}

/* Most events have one bio, and perhaps a request, whose addresses have numbers already. */
static HOT void feed(void *ctx, const struct event *original)
{
	struct renumberer *r = ctx;
	const struct address *bio, *rq = NULL;

	if (unlikely(original->type > EV_COMPLETE || original->nr_bios > 1 ||
		     (original->nr_bios && original->bios[0] != original->bio) ||
		     !(bio = table_find(&r->addresses, original->bio)) ||
		     (original->rq && !(rq = table_find(&r->addresses, original->rq))))) {
		feed_any(r, original);
		return;
	}
	r->ev = *original;
	r->ev.bio = bio->number;
	r->ev.bios = &r->ev.bio;
	if (rq)
		r->ev.rq = rq->number;
	event_send(&r->sink, &r->ev);
}

struct event_sink renumberer_sink(struct renumberer *r)
{
	return (struct event_sink){ feed, r };
}
