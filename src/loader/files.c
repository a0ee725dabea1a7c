/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/files.h"

#include <bpf/libbpf.h>
#include <sys/random.h>
#include <sys/sysmacros.h>

#include "loader/decode.h"
#include "os/sysfs.h"

SAME(WIRE_FILE_UNKNOWN, FILE_UNKNOWN);
SAME(WIRE_FILE_DATA, FILE_DATA);
SAME(WIRE_FILE_JOURNAL, FILE_JOURNAL);
SAME(WIRE_FILE_METADATA, FILE_METADATA);
SAME(WIRE_FILE_SWAP, FILE_SWAP);
SAME(WIRE_FILE_RAW, FILE_RAW);
SAME(WIRE_FILE_HAS_INODE, FILE_HAS_INODE);
SAME(WIRE_FILE_NO_DATA, FILE_NO_DATA);
SAME(WIRE_FILE_SET_BITS, FILE_SET_BITS);

#define MAX_STACK_HEIGHT 16

typedef void upper_fn(void *ctx, uint32_t devt, uint16_t dev, bool is_holder);

static uint32_t devt_in(const char *dir)
{
	unsigned int high = 0, low = 0;
	char text[32];

	sysfs_text(dir, "dev", text, sizeof(text));
	sscanf(text, "%u:%u", &high, &low);
	return wire_devt(high, low);
}

/* Visits a device, its partitions, and the dm and md devices on top of any of them. */
static void visit_uppers(const char *dir, uint16_t dev, int height, upper_fn *visit, void *ctx)
{
	CLEANUP(paths_free) struct paths holders = { 0 }, partitions = { 0 };
	AUTO_FREE char *holders_dir = xasprintf("%s/holders", dir);

	visit(ctx, devt_in(dir), dev, height > 0);
	if (height == MAX_STACK_HEIGHT)
		return;
	paths_add_matches(&holders, holders_dir, "*");
	for (size_t i = 0; i < holders.count; i++)
		visit_uppers(holders.path[i], dev, height + 1, visit, ctx);
	paths_add_matches(&partitions, dir, "*[0-9]");
	for (size_t i = 0; i < partitions.count; i++)
		if (sysfs_has(partitions.path[i], "partition"))
			visit_uppers(partitions.path[i], dev, height, visit, ctx);
}

static void visit_all_uppers(const struct topology *topo, upper_fn *visit, void *ctx)
{
	for (size_t i = 0; i < topo->count; i++)
		if (topo->devices[i].info.role != ROLE_CARRIER)
			visit_uppers(topo->devices[i].dir, i, 0, visit, ctx);
}

struct stack_search {
	const struct topology *topo;
	struct wire_files *config;
};

static void note_holder(void *ctx, uint32_t devt, uint16_t dev, bool is_holder)
{
	struct stack_search *search = ctx;

	if (!is_holder)
		return;
	search->config->has_stacks = true;
	for (size_t i = 0; i < search->topo->count; i++) {
		const struct device_info *info = &search->topo->devices[i].info;

		if (wire_devt(info->major, info->minor) == devt)
			return;
	}
	search->config->has_untraced_uppers = true;
}

void file_finder_configure(struct wire_files *config, const struct topology *topo)
{
	if (getrandom(&config->salt, sizeof(config->salt), GRND_NONBLOCK) < 0)
		config->salt = clock_now_ns();
	/* With no target named, a stack may appear later, and is then traced whole. */
	config->has_stacks = topo->all_disks;
	if (!topo->all_disks)
		visit_all_uppers(topo, note_holder, &(struct stack_search){ topo, config });
}

static void add_upper(void *ctx, uint32_t devt, uint16_t dev, bool is_holder)
{
	struct file_finder *finder = ctx;

	programs_add_upper(finder->programs, devt, dev);
	/* btrfs gives its file systems numbers of their own. */
	for (size_t i = 0; i < finder->mounts.count; i++) {
		const struct mount *mount = &finder->mounts.mounts[i];

		if (mount->source && wire_devt(major(mount->source), minor(mount->source)) == devt)
			programs_add_upper(finder->programs, minor(mount->file_system), dev);
	}
}

