/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/analysis.h"

#include <assert.h>
#include <inttypes.h>

#include "report.h"
#include "report/html/html.h"
#include "report/json/json.h"
#include "summary/snapshot.h"
#include "util/text.h"

#define TELL_ALL(ctx, callback, ...)                                                               \
	do {                                                                                       \
		const struct analysis *all = (ctx);                                                \
                                                                                                   \
		all->counting.callback(all->counting.ctx, __VA_ARGS__);                            \
		for (size_t i = 0; i < all->nr_followers; i++)                                     \
			if (all->followers[i].io.callback)                                         \
				all->followers[i].io.callback(all->followers[i].io.ctx,            \
							      __VA_ARGS__);                        \
	} while (0)

static void tell_issue(void *ctx, const struct io_request *rq)
{
	TELL_ALL(ctx, issue, rq);
}

static void tell_request(void *ctx, const struct io_request *rq)
{
	TELL_ALL(ctx, request, rq);
}

static void tell_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	TELL_ALL(ctx, bio, bio, last);
}

static void tell_depth(void *ctx, uint16_t dev, uint64_t time_ns, int queued, int in_flight)
{
	TELL_ALL(ctx, depth, dev, time_ns, queued, in_flight);
}

static void tell_counter(void *ctx, uint16_t dev, enum counter what, enum io_op op,
			 unsigned int flags)
{
	TELL_ALL(ctx, counter, dev, what, op, flags);
}

static void tell_unfinished(void *ctx, const struct io_open *io)
{
	TELL_ALL(ctx, unfinished, io);
}

static void tell_fact(void *ctx, const struct event *ev)
{
	struct analysis *analysis = ctx;

	stats_feed(analysis->stats, ev);
	for (size_t i = 0; i < analysis->nr_followers; i++)
		if (analysis->followers[i].facts.fn)
			event_send(&analysis->followers[i].facts, ev);
}

static void count_neighbour(void *ctx, const struct io_bio *bio)
{
	const struct analysis *analysis = ctx;
	struct stats *stats = analysis->stats;
	struct device_stats *dev = stats->devices[bio->dev], *disk = stats->devices[dev->info.disk];

	stats->unnamed_bios += filter_lacks_only_a_path(analysis->filter, bio);
	owners_add_neighbour(&dev->owners, bio, &stats->cgroups);
	if (disk != dev)
		owners_add_neighbour(&disk->owners, bio, &stats->cgroups);
}

/* With no filter and no follower, nothing stands between the correlator and the statistics. */
static void connect_stages(struct analysis *analysis)
{
	struct io_observer observer = analysis->counting = stats_observer(analysis->stats);

	if (analysis->nr_followers)
		observer = (struct io_observer){
			analysis,   tell_issue,	  tell_request,	   tell_bio,
			tell_depth, tell_counter, tell_unfinished,
		};
	if (analysis->stats->selection)
		observer = filter_observer(analysis->filter, &observer);
	analysis->first = observer;
	timeline_free(analysis->timeline);
	analysis->timeline = timeline_new(&observer);
}

void analysis_init(struct analysis *analysis)
{
	*analysis = (struct analysis){ .stats = stats_new() };
	connect_stages(analysis);
}

void analysis_init_filtered(struct analysis *analysis, const struct filter_spec *spec)
{
	*analysis = (struct analysis){ .stats = stats_new() };
	if (*spec->text) {
		analysis->filter = filter_new(spec);
		analysis->stats->selection = spec->text;
		filter_show_neighbours(analysis->filter, count_neighbour, analysis);
	}
	connect_stages(analysis);
}

void analysis_init_tapped(struct analysis *analysis, struct filter *filter,
			  const struct io_observer *tap, const struct event_sink *events)
{
	*analysis = (struct analysis){ .stats = stats_new(), .filter = filter, .tap = *events };
	analysis_follow(analysis, tap, NULL);
}

void analysis_follow(struct analysis *analysis, const struct io_observer *io,
		     const struct event_sink *facts)
{
	assert(analysis->nr_followers < MAX_FOLLOWERS);

	struct follower *follower = &analysis->followers[analysis->nr_followers++];

	follower->io = *io;
	if (facts)
		follower->facts = *facts;
	connect_stages(analysis);
}

void analysis_keep_spans(struct analysis *analysis)
{
	analysis->spans = spans_new(analysis->stats);

	struct io_observer io = spans_observer(analysis->spans);
	struct event_sink facts = spans_sink(analysis->spans);

	analysis_follow(analysis, &io, &facts);
}

void analysis_free(struct analysis *analysis)
{
	spans_free(analysis->spans);
	filter_free(analysis->filter);
	timeline_free(analysis->timeline);
	stats_free(analysis->stats);
}

static void feed(void *ctx, const struct event *ev)
{
	struct analysis *analysis = ctx;

	timeline_feed(analysis->timeline, ev);
	if (ev->type >= NR_BLOCK_EVENTS)
		tell_fact(analysis, ev);
}

static void feed_filtered(void *ctx, const struct event *ev)
{
	struct analysis *analysis = ctx;
	struct event_sink facts = { tell_fact, analysis };

	filter_feed(analysis->filter, ev);
	timeline_feed(analysis->timeline, ev);
	if (ev->type >= NR_BLOCK_EVENTS)
		filter_pass_fact(analysis->filter, ev, &facts);
}

static void feed_tapped(void *ctx, const struct event *ev)
{
	struct analysis *analysis = ctx;

	filter_feed(analysis->filter, ev);
	event_send(&analysis->tap, ev);
	feed(analysis, ev);
}

