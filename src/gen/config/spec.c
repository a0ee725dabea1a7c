/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a SPEC: "randwrite,bs=4k,qd=4". */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "gen/config/job_config.h"
#include "gen/config/options.h"

#define ORIGIN "--gen"

/* The comma that ends the piece, or NULL. Commas within "bs=4k,8k" and "bs=,8k" do not. */
static char *piece_end(char *piece)
{
	char *comma = strchr(piece, ',');

	if (!comma || !memchr(piece, '=', comma - piece))
		return comma;
	for (; comma; comma = strchr(comma + 1, ',')) {
		char next = comma[1 + strspn(comma + 1, " \t")];

		if (next && next != ',' && !isdigit((unsigned char)next))
			break;
	}
	return comma;
}

static int add_piece(struct job_config *job_config, char *piece, bool first, struct error *err)
{
	char *equals = strchr(piece, '=');

	if (equals) {
		*equals = '\0';
		return job_config_add_setting(job_config, job_config_trim(piece),
					      job_config_trim(equals + 1), ORIGIN, err);
	}
	piece = job_config_trim(piece);
	if (!*piece)
		return 0;
	if (pattern_named(piece) || (first && !option_named(piece)))
		return job_config_add_setting(job_config, "rw", piece, ORIGIN, err);
	return job_config_add_setting(job_config, piece, NULL, ORIGIN, err);
}

/* After its pattern; a second job with the same pattern is "randread-2". */
static void name_job(struct job_config *job_config, const char *pattern)
{
	struct section *job = &job_config->sections[job_config->nr_sections - 1];
	size_t len = strlen(pattern), twins = 0;

	for (const struct section *s = job_config->sections; s < job; s++)
		twins += s->spec && !strncmp(s->name, pattern, len) && strchr("-", s->name[len]);
	free(job->name);
	job->name = twins ? xasprintf("%s-%zu", pattern, twins + 1) : xstrdup(pattern);
}

int job_config_read_spec(struct job_config *job_config, const char *text, struct error *err)
{
	if (strlen(text) > MAX_TEXT_BYTES)
		return fail(err, E2BIG, ORIGIN ": longer than %u bytes", MAX_TEXT_BYTES);

	AUTO_FREE char *copy = xstrdup(text);
	char *start = job_config_trim(copy);

	if (job_config_is_command_line(start))
		return job_config_read_command_line(job_config, start, err);

	size_t first_setting = job_config->nr_settings;
	int ret = job_config_add_section(job_config, "", false, ORIGIN, err);

	for (char *piece = start, *end; !ret && piece; piece = end ? end + 1 : NULL) {
		if ((end = piece_end(piece)))
			*end = '\0';
		ret = add_piece(job_config, piece, piece == start, err);
	}
	if (ret)
		return ret;

	const char *pattern = NULL;

	for (const struct job_setting *s = job_config->settings;
	     first_setting < job_config->nr_settings; first_setting++)
		if (option_named(s[first_setting].key) == option_named("rw"))
			pattern = s[first_setting].value ?: "";
	if (!pattern)
		return fail(err, EINVAL,
			    ORIGIN ": a SPEC starts with a pattern, as in randread,bs=4k,qd=4");
	name_job(job_config, pattern);
	job_config->sections[job_config->nr_sections - 1].spec = true;
	job_config->nr_sources++;
	return 0;
}
