/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The paths of cgroups by id, as a stream has given them. A zeroed struct is empty. */
#pragma once

#include "model/event.h"
#include "util/table.h"

struct cgroup_names {
	struct table table;
};

void cgroup_names_free(struct cgroup_names *names);

/* Takes an EV_CGROUP: sets the path, or forgets the cgroup if the path is empty. */
void cgroup_names_set(struct cgroup_names *names, const struct cgroup_name *name);

/* Empty if it is not known. Valid until that cgroup is set again. */
const char *cgroup_name_of(const struct cgroup_names *names, uint64_t id);

/* The ids of all that have a name, which the caller frees. */
uint64_t *cgroup_names_ids(const struct cgroup_names *names, size_t *count);
