/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/device.h"

#include <inttypes.h>
#include <string.h>

const struct setting_def setting_defs[NR_SETTINGS] = {
	[SETTING_NR_REQUESTS] = { "nr_requests", "queue/nr_requests" },
	[SETTING_HW_QUEUES] = { "hw_queues", NULL },
	[SETTING_HW_DEPTH] = { "hw_depth", "mq/0/nr_tags" },
	[SETTING_DEVICE_DEPTH] = { "queue_depth", "device/queue_depth" },
	[SETTING_MAX_SECTORS_KB] = { "max_sectors_kb", "queue/max_sectors_kb" },
	[SETTING_MAX_SEGMENTS] = { "max_segments", "queue/max_segments" },
	[SETTING_LOGICAL_BLOCK] = { "logical_block_size", "queue/logical_block_size" },
	[SETTING_PHYSICAL_BLOCK] = { "physical_block_size", "queue/physical_block_size" },
	[SETTING_ROTATIONAL] = { "rotational", "queue/rotational" },
	[SETTING_NOMERGES] = { "nomerges", "queue/nomerges" },
	[SETTING_READ_AHEAD_KB] = { "read_ahead_kb", "queue/read_ahead_kb" },
	[SETTING_WBT_LAT_US] = { "wbt_lat_usec", "queue/wbt_lat_usec" },
	[SETTING_FUA] = { "fua", "queue/fua" },
	[SETTING_IOSTATS] = { "iostats", "queue/iostats" },
	[SETTING_SLICE_IDLE] = { "slice_idle", "queue/iosched/slice_idle" },
	[SETTING_STRICT_GUARANTEES] = { "strict_guarantees", "queue/iosched/strict_guarantees" },
	[SETTING_LOW_LATENCY] = { "low_latency", "queue/iosched/low_latency" },
	[SETTING_READ_EXPIRE] = { "read_expire", "queue/iosched/read_expire" },
	[SETTING_WRITE_EXPIRE] = { "write_expire", "queue/iosched/write_expire" },
	[SETTING_READ_LAT_NS] = { "read_lat_nsec", "queue/iosched/read_lat_nsec" },
	[SETTING_WRITE_LAT_NS] = { "write_lat_nsec", "queue/iosched/write_lat_nsec" },
	[SETTING_MAX_HW_SECTORS_KB] = { "max_hw_sectors_kb", "queue/max_hw_sectors_kb" },
	[SETTING_NR_ZONES] = { "nr_zones", "queue/nr_zones" },
};

/* Returns the setting's name, and writes its value, which is empty if it is unknown. */
static const char *read_setting(const struct device_info *info, size_t index, char *text,
				size_t size)
{
	switch (index) {
	case 0:
		snprintf(text, size, "%s", info->scheduler);
		return "scheduler";
	case 1:
		snprintf(text, size, "%s", info->write_cache);
		return "write_cache";
	case 2:
		snprintf(text, size, "%" PRIu64, info->nr_sectors * SECTOR_BYTES);
		return "size_bytes";
	default:
		*text = '\0';
		if (info->settings[index - 3] != SETTING_UNKNOWN)
			snprintf(text, size, "%" PRId64, info->settings[index - 3]);
		return setting_defs[index - 3].name;
	}
}

bool device_find_change(const struct device_info *before, const struct device_info *after,
			size_t index, struct device_change *change)
{
	read_setting(before, index, change->from, sizeof(change->from));
	snprintf(change->name, sizeof(change->name), "%s",
		 read_setting(after, index, change->to, sizeof(change->to)));
	return *change->from && *change->to && strcmp(change->from, change->to) != 0;
}

void device_apply_change(struct device_info *info, const struct device_change *change)
{
	if (!strcmp(change->name, "scheduler"))
		snprintf(info->scheduler, sizeof(info->scheduler), "%s", change->to);
	else if (!strcmp(change->name, "write_cache"))
		snprintf(info->write_cache, sizeof(info->write_cache), "%s", change->to);
	else if (!strcmp(change->name, "size_bytes"))
		info->nr_sectors = strtoull(change->to, NULL, 10) / SECTOR_BYTES;
	for (int i = 0; i < NR_SETTINGS; i++)
		if (!strcmp(change->name, setting_defs[i].name))
			info->settings[i] = strtoll(change->to, NULL, 10);
}

bool device_has_parity(const struct device_info *info)
{
	return !strncmp(info->name, "md", strlen("md")) &&
	       !strncmp(info->alias, "raid", strlen("raid")) && info->alias[4] >= '4' &&
	       info->alias[4] <= '6';
}
