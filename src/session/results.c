/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/results.h"

#include <errno.h>

#include "report/html/html.h"

/* A forgotten file name makes the next operand the output, and that may be a recording. */
int results_check(const struct options *options, struct error *err)
{
	int ret = output_check(options->output, err);

	if (!ret && !options->overwrite && options->command != CMD_EXPORT &&
	    file_holds_other_than(options->output, ""))
		return fail(err, EEXIST, "%s holds data that is not text; --overwrite replaces it",
			    options->output);
	if (ret || !options->html)
		return ret;
	if (output_is_standard(options->output) && output_is_standard(options->html))
		return fail(err, EINVAL, "--html needs a file of its own, apart from the report's");
	ret = output_check(options->html, err);
	if (!ret && !options->overwrite && file_holds_other_than(options->html, HTML_FIRST_WORDS))
		return fail(err, EEXIST, "%s is not a page of iolat's; --overwrite replaces it",
			    options->html);
	return ret;
}

int results_open(struct results *results, const struct options *options, struct error *err)
{
	int ret =
		results_check(options, err) ?: output_open(&results->output, options->output, err);

	return ret || !options->html ? ret : output_open(&results->html, options->html, err);
}

static int close_one(struct output *output, struct error *err)
{
	int ret = output->file ? output_close(output, err) : 0;

	output->file = NULL;
	return ret;
}

int results_close(struct results *results, struct error *err)
{
	int ret = close_one(&results->html, err);

	return close_one(&results->output, err) ?: ret;
}

void results_free(struct results *results)
{
	struct error ignored;

	results_close(results, &ignored);
}
