/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names and numbers, in and out. */
#include "unit.h"
#include "util/text.h"

static void names_are_escaped(void **state)
{
	static const char *const cases[][2] = {
		{ "kworker/u8:2", "kworker/u8:2" },
		{ "caf\xc3\xa9 \xf0\x9f\x92\xbe", "caf\xc3\xa9 \xf0\x9f\x92\xbe" },
		{ "\033[2J\n\x7f", "\\x1b[2J\\x0a\\x7f" },
		{ "\\x41", "\\\\x41" },
		{ "cut\xe2\x82", "cut\\xe2\\x82" },
		{ "\xc2\x9b", "\\xc2\\x9b" },			/* the one-character CSI */
		{ "\xc0\xaf", "\\xc0\\xaf" },			/* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },		/* a surrogate */
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },		/* a line separator */
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, /* beyond Unicode */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *text = text_escape(cases[i][0]);

		assert_string_equal(text, cases[i][1]);
	}
}

static void numbers_round_into_the_next_unit(void **state)
{
	assert_string_equal(text_ns(0).s, "0 ns");
	assert_string_equal(text_ns(999).s, "999 ns");
	assert_string_equal(text_ns(9996).s, "10.0 us");
	assert_string_equal(text_ns(999600).s, "1.00 ms");
	assert_string_equal(text_ns(3600e9).s, "3600 s");
	assert_string_equal(text_bytes(4096).s, "4 KiB");
	assert_string_equal(text_bytes(1536).s, "1.50 KiB");
	assert_string_equal(text_rate(85234).s, "85.2k");
	assert_string_equal(text_percent(1, 1e6).s, "<0.1%");
	assert_string_equal(text_percent(999999, 1e6).s, ">99.9%");
	assert_string_equal(text_percent(5, 5).s, "100%");
}

static void times_and_sizes_are_read_exactly_or_refused(void **state)
{
	static const char *const junk[] = {
		"",	      ".",  "s",     "-1",    "1e3",
		"1..2",	      "5x", "0.1ns", "1 m s", "99999999999999999999",
		"9999999999d"
	};
	uint64_t value;

	assert_true(parse_duration("30", NS_PER_S, &value) && value == 30 * NS_PER_S);
	assert_true(parse_duration("0.1s", NS_PER_S, &value) && value == 100 * NS_PER_MS);
	assert_true(parse_duration("2 MIN", NS_PER_S, &value) && value == 120 * NS_PER_S);
	assert_true(parse_bytes("1.5k", &value) && value == 1536);
	assert_false(parse_bytes("1.5", &value));
	for (size_t i = 0; i < ARRAY_SIZE(junk); i++)
		assert_false(parse_duration(junk[i], NS_PER_S, &value));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_escaped),
		cmocka_unit_test(numbers_round_into_the_next_unit),
		cmocka_unit_test(times_and_sizes_are_read_exactly_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
