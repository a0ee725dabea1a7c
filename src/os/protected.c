/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/protected.h"

#include <fcntl.h>
#include <libgen.h>
#include <search.h>
#include <string.h>

#include "os/layers.h"

struct protected_file {
	char *name;
	struct store store; /* zero if the name is a path, to be looked up at each search */
	bool may_append;
};

/* A regular file, or a name that is still free in a folder. */
struct place {
	struct store store; /* the file, or the folder */
	const char *new_name;
};

struct query {
	struct place place;
	bool appends;
	const char *own_name, *found;
};

static void *entries;

static int compare_entries(const void *left, const void *right)
{
	const struct protected_file *a = left, *b = right;

	return strcmp(a->name, b->name)				      ?:
		       memcmp(&a->store, &b->store, sizeof(a->store)) ?:
									a->may_append - b->may_append;
}

/* A sweep adds the same files for each of its points. */
static void add(const char *name, struct store store, bool may_append)
{
	struct protected_file *entry = xcalloc(1, sizeof(*entry));

	*entry = (struct protected_file){ xstrdup(name), store, may_append };

	struct protected_file **listed = tsearch(entry, &entries, compare_entries);

	if (listed && *listed == entry)
		return;
	free(entry->name);
	free(entry);
}

void protected_add_fd(int fd, const char *name)
{
	struct stat st;

	if (!fstat(fd, &st) && S_ISREG(st.st_mode))
		add(name, store_of(&st), false);
}

void protected_add_path(const char *path)
{
	add(path, (struct store){ 0 }, false);
}

void protected_add_traced(const char *path)
{
	if (!access(path, F_OK))
		add(path, (struct store){ 0 }, true);
}

static bool locate(const char *path, struct place *place)
{
	struct stat st;

	if (!stat(path, &st)) {
		*place = (struct place){ store_of(&st), "" };
		return S_ISREG(st.st_mode);
	}

	AUTO_FREE char *copy = xstrdup(path);
	const char *slash = strrchr(path, '/');

	if (stat(dirname(copy), &st))
		return false;
	*place = (struct place){ store_of(&st), slash ? slash + 1 : path };
	return true;
}

static void match(const void *node, VISIT visit, void *ctx)
{
	const struct protected_file *entry = *(const struct protected_file *const *)node;
	struct place place = { entry->store, "" };
	struct query *query = ctx;

	if ((visit != postorder && visit != leaf) || (query->appends && entry->may_append) ||
	    (query->own_name && !strcmp(entry->name, query->own_name)))
		return;
	if ((entry->store.ino || locate(entry->name, &place)) &&
	    store_equal(place.store, query->place.store) &&
	    !strcmp(place.new_name, query->place.new_name))
		query->found = entry->name;
}

const char *protected_find_path(const char *path)
{
	struct query query = { 0 };

	if (locate(path, &query.place))
		twalk_r(entries, match, &query);
	return query.found;
}

const char *protected_find_fd(int fd, const char *own_name)
{
	struct stat st;

	if (fstat(fd, &st) || !S_ISREG(st.st_mode))
		return NULL;

	struct query query = { .place = { store_of(&st), "" },
			       .appends = fcntl(fd, F_GETFL) & O_APPEND,
			       .own_name = own_name };

	twalk_r(entries, match, &query);
	return query.found;
}
