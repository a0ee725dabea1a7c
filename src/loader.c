/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader.h"

#include <bpf/libbpf.h>
#include <string.h>
#include <sys/utsname.h>

#include "loader/backend.h"
#include "loader/watcher.h"

/* The longest wait for the devices to come to rest, or for the programs or the watcher to end. */
#define SETTLE_NS (250 * NS_PER_MS)

/* A backlog of held events is sent in batches, and the rings are emptied between them. */
#define RELEASE_BATCH 32768

struct device_state {
	struct diskstat stat;
	bool has_stat;
};

struct loader {
	const struct backend *backend;
	struct tracer tracer;
	struct watcher *watcher;
	struct device_state *devices;
	size_t nr_targets;	    /* that have not been removed */
	uint64_t diskstats_read_ns; /* when this thread last finished reading them */
};

static int print_libbpf(enum libbpf_print_level level, const char *fmt, va_list args) PRINTF(2, 0);

static int print_libbpf(enum libbpf_print_level level, const char *fmt, va_list args)
{
	return vfprintf(stderr, fmt, args);
}

int tracer_probe_kernel(struct tracer *tracer, const struct kernel_needs *needs, struct error *err)
{
	int ret = kernel_probe(&tracer->kernel, needs, err);

	for (size_t i = 0; i < tracer->topo->count && !tracer->kernel.bios_know_partition; i++)
		tracer->partition_by_sector |= tracer->topo->devices[i].info.disk != i;
	return ret;
}

void tracer_send_fact(struct tracer *tracer, struct event ev)
{
	ev.time_ns = tracer->read_ns;
	resolver_send_fact(tracer->resolver, &ev);
}

void tracer_send_loss(struct tracer *tracer, struct loss *loss)
{
	if (!loss->types)
		return;
	tracer->loss_until_ns = loss->until_ns = clock_now_ns() + CLOCK_SKEW_NS;
	tracer_send_fact(tracer, (struct event){ .type = EV_LOSS, .loss = loss });
}

void tracer_send_misses(struct tracer *tracer)
{
	struct loss misses = { 0 };

	programs_add_misses(tracer->programs, &misses);
	tracer_send_loss(tracer, &misses);
}

int loader_open(struct topology *topo, const struct loader_options *options, struct loader **out,
		struct error *err)
{
	struct loader *loader = xcalloc(1, sizeof(*loader));

	libbpf_set_print(getenv("IOLAT_DEBUG") ? print_libbpf : NULL);

	int nr_cpus = libbpf_num_possible_cpus();

	loader->backend = options->light ? &light_backend : &rings_backend;
	loader->tracer.topo = topo;
	loader->tracer.nr_cpus = nr_cpus > 0 ? nr_cpus : sysconf(_SC_NPROCESSORS_CONF);
	loader->tracer.resolver = resolver_new(topo);

	int ret = loader->backend->open(&loader->tracer, options, err);

	if (ret)
		loader_free(loader);
	else
		*out = loader;
	return ret;
}

void loader_free(struct loader *loader)
{
	if (!loader)
		return;
	watcher_free(loader->watcher);
	title_finder_free(&loader->tracer.titles);
	resolver_free(loader->tracer.resolver);
	loader->backend->close(&loader->tracer);
	programs_free(loader->tracer.programs);
	free(loader->devices);
	free(loader);
}

uint32_t loader_features(const struct loader *loader)
{
	return programs_features(loader->tracer.programs);
}

uint64_t loader_sent_ns(const struct loader *loader)
{
	return MIN(loader->tracer.read_ns, resolver_held_since_ns(loader->tracer.resolver));
}

/* Reads from the kernel, and sends what does not have to wait for a cgroup's name. */
static void drain(struct loader *loader)
{
	struct tracer *tracer = &loader->tracer;
	/* The bound ensures that this returns even if events come faster than they can be used. */
	size_t batches = tracer->resolver->held.count / RELEASE_BATCH + 4;

	do
		loader->backend->read(tracer);
	while (resolver_release(tracer->resolver, clock_now_ns(), tracer->read_ns, RELEASE_BATCH) &&
	       --batches);
}

