/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options that say how a job runs: how long, how fast and by which engine. */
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

/* "iops:2", "bw_slope:0.1%" or "bw:512k". */
static int parse_steady_state(struct setting_input *in)
{
	struct steady_options *steady = &in->job->steady;
	char *limit = in->text;
	const char *name = strsep(&limit, ":");
	const char *names = "iops iops_slope bw bw_slope ";
	uint64_t whole;

	if (!names_contain(names, name))
		return setting_not_among(in, names);
	if (!limit || !*limit)
		return setting_expected(in, "a limit after the criterion, as in iops_slope:0.3%");
	steady->given = true;
	steady->of_bytes = *name == 'b';
	steady->of_slope = strchr(name, '_');
	steady->in_percent = limit[strlen(limit) - 1] == '%';
	if (steady->in_percent)
		limit[strlen(limit) - 1] = '\0';
	if (setting_read_decimal(limit, &steady->limit))
		return 0;
	if (steady->in_percent || !value_number(limit, &in->units, &whole))
		return setting_expected(in, "a limit such as 2, 512k or 0.3%");
	steady->limit = whole;
	return 0;
}

static int parse_steady_duration(struct setting_input *in)
{
	int ret = setting_time(in);
	uint64_t ns = in->job->steady.duration_ns;

	if (!ret && (ns % NS_PER_S || ns > MAX_STEADY_SECONDS * NS_PER_S))
		return setting_expected(in, "whole seconds, up to a day");
	return ret;
}

static const struct choice sync_modes[] = {
	{ "none 0 ", 0 },
	{ "sync 1 ", O_SYNC },
	{ "dsync ", O_DSYNC },
	{ 0 },
};
static const struct choice exit_scopes[] = {
	{ "group ", EXIT_GROUP },
	{ "stonewall ", EXIT_STONEWALL },
	{ "all ", EXIT_ALL },
	{ 0 },
};
static const struct choice rate_processes[] = { { "linear ", false }, { "poisson ", true }, { 0 } };
static const struct choice think_counts[] = { { "complete ", false }, { "issue ", true }, { 0 } };

const struct option_def run_options[] = {
	{ "runtime timeout ", setting_time, AT(runtime_ns), .unit_ns = NS_PER_S },
	{ "time_based ", setting_boolean, AT(time_based), .form = VALUE_FLAG },
	{ "ramp_time ", setting_time, AT(ramp_ns), .unit_ns = NS_PER_S },
	{ "startdelay ", parse_delay, .unit_ns = NS_PER_S },
	{ "stonewall wait_for_previous ", setting_boolean, AT(stonewall), .form = VALUE_FLAG },
	{ "exitall ", setting_boolean, AT(exitall), .form = VALUE_FLAG },
	{ "exit_what ", setting_choice, AT(exit_scope), .choices = exit_scopes },
	{ "steadystate ss ", .parse = parse_steady_state },
	{ "steadystate_duration ss_dur ", parse_steady_duration, AT(steady.duration_ns),
	  .unit_ns = NS_PER_S },
	{ "steadystate_ramp_time ss_ramp ", setting_time, AT(steady.ramp_ns), .unit_ns = NS_PER_S },
	{ "rate_process ", setting_choice, AT(poisson), .choices = rate_processes },
	{ "rate ", setting_number, AT(rate), .form = VALUE_PER_DIRECTION },
	{ "rate_iops ", setting_number, AT(rate_iops), .form = VALUE_PER_DIRECTION },
	{ "thinktime ", setting_time, AT(think_ns), .unit_ns = NS_PER_US },
	{ "thinktime_spin ", setting_time, AT(think_spin_ns), .unit_ns = NS_PER_US },
	{ "thinktime_blocks ", setting_number, AT(think_blocks), .min = 1 },
	{ "thinktime_blocks_type ", setting_choice, AT(think_on_issue), .choices = think_counts },

	{ "read_iolog ", setting_string, AT(read_iolog) },
	{ "replay_redirect ", setting_string, AT(replay_redirect) },
	{ "replay_time_scale ", setting_number, AT(replay_time_scale), .min = 1,
	  .max = UINT32_MAX },
	{ "replay_no_stall ", setting_boolean, AT(replay_no_stall), .form = VALUE_OPTIONAL },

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
	{ "sqthread_poll_cpu ", setting_number, AT(sqthread_cpu), .max = CPU_SETSIZE - 1 },
	{ "hipri ", setting_boolean, AT(hipri), .form = VALUE_FLAG },
	{ "sync ", setting_choice, AT(sync_flags), .choices = sync_modes },
	{ "fsync ", setting_number, AT(fsync) },
	{ "fdatasync ", setting_number, AT(fdatasync) },
	{ "end_fsync ", setting_boolean, AT(end_fsync), .form = VALUE_OPTIONAL },
	{ "fsync_on_close ", setting_boolean, AT(fsync_on_close), .form = VALUE_OPTIONAL },
	{ 0 },
};
