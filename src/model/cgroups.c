/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/cgroups.h"

struct named_cgroup {
	struct table_entry entry;
	char *path;
};

static struct named_cgroup *find(const struct cgroup_names *names, uint64_t id)
{
	return names->table.buckets ? table_find(&names->table, id) : NULL;
}

uint64_t *cgroup_names_ids(const struct cgroup_names *names, size_t *count)
{
	*count = 0;
	return names->table.buckets ? table_keys(&names->table, count) : NULL;
}

void cgroup_names_free(struct cgroup_names *names)
{
	size_t count;
	AUTO_FREE uint64_t *ids = cgroup_names_ids(names, &count);

	for (size_t i = 0; i < count; i++)
		cgroup_names_set(names, &(struct cgroup_name){ ids[i], "" });
	table_destroy(&names->table);
}

void cgroup_names_set(struct cgroup_names *names, const struct cgroup_name *name)
{
	struct named_cgroup *named = find(names, name->id);

	if (named) {
		free(named->path);
		table_remove(&names->table, &named->entry);
		table_release(&names->table, &named->entry);
	}
	if (!name->id || !*name->path)
		return;
	if (!names->table.buckets)
		table_init(&names->table, sizeof(*named));
	named = table_add(&names->table, name->id, sizeof(*named));
	named->path = xstrdup(name->path);
}

const char *cgroup_name_of(const struct cgroup_names *names, uint64_t id)
{
	const struct named_cgroup *named = find(names, id);

	return named ? named->path : "";
}
