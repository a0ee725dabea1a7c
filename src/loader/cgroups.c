/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/cgroups.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "loader/tunables.h"
#include "model/event_types.h"
#include "os/cgroup.h"
#include "util/clock.h"

/* One search of the hierarchy may take this long, and all of them 1% of one CPU. */
#define MAX_SEARCH_NS (50 * NS_PER_MS)
#define SEARCH_SHARE 100

/* A failed look-up is tried again at the cgroup's next bio after a pause, which doubles. */
#define FIRST_RETRY_NS (10 * NS_PER_MS)
#define MAX_RETRY_NS (10 * NS_PER_S)

/* Time in which the whole process was stopped must not count as waiting for the thread. */
#define MIN_CHECKS 50

/* Beyond this many cgroups the idle ones are forgotten, and named again if they return. */
#define CGROUPS_KEPT 16384
#define IDLE_CGROUP_NS (3600 * NS_PER_S)

struct disk_limit {
	uint32_t major, minor;
	struct io_limit limit;
};

struct limits {
	struct disk_limit *on;
	size_t count;
};

/* The thread owns what it finds until it sets `done`. After that it leaves the struct alone. */
struct lookup {
	struct owner owner;
	uint64_t asked_ns;
	unsigned int nr_checks;
	char *path;
	struct limits limits;
	struct found_tunables tunables;
	atomic_bool done;
};

/* An event with copies of what it points to, or else a look-up that later events wait for. */
struct held_event {
	struct event ev;
	struct owner owner;
	void *copy;
	struct lookup *lookup;
};

static const struct limit_def {
	const char *key;  /* in io.max */
	const char *file; /* of version 1 */
	size_t offset;
} limit_defs[] = {
	{ " riops=", "blkio.throttle.read_iops_device",
	  offsetof(struct io_limit, ios[CLASS_READ]) },
	{ " wiops=", "blkio.throttle.write_iops_device",
	  offsetof(struct io_limit, ios[CLASS_WRITE]) },
	{ " rbps=", "blkio.throttle.read_bps_device",
	  offsetof(struct io_limit, bytes[CLASS_READ]) },
	{ " wbps=", "blkio.throttle.write_bps_device",
	  offsetof(struct io_limit, bytes[CLASS_WRITE]) },
};

static struct io_limit *limit_of(struct limits *limits, const char *cgroup, uint32_t major,
				 uint32_t minor)
{
	struct disk_limit new = { .major = major, .minor = minor };

	snprintf(new.limit.cgroup, sizeof(new.limit.cgroup), "%s", *cgroup ? cgroup : "/");
	for (size_t i = 0; i < limits->count; i++)
		if (limits->on[i].major == major && limits->on[i].minor == minor &&
		    !strcmp(limits->on[i].limit.cgroup, new.limit.cgroup))
			return &limits->on[i].limit;
	limits->on = xreallocarray(limits->on, limits->count + 1, sizeof(new));
	limits->on[limits->count] = new;
	return &limits->on[limits->count++].limit;
}

/*
 * Lines are "8:16 rbps=max riops=100", or in version 1 "8:16 100". Returns whether the file exists.
 */
