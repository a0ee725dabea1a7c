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

static PRINTF(2, 0) int print_libbpf(enum libbpf_print_level level, const char *fmt, va_list args)
{
	/* Warnings include the verifier's log. The debugging messages list every relocation. */
	bool wanted = getenv("IOLAT_DEBUG") || (is_verbose && level != LIBBPF_DEBUG);

	return wanted ? vfprintf(stderr, fmt, args) : 0;
}

int loader_probe_kernel(struct loader *loader, const struct kernel_needs *needs, struct error *err)
{
	int ret = kernel_probe(&loader->kernel, needs, err);

	if (!ret && !loader->kernel.bios_know_cgroup)
		notice("this kernel's bios name no cgroup, so no I/O is charged to one");
	if (needs->files)
		file_finder_configure(&loader->kernel.config.files, loader->topo);
	for (size_t i = 0; i < loader->topo->count && !loader->kernel.bios_know_partition; i++)
		loader->partition_by_sector |= loader->topo->devices[i].info.disk != i;
	return ret;
}

void loader_send_fact(struct loader *loader, struct event ev)
{
	ev.time_ns = loader->read_ns;
	resolver_send_fact(loader->resolver, &ev);
}

void loader_send_loss(struct loader *loader, struct loss *loss)
{
	if (!loss->types)
		return;
	loader->loss_until_ns = loss->until_ns = clock_now_ns() + CLOCK_SKEW_NS;
	loader_send_fact(loader, (struct event){ .type = EV_LOSS, .loss = loss });
}

void loader_send_misses(struct loader *loader)
{
	struct loss misses = { 0 };

	programs_add_misses(loader->programs, &misses);
	loader_send_loss(loader, &misses);
}

static void say_what_is_left_out(uint32_t features)
{
	if (!(features & FEATURE_FILES))
		notice("files and dirtiers are left out, since iolat cannot read this kernel's pages; -v says why");
	else if (!(features & FEATURE_DIRTIERS))
		notice("writeback counts for kernel workers, since this kernel does not show who dirties pages; -v says why");
	if (!(features & FEATURE_WAITS))
		notice("waits are left out, since this kernel refuses their programs; -v says why");
}

int loader_open(struct topology *topo, const struct loader_options *options, struct loader **out,
		struct error *err)
{
	struct loader *loader = xcalloc(1, sizeof(*loader));

	libbpf_set_print(print_libbpf);

	int nr_cpus = libbpf_num_possible_cpus();

	loader->backend = options->light ? &light_backend : &rings_backend;
	loader->topo = topo;
	loader->wake_fd = -1;
	loader->nr_cpus = nr_cpus > 0 ? nr_cpus : sysconf(_SC_NPROCESSORS_CONF);
	loader->resolver = resolver_new(topo);

	int ret = loader->backend->open(loader, options, err);

	if (!ret && loader_features(loader) & FEATURE_FILES)
		ret = file_finder_open(&loader->files, loader->programs, loader->resolver, err);
	if (!ret && !options->block_only && !options->light)
		say_what_is_left_out(loader_features(loader));
	if (!ret)
		loader->sleeps = sleep_reader_new(loader);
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
	title_finder_free(&loader->titles);
	sleep_reader_free(loader->sleeps);
	file_finder_free(&loader->files);
	resolver_free(loader->resolver);
	loader->backend->close(loader);
	programs_free(loader->programs);
	free(loader->devices);
	free(loader);
}

uint32_t loader_features(const struct loader *loader)
{
	return programs_features(loader->programs);
}

uint64_t loader_pause_ns(const struct loader *loader)
{
	bool holds_events = resolver_held_since_ns(loader->resolver) != UINT64_MAX;

	return loader->is_idle && !holds_events ? LOADER_IDLE_NS : loader->backend->read_every_ns;
}

int loader_wake_fd(const struct loader *loader)
{
	return loader->wake_fd;
}

uint64_t loader_sent_ns(const struct loader *loader)
{
	return MIN(loader->read_ns, resolver_held_since_ns(loader->resolver));
}

