/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The loader's side of bpf/files.bpf.h. It turns the tag in a record into a file's id, and puts the
 * file's EV_FILE into the stream first. All functions here are for the reader's thread.
 */
#pragma once

#include "loader/cgroups.h"
#include "loader/mount_table.h"
#include "loader/programs.h"
#include "model/files.h"

/* A zeroed struct finds nothing, and may be freed. */
struct file_finder {
	struct resolver *resolver;
	struct programs *programs;
	struct ring_buffer *names;
	/* Pointers to the struct wire_file that have been read, but whose time has not come. */
	struct queue early;
	uint64_t read_ns; /* every name from before this time has been read */
	uint64_t due_ns;  /* a record of this time or later may need a name that is not sent yet */
	/* For each set, the ids that were named last, the latest first. */
	uint64_t (*ids)[FILE_SET_SIZE];
	struct mount_table mounts;
};

/* Before the programs are loaded: says whether the traced devices are parts of stacks. */
void file_finder_configure(struct wire_files *config, const struct topology *topo);

int file_finder_open(struct file_finder *finder, struct programs *programs,
		     struct resolver *resolver, struct error *err);
void file_finder_free(struct file_finder *finder);

/* Call this before each read of the rings. */
void file_finder_tick(struct file_finder *finder, uint64_t now_ns);

void file_finder_send_names(struct file_finder *finder, uint32_t pid, uint64_t time_ns);

/* `pid` is the owner of the record, whose mounts may be needed to find the path. */
static inline uint64_t file_finder_id(struct file_finder *finder, uint32_t tag, uint32_t pid,
				      uint64_t time_ns)
{
	if (!(tag & FILE_HAS_INODE))
		return tag;
	if (unlikely(time_ns >= finder->due_ns))
		file_finder_send_names(finder, pid, time_ns);

	const uint64_t *set = finder->ids[wire_file_set(tag)];

	for (size_t i = 0; i < FILE_SET_SIZE; i++)
		if (likely(wire_file_tag(set[i]) == tag))
			return set[i];
	return tag & FILE_KIND_MASK;
}