static bool read_limit_file(struct limits *limits, int root_fd, const char *cgroup,
			    const struct limit_def *def, bool version_1)
{
	AUTO_FREE char *path = xasprintf(".%s/%s", cgroup, version_1 ? def->file : "io.max");
	int fd = openat(root_fd, path, O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	const char *key = version_1 ? " " : def->key;
	char line[256];

	if (!file) {
		close_fd(&fd);
		return false;
	}
	while (fgets(line, sizeof(line), file)) {
		const char *at = strstr(line, key);
		uint64_t value = at ? strtoull(at + strlen(key), NULL, 10) : 0;
		uint32_t major, minor;

		if (!value || sscanf(line, "%u:%u", &major, &minor) != 2)
			continue;

		struct io_limit *limit = limit_of(limits, cgroup, major, minor);

		limit->version_1 = version_1;
		memcpy((char *)limit + def->offset, &value, sizeof(value));
	}
	fclose(file);
	return true;
}

/* Reads all the limits that bind a cgroup: its own, and those of its parents. */
static struct limits read_limits(int root_fd, const char *path)
{
	AUTO_FREE char *cgroup = xstrdup(strcmp(path, "/") ? path : "");
	struct limits limits = { 0 };
	bool version_1 = false;

	for (size_t i = 0; i < ARRAY_SIZE(limit_defs); i++)
		version_1 |= read_limit_file(&limits, root_fd, cgroup, &limit_defs[i], true);
	/* The root has limits too, if it is only the root of a container's namespace. */
	for (char *end = cgroup + strlen(cgroup); end && !version_1; end = strrchr(cgroup, '/')) {
		*end = '\0';
		for (size_t i = 0; i < ARRAY_SIZE(limit_defs); i++)
			read_limit_file(&limits, root_fd, cgroup, &limit_defs[i], false);
	}
	return limits;
}

static char *find_path(struct resolver *resolver, const struct owner *owner)
{
	uint64_t now_ns = clock_now_ns(), until_ns = MAX(now_ns, resolver->searched_until_ns);
	uint64_t owed_ns = MIN((until_ns - now_ns) / SEARCH_SHARE, MAX_SEARCH_NS);
	char *path = cgroup_find(resolver->root_fd, owner->cgroup, owner->pid,
				 now_ns + MAX_SEARCH_NS - owed_ns);

	/* Quick look-ups still run when the bucket is empty, and must not add to the debt. */
	resolver->searched_until_ns = MIN(until_ns + (clock_now_ns() - now_ns) * SEARCH_SHARE,
					  now_ns + 2 * MAX_SEARCH_NS * SEARCH_SHARE);
	return path;
}

/* Runs on the look-up thread. */
static void run_lookup(void *ctx, void *item)
{
	struct resolver *resolver = ctx;
	struct lookup *lookup = item;

	lookup->path = find_path(resolver, &lookup->owner);
	if (lookup->path) {
		lookup->limits = read_limits(resolver->root_fd, lookup->path);
		tunables_read_cgroup(&lookup->tunables, resolver->root_fd, lookup->path);
	}
	lookup->done = true;
}

struct resolver *resolver_new(const struct topology *topo)
{
	struct resolver *resolver = xcalloc(1, sizeof(*resolver));

	resolver->topo = topo;
	resolver->forget_at = CGROUPS_KEPT;
	resolver->held.item_size = sizeof(struct held_event);
	resolver->late.item_size = sizeof(struct lookup *);
	resolver->root_fd = cgroup_open_root();
	table_init(&resolver->cgroups, sizeof(struct known_cgroup));
	return resolver;
}

void resolver_start(struct resolver *resolver, const struct event_sink *output)
{
	resolver->input = resolver->output = *output;
	resolver->lookups = work_queue_new(SIZE_MAX, run_lookup, resolver);
}

void resolver_free(struct resolver *resolver)
{
	/* A thread that is stuck in the kernel keeps its memory until the process ends. */
	if (!resolver || resolver->held.count || resolver->late.count)
		return;
	work_queue_free(resolver->lookups);
	queue_free(&resolver->late);
	table_destroy(&resolver->cgroups);
	close_fd(&resolver->root_fd);
	free(resolver);
}

/* NO_DEVICE unless the device has been announced. */
static uint16_t device_by_number(const struct resolver *resolver, uint32_t major, uint32_t minor)
{
	/* A new disk may have the number of one that was removed. */
	for (size_t dev = resolver->nr_devices_sent; dev-- > 0;) {
		const struct device_info *info = &resolver->topo->devices[dev].info;

		if (info->major == major && info->minor == minor)
			return dev;
	}
	return NO_DEVICE;
}

static void send_tunables(struct resolver *resolver, struct found_tunables *found, uint64_t time_ns)
{
	for (struct found_tunable *at = found->items; found->count--; at++) {
		at->tunable.dev = device_by_number(resolver, at->major, at->minor);
		if (at->tunable.dev != NO_DEVICE)
			event_send(&resolver->output, &(struct event){ .type = EV_TUNABLE,
								       .time_ns = time_ns,
								       .tunable = &at->tunable });
	}
	free(found->items);
}

/* Sends the result of a look-up that is done, and frees it. */
static void finish_lookup(struct resolver *resolver, struct lookup *lookup, uint64_t time_ns)
{
	struct known_cgroup *cgroup = table_find(&resolver->cgroups, lookup->owner.cgroup);
	struct cgroup_name name = { lookup->owner.cgroup, lookup->path };

	if (lookup->path) {
		event_send(
			&resolver->output,
			&(struct event){ .type = EV_CGROUP, .time_ns = time_ns, .cgroup = &name });
	} else if (cgroup) {
		cgroup->pause_ns = MIN(cgroup->pause_ns * 2 ?: FIRST_RETRY_NS, MAX_RETRY_NS);
		cgroup->look_up_ns = time_ns + cgroup->pause_ns;
	}
	for (size_t i = 0; i < lookup->limits.count; i++) {
		const struct disk_limit *on = &lookup->limits.on[i];
		struct event ev = { .type = EV_LIMIT, .time_ns = time_ns, .limit = &on->limit };

		for (size_t dev = 0; dev < resolver->nr_devices_sent; dev++) {
			const struct device_info *info = &resolver->topo->devices[dev].info;

			ev.dev = dev;
			if (on->major == info->major && on->minor == info->minor)
				event_send(&resolver->output, &ev);
		}
	}
	send_tunables(resolver, &lookup->tunables, time_ns);
	free(lookup->limits.on);
	free(lookup->path);
	free(lookup);
}

static void send_out(struct resolver *resolver, const struct event *ev)
{
	resolver->nr_devices_sent += ev->type == EV_DEVICE;
	event_send(&resolver->output, ev);
}

static void release_first(struct resolver *resolver)
{
	struct held_event *held = queue_first(&resolver->held);

	if (!held->lookup) {
		if (held->ev.owner)
			held->ev.owner = &held->owner;
		if (held->ev.nr_bios)
			held->ev.bios = held->copy ?: &held->ev.bio;
		send_out(resolver, &held->ev);
		free(held->copy);
	} else if (held->lookup->done) {
		finish_lookup(resolver, held->lookup, held->ev.time_ns);
	} else {
		*(struct lookup **)queue_push(&resolver->late) = held->lookup;
	}
	queue_pop(&resolver->held);
}

static struct held_event *hold(struct resolver *resolver, const struct event *ev)
{
	if (resolver->held.count == RESOLVER_MAX_HELD)
		release_first(resolver);

	struct held_event *held = queue_push(&resolver->held);

	held->ev = *ev;
	held->copy = held->lookup = NULL;
	return held;
}

static void hold_block_event(void *ctx, const struct event *ev)
{
	struct held_event *held = hold(ctx, ev);

	if (ev->owner)
		held->owner = *ev->owner;
	/* A list of one bio is the same as ev->bio. */
	if (ev->nr_bios > 1)
		held->copy = xmemdup(ev->bios, ev->nr_bios * sizeof(*ev->bios));
}

/* Returns one block, which has the fact's strings behind its struct. */
static void *copy_fact(const struct event *ev)
{
	const struct event_def *def = &event_defs[ev->type];
	const struct field_def *field, *end = def->fields + def->nr_fields;
	size_t size = def->size;

	for (field = def->fields; field < end; field++)
		if (field->kind == FIELD_STRING)
			size += strlen(*(char *const *)((const char *)ev->fact + field->offset)) +
				1;

	char *copy = xcalloc(1, size), *next = mempcpy(copy, ev->fact, def->size);

	for (field = def->fields; field < end; field++) {
		if (field->kind != FIELD_STRING)
			continue;

		char **string = (char **)(copy + field->offset);
		size_t bytes = strlen(*string) + 1;

		*string = memcpy(next, *string, bytes);
		next += bytes;
	}
	return copy;
}

void resolver_send_fact(struct resolver *resolver, const struct event *ev)
{
	if (!resolver->held.count) {
		send_out(resolver, ev);
		return;
	}

	struct held_event *held = hold(resolver, ev);

	if (event_defs[ev->type].size)
		held->ev.fact = held->copy = copy_fact(ev);
}

void resolver_look_up(struct resolver *resolver, const struct owner *owner, uint64_t time_ns)
{
	resolver->last_cgroup->look_up_ns = UINT64_MAX;
	if (!owner->cgroup)
		return;

	struct lookup *lookup = xcalloc(1, sizeof(*lookup));

	lookup->owner = *owner;
	lookup->asked_ns = clock_now_ns();
	hold(resolver, &(struct event){ .time_ns = time_ns })->lookup = lookup;
	resolver->input = (struct event_sink){ hold_block_event, resolver };
	work_queue_add(resolver->lookups, lookup, 0);
}

/* While a look-up is late, the thread is stuck, and waiting for the next one would not help. */
static bool must_wait(const struct resolver *resolver, struct lookup *lookup, uint64_t now_ns)
{
	return !lookup->done && !resolver->late.count &&
	       (++lookup->nr_checks < MIN_CHECKS ||
		now_ns < lookup->asked_ns + RESOLVER_MAX_WAIT_NS);
}

bool resolver_release(struct resolver *resolver, uint64_t now_ns, uint64_t until_ns,
		      size_t max_events)
{
	for (struct lookup **late; (late = queue_first(&resolver->late)) && (*late)->done;) {
		finish_lookup(resolver, *late, MIN(until_ns, resolver_held_since_ns(resolver)));
		queue_pop(&resolver->late);
	}
	for (const struct held_event *held; (held = queue_first(&resolver->held)); max_events--) {
		if (held->ev.time_ns > until_ns ||
		    (held->lookup && must_wait(resolver, held->lookup, now_ns)))
			return false;
		if (!max_events)
			return true;
		release_first(resolver);
	}
	queue_free(&resolver->held);
	resolver->input = resolver->output;
	return false;
}

uint64_t resolver_held_since_ns(const struct resolver *resolver)
{
	const struct held_event *held = queue_first(&resolver->held);

	return held ? held->ev.time_ns : UINT64_MAX;
}

static void forget_idle_cgroups(struct resolver *resolver, uint64_t time_ns)
{
	size_t count;
	AUTO_FREE uint64_t *ids = table_keys(&resolver->cgroups, &count);

	for (size_t i = 0; i < count; i++) {
		struct known_cgroup *cgroup = table_find(&resolver->cgroups, ids[i]);
		struct cgroup_name name = { ids[i], "" };
		struct event ev = { .type = EV_CGROUP, .time_ns = time_ns, .cgroup = &name };

		if (cgroup->seen_ns + IDLE_CGROUP_NS > time_ns)
			continue;
		resolver_send_fact(resolver, &ev);
		table_remove(&resolver->cgroups, &cgroup->entry);
		table_release(&resolver->cgroups, &cgroup->entry);
	}
	resolver->forget_at = MAX(CGROUPS_KEPT, 2 * resolver->cgroups.nr_allocated);
}

struct known_cgroup *resolver_find(struct resolver *resolver, uint64_t id, uint64_t time_ns)
{
	struct known_cgroup *cgroup = table_find(&resolver->cgroups, id);

	if (likely(cgroup))
		return cgroup;
	if (resolver->cgroups.nr_allocated >= resolver->forget_at)
		forget_idle_cgroups(resolver, time_ns);
	return table_add(&resolver->cgroups, id, sizeof(*cgroup));
}
