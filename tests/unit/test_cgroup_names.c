/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How cgroups get and keep their paths. A folder stands in for the hierarchy: ids are inodes. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "loader/decode.h"
#include "model/cgroups.h"
#include "recording/flight_buffer.h"
#include "session/input.h"
#include "unit.h"

#define MS NS_PER_MS
#define LIMIT_FILE "root/pod/blkio.throttle.read_iops_device"

struct fixture {
	char folder[32];
	int folder_fd;
	struct topology topo;
	struct loader loader;
	struct resolver *resolver;
	struct cgroup_names names;
	size_t nr_named, nr_bios, nr_unnamed_bios;
	uint64_t last_ns, lost;
	uint64_t id; /* of the folder "pod", which starts outside the hierarchy */
};

static void take_event(void *ctx, const struct event *ev)
{
	struct fixture *f = ctx;

	assert_true(ev->time_ns >= f->last_ns);
	f->last_ns = ev->time_ns;
	if (ev->type == EV_QUEUE) {
		f->nr_bios++;
		f->nr_unnamed_bios += !*cgroup_name_of(&f->names, ev->owner->cgroup);
	}
	for (uint32_t i = 0; ev->type == EV_ISSUE && i < ev->nr_bios; i++)
		assert_int_equal(ev->bios[i], ev->bio + i);
	if (ev->type == EV_LOSS)
		f->lost += ev->loss->missed[EV_QUEUE];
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
	f->loader.resolver = f->resolver = resolver_new(&f->topo);
	close_fd(&f->resolver->root_fd);
	f->resolver->root_fd = openat(f->folder_fd, "root", O_RDONLY | O_CLOEXEC);
	resolver_start(f->resolver, &(struct event_sink){ take_event, f });
	return 0;
}

static int tear_down(void **state)
{
	static const char *const folders[] = { "root/pod", "root", "pod" };
	struct fixture *f = *state;

	unlinkat(f->folder_fd, LIMIT_FILE, 0);
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		unlinkat(f->folder_fd, folders[i], AT_REMOVEDIR);
	rmdir(f->folder);
	close(f->folder_fd);
	resolver_free(f->resolver);
	cgroup_names_free(&f->names);
	free(f);
	return 0;
}

/* Decodes a ring that holds these slots. */
static void read_slots(struct fixture *f, const union wire_slot slots[2], size_t count,
		       uint64_t cgroup)
{
	static struct merge merge;
	struct chunks chunks = { .slots = slots };
	struct ring_cursor ring = { .slots = { slots, slots + count, slots + count, &chunks },
				    .owner.cgroup = cgroup };
	void *heap[1];

	merge.heap = heap;
	merge.delivered_ns = 0;
	merge.limit_ns = UINT64_MAX;
	merge_add(&merge, &ring);
	decode_records(&f->loader, &merge);
	merge.heap = NULL;
}

static void read_bio(struct fixture *f, uint64_t time_ns, uint64_t cgroup)
{
	union wire_slot queue[2] = { { .event = { .time_ns = time_ns, .type = WIRE_QUEUE } } };

	read_slots(f, queue, 1, cgroup);
}

/* The clock stands at 0 here, so the resolver never gives up. */
static void await_lookups(struct fixture *f, uint64_t until_ns)
{
	while (f->resolver->held.count || f->resolver->late.count) {
		clock_sleep_ns(50 * NS_PER_US);
		resolver_release(f->resolver, 0, until_ns, SIZE_MAX);
	}
	/* The time that searches may take is not under test. */
	f->resolver->searched_until_ns = 0;
}

static void queue_bio(struct fixture *f, uint64_t time_ns, uint64_t cgroup)
{
	read_bio(f, time_ns, cgroup);
	await_lookups(f, time_ns);
}

static void move_pod_in(const struct fixture *f)
{
	assert_false(renameat(f->folder_fd, "pod", f->folder_fd, "root/pod"));
}

