/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/results.h"

#include "report/html/html.h"

/*
 * If the user forgets the file name after -o, the next operand is taken for it, and that may be a
 * recording. So a file that is not text is replaced only with --overwrite.
 */
int results_check(struct results_options options, struct error *err)
{
	int ret = output_check(options.path, err);

	if (!ret && !options.overwrite && file_holds_other_than(options.path, ""))
		return fail(err, EEXIST, "%s holds data that is not text; --overwrite replaces it",
			    options.path);
	if (ret || !options.html)
		return ret;
	if (output_is_standard(options.path) && output_is_standard(options.html))
		return fail(err, EINVAL, "--html needs a file of its own, apart from the report's");
	ret = output_check(options.html, err);
	if (!ret && !options.overwrite && file_holds_other_than(options.html, HTML_FIRST_WORDS))
		return fail(err, EEXIST, "%s is not a page of iolat's; --overwrite replaces it",
			    options.html);
	return ret;
}

int results_open(struct results *results, struct results_options options, struct error *err)
{
	int ret = results_check(options, err) ?: output_open(&results->output, options.path, err);

	results->format = options.format;
	return ret || !options.html ? ret : output_open(&results->html, options.html, err);
}

static void write_report(struct results *results, const struct summary *summary)
{
	report_write(results->format, summary, output_begin(&results->output),
		     output_wants_colour(&results->output));
}

void results_write(struct results *results, const struct summary *summary)
{
	/* The page is complete before the report begins, since a closed pipe ends the process. */
	if (results->html.file) {
		report_write(REPORT_HTML, summary, output_begin(&results->html), false);
		fflush(results->html.file);
	}
	write_report(results, summary);
}

void results_write_so_far(struct results *results, const struct summary *summary)
{
	FILE *out = results->output.file;

	/* The lock keeps the lines of -i out of the report. */
	flockfile(out);
	write_report(results, summary);
	if (results->format == REPORT_TEXT)
		fputc('\n', out);
	fflush(out);
	funlockfile(out);
}

int results_close(struct results *results, struct error *err)
{
	int ret = output_close(&results->html, err);

	return output_close(&results->output, err) ?: ret;
}

void results_free(struct results *results)
{
	struct error ignored;

	results_close(results, &ignored);
}
