/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Handles option names that are not in the table: unsupported ones, prefixes and typos. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "gen/config/options.h"

/* These only shape what fio prints, logs or keeps for itself. */
#define REPORTING_FLAGS "minimal append-terse warnings-fatal bandwidth-log "

static const char reporting[] = REPORTING_FLAGS
	"write_bw_log write_lat_log write_iops_log write_hist_log per_job_logs bwavgtime "
	"iopsavgtime log_entries log_avg_msec log_hist_msec log_hist_coarseness log_max_value "
	"log_offset log_prio log_compression log_compression_cpus log_store_compressed "
	"log_unix_epoch log_alternate_epoch log_alternate_epoch_clock_id block_error_percentiles "
	"stats clat_percentiles lat_percentiles slat_percentiles significant_figures disk_util "
	"gtod_reduce gtod_cpu disable_lat disable_clat disable_slat disable_bw "
	"disable_bw_measurement unified_rw_reporting unit_base clocksource error_dump verify_dump "
	"verify_state_save write_iolog read_iolog_chunked output output-format eta eta-newline eta-interval "
	"status-interval terse-version max-jobs alloc-size debug aux-path ";

_Static_assert(sizeof(reporting) <= sizeof(((struct notes *)0)->ignored),
	       "a note can name them all");

/* These change the I/O, and iolat does not have them. */
static const char unsupported[] =
	"wait_for lockfile unique_filename opendir bs_unaligned blocksize_unaligned "
	"bs_is_seq_rand ignore_error serialize_overlap io_submit_mode fill_device fill_fs "
	"file_append offset_align softrandommap write_barrier sync_file_range atomic verify_only "
	"mem iomem mem_align iomem_align verify_interval verify_offset verify_pattern "
	"verify_async verify_async_cpus verify_backlog verify_backlog_batch experimental_verify "
	"verify_state_load trim_percentage trim_verify_zero trim_backlog trim_backlog_batch "
	"replay_scale replay_align "
	"replay_skip merge_blktrace_file merge_blktrace_scalars "
	"merge_blktrace_iters exec_prerun exec_postrun ioscheduler zonemode zonesize zonecapacity "
	"zonerange zoneskip read_beyond_wp max_open_zones job_max_open_zones ignore_zone_limits "
	"zone_reset_threshold zone_reset_frequency thinktime_iotime rate_min ratemin rate_cycle "
	"ratecycle rate_ignore_thinktime rate_iops_min max_latency latency_target latency_window "
	"latency_percentile latency_run write_hint create_only pre_read unlink_each_loop "
	"dedupe_percentage dedupe_mode dedupe_working_set_percentage dedupe_global "
	"continue_on_error profile cgroup cgroup_nodelete cgroup_weight uid gid hugepage-size "
	"flow_id flow flow_watermark flow_sleep cmdprio_percentage cmdprio_class cmdprio "
	"cmdprio_bssplit nowait hipri_percentage uncached force_async cmd_type thp section "
	"showcmd parse-only server client ";

/* Unsupported, but these settings ask for what iolat does anyway. */
static const char harmless_settings[] =
	"continue_on_error=none continue_on_error=0 io_submit_mode=inline zonemode=none "
	"lockfile=none mem=malloc iomem=malloc nowait=0 atomic=0 pre_read=0 create_only=0 "
	"fill_device=0 file_append=0 serialize_overlap=0 softrandommap=0 softrandommap=1 "
	"dedupe_percentage=0 verify_only=0 verify_backlog=0 unlink_each_loop=0 softrandommap= "
	"iomem_align=0 iomem_align=4k iomem_align=4096 mem_align=4k mem_align=4096 "
	"hipri_percentage=100 fill_fs=0 unique_filename=1 rate_min=0 rate_iops_min=0 "
	"latency_target=0 max_latency=0 force_async=0 bs_unaligned=0 mem=mmap iomem=mmap "
	"mem_align=512 iomem_align=512 ";

/* These are accepted with a note, since a run that goes well is the same without them. */
static const struct {
	const char *name, *reason;
} without_effect[] = {
	/* fio takes -threads=8 for its option -t. */
	{ "threads", ", as in fio; numjobs gives the number of threads" },
	{ "continue_on_error", ": the first I/O that fails stops all jobs" },
	{ "verify_interval", ": every 512 bytes have their own checksum" },
};

static size_t name_length(const char *name)
{
	return strcspn(name, " ");
}

