/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How cgroups get and keep their paths. A folder stands in for the hierarchy: ids are inodes. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "loader/decode.h"
#include "recording/flight_buffer.h"
#include "session/input.h"
#include "unit.h"

#define MS NS_PER_MS

struct fixture {
	char folder[32];
	int folder_fd;
	struct kernel kernel;
	struct topology topo;
	struct decoder decoder;
	struct cgroup_names names;
	size_t nr_named;
	uint64_t id; /* of the folder "pod", which starts outside the hierarchy */
};

static void take_name(void *ctx, const struct event *ev)
{
	struct fixture *f = ctx;

	if (ev->type != EV_CGROUP)
		return;
	cgroup_names_set(&f->names, ev->cgroup);
	f->nr_named += *ev->cgroup->path != 0;
}

static int set_up(void **state)
{
	struct fixture *f = *state = xcalloc(1, sizeof(*f));
	struct stat st;

	snprintf(f->folder, sizeof(f->folder), "/tmp/iolat-cgroups-XXXXXX");
	assert_non_null(mkdtemp(f->folder));
	f->folder_fd = open(f->folder, O_RDONLY | O_CLOEXEC);
	assert_false(mkdirat(f->folder_fd, "root", 0700) || mkdirat(f->folder_fd, "pod", 0700));
	assert_false(fstatat(f->folder_fd, "pod", &st, 0));
	f->id = st.st_ino;
	decoder_init(&f->decoder, &f->kernel, &f->topo);
	close_fd(&f->decoder.cgroup_root_fd);
	f->decoder.cgroup_root_fd = openat(f->folder_fd, "root", O_RDONLY | O_CLOEXEC);
	f->decoder.sink = (struct event_sink){ take_name, f };
	return 0;
}

static int tear_down(void **state)
{
	static const char *const folders[] = { "root/pod", "root", "pod" };
	struct fixture *f = *state;

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		unlinkat(f->folder_fd, folders[i], AT_REMOVEDIR);
	rmdir(f->folder);
	close(f->folder_fd);
	decoder_close(&f->decoder);
	cgroup_names_free(&f->names);
	free(f);
	return 0;
}

static void queue_bio(struct fixture *f, uint64_t time_ns, uint64_t cgroup)
{
	/* The time that searches may take is not under test. */
	f->decoder.searched_until_ns = 0;
	decoder_feed(&f->decoder, &(struct ring_record){
					  .time_ns = time_ns,
					  .wire = &(struct wire_event){ .type = WIRE_QUEUE },
					  .owner = &(struct owner){ .cgroup = cgroup },
				  });
}

static void move_pod_in(const struct fixture *f)
{
	assert_false(renameat(f->folder_fd, "pod", f->folder_fd, "root/pod"));
}

static void a_failed_look_up_is_tried_again_but_not_for_each_bio(void **state)
{
	struct fixture *f = *state;

	queue_bio(f, MS, f->id);
	move_pod_in(f);
	queue_bio(f, 2 * MS, f->id);
	assert_int_equal(f->nr_named, 0);
	for (uint64_t ms = 20; ms < 1000; ms++)
		queue_bio(f, ms * MS, f->id + ms % 2 * 4093);
	assert_int_equal(f->nr_named, 1);
	assert_string_equal(cgroup_name_of(&f->names, f->id), "/pod");
}

static void idle_cgroups_are_forgotten_and_named_again(void **state)
{
	struct fixture *f = *state;
	int root_fd = f->decoder.cgroup_root_fd;
	uint64_t now_ns = MS;

	move_pod_in(f);
	queue_bio(f, now_ns, f->id);
	f->decoder.cgroup_root_fd = -1;
	for (uint64_t i = 1; i <= 100000; i++)
		queue_bio(f, now_ns += NS_PER_S, f->id + i);
	f->decoder.cgroup_root_fd = root_fd;
	assert_in_range(f->decoder.cgroups.nr_allocated, 3600, 16384);
	assert_string_equal(cgroup_name_of(&f->names, f->id), "");
	queue_bio(f, now_ns, f->id);
	assert_string_equal(cgroup_name_of(&f->names, f->id), "/pod");
}

static void a_flight_recording_has_every_path(void **state)
{
	struct fixture *f = *state;
	struct stats *stats = stats_new();
	struct flight_buffer *flight_buffer = flight_buffer_new(1 << 20);
	AUTO_CLOSE int fd = memfd_create("flight", 0);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	CLEANUP(input_free) struct input *input = NULL;
	struct error err;

	flight_buffer_add(flight_buffer, &(struct event){ .type = EV_START, .time_ns = 1 });
	for (uint64_t id = 1; id <= 10000; id++)
		cgroup_names_set(&stats->cgroups, &(struct cgroup_name){ id, "/pod" });

	struct dump *dump = flight_buffer_dump(flight_buffer, stats, 2);

	assert_false(dump_write(dump, fd));
	dump_free(dump);
	flight_buffer_free(flight_buffer);
	stats_free(stats);
	assert_false(input_open(&(const char *){ path }, 1, &input, &err));
	assert_false(input_read_events(input, &f->decoder.sink, &err));
	assert_int_equal(f->names.table.nr_allocated, 10000);
}

#define WITH_FOLDER(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_FOLDER(a_failed_look_up_is_tried_again_but_not_for_each_bio),
		WITH_FOLDER(idle_cgroups_are_forgotten_and_named_again),
		WITH_FOLDER(a_flight_recording_has_every_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
