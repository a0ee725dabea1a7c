/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/layers.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <linux/dm-ioctl.h>
#include <linux/loop.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "os/sysfs.h"

#define DM_TABLE_BYTES (64 << 10)

struct device_folder device_folder(dev_t dev)
{
	struct device_folder folder;

	snprintf(folder.s, sizeof(folder.s), "/sys/dev/block/%u:%u", major(dev), minor(dev));
	return folder;
}

/* 0 if the file is missing. */
static dev_t read_number(const char *folder, const char *name)
{
	unsigned int high, low;
	char text[32];

	sysfs_text(folder, name, text, sizeof(text));
	return sscanf(text, "%u:%u", &high, &low) == 2 ? makedev(high, low) : 0;
}

dev_t device_disk(dev_t dev)
{
	struct device_folder folder = device_folder(dev);

	return sysfs_has(folder.s, "partition") ? read_number(folder.s, "../dev") ?: dev : dev;
}

bool device_has_partitions(dev_t dev)
{
	AUTO_FREE char *pattern = xasprintf("%s/*/partition", device_folder(dev).s);
	CLEANUP(globfree) glob_t found = { 0 };

	return !glob(pattern, 0, NULL, &found);
}

/* The caller frees it. */
static char *node_path(dev_t dev)
{
	char link[PATH_MAX + 1] = "";

	if (readlink(device_folder(dev).s, link, PATH_MAX) < 0)
		return xasprintf("/dev/block/%u:%u", major(dev), minor(dev));

	char *path = xasprintf("/dev/%s", basename(link));

	for (char *slash; (slash = strchr(path, '!'));)
		*slash = '/'; /* sysfs writes cciss/c0d0 as cciss!c0d0 */
	return path;
}

/* `file` names a lower store that is a file. */
static void add(struct layers *layers, struct layer layer, const char *file)
{
	layer.upper_path = node_path(layer.upper.dev);
	layer.lower_path = layer.lower.ino ? xstrdup(file) : node_path(layer.lower.dev);
	layers->all = xreallocarray(layers->all, layers->count + 1, sizeof(layer));
	layers->all[layers->count++] = layer;
}

static uint64_t sectors_as_bytes(const char *folder, const char *name)
{
	return (uint64_t)MAX(sysfs_number(folder, name), 0) * SECTOR_BYTES;
}

static void add_partition(struct layers *layers, const char *folder, dev_t dev)
{
	add(layers,
	    (struct layer){ .kind = LAYER_PARTITION,
			    .upper = { dev, 0 },
			    .lower = { read_number(folder, "../dev"), 0 },
			    .lower_start = sectors_as_bytes(folder, "start"),
			    .bytes = sectors_as_bytes(folder, "size") },
	    "");
}

/* The ioctl also knows a file that was deleted or lies in another namespace, but needs root. */
static void add_loop(struct layers *layers, const char *folder, dev_t dev)
{
	struct layer layer = { .kind = LAYER_LOOP,
			       .upper = { dev, 0 },
			       .lower_start = MAX(sysfs_number(folder, "loop/offset"), 0),
			       .bytes = sectors_as_bytes(folder, "size") };
	AUTO_FREE char *node = node_path(dev);
	AUTO_CLOSE int fd = open(node, O_RDONLY | O_CLOEXEC);
	struct loop_info64 info;
	char file[PATH_MAX];
	struct stat st;

	sysfs_text(folder, "loop/backing_file", file, sizeof(file));
	if (fd >= 0 && !ioctl(fd, LOOP_GET_STATUS64, &info))
		layer.lower = info.lo_rdevice ? (struct store){ info.lo_rdevice, 0 } :
						(struct store){ info.lo_device, info.lo_inode };
	else if (!stat(file, &st))
		layer.lower = store_of(&st);
	else
		return;
	add(layers, layer, file);
}

static void drop_from(struct layers *layers, size_t first)
{
	for (; layers->count > first; layers->count--) {
		free(layers->all[layers->count - 1].upper_path);
		free(layers->all[layers->count - 1].lower_path);
	}
}

static bool add_linear_segment(struct layers *layers, dev_t dev, const struct dm_target_spec *spec)
{
	unsigned int high, low;
	uint64_t sector;

	if (strcmp(spec->target_type, "linear") != 0 ||
	    sscanf((const char *)(spec + 1), "%u:%u %" SCNu64, &high, &low, &sector) != 3)
		return false;
	add(layers,
	    (struct layer){ .kind = LAYER_HOLDER,
			    .upper = { dev, 0 },
			    .lower = { makedev(high, low), 0 },
			    .upper_start = spec->sector_start * SECTOR_BYTES,
			    .lower_start = sector * SECTOR_BYTES,
			    .bytes = spec->length * SECTOR_BYTES },
	    "");
	return true;
}

/* Adds nothing and returns false unless the whole table can be read and is linear. */
static bool add_linear_table(struct layers *layers, dev_t dev)
{
	AUTO_CLOSE int control = open("/dev/mapper/control", O_RDONLY | O_CLOEXEC);
	AUTO_FREE struct dm_ioctl *table = xcalloc(1, DM_TABLE_BYTES);
	size_t first = layers->count;

	*table = (struct dm_ioctl){ .version = { DM_VERSION_MAJOR },
				    .data_size = DM_TABLE_BYTES,
				    .data_start = sizeof(*table),
				    .flags = DM_STATUS_TABLE_FLAG | DM_SECURE_DATA_FLAG,
				    .dev = dev };

	bool linear = control >= 0 && !ioctl(control, DM_TABLE_STATUS, table) &&
		      !(table->flags & DM_BUFFER_FULL_FLAG) && table->target_count;

	for (uint32_t i = 0, offset = 0; linear && i < table->target_count; i++) {
		const struct dm_target_spec *spec =
			(const void *)((const char *)table + table->data_start + offset);

		linear = add_linear_segment(layers, dev, spec);
		offset = spec->next;
	}
	explicit_bzero(table, DM_TABLE_BYTES); /* a table of dm-crypt can hold its key */
	if (!linear)
		drop_from(layers, first);
	return linear;
}

static void add_holder(struct layers *layers, const char *folder, dev_t dev)
{
	CLEANUP(paths_free) struct paths members = { 0 };
	AUTO_FREE char *slaves = xasprintf("%s/slaves", folder);

	paths_add_matches(&members, slaves, "*");
	if (members.count && sysfs_has(folder, "dm") && add_linear_table(layers, dev))
		return;
	for (size_t i = 0; i < members.count; i++)
		add(layers,
		    (struct layer){ .kind = LAYER_HOLDER,
				    .upper = { dev, 0 },
				    .lower = { read_number(members.path[i], "dev"), 0 } },
		    "");
}

void layers_read(struct layers *layers)
{
	CLEANUP(paths_free) struct paths folders = { 0 };

	paths_add_matches(&folders, "/sys/class/block", "*");
	for (size_t i = 0; i < folders.count; i++) {
		const char *folder = folders.path[i];
		dev_t dev = read_number(folder, "dev");

		if (!dev)
			continue; /* a hidden path of an NVMe namespace */
		if (sysfs_has(folder, "partition"))
			add_partition(layers, folder, dev);
		else if (sysfs_has(folder, "loop"))
			add_loop(layers, folder, dev);
		else
			add_holder(layers, folder, dev);
	}
}

void layers_free(struct layers *layers)
{
	drop_from(layers, 0);
	free(layers->all);
	layers->all = NULL;
}