static int keep_name(void *ctx, void *data, size_t size)
{
	struct file_finder *finder = ctx;
	const struct wire_file *name = data;

	*(void **)queue_push(&finder->early) = xmemdup(name, sizeof(*name) + name->path_bytes);
	return 0;
}

int file_finder_open(struct file_finder *finder, struct programs *programs,
		     struct resolver *resolver, struct error *err)
{
	finder->programs = programs;
	finder->resolver = resolver;
	finder->early.item_size = sizeof(struct wire_file *);
	finder->ids = xcalloc(BIT(FILE_SET_BITS), sizeof(*finder->ids));
	mount_table_open(&finder->mounts);
	visit_all_uppers(resolver->topo, add_upper, finder);
	finder->names = ring_buffer__new(programs_file_names_fd(programs), keep_name, finder, NULL);
	return finder->names ? 0 : fail(err, errno, "cannot map the buffer of file names: %m");
}

void file_finder_free(struct file_finder *finder)
{
	if (!finder->ids)
		return;
	ring_buffer__free(finder->names);
	for (void **name; (name = queue_first(&finder->early)); queue_pop(&finder->early))
		free(*name);
	queue_free(&finder->early);
	mount_table_free(&finder->mounts);
	free(finder->ids);
}

/* The record has the names from the file upwards. Returns "/folder/file", or for the root "//". */
static char *path_in_file_system(const struct wire_file *name)
{
	char *path = xcalloc(name->path_bytes + 1, 1);

	for (size_t at = 0; at < name->path_bytes;) {
		size_t length = strnlen(name->path + at, name->path_bytes - at - 1);
		char *out = path + name->path_bytes - at - length - 1;

		*out = '/';
		memcpy(out + 1, name->path + at, length);
		at += length + 1;
	}
	return path;
}

static void send_name(struct file_finder *finder, const struct wire_file *wire, uint32_t pid,
		      uint64_t time_ns)
{
	struct file_name name = { wire->id, wire->inode, "", .deleted = wire->deleted };
	uint64_t *set = finder->ids[wire_file_set(wire_file_tag(wire->id))];
	AUTO_FREE char *within = path_in_file_system(wire), *path = NULL;
	size_t at = 0;

	while (at < FILE_SET_SIZE - 1 && set[at] != wire->id)
		at++;
	memmove(set + 1, set, at * sizeof(*set));
	set[0] = wire->id;

	if (*within)
		path = mount_table_find(
			&finder->mounts,
			makedev(wire->file_system >> 20, wire->file_system & 0xfffff),
			strcmp(within, "//") ? within : "", pid, &name.seen_by);
	if (path && strlen(path) < PATH_MAX)
		name.path = path;
	resolver_send_fact(finder->resolver,
			   &(struct event){ .type = EV_FILE, .time_ns = time_ns, .file = &name });
}

void file_finder_send_names(struct file_finder *finder, uint32_t pid, uint64_t time_ns)
{
	struct wire_file **name;

	if (time_ns >= finder->read_ns) {
		finder->read_ns = clock_now_ns() - CLOCK_SKEW_NS;
		ring_buffer__consume(finder->names);
	}
	while ((name = queue_first(&finder->early)) && (*name)->time_ns <= time_ns) {
		send_name(finder, *name, pid, time_ns);
		free(*name);
		queue_pop(&finder->early);
	}
	finder->due_ns = name ? MIN((*name)->time_ns, finder->read_ns) : finder->read_ns;
}

void file_finder_tick(struct file_finder *finder, uint64_t now_ns)
{
	if (!finder->ids)
		return;
	programs_set_file_epoch(finder->programs, now_ns / NS_PER_S);
	mount_table_update(&finder->mounts);
}
