/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/watcher.h"

#include "loader/backend.h"
#include "os/cpu.h"
#include "os/sysfs.h"

#define POLL_EVERY_NS (250 * NS_PER_MS)

/* A disk may become ready, or leave sysfs, some time after its uevent. */
#define POLL_AFTER_UEVENT_NS NS_PER_S

/* The settings are some 25 files for each device, so reading them may take 0.1% of one CPU. */
#define SETTINGS_EVERY_NS NS_PER_S
#define SETTINGS_SHARE 1000

/* The 32-bit times in `stat` wrap between two readings only above a mean depth of 140,000. */
#define READING_EVERY_NS (30 * NS_PER_S)

/* A request is the number of traced devices, or this. */
#define REQUEST_STOP SIZE_MAX

struct watcher {
	struct thread thread;
	struct mailbox requests, observations;

	/* The thread's own. */
	struct topology topo;
	size_t nr_traced;
	/* When the last pass over the settings began, and when the next is due. */
	uint64_t settings_read_ns, settings_due_ns;
	/* The kernel's count of uevents, and when it was last seen to rise. */
	int64_t nr_uevents;
	uint64_t uevent_ns;

	/* The reader's own. */
	struct observation next;
	bool has_next, is_running;
};

static void send_observation(struct watcher *watcher, struct observation *seen)
{
	seen->time_ns = clock_now_ns();
	mailbox_send(&watcher->observations, seen);
}

static void read_diskstats(struct watcher *watcher, size_t first)
{
	for (size_t i = first; i < watcher->nr_traced; i++) {
		struct observation seen = { .type = EV_DISKSTAT,
					    .dev = i,
					    .since_ns = clock_now_ns() };

		if (topology_device_diskstat(&watcher->topo.devices[i], &seen.diskstat))
			send_observation(watcher, &seen);
	}
}

static void find_removed(struct watcher *watcher)
{
	for (size_t i = 0; i < watcher->topo.count; i++) {
		struct topology_device *device = &watcher->topo.devices[i];

		if (device->removed || topology_is_present(device))
			continue;
		device->removed = true;
		send_observation(watcher, &(struct observation){ .type = EV_REMOVED, .dev = i });
	}
}

static void find_changes(struct watcher *watcher)
{
	uint64_t start_ns = clock_now_ns(), start_cpu_ns = cpu_thread_time_ns();

	for (size_t i = 0; i < watcher->topo.count; i++) {
		const struct topology_device *device = &watcher->topo.devices[i];
		struct device_info before = device->info;
		struct observation seen = { .type = EV_CHANGE, .dev = i };

		if (device->removed || before.role == ROLE_CARRIER)
			continue;
		topology_reread_settings(&watcher->topo, i);
		seen.change.since_ns = watcher->settings_read_ns;
		/* A disk's size becomes 0 as it is removed, which is not a resize. */
		for (size_t index = 0; index < NR_CHANGEABLE; index++)
			if (device_find_change(&before, &device->info, index, &seen.change) &&
			    topology_is_present(device))
				send_observation(watcher, &seen);
	}
	watcher->settings_read_ns = start_ns;
	watcher->settings_due_ns =
		start_ns +
		MAX(SETTINGS_EVERY_NS, (cpu_thread_time_ns() - start_cpu_ns) * SETTINGS_SHARE);
}

static void find_new_disks(struct watcher *watcher)
{
	struct topology *topo = &watcher->topo;
	size_t first = topo->count;

	topology_add_new_disks(topo);
	for (size_t i = first; i < topo->count; i++)
		send_observation(watcher, &(struct observation){ .type = EV_DEVICE,
								 .dev = i,
								 .device = topo->devices[i] });
	if (topo->count > first && topo->count == MAX_DEVICES)
		notice("this trace has seen %d devices, and will take no more", MAX_DEVICES);
}

