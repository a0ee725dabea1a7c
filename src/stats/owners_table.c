/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stats/owners_table.h"

static void entry_free(struct owners_entry *entry)
{
	free(entry->cgroup);
	file_drop(entry->file);
	hist_free(&entry->q2c);
}

void owners_table_free(struct owners_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		entry_free(table->entries[i]);
	entry_free(&table->others);
	table_destroy(&table->index);
	free(table->entries);
	free(table->copies);
	free(table->unlisted);
	free(table->recent);
}

struct owners_entry *owners_table_add(struct owners_table *table, const struct owner *owner,
				      enum owners_view view, const char *cgroup)
{
	uint64_t key = owner_key(owner, view);

	if (!table->index.buckets)
		table_init_small(&table->index, sizeof(struct owners_entry));

	struct owners_entry *entry = table_add(&table->index, key, sizeof(*entry));

	entry->owner = owner_identity(owner, view);
	if (view != OWNERS_BY_NAME && view != OWNERS_BY_FILE) {
		entry->owner.cgroup = owner->cgroup;
		entry->cgroup = *cgroup ? xstrdup(cgroup) : NULL;
	}
	if (table->unlisted)
		entry->missed = *unlisted_sum(table, key);
	table->entries =
		xreallocarray(table->entries, table->count + 1, sizeof(struct owners_entry *));
	return table->entries[table->count++] = entry;
}

void owners_entry_merge(struct owners_entry *into, const struct owners_entry *from)
{
	owners_totals_add(&into->totals, &from->totals);
	hist_merge(&into->q2c, &from->q2c);
}

void owners_table_delete(struct owners_table *table, struct owners_entry *entry)
{
	entry_free(entry);
	table_delete(&table->index, &entry->entry);
}

void owners_join_namesakes(struct owners_table *files)
{
	struct path_uses {
		struct table_entry entry;
		size_t count;
	};
	struct path_uses *uses;
	CLEANUP(table_destroy) struct table paths;
	size_t kept = 0;

	table_init(&paths, sizeof(*uses));
	for (size_t i = 0; i < files->count; i++) {
		uint64_t id = path_id_of(files->entries[i]);

		uses = table_find(&paths, id) ?: table_add(&paths, id, sizeof(*uses));
		uses->count++;
	}
	/* The joint entries are added at the end, and are kept when the loop reaches them. */
	for (size_t i = 0; i < files->count; i++) {
		struct owners_entry *entry = files->entries[i];
		struct owner all = { .file = path_id_of(entry) };

		uses = table_find(&paths, all.file);
		if (!all.file || uses->count == 1 || entry->owner.file == all.file) {
			files->entries[kept++] = entry;
			continue;
		}

		struct owners_entry *joint =
			owners_find(files, &all, OWNERS_BY_FILE) ?:
				owners_table_add(files, &all, OWNERS_BY_FILE, "");

		joint->file = joint->file ?: file_for_path(entry->file);
		joint->missed.bios = MAX(joint->missed.bios, entry->missed.bios);
		owners_entry_merge(joint, entry);
		owners_table_delete(files, entry);
	}
	files->count = kept;
}

void owners_add_only_file(struct owners_table *files, const struct owners *owners)
{
	const struct owners_table *processes = &owners->tables[OWNERS_BY_PROCESS];
	struct owners_entry *entry = owners_table_add(
		files, &(struct owner){ .file = owners->only_file }, OWNERS_BY_FILE, "");

	owners_entry_merge(entry, &processes->others);
	for (size_t i = 0; i < processes->count; i++)
		owners_entry_merge(entry, processes->entries[i]);
	entry->file = file_hold(owners->only_name);
}
