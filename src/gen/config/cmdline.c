/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the options of a fio command line, pasted as one argument. No shell ever sees them. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "gen/config/job_config.h"
#include "gen/config/options.h"

#define ORIGIN "--gen"

/* Past "fio", "sudo fio" or "/usr/bin/fio"; NULL if the text starts with none of them. */
static const char *skip_program(const char *text)
{
	if (!strncmp(text, "sudo ", 5))
		text += 4 + strspn(text + 4, " ");

	size_t len = strcspn(text, " \t\r\n,=");
	bool is_fio = len >= 3 && !strncmp(text + len - 3, "fio", 3) &&
		      (len == 3 || text[len - 4] == '/');

	return is_fio && isspace((unsigned char)text[len]) ? text + len : NULL;
}

bool job_config_is_command_line(const char *text)
{
	return *text == '-' || skip_program(text);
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
			/* What is left of a continued line after a web page has joined it. */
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

static int add_option(struct job_config *job_config, const char *key, const char *value,
		      struct error *err)
{
	if (strcmp(key, "name") != 0)
		return job_config_add_setting(job_config, key, value, ORIGIN, err);
	if (!value || !*value)
		return fail(err, EINVAL, ORIGIN ": --name needs a value");

	bool global = !strncmp(value, "global", 6);

	return job_config_add_section(job_config, value, global, ORIGIN, err) ?:
		       global						      ? 0 :
				job_config_add_setting(job_config, key, value, ORIGIN, err);
}

int job_config_read_command_line(struct job_config *job_config, const char *text, struct error *err)
{
	AUTO_FREE char *words = xcalloc(strlen(text) + 1, 1);
	size_t left = 0, jobs_before = job_config->nr_jobs;
	int ret = split_words(skip_program(text) ?: text, words, &left, err) ?:
			  job_config_add_section(job_config, "global", true, ORIGIN, err);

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
		ret = add_option(job_config, key, value, err);
	}
	/* fio would ask for --name; the intent is plain enough. */
	if (!ret && job_config->nr_jobs == jobs_before)
		ret = job_config_add_section(job_config, "job", false, ORIGIN, err);

	job_config->nr_sources++;
	return ret;
}