/* Waits until all that has been read so far has been sent, and goes on reading meanwhile. */
static void send_held(struct loader *loader)
{
	struct tracer *tracer = &loader->tracer;
	uint64_t until_ns = tracer->read_ns;

	for (;;) {
		bool more =
			resolver_release(tracer->resolver, clock_now_ns(), until_ns, RELEASE_BATCH);

		if (resolver_held_since_ns(tracer->resolver) > until_ns)
			return;
		if (!more)
			clock_sleep_ns(NS_PER_MS);
		loader->backend->read(tracer);
	}
}

/*
 * Returns whether no counter has moved and nothing is in flight. The readings that open and close
 * the window are made on this thread, because they must fall between two known points of the
 * stream. Reading `stat` takes no lock, so it cannot block.
 */
static bool read_diskstats(struct loader *loader)
{
	bool at_rest = true;

	for (size_t i = 0; i < loader->tracer.topo->count; i++) {
		struct device_state *state = &loader->devices[i];
		struct diskstat before = state->stat;

		state->has_stat =
			topology_device_diskstat(&loader->tracer.topo->devices[i], &state->stat);
		if (state->has_stat && (state->stat.field[DS_IN_FLIGHT] ||
					memcmp(&before, &state->stat, sizeof(before)) != 0))
			at_rest = false;
	}
	loader->diskstats_read_ns = clock_now_ns();
	return at_rest;
}

static void send_diskstat(struct loader *loader, uint16_t dev, const struct diskstat *stat)
{
	tracer_send_fact(&loader->tracer,
			 (struct event){ .type = EV_DISKSTAT, .dev = dev, .diskstat = stat });
}

static void send_diskstats(struct loader *loader)
{
	for (size_t i = 0; i < loader->tracer.topo->count; i++)
		if (loader->devices[i].has_stat)
			send_diskstat(loader, i, &loader->devices[i].stat);
}

static void send_device(struct loader *loader, uint16_t dev)
{
	const struct device_info *info = &loader->tracer.topo->devices[dev].info;

	loader->devices = xreallocarray(loader->devices, dev + 1, sizeof(*loader->devices));
	loader->devices[dev] = (struct device_state){ 0 };
	loader->nr_targets += info->role == ROLE_TARGET;
	tracer_send_fact(&loader->tracer,
			 (struct event){ .type = EV_DEVICE, .dev = dev, .device = info });
}

static void apply_observation(struct loader *loader, const struct observation *seen)
{
	struct tracer *tracer = &loader->tracer;

	switch (seen->type) {
	case EV_DEVICE:
		topology_append(tracer->topo, &seen->device);
		if (programs_follow(tracer->programs, tracer->topo, seen->dev))
			notice("%s has appeared, but there is no room to trace it",
			       seen->device.info.name);
		send_device(loader, seen->dev);
		break;
	case EV_REMOVED:
		tracer->topo->devices[seen->dev].removed = true;
		loader->nr_targets -= tracer->topo->devices[seen->dev].info.role == ROLE_TARGET;
		programs_forget(tracer->programs, seen->dev);
		tracer_send_fact(tracer, (struct event){ .type = EV_REMOVED, .dev = seen->dev });
		break;
	case EV_CHANGE:
		device_apply_change(&tracer->topo->devices[seen->dev].info, &seen->change);
		tracer_send_fact(tracer, (struct event){ .type = EV_CHANGE,
							 .dev = seen->dev,
							 .change = &seen->change });
		break;
	case EV_DISKSTAT:
		/* A reading that is older than the last one would look like counters that wrapped.
		 */
		if (seen->since_ns >= loader->diskstats_read_ns)
			send_diskstat(loader, seen->dev, &seen->diskstat);
		break;
	default:
		break;
	}
}

