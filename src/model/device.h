/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of a block device, and the kernel's own counters for it. */
#pragma once

#include "util/base.h"

#define MAX_DEVICES 4096
#define MAX_LOWER 256
#define NO_DEVICE UINT16_MAX

enum device_role {
	ROLE_TARGET,  /* named by the user, or one of all disks */
	ROLE_LOWER,   /* lies below a target */
	ROLE_CARRIER, /* the disk of a traced partition: followed, but not reported */
};

enum device_driver {
	DRIVER_OTHER,
	DRIVER_SCSI,
	DRIVER_NVME,
};

/* Queue settings that are numbers. The order is that of setting_defs. */
enum setting {
	SETTING_NR_REQUESTS,
	SETTING_HW_QUEUES,
	SETTING_HW_DEPTH,
	SETTING_DEVICE_DEPTH,
	SETTING_MAX_SECTORS_KB,
	SETTING_MAX_SEGMENTS,
	SETTING_LOGICAL_BLOCK,
	SETTING_PHYSICAL_BLOCK,
	SETTING_ROTATIONAL,
	SETTING_NOMERGES,
	SETTING_READ_AHEAD_KB,
	SETTING_WBT_LAT_US,
	SETTING_FUA,
	SETTING_IOSTATS,
	SETTING_SLICE_IDLE,
	SETTING_STRICT_GUARANTEES,
	SETTING_LOW_LATENCY,
	SETTING_READ_EXPIRE,
	SETTING_WRITE_EXPIRE,
	SETTING_READ_LAT_NS,
	SETTING_WRITE_LAT_NS,
	SETTING_MAX_HW_SECTORS_KB,
	SETTING_NR_ZONES,
	NR_SETTINGS
};

#define SETTING_UNKNOWN (-1)

struct setting_def {
	const char *name;
	const char *path; /* below the disk's folder in sysfs; NULL if it is not one file */
};

extern const struct setting_def setting_defs[NR_SETTINGS];

struct device_info {
	char name[32];	       /* the kernel's: "sdb", "dm-3" */
	char alias[128];       /* device-mapper's name, or the disk's model; may be empty */
	uint32_t major, minor; /* 0:0 for a hidden NVMe path */
	uint64_t start_sector; /* of a partition on its disk */
	uint64_t nr_sectors;   /* 0 if unknown */
	uint16_t disk;	       /* the whole disk's index; its own, unless this is a partition */
	enum device_role role;
	enum device_driver driver;
	bool bio_based;	    /* dm, md, zram: no requests, so Q and completion only */
	char scheduler[32]; /* empty if unknown */
	char write_cache[32];
	int64_t settings[NR_SETTINGS];
	uint16_t nr_lower;
	uint16_t lower[MAX_LOWER]; /* the devices directly below */
	/* A line "DEVICE TYPE OPTIONS" for each file system on it or on one of its partitions. */
	char mounts[1024];
};

/*
 * A setting of a device that changed during the trace, between since_ns and the event's time. The
 * name is "scheduler", "write_cache", "size_bytes", or one in setting_defs.
 */
struct device_change {
	uint64_t since_ns;
	char name[32], from[32], to[32];
};

/* A change as a report lists it. It happened by until_ns. */
struct noted_change {
	struct device_change change;
	uint64_t until_ns;
};

/* A report lists this many for each device, and counts the rest. */
#define MAX_NOTED_CHANGES 32

#define NR_CHANGEABLE (3 + NR_SETTINGS)

/*
 * Compares one of the NR_CHANGEABLE settings. Returns true, and fills in all but since_ns, if it is
 * known in both descriptions and differs.
 */
bool device_find_change(const struct device_info *before, const struct device_info *after,
			size_t index, struct device_change *change);

/* Updates a description. A setting with an unknown name is ignored. */
void device_apply_change(struct device_info *info, const struct device_change *change);

/* Whether it is an md array of level 4, 5 or 6. */
bool device_has_parity(const struct device_info *info);

/* The 17 fields of /sys/block/X/stat, in its order. */
enum diskstat_field {
	DS_READ_IOS,
	DS_READ_MERGES,
	DS_READ_SECTORS,
	DS_READ_MS,
	DS_WRITE_IOS,
	DS_WRITE_MERGES,
	DS_WRITE_SECTORS,
	DS_WRITE_MS,
	DS_IN_FLIGHT,
	DS_BUSY_MS,
	DS_QUEUE_MS,
	DS_DISCARD_IOS,
	DS_DISCARD_MERGES,
	DS_DISCARD_SECTORS,
	DS_DISCARD_MS,
	DS_FLUSH_IOS,
	DS_FLUSH_MS,
	NR_DS_FIELDS
};

struct diskstat {
	uint64_t field[NR_DS_FIELDS];
};
