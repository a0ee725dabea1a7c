/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "loader/decode.h"
#include "loader/programs.h"
#include "os/sysfs.h"
#include "util/clock.h"

#define CLOCK_SKEW_NS (10 * NS_PER_US) /* between the programs' clock and ours */
#define ACCOUNTING_NS NS_PER_MS	       /* stat rises a little after C */
#define UNPLUG_NS (2 * NS_PER_MS)      /* for requests that stat counts already to reach I or D */
#define SETTLE_NS (250 * NS_PER_MS)
#define PRESENCE_CHECK_NS (250 * NS_PER_MS)
/* stat's 32-bit times wrap between two readings only above a mean depth of 140,000. */
#define READING_EVERY_NS (30 * NS_PER_S)

struct device_state {
	struct diskstat stat;
	bool has_stat;
};

struct loader {
	struct topology *topo;
	struct kernel kernel;
	struct ring_layout layout;
	struct light_layout light_layout;
	struct programs *programs;
	struct rings *rings; /* one of these two is NULL */
	struct light *light;
	struct decoder decoder;
	struct device_state *devices;
	uint64_t sent_ns; /* all before this time has been sent */
	uint64_t presence_check_ns, next_reading_ns;
};

static int print_libbpf(enum libbpf_print_level level, const char *fmt, va_list args) PRINTF(2, 0);

static int print_libbpf(enum libbpf_print_level level, const char *fmt, va_list args)
{
	return vfprintf(stderr, fmt, args);
}

static int possible_cpus(void)
{
	int nr_cpus = libbpf_num_possible_cpus();

	return nr_cpus > 0 ? nr_cpus : sysconf(_SC_NPROCESSORS_CONF);
}

static void plan_rings(struct loader *loader, uint64_t bytes_per_cpu)
{
	int nr_cpus = possible_cpus();
	AUTO_FREE bool *online = xcalloc(nr_cpus, sizeof(*online));

	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		AUTO_FREE char *dir = xasprintf("/sys/devices/system/cpu/cpu%d", cpu);

		/* A CPU that cannot be taken offline has no such file. */
		online[cpu] = sysfs_has(dir, ".") && sysfs_number(dir, "online") != 0;
	}
	rings_plan(&loader->layout, nr_cpus, online, bytes_per_cpu);
}

static int plan_light(struct loader *loader, uint64_t bytes_per_cpu, struct error *err)
{
	struct wire_light *config = &loader->kernel.config.light;

	light_plan(&loader->light_layout, possible_cpus(), bytes_per_cpu);
	config->set_mask = loader->light_layout.nr_sets - 1;
	config->row_mask = loader->light_layout.rows_per_bank - 1;
	config->named_flags = OPF_NAMED >> WIRE_FLAGS_SHIFT | loader->kernel.polled_flag;
	for (size_t i = 0; i < loader->topo->count && loader->decoder.partition_by_sector; i++) {
		const struct device_info *info = &loader->topo->devices[i].info;

		if (info->disk == i)
			continue;
		if (config->nr_partitions == WIRE_LIGHT_PARTITIONS)
			return fail(
				err, E2BIG,
				"on this kernel --light follows %d partitions at most; name their disks",
				WIRE_LIGHT_PARTITIONS);
		config->partitions[config->nr_partitions++] =
			(struct wire_partition){ info->start_sector, info->nr_sectors, info->disk,
						 i };
	}
	return 0;
}

static struct kernel_needs find_needs(const struct topology *topo,
				      const struct loader_options *options)
{
	struct kernel_needs needs = { .scsi = options->all_drivers,
				      .nvme = options->all_drivers,
				      .cookies = options->cookies };

	if (options->light)
		return (struct kernel_needs){ 0 };
	for (size_t i = 0; i < topo->count; i++) {
		const struct device_info *info = &topo->devices[i].info;

		needs.scsi |= info->driver == DRIVER_SCSI;
		needs.nvme |= info->driver == DRIVER_NVME;
		needs.bio_based |= info->bio_based;
	}
	return needs;
}

int loader_open(struct topology *topo, const struct loader_options *options, struct loader **out,
		struct error *err)
{
	struct loader *loader = xcalloc(1, sizeof(*loader));
	struct kernel_needs needs = find_needs(topo, options);
	const struct wire_config *config = &loader->kernel.config;

	libbpf_set_print(getenv("IOLAT_DEBUG") ? print_libbpf : NULL);
	loader->topo = topo;
	loader->devices = xcalloc(topo->count, sizeof(*loader->devices));

	int ret = kernel_probe(&loader->kernel, &needs, err);
	uint32_t features = (options->plugs ? FEATURE_PLUGS : 0) | (needs.scsi ? FEATURE_SCSI : 0) |
			    (needs.nvme ? FEATURE_NVME : 0) |
			    (config->scsi_result_offset >= 0 ? FEATURE_SCSI_STATUS : 0) |
			    (config->nvme_status_offset >= 0 ? FEATURE_NVME_STATUS : 0);

