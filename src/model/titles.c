/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/titles.h"

void titles_free(struct titles *titles)
{
	free(titles->known);
}

/* The index of the first title whose pid is not less than this one. */
static size_t find(const struct titles *titles, uint32_t pid)
{
	size_t low = 0, high = titles->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (titles->known[middle].title.pid < pid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_kept(const struct titles *titles, const struct known_title *known)
{
	struct owner process = { .pid = known->title.pid };

	memcpy(process.comm, known->title.comm, sizeof(process.comm));
	return titles->count < RECENT_TITLES || known->number + RECENT_TITLES > titles->nr_given ||
	       (titles->is_needed && titles->is_needed(titles->ctx, &process));
}

static void make_room(struct titles *titles)
{
	size_t kept = 0;

	for (size_t i = 0; i < titles->count; i++)
		if (is_kept(titles, &titles->known[i]))
			titles->known[kept++] = titles->known[i];
	titles->count = kept;
	titles->capacity = kept + MIN(kept + 1, RECENT_TITLES);
	titles->known = xreallocarray(titles->known, titles->capacity, sizeof(*titles->known));
}

void titles_set(struct titles *titles, const struct process_title *title)
{
	if (titles->count == titles->capacity)
		make_room(titles);

	size_t at = find(titles, title->pid);
	struct known_title *known = &titles->known[at];

	if (at == titles->count || known->title.pid != title->pid)
		memmove(known + 1, known, (titles->count++ - at) * sizeof(*known));
	*known = (struct known_title){ *title, ++titles->nr_given };
}

struct titles titles_copy(const struct titles *titles)
{
	return (struct titles){
		.known = xmemdup(titles->known, titles->count * sizeof(*titles->known)),
		.count = titles->count,
	};
}

const char *title_of(const struct titles *titles, const struct owner *owner)
{
	size_t at = find(titles, owner->pid);

	if (!owner->pid || at == titles->count)
		return "";

	const struct process_title *title = &titles->known[at].title;

	return title->pid == owner->pid && !strcmp(title->comm, owner->comm) ? title->text : "";
}