/* The look-up blocks in open(), because the pod's limits are in a FIFO that has no writer. */
static void block_lookup(const struct fixture *f)
{
	move_pod_in(f);
	assert_false(mkfifoat(f->folder_fd, LIMIT_FILE, 0600));
}

static void unblock_lookup(struct fixture *f, uint64_t now_ns)
{
	close(openat(f->folder_fd, LIMIT_FILE, O_WRONLY | O_CLOEXEC));
	await_lookups(f, now_ns);
}

static void reading_goes_on_during_a_look_up_and_the_name_comes_first(void **state)
{
	struct fixture *f = *state;
	uint64_t now_ns = MS;

	block_lookup(f);
	for (uint64_t i = 1; i <= 10000; i++) {
		union wire_slot issue[2] = {
			{ .event = { now_ns + 1, WIRE_ISSUE, .bio = i, .nr_more = i % 3 } },
			{ .bios = { i + 1, i + 2 } },
		};
		struct loss loss = { .missed[EV_QUEUE] = i % 2 };

		read_bio(f, now_ns++, f->id);
		read_slots(f, issue, i % 3 ? 2 : 1, 0);
		resolver_send_fact(
			f->resolver,
			&(struct event){ .type = EV_LOSS, .time_ns = now_ns, .loss = &loss });
		resolver_release(f->resolver, 0, now_ns, SIZE_MAX);
	}
	assert_int_equal(resolver_held_since_ns(f->resolver), MS);
	assert_int_equal(f->nr_bios, 0);
	unblock_lookup(f, now_ns);
	assert_int_equal(f->nr_bios, 10000);
	assert_int_equal(f->nr_unnamed_bios, 0);
	assert_int_equal(f->lost, 5000);
}

static void a_stuck_look_up_does_not_hold_the_stream_for_ever(void **state)
{
	struct fixture *f = *state;

	block_lookup(f);
	read_bio(f, MS, f->id);

	uint64_t too_late_ns = clock_now_ns() + RESOLVER_MAX_WAIT_NS;

	/* One check is not enough: the process may have been stopped for that long. */
	resolver_release(f->resolver, too_late_ns, MS, SIZE_MAX);
	assert_int_equal(f->nr_bios, 0);
	for (int i = 0; i < 100; i++)
		resolver_release(f->resolver, too_late_ns, MS, SIZE_MAX);
	assert_int_equal(f->nr_bios, 1);
	unblock_lookup(f, MS);
	assert_string_equal(cgroup_name_of(&f->names, f->id), "/pod");
}

static void held_events_are_bounded_and_none_is_dropped(void **state)
{
	struct fixture *f = *state;

	block_lookup(f);
	for (size_t i = 0; i < RESOLVER_MAX_HELD + 100; i++)
		read_bio(f, MS, f->id);
	assert_int_equal(f->nr_bios, 100);
	unblock_lookup(f, MS);
	assert_int_equal(f->nr_bios, RESOLVER_MAX_HELD + 100);
	assert_int_equal(f->nr_named, 1);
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
	int root_fd = f->resolver->root_fd;
	uint64_t now_ns = MS;

	move_pod_in(f);
	queue_bio(f, now_ns, f->id);
	f->resolver->root_fd = -1;
	for (uint64_t i = 1; i <= 100000; i++)
		read_bio(f, now_ns += NS_PER_S, f->id + i);
	await_lookups(f, now_ns);
	f->resolver->root_fd = root_fd;
	assert_in_range(f->resolver->cgroups.nr_allocated, 3600, 16384);
	assert_string_equal(cgroup_name_of(&f->names, f->id), "");
	queue_bio(f, now_ns, f->id);
	assert_string_equal(cgroup_name_of(&f->names, f->id), "/pod");
}