/* Reads from the kernel, and sends what does not have to wait for a cgroup's name. */
static void drain(struct loader *loader)
{
	/* The bound ensures that this returns even if events come faster than they can be used. */
	size_t batches = loader->resolver->held.count / RELEASE_BATCH + 4;

	do
		loader->backend->read(loader);
	while (resolver_release(loader->resolver, clock_now_ns(), loader->read_ns, RELEASE_BATCH) &&
	       --batches);
}

/* Waits until all that has been read so far has been sent, and goes on reading meanwhile. */
static void send_held(struct loader *loader)
{
	uint64_t until_ns = loader->read_ns;

	for (;;) {
		bool more =
			resolver_release(loader->resolver, clock_now_ns(), until_ns, RELEASE_BATCH);

		if (resolver_held_since_ns(loader->resolver) > until_ns)
			return;
		if (!more)
			clock_sleep_ns(NS_PER_MS);
		loader->backend->read(loader);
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

	for (size_t i = 0; i < loader->topo->count; i++) {
		struct device_state *state = &loader->devices[i];
		struct diskstat before = state->stat;

		state->has_stat = topology_device_diskstat(&loader->topo->devices[i], &state->stat);
		if (state->has_stat && (state->stat.field[DS_IN_FLIGHT] ||
					memcmp(&before, &state->stat, sizeof(before)) != 0))
			at_rest = false;
	}
	loader->diskstats_read_ns = clock_now_ns();
	return at_rest;
}

static void send_diskstat(struct loader *loader, uint16_t dev, const struct diskstat *stat)
{
	loader_send_fact(loader,
			 (struct event){ .type = EV_DISKSTAT, .dev = dev, .diskstat = stat });
}

static void send_diskstats(struct loader *loader)
{
	for (size_t i = 0; i < loader->topo->count; i++)
		if (loader->devices[i].has_stat)
			send_diskstat(loader, i, &loader->devices[i].stat);
}

static void send_device(struct loader *loader, uint16_t dev)
{
	const struct device_info *info = &loader->topo->devices[dev].info;

	loader->devices = xreallocarray(loader->devices, dev + 1, sizeof(*loader->devices));
	loader->devices[dev] = (struct device_state){ 0 };
	loader->nr_targets += info->role == ROLE_TARGET;
	verbose("tracing %s (%u:%u), which takes %s", info->name, info->major, info->minor,
		info->bio_based ? "bios" : "requests");
	loader_send_fact(loader, (struct event){ .type = EV_DEVICE, .dev = dev, .device = info });
}

static void apply_observation(struct loader *loader, const struct observation *seen)
{

	switch (seen->type) {
	case EV_DEVICE:
		topology_append(loader->topo, &seen->device);
		if (programs_follow(loader->programs, loader->topo, seen->dev))
			notice("%s has appeared, but there is no room to trace it",
			       seen->device.info.name);
		send_device(loader, seen->dev);
		break;
	case EV_REMOVED:
		loader->topo->devices[seen->dev].removed = true;
		loader->nr_targets -= loader->topo->devices[seen->dev].info.role == ROLE_TARGET;
		programs_forget(loader->programs, seen->dev);
		loader_send_fact(loader, (struct event){ .type = EV_REMOVED, .dev = seen->dev });
		break;
	case EV_CHANGE:
		device_apply_change(&loader->topo->devices[seen->dev].info, &seen->change);
		loader_send_fact(loader, (struct event){ .type = EV_CHANGE,
							 .dev = seen->dev,
							 .change = &seen->change });
		break;
	case EV_DISKSTAT:
		/* A reading older than the last one would look like counters that wrapped. */
		if (seen->since_ns >= loader->diskstats_read_ns)
			send_diskstat(loader, seen->dev, &seen->diskstat);
		break;
	default:
		break;
	}
}

void loader_start(struct loader *loader, const struct event_sink *sink)
{
	struct trace_info trace = { .features = loader_features(loader) };
	struct loss before_start = { 0 };
	struct utsname uts;

	loader->watcher = watcher_start(loader->topo);
	resolver_start(loader->resolver, sink);
	if (loader->backend == &rings_backend)
		title_finder_start(&loader->titles);
	if (!uname(&uts))
		snprintf(trace.kernel, sizeof(trace.kernel), "%s", uts.release);
	trace.unix_offset_ns = clock_to_unix_ns(0);
	programs_add_misses(loader->programs, &before_start);
	loader->read_ns = clock_now_ns();
	loader->backend->begin(loader);
	programs_set_tracing(loader->programs, true);
	for (size_t i = 0; i < loader->topo->count; i++)
		send_device(loader, i);
	loader_send_fact(loader, (struct event){ .type = EV_START, .trace = &trace });
	sleep_reader_start(loader->sleeps);

	/* Whatever completed before tracing began must be in the first readings. */
	clock_sleep_ns(ACCOUNTING_NS);
	read_diskstats(loader);
	clock_sleep_ns(CLOCK_SKEW_NS);
	drain(loader);
	send_diskstats(loader);
}

static void send_titles(struct loader *loader)
{
	for (struct process_title title; title_finder_next(&loader->titles, &title);)
		loader_send_fact(loader, (struct event){ .type = EV_TITLE, .title = &title });
}

bool loader_drain(struct loader *loader)
{
	size_t nr_devices = loader->topo->count;

	file_finder_tick(&loader->files, loader->read_ns);
	sleep_reader_poll(loader->sleeps, false);
	drain(loader);
	send_titles(loader);
	for (const struct observation *seen;
	     (seen = watcher_next(loader->watcher, loader->read_ns, 0));)
		apply_observation(loader, seen);
	if (loader->topo->count > nr_devices)
		watcher_set_traced(loader->watcher, loader->topo->count);
	return loader->nr_targets || loader->topo->all_disks;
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
	sleep_reader_poll(loader->sleeps, true);
	drain(loader);
	loader_send_fact(loader, (struct event){ .type = EV_CLOSING });
	clock_sleep_ns(ACCOUNTING_NS);
	read_diskstats(loader);
	clock_sleep_ns(loader->backend->request_visible_ns);
}

void loader_checkpoint(struct loader *loader)
{
	close_window(loader);
	clock_sleep_ns(CLOCK_SKEW_NS);
	loader->backend->read_all(loader);
	send_diskstats(loader);
	send_held(loader);
}

/* Applies the watcher's last poll. It is too late for new disks and for readings. */
static void finish_watching(struct loader *loader, uint64_t timeout_ns)
{
	const struct observation *seen;

	while ((seen = watcher_next(loader->watcher, UINT64_MAX, timeout_ns)))
		if (seen->type != EV_DEVICE && seen->type != EV_DISKSTAT &&
		    seen->dev < loader->topo->count)
			apply_observation(loader, seen);
}

void loader_stop(struct loader *loader)
{

	watcher_stop(loader->watcher);
	close_window(loader);
	programs_set_tracing(loader->programs, false);

	uint64_t give_up_ns = clock_now_ns() + SETTLE_NS;

	do
		clock_sleep_ns(2 * CLOCK_SKEW_NS);
	while (loader->backend->is_busy(loader) && clock_now_ns() < give_up_ns);
	finish_watching(loader, 0);
	loader->backend->read_all(loader);
	send_diskstats(loader);

	/* The waits that follow must not lengthen the window. */
	finish_watching(loader, SETTLE_NS);
	if (loader->titles.thread)
		work_queue_wait(loader->titles.thread, SETTLE_NS);
	send_titles(loader);
	loader_send_fact(loader, (struct event){ .type = EV_END });
	while (resolver_held_since_ns(loader->resolver) != UINT64_MAX) {
		clock_sleep_ns(NS_PER_MS);
		resolver_release(loader->resolver, clock_now_ns(), loader->read_ns, SIZE_MAX);
	}
}
