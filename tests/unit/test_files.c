/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table by file beyond its size, names that change, and paths from mount tables. */
#include <sys/sysmacros.h>

#include "loader/mount_table.h"
#include "story.h"

#define KIB 1024U
#define MIB (1024 * KIB)

static uint64_t id_of(uint64_t inode)
{
	return (inode * 0x9e3779b97f4a7c15ULL & ~0xfULL) | FILE_HAS_INODE | FILE_DATA;
}

static void start_with_files(void **state)
{
	TELL(1, START, .trace = &(struct trace_info){ .features = FEATURE_FILES });
}

static void name(void **state, uint64_t inode, const char *path)
{
	TELL(1, FILE,
	     .file = &(struct file_name){ .id = id_of(inode), .inode = inode, .path = path });
}

static void read_file(void **state, uint64_t *now_ns, uint64_t id, uint32_t bytes, uint64_t q2c_ns)
{
	struct owner owner = { .pid = 1, .comm = "reader", .file = id };

	TELL(++*now_ns, QUEUE, .bytes = bytes, .bio = 1, .owner = &owner);
	TELL(*now_ns, GETRQ, .bytes = bytes, .bio = 1);
	TELL(*now_ns, ISSUE, .bytes = bytes, .bio = 1, .rq = 1);
	TELL(*now_ns += q2c_ns, COMPLETE, .bytes = bytes, .done_bytes = bytes, .bio = 1, .rq = 1);
}

static const struct owners_row *row_of(const struct summary *summary, uint16_t dev, uint64_t id)
{
	const struct owners_rows *rows = &summary->by_index[dev]->owners[OWNERS_BY_FILE];

	for (size_t i = 0; i < rows->count; i++)
		if (rows->row[i].owner.file == id)
			return &rows->row[i];
	fail_msg("no row for %" PRIx64, id);
	return NULL;
}

enum {
	SLOW = 1,
	BULK,
	PIECEMEAL,
	FIRST_SMALL
};

/* The two files of 4 MiB come late, and each has less than 1/256 of the bytes. */
static void files_of_some_mib_are_right_among_many_small_ones(void **state)
{
	uint64_t now_ns = 1, total = 0, bytes = 0, nr_small = 4ULL * MAX_FILE_NAMES;

	start_with_files(state);
	name(state, SLOW, "/slow");
	read_file(state, &now_ns, id_of(SLOW), 512, 1100);
	for (uint64_t i = 0; i < nr_small; i++) {
		AUTO_FREE char *path = xasprintf("/small/%" PRIu64, i);

		name(state, FIRST_SMALL + i, path);
		read_file(state, &now_ns, id_of(FIRST_SMALL + i), 16 * KIB, 1000);
		if (i >= 50000 && i < 50000 + 4 * 2000 && i % 2000 == 0) {
			name(state, BULK, "/bulk");
			read_file(state, &now_ns, id_of(BULK), MIB, 1000);
		}
		if (i >= 60000 && i < 60000 + 1024 * 16 && i % 16 == 0) {
			name(state, PIECEMEAL, "/piecemeal");
			read_file(state, &now_ns, id_of(PIECEMEAL), 4 * KIB, 1000);
		}
	}
	total = 512 + nr_small * 16 * KIB + 8ULL * MIB;

	const struct summary *summary = story_end(state, now_ns);
	const struct device_summary *disk = summary->by_index[DISK];
	const struct owners_rows *rows = &disk->owners[OWNERS_BY_FILE];

	assert_in_range(rows->count, 2, OWNERS_MAX_ENTRIES + 1);
	for (size_t i = 0; i < rows->count; i++)
		bytes += rows->row[i].bytes;
	assert_int_equal(bytes, total);
	assert_int_equal(row_of(summary, DISK, id_of(BULK))->bytes, 4 * MIB);
	assert_string_equal(row_of(summary, DISK, id_of(BULK))->file->path, "/bulk");
	assert_in_range(row_of(summary, DISK, id_of(PIECEMEAL))->bytes, 4 * MIB * 0.99, 4 * MIB);
	assert_null(file_names_find(&summary->files, id_of(SLOW)));
	assert_string_equal(summary_file(summary, disk->slowest[0].bio.owner.file)->path, "/slow");
}

static void a_row_has_the_latest_path_that_is_known(void **state)
{
	uint64_t now_ns = 1;

	start_with_files(state);
	name(state, 1, "/old");
	read_file(state, &now_ns, id_of(1), 4 * KIB, 10);
	name(state, 1, "/new");
	read_file(state, &now_ns, id_of(1), 4 * KIB, 20);

	CLEANUP(summary_cleanup)
	struct summary *alone =
		summary_take(((struct story *)*state)->analysis.stats, now_ns, SUMMARY_ALL);

	read_file(state, &now_ns, 0, 4 * KIB, 30);
	name(state, 1, "");
	read_file(state, &now_ns, id_of(1), 4 * KIB, 40);

	const struct summary *summary = story_end(state, now_ns);
	CLEANUP(summary_cleanup) struct summary *since = summary_between(alone, summary);

	summary_finish(alone);
	assert_int_equal(row_of(alone, DISK, id_of(1))->q2c.count, 2);
	assert_string_equal(row_of(alone, DISK, id_of(1))->file->path, "/new");
	assert_int_equal(row_of(summary, DISK, id_of(1))->bios, 3);
	assert_string_equal(row_of(summary, DISK, id_of(1))->file->path, "/new");
	assert_int_equal(row_of(summary, DISK, FILE_NOT_FOUND)->bios, 1);
	assert_int_equal(row_of(since, DISK, id_of(1))->bios, 1);
}

