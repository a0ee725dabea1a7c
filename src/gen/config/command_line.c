/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses a fio command line as people paste it. No shell is involved. */
#include <errno.h>
#include <string.h>

#include "gen/config/options.h"

#define BLANKS " \t\r\n"
#define NO_BREAK_SPACE "\xc2\xa0"

/* An option, or with no key the name of a job file. */
struct argument {
	char key[MAX_OPTION_NAME];
	const char *value; /* NULL if the option stood alone */
};

struct command_line {
	char *words;
	struct argument *arguments;
	size_t count;
};

static void command_line_free(struct command_line *line)
{
	free(line->words);
	free(line->arguments);
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static const char *skip_blanks(const char *text)
{
	for (text += strspn(text, BLANKS); starts_with(text, NO_BREAK_SPACE);)
		text += 2 + strspn(text + 2, BLANKS);
	return text;
}

/* Returns the text after "fio", "sudo fio" or "/usr/bin/fio", or NULL if it starts with none. */
static const char *skip_program(const char *text)
{
	for (text = skip_blanks(text); starts_with(text, "sudo ") || starts_with(text, "time ");)
		text = skip_blanks(text + 4);

	size_t len = strcspn(text, BLANKS ",=\xc2");
	bool is_fio = len >= 3 && starts_with(text + len - 3, "fio") &&
		      (len == 3 || text[len - 4] == '/');

	return is_fio && skip_blanks(text + len) > text + len ? text + len : NULL;
}

/* The same, after any prompt such as "$", "me@host:~$" or "[root@host ~]#". */
static const char *skip_prompt_and_program(const char *text)
{
	const char *sign = text + strcspn(text, "$#%>=\n");
	bool may_be_prompt = *text != '-' && *sign && strchr("$#%>", *sign);

	return skip_program(text) ?: (may_be_prompt ? skip_program(sign + 1) : NULL);
}

static const char *skip_backticks(const char *text)
{
	text = skip_blanks(text);
	return text + strspn(text, "`");
}

/* The length of a command that wraps fio, as in "taskset -c 1 fio --bs=4k", or 0. */
static size_t wrapper_length(const char *text)
{
	const char *program = strstr(text, " fio -");

	return program && !skip_prompt_and_program(text) && *text != '-' ? program - text : 0;
}

bool job_config_is_command_line(const char *text)
{
	text = skip_backticks(text);
	return *text == '-' || skip_prompt_and_program(text) || wrapper_length(text);
}

/* The length of what separates words here, or joins two lines, or 0. */
static size_t gap_length(const char *text, bool in_word)
{
	/* A web page may have joined the continued lines, and left their backslashes. */
	if (*text == '\\' && !in_word && (text[1] == ' ' || !text[1]))
		return 1;
	if (strchr(";`", *text) && !text[strspn(text, ";`" BLANKS)])
		return strlen(text);
	if (*text == '#' && !in_word)
		return strcspn(text, "\n");
	return skip_blanks(text) - text;
}

static size_t continuation_length(const char *text)
{
	if (*text != '\\')
		return 0;

	size_t blanks = strspn(text + 1, " \t\r");

	if (text[1 + blanks] != '\n')
		return 0;

	const char *next = text + blanks + 2, *sign = skip_blanks(next);

	/* A shell prompts for a continued line with "> ". Before a file's name, that redirects. */
	if (starts_with(sign, "> ") && *skip_blanks(sign + 1) == '-')
		next = sign + 1;
	return next - text;
}

static bool is_shell_syntax(const char *word)
{
	return strchr("|;&<>", *word) || starts_with(word, "2>");
}

/* Splits as a shell would, without expanding anything. The words follow one another in out. */
static int split_words(const char *text, char *out, size_t *nr_words, struct error *err)
{
	bool in_word = false;
	char quote = 0;

	for (size_t len; *text; text += len) {
		if ((len = continuation_length(text)))
			continue;
		if (!quote && (len = gap_length(text, in_word))) {
			out += in_word;
			in_word = false;
			continue;
		}
		if (!quote && !in_word && is_shell_syntax(text))
			return fail(
				err, EINVAL,
				SPEC_ORIGIN
				": \"%.20s\" is for a shell, and none reads this line; put it after the quotes",
				text);
		len = 1;
		if (!in_word && (starts_with(text, "–") || starts_with(text, "—"))) {
			/* Editors and blogs turn two hyphens into a dash. */
			*out++ = '-';
			len = strlen("–");
		} else if (quote != '\'' && (starts_with(text, "“") || starts_with(text, "”"))) {
			quote = quote ? 0 : '"';
			len = strlen("“");
		} else if (quote ? *text == quote : *text == '"' || *text == '\'') {
			quote = quote ? 0 : *text;
		} else {
			len += !quote && *text == '\\' && text[1];
			*out++ = text[len - 1];
		}
		*nr_words += !in_word;
		in_word = true;
	}
	return quote ? fail(err, EINVAL, SPEC_ORIGIN ": a %c is never closed", quote) : 0;
}

static int command_line_parse(struct command_line *line, const char *text, struct error *err)
{
	if (strlen(text) > MAX_TEXT_BYTES)
		return fail(err, E2BIG, SPEC_ORIGIN ": longer than %u bytes", MAX_TEXT_BYTES);
	text = skip_backticks(text);
	if (wrapper_length(text))
		return fail(err, EINVAL,
			    SPEC_ORIGIN
			    ": no shell reads this line, so \"%.*s\" belongs before iolat",
			    (int)MIN(wrapper_length(text), 100), text);

	char *next = line->words = xcalloc(strlen(text) + 1, 1);
	size_t left = 0;
	int ret = split_words(skip_prompt_and_program(text) ?: text, next, &left, err);

	line->arguments = xcalloc(left + 1, sizeof(*line->arguments));
	for (; !ret && left; left--) {
		struct argument *argument = &line->arguments[line->count++];
		char *value = next;

		next += strlen(next) + 1;
		if (*value == '-') {
			value += value[1] == '-' ? 2 : 1;
			ret = option_complete(strsep(&value, "="), argument->key, SPEC_ORIGIN, err);
		}
		if (!value && left > 1 && *next != '-' &&
		    (!option_is_flag(argument->key) || names_contain("0 1 ", next))) {
			value = next;
			next += strlen(next) + 1;
			left--;
		}
		argument->value = value;
	}
	return ret;
}

static bool is_key(const struct argument *argument, const char *key)
{
	return !strcmp(argument->key, key);
}

/* These are about the run, and belong to no job. */
static bool is_for_the_run(const struct argument *argument)
{
	return names_contain("output output-format section ", argument->key);
}

static bool opens_job(const struct argument *argument)
{
	return is_key(argument, "name") && !starts_with(argument->value, "global");
}

/* With only_defaults, it leaves out the jobs that --name opens. */
static int add_options(struct job_config *config, const struct command_line *line,
		       bool only_defaults, struct error *err)
{
	int ret = job_config_add_section(config, "global", true, SPEC_ORIGIN, err);
	bool in_job = false;

	for (const struct argument *a = line->arguments; !ret && a < line->arguments + line->count;
	     a++) {
		bool is_name = is_key(a, "name");

		in_job = is_name ? opens_job(a) : in_job;
		if (!*a->key || is_for_the_run(a) || (only_defaults && in_job))
			continue;
		if (is_name)
			ret = job_config_add_section(config, a->value, !in_job, SPEC_ORIGIN, err);
		if (!ret && (in_job || !is_name))
			ret = job_config_add_setting(config, a->key, a->value, SPEC_ORIGIN, err);
	}
	return ret;
}

static bool has_argument(const struct command_line *line, const char *key, const char *value)
{
	for (const struct argument *a = line->arguments; a < line->arguments + line->count; a++)
		if (is_key(a, key) && (!value || !strcmp(a->value, value)))
			return true;
	return false;
}

static bool has_job(const struct job_config *config, size_t first, const char *name)
{
	for (size_t i = first; i < config->nr_sections; i++)
		if (!config->sections[i].global && !strcmp(config->sections[i].name, name))
			return true;
	return false;
}

/* Keeps, of the jobs from sections[first] on, those that --section names. */
static int choose_sections(struct job_config *config, size_t first, const struct command_line *line,
			   struct error *err)
{
	if (!has_argument(line, "section", NULL))
		return 0;
	for (const struct argument *a = line->arguments; a < line->arguments + line->count; a++)
		if (is_key(a, "section") && !has_job(config, first, a->value))
			return fail(err, EINVAL,
				    SPEC_ORIGIN ": no job file on the line has the section [%.60s]",
				    a->value);
	for (size_t i = first; i < config->nr_sections;) {
		const struct section *section = &config->sections[i];

		if (section->global || has_argument(line, "section", section->name))
			i++;
		else
			job_config_drop_job(config, i);
	}
	return 0;
}

static int check_arguments(const struct command_line *line, struct error *err)
{
	for (const struct argument *a = line->arguments; a < line->arguments + line->count; a++) {
		if ((is_key(a, "name") || is_for_the_run(a)) && !(a->value && *a->value))
			return fail(err, EINVAL, SPEC_ORIGIN ": --%s needs a value", a->key);
		if (!*a->key && access(a->value, F_OK))
			return fail(
				err, errno,
				SPEC_ORIGIN
				": \"%.200s\" is not an option, and as a job file it cannot be read: %m",
				a->value);
	}
	return 0;
}

int job_config_read_command_line(struct job_config *config, const char *text, struct error *err)
{
	CLEANUP(command_line_free) struct command_line line = { 0 };
	int ret = command_line_parse(&line, text, err) ?: check_arguments(&line, err);
	bool has_files = false, has_jobs = false;

	for (size_t i = 0; !ret && i < line.count; i++) {
		has_files |= !*line.arguments[i].key;
		has_jobs |= opens_job(&line.arguments[i]);
	}
	if (!ret && (has_jobs || !has_files)) {
		ret = add_options(config, &line, false, err);
		/* fio would insist on --name. We supply one. */
		if (!ret && !has_jobs)
			ret = job_config_add_section(config, "job", false, SPEC_ORIGIN, err);
		config->nr_sources++;
	}

	size_t first = config->nr_sections;

	/* The line's defaults and the file make one source, so the file's jobs inherit them. */
	for (size_t i = 0; !ret && i < line.count; i++)
		if (!*line.arguments[i].key)
			ret = add_options(config, &line, true, err) ?:
				      job_config_read_job_file(config, line.arguments[i].value,
							       err);
	return ret ?: choose_sections(config, first, &line, err);
}

char *job_config_pasted_value(const char *text, const char *key)
{
	CLEANUP(command_line_free) struct command_line line = { 0 };
	const char *value = NULL;
	struct error ignored;

	if (!job_config_is_command_line(text) || command_line_parse(&line, text, &ignored))
		return NULL;
	for (size_t i = 0; i < line.count; i++)
		if (is_key(&line.arguments[i], key))
			value = line.arguments[i].value;
	return value && *value ? xstrdup(value) : NULL;
}
