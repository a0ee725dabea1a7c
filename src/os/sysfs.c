/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>

bool sysfs_text(const char *dir, const char *name, char *text, size_t size)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? 0 : read(fd, text, size - 1);

	while (len > 0 && isspace((unsigned char)text[len - 1]))
		len--;
	text[MAX(len, 0)] = '\0';
	return len > 0;
}

int64_t sysfs_number(const char *dir, const char *name)
{
	char text[32];

	return sysfs_text(dir, name, text, sizeof(text)) ? strtoll(text, NULL, 10) : -1;
}

bool sysfs_has(const char *dir, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);

	return !access(path, F_OK);
}

struct line_reader line_reader_open(const char *path)
{
	return (struct line_reader){ .file = fopen(path, "re") };
}

bool line_reader_next(struct line_reader *lines)
{
	return lines->file && getline(&lines->line, &lines->size, lines->file) > 0;
}

void line_reader_close(struct line_reader *lines)
{
	if (lines->file)
		fclose(lines->file);
	free(lines->line);
}

char *folder_of(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);

	return xstrdup(dirname(copy));
}

void paths_add(struct paths *paths, char *path)
{
	paths->path = xreallocarray(paths->path, paths->count + 1, sizeof(*paths->path));
	paths->path[paths->count++] = path;
}

void paths_add_matches(struct paths *paths, const char *dir, const char *pattern)
{
	struct dirent **entries;
	int count = scandir(dir, &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		if (!fnmatch(pattern, entries[i]->d_name, FNM_PERIOD))
			paths_add(paths, xasprintf("%s/%s", dir, entries[i]->d_name));
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

void paths_free(struct paths *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		free(paths->path[i]);
	free(paths->path);
}
