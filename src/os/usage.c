/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The search follows a range of bytes down the stack from the target. At each level it also goes up
 * through every other device that is built on those bytes. It ends at a file or a disk. A file
 * system keeps its files apart, so its mount does not count as a user of one of them.
 */
#include "os/usage.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "os/claims.h"

#define CONFIGFS_MAGIC 0x62656570
#define MAX_DEPTH 64

/* Bytes of one store. */
struct span {
	struct store store;
	const char *path;
	uint64_t start, end;
};

struct search {
	const struct layers *layers;
	struct claims *claims;
	/* Look for processes that have it open for writing, and not for claims. */
	bool for_writers;
	unsigned int depth;
};

/* Moves the part of a span within `bytes` from `from` to the same place after `to`. */
static bool translate(const struct span *span, uint64_t from, uint64_t to, uint64_t bytes,
		      struct span *out)
{
	uint64_t start = MAX(span->start, from), end = MIN(span->end, from + bytes);

	out->start = bytes ? start - from + to : 0;
	out->end = bytes ? end - from + to : UINT64_MAX;
	return !bytes || start < end;
}

/*
 * Returns whether the layer is built on any part of the span, and finds the matching range of the
 * layer.
 */
static bool lies_on(const struct layer *layer, const struct span *span, struct span *upper)
{
	*upper = (struct span){ .store = layer->upper, .path = layer->upper_path };
	return store_equal(layer->lower, span->store) &&
	       translate(span, layer->lower_start, layer->upper_start, layer->bytes, upper);
}

static bool lies_under(const struct layer *layer, const struct span *span, struct span *lower)
{
	*lower = (struct span){ .store = layer->lower, .path = layer->lower_path };
	return store_equal(layer->upper, span->store) &&
	       translate(span, layer->upper_start, layer->lower_start, layer->bytes, lower);
}

static bool has_holder(const struct search *search, struct store store)
{
	for (size_t i = 0; i < search->layers->count; i++)
		if (search->layers->all[i].kind == LAYER_HOLDER &&
		    store_equal(search->layers->all[i].lower, store))
			return true;
	return false;
}

/*
 * O_EXCL also fails for causes that need not touch the span: dm or md holds the device or its disk,
 * or another partition is in use. The search checks those layers by their byte ranges instead.
 */
static bool exclusive_open_tells(const struct search *search, const struct span *span)
{
	for (size_t i = 0; i < search->layers->count; i++) {
		const struct layer *layer = &search->layers->all[i];

		if (layer->kind != LAYER_PARTITION)
			continue;
		if (store_equal(layer->upper, span->store) && has_holder(search, layer->lower))
			return false;
		if (store_equal(layer->lower, span->store) && span->start >= layer->lower_start &&
		    span->end <= layer->lower_start + layer->bytes)
			return false;
	}
	return !has_holder(search, span->store);
}

static char *user_at(const struct search *search, const struct span *span)
{
	if (search->depth > MAX_DEPTH)
		return xasprintf("%s is more than %d layers away, too far to check", span->path,
				 MAX_DEPTH);
	if (search->for_writers)
		return claims_find_writer(search->claims, span->store, span->path);
	return claims_find(search->claims, span->store, span->path);
}

/* `own` is set for the target, its partitions and its disk, which the caller's O_EXCL covers. */
static char *holder_at(const struct search *search, const struct span *span, bool own)
{
	if (own || search->for_writers || !exclusive_open_tells(search, span))
		return NULL;
	return claims_find_exclusive(span->store, span->path);
}

static char *user_above(struct search search, const struct span *span, const struct layer *from,
			bool own);

static char *user_at_or_above(struct search search, const struct span *span,
			      const struct layer *from, bool own)
{
	search.depth++;
	return user_at(&search, span)			   ?:
		       user_above(search, span, from, own) ?:
							     holder_at(&search, span, own);
}

/* `from` is the layer by which the search came down to the span, or NULL. */
static char *user_above(struct search search, const struct span *span, const struct layer *from,
			bool own)
{
	bool from_holder = from && from->kind == LAYER_HOLDER;
	struct span upper;

	for (size_t i = 0; i < search.layers->count; i++) {
		const struct layer *layer = &search.layers->all[i];

		if (!lies_on(layer, span, &upper) ||
		    (from && store_equal(layer->upper, from->upper)))
			continue;
		/* Thin volumes and snapshots share a device, and dm keeps their data apart. */
		if (layer->kind == LAYER_HOLDER && from_holder && !(layer->bytes && from->bytes))
			continue;
		if (layer->kind == LAYER_HOLDER && !from_holder && !search.for_writers)
			return xasprintf("%s is built on %s", upper.path, own ? "it" : span->path);
		if (layer->kind == LAYER_LOOP && own && !search.for_writers)
			return xasprintf("it backs %s", upper.path);

		AUTO_FREE char *user = user_at_or_above(search, &upper, NULL, own);

		if (user && from && layer->kind != LAYER_PARTITION)
			return xasprintf("%s has the same %s, and %s", upper.path,
					 span->store.ino ? "backing file" : "sectors", user);
		if (user)
			return xstrdup(user);
	}
	return NULL;
}

static char *user_below(struct search search, const struct span *span, bool own)
{
	struct span lower;

	search.depth++;
	for (size_t i = 0; i < search.layers->count; i++) {
		const struct layer *layer = &search.layers->all[i];

		if (!lies_under(layer, span, &lower))
			continue;

		bool own_disk = own && layer->kind == LAYER_PARTITION;
		char *user = user_at_or_above(search, &lower, layer, own_disk) ?:
				     user_below(search, &lower, own_disk);

		if (user)
			return user;
	}
	return NULL;
}

static char *find_user(struct usage *usage, struct store store, const char *path, bool for_writers)
{
	if (!usage->claims) {
		layers_read(&usage->layers);
		usage->claims = claims_new();
	}

	struct search search = { &usage->layers, usage->claims, for_writers, 0 };
	struct span whole = { store, path, 0, UINT64_MAX };
	char *user = user_at_or_above(search, &whole, NULL, true);
	AUTO_FREE char *below = user ? NULL : user_below(search, &whole, true);

	return below ? xasprintf("below it, %s", below) : user;
}

int usage_refuse(const char *path, const char *user, struct error *err)
{
	return fail(err, EBUSY, "%s is in use: %s; iolat never writes to what is in use", path,
		    user);
}

int usage_check(struct usage *usage, struct store store, const char *path, struct error *err)
{
	AUTO_FREE char *user = find_user(usage, store, path, false);

	return user ? usage_refuse(path, user, err) : 0;
}

char *usage_find_writer(struct usage *usage, struct store store, const char *path)
{
	return find_user(usage, store, path, true);
}

void usage_free(struct usage *usage)
{
	layers_free(&usage->layers);
	claims_free(usage->claims);
	usage->claims = NULL;
}

bool path_is_kernel_control(const char *path)
{
	static const uint32_t kinds[] = {
		PROC_SUPER_MAGIC, SYSFS_MAGIC,	       DEBUGFS_MAGIC,  TRACEFS_MAGIC,
		SECURITYFS_MAGIC, CGROUP_SUPER_MAGIC,  CONFIGFS_MAGIC, EFIVARFS_MAGIC,
		PSTOREFS_MAGIC,	  CGROUP2_SUPER_MAGIC,
	};
	struct statfs fs;

	if (statfs(path, &fs))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if ((uint32_t)fs.f_type == kinds[i])
			return true;
	return false;
}
