/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat sweep: the same job over a grid of settings. */

#include "cmd/sweep.h"

#include "cmd/commands.h"
#include "report/comparison.h"
#include "report/html/html.h"
#include "report/json/json.h"
#include "util/text.h"

struct sweeper {
	const struct options *options;
	struct sweep *sweep;
	/* The first point that writes is opened early, to hold the target and the user's consent.
	 */
	struct live *first;
	struct gen_override first_overrides[NR_SWEEP_KEYS];
	struct schedulers *schedulers;
	struct results results;
	bool lossy, interrupted;
};

/* `overrides` takes what the point changes in the job, and must outlive the run. */
static int open_point(const struct sweeper *sweeper, size_t point, bool traced,
		      struct gen_override *overrides, struct live **live, struct error *err)
{
	struct live_options options = options_for_live(sweeper->options);

	options.no_trace = !traced;
	options.gen.earlier = sweeper->first ? sweeper->first->gen : NULL;
	options.gen.overrides = overrides;
	for (enum sweep_key key = VARY_SCHEDULER + 1; key < NR_SWEEP_KEYS; key++) {
		const struct sweep_value *value = sweep_value_at(sweeper->sweep, point, key);

		if (value)
			overrides[options.gen.nr_overrides++] =
				(struct gen_override){ sweep_key_names[key], value->text };
	}
	return live_open(options, live, err);
}

/* Opens every point once, so that a value that the job cannot take is refused before any run. */
static int check_points(const struct sweeper *sweeper, struct error *err)
{
	int ret = 0;

	for (size_t point = 0; point < sweeper->sweep->nr_points && !ret; point++) {
		AUTO_FREE char *settings = sweep_describe(sweeper->sweep, point, NR_SWEEP_KEYS);
		CLEANUP(live_free) struct live *live = NULL;
		bool last = point == sweeper->sweep->nr_points - 1;
		struct gen_override overrides[NR_SWEEP_KEYS];

		ret = open_point(sweeper, point, last, overrides, &live, err);
		if (!ret && sweeper->options->dry_run) {
			printf("%s; %s\n", point ? "\n" : "", settings);
			gen_describe(live->gen, stdout);
		}
	}
	return ret;
}

/* The kernel loads schedulers on demand, so each is set once to find out whether it exists. */
int sweep_borrow_schedulers(const struct sweep *sweep, const struct live *live,
			    struct schedulers **schedulers, struct error *err)
{
	const struct sweep_axis *axis = &sweep->axes[VARY_SCHEDULER];
	CLEANUP(topology_free) struct topology topo = { 0 };
	size_t nr_paths;
	const char *const *paths = live_paths(live, &nr_paths);

	if (!axis->count)
		return 0;

	int ret = topology_build(&topo, paths, nr_paths, err) ?:
			  schedulers_borrow(&topo, schedulers, err);

	for (size_t i = 0; i < axis->count && !ret; i++)
		ret = schedulers_set(*schedulers, axis->values[i].text, err);
	return ret;
}

static int run_point(struct sweeper *sweeper, size_t point, struct error *err)
{
	const struct sweep_value *scheduler = sweep_value_at(sweeper->sweep, point, VARY_SCHEDULER);
	struct gen_override overrides[NR_SWEEP_KEYS];
	CLEANUP(session_free) struct session session = { 0 };
	int ret = scheduler ? schedulers_set(sweeper->schedulers, scheduler->text, err) : 0;

	ret = ret ?: open_point(sweeper, point, true, overrides, &session.live, err);
	if (ret)
		return ret;
	analysis_init(&session.analysis, NULL);
	ret = session_run(&session, analysis_sink(&session.analysis), err);
	sweeper->interrupted = ret == -EINTR || session.live->interrupted;
	if (ret || sweeper->interrupted)
		return sweeper->interrupted ? 0 : ret;

	CLEANUP(run_free) struct run run = { 0 };

	ret = run_from_json(&run, analysis_json(&session.analysis), "the sweep", err);
	if (ret)
		return ret;
	sweep_add(sweeper->sweep, &run);
	sweeper->lossy |= analysis_verdict(&session.analysis) == EXIT_LOSSY;
	return 0;
}

static int run_points(struct sweeper *sweeper, struct error *err)
{
	const struct sweep *sweep = sweeper->sweep;
	int ret = 0;

	for (size_t run = 0; run < sweep_count_runs(sweep) && !ret && !sweeper->interrupted;
	     run++) {
		size_t point = run % sweep->nr_points;
		AUTO_FREE char *settings = sweep_describe(sweep, point, NR_SWEEP_KEYS);

		if (text_is_terminal(STDERR_FILENO))
			notice("point %zu of %zu%s: %s", point + 1, sweep->nr_points,
			       run == point ? "" : ", again", settings);
		ret = run_point(sweeper, point, err);
	}
	return ret;
}

static void write_results(struct sweeper *sweeper)
{
	struct results *results = &sweeper->results;
	json_t *json = json_sweep(sweeper->sweep);

	if (results->html.file)
		report_html_sweep(json, output_begin(&results->html));
	output_drain(&results->html);
	if (sweeper->options->json)
		json_write_line(json, output_begin(&results->output));
	else
		report_sweep_text(sweeper->sweep, output_begin(&results->output),
				  output_wants_colour(&results->output));
	json_decref(json);
}

static int prepare(struct sweeper *sweeper, struct error *err)
{
	const struct options *options = sweeper->options;
	struct live *live = NULL;
	int ret = sweep_plan(sweeper->sweep, options->vary.word, options->vary.count, err);

	if (ret)
		return ret;
	if (!options_generate(options))
		return fail(err, EINVAL, "sweep needs a job to repeat; add --gen SPEC");
	ret = open_point(sweeper, sweep_first_writer(sweeper->sweep), false,
			 sweeper->first_overrides, &live, err);
	sweeper->first = live;
	if (!ret && options->dry_run)
		ret = output_check(NULL, err);
	ret = ret ?: check_points(sweeper, err);
	if (!ret && options->dry_run && results_check(options_for_results(options), err))
		notice("a real run would be refused: %s", err->text);
	if (ret || options->dry_run)
		return ret;
	return results_open(&sweeper->results, options_for_results(options), err) ?:
		       sweep_borrow_schedulers(sweeper->sweep, sweeper->first, &sweeper->schedulers,
					       err);
}

enum exit_status cmd_sweep(const struct options *options)
{
	if (options->replay.files.count)
		return cmd_sweep_replay(options);

	AUTO_FREE struct sweep *sweep = xcalloc(1, sizeof(*sweep));
	struct sweeper sweeper = { .options = options, .sweep = sweep };
	enum exit_status status = EXIT_DONE;
	struct error err;
	bool refused = prepare(&sweeper, &err);
	bool runs = !refused && !options->dry_run;

	if (refused || (runs && run_points(&sweeper, &err)))
		status = exit_with(refused ? EXIT_REFUSED : EXIT_FAILED, &err);
	/* This comes before any output, since a write to a closed pipe would end the process. */
	if (schedulers_return(sweeper.schedulers, &err))
		status = exit_with(EXIT_FAILED, &err);
	/* If nothing was measured, the files of an earlier sweep are not overwritten. */
	if (runs && (sweep->nr_measured || !(options->output || options->html)))
		write_results(&sweeper);
	if (results_close(&sweeper.results, &err))
		status = exit_with(EXIT_FAILED, &err);
	live_free(&sweeper.first);
	return status == EXIT_DONE && sweeper.lossy ? EXIT_LOSSY : status;
}
