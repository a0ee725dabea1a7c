/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "gen/contents.h"
#include "os/usage.h"
#include "util/text.h"

static bool is_scratch(const struct target *t)
{
	return !t->named && getxattr(t->real, SCRATCH_ATTRIBUTE, NULL, 0) >= 0;
}

/* What a change would put at stake, as a sentence; NULL if nothing. The caller frees it. */
static char *stake(struct usage *usage, const struct target *t)
{
	if (!target_changes(t))
		return NULL;
	if (t->kind == TARGET_DEVICE) {
		if (t->contents)
			return xasprintf("%s holds %s", t->path, t->contents);

		AUTO_FREE char *writer = usage_find_writer(usage, target_store(t), t->path);

		return writer ? xasprintf("%s may hold data: %s", t->path, writer) : NULL;
	}
	if (!t->bytes || is_scratch(t))
		return NULL;
	if (t->nr_writers || t->unlink)
		return xasprintf("%s is a file with %s of data", t->path, text_bytes(t->bytes).s);
	return xasprintf("%s has only %s and would be extended to %s", t->path,
			 text_bytes(t->bytes).s, text_bytes(t->end).s);
}

static int check_unused(struct usage *usage, const struct target *t, struct error *err)
{
	int ret = t->kind == TARGET_NEW ? 0 : usage_check(usage, target_store(t), t->path, err);

	return !ret && t->read_only ? fail(err, EROFS, "%s is read-only", t->path) : ret;
}

/* The same device or file among targets that have passed the guard to be changed or made; or NULL.
 */
static const struct target *passed_before(const struct target *t, const struct targets *earlier)
{
	for (size_t i = 0; earlier && i < earlier->count; i++) {
		const struct target *twin = earlier->all[i];

		if (target_changes(twin) && !strcmp(twin->real, t->real) && twin->dev == t->dev &&
		    (twin->kind == TARGET_NEW ? t->kind != TARGET_DEVICE : twin->ino == t->ino))
			return twin;
	}
	return NULL;
}

/*
 * The kernel refuses O_EXCL for a device that is mounted in any namespace, is swap or is part of
 * another device, and for the disk of such a partition. While we hold it, none of that can begin.
 * Read-only, so that a refusal does not set off udev.
 */
static int claim(struct target *t, const struct target *twin, struct error *err)
{
	if (twin) {
		t->claim_fd = fcntl(twin->claim_fd, F_DUPFD_CLOEXEC, 0);
		return t->claim_fd < 0 ? fail(err, errno, "cannot hold %s: %m", t->path) : 0;
	}

	int fd = target_open(t, O_RDONLY | O_EXCL, err);

	if (fd == -EBUSY)
		return usage_refuse(t->path, "the kernel, another program or another job holds it",
				    err);
	if (fd < 0)
		return fd;
	t->claim_fd = fd;
	return 0;
}

static int check_access(const struct target *t, struct error *err)
{
	if (t->kind == TARGET_NEW) {
		AUTO_FREE char *copy = xstrdup(t->real);

		if (eaccess(dirname(copy), W_OK | X_OK))
			return fail(err, errno, "cannot create %s: %m", t->path);
		return 0;
	}

	AUTO_CLOSE int fd = target_open(t, O_RDONLY, err);

	if (fd >= 0 && target_changes(t) && eaccess(t->real, W_OK))
		return fail(err, errno, "cannot write to %s: %m", t->path);
	return MIN(fd, 0);
}

/* A disk that the test fills up harms whoever else is writing to it. */
static int check_space(const struct targets *targets, struct error *err)
{
	AUTO_FREE bool *counted = xcalloc(targets->count + 1, sizeof(bool));

	for (size_t i = 0; i < targets->count; i++) {
		const struct target *first = targets->all[i];

		if (counted[i] || !target_grows(first))
			continue;

		AUTO_FREE char *copy = xstrdup(first->real);
		const char *folder = dirname(copy);
		struct statvfs fs;
		double wanted = 0;

		for (size_t j = i; j < targets->count; j++) {
			const struct target *t = targets->all[j];

			if (t->dev != first->dev || !target_grows(t))
				continue;
			counted[j] = true;
			wanted += t->end - t->bytes;
		}
		if (!statvfs(folder, &fs) && fs.f_blocks &&
		    wanted > (double)fs.f_bavail * fs.f_frsize)
			return fail(err, ENOSPC, "the jobs need %s in %s, which has %s free",
				    text_bytes(wanted).s, folder,
				    text_bytes((double)fs.f_bavail * fs.f_frsize).s);
	}
	return 0;
}

