/* SPDX-License-Identifier: GPL-2.0-or-later */
/* JSON reports, as `iolat diff` reads them: two of them, separated by a line feed. */
#include <string.h>

#include "report/comparison.h"
#include "report/html/html.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void compare(const struct run *before, const struct run *after)
{
	CLEANUP(diff_free)
	struct diff diff = {
		.run = { before, after },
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
	CLEANUP(run_free) struct run before = { 0 }, after = { 0 };
	struct error err;

	if (!run_parse(&before, text, first, "before", &err))
		compare(&before, run_parse(&after, text + first, size - first, "after", &err) ?
					 &before :
					 &after);
	return 0;
}
