/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/analysis.h"

#include <assert.h>

#include "loader/topology.h"
#include "model/event_types.h"
#include "report/json/json.h"
#include "session/input.h"
#include "util/text.h"

/* Calls one callback of the statistics, and then that of each follower. */
#define CALL_ALL(ctx, callback, ...)                                                               \
	do {                                                                                       \
		const struct analysis *all = (ctx);                                                \
                                                                                                   \
		all->counting.callback(all->counting.ctx, __VA_ARGS__);                            \
		for (size_t i = 0; i < all->nr_followers; i++)                                     \
			if (all->followers[i].io.callback)                                         \
				all->followers[i].io.callback(all->followers[i].io.ctx,            \
							      __VA_ARGS__);                        \
	} while (0)

static void pass_issue(void *ctx, const struct io_request *rq)
{
	CALL_ALL(ctx, issue, rq);
}

static void pass_request(void *ctx, const struct io_request *rq)
{
	CALL_ALL(ctx, request, rq);
}

static void pass_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	CALL_ALL(ctx, bio, bio, last);
}

static void pass_depth(void *ctx, uint16_t dev, uint64_t time_ns, int queued, int in_flight)
{
	CALL_ALL(ctx, depth, dev, time_ns, queued, in_flight);
}

static void pass_counter(void *ctx, uint16_t dev, enum counter what, enum io_op op,
			 unsigned int flags)
{
	CALL_ALL(ctx, counter, dev, what, op, flags);
}

static void pass_unfinished(void *ctx, const struct io_open *io)
{
	CALL_ALL(ctx, unfinished, io);
}

static void pass_fact(void *ctx, const struct event *ev)
{
	struct analysis *analysis = ctx;

	stats_feed(analysis->stats, ev);
	for (size_t i = 0; i < analysis->nr_followers; i++)
		if (analysis->followers[i].facts.fn)
			event_send(&analysis->followers[i].facts, ev);
}

static void count_left_out(void *ctx, const struct io_bio *bio, const struct io_request *last,
			   bool is_neighbour)
{
	const struct analysis *analysis = ctx;
	struct stats *stats = analysis->stats;
	struct device_stats *dev = stats->devices[bio->dev], *disk = stats->devices[dev->info.disk];

	call_stats_add_bio(&stats->calls, bio, last, &dev->info);
	if (!is_neighbour)
		return;
	stats->unnamed_bios += filter_lacks_only_a_path(analysis->filter, bio);
	device_add_neighbour(dev, bio, &stats->cgroups);
	if (disk != dev)
		device_add_neighbour(disk, bio, &stats->cgroups);
}

static void count_piece(void *ctx, const struct io_bio *piece, const struct io_request *last)
{
	struct stats *stats = ((struct analysis *)ctx)->stats;

	call_stats_add_bio(&stats->calls, piece, last, &stats->devices[piece->dev]->info);
}

static bool takes_call(const void *filter, const struct call *call)
{
	return filter_takes_call(filter, call);
}

/* With no filter and no follower, the correlator calls the statistics directly. */
static void connect_stages(struct analysis *analysis)
{
	struct io_observer observer = analysis->counting = stats_observer(analysis->stats);

	if (analysis->nr_followers)
		observer = (struct io_observer){
			analysis,   pass_issue,	  pass_request,	   pass_bio,
			pass_depth, pass_counter, pass_unfinished,
		};
	if (analysis->stats->selection)
		observer = filter_observer(analysis->filter, &observer, count_left_out, analysis);
	analysis->first = observer;
	timeline_free(analysis->timeline);
	analysis->timeline = timeline_new(&observer);
	timeline_watch_pieces(analysis->timeline, count_piece, analysis);
	if (!analysis->nr_followers && !analysis->stats->selection) {
		struct plain_observer plain = stats_plain_observer(analysis->stats);

		timeline_observe_plain(analysis->timeline, &plain);
	}
}