static void files_that_replace_one_another_share_a_row(void **state)
{
	uint64_t now_ns = 1, count = 5ULL * OWNERS_MAX_ENTRIES;

	start_with_files(state);
	for (uint64_t inode = 1; inode <= count + 1; inode++) {
		name(state, inode, inode == 1 ? "/db" : "/db-journal");
		read_file(state, &now_ns, id_of(inode), 4 * KIB, 10);
	}

	const struct summary *summary = story_end(state, now_ns);
	const struct owners_rows *rows = &summary->by_index[DISK]->owners[OWNERS_BY_FILE];

	assert_string_equal(rows->row->file->path, "/db-journal");
	assert_in_range(rows->row->bios, count * 0.99, count);
	assert_int_equal(row_of(summary, DISK, id_of(1))->bios, 1);
}

/* raid5 copies the data into pages of its own, and writes them from its own thread. */
static void a_lower_bio_without_a_file_inherits_the_owner(void **state)
{
	struct owner db = { .pid = 7, .comm = "db", .file = id_of(1) },
		     md = { .comm = "md0_raid5" };

	start_with_files(state);
	name(state, 1, "/db");
	TELL(10, QUEUE, .dev = STACK, .op = OP_WRITE, .bytes = 4096, .bio = 1, .owner = &db);
	TELL(11, REMAP, .op = OP_WRITE, .bytes = 4096, .bio = 2, .from_dev = STACK, .owner = &md);
	TELL(12, QUEUE, .op = OP_WRITE, .bytes = 4096, .bio = 2, .owner = &md);
	TELL(13, GETRQ, .op = OP_WRITE, .bytes = 4096, .bio = 2);
	TELL(14, ISSUE, .op = OP_WRITE, .bytes = 4096, .bio = 2, .rq = 1);
	TELL(15, COMPLETE, .op = OP_WRITE, .bytes = 4096, .done_bytes = 4096, .bio = 2, .rq = 1);
	TELL(16, BIO_DONE, .dev = STACK, .op = OP_WRITE, .bytes = 4096, .bio = 1);

	const struct summary *summary = story_end(state, 20);

	assert_int_equal(row_of(summary, DISK, id_of(1))->bytes, 4096);
	assert_int_equal(summary->by_index[DISK]->owners[OWNERS_BY_PROCESS].row->owner.pid, 7);
}

static void assert_path(struct mount_table *table, dev_t dev, const char *within,
			const char *expected)
{
	uint32_t seen_by = 0;
	AUTO_FREE char *path = mount_table_find(table, dev, within, 0, &seen_by);

	assert_string_equal(path ?: "(none)", expected ?: "(none)");
	assert_int_equal(seen_by, 0);
}

static void assert_other_path(const struct mount_table *table, const char *path,
			      const char *expected)
{
	CLEANUP(paths_free) struct paths others = mount_table_other_paths(table, path);

	assert_int_equal(others.count, expected != NULL);
	if (expected && others.count)
		assert_string_equal(others.path[0], expected);
}

static void paths_follow_the_mounts(void **state)
{
	static const char lines[] = "1 0 4000:1 / / rw - ext4 /dev/a rw\n"
				    "2 1 4000:2 / /my\\040data\\134 rw - xfs /dev/b rw\n"
				    "3 1 4000:2 /app /srv rw - xfs /dev/b rw\n"
				    "4 1 0:999990 /@home /home rw - btrfs none rw\n"
				    "5 1 4000:3 / /hidden rw - ext4 /dev/c rw\n"
				    "6 5 0:999991 / /hidden rw - tmpfs tmpfs rw\n"
				    "7 1 4000:4 /hosts /etc/hosts rw - ext4 /dev/d rw\n"
				    "nonsense\n";
	CLEANUP(mount_table_free) struct mount_table table = { .changes_fd = -1 };
	FILE *file = tmpfile();

	if (!file)
		abort();

	AUTO_FREE char *mountinfo = xasprintf("/proc/self/fd/%d", fileno(file));

	fputs(lines, file);
	fflush(file);
	mount_table_read(&table, mountinfo, 0);
	fclose(file);
	assert_path(&table, makedev(4000, 1), "/etc/x", "/etc/x");
	assert_path(&table, makedev(4000, 2), "/app/x", "/my data\\/app/x");
	assert_path(&table, makedev(0, 999990), "/@home/x", "/home/x");
	assert_path(&table, makedev(0, 999990), "/@home2/x", NULL);
	assert_path(&table, makedev(4000, 3), "/x", NULL);
	assert_path(&table, makedev(4000, 4), "/hosts", "/etc/hosts");
	assert_other_path(&table, "/srv/x", "/my data\\/app/x");
	assert_other_path(&table, "/my data\\", "/srv");
	assert_other_path(&table, "/my data\\/application", NULL);
	assert_other_path(&table, "/srv2", NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(files_of_some_mib_are_right_among_many_small_ones),
		STORY(a_row_has_the_latest_path_that_is_known),
		STORY(files_that_replace_one_another_share_a_row),
		STORY(a_lower_bio_without_a_file_inherits_the_owner),
		cmocka_unit_test(paths_follow_the_mounts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