void loader_start(struct loader *loader, const struct event_sink *sink)
{
	struct tracer *tracer = &loader->tracer;
	struct trace_info trace = { .features = loader_features(loader) };
	struct loss before_start = { 0 };
	struct utsname uts;
	int ret = watcher_start(tracer->topo, &loader->watcher);

	if (ret) {
		notice("cannot start a thread: %s", strerror(-ret));
		exit(1);
	}
	resolver_start(tracer->resolver, sink);
	if (loader->backend == &rings_backend)
		title_finder_start(&tracer->titles);
	if (!uname(&uts))
		snprintf(trace.kernel, sizeof(trace.kernel), "%s", uts.release);
	trace.unix_offset_ns = clock_to_unix_ns(0);
	programs_add_misses(tracer->programs, &before_start);
	tracer->read_ns = clock_now_ns();
	loader->backend->begin(tracer);
	programs_set_tracing(tracer->programs, true);
	for (size_t i = 0; i < tracer->topo->count; i++)
		send_device(loader, i);
	tracer_send_fact(tracer, (struct event){ .type = EV_START, .trace = &trace });

	/* Whatever completed before tracing began must be in the first readings. */
	clock_sleep_ns(ACCOUNTING_NS);
	read_diskstats(loader);
	clock_sleep_ns(CLOCK_SKEW_NS + VISIBILITY_NS);
	drain(loader);
	send_diskstats(loader);
}

static void send_titles(struct tracer *tracer)
{
	for (struct process_title title; title_finder_next(&tracer->titles, &title);)
		tracer_send_fact(tracer, (struct event){ .type = EV_TITLE, .title = &title });
}

bool loader_drain(struct loader *loader)
{
	const struct tracer *tracer = &loader->tracer;
	size_t nr_devices = tracer->topo->count;

	drain(loader);
	send_titles(&loader->tracer);
	for (const struct observation *seen;
	     (seen = watcher_next(loader->watcher, tracer->read_ns, 0));)
		apply_observation(loader, seen);
	if (tracer->topo->count > nr_devices)
		watcher_set_traced(loader->watcher, tracer->topo->count);
	return loader->nr_targets || tracer->topo->all_disks;
}

void loader_settle(struct loader *loader)
{
	uint64_t give_up_ns = clock_now_ns() + SETTLE_NS;

	while (!read_diskstats(loader) && clock_now_ns() < give_up_ns) {
		clock_sleep_ns(ACCOUNTING_NS);
		drain(loader);
	}
}

/* Whatever completed before EV_CLOSING must be in the readings that follow it. */
static void close_window(struct loader *loader)
{
	drain(loader);
	tracer_send_fact(&loader->tracer, (struct event){ .type = EV_CLOSING });
	clock_sleep_ns(ACCOUNTING_NS);
	read_diskstats(loader);
	clock_sleep_ns(loader->backend->request_visible_ns);
}

void loader_checkpoint(struct loader *loader)
{
	close_window(loader);
	clock_sleep_ns(CLOCK_SKEW_NS + VISIBILITY_NS);
	loader->backend->read_all(&loader->tracer);
	send_diskstats(loader);
	send_held(loader);
}

/* Applies the watcher's last poll. It is too late for new disks and for readings. */
static void finish_watching(struct loader *loader, uint64_t timeout_ns)
{
	const struct observation *seen;

	while ((seen = watcher_next(loader->watcher, UINT64_MAX, timeout_ns)))
		if (seen->type != EV_DEVICE && seen->type != EV_DISKSTAT &&
		    seen->dev < loader->tracer.topo->count)
			apply_observation(loader, seen);
}

void loader_stop(struct loader *loader)
{
	struct tracer *tracer = &loader->tracer;

	watcher_stop(loader->watcher);
	close_window(loader);
	programs_set_tracing(tracer->programs, false);

	uint64_t give_up_ns = clock_now_ns() + SETTLE_NS;

	do
		clock_sleep_ns(2 * CLOCK_SKEW_NS + VISIBILITY_NS);
	while (loader->backend->is_busy(tracer) && clock_now_ns() < give_up_ns);
	finish_watching(loader, 0);
	loader->backend->read_all(tracer);
	send_diskstats(loader);

	/* The waits that follow must not lengthen the window. */
	finish_watching(loader, SETTLE_NS);
	if (tracer->titles.thread)
		work_queue_wait(tracer->titles.thread, SETTLE_NS);
	send_titles(tracer);
	tracer_send_fact(tracer, (struct event){ .type = EV_END });
	while (resolver_held_since_ns(tracer->resolver) != UINT64_MAX) {
		clock_sleep_ns(NS_PER_MS);
		resolver_release(tracer->resolver, clock_now_ns(), tracer->read_ns, SIZE_MAX);
	}
}
