/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat replay, and iolat sweep --replay: the I/O of a trace, issued again on a target. */

#include "report/replay.h"
#include "cmd/commands.h"
#include "cmd/replay_input.h"
#include "cmd/sweep.h"

enum exit_status cmd_replay(const struct options *options)
{
	CLEANUP(replay_command_free) struct replay_command command = { 0 };
	struct words files = { options->operands.word, options->operands.count - 1 };
	struct error err;

	if (options->operands.count < 2) {
		notice("replay needs a trace and a TARGET: iolat replay FILE /dev/sdb");
		return EXIT_REFUSED;
	}
	if (replay_command_open(&command, options, &files, &err))
		return exit_with(EXIT_REFUSED, &err);
	return replay_command_status(&command, cmd_trace(&command.options));
}

struct replay_sweep {
	struct replay_command command;
	struct sweep grid;
	/* Opened before any point, to hold the target and the user's consent. It never runs. */
	struct live *holder;
	struct schedulers *schedulers;
	struct results results;
	struct replay_point points[MAX_SWEEP_POINTS];
	size_t nr_measured;
	bool lossy, interrupted;
};

/* Tracing is tried once, so that a user who may not trace is refused before anything changes. */
static int hold_target(struct replay_sweep *sweep, struct error *err)
{
	struct live_options options = options_for_live(&sweep->command.options);
	CLEANUP(live_free) struct live *traced = NULL;

	options.no_trace = true;

	int ret = live_open(options, &sweep->holder, err);

	if (ret || options.gen.dry_run)
		return ret;
	options.no_trace = false;
	options.gen.earlier = sweep->holder->gen;
	return live_open(options, &traced, err);
}

static int prepare(struct replay_sweep *sweep, const struct options *options, struct error *err)
{
	int ret = sweep_plan(&sweep->grid, options->vary.word, options->vary.count, err);

	if (ret)
		return ret;
	for (enum sweep_key key = 0; key < NR_SWEEP_KEYS; key++)
		if (key != VARY_SCHEDULER && sweep->grid.axes[key].count)
			return fail(err, EINVAL, "a replay can vary only the scheduler, not %s",
				    sweep_key_names[key]);
	if (options->operands.count != 1)
		return fail(err, EINVAL, "sweep --replay needs one TARGET");
	if (options->html)
		return fail(err, EINVAL, "sweep --replay prints text or JSON, and draws no page");
	ret = replay_command_open(&sweep->command, options, &options->replay.files, err) ?:
		      hold_target(sweep, err);
	if (ret || options->dry_run)
		return ret ?: output_check(NULL, err);
	return results_open(&sweep->results, options_for_results(options), err) ?:
		       sweep_borrow_schedulers(&sweep->grid, sweep->holder, &sweep->schedulers,
					       err);
}

static int run_point(struct replay_sweep *sweep, const char *scheduler, struct error *err)
{
	CLEANUP(session_free) struct session session = { 0 };
	struct live_options options = options_for_live(&sweep->command.options);

	options.gen.earlier = sweep->holder->gen;

	int ret = schedulers_set(sweep->schedulers, scheduler, err) ?:
			  live_open(options, &session.live, err);

	if (ret)
		return ret;
	analysis_init(&session.analysis, NULL);
	ret = session_run(&session, analysis_sink(&session.analysis), err);
	sweep->interrupted = ret == -EINTR || session.live->interrupted;
	if (ret || sweep->interrupted)
		return sweep->interrupted ? 0 : ret;

	CLEANUP(summary_cleanup) struct summary *summary = summary_new(session.analysis.stats);
	CLEANUP(diagnosis_free) struct diagnosis diagnosis = diagnose(summary);
	struct replay_point *point = &sweep->points[sweep->nr_measured++];

	point->scheduler = scheduler;
	point->replay = replay_summarize(session.analysis.stats->jobs->jobs[0]->replay);
	point->exact = summary->exact;
	if (diagnosis.count)
		snprintf(point->finding, sizeof(point->finding), "%s", diagnosis.findings[0].id);
	sweep->lossy |= analysis_verdict(&session.analysis) == EXIT_LOSSY;
	return 0;
}

static int run_points(struct replay_sweep *sweep, struct error *err)
{
	const struct sweep_axis *axis = &sweep->grid.axes[VARY_SCHEDULER];
	int ret = 0;

	for (size_t i = 0; i < axis->count && !ret && !sweep->interrupted; i++) {
		if (text_is_terminal(STDERR_FILENO))
			notice("replay %zu of %zu: scheduler=%s", i + 1, axis->count,
			       axis->values[i].text);
		ret = run_point(sweep, axis->values[i].text, err);
	}
	return ret;
}

static void write_results(struct replay_sweep *sweep, bool as_json)
{
	struct output *output = &sweep->results.output;

	if (!as_json) {
		report_replay_sweep_text(sweep->points, sweep->nr_measured, sweep->grid.nr_points,
					 output_begin(output), output_wants_colour(output));
		return;
	}

	json_t *json = json_replay_sweep(sweep->points, sweep->nr_measured, sweep->grid.nr_points);

	json_write_line(json, output_begin(output));
	json_decref(json);
}

enum exit_status cmd_sweep_replay(const struct options *options)
{
	AUTO_FREE struct replay_sweep *sweep = xcalloc(1, sizeof(*sweep));
	enum exit_status status = EXIT_DONE;
	struct error err;

	if (prepare(sweep, options, &err))
		status = exit_with(EXIT_REFUSED, &err);
	else if (options->dry_run)
		gen_describe(sweep->holder->gen, stdout);
	else if (run_points(sweep, &err))
		status = exit_with(EXIT_FAILED, &err);
	/* This comes before any output, since a write to a closed pipe would end the process. */
	if (schedulers_return(sweep->schedulers, &err))
		status = exit_with(EXIT_FAILED, &err);
	/* If nothing was measured, the file of an earlier sweep is not overwritten. */
	if (sweep->nr_measured || (sweep->interrupted && !options->output))
		write_results(sweep, options->json);
	if (results_close(&sweep->results, &err))
		status = exit_with(EXIT_FAILED, &err);
	status = replay_command_status(&sweep->command,
				       status == EXIT_DONE && sweep->lossy ? EXIT_LOSSY : status);
	for (size_t i = 0; i < sweep->nr_measured; i++)
		replay_summary_free(sweep->points[i].replay);
	live_free(&sweep->holder);
	replay_command_free(&sweep->command);
	return status;
}