	loader->kernel.config.every_owner = options->every_owner;
	decoder_init(&loader->decoder, &loader->kernel, topo);
	if (options->light)
		ret = ret ?: plan_light(loader, options->buffer_bytes, err);
	else
		plan_rings(loader, options->buffer_bytes);
	if (!ret)
		ret = programs_open(&loader->kernel, topo,
				    options->light ? FEATURE_LIGHT : features, &loader->layout,
				    &loader->light_layout, &loader->programs, err);
	if (ret) {
		loader_free(loader);
		return ret;
	}
	if (options->light)
		loader->light = light_new(&loader->light_layout, &loader->decoder);
	else
		loader->rings = rings_new(&loader->layout, decoder_feed, &loader->decoder);
	*out = loader;
	return 0;
}

void loader_free(struct loader *loader)
{
	if (!loader)
		return;
	rings_free(loader->rings);
	light_free(loader->light);
	programs_free(loader->programs);
	decoder_close(&loader->decoder);
	free(loader->layout.first_ring_slots);
	free(loader->devices);
	free(loader);
}

uint32_t loader_features(const struct loader *loader)
{
	return programs_features(loader->programs);
}

static void send_fact(struct loader *loader, struct event ev)
{
	ev.time_ns = loader->sent_ns;
	event_send(&loader->decoder.sink, &ev);
}

static void deliver(struct loader *loader, uint64_t limit_ns)
{
	loader->sent_ns = MAX(loader->sent_ns, limit_ns);
	if (loader->rings)
		rings_deliver(loader->rings, loader->sent_ns);
}

static void send_loss(struct loader *loader, struct loss *loss)
{
	if (!loss->types)
		return;
	loss->until_ns = clock_now_ns() + CLOCK_SKEW_NS;
	if (loader->light)
		light_note_loss(loader->light, loss->until_ns);
	send_fact(loader, (struct event){ .type = EV_LOSS, .loss = loss });
}

/* Sends everything from before limit_ns, which lies in the past. A loss precedes what it affects.
 */
static void drain_until(struct loader *loader, uint64_t limit_ns)
{
	uint64_t first_drop_ns = rings_snapshot(loader->rings);
	struct loss misses = { 0 };

	if (VISIBILITY_NS)
		clock_sleep_ns(VISIBILITY_NS);
	programs_add_misses(loader->programs, &misses);
	send_loss(loader, &misses);
	if (first_drop_ns) {
		deliver(loader, MIN(first_drop_ns, limit_ns));
		for (uint32_t cpu = 0; cpu < loader->layout.nr_cpus; cpu++) {
			struct loss drops = { .cpu = cpu };

			rings_add_drops(loader->rings, cpu, &drops);
			send_loss(loader, &drops);
		}
	}
	deliver(loader, limit_ns);
}

static void collect(struct loader *loader, void (*how)(struct light *, uint64_t now_ns))
{
	struct loss misses = { 0 };

	programs_add_misses(loader->programs, &misses);
	send_loss(loader, &misses);
	for (uint32_t cpu = 0; cpu < loader->light_layout.nr_cpus; cpu++) {
		struct loss drops = { .cpu = cpu };

		light_add_drops(loader->light, cpu, &drops);
		send_loss(loader, &drops);
	}
	loader->sent_ns = clock_now_ns();
	how(loader->light, loader->sent_ns);
}

static void drain(struct loader *loader)
{
	if (loader->light)
		collect(loader, light_collect);
	else
		drain_until(loader, clock_now_ns() - CLOCK_SKEW_NS - VISIBILITY_NS);
}

/* Reads the counters from one device on. Returns whether none has moved and nothing is in flight.
 */
static bool read_diskstats(struct loader *loader, size_t first)
{
	bool at_rest = true;

	for (size_t i = first; i < loader->topo->count; i++) {
		const struct topology_device *device = &loader->topo->devices[i];
		struct device_state *state = &loader->devices[i];
		struct diskstat before = state->stat;

		state->has_stat = !device->removed && device->info.role != ROLE_CARRIER &&
				  topology_read_diskstat(device->dir, &state->stat);
		if (state->has_stat && (state->stat.field[DS_IN_FLIGHT] ||
					memcmp(&before, &state->stat, sizeof(before)) != 0))
			at_rest = false;
	}
	return at_rest;
}

static void send_diskstats(struct loader *loader, size_t first)
{
	for (size_t i = first; i < loader->topo->count; i++)
		if (loader->devices[i].has_stat)
			send_fact(loader, (struct event){ .type = EV_DISKSTAT,
							  .dev = i,
							  .diskstat = &loader->devices[i].stat });
}

/* Returns whether any target is left. */
static bool check_presence(struct loader *loader)
{
	bool target_left = false;

	for (size_t i = 0; i < loader->topo->count; i++) {
		struct topology_device *device = &loader->topo->devices[i];

		if (device->removed)
			continue;
		if (topology_is_present(device)) {
			target_left |= device->info.role == ROLE_TARGET;
			continue;
		}
		device->removed = true;
		programs_forget(loader->programs, i);
		send_fact(loader, (struct event){ .type = EV_REMOVED, .dev = i });
	}
	return target_left;
}

