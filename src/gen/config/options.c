/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds and applies an option. Those about files, data and reporting have their table here. */
#include "gen/config/options.h"

#include <errno.h>
#include <string.h>

#include "gen/config/setting.h"
#include "gen/data.h"
#include "util/text.h"

static int parse_refill(struct setting_input *in)
{
	in->job->refill_given = true;
	return setting_boolean(in);
}

static int parse_nothing(struct setting_input *in)
{
	return 0;
}

/* A switch whose value in iolat is always def->fixed. */
static int parse_fixed(struct setting_input *in)
{
	if ((*in->text != '0') != in->def->fixed)
		notes_add(in->notes, "%s=%d has no effect: iolat always acts as with %s=%d",
			  in->setting->key, !in->def->fixed, in->setting->key, in->def->fixed);
	return 0;
}

static int parse_hint(struct setting_input *in)
{
	in->job->fadvise_hint = HINT_AS_PATTERN;
	return in->setting->value ? setting_choice(in) : 0;
}

static int parse_file_size(struct setting_input *in)
{
	return setting_read_range(in, in->text, &in->job->min_file_bytes, &in->job->max_file_bytes);
}

static int parse_verify(struct setting_input *in)
{
	in->job->verify = checksum_named(in->text);
	if (in->job->verify || names_contain("0 none ", in->text))
		return 0;
	return setting_not_among(in, CHECKSUM_NAMES);
}

static int parse_buffer_pattern(struct setting_input *in)
{
	in->job->pattern_len = value_bytes(in->text, in->job->pattern_bytes, MAX_PATTERN_BYTES);
	return in->job->pattern_len ?
		       0 :
		       setting_expected(in, "up to 512 bytes, as 0xdeadbeef or \"text\"");
}

static int parse_percentiles(struct setting_input *in)
{
	uint32_t *list = in->job->percentiles;
	size_t count = 0;

	memset(list, 0, sizeof(in->job->percentiles));
	for (char *rest = in->text, *piece; (piece = strsep(&rest, ":,"));) {
		uint64_t value;

		if (piece[strspn(piece, "0123456789. ")] ||
		    !parse_duration(job_config_trim(piece), PERCENTILE_SCALE, &value) || !value ||
		    value > 100ULL * PERCENTILE_SCALE || count == MAX_JOB_PERCENTILES)
			return setting_expected(in, "up to 20 percentiles, such as 50:99:99.9");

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

static const struct choice allocations[] = {
	{ "none 0 ", ALLOCATE_NONE },	    { "native ", ALLOCATE_NATIVE },
	{ "posix 1 ", ALLOCATE_POSIX },	    { "keep ", ALLOCATE_KEEP },
	{ "truncate ", ALLOCATE_TRUNCATE }, { 0 },
};
static const struct choice idle_profiles[] = {
	{ "system ", IDLE_PROFILE_SYSTEM },
	{ "percpu ", IDLE_PROFILE_EACH_CPU },
	{ 0 },
};
static const struct choice hints[] = {
	{ "0 ", HINT_NONE },
	{ "1 ", HINT_AS_PATTERN },
	{ "random ", HINT_RANDOM },
	{ "sequential ", HINT_SEQUENTIAL },
	{ 0 },
};
static const struct choice services[] = {
	{ "roundrobin ", SERVICE_ROUND_ROBIN },
	{ "sequential ", SERVICE_SEQUENTIAL },
	{ 0 },
};

static const struct option_def other_options[] = {
	{ "filename ", setting_string, AT(filename) },
	{ "directory ", setting_string, AT(directory) },
	{ "filename_format ", setting_string, AT(filename_format) },
	{ "filesize ", parse_file_size, .min = 1 },
	{ "nrfiles nr_files ", setting_number, AT(nrfiles), .min = 1, .max = MAX_FILES },
	{ "openfiles ", setting_number, AT(openfiles) },
	{ "file_service_type ", setting_choice, AT(file_service), .choices = services },
	{ "fallocate ", setting_choice, AT(allocation), .choices = allocations },
	{ "overwrite ", setting_boolean, AT(overwrite), .form = VALUE_OPTIONAL },
	{ "unlink ", setting_boolean, AT(unlink), .form = VALUE_OPTIONAL },
	{ "create_on_open ", setting_boolean, AT(create_on_open), .form = VALUE_OPTIONAL },
	{ "allow_file_create ", setting_boolean, AT(allow_file_create), .form = VALUE_OPTIONAL },
	{ "invalidate ", setting_boolean, AT(invalidate), .form = VALUE_OPTIONAL },
	{ "fadvise_hint ", parse_hint, AT(fadvise_hint), .form = VALUE_OPTIONAL, .choices = hints },

	{ "zero_buffers ", setting_boolean, AT(zero_buffers), .form = VALUE_FLAG },
	{ "refill_buffers ", parse_refill, AT(refill_buffers), .form = VALUE_FLAG },
	{ "scramble_buffers ", setting_boolean, AT(scramble_buffers), .form = VALUE_OPTIONAL },
	{ "buffer_pattern ", .parse = parse_buffer_pattern },
	{ "buffer_compress_percentage ", setting_number, AT(compress_percent), .max = 100 },
	{ "buffer_compress_chunk ", setting_number, AT(compress_chunk), .max = MAX_BLOCK_BYTES },
	{ "verify ", .parse = parse_verify },
	{ "do_verify ", setting_boolean, AT(do_verify), .form = VALUE_OPTIONAL },

	{ "group_reporting ", setting_boolean, AT(group_reporting), .form = VALUE_FLAG },
	{ "new_group ", setting_boolean, AT(new_group), .form = VALUE_FLAG },
	{ "percentile_list ", .parse = parse_percentiles },
	{ "idle-prof ", setting_choice, AT(idle_profile), .choices = idle_profiles },
	{ "readonly ", setting_boolean, AT(readonly), .form = VALUE_FLAG },

	{ "description ", parse_nothing, .form = VALUE_OPTIONAL },

	/* Jobs are threads, files are laid out in turn and synced, and any error ends all jobs. */
	{ "thread ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	{ "create_serialize ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	{ "create_fsync ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	{ "exitall_on_error ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	{ "verify_fatal ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	/* These only save fio a little CPU time, and leave the I/O as it is. */
	{ "registerfiles ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = false },
	{ "userspace_reap ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = false },
	{ "nonvectored ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = true },
	/* The write guard always refuses a mounted device. */
	{ "allow_mounted_write ", parse_fixed, .form = VALUE_OPTIONAL, .fixed = false },
	{ 0 },
};

static const struct option_def *const tables[] = { load_options, run_options, place_options,
						   other_options };

void option_print_names(FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct option_def *def = tables[i]; def->names; def++)
			fputs(def->names, out);
}

const struct option_def *option_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct option_def *def = tables[i]; def->names; def++)
			if (names_contain(def->names, name))
				return def;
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
	struct setting_input in = { def,   setting, text, job, field, 0, { job->kb_base, false },
				    notes, err };

	if (!*text && def->form != VALUE_OPTIONAL && def->form != VALUE_FLAG)
		return fail(err, EINVAL, "%s: %s needs a value", setting->origin, setting->key);

	int ret = def->form == VALUE_PER_DIRECTION ? setting_each_direction(&in, def->parse) :
						     def->parse(&in);

	if (in.units.met_decimal_iec)
		notes_add(notes,
			  "%s=%s counts in thousands, as fio reads it: 4KiB is 4000, 4k is 4096",
			  setting->key, setting->value);
	return ret;
}