struct event_sink analysis_sink(struct analysis *analysis)
{
	if (analysis->tap.fn)
		return (struct event_sink){ feed_tapped, analysis };
	return (struct event_sink){ analysis->filter ? feed_filtered : feed, analysis };
}

static void tell_damage(const struct input_info *input)
{
	if (input->missing_files)
		notice("%s is missing%s%s", input->first_missing,
		       input->missing_files > 1 ? ", with other files" : "",
		       input->lacks_cpu_0 ? "" : ", unless that CPU was offline");
	if (*input->hole)
		notice("%" PRIu64 " events are missing, such as %s", input->skipped, input->hole);
	if (input->damaged > 1)
		notice("the input is damaged in %" PRIu64 " places; the first: %s", input->damaged,
		       input->first_fault);
	else if (input->damaged)
		notice("the input is damaged: %s", input->first_fault);
}

static void tell_loss(const struct loss_summary *loss, const struct input_info *input)
{
	uint64_t incomplete = MAX(loss->incomplete_ios, input->orphans);
	bool uncounted = (input->by_range || input->damaged) && !loss->dropped_events &&
			 !loss->missed_programs;

	if (uncounted && incomplete)
		notice("the trace is not exact: %" PRIu64 " I/Os incomplete", incomplete);
	else if (!uncounted)
		notice("the trace is not exact: %" PRIu64 " events dropped, %" PRIu64
		       " programs skipped, %" PRIu64 " I/Os incomplete",
		       loss->dropped_events, loss->missed_programs, loss->incomplete_ios);
}

static void tell_absent_cgroups(const struct analysis *analysis)
{
	if (analysis->filter && filter_lacks_cgroups(analysis->filter))
		notice(analysis->stats->input.by_range ?
			       "--cgroup chose nothing: blktrace's files hold no cgroup paths" :
			       "--cgroup chose nothing: no I/O was charged to such a cgroup; "
			       "one without the io controller is charged none");
	if (analysis->stats->unnamed_bios && !analysis->stats->input.by_range)
		notice("--cgroup left out %" PRIu64 " bios whose cgroups' paths were not found",
		       analysis->stats->unnamed_bios);
}

static void tell_pauses(const struct job_pauses *pauses)
{
	if (pauses->count)
		notice("the statistics fell behind, and paused the load for %s of its time",
		       text_percent(pauses->share, 1).s);
}

enum exit_status analysis_verdict(const struct analysis *analysis)
{
	const struct input_info *input = &analysis->stats->input;
	struct summary *summary = summary_new(analysis->stats);
	bool serious = summary->loss.serious;

	for (int type = 0; type < NR_BLOCK_EVENTS; type++)
		if (input->absent & BIT(type))
			notice("the capture has no %s events, so the figures that need them are missing",
			       event_names[type]);
	tell_absent_cgroups(analysis);
	tell_damage(input);
	if (!summary->exact)
		tell_loss(&summary->loss, input);
	tell_pauses(&summary->jobs.pauses);
	summary_free(summary);
	return serious ? EXIT_LOSSY : EXIT_DONE;
}

static void write_report(const struct summary *summary, const struct diagnosis *diagnosis,
			 const struct options *options, struct output *output)
{
	if (options->fio_json)
		report_fio_json(summary, output_begin(output));
	else if (options->json)
		report_json(summary, diagnosis, output_begin(output));
	else
		report_text(summary, diagnosis, output_begin(output), output_wants_colour(output));
}

enum exit_status analysis_report(const struct analysis *analysis, const struct options *options,
				 struct results *results)
{
	struct summary *summary = summary_new(analysis->stats);
	struct diagnosis diagnosis = diagnose(summary);
	struct loss_summary loss = summary->loss;
	struct job_pauses pauses = summary->jobs.pauses;
	bool exact = summary->exact;
	struct error err;

	if (results->html.file)
		report_html_run(summary, &diagnosis, analysis->spans, output_begin(&results->html));
	write_report(summary, &diagnosis, options, &results->output);
	diagnosis_free(&diagnosis);
	summary_free(summary);

	tell_absent_cgroups(analysis);
	tell_damage(&analysis->stats->input);
	/* The text says so itself, but nobody may be reading it. */
	if (!exact && (options->json || results->output.path))
		tell_loss(&loss, &analysis->stats->input);
	if (options->json || results->output.path)
		tell_pauses(&pauses);
	if (results_close(results, &err))
		return exit_with(EXIT_FAILED, &err);
	return loss.serious ? EXIT_LOSSY : EXIT_DONE;
}

void analysis_report_so_far(const struct analysis *analysis, const struct options *options,
			    struct output *output, uint64_t now_ns)
{
	/* The checkpoint's EV_CLOSING has emptied the lists of what is unfinished. */
	timeline_list_open(analysis->timeline, analysis->first.unfinished, analysis->first.ctx);

	struct stats *view = stats_so_far(analysis->stats, now_ns);
	struct summary *summary = summary_new(view);
	struct diagnosis diagnosis = diagnose(summary);

	write_report(summary, &diagnosis, options, output);
	if (!options->json)
		fputc('\n', output->file);
	fflush(output->file);
	diagnosis_free(&diagnosis);
	summary_free(summary);
	stats_so_far_free(view);
}

json_t *analysis_json(const struct analysis *analysis)
{
	struct summary *summary = summary_new(analysis->stats);
	struct diagnosis diagnosis = diagnose(summary);
	json_t *report = json_report(summary, &diagnosis);

	diagnosis_free(&diagnosis);
	summary_free(summary);
	return report;
}
