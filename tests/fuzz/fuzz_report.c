/* SPDX-License-Identifier: GPL-2.0-or-later */
/* JSON reports, as `iolat diff` reads them: two of them, parted by a line feed. */
#include <string.h>

#include "report/diff.h"
#include "report/html/html.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void compare(const json_t *before, const json_t *after)
{
	CLEANUP(diff_free)
	struct diff diff = {
		.report = { before, after },
		.label = { "before", "after" },
		.tolerance = DEFAULT_TOLERANCE,
	};
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	diff_compare(&diff);
	report_diff_text(&diff, out, false);
	report_html_diff(&diff, out);
	fclose(out);
	if (memchr(text, '\033', size))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data, *feed = memchr(text, '\n', size);
	size_t first = feed ? (size_t)(feed - text) : size;
	json_t *before = NULL, *after = NULL;
	struct error err;

	if (!run_parse(text, first, "before", &before, &err)) {
		run_parse(text + first, size - first, "after", &after, &err);
		compare(before, after ?: before);
	}
	json_decref(before);
	json_decref(after);
	return 0;
}
