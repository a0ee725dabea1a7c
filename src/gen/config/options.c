/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of options, and how each kind of value is read. */
#include "gen/config/options.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "gen/config/value.h"
#include "gen/data.h"
#include "gen/engines/engine.h"
#include "util/text.h"

/* The context in which one setting is parsed and stored in a job. */
struct input {
	const struct option_def *def;
	const struct job_setting *setting;
	char *text; /* a copy of the value, free to be cut up */
	struct job_options *job;
	void *field;
	enum direction dir; /* the one that text is for, if the option has a value for each */
	struct value_units units;
	struct notes *notes;
	struct error *err;
};

/* What an option takes as its value. */
enum value_form {
	VALUE_REQUIRED,
	/* Up to three values, for reads, writes and trims. parse() gets one at a time. */
	VALUE_PER_DIRECTION,
	/* It may stand alone. */
	VALUE_OPTIONAL,
	/* It may stand alone, and on a command line the next word is never its value. */
	VALUE_FLAG,
};

struct option_def {
	const char *names; /* each followed by a space */
	int (*parse)(struct input *in);
	size_t offset;
	uint64_t min, max; /* of a number; no max means any */
	uint64_t unit_ns;  /* of a bare time */
	enum value_form form;
	bool fixed;
	const struct choice {
		const char *names;
		uint64_t value;
	} * choices;
};

static int expected(const struct input *in, const char *what)
{
	return fail(in->err, EINVAL, "%s: %s=%.100s: expected %s", in->setting->origin,
		    in->setting->key, in->setting->value ?: "", what);
}

/* Refuses a value that fio may accept but iolat does not support. */
static int not_among(const struct input *in, const char *names)
{
	const struct job_setting *s = in->setting;
	char nearest[MAX_OPTION_NAME];

	if (names_nearest(names, s->value, nearest))
		return fail(in->err, EINVAL,
			    "%s: the generator has no %s=%s; did you mean %s? If not, " USE_FIO,
			    s->origin, s->key, s->value, nearest);
	return fail(in->err, EINVAL,
		    "%s: the generator has no %s=%.100s; it has: %.*s. Or " USE_FIO, s->origin,
		    s->key, s->value, (int)strlen(names) - 1, names);
}

static int check_bounds(const struct input *in, uint64_t value)
{
	uint64_t max = in->def->max ?: INT64_MAX;

	if (value >= in->def->min && value <= max)
		return 0;

	AUTO_FREE char *range = in->def->max ?
					xasprintf("%" PRIu64 " to %" PRIu64, in->def->min, max) :
					xasprintf("at least %" PRIu64, in->def->min);

	return expected(in, range);
}

static int read_number(struct input *in, const char *text, uint64_t *out)
{
	if (!value_number(text, &in->units, out))
		return expected(in, "a whole number below 2^63, such as 16, 4k or 1.5m");
	return check_bounds(in, *out);
}

static int parse_number(struct input *in)
{
	return read_number(in, in->text, (uint64_t *)in->field + in->dir);
}

static int parse_boolean(struct input *in)
{
	if (in->setting->value && !names_contain("0 1 ", in->text))
		return expected(in, "0 or 1");
	*(bool *)in->field = *in->text != '0';
	return 0;
}

static int parse_opposite(struct input *in)
{
	int ret = parse_boolean(in);

	*(bool *)in->field ^= true;
	return ret;
}

static int parse_refill(struct input *in)
{
	in->job->refill_given = true;
	return parse_boolean(in);
}

static int parse_repeat(struct input *in)
{
	if (*in->text == '0' && !strcmp(in->setting->key, "allrandrepeat"))
		notes_add(
			in->notes,
			"allrandrepeat=0 is randrepeat=0; in fio 3.33 it leaves the order the same");
	return parse_boolean(in);
}

static int parse_nothing(struct input *in)
{
	return 0;
}

/* A switch whose value in iolat is always def->fixed. */
static int parse_fixed(struct input *in)
{
	if ((*in->text != '0') != in->def->fixed)
		notes_add(in->notes, "%s=%d has no effect: iolat always acts as with %s=%d",
			  in->setting->key, !in->def->fixed, in->setting->key, in->def->fixed);
	return 0;
}

static int parse_string(struct input *in)
{
	*(const char **)in->field = in->setting->value;
	return 0;
}