static const char *next_name(const char *name)
{
	return name + name_length(name) + 1;
}

static void copy_name(char out[MAX_OPTION_NAME], const char *name)
{
	snprintf(out, MAX_OPTION_NAME, "%.*s", (int)name_length(name), name);
}

bool names_contain(const char *names, const char *word)
{
	size_t len = strlen(word);

	for (; *names; names = next_name(names))
		if (name_length(names) == len && !memcmp(names, word, len))
			return true;
	return false;
}

/* The edit distance: insertions, deletions, changes and swaps of neighbours. It ignores case. */
static size_t distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
	uint8_t d[MAX_OPTION_NAME + 1][MAX_OPTION_NAME + 1];

	for (size_t i = 0; i <= a_len; i++) {
		for (size_t j = 0; j <= b_len; j++) {
			if (!i || !j) {
				d[i][j] = i + j;
				continue;
			}

			int change =
				d[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != b[j - 1]);
			int best = MIN(change, MIN(d[i - 1][j], d[i][j - 1]) + 1);

			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, d[i - 2][j - 2] + 1);
			d[i][j] = best;
		}
	}
	return d[a_len][b_len];
}

bool names_nearest(const char *names, const char *word, char nearest[MAX_OPTION_NAME])
{
	size_t len = strlen(word), too_far = 2 + len / 4, best = too_far;

	for (; *names && len < MAX_OPTION_NAME; names = next_name(names)) {
		size_t d = distance(word, len, names, name_length(names));

		if (d < best) {
			best = d;
			copy_name(nearest, names);
		}
	}
	return best < too_far;
}

/* Every name that fio or iolat knows, the supported ones first. The caller frees it. */
static char *all_names(void)
{
	char *all;
	size_t size;
	FILE *out = xmemstream(&all, &size);

	option_print_names(out);
	fprintf(out, "%s%s", reporting, unsupported);
	fclose(out);
	return all;
}

static bool are_aliases(const char *a, const char *b)
{
	return option_named(a) && option_named(a) == option_named(b);
}

int option_complete(const char *typed, char name[MAX_OPTION_NAME], const char *origin,
		    struct error *err)
{
	AUTO_FREE char *all = all_names();
	size_t len = strlen(typed);
	bool found = false;

	if (!len || len >= MAX_OPTION_NAME || strchr(typed, ' '))
		return fail(err, EINVAL, "%s: unknown option \"%.60s\"", origin, typed);
	copy_name(name, typed);
	if (names_contain(all, typed))
		return 0;

	for (const char *known = all; *known; known = next_name(known)) {
		char other[MAX_OPTION_NAME];

		if (strncmp(known, typed, len) != 0)
			continue;
		copy_name(other, known);
		if (found && !are_aliases(name, other))
			return fail(err, EINVAL, "%s: \"%s\" could be %s or %s; spell it out",
				    origin, typed, name, other);
		if (!found)
			copy_name(name, other);
		found = true;
	}
	return 0;
}

bool option_is_foreign_flag(const char *name)
{
	return names_contain(REPORTING_FLAGS, name);
}

int option_foreign(const struct job_setting *setting, struct notes *notes, struct error *err)
{
	const char *key = setting->key;

	if (names_contain(reporting, key)) {
		size_t used = strlen(notes->ignored);

		if (!names_contain(notes->ignored, key) &&
		    used + strlen(key) + 2 <= sizeof(notes->ignored))
			sprintf(notes->ignored + used, "%s ", key);
		return 0;
	}

	AUTO_FREE char *whole = xasprintf("%s=%s", key, setting->value ?: "");

	if (names_contain(harmless_settings, whole))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(without_effect); i++) {
		if (strcmp(key, without_effect[i].name) != 0)
			continue;
		notes_add(notes, "%s has no effect%s", key, without_effect[i].reason);
		return 0;
	}
	if (names_contain(unsupported, key))
		return fail(err, ENOTSUP,
			    "%s: the generator lacks fio's %s, which changes the I/O; " USE_FIO,
			    setting->origin, key);

	AUTO_FREE char *all = all_names();
	char nearest[MAX_OPTION_NAME];

	if (names_nearest(all, key, nearest))
		return fail(err, EINVAL, "%s: unknown option \"%s\"; did you mean %s?",
			    setting->origin, key, nearest);
	return fail(err, EINVAL, "%s: unknown option \"%.60s\"", setting->origin, key);
}
