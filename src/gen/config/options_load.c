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
	struct job_options *job = in->job;
	char *suffix = in->text;
	uint64_t number = 0;

	job->pattern = pattern_named(strsep(&suffix, ":"));
	if (!job->pattern)
		return setting_not_among(in,
					 "read write randread randwrite rw randrw trim randtrim ");
	if (suffix && !value_number(suffix, &in->units, &number))
		return setting_expected(
			in, job->pattern->random ?
				    "the I/Os to do after each seek, as in randread:8" :
				    "the bytes to skip forwards after each I/O, as in read:8k");
	job->skip_bytes = job->pattern->random ? 0 : number;
	job->ios_per_seek = job->pattern->random ? number : 0;
	return 0;
}

/* "60/10:40/90": 60% of the I/Os go to the first 10% of the region, and the rest to the rest. */
static int read_zones(struct setting_input *in, char *list, struct distribution *out)
{
	bool in_bytes = out->kind == DISTRIBUTION_ZONED_ABS;
	uint64_t total = 0, end = 0;
	bool valid = true;

	for (char *piece; valid && (piece = strsep(&list, ":"));) {
		uint64_t percent, size;

		valid = out->nr_zones < MAX_ZONES &&
			value_number(strsep(&piece, "/"), &in->units, &percent) && piece &&
			value_number(piece, &in->units, &size) && (total += percent) <= 100 &&
			(end += size) <= INT64_MAX;
		if (valid)
			out->zones[out->nr_zones++] = (struct zone){ percent, end };
	}
	if (valid && total == 100 && (in_bytes || end == 100))
		return 0;
	return setting_expected(
		in,
		in_bytes ?
			"up to 64 zones that share 100% of the I/Os, as in zoned_abs:80/1g:20/9g" :
			"up to 64 zones that share 100% of the I/Os and of the space, as in zoned:80/20:20/80");
}

static const struct distribution_def {
	const char *name, *expected;
	double parameter, least, below, centre;
} distribution_defs[] = {
	[DISTRIBUTION_EVEN] = { .name = "random" },
	[DISTRIBUTION_ZIPF] = { "zipf", "a theta from 0 to below 100, as in zipf:1.2", 1.1, 0, 100,
				-1 },
	[DISTRIBUTION_PARETO] = { "pareto", "a share between 0 and 1, as in pareto:0.2", 0.2, 1e-9,
				  1, -1 },
	[DISTRIBUTION_NORMAL] = { "normal", "a deviation from 0 to below 100, as in normal:10", 0,
				  0, 100, 0.5 },
	[DISTRIBUTION_ZONED] = { .name = "zoned" },
	[DISTRIBUTION_ZONED_ABS] = { .name = "zoned_abs" },
};

static int parse_distribution(struct setting_input *in)
{
	struct distribution *out = &in->job->distribution;
	char *rest = in->text;
	const char *name = strsep(&rest, ":");
	size_t kind = 0;

	while (strcmp(distribution_defs[kind].name, name) != 0)
		if (++kind == ARRAY_SIZE(distribution_defs))
			return setting_not_among(in, "random zipf pareto normal zoned zoned_abs ");

	const struct distribution_def *def = &distribution_defs[kind];

	*out = (struct distribution){ kind, in->setting->value, def->parameter, def->centre,
				      .nr_zones = 0 };
	if (kind >= DISTRIBUTION_ZONED)
		return read_zones(in, rest, out);
	if (kind == DISTRIBUTION_EVEN || !rest)
		return 0;
	if (!setting_read_decimal(strsep(&rest, ":"), &out->parameter) ||
	    out->parameter < def->least || out->parameter >= def->below)
		return setting_expected(in, def->expected);
	if (rest && (!setting_read_decimal(rest, &out->centre) || out->centre > 1))
		return setting_expected(in, "a centre from 0 to 1 as the second number");
	return 0;
}

static int parse_write_share(struct setting_input *in)
{
	int ret = setting_number(in);

	in->job->read_percent = 100 - in->job->read_percent;
	return ret;
}

static const struct choice sequencers[] = { { "sequential ", false },
					    { "identical ", true },
					    { 0 } };
static const struct choice generators[] = {
	{ "tausworthe tausworthe64 ", false },
	{ "lfsr ", true },
	{ 0 },
};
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
	{ "random_generator ", setting_choice, AT(lfsr), .choices = generators },
	{ "random_distribution ", .parse = parse_distribution },
	{ "percentage_random ", setting_number, AT(random_percent), .max = 100,
	  .form = VALUE_PER_DIRECTION },
	{ "rw_sequencer ", setting_choice, AT(repeats_offset), .choices = sequencers },
	{ "randseed ", setting_number, AT(randseed) },
	{ 0 },
};
