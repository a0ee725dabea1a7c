/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * --output and --output-format in a pasted fio command line. They become iolat's own options, so
 * the file passes the checks of any other output.
 */
#include <errno.h>
#include <string.h>

#include "cmd/options.h"
#include "gen/config/job_config.h"

/* The last one given counts. The caller frees it. */
static char *pasted_value(const struct options *options, const char *key)
{
	char *value = NULL;

	for (size_t i = options->specs.count; !value && i--;)
		value = job_config_pasted_value(options->specs.word[i], key);
	return value;
}

static int take_format(struct options *options, char *list, struct error *err)
{
	bool json = false, text = false, terse = false;

	for (const char *name; (name = strsep(&list, ","));) {
		if (!strcmp(name, "json") || !strcmp(name, "json+"))
			json = true;
		else if (!strcmp(name, "normal"))
			text = true;
		else if (!strcmp(name, "terse"))
			terse = true;
		else
			return fail(
				err, EINVAL,
				"--gen: --output-format is normal, json, json+ or terse, not '%.60s'",
				name);
	}
	if (options->command != CMD_TRACE || options->json || options->output_format) {
		notice("the pasted --output-format is ignored: iolat's own command and options choose the format");
		return 0;
	}
	if (terse || (json && text))
		notice("iolat writes one report and has no terse form, so this one is %s",
		       json ? "JSON" : "text");
	options->output_format = json ? "fio-json" : "text";
	return 0;
}

int options_take_pasted(struct options *options, struct error *err)
{
	AUTO_FREE char *format = pasted_value(options, "output-format");

	options->pasted_output = pasted_value(options, "output");
	if (options->pasted_output && (options->output || options->command == CMD_TOP))
		notice("the pasted --output is ignored: %s",
		       options->output ? "-o names the report's file" : "top writes no report");
	else if (options->pasted_output)
		options->output = options->pasted_output;
	return format ? take_format(options, format, err) : 0;
}
