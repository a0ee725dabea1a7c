/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * witness [OBJECT]: tells the tests, without iolat's help, which BPF programs the kernel skipped.
 *
 * It answers each line of input with a line of JSON, and ends with its input. "misses" is the
 * kernel's own count of skipped runs, over every attached program. "disks" has the counts of
 * witness.bpf.c, if OBJECT names its compiled form.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "counts.h"

#define MAX_WATCHED 1000
#define POLL_MS 50

/* A program's count is freed with it, so each is held until its link has gone. */
static struct watched {
	__u32 link_id;
	int program_fd;
} watched[MAX_WATCHED];
static size_t nr_watched;
static __u64 misses_of_detached;

static __u64 misses_of(int program_fd)
{
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	if (bpf_obj_get_info_by_fd(program_fd, &info, &size))
		err(1, "cannot read a program's counts");
	return info.recursion_misses;
}

/* Negative if the link has gone, or is not complete yet. */
static int program_of(__u32 link_id)
{
	struct bpf_link_info info = { 0 };
	__u32 size = sizeof(info);
	int link_fd = bpf_link_get_fd_by_id(link_id);

	if (link_fd < 0)
		return link_fd;

	int code = bpf_obj_get_info_by_fd(link_fd, &info, &size);

	close(link_fd);
	return code ?: bpf_prog_get_fd_by_id(info.prog_id);
}

static bool is_watched(__u32 link_id)
{
	for (size_t i = 0; i < nr_watched; i++)
		if (watched[i].link_id == link_id)
			return true;
	return false;
}

static void follow_links(void)
{
	for (size_t i = nr_watched; i--;) {
		__u32 id;

		if (!bpf_link_get_next_id(watched[i].link_id - 1, &id) && id == watched[i].link_id)
			continue;
		misses_of_detached += misses_of(watched[i].program_fd);
		close(watched[i].program_fd);
		watched[i] = watched[--nr_watched];
	}
	for (__u32 id = 0; nr_watched < MAX_WATCHED && !bpf_link_get_next_id(id, &id);) {
		int fd = is_watched(id) ? -1 : program_of(id);

		if (fd >= 0)
			watched[nr_watched++] = (struct watched){ id, fd };
	}
}

/* Returns the map of counts. */
static int attach(const char *path)
{
	struct bpf_object *object = bpf_object__open_file(path, NULL);
	struct bpf_program *program = NULL;

	if (!object || bpf_object__load(object))
		err(1, "cannot load %s", path);
	while ((program = bpf_object__next_program(object, program)))
		if (!bpf_program__attach(program))
			err(1, "cannot attach %s", bpf_program__name(program));
	return bpf_object__find_map_fd_by_name(object, "disks");
}

static void print_disks(int map_fd)
{
	static const char *const groups[NR_GROUPS] = { "read", "write", "discard", "flush" };
	char name[NAME_BYTES];
	struct counts counts;

	for (char *last = NULL; !bpf_map_get_next_key(map_fd, last, name); last = name) {
		if (bpf_map_lookup_elem(map_fd, name, &counts))
			err(1, "cannot read the counts of %s", name);
		printf("%s\"%s\": {", last ? ", " : "", name);
		for (int i = 0; i < NR_GROUPS; i++)
			printf("\"%s_ios\": %llu, \"%s_merges\": %llu, \"%s_sectors\": %llu, ",
			       groups[i], counts.ios[i], groups[i], counts.merges[i], groups[i],
			       counts.sectors[i]);
		printf("\"open\": %lld, \"open_in_sequence\": %lld}", counts.open,
		       counts.open_in_sequence);
	}
}

static void answer(int map_fd)
{
	__u64 misses = misses_of_detached;

	for (size_t i = 0; i < nr_watched; i++)
		misses += misses_of(watched[i].program_fd);
	printf("{\"misses\": %llu, \"disks\": {", misses);
	if (map_fd >= 0)
		print_disks(map_fd);
	puts("}}");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	int map_fd = argc > 1 ? attach(argv[1]) : -1;

	for (;;) {
		struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
		bool asked = poll(&input, 1, POLL_MS) > 0;
		char byte = 0;

		follow_links();
		if (asked && read(STDIN_FILENO, &byte, 1) != 1)
			return 0;
		if (byte == '\n')
			answer(map_fd);
	}
}
