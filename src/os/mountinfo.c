/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "os/mountinfo.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

char *proc_unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; out++) {
		bool octal = *in == '\\' && strspn(in + 1, "01234567") >= 3;

		*out = octal ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in;
		in += octal ? 4 : 1;
	}
	*out = '\0';
	return text;
}

/* One space separates two fields, and a source can be empty. */
static char *next_field(char **rest)
{
	return strsep(rest, " \n");
}

static bool parse_line(char *line, struct mount_line *mount)
{
	char *tail = strstr(line, " - "), *number;
	unsigned int high, low;

	if (!tail)
		return false;
	*tail = '\0';
	tail += strlen(" - ");
	next_field(&line); /* the mount's id */
	next_field(&line); /* its parent's */
	number = next_field(&line);
	mount->root = next_field(&line);
	mount->point = next_field(&line);
	mount->mount_options = next_field(&line);
	mount->type = next_field(&tail);
	mount->source = next_field(&tail);
	mount->file_system_options = next_field(&tail);
	if (!mount->mount_options || !mount->file_system_options ||
	    sscanf(number, "%u:%u", &high, &low) != 2)
		return false;
	mount->file_system = makedev(high, low);
	proc_unescape(mount->root);
	proc_unescape(mount->point);
	proc_unescape(mount->source);
	return true;
}

bool mountinfo_next(struct line_reader *lines, struct mount_line *mount)
{
	while (line_reader_next(lines))
		if (parse_line(lines->line, mount))
			return true;
	return false;
}

/* btrfs gives its mounts numbers of their own, so only the source's node names the device. */
dev_t mountinfo_device(const struct mount_line *mount)
{
	struct statx st;

	if (major(mount->file_system))
		return mount->file_system;
	if (strncmp(mount->source, "/dev/", strlen("/dev/")) != 0 ||
	    statx(AT_FDCWD, mount->source, AT_STATX_DONT_SYNC, STATX_TYPE, &st) ||
	    !S_ISBLK(st.stx_mode))
		return 0;
	return makedev(st.stx_rdev_major, st.stx_rdev_minor);
}