/* Serves the reader's requests until the given time. Returns false if it asks to stop. */
static bool serve_until(struct watcher *watcher, uint64_t until_ns)
{
	size_t request;

	while (mailbox_receive(&watcher->requests, &request,
			       until_ns - MIN(until_ns, clock_now_ns()))) {
		size_t first = watcher->nr_traced;

		if (request == REQUEST_STOP)
			return false;
		watcher->nr_traced = request;
		/* Whatever completed before these devices were traced must be in their counters. */
		clock_sleep_ns(ACCOUNTING_NS);
		read_diskstats(watcher, first);
	}
	return true;
}

/* This reads one file, where a poll reads some for every disk. */
static bool had_uevent(struct watcher *watcher)
{
	int64_t count = sysfs_number("/sys/kernel", "uevent_seqnum");
	uint64_t now_ns = clock_now_ns();

	if (count < 0 || count != watcher->nr_uevents)
		watcher->uevent_ns = now_ns;
	watcher->nr_uevents = count;
	return now_ns - watcher->uevent_ns < POLL_AFTER_UEVENT_NS;
}

static void watch(void *ctx)
{
	struct watcher *watcher = ctx;
	uint64_t next_reading_ns = clock_now_ns() + READING_EVERY_NS;

	while (serve_until(watcher, clock_now_ns() + POLL_EVERY_NS)) {
		bool settings_are_due = clock_now_ns() >= watcher->settings_due_ns;
		/* A hidden NVMe path comes and goes with no uevent of its own. */
		bool polls = had_uevent(watcher) || settings_are_due;

		if (polls)
			find_removed(watcher);
		if (settings_are_due)
			find_changes(watcher);
		if (polls && watcher->topo.all_disks)
			find_new_disks(watcher);
		if (clock_now_ns() >= next_reading_ns) {
			read_diskstats(watcher, 0);
			next_reading_ns = clock_now_ns() + READING_EVERY_NS;
		}
	}
	find_removed(watcher);
	find_changes(watcher);
	send_observation(watcher, &(struct observation){ .type = EV_END });
}

struct watcher *watcher_start(const struct topology *topo)
{
	struct watcher *watcher = xcalloc(1, sizeof(*watcher));

	watcher->requests = MAILBOX_OF(size_t);
	watcher->observations = MAILBOX_OF(struct observation);
	watcher->topo.all_disks = topo->all_disks;
	watcher->nr_traced = topo->count;
	watcher->settings_read_ns = clock_now_ns();
	watcher->settings_due_ns = watcher->settings_read_ns + SETTINGS_EVERY_NS;
	for (size_t i = 0; i < topo->count; i++)
		topology_append(&watcher->topo, &topo->devices[i]);
	watcher->is_running = true;
	thread_start_or_exit(&watcher->thread, watch, watcher);
	return watcher;
}

void watcher_free(struct watcher *watcher)
{
	/*
	 * Reading a queue's settings can block for as long as a hung device keeps the queue frozen.
	 * A thread that has not ended keeps its memory until the process ends.
	 */
	if (!watcher || watcher->is_running)
		return;
	thread_wait(&watcher->thread);
	queue_free(&watcher->requests.queue);
	queue_free(&watcher->observations.queue);
	topology_free(&watcher->topo);
	free(watcher);
}

void watcher_set_traced(struct watcher *watcher, size_t nr_devices)
{
	mailbox_send(&watcher->requests, &nr_devices);
}

void watcher_stop(struct watcher *watcher)
{
	mailbox_send(&watcher->requests, &(size_t){ REQUEST_STOP });
}

const struct observation *watcher_next(struct watcher *watcher, uint64_t until_ns,
				       uint64_t timeout_ns)
{
	if (!watcher->has_next && watcher->is_running)
		watcher->has_next =
			mailbox_receive(&watcher->observations, &watcher->next, timeout_ns);
	if (!watcher->has_next || watcher->next.time_ns > until_ns)
		return NULL;
	watcher->has_next = false;
	watcher->is_running &= watcher->next.type != EV_END;
	return &watcher->next;
}
