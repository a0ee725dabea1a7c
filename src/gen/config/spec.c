/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Parses the argument of --gen: either a SPEC such as "randwrite,bs=4k,qd=4", or a pasted fio
 * command line. No shell is involved.
 */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "gen/config/options.h"

#define ORIGIN "--gen"

/* Returns the text after "fio", "sudo fio" or "/usr/bin/fio", or NULL if it starts with none. */
static const char *skip_program(const char *text)
{
	if (!strncmp(text, "sudo ", 5))
		text += 4 + strspn(text + 4, " ");

	size_t len = strcspn(text, " \t\r\n,=");
	bool is_fio = len >= 3 && !strncmp(text + len - 3, "fio", 3) &&
		      (len == 3 || text[len - 4] == '/');

	return is_fio && isspace((unsigned char)text[len]) ? text + len : NULL;
}

static size_t continuation_length(const char *text)
{
	if (*text != '\\')
		return 0;

	size_t blanks = strspn(text + 1, " \t\r");

	return text[1 + blanks] == '\n' ? blanks + 2 : 0;
}

/* Splits as a shell would, without expanding anything. The words follow one another in out. */
static int split_words(const char *text, char *out, size_t *nr_words, struct error *err)
{
	bool in_word = false;
	char quote = 0;

	for (; *text; text++) {
		size_t joined = continuation_length(text);

		if (joined) {
			text += joined - 1;
		} else if (!quote && !in_word && *text == '\\' && text[1] == ' ') {
			/* Skip the backslash of a continued line that a web page has joined. */
		} else if (!quote && isspace((unsigned char)*text)) {
			if (in_word)
				*out++ = '\0';
			in_word = false;
		} else {
			*nr_words += !in_word;
			in_word = true;
			if (quote ? *text == quote : *text == '"' || *text == '\'')
				quote = quote ? 0 : *text;
			else if (!quote && *text == '\\' && text[1])
				*out++ = *++text;
			else
				*out++ = *text;
		}
	}
	*out = '\0';
	return quote ? fail(err, EINVAL, ORIGIN ": a %c is never closed", quote) : 0;
}

static int add_option(struct job_config *config, const char *key, const char *value,
		      struct error *err)
{
	if (strcmp(key, "name") != 0)
		return job_config_add_setting(config, key, value, ORIGIN, err);
	if (!value || !*value)
		return fail(err, EINVAL, ORIGIN ": --name needs a value");

	bool global = !strncmp(value, "global", 6);
	int ret = job_config_add_section(config, value, global, ORIGIN, err);

	return ret || global ? ret : job_config_add_setting(config, key, value, ORIGIN, err);
}

static int read_command_line(struct job_config *config, const char *text, struct error *err)
{
	AUTO_FREE char *words = xcalloc(strlen(text) + 1, 1);
	size_t left = 0, jobs_before = config->nr_jobs;
	int ret = split_words(skip_program(text) ?: text, words, &left, err) ?:
			  job_config_add_section(config, "global", true, ORIGIN, err);

	for (char *next = words; !ret && left; left--) {
		char *word = next;

		next += strlen(next) + 1;
		if (*word != '-')
			return fail(err, EINVAL,
				    ORIGIN ": \"%s\" is not an option; a job file goes after --job",
				    word);

		char *value = word + (word[1] == '-' ? 2 : 1);
		const char *typed = strsep(&value, "=");
		char key[MAX_OPTION_NAME];

		if ((ret = option_complete(typed, key, ORIGIN, err)))
			return ret;
		if (!value && left > 1 && *next != '-' && !option_is_flag(key)) {
			value = next;
			next += strlen(next) + 1;
			left--;
		}
		ret = add_option(config, key, value, err);
	}
	/* fio would insist on --name. We supply one. */
	if (!ret && config->nr_jobs == jobs_before)
		ret = job_config_add_section(config, "job", false, ORIGIN, err);

	config->nr_sources++;
	return ret;
}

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
		return job_config_add_setting(config, key, job_config_trim(piece), ORIGIN, err);
	if (!*key)
		return 0;
	if (pattern_named(key) || (first && !option_named(key)))
		return job_config_add_setting(config, "rw", key, ORIGIN, err);
	return job_config_add_setting(config, key, NULL, ORIGIN, err);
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
	if (strlen(text) > MAX_TEXT_BYTES)
		return fail(err, E2BIG, ORIGIN ": longer than %u bytes", MAX_TEXT_BYTES);

	AUTO_FREE char *copy = xstrdup(text);
	char *start = job_config_trim(copy);

	if (*start == '-' || skip_program(start))
		return read_command_line(config, start, err);

	size_t first_setting = config->nr_settings;
	int ret = job_config_add_section(config, "", false, ORIGIN, err);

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
			    ORIGIN ": a SPEC starts with a pattern, as in randread,bs=4k,qd=4");
	name_job(config, pattern);
	config->sections[config->nr_sections - 1].spec = true;
	config->nr_sources++;
	return 0;
}