static int parse_choice(struct input *in)
{
	char all[128] = "", *end = all;

	for (const struct choice *c = in->def->choices; c->names; c++) {
		if (names_contain(c->names, in->text)) {
			*(uint64_t *)in->field = c->value;
			return 0;
		}
		end = stpcpy(end, c->names);
	}
	return not_among(in, all);
}

static int read_time(struct input *in, const char *text, uint64_t *ns)
{
	if (!parse_duration(text, in->def->unit_ns, ns))
		return expected(in, "a time, such as 250us, 10ms, 30s or 5m");
	if (in->def->unit_ns == NS_PER_US && *ns && strchr("mM", text[strlen(text) - 1]))
		notes_add(in->notes, "%s=%s is %" PRIu64 " s: m means minutes, and ms milliseconds",
			  in->setting->key, text, (uint64_t)(*ns / NS_PER_S));
	return 0;
}

static int parse_time(struct input *in)
{
	return read_time(in, in->text, in->field);
}

static int parse_delay(struct input *in)
{
	char *second = in->text;
	const char *first = job_config_trim(strsep(&second, "-:"));
	uint64_t a = 0, b = 0;
	int ret = read_time(in, first, &a) ?:
			  read_time(in, second ? job_config_trim(second) : first, &b);

	in->job->min_delay_ns = MIN(a, b);
	in->job->max_delay_ns = MAX(a, b);
	return ret;
}

static int parse_amount(struct input *in)
{
	struct amount *amount = in->field;

	*amount = (struct amount){ 0 };
	if (!strchr(in->text, '%'))
		return read_number(in, in->text, &amount->bytes);
	if (!value_percent(in->text, &amount->percent))
		return expected(in, "a whole 0% to 100%");
	return check_bounds(in, amount->percent);
}

static int read_range(struct input *in, const char *text, uint64_t *low, uint64_t *high)
{
	if (!value_range(text, &in->units, low, high))
		return expected(in, "a size or a range, such as 4k-64k");
	return check_bounds(in, *low) ?: check_bounds(in, *high);
}

static int parse_file_size(struct input *in)
{
	return read_range(in, in->text, &in->job->min_file_bytes, &in->job->max_file_bytes);
}

/*
 * Parses values for read, write and trim. The last value also applies to the directions after it,
 * and an empty one changes nothing.
 */
static int each_direction(struct input *in, int (*parse)(struct input *in))
{
	char *rest = in->text;
	const char *piece = "";

	if (strchr(rest, ',') == rest + strlen(rest) - 1)
		notes_add(in->notes,
			  "%s=%s ends with a comma, which leaves writes at their default",
			  in->setting->key, rest);

	for (in->dir = 0; in->dir < NR_DIRECTIONS; in->dir++) {
		if (rest)
			piece = job_config_trim(strsep(&rest, ","));

		AUTO_FREE char *copy = in->text = xstrdup(piece);
		int ret = *copy ? parse(in) : 0;

		if (ret)
			return ret;
	}
	return rest ? expected(in, "at most three values: for reads, writes and trims") : 0;
}

static int parse_block_size(struct input *in)
{
	char *dash = strpbrk(in->text, "(,") ? NULL : strpbrk(in->text, "-:");

	if (dash && dash > in->text) {
		*dash = ',';
		notes_add(in->notes, "bs=%s is one size for reads and one for writes; %s",
			  in->setting->value, "bsrange gives a range");
	}
	return each_direction(in, parse_number);
}

static int parse_size_range(struct input *in)
{
	uint64_t low = 0, high = 0;
	int ret = read_range(in, in->text, &low, &high);

	in->job->bs[in->dir] = (struct block_sizes){ .min = low, .max = high };
	return ret;
}

