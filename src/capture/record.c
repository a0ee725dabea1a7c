/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "capture/record.h"

#include <strings.h>

const struct blk_action_def blk_action_defs[NR_BLK_ACTIONS] = {
	[BLK_QUEUE] = { "Q", BLK_TC_QUEUE },
	[BLK_BACK_MERGE] = { "M", BLK_TC_QUEUE },
	[BLK_FRONT_MERGE] = { "F", BLK_TC_QUEUE },
	[BLK_GETRQ] = { "G", BLK_TC_QUEUE },
	[BLK_SLEEP] = { "S", BLK_TC_QUEUE },
	[BLK_REQUEUE] = { "R", BLK_TC_REQUEUE },
	[BLK_ISSUE] = { "D", BLK_TC_ISSUE },
	[BLK_COMPLETE] = { "C", BLK_TC_COMPLETE },
	[BLK_PLUG] = { "P", BLK_TC_QUEUE },
	[BLK_UNPLUG] = { "U", BLK_TC_QUEUE },
	[BLK_TIMER_UNPLUG] = { "UT", BLK_TC_QUEUE },
	[BLK_INSERT] = { "I", BLK_TC_QUEUE },
	[BLK_SPLIT] = { "X", 0 },
	[BLK_BOUNCE] = { "B", 0 },
	[BLK_REMAP] = { "A", BLK_TC_QUEUE },
	[BLK_ZONE_PLUG] = { "ZP", BLK_TC_QUEUE },
	[BLK_ZONE_UNPLUG] = { "ZU", BLK_TC_QUEUE },
	[BLK_MESSAGE] = { "m", BLK_TC_NOTIFY },
	[BLK_NAME] = { NULL, BLK_TC_NOTIFY },
};

const struct blk_rare_op_def blk_rare_op_defs[NR_BLK_RARE_OPS] = {
	[BLK_ZONE_APPEND] = { "ZA", BLK_TC_WRITE, OP_ZONE_APPEND },
	[BLK_ZONE_RESET] = { "ZR", BLK_TC_WRITE, OP_ZONE_MANAGE },
	[BLK_ZONE_RESET_ALL] = { "ZRA", BLK_TC_WRITE, OP_ZONE_MANAGE },
	[BLK_ZONE_FINISH] = { "ZF", BLK_TC_WRITE, OP_ZONE_MANAGE },
	[BLK_ZONE_OPEN] = { "ZO", BLK_TC_WRITE, OP_ZONE_MANAGE },
	[BLK_ZONE_CLOSE] = { "ZC", BLK_TC_WRITE, OP_ZONE_MANAGE },
	[BLK_WRITE_ZEROES] = { "WZ", BLK_TC_WRITE, OP_WRITE_ZEROES },
	[BLK_SECURE_ERASE] = { "DE", BLK_TC_WRITE | BLK_TC_DISCARD, OP_SECURE_ERASE },
};

uint16_t blk_categories(enum io_op op, unsigned int flags)
{
	return (flags & IO_OUT ? BLK_TC_WRITE : BLK_TC_READ) | (flags & IO_SYNC ? BLK_TC_SYNC : 0) |
	       (flags & IO_META ? BLK_TC_META : 0) | (flags & IO_FUA ? BLK_TC_FUA : 0) |
	       (flags & IO_PREFLUSH || op == OP_FLUSH ? BLK_TC_FLUSH : 0) |
	       (flags & IO_READAHEAD ? BLK_TC_AHEAD : 0) |
	       (op_defs[op].op_class == CLASS_DISCARD ? BLK_TC_DISCARD : 0);
}

uint16_t blk_category_named(const char *name)
{
	static const char *const by_bit[] = {
		"read", "write", "flush",  "sync",  "queue", "requeue", "issue",    "complete",
		"fs",	"pc",	 "notify", "ahead", "meta",  "discard", "drv_data", "fua",
	};

	for (size_t bit = 0; bit < ARRAY_SIZE(by_bit); bit++)
		if (!strcasecmp(name, by_bit[bit]))
			return BIT(bit);
	return strcasecmp(name, "barrier") ? 0 : BLK_TC_FLUSH;
}

static void *add_within(struct table *table, uint64_t key, size_t limit)
{
	size_t size = table->object_size;

	if (table->nr_allocated == limit) {
		table_destroy(table);
		table_init(table, size);
	}
	return table_add(table, key, size);
}

bool blk_names_set(struct table *names, uint32_t pid, const char comm[16])
{
	struct blk_name *name = table_find(names, pid);

	if (name && !memcmp(name->comm, comm, sizeof(name->comm)))
		return false;
	name = name ?: add_within(names, pid, BLK_MAX_NAMES);
	memcpy(name->comm, comm, sizeof(name->comm));
	return true;
}

void blk_names_take(struct table *names, const struct blk_record *record)
{
	struct blk_name *name =
		table_find(names, record->pid) ?: add_within(names, record->pid, BLK_MAX_NAMES);

	memcpy(name->comm, record->comm, sizeof(name->comm));
	name->tgid = record->tgid;
	name->cpu = record->cpu;
}

const char *blk_names_get(const struct table *names, uint32_t pid)
{
	static const char unknown[16];
	const struct blk_name *name = table_find(names, pid);

	return name ? name->comm : unknown;
}

struct blk_record blk_name_record(const struct blk_record *event, const char *comm)
{
	struct blk_record record = {
		.time_ns = event->time_ns,
		.pid = event->pid,
		.device = event->device,
		.categories = BLK_TC_NOTIFY,
		.cpu = event->cpu,
		.action = BLK_NAME,
	};

	memcpy(record.comm, comm, strnlen(comm, sizeof(record.comm) - 1));
	return record;
}

struct blk_sequence *blk_sequence_of(struct table *sequences, const struct blk_record *record)
{
	uint64_t key = (uint64_t)record->device << 16 | record->cpu;

	return table_find(sequences, key) ?: add_within(sequences, key, BLK_MAX_SEQUENCES);
}