static void a_flight_recording_has_every_path(void **state)
{
	struct fixture *f = *state;
	struct flight_buffer *flight_buffer = flight_buffer_new(1 << 20);
	AUTO_CLOSE int fd = memfd_create("flight", 0);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	CLEANUP(input_free) struct input *input = NULL;
	struct error err;

	flight_buffer_add(flight_buffer,
			  &(struct event){ .type = EV_START,
					   .time_ns = 1,
					   .trace = &(struct trace_info){ .features = 0 } });
	for (uint64_t id = 1; id <= 10000; id++)
		flight_buffer_add(flight_buffer,
				  &(struct event){ .type = EV_CGROUP,
						   .time_ns = 1,
						   .cgroup = &(struct cgroup_name){ id, "/pod" } });
	/* Discard the events themselves, so that only the names remain. */
	flight_buffer_tick(flight_buffer, NS_PER_S, 2 * NS_PER_S);

	struct dump *dump = flight_buffer_dump(flight_buffer, NS_PER_S, 0, NULL);

	assert_false(dump_write(dump, fd));
	dump_free(dump);
	flight_buffer_free(flight_buffer);
	assert_false(input_open(&(const char *){ path }, 1, &input, &err));
	assert_false(input_read_events(input, &f->resolver->output, &err));
	assert_int_equal(f->names.table.nr_allocated, 10000);
}

static void take_scheduler(void *ctx, const struct event *ev)
{
	if (ev->type == EV_DEVICE)
		fprintf(ctx, "%s", ev->device->scheduler);
	else if (ev->type == EV_CHANGE)
		fprintf(ctx, ", %s to %s", ev->change->from, ev->change->to);
}

static void a_flight_recording_starts_with_the_settings_of_its_own_start(void **state)
{
	struct flight_buffer *buffer = flight_buffer_new(1 << 20);
	struct device_info info = { .name = "sdb", .scheduler = "none" };
	struct device_change early = { 1, "scheduler", "none", "kyber" };
	struct device_change late = { 1, "scheduler", "kyber", "bfq" };
	AUTO_CLOSE int fd = memfd_create("flight", 0);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd), *story = NULL;
	CLEANUP(input_free) struct input *input = NULL;
	struct error err;
	size_t size;
	FILE *out = xmemstream(&story, &size);

	flight_buffer_add(buffer, &(struct event){ .type = EV_DEVICE, .device = &info });
	flight_buffer_add(buffer,
			  &(struct event){ .type = EV_START,
					   .time_ns = 1,
					   .trace = &(struct trace_info){ .features = 0 } });
	flight_buffer_add(buffer,
			  &(struct event){ .type = EV_CHANGE, .time_ns = 2, .change = &early });
	flight_buffer_tick(buffer, NS_PER_S, 2 * NS_PER_S);
	flight_buffer_add(
		buffer,
		&(struct event){ .type = EV_CHANGE, .time_ns = 2 * NS_PER_S, .change = &late });

	struct dump *dump = flight_buffer_dump(buffer, 3 * NS_PER_S, 0, NULL);

	assert_false(dump_write(dump, fd));
	dump_free(dump);
	flight_buffer_free(buffer);
	assert_false(input_open(&(const char *){ path }, 1, &input, &err));
	assert_false(input_read_events(input, &(struct event_sink){ take_scheduler, out }, &err));
	fclose(out);
	assert_string_equal(story, "kyber, kyber to bfq");
}

#define WITH_FOLDER(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_FOLDER(reading_goes_on_during_a_look_up_and_the_name_comes_first),
		WITH_FOLDER(a_stuck_look_up_does_not_hold_the_stream_for_ever),
		WITH_FOLDER(held_events_are_bounded_and_none_is_dropped),
		WITH_FOLDER(a_failed_look_up_is_tried_again_but_not_for_each_bio),
		WITH_FOLDER(idle_cgroups_are_forgotten_and_named_again),
		WITH_FOLDER(a_flight_recording_has_every_path),
		cmocka_unit_test(a_flight_recording_starts_with_the_settings_of_its_own_start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
