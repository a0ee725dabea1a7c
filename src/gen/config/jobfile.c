/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a fio job file: sections, comments, ${VARIABLES} and includes. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "gen/config/job_config.h"
#include "os/protected.h"

#define MAX_LINE_BYTES 8192

struct reader {
	struct job_config *config;
	size_t first_section;
	size_t bytes_left; /* shared by the includes, so that their total is bounded too */
	struct error *err;
};

static int read_file(struct reader *r, const char *path, int depth, const char *from);

/*
 * Converts UTF-16, which Windows editors and PowerShell save, to ASCII in place. Returns the new
 * length, or -1 if a character is not ASCII.
 */
static ssize_t narrow_utf16(char *text, size_t len)
{
	size_t low = text[0] == '\xff' ? 0 : 1, out = 0;

	for (size_t i = 2; i + 1 < len; i += 2) {
		if (text[i + !low] || text[i + low] & 0x80)
			return -1;
		text[out++] = text[i + low];
	}
	return out;
}

static int load_text(struct reader *r, const char *path, const char *from, char **out)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	char *text = *out = xreallocarray(NULL, r->bytes_left + 2, 1);
	ssize_t len = 0, got = -1;

	while (fd >= 0 && (got = read(fd, text + len, r->bytes_left + 1 - len)) > 0)
		len += got;
	if (got < 0)
		return fail(r->err, errno, "%s%scannot read %s: %m", from ?: "", from ? ": " : "",
			    path);
	if ((size_t)len > r->bytes_left)
		return fail(r->err, E2BIG, "%s: a job file with its includes may have %u bytes",
			    path, MAX_TEXT_BYTES);
	r->bytes_left -= len;
	protected_add_fd(fd, path);

	if (len >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)) &&
	    (len = narrow_utf16(text, len)) < 0)
		return fail(r->err, EINVAL, "%s is UTF-16; save it as UTF-8", path);
	if (memchr(text, '\0', len))
		return fail(r->err, EINVAL, "%s is not text: it holds a NUL byte", path);
	text[len] = '\0';
	*out = xreallocarray(text, len + 1, 1);
	return 0;
}

/* An unset variable gives nothing, as in fio; its name is kept in unset, for the message. */
static int expand(const char *line, char *out, char **unset, const char *origin, struct error *err)
{
	size_t used = 0;

	while (*line) {
		const char *part = line;
		size_t len = 1;

		if (line[0] == '$' && line[1] == '{') {
			const char *end = strchr(line, '}');

			if (!end)
				return fail(err, EINVAL, "%s: a ${ is never closed", origin);

			AUTO_FREE char *name = xasprintf("%.*s", (int)(end - line - 2), line + 2);

			part = getenv(name);
			len = part ? strlen(part) : 0;
			if (!part && !*unset)
				*unset = xstrdup(name);
			line = end;
		}
		if (len >= MAX_LINE_BYTES - used)
			return fail(err, E2BIG, "%s: the line is longer than %d bytes", origin,
				    MAX_LINE_BYTES - 1);
		memcpy(out + used, part ?: "", len);
		used += len;
		line++;
	}
	out[used] = '\0';
	return 0;
}

static int read_header(struct reader *r, char *line, int depth, const char *origin)
{
	size_t len = strlen(line);

	if (depth)
		return fail(r->err, EINVAL, "%s: an included file cannot hold sections", origin);
	if (line[len - 1] != ']')
		return fail(r->err, EINVAL, "%s: a section's line must end with ]", origin);
	line[len - 1] = '\0';

	const char *name = job_config_trim(line + 1);

	if (!*name)
		return fail(r->err, EINVAL, "%s: the section has no name", origin);
	return job_config_add_section(r->config, name, !strncmp(name, "global", 6), origin, r->err);
}

/* Looks in the working directory, and then beside the including file. */
static int read_include(struct reader *r, const char *name, const char *parent, int depth,
			const char *origin)
{
	if (depth == MAX_INCLUDE_DEPTH)
		return fail(r->err, ELOOP, "%s: includes nest more than %d deep", origin, depth);

	const char *slash = strrchr(parent, '/');
	int folder = slash && *name != '/' && access(name, F_OK) ? slash + 1 - parent : 0;
	AUTO_FREE char *path = xasprintf("%.*s%s", folder, parent, name);

	return read_file(r, path, depth + 1, origin);
}

static int read_line(struct reader *r, char *raw, const char *path, int depth, const char *origin)
{
	char expanded[MAX_LINE_BYTES];
	AUTO_FREE char *unset = NULL;
	int ret = expand(raw, expanded, &unset, origin, r->err);

	if (ret)
		return ret;

	char *line = job_config_trim(expanded);

	if (!*line)
		return 0;
	if (*line == '[')
		return read_header(r, line, depth, origin);
	if (r->config->nr_sections == r->first_section)
		return fail(r->err, EINVAL, "%s: \"%.60s\" comes before any [section]", origin,
			    line);
	if (!strncmp(line, "include", 7) && isblank((unsigned char)line[7]))
		return read_include(r, job_config_trim(line + 7), path, depth, origin);

	const char *key = job_config_trim(strsep(&line, "="));
	const char *value = line ? job_config_trim(line) : NULL;
	AUTO_FREE char *place = unset ? xasprintf("%s, where ${%s} is unset", origin, unset) : NULL;

	return job_config_add_setting(r->config, key, value, place ?: origin, r->err);
}

/* Text copied from web pages has no-break spaces in it. */
static void blank_nbsp(char *line)
{
	for (char *at; (at = strstr(line, "\xc2\xa0")); line = at)
		at[0] = at[1] = ' ';
}

static int read_file(struct reader *r, const char *path, int depth, const char *from)
{
	AUTO_FREE char *text = NULL;
	int ret = load_text(r, path, from, &text);
	char *next = text;

	for (unsigned int number = 1; !ret && *next; number++) {
		char *line = next, *end = line + strcspn(line, "\r\n");

		next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : !!*end);
		*end = '\0';
		while (!strncmp(line, "\xef\xbb\xbf", 3))
			line += 3;
		line[strcspn(line, "#;")] = '\0';
		blank_nbsp(line);
		if (!*line)
			continue;

		AUTO_FREE char *origin = xasprintf("%s:%u", path, number);

		ret = read_line(r, line, path, depth, origin);
	}
	return ret;
}

int job_config_read_job_file(struct job_config *config, const char *path, struct error *err)
{
	struct reader r = { config, config->nr_sections, MAX_TEXT_BYTES, err };
	size_t jobs_before = config->nr_jobs;
	int ret = read_file(&r, path, 0, NULL);

	if (ret)
		return ret;
	if (config->nr_jobs == jobs_before)
		return fail(err, EINVAL, "%s has no job: it needs a section other than [global]",
			    path);

	struct section *first = &config->sections[r.first_section];

	while (first->global)
		first++;
	first->waits = config->nr_job_files++ > 0;
	config->nr_sources++;
	return 0;
}
