/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options that say which I/Os a job does: their directions, sizes and offsets. */
#include <string.h>

#include "gen/config/setting.h"

static int parse_repeat(struct setting_input *in)
{
	if (*in->text == '0' && !strcmp(in->setting->key, "allrandrepeat"))
		notes_add(
			in->notes,
			"allrandrepeat=0 is randrepeat=0; in fio 3.33 it leaves the order the same");
	return setting_boolean(in);
}

static int parse_block_size(struct setting_input *in)
{
	char *dash = strpbrk(in->text, "(,") ? NULL : strpbrk(in->text, "-:");

	if (dash && dash > in->text) {
		*dash = ',';
		notes_add(in->notes, "bs=%s is one size for reads and one for writes; %s",
			  in->setting->value, "bsrange gives a range");
	}
	return setting_each_direction(in, setting_number);
}

static int parse_size_range(struct setting_input *in)
{
	uint64_t low = 0, high = 0;
	int ret = setting_read_range(in, in->text, &low, &high);

	in->job->bs[in->dir] = (struct block_sizes){ .min = low, .max = high };
	return ret;
}

/* "4k/50:64k/": sizes without a percentage share what the others leave. */
static int parse_size_split(struct setting_input *in)
{
	struct block_sizes *bs = &in->job->bs[in->dir];
	uint64_t total = 0, nr_blank = 0;

	*bs = (struct block_sizes){ .min = UINT32_MAX };
	for (char *share; (share = strsep(&in->text, ":"));) {
		uint64_t bytes, percent = 0;
		int ret = setting_read_number(in, strsep(&share, "/"), &bytes);
		bool blank = !share || !*share;

		if (ret)
			return ret;
		if (bs->nr_splits == MAX_SIZE_SPLITS)
			return setting_expected(in, "at most 64 sizes");
		if (!blank &&
		    (!value_number(share, &in->units, &percent) || (total += percent) > 100))
			return setting_expected(
				in, "percentages that add up to 100, as in 4k/90:64k/10");
		nr_blank += blank;
		bs->splits[bs->nr_splits++] =
			(struct size_split){ bytes, blank ? -1 : (double)percent };
		bs->min = MIN(bs->min, bytes);
		bs->max = MAX(bs->max, bytes);
	}
	if (total < 100 && !nr_blank)
		return setting_expected(in, "percentages that add up to 100, as in 4k/90:64k/10");
	for (uint32_t i = 0; i < bs->nr_splits; i++)
		if (bs->splits[i].percent < 0)
			bs->splits[i].percent = (100.0 - total) / nr_blank;
	return 0;
}

#define MIXED (BIT(DIR_READ) | BIT(DIR_WRITE))

static const struct pattern_def patterns[] = {
	{ "read", BIT(DIR_READ), false },
	{ "randread", BIT(DIR_READ), true },
	{ "write", BIT(DIR_WRITE), false },
	{ "randwrite", BIT(DIR_WRITE), true },
	{ "trim", BIT(DIR_TRIM), false },
	{ "randtrim", BIT(DIR_TRIM), true },
	{ "rw", MIXED, false },
	{ "randrw", MIXED, true },
	{ "readwrite", MIXED, false },
};

const struct pattern_def *pattern_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (!strcmp(patterns[i].name, name))
			return &patterns[i];
	return NULL;
}

static int parse_pattern(struct setting_input *in)
{
	in->job->pattern = pattern_named(in->text);
	return in->job->pattern ?
		       0 :
		       setting_not_among(in,
					 "read write randread randwrite rw randrw trim randtrim ");
}

static int parse_write_share(struct setting_input *in)
{
	int ret = setting_number(in);

	in->job->read_percent = 100 - in->job->read_percent;
	return ret;
}

static const struct choice kb_bases[] = { { "1024 ", 1024 }, { "1000 ", 1000 }, { 0 } };

#define BLOCK .min = 1, .max = MAX_BLOCK_BYTES

const struct option_def load_options[] = {
	{ "name ", setting_string, AT(name) },
	{ "rw readwrite ", .parse = parse_pattern },
	{ "rwmixread ", setting_number, AT(read_percent), .max = 100 },
	{ "rwmixwrite ", parse_write_share, AT(read_percent), .max = 100 },
	{ "bs blocksize ", parse_block_size, AT(plain_bs), BLOCK },
	{ "bsrange blocksize_range ", parse_size_range, .form = VALUE_PER_DIRECTION, BLOCK },
	{ "bssplit ", parse_size_split, .form = VALUE_PER_DIRECTION, BLOCK },
	{ "ba blockalign ", setting_number, AT(align), .form = VALUE_PER_DIRECTION, BLOCK },
	{ "kb_base ", setting_choice, AT(kb_base), .choices = kb_bases },

	{ "size ", setting_amount, AT(size), .min = 1 },
	{ "io_size io_limit ", setting_amount, AT(io_size) },
	{ "offset fileoffset ", setting_amount, AT(offset) },
	{ "offset_increment ", setting_amount, AT(offset_increment) },
	{ "number_ios ", setting_number, AT(number_ios) },
	{ "loops ", setting_number, AT(loops), .max = UINT32_MAX },
	{ "numjobs ", setting_number, AT(numjobs), .min = 1, .max = MAX_CLONES },
	{ "norandommap ", setting_boolean, AT(norandommap), .form = VALUE_FLAG },
	{ "randrepeat allrandrepeat ", parse_repeat, AT(randrepeat), .form = VALUE_OPTIONAL },
	{ "randseed ", setting_number, AT(randseed) },
	{ 0 },
};