/* "4k/50:64k/": sizes without a percentage share what the others leave. */
static int parse_size_split(struct input *in)
{
	struct block_sizes *bs = &in->job->bs[in->dir];
	uint64_t total = 0, nr_blank = 0;

	*bs = (struct block_sizes){ .min = UINT32_MAX };
	for (char *share; (share = strsep(&in->text, ":"));) {
		uint64_t bytes, percent = 0;
		int ret = read_number(in, strsep(&share, "/"), &bytes);
		bool blank = !share || !*share;

		if (ret)
			return ret;
		if (bs->nr_splits == MAX_SIZE_SPLITS)
			return expected(in, "at most 64 sizes");
		if (!blank &&
		    (!value_number(share, &in->units, &percent) || (total += percent) > 100))
			return expected(in, "percentages that add up to 100, as in 4k/90:64k/10");
		nr_blank += blank;
		bs->splits[bs->nr_splits++] =
			(struct size_split){ bytes, blank ? -1 : (double)percent };
		bs->min = MIN(bs->min, bytes);
		bs->max = MAX(bs->max, bytes);
	}
	if (total < 100 && !nr_blank)
		return expected(in, "percentages that add up to 100, as in 4k/90:64k/10");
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

static int parse_pattern(struct input *in)
{
	in->job->pattern = pattern_named(in->text);
	return in->job->pattern ?
		       0 :
		       not_among(in, "read write randread randwrite rw randrw trim randtrim ");
}

static int parse_write_share(struct input *in)
{
	int ret = parse_number(in);

	in->job->read_percent = 100 - in->job->read_percent;
	return ret;
}

static int parse_engine(struct input *in)
{
	in->job->engine = engine_named(in->text);
	return in->job->engine ? 0 : not_among(in, ENGINE_NAMES);
}

static int parse_verify(struct input *in)
{
	in->job->verify = checksum_named(in->text);
	if (in->job->verify || names_contain("0 none ", in->text))
		return 0;
	return not_among(in, CHECKSUM_NAMES);
}

static int parse_buffer_pattern(struct input *in)
{
	in->job->pattern_len = value_bytes(in->text, in->job->pattern_bytes, MAX_PATTERN_BYTES);
	return in->job->pattern_len ? 0 :
				      expected(in, "up to 512 bytes, as 0xdeadbeef or \"text\"");
}

static int parse_cpu_list(struct input *in)
{
	CPU_ZERO(&in->job->cpus);
	for (char *rest = in->text, *piece; (piece = strsep(&rest, ","));) {
		uint64_t low, high;

		if (!value_range(piece, &in->units, &low, &high) || high >= CPU_SETSIZE)
			return expected(in, "CPUs below 1024, such as 0,2,8-15");
		for (; low <= high; low++)
			CPU_SET(low, &in->job->cpus);
	}
	return 0;
}

static int parse_cpu_mask(struct input *in)
{
	uint64_t mask = 0;
	int ret = read_number(in, in->text, &mask);

	CPU_ZERO(&in->job->cpus);
	for (int cpu = 0; mask; cpu++, mask >>= 1)
		if (mask & 1)
			CPU_SET(cpu, &in->job->cpus);
	return ret;
}

static int parse_percentiles(struct input *in)
{
	uint32_t *list = in->job->percentiles;
	size_t count = 0;

	memset(list, 0, sizeof(in->job->percentiles));
	for (char *rest = in->text, *piece; (piece = strsep(&rest, ":,"));) {
		uint64_t value;

		if (piece[strspn(piece, "0123456789. ")] ||
		    !parse_duration(job_config_trim(piece), PERCENTILE_SCALE, &value) || !value ||
		    value > 100ULL * PERCENTILE_SCALE || count == MAX_JOB_PERCENTILES)
			return expected(in, "up to 20 percentiles, such as 50:99:99.9");

		size_t at = 0;

		while (at < count && list[at] < value)
			at++;
		if (list[at] == value)
			continue;
		memmove(list + at + 1, list + at, (count++ - at) * sizeof(*list));
		list[at] = value;
	}
	return 0;
}

static const struct choice sync_modes[] = {
	{ "none 0 ", 0 },
	{ "sync 1 ", O_SYNC },
	{ "dsync ", O_DSYNC },
	{ 0 },
};
static const struct choice allocations[] = {
	{ "none 0 ", ALLOCATE_NONE },	    { "native ", ALLOCATE_NATIVE },
	{ "posix 1 ", ALLOCATE_POSIX },	    { "keep ", ALLOCATE_KEEP },
	{ "truncate ", ALLOCATE_TRUNCATE }, { 0 },
};
static const struct choice services[] = {
	{ "roundrobin ", SERVICE_ROUND_ROBIN },
	{ "sequential ", SERVICE_SEQUENTIAL },
	{ 0 },
};
static const struct choice cpu_policies[] = { { "shared ", false }, { "split ", true }, { 0 } };
static const struct choice think_counts[] = { { "complete ", false }, { "issue ", true }, { 0 } };
static const struct choice kb_bases[] = { { "1024 ", 1024 }, { "1000 ", 1000 }, { 0 } };

#define AT(field) .offset = offsetof(struct job_options, field)
#define BLOCK .min = 1, .max = MAX_BLOCK_BYTES

static const struct option_def options[] = {
	{ "name ", parse_string, AT(name) },
	{ "rw readwrite ", .parse = parse_pattern },
	{ "rwmixread ", parse_number, AT(read_percent), .max = 100 },
	{ "rwmixwrite ", parse_write_share, AT(read_percent), .max = 100 },
	{ "bs blocksize ", parse_block_size, AT(plain_bs), BLOCK },
	{ "bsrange blocksize_range ", parse_size_range, .form = VALUE_PER_DIRECTION, BLOCK },
	{ "bssplit ", parse_size_split, .form = VALUE_PER_DIRECTION, BLOCK },
	{ "ba blockalign ", parse_number, AT(align), .form = VALUE_PER_DIRECTION, BLOCK },
	{ "kb_base ", parse_choice, AT(kb_base), .choices = kb_bases },

	{ "size ", parse_amount, AT(size), .min = 1 },
	{ "io_size io_limit ", parse_amount, AT(io_size) },
	{ "offset fileoffset ", parse_amount, AT(offset) },
	{ "offset_increment ", parse_amount, AT(offset_increment) },
	{ "number_ios ", parse_number, AT(number_ios) },
	{ "loops ", parse_number, AT(loops), .max = UINT32_MAX },
	{ "numjobs ", parse_number, AT(numjobs), .min = 1, .max = MAX_CLONES },
	{ "norandommap ", parse_boolean, AT(norandommap), .form = VALUE_FLAG },
	{ "randrepeat allrandrepeat ", parse_repeat, AT(randrepeat), .form = VALUE_OPTIONAL },
	{ "randseed ", parse_number, AT(randseed) },

	{ "runtime timeout ", parse_time, AT(runtime_ns), .unit_ns = NS_PER_S },
	{ "time_based ", parse_boolean, AT(time_based), .form = VALUE_FLAG },
	{ "ramp_time ", parse_time, AT(ramp_ns), .unit_ns = NS_PER_S },
	{ "startdelay ", parse_delay, .unit_ns = NS_PER_S },
	{ "stonewall wait_for_previous ", parse_boolean, AT(stonewall), .form = VALUE_FLAG },
	{ "rate ", parse_number, AT(rate), .form = VALUE_PER_DIRECTION },
	{ "rate_iops ", parse_number, AT(rate_iops), .form = VALUE_PER_DIRECTION },
	{ "thinktime ", parse_time, AT(think_ns), .unit_ns = NS_PER_US },
	{ "thinktime_spin ", parse_time, AT(think_spin_ns), .unit_ns = NS_PER_US },
	{ "thinktime_blocks ", parse_number, AT(think_blocks), .min = 1 },
	{ "thinktime_blocks_type ", parse_choice, AT(think_on_issue), .choices = think_counts },

	{ "ioengine ", .parse = parse_engine },
	{ "iodepth qd ", parse_number, AT(depth), .min = 1, .max = MAX_DEPTH },
	{ "iodepth_low ", parse_number, AT(depth_low), .max = MAX_DEPTH },
	{ "iodepth_batch iodepth_batch_submit ", parse_number, AT(submit_batch), .max = MAX_DEPTH },
	{ "iodepth_batch_complete_min iodepth_batch_complete ", parse_number, AT(min_reap),
	  .max = MAX_DEPTH },
	{ "iodepth_batch_complete_max ", parse_number, AT(max_reap), .max = MAX_DEPTH },
	{ "direct ", parse_boolean, AT(direct), .form = VALUE_OPTIONAL },
	{ "buffered ", parse_opposite, AT(direct), .form = VALUE_OPTIONAL },
	{ "fixedbufs ", parse_boolean, AT(fixedbufs), .form = VALUE_FLAG },
	{ "sqthread_poll ", parse_boolean, AT(sqthread_poll), .form = VALUE_FLAG },
	{ "sync ", parse_choice, AT(sync_flags), .choices = sync_modes },
	{ "fsync ", parse_number, AT(fsync) },
	{ "fdatasync ", parse_number, AT(fdatasync) },
	{ "end_fsync ", parse_boolean, AT(end_fsync), .form = VALUE_OPTIONAL },
	{ "fsync_on_close ", parse_boolean, AT(fsync_on_close), .form = VALUE_OPTIONAL },

	{ "filename ", parse_string, AT(filename) },
	{ "directory ", parse_string, AT(directory) },
	{ "filename_format ", parse_string, AT(filename_format) },
	{ "filesize ", parse_file_size, .min = 1 },
	{ "nrfiles nr_files ", parse_number, AT(nrfiles), .min = 1, .max = MAX_FILES },
	{ "openfiles ", parse_number, AT(openfiles) },
	{ "file_service_type ", parse_choice, AT(file_service), .choices = services },
	{ "fallocate ", parse_choice, AT(allocation), .choices = allocations },
	{ "overwrite ", parse_boolean, AT(overwrite), .form = VALUE_OPTIONAL },
	{ "unlink ", parse_boolean, AT(unlink), .form = VALUE_OPTIONAL },
	{ "create_on_open ", parse_boolean, AT(create_on_open), .form = VALUE_OPTIONAL },
	{ "allow_file_create ", parse_boolean, AT(allow_file_create), .form = VALUE_OPTIONAL },
	{ "invalidate ", parse_boolean, AT(invalidate), .form = VALUE_OPTIONAL },
	{ "fadvise_hint ", parse_boolean, AT(fadvise_hint), .form = VALUE_OPTIONAL },

	{ "zero_buffers ", parse_boolean, AT(zero_buffers), .form = VALUE_FLAG },
	{ "refill_buffers ", parse_refill, AT(refill_buffers), .form = VALUE_FLAG },
	{ "scramble_buffers ", parse_boolean, AT(scramble_buffers), .form = VALUE_OPTIONAL },
	{ "buffer_pattern ", .parse = parse_buffer_pattern },
	{ "buffer_compress_percentage ", parse_number, AT(compress_percent), .max = 100 },
	{ "buffer_compress_chunk ", parse_number, AT(compress_chunk), .max = MAX_BLOCK_BYTES },
	{ "verify ", .parse = parse_verify },
	{ "do_verify ", parse_boolean, AT(do_verify), .form = VALUE_OPTIONAL },

	{ "cpus_allowed ", .parse = parse_cpu_list },
	{ "cpumask ", .parse = parse_cpu_mask },
	{ "cpus_allowed_policy ", parse_choice, AT(split_cpus), .choices = cpu_policies },
	{ "lockmem ", parse_number, AT(lockmem) },

	{ "group_reporting ", parse_boolean, AT(group_reporting), .form = VALUE_FLAG },
	{ "new_group ", parse_boolean, AT(new_group), .form = VALUE_FLAG },
	{ "percentile_list ", .parse = parse_percentiles },
	{ "readonly ", parse_boolean, AT(readonly), .form = VALUE_FLAG },

	{ "description ", parse_nothing, .form = VALUE_OPTIONAL },

	/* Jobs are threads, files are laid out in turn and synced, and any error ends all jobs. */
	{ "thread ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	{ "create_serialize ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	{ "create_fsync ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	{ "exitall_on_error ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	{ "verify_fatal ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	/* The write guard always refuses a mounted device. */
	{ "allow_mounted_write ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = false },
};

void option_print_names(FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		fputs(options[i].names, out);
}

const struct option_def *option_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (names_contain(options[i].names, name))
			return &options[i];
	return NULL;
}

bool option_is_flag(const char *name)
{
	const struct option_def *def = option_named(name);

	return def ? def->form == VALUE_FLAG : option_is_foreign_flag(name);
}

int options_apply(struct job_options *job, const struct job_setting *setting, struct notes *notes,
		  struct error *err)
{
	const struct option_def *def = option_named(setting->key);

	if (!def)
		return option_foreign(setting, notes, err);

	AUTO_FREE char *text = xstrdup(setting->value ?: "");
	void *field = (char *)job + def->offset;
	struct input in = {
		def, setting, text, job, field, 0, { job->kb_base, false }, notes, err
	};

	if (!*text && def->form != VALUE_OPTIONAL && def->form != VALUE_FLAG)
		return fail(err, EINVAL, "%s: %s needs a value", setting->origin, setting->key);

	int ret = def->form == VALUE_PER_DIRECTION ? each_direction(&in, def->parse) :
						     def->parse(&in);

	if (in.units.met_decimal_iec)
		notes_add(notes,
			  "%s=%s counts in thousands, as fio reads it: 4KiB is 4000, 4k is 4096",
			  setting->key, setting->value);
	return ret;
}
