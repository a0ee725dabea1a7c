/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/files.h"

const char *const file_kind_names[NR_FILE_KINDS] = {
	[FILE_UNKNOWN] = "unknown",   [FILE_DATA] = "data", [FILE_JOURNAL] = "journal",
	[FILE_METADATA] = "metadata", [FILE_SWAP] = "swap", [FILE_RAW] = "raw",
};

static uint64_t id_of_path(const struct file_name *name)
{
	uint64_t hash = 0xcbf29ce484222325ULL + name->seen_by; /* FNV-1a */

	for (const char *c = name->path; *c; c++)
		hash = (hash ^ (uint8_t)*c) * 0x100000001b3ULL;
	return hash << 4 | FILE_HAS_INODE | FILE_DATA;
}

static struct file *file_new(const struct file_name *name)
{
	size_t size = strlen(name->path) + 1;
	struct file *file = xcalloc(1, sizeof(*file) + size);

	file->references = 1;
	file->name = *name;
	file->name.path = memcpy(file->path, name->path, size);
	file->path_id = *name->path ? id_of_path(name) : 0;
	return file;
}

struct file *file_for_path(const struct file *file)
{
	return file_new(
		&(struct file_name){ file->path_id, 0, file->path, file->name.seen_by, false });
}

struct file *file_hold(const struct file *file)
{
	struct file *held = (struct file *)file;

	if (held)
		held->references++;
	return held;
}

void file_drop(struct file *file)
{
	if (file && !--file->references)
		free(file);
}

char *file_label(uint64_t id, const struct file *file)
{
	if (!file && id & FILE_HAS_INODE)
		return xstrdup("(a file whose name is not known)");
	if (!file)
		return id == FILE_NO_DATA ? xstrdup("(flushes, discards and zeroing)") :
					    xasprintf("(%s)", file_kind_names[file_kind_of(id)]);

	const char *remark = file->name.deleted	 ? " (deleted)" :
			     id == file->path_id ? " (several files)" :
						   "";

	if (!*file->path)
		return xasprintf("inode %" PRIu64 "%s", file->name.inode, remark);
	if (file->name.seen_by)
		return xasprintf("%s (as PID %u sees it)%s", file->path, file->name.seen_by,
				 remark);
	return xasprintf("%s%s", file->path, remark);
}

void file_names_free(struct file_names *names)
{
	for (size_t i = 0; names->files && i < MAX_FILE_NAMES; i++)
		file_drop(names->files[i]);
	free(names->files);
}

/* The latest file of a set comes first. */
static struct file **set_of(const struct file_names *names, uint64_t id)
{
	return &names->files[(id >> (64 - FILE_SET_BITS)) * FILE_SET_SIZE];
}

void file_names_set(struct file_names *names, const struct file_name *name, uint64_t time_ns)
{
	names->files = names->files ?: xcalloc(MAX_FILE_NAMES, sizeof(struct file *));

	struct file **set = set_of(names, name->id);
	struct file_name merged = *name;
	size_t at = 0;

	while (at < FILE_SET_SIZE - 1 && set[at] && set[at]->name.id != name->id)
		at++;

	struct file *old = set[at];

	if (old && old->name.id == name->id && !*name->path) {
		merged.path = old->path;
		merged.seen_by = old->name.seen_by;
	}
	memmove(set + 1, set, at * sizeof(struct file *));
	set[0] = file_new(&merged);
	set[0]->named_ns = time_ns;
	file_drop(old);
}

const struct file *file_names_find(const struct file_names *names, uint64_t id)
{
	if (!names->files || !(id & FILE_HAS_INODE))
		return NULL;

	struct file **set = set_of(names, id);

	for (size_t i = 0; i < FILE_SET_SIZE && set[i]; i++)
		if (set[i]->name.id == id)
			return set[i];
	return NULL;
}

void file_names_keep(struct file_names *names, const struct file_names *from, uint64_t id)
{
	const struct file *file = file_names_find(from, id);

	if (file)
		file_names_set(names, &file->name, file->named_ns);
}

struct file_names file_names_copy(const struct file_names *names)
{
	struct file_names copy = { 0 };

	if (names->files)
		copy.files = xcalloc(MAX_FILE_NAMES, sizeof(struct file *));
	for (size_t i = 0; names->files && i < MAX_FILE_NAMES; i++)
		copy.files[i] = file_hold(names->files[i]);
	return copy;
}
