/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Puts the path and the limits of each cgroup into the stream, before the cgroup's first event.
 *
 * A thread looks them up. Meanwhile the reader goes on emptying the rings, and the events wait in a
 * queue, in their order. So a filter or a recording never sees a bio before its cgroup's name, and
 * a slow look-up costs no event. All functions here are for the reader's thread.
 */
#pragma once

#include "loader/topology.h"
#include "model/event.h"
#include "os/thread.h"
#include "util/queue.h"
#include "util/table.h"

/* Beyond either limit the events go on without the name, which follows when it is found. */
#define RESOLVER_MAX_WAIT_NS (2 * NS_PER_S)
#define RESOLVER_MAX_HELD (1U << 19)

struct known_cgroup {
	struct table_entry entry;
	uint64_t seen_ns;
	/* The earliest time for a look-up. UINT64_MAX during one, and once it has a name. */
	uint64_t look_up_ns;
	uint64_t pause_ns;
};

struct resolver {
	/* Block events go here. It is the output itself while no events are held. */
	struct event_sink input;
	struct event_sink output;
	const struct topology *topo;
	size_t nr_devices_sent;

	struct table cgroups;
	struct known_cgroup *last_cgroup;
	/* The number of cgroups at which the idle ones are next forgotten. */
	size_t forget_at;
	struct queue held;
	/* The look-ups that the stream has stopped waiting for. */
	struct queue late;

	struct work_queue *lookups;
	/* Only the thread uses these two. A token bucket limits its time spent on searches. */
	int root_fd;
	uint64_t searched_until_ns;
};

/* The topology must outlive the resolver. */
struct resolver *resolver_new(const struct topology *topo);
void resolver_free(struct resolver *resolver); /* accepts NULL */

/* Starts the thread. */
void resolver_start(struct resolver *resolver, const struct event_sink *output);

struct known_cgroup *resolver_find(struct resolver *resolver, uint64_t id, uint64_t time_ns);
void resolver_look_up(struct resolver *resolver, const struct owner *owner, uint64_t time_ns);

/* Call this before sending an event that has this owner. */
static inline void resolver_note_owner(struct resolver *resolver, const struct owner *owner,
				       uint64_t time_ns)
{
	struct known_cgroup *cgroup = resolver->last_cgroup;

	if (!cgroup || cgroup->entry.key != owner->cgroup)
		cgroup = resolver->last_cgroup = resolver_find(resolver, owner->cgroup, time_ns);
	cgroup->seen_ns = time_ns;
	if (unlikely(time_ns >= cgroup->look_up_ns))
		resolver_look_up(resolver, owner, time_ns);
}

/* Sends a fact in its place among the events. If it is held, its strings are copied with it. */
void resolver_send_fact(struct resolver *resolver, const struct event *ev);

/*
 * Sends held events up to until_ns, as far as their names have been found, and at most max_events
 * of them. Returns true if that number was what stopped it. now_ns is the clock's time.
 */
bool resolver_release(struct resolver *resolver, uint64_t now_ns, uint64_t until_ns,
		      size_t max_events);

/* Returns the time of the first held event, or UINT64_MAX if there is none. */
uint64_t resolver_held_since_ns(const struct resolver *resolver);
