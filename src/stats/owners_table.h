/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One table of owners. owners.c counts bios in such tables, and owners_rows.c makes rows of them.
 */
#pragma once

#include "stats/owners.h"

#define UNLISTED_BITS 12

struct owners_entry *owners_table_add(struct owners_table *table, const struct owner *owner,
				      enum owners_view view, const char *cgroup);
void owners_entry_merge(struct owners_entry *into, const struct owners_entry *from);
/* The caller takes it out of table->entries. */
void owners_table_delete(struct owners_table *table, struct owners_entry *entry);
void owners_table_free(struct owners_table *table);

/* Joins the files that have had one path, such as the journal that SQLite makes for each commit. */
void owners_join_namesakes(struct owners_table *files);

/* Adds the row of the only file so far, which is the sum of the processes. */
void owners_add_only_file(struct owners_table *files, const struct owners *owners);

/* The members of an owner that identify it in this view. The others are zeroed. */
static inline struct owner owner_identity(const struct owner *owner, enum owners_view view)
{
	struct owner id = { .pid = view == OWNERS_BY_PROCESS ? owner->pid : 0 };

	if (view == OWNERS_BY_CGROUP)
		id.cgroup = owner->cgroup;
	else if (view == OWNERS_BY_FILE)
		id.file = owner->file;
	else
		memcpy(id.comm, owner->comm, sizeof(id.comm));
	return id;
}

static inline bool owner_is_same(const struct owner *a, const struct owner *b,
				 enum owners_view view)
{
	if (view == OWNERS_BY_CGROUP)
		return a->cgroup == b->cgroup;
	if (view == OWNERS_BY_FILE)
		return a->file == b->file;
	return (view == OWNERS_BY_NAME || a->pid == b->pid) &&
	       !memcmp(a->comm, b->comm, sizeof(a->comm));
}

static inline uint64_t owner_key(const struct owner *owner, enum owners_view view)
{
	struct owner id = owner_identity(owner, view);
	uint64_t comm[2];

	memcpy(comm, id.comm, sizeof(comm));
	return (comm[0] * 31 + comm[1]) * UINT32_MAX + id.cgroup + id.pid + id.file;
}

/* Two owners may have one key, so this goes through the bucket itself. */
static inline struct owners_entry *owners_find(const struct owners_table *table,
					       const struct owner *owner, enum owners_view view)
{
	if (unlikely(!table->count))
		return NULL;

	struct table_entry *at = *table_bucket(&table->index, owner_key(owner, view));

	while (at && !owner_is_same(&((struct owners_entry *)at)->owner, owner, view))
		at = at->next;
	return (struct owners_entry *)at;
}

static inline struct owners_weight *unlisted_sum(const struct owners_table *table, uint64_t key)
{
	return &table->unlisted[key * 0x9e3779b97f4a7c15ULL >> (64 - UNLISTED_BITS)];
}

static inline struct owners_weight weight_of(const struct owners_entry *entry)
{
	struct owners_weight weight = { .wait_ns = entry->q2c.sum + entry->totals.held_ns };

	for (int i = 0; i < NR_CLASSES; i++) {
		weight.bios += entry->totals.bios[i];
		weight.bytes += entry->totals.bytes[i];
	}
	return weight;
}

static inline uint64_t path_id_of(const struct owners_entry *entry)
{
	return entry->file ? entry->file->path_id : 0;
}

static inline void update_file(struct owners_entry *entry, const struct file_names *names)
{
	const struct file *file = file_names_find(names, entry->owner.file);

	if (likely(file == entry->file) || !file ||
	    (entry->file && *entry->file->path && !*file->path))
		return;
	file_drop(entry->file);
	entry->file = file_hold(file);
}
