/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat diff: what moved between two runs. */
#include <math.h>

#include "cmd/commands.h"
#include "cmd/window.h"
#include "input/source.h"
#include "report/comparison.h"
#include "report/html/html.h"
#include "report/json/json.h"
#include "session/analysis.h"
#include "session/input.h"
#include "util/text.h"

#define SNIFF_BYTES 256
#define MAX_TOLERANCE_PERCENT 1000

struct operand {
	struct input *input;
	struct run run;
	char *label;
};

static void operands_free(struct operand (*operands)[NR_SIDES])
{
	for (int side = 0; side < NR_SIDES; side++) {
		input_free(&(*operands)[side].input);
		run_free(&(*operands)[side].run);
		free((*operands)[side].label);
	}
}

static struct source *json_source(struct input *input)
{
	struct source *src = input->files[0].src;
	size_t size = input->nr_files == 1 ? source_fill(src, SNIFF_BYTES) : 0;

	return size && run_is_json((const char *)src->at, size) ? src : NULL;
}

static int read_json(struct operand *operand, struct source *src, struct error *err)
{
	size_t size = source_fill(src, SNIFF_BYTES);

	for (size_t wanted = size; size >= wanted && size <= RUN_MAX_JSON_BYTES;) {
		wanted = MIN(2 * size, RUN_MAX_JSON_BYTES + 1UL);
		size = source_fill(src, wanted);
	}
	if (src->fault != SOURCE_INTACT)
		return fail(err, EIO, "%s is damaged, or cannot be read to its end", src->name);

	return run_parse(&operand->run, (const char *)src->at, size, src->name, err);
}

static int read_trace(struct operand *operand, struct filter_spec *selection, struct error *err)
{
	CLEANUP(analysis_free) struct analysis analysis = { 0 };

	analysis_init(&analysis, &(struct analysis_options){ .selection = selection });
	operand->input->needs_ios = *selection->text;

	struct event_sink sink = analysis_sink(&analysis);
	int ret = window_read_events(selection, operand->input, &sink, err);

	if (ret)
		return ret;
	/* This prints the warnings about loss and damage. */
	analysis_verdict(&analysis);
	return run_from_json(&operand->run, analysis_json(&analysis), operand->label, err);
}

static int parse_tolerance(const char *text, double *tolerance, struct error *err)
{
	char *end;
	double percent = text ? strtod(text, &end) : DEFAULT_TOLERANCE * 100;

	if (text && (end == text || (*end && strcmp(end, "%") != 0) ||
		     !(percent >= 0 && percent <= MAX_TOLERANCE_PERCENT)))
		return fail(err, EINVAL, "--tolerance: '%s' is not a percentage from 0 to %d", text,
			    MAX_TOLERANCE_PERCENT);
	*tolerance = percent / 100;
	return 0;
}

static int open_operands(const struct options *options, struct operand *operands, struct error *err)
{
	const char **words = options->operands.word;

	if (options->strict && !options->gate)
		return fail(err, EINVAL, "--strict changes the exit status of --gate; add --gate");
	if (options->operands.count != NR_SIDES || options->child_argv)
		return fail(
			err, EINVAL,
			"diff takes two runs, BEFORE and AFTER; name a per-CPU set by its base name");
	if (!strcmp(words[BEFORE], "-") && !strcmp(words[AFTER], "-"))
		return fail(err, EINVAL, "only one of the two runs can be standard input");
	for (int side = 0; side < NR_SIDES; side++) {
		int ret =
			input_open(&words[side], 1, &operands[side].input, err) ?:
				input_set_format(operands[side].input, options->input_format, err);

		if (ret)
			return ret;
		if ((options->since || options->until) && json_source(operands[side].input))
			return fail(err, EINVAL, "--%s needs each I/O, and %s is a JSON report",
				    options->since ? "since" : "until", words[side]);
		operands[side].label = text_escape(words[side]);
	}
	return 0;
}

static int read_operands(struct operand *operands, struct filter_spec *selection, struct error *err)
{
	int ret = 0;

	for (int side = 0; side < NR_SIDES && !ret; side++) {
		struct source *json = json_source(operands[side].input);

		ret = json ? read_json(&operands[side], json, err) :
			     read_trace(&operands[side], selection, err);
	}
	return ret;
}

static void write_results(const struct diff *diff, const struct options *options,
			  struct results *results)
{
	json_t *comparison = json_diff(diff);

	if (results->html.file)
		report_html_diff(diff, output_begin(&results->html));
	output_drain(&results->html);
	if (options->json)
		json_write_line(comparison, output_begin(&results->output));
	else
		report_diff_text(diff, output_begin(&results->output),
				 output_wants_colour(&results->output));
	json_decref(comparison);
}

static enum exit_status status_of(const struct diff *diff, const struct operand *operands,
				  const struct options *options)
{
	bool gate = options->gate;

	if (gate && diff->verdict.outcome == OUTCOME_REGRESSION)
		return EXIT_REGRESSION;
	if (gate && diff->verdict.outcome == OUTCOME_INCOMPARABLE) {
		notice("--gate cannot pass two runs that have nothing to compare");
		return EXIT_FAILED;
	}
	if (options->strict && diff->verdict.inconclusive)
		return EXIT_INCONCLUSIVE;
	return operands[BEFORE].run.lossy || operands[AFTER].run.lossy ? EXIT_LOSSY : EXIT_DONE;
}

enum exit_status cmd_diff(const struct options *options)
{
	CLEANUP(operands_free) struct operand operands[NR_SIDES] = { 0 };
	CLEANUP(results_free) struct results results = { 0 };
	CLEANUP(diff_free) struct diff diff = { 0 };
	struct filter_spec selection;
	struct error err;

	if (selection_parse(options, &selection, &err) ||
	    parse_tolerance(options->tolerance, &diff.tolerance, &err) ||
	    open_operands(options, operands, &err) ||
	    results_open(&results, options_for_results(options), &err))
		return exit_with(EXIT_REFUSED, &err);
	if (read_operands(operands, &selection, &err))
		return exit_with(EXIT_FAILED, &err);
	for (int side = 0; side < NR_SIDES; side++) {
		diff.run[side] = &operands[side].run;
		diff.label[side] = operands[side].label;
	}
	diff_compare(&diff);
	write_results(&diff, options, &results);
	if (results_close(&results, &err))
		return exit_with(EXIT_FAILED, &err);
	return status_of(&diff, operands, options);
}
