/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses the argument of --gen, if it is a SPEC such as "randwrite,bs=4k,qd=4". */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "gen/config/options.h"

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

static int add_piece(struct job_config *config, char *piece, bool first, struct error *err)
{
	const char *key = job_config_trim(strsep(&piece, "="));

	if (piece)
		return job_config_add_setting(config, key, job_config_trim(piece), SPEC_ORIGIN,
					      err);
	if (!*key)
		return 0;
	if (pattern_named(key) || (first && !option_named(key)))
		return job_config_add_setting(config, "rw", key, SPEC_ORIGIN, err);
	return job_config_add_setting(config, key, NULL, SPEC_ORIGIN, err);
}

/* Names the job after its pattern. A second job with the same pattern is "randread-2". */
static void name_job(struct job_config *config, const char *pattern)
{
	struct section *job = &config->sections[config->nr_sections - 1];
	size_t len = strlen(pattern), twins = 0;

	for (const struct section *s = config->sections; s < job; s++)
		twins += s->spec && !strncmp(s->name, pattern, len) && strchr("-", s->name[len]);
	free(job->name);
	job->name = twins ? xasprintf("%s-%zu", pattern, twins + 1) : xstrdup(pattern);
}

int job_config_read_spec(struct job_config *config, const char *text, struct error *err)
{
	if (job_config_is_command_line(text))
		return job_config_read_command_line(config, text, err);
	if (strlen(text) > MAX_TEXT_BYTES)
		return fail(err, E2BIG, SPEC_ORIGIN ": longer than %u bytes", MAX_TEXT_BYTES);

	AUTO_FREE char *copy = xstrdup(text);
	char *start = job_config_trim(copy);
	size_t first_setting = config->nr_settings;
	int ret = job_config_add_section(config, "", false, SPEC_ORIGIN, err);

	for (char *piece = start, *end; !ret && piece; piece = end ? end + 1 : NULL) {
		if ((end = piece_end(piece)))
			*end = '\0';
		ret = add_piece(config, piece, piece == start, err);
	}
	if (ret)
		return ret;

	const char *pattern = NULL;

	for (size_t i = first_setting; i < config->nr_settings; i++)
		if (option_named(config->settings[i].key) == option_named("rw"))
			pattern = config->settings[i].value ?: "";
	if (!pattern)
		return fail(err, EINVAL,
			    SPEC_ORIGIN
			    ": a SPEC starts with a pattern, as in randread,bs=4k,qd=4");
	name_job(config, pattern);
	config->sections[config->nr_sections - 1].spec = true;
	config->nr_sources++;
	return 0;
}
