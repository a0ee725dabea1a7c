/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is taken from a command line as a title, and how many titles are looked up and kept. */
#include "loader/titles.h"
#include "stats/stats.h"
#include "unit.h"

#define CMDLINE(bytes) bytes, sizeof(bytes) - 1

static void a_title_has_no_arguments_and_no_activity(void **state)
{
	static const struct {
		const char *cmdline;
		size_t size;
		const char *title;
	} cases[] = {
		{ CMDLINE("postgres: checkpointer \0\0\0"), "postgres: checkpointer" },
		{ CMDLINE("postgres: 15/main: background writer "),
		  "postgres: 15/main: background writer" },
		{ CMDLINE("postgres: app shop [local] COMMIT\0"), "postgres: app shop [local]" },
		{ CMDLINE("postgres: app shop ::1(4242) idle in transaction"),
		  "postgres: app shop ::1(4242)" },
		{ CMDLINE("postgres: startup recovering 000000010000000000000003"),
		  "postgres: startup" },
		{ CMDLINE("php-fpm: pool www\0   \0"), "php-fpm: pool www" },
		{ CMDLINE("app: \033[2J\xff"), "app: \033[2J\xff" },
		{ CMDLINE("nginx: master process /usr/sbin/nginx -g secret"),
		  "nginx: master process" },
		{ CMDLINE("app: worker --password secret"), "app: worker" },
		{ CMDLINE("app: worker password=secret"), "app: worker" },
		{ CMDLINE("app: worker me:secret@host"), "app: worker" },
		{ CMDLINE("app: worker https://host/secret"), "app: worker" },
		{ CMDLINE("app: -psecret"), "" },
		{ CMDLINE("mysql\0-psecret\0"), "" },
		{ CMDLINE("echo\0note: secret\0"), "" },
		{ CMDLINE("app: worker\0secret\0"), "" },
		{ CMDLINE("chrome --token secret"), "" },
		{ CMDLINE("login note: secret"), "" },
		{ CMDLINE("/opt/a: b/run\0"), "" },
		{ CMDLINE("app:"), "" },
		{ CMDLINE(""), "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char title[TITLE_BYTES];

		title_from_cmdline(cases[i].cmdline, cases[i].size, title);
		assert_string_equal(title, cases[i].title);
	}
}

static void any_bytes_give_a_start_of_the_first_string(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		static const char letters[] = "aaaaaaaaaaaaaaaaaaaaaaaa   :)\xff";
		size_t size = random_below(&seed, 2 * TITLE_BYTES);
		AUTO_FREE char *cmdline = xcalloc(size, 1);
		char title[TITLE_BYTES];

		for (size_t i = 0; i < size; i++)
			cmdline[i] =
				i < 3 ? "a: "[i] : letters[random_below(&seed, sizeof(letters))];
		title_from_cmdline(cmdline, size, title);
		assert_true(strlen(title) <= size);
		assert_memory_equal(title, cmdline, strlen(title));
	}
}

static void give_title(struct stats *stats, uint32_t pid)
{
	struct process_title title = { pid, "db", "db: worker" };

	stats_feed(stats, &(struct event){ .type = EV_TITLE, .title = &title });
}

static void a_listed_process_keeps_its_title_in_bounded_memory(void **state)
{
	struct stats *stats = stats_new();
	struct io_bio bio = { .queue_ns = 1, .end_ns = 2, .owner = { .pid = 7, .comm = "db" } };

	stats_feed(stats, &(struct event){ .type = EV_DEVICE,
					   .device = &(struct device_info){ .name = "d" } });
	owners_add_bio(&stats->devices[0]->owners, &bio, &stats->cgroups);
	for (uint32_t pid = 1; pid <= 50000; pid++) {
		give_title(stats, pid);
		assert_true(stats->titles.capacity <= 2 * RECENT_TITLES + 1);
	}
	assert_string_equal(title_of(&stats->titles, &bio.owner), "db: worker");
	assert_string_equal(title_of(&stats->titles, &(struct owner){ .pid = 50000, .comm = "db" }),
			    "db: worker");
	assert_string_equal(title_of(&stats->titles, &(struct owner){ .pid = 8, .comm = "db" }),
			    "");
	assert_string_equal(
		title_of(&stats->titles, &(struct owner){ .pid = 7, .comm = "compactor" }), "");
	stats_free(stats);
}

/* Returns the look-ups for 30 s of I/O from this many processes. No process has such a pid. */
static size_t count_lookups(uint32_t nr_pids, uint32_t stride)
{
	AUTO_FREE struct title_finder *finder = xcalloc(1, sizeof(*finder));
	struct process_title title;
	size_t count = 0;

	title_finder_start(finder);
	for (uint32_t ms = 0; ms < 30000; ms++) {
		title_finder_note(finder, (1U << 23) + ms % nr_pids * stride,
				  NS_PER_S + ms * NS_PER_MS);
		if (ms % 400 != 399)
			continue;
		count += finder->pending.count;
		work_queue_drain(finder->thread, NULL);
		assert_false(title_finder_next(finder, &title));
	}
	title_finder_free(finder);
	return count;
}

static void lookups_are_few_whatever_the_processes_do(void **state)
{
	assert_in_range(count_lookups(1, 1), 4, 6);
	assert_in_range(count_lookups(2, TITLE_SLOTS), 20, 70);
	assert_in_range(count_lookups(30000, 1), 30 * 200, 30 * 200 + 520);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_title_has_no_arguments_and_no_activity),
		cmocka_unit_test(any_bytes_give_a_start_of_the_first_string),
		cmocka_unit_test(a_listed_process_keeps_its_title_in_bounded_memory),
		cmocka_unit_test(lookups_are_few_whatever_the_processes_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
