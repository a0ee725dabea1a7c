/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options that say how a job runs: how long, how fast, by which engine and on which CPUs. */
#include <fcntl.h>
#include <string.h>

#include "gen/config/setting.h"
#include "gen/engines/engine.h"

static int parse_opposite(struct setting_input *in)
{
	int ret = setting_boolean(in);

	*(bool *)in->field ^= true;
	return ret;
}

static int parse_delay(struct setting_input *in)
{
	char *second = in->text;
	const char *first = job_config_trim(strsep(&second, "-:"));
	uint64_t a = 0, b = 0;
	int ret = setting_read_time(in, first, &a) ?:
			  setting_read_time(in, second ? job_config_trim(second) : first, &b);

	in->job->min_delay_ns = MIN(a, b);
	in->job->max_delay_ns = MAX(a, b);
	return ret;
}

static int parse_engine(struct setting_input *in)
{
	in->job->engine = engine_named(in->text);
	return in->job->engine ? 0 : setting_not_among(in, ENGINE_NAMES);
}

static int parse_cpu_list(struct setting_input *in)
{
	CPU_ZERO(&in->job->cpus);
	for (char *rest = in->text, *piece; (piece = strsep(&rest, ","));) {
		uint64_t low, high;

		if (!value_range(piece, &in->units, &low, &high) || high >= CPU_SETSIZE)
			return setting_expected(in, "CPUs below 1024, such as 0,2,8-15");
		for (; low <= high; low++)
			CPU_SET(low, &in->job->cpus);
	}
	return 0;
}

static int parse_cpu_mask(struct setting_input *in)
{
	uint64_t mask = 0;
	int ret = setting_read_number(in, in->text, &mask);

	CPU_ZERO(&in->job->cpus);
	for (int cpu = 0; mask; cpu++, mask >>= 1)
		if (mask & 1)
			CPU_SET(cpu, &in->job->cpus);
	return ret;
}

static const struct choice sync_modes[] = {
	{ "none 0 ", 0 },
	{ "sync 1 ", O_SYNC },
	{ "dsync ", O_DSYNC },
	{ 0 },
};
static const struct choice cpu_policies[] = { { "shared ", false }, { "split ", true }, { 0 } };
static const struct choice think_counts[] = { { "complete ", false }, { "issue ", true }, { 0 } };

const struct option_def run_options[] = {
	{ "runtime timeout ", setting_time, AT(runtime_ns), .unit_ns = NS_PER_S },
	{ "time_based ", setting_boolean, AT(time_based), .form = VALUE_FLAG },
	{ "ramp_time ", setting_time, AT(ramp_ns), .unit_ns = NS_PER_S },
	{ "startdelay ", parse_delay, .unit_ns = NS_PER_S },
	{ "stonewall wait_for_previous ", setting_boolean, AT(stonewall), .form = VALUE_FLAG },
	{ "rate ", setting_number, AT(rate), .form = VALUE_PER_DIRECTION },
	{ "rate_iops ", setting_number, AT(rate_iops), .form = VALUE_PER_DIRECTION },
	{ "thinktime ", setting_time, AT(think_ns), .unit_ns = NS_PER_US },
	{ "thinktime_spin ", setting_time, AT(think_spin_ns), .unit_ns = NS_PER_US },
	{ "thinktime_blocks ", setting_number, AT(think_blocks), .min = 1 },
	{ "thinktime_blocks_type ", setting_choice, AT(think_on_issue), .choices = think_counts },

	{ "ioengine ", .parse = parse_engine },
	{ "iodepth qd ", setting_number, AT(depth), .min = 1, .max = MAX_DEPTH },
	{ "iodepth_low ", setting_number, AT(depth_low), .max = MAX_DEPTH },
	{ "iodepth_batch iodepth_batch_submit ", setting_number, AT(submit_batch),
	  .max = MAX_DEPTH },
	{ "iodepth_batch_complete_min iodepth_batch_complete ", setting_number, AT(min_reap),
	  .max = MAX_DEPTH },
	{ "iodepth_batch_complete_max ", setting_number, AT(max_reap), .max = MAX_DEPTH },
	{ "direct ", setting_boolean, AT(direct), .form = VALUE_OPTIONAL },
	{ "buffered ", parse_opposite, AT(direct), .form = VALUE_OPTIONAL },
	{ "fixedbufs ", setting_boolean, AT(fixedbufs), .form = VALUE_FLAG },
	{ "sqthread_poll ", setting_boolean, AT(sqthread_poll), .form = VALUE_FLAG },
	{ "sync ", setting_choice, AT(sync_flags), .choices = sync_modes },
	{ "fsync ", setting_number, AT(fsync) },
	{ "fdatasync ", setting_number, AT(fdatasync) },
	{ "end_fsync ", setting_boolean, AT(end_fsync), .form = VALUE_OPTIONAL },
	{ "fsync_on_close ", setting_boolean, AT(fsync_on_close), .form = VALUE_OPTIONAL },

	{ "cpus_allowed ", .parse = parse_cpu_list },
	{ "cpumask ", .parse = parse_cpu_mask },
	{ "cpus_allowed_policy ", setting_choice, AT(split_cpus), .choices = cpu_policies },
	{ "lockmem ", setting_number, AT(lockmem) },
	{ 0 },
};