/* Those that have been claimed and have no consent yet. */
static void probe_devices(const struct targets *targets, const struct targets *earlier)
{
	AUTO_FREE struct target **devices = xcalloc(targets->count + 1, sizeof(*devices));
	size_t count = 0;

	for (size_t i = 0; i < targets->count; i++)
		if (targets->all[i]->claim_fd >= 0 && !passed_before(targets->all[i], earlier))
			devices[count++] = targets->all[i];
	contents_probe(devices, count);
}

static bool typed_yes(void)
{
	char answer[16];

	fputs("Write over this data? Type yes to go on: ", stderr);
	return fgets(answer, sizeof(answer), stdin) && !strcasecmp(job_config_trim(answer), "yes");
}

static int ask_consent(struct usage *usage, const struct targets *targets,
		       const struct targets *earlier, bool *asked, struct error *err)
{
	bool can_ask = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);

	probe_devices(targets, earlier);
	for (size_t i = 0; i < targets->count; i++) {
		AUTO_FREE char *what = passed_before(targets->all[i], earlier) ?
					       NULL :
					       stake(usage, targets->all[i]);

		if (!what)
			continue;
		if (!can_ask)
			return fail(err, EPERM, "%s; add --destroy-data to write to it anyway",
				    what);
		notice("%s", what);
		*asked = true;
	}
	return !*asked || typed_yes() ? 0 : fail(err, EPERM, "not confirmed; nothing was written");
}

/* All that no consent can override. */
static int check_and_claim(struct usage *usage, struct target *t, const struct targets *earlier,
			   struct error *err)
{
	int ret = target_changes(t) ? check_unused(usage, t, err) : 0;

	ret = ret ?: check_access(t, err);
	if (!ret && target_changes(t) && t->kind == TARGET_DEVICE)
		ret = claim(t, passed_before(t, earlier), err);
	return ret;
}

int guard_pass(struct targets *targets, const struct targets *earlier, bool consent,
	       struct error *err)
{
	CLEANUP(usage_free) struct usage usage = { 0 };
	bool asked = false;
	int ret = 0;

	for (size_t i = 0; !ret && i < targets->count; i++)
		ret = check_and_claim(&usage, targets->all[i], earlier, err);
	ret = ret ?: check_space(targets, err);
	if (!ret && !consent)
		ret = ask_consent(&usage, targets, earlier, &asked, err);

	/* A program may have begun to use a target while the question waited for its answer. */
	usage_free(&usage);
	for (size_t i = 0; !ret && asked && i < targets->count; i++)
		if (target_changes(targets->all[i]))
			ret = check_unused(&usage, targets->all[i], err);
	return ret;
}

void guard_preview(struct targets *targets, bool consent, struct notes *notes)
{
	CLEANUP(usage_free) struct usage usage = { 0 };
	AUTO_FREE bool *refused = xcalloc(targets->count + 1, sizeof(bool));
	struct error err;

	for (size_t i = 0; i < targets->count; i++) {
		refused[i] = check_and_claim(&usage, targets->all[i], NULL, &err);
		if (refused[i])
			notes_add(notes, "a real run would be refused: %s", err.text);
	}
	if (!consent)
		probe_devices(targets, NULL);
	for (size_t i = 0; !consent && i < targets->count; i++) {
		AUTO_FREE char *what = refused[i] ? NULL : stake(&usage, targets->all[i]);

		if (what)
			notes_add(notes, "a real run would need --destroy-data: %s", what);
	}
	if (check_space(targets, &err))
		notes_add(notes, "a real run would be refused: %s", err.text);
	for (size_t i = 0; i < targets->count; i++) {
		close_fd(&targets->all[i]->claim_fd);
		targets->all[i]->claim_fd = -1;
	}
}
