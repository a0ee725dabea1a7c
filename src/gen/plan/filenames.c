/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which devices and files a clone uses: TARGET, filename, directory and filename_format. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "gen/plan/plan.h"

/* Counts the names of a list such as "a:b\:c", and gives number `wanted` unless out is NULL. */
static size_t list_names(const char *list, size_t wanted, char **out)
{
	char *end = out ? *out = xcalloc(strlen(list) + 1, 1) : NULL;
	size_t count = 0;

	for (bool in_name = false; *list; list++) {
		if (*list == ':') {
			in_name = false;
			continue;
		}
		count += !in_name;
		in_name = true;
		list += list[0] == '\\' && list[1] == ':';
		if (end && count == wanted + 1)
			*end++ = *list;
	}
	return count;
}

/* The name stays within its folder, whatever the job is called. */
static char *made_up_name(const struct clone *clone, size_t file, bool keep_slashes)
{
	const struct job_options *job = &clone->job->options;
	const char *format = job->filename_format ?: "$jobname.$jobnum.$filenum";
	char name[PATH_MAX + 1];
	size_t used = 0;

	while (*format && used < PATH_MAX) {
		size_t room = sizeof(name) - used, from = used;
		bool literal = false;

		if (!strncasecmp(format, "$jobname", 8)) {
			used += snprintf(name + used, room, "%s", job->file_stem);
			format += 8;
		} else if (!strncasecmp(format, "$jobnum", 7)) {
			used += snprintf(name + used, room, "%u", clone->index);
			format += 7;
		} else if (!strncasecmp(format, "$filenum", 8)) {
			used += snprintf(name + used, room, "%zu", file);
			format += 8;
		} else {
			name[used++] = *format++;
			literal = true;
		}
		used = MIN(used, PATH_MAX); /* too long for the kernel, which will say so */
		for (; from < used && !(literal && keep_slashes); from++)
			if (name[from] == '/')
				name[from] = '_';
	}
	name[used] = '\0';
	return xstrdup(name);
}

static char *path_of(const struct clone *clone, size_t file, const char *target_folder)
{
	const struct job_options *job = &clone->job->options;
	AUTO_FREE char *name = NULL, *listed = NULL;
	size_t nr_folders = job->directory ? list_names(job->directory, 0, NULL) : 0;

	if (job->filename && !target_folder)
		list_names(job->filename, file, &name);
	else
		name = made_up_name(clone, file, !target_folder);
	if (nr_folders)
		list_names(job->directory, clone->index % nr_folders, &listed);

	const char *folder = target_folder ?: listed;

	if (!folder)
		return xstrdup(name);
	return xasprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

int plan_name_files(struct plan *plan, struct clone *clone, const char *target, struct error *err)
{
	const struct job_options *job = &clone->job->options;
	struct stat st;
	bool in_folder = target && !stat(target, &st) && S_ISDIR(st.st_mode);
	bool named = target ? !in_folder : job->filename != NULL;
	size_t count = !named ? job->nrfiles : target ? 1 : list_names(job->filename, 0, NULL);

	if (!count)
		return fail(err, EINVAL, "job %s: filename names no file", job->name);
	if ((plan->nr_extents += count) > MAX_FILES)
		return fail(err, E2BIG,
			    "job %s: more than %d files, counted over all jobs and clones",
			    job->name, MAX_FILES);

	clone->extents = xcalloc(count, sizeof(struct extent));
	for (; clone->nr_extents < count; clone->nr_extents++) {
		struct target **found = &clone->extents[clone->nr_extents].target;
		AUTO_FREE char *path = target && named ? xstrdup(target) :
							 path_of(clone, clone->nr_extents, target);
		int ret = targets_add(&plan->targets, path, found, err);

		if (ret)
			return ret;
		(*found)->named |= named;
	}
	return 0;
}