void analysis_init(struct analysis *analysis, const struct analysis_options *options)
{
	static const struct analysis_options defaults;

	options = options ?: &defaults;
	*analysis = (struct analysis){ .stats = stats_new(),
				       .follower_selects = options->follower_selects };
	if (options->follower_selects) {
		analysis->filter = filter_new(options->selection);
	} else if (options->selection && *options->selection->text) {
		analysis->filter = filter_new(options->selection);
		analysis->stats->selection = options->selection->text;
		analysis->stats->only_slow = options->selection->slower_than_ns;
		analysis->stats->calls.takes = takes_call;
		analysis->stats->calls.takes_ctx = analysis->filter;
	}
	connect_stages(analysis);
	if (options->keep_spans) {
		analysis->stats->spans = analysis->spans = spans_new(analysis->stats);
		analysis_follow(analysis,
				&(struct follower){ .io = spans_observer(analysis->spans),
						    .facts = spans_sink(analysis->spans) });
	}
}

void analysis_follow(struct analysis *analysis, const struct follower *follower)
{
	assert(analysis->nr_followers < MAX_FOLLOWERS);
	analysis->followers[analysis->nr_followers++] = *follower;
	connect_stages(analysis);
}

void analysis_free(struct analysis *analysis)
{
	spans_free(analysis->spans);
	filter_free(analysis->filter);
	timeline_free(analysis->timeline);
	stats_free(analysis->stats);
}

static __attribute_noinline__ void feed_fact(struct analysis *analysis, const struct event *ev)
{
	timeline_feed(analysis->timeline, ev);
	pass_fact(analysis, ev);
}

static HOT void feed(void *ctx, const struct event *ev)
{
	struct analysis *analysis = ctx;

	if (likely(ev->type < NR_BLOCK_EVENTS))
		timeline_feed_block(analysis->timeline, ev);
	else
		feed_fact(analysis, ev);
}

static void feed_filtered(void *ctx, const struct event *ev)
{
	struct analysis *analysis = ctx;
	struct event_sink facts = { pass_fact, analysis };

	filter_feed(analysis->filter, ev);
	timeline_feed(analysis->timeline, ev);
	if (ev->type >= NR_BLOCK_EVENTS)
		filter_pass_fact(analysis->filter, ev, &facts);
}

static void feed_unfiltered(void *ctx, const struct event *ev)
{
	struct analysis *analysis = ctx;

	filter_feed(analysis->filter, ev);
	for (size_t i = 0; i < analysis->nr_followers; i++)
		if (analysis->followers[i].events.fn)
			event_send(&analysis->followers[i].events, ev);
	feed(analysis, ev);
}

struct event_sink analysis_sink(struct analysis *analysis)
{
	if (analysis->follower_selects)
		return (struct event_sink){ feed_unfiltered, analysis };
	return (struct event_sink){ analysis->filter ? feed_filtered : feed, analysis };
}

/* A younger request is more likely to have ended since the last event was read. */
#define MIN_AGE_NS (50 * NS_PER_MS)

struct listing {
	const struct stats *stats;
	uint64_t now_ns;
	void (*take)(void *ctx, const struct io_open *io);
	void *ctx;
	bool asked[MAX_DEVICES], idle[MAX_DEVICES];
};

static bool is_idle(const struct device_info *device)
{
	AUTO_FREE char *dir = xasprintf("/sys/dev/block/%u:%u", device->major, device->minor);
	struct diskstat stat;

	return device->settings[SETTING_IOSTATS] > 0 && topology_read_diskstat(dir, &stat) &&
	       !stat.field[DS_IN_FLIGHT];
}

static void take_unless_ended(void *ctx, const struct io_open *io)
{
	struct listing *listing = ctx;

	/* The kernel's count leaves out passthrough commands. */
	if (io->last_event == EV_ISSUE && io->op != OP_PASSTHROUGH &&
	    listing->now_ns > io->stage_ns + MIN_AGE_NS) {
		if (!listing->asked[io->dev])
			listing->idle[io->dev] = is_idle(&listing->stats->devices[io->dev]->info);
		listing->asked[io->dev] = true;
		if (listing->idle[io->dev])
			return;
	}
	listing->take(listing->ctx, io);
}

void analysis_list_open(const struct analysis *analysis, uint64_t now_ns,
			void (*take)(void *ctx, const struct io_open *io), void *ctx)
{
	struct listing listing = { analysis->stats, now_ns, .take = take, .ctx = ctx };

	timeline_list_open(analysis->timeline, take_unless_ended, &listing);
}