static void send_devices(struct loader *loader, size_t first)
{
	for (size_t i = first; i < loader->topo->count; i++)
		send_fact(loader, (struct event){ .type = EV_DEVICE,
						  .dev = i,
						  .device = &loader->topo->devices[i].info });
}

/* Whatever completed before these devices were traced must be in their counters already. */
static void open_diskstats(struct loader *loader, size_t first)
{
	clock_sleep_ns(ACCOUNTING_NS);
	read_diskstats(loader, first);
	clock_sleep_ns(CLOCK_SKEW_NS + VISIBILITY_NS);
	drain(loader);
	send_diskstats(loader, first);
}

static void follow_new_disks(struct loader *loader)
{
	struct topology *topo = loader->topo;
	size_t first = topo->count;

	topology_add_new_disks(topo);
	if (topo->count == first)
		return;
	loader->devices = xreallocarray(loader->devices, topo->count, sizeof(*loader->devices));
	for (size_t i = first; i < topo->count; i++) {
		loader->devices[i] = (struct device_state){ 0 };
		if (programs_follow(loader->programs, topo, i))
			notice("%s has appeared, but there is no room to trace it",
			       topo->devices[i].info.name);
	}
	if (topo->count == MAX_DEVICES)
		notice("this trace has seen %d devices, and will take no more", MAX_DEVICES);
	send_devices(loader, first);
	open_diskstats(loader, first);
}

void loader_start(struct loader *loader, const struct event_sink *sink)
{
	struct trace_info trace = { .features = loader_features(loader) };
	struct loss before_start = { 0 };
	struct utsname uts;

	if (!uname(&uts))
		snprintf(trace.kernel, sizeof(trace.kernel), "%s", uts.release);
	loader->decoder.sink = *sink;
	programs_add_misses(loader->programs, &before_start);
	deliver(loader, clock_now_ns());
	if (loader->light)
		light_begin(loader->light, loader->sent_ns);
	programs_set_tracing(loader->programs, true);
	send_devices(loader, 0);
	send_fact(loader, (struct event){ .type = EV_START, .trace = &trace });
	open_diskstats(loader, 0);
	loader->next_reading_ns = loader->sent_ns + READING_EVERY_NS;
}

bool loader_drain(struct loader *loader)
{
	bool reads_stat = loader->sent_ns >= loader->next_reading_ns;

	if (reads_stat)
		read_diskstats(loader, 0);
	drain(loader);
	if (reads_stat) {
		send_diskstats(loader, 0);
		loader->next_reading_ns = loader->sent_ns + READING_EVERY_NS;
	}
	if (loader->sent_ns < loader->presence_check_ns)
		return true;
	loader->presence_check_ns = loader->sent_ns + PRESENCE_CHECK_NS;

	bool target_left = check_presence(loader);

	if (loader->topo->all_disks)
		follow_new_disks(loader);
	return target_left || loader->topo->all_disks;
}

uint64_t loader_sent_ns(const struct loader *loader)
{
	return loader->sent_ns;
}

void loader_settle(struct loader *loader)
{
	uint64_t give_up_ns = clock_now_ns() + SETTLE_NS;

	while (!read_diskstats(loader, 0) && clock_now_ns() < give_up_ns) {
		clock_sleep_ns(ACCOUNTING_NS);
		drain(loader);
	}
}

/* Whatever completed before EV_CLOSING must be in these counters. */
static void close_diskstats(struct loader *loader)
{
	send_fact(loader, (struct event){ .type = EV_CLOSING });
	clock_sleep_ns(ACCOUNTING_NS);
	read_diskstats(loader, 0);
	if (loader->light)
		clock_sleep_ns(UNPLUG_NS);
}

static void send_the_rest(struct loader *loader)
{
	if (loader->light)
		collect(loader, light_collect_all);
	else
		drain(loader);
	send_diskstats(loader, 0);
}

void loader_checkpoint(struct loader *loader)
{
	drain(loader);
	close_diskstats(loader);
	clock_sleep_ns(CLOCK_SKEW_NS + VISIBILITY_NS);
	send_the_rest(loader);
}

static bool is_busy(const struct loader *loader)
{
	return loader->light ? light_busy(loader->light) : rings_busy(loader->rings);
}

void loader_stop(struct loader *loader)
{
	drain(loader);
	check_presence(loader);
	close_diskstats(loader);
	programs_set_tracing(loader->programs, false);

	uint64_t give_up_ns = clock_now_ns() + SETTLE_NS;

	do
		clock_sleep_ns(2 * CLOCK_SKEW_NS + VISIBILITY_NS);
	while (is_busy(loader) && clock_now_ns() < give_up_ns);
	send_the_rest(loader);
	send_fact(loader, (struct event){ .type = EV_END });
}