static void warn_of_damage(const struct input_info *input)
{
	input_warn_of_gaps(input);
	if (input->damaged > 1)
		notice("the input is damaged in %" PRIu64 " places; the first: %s", input->damaged,
		       input->first_fault);
	else if (input->damaged)
		notice("the input is damaged: %s", input->first_fault);
}

static bool differs_from_stat(const struct summary *summary)
{
	for (size_t i = 0; i < summary->nr_devices; i++)
		if (summary->devices[i].iostat.agreement == AGREE_NOT)
			return true;
	return false;
}

static void warn_of_loss(const struct summary *summary, const struct input_info *input)
{
	const struct loss_summary *loss = &summary->loss;
	uint64_t incomplete = MAX(loss->incomplete_ios, input->orphans);
	bool uncounted = (input->by_range || input->damaged) && !loss->dropped_events &&
			 !loss->missed_programs;

	if (uncounted && incomplete)
		notice("the trace is not exact: %" PRIu64 " I/Os incomplete", incomplete);
	else if (!uncounted)
		notice("the trace is not exact: %" PRIu64 " events dropped, %" PRIu64
		       " programs skipped, %" PRIu64 " I/Os incomplete%s",
		       loss->dropped_events, loss->missed_programs, loss->incomplete_ios,
		       differs_from_stat(summary) ? "; the counts differ from the kernel's stat" :
						    "");
}

static void warn_of_absent_cgroups(const struct analysis *analysis)
{
	if (analysis->filter && filter_lacks_cgroups(analysis->filter))
		notice(analysis->stats->input.by_range ?
			       "--cgroup chose nothing: a capture holds no cgroup paths" :
			       "--cgroup chose nothing: no I/O was charged to such a cgroup; "
			       "one without the io controller is charged none");
	if (analysis->stats->unnamed_bios && !analysis->stats->input.by_range)
		notice("--cgroup left out %" PRIu64 " bios whose cgroups' paths were not found",
		       analysis->stats->unnamed_bios);
}

static void warn_of_absent_files(const struct analysis *analysis)
{
	if (analysis->filter && filter_lacks_files(analysis->filter))
		notice(analysis->stats->trace.features & FEATURE_FILES ?
			       "--file chose nothing: no I/O of a file with such a path reached the device" :
			       "--file chose nothing: this trace has no files");
}

/* Set `unseen` unless the user has a text report on the screen, which states its own losses. */
static enum exit_status warn_of_flaws(const struct analysis *analysis,
				      const struct summary *summary, bool unseen)
{
	warn_of_absent_cgroups(analysis);
	warn_of_absent_files(analysis);
	warn_of_damage(&analysis->stats->input);
	if (unseen && !summary->exact)
		warn_of_loss(summary, &analysis->stats->input);
	if (unseen && summary->jobs.pauses.count)
		notice("the statistics fell behind, and paused the load for %s of its time",
		       text_percent(summary->jobs.pauses.share, 1).s);
	return summary->loss.serious ? EXIT_LOSSY : EXIT_DONE;
}

enum exit_status analysis_verdict(const struct analysis *analysis)
{
	CLEANUP(summary_cleanup) struct summary *summary = summary_new(analysis->stats);

	for (int type = 0; type < NR_BLOCK_EVENTS; type++)
		if (analysis->stats->input.absent & BIT(type))
			notice("the capture has no %s events, so the figures that need them are missing",
			       event_defs[type].name);
	return warn_of_flaws(analysis, summary, true);
}

enum exit_status analysis_report(struct analysis *analysis, struct results *results)
{
	CLEANUP(summary_cleanup) struct summary *summary = summary_take_over(analysis->stats);

	results_write(results, summary);
	output_drain(&results->output);
	return warn_of_flaws(analysis, summary,
			     results->format != REPORT_TEXT || results->output.path);
}

json_t *analysis_json(const struct analysis *analysis)
{
	CLEANUP(summary_cleanup) struct summary *summary = summary_new(analysis->stats);
	CLEANUP(diagnosis_free) struct diagnosis diagnosis = diagnose(summary);

	return json_report(summary, &diagnosis);
}
