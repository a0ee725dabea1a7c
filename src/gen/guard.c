/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/guard.h"

#include <blkid/blkid.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "os/usage.h"
#include "util/text.h"

#define MAX_THREADS 32
#define BIOS_BOOT_PARTITION "21686148-6449-6e6f-744e-656564454649"

static const char *probed(blkid_probe probe, const char *key)
{
	const char *value;

	return blkid_probe_lookup_value(probe, key, &value, NULL) ? NULL : value;
}

static char *name_signature(blkid_probe probe)
{
	const char *type = probed(probe, "TYPE"), *label = probed(probe, "LABEL");
	const char *usage = probed(probe, "USAGE"), *table = probed(probe, "PTTYPE");
	const char *entry = probed(probe, "PART_ENTRY_TYPE");

	if (type)
		return xasprintf("%s (%s%s%s%s)",
				 usage && !strcmp(usage, "filesystem") ? "a file system" :
				 usage && !strcmp(usage, "raid") ? "a member of a volume or array" :
								   "a signature",
				 type, label ? ", label \"" : "", label ?: "", label ? "\"" : "");
	if (table)
		return xasprintf("a partition table (%s)", table);
	/* GRUB's code has no signature, and the machine does not start without it. */
	if (entry && !strcmp(entry, BIOS_BOOT_PARTITION))
		return xstrdup("a boot loader (BIOS boot partition)");
	return NULL;
}

/*
 * Describes the first signature that libblkid finds, or returns NULL for a blank device. A
 * signature with a bad checksum counts. libblkid's "safe" probe is not used, because it reports no
 * signature when it finds several.
 */
static char *device_contents(const struct target *t)
{
	AUTO_CLOSE int fd = target_open(t, O_RDONLY, &(struct error){ 0 });
	blkid_probe probe = blkid_new_probe();
	char *found = NULL;
	int ret = -1;

	/* Drop cached pages: the disk may have been written through another device node. */
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	if (probe && !blkid_probe_set_device(probe, fd, 0, 0)) {
		blkid_probe_enable_superblocks(probe, true);
		blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_USAGE |
								 BLKID_SUBLKS_LABEL |
								 BLKID_SUBLKS_BADCSUM);
		blkid_probe_enable_partitions(probe, true);
		blkid_probe_set_partitions_flags(probe,
						 BLKID_PARTS_FORCE_GPT | BLKID_PARTS_ENTRY_DETAILS);
		while (!found && !(ret = blkid_do_probe(probe)))
			found = name_signature(probe);
	}
	blkid_free_probe(probe);
	if (!found && device_has_partitions(t->dev))
		return xstrdup("partitions");
	return ret < 0 ? xstrdup("data that could not be read to check it") : found;
}

struct probe_batch {
	struct target *const *devices;
	size_t count;
	atomic_size_t next;
};

static void *probe_until_done(void *ctx)
{
	struct probe_batch *batch = ctx;

	for (size_t i; (i = batch->next++) < batch->count;)
		batch->devices[i]->contents = device_contents(batch->devices[i]);
	return NULL;
}

/*
 * Sets the `contents` of each device. A probe makes about 60 reads, one after another, so several
 * devices are probed at once.
 */
static void probe_in_parallel(struct target *const *devices, size_t count)
{
	struct probe_batch batch = { devices, count, 0 };
	pthread_t threads[MAX_THREADS];
	size_t started = 0;

	if (count)
		/* Initializes libblkid's only global variable, on which the threads would race. */
		blkid_init_debug(0);
	while (started + 1 < MIN(count, MAX_THREADS) &&
	       !pthread_create(&threads[started], NULL, probe_until_done, &batch))
		started++;
	probe_until_done(&batch);
	while (started)
		pthread_join(threads[--started], NULL);
}

static bool is_scratch(const struct target *t)
{
	return !t->named && getxattr(t->real, SCRATCH_ATTRIBUTE, NULL, 0) >= 0;
}

/*
 * Returns a sentence about the data that the jobs would destroy, or NULL if there is none. The
 * caller frees it.
 */
static char *data_at_risk(struct usage *usage, const struct target *t)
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

/*
 * Looks for the same device or file among earlier targets that the guard has allowed to be changed
 * or created. Returns NULL if it is not there.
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
 * another device, and for the disk of such a partition. While we hold the device, none of those
 * uses can begin. It is opened read-only, because closing a writable descriptor makes udev probe
 * the device, even after a refusal.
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
		AUTO_FREE char *folder = folder_of(t->real);

		if (eaccess(folder, W_OK | X_OK))
			return fail(err, errno, "cannot create %s: %m", t->path);
		return 0;
	}

	AUTO_CLOSE int fd = target_open(t, O_RDONLY, err);

	if (fd >= 0 && target_changes(t) && eaccess(t->real, W_OK))
		return fail(err, errno, "cannot write to %s: %m", t->path);
	return MIN(fd, 0);
}

/* Refuses files that would not fit, since a full file system harms its other users. */
static int check_space(const struct targets *targets, struct error *err)
{
	AUTO_FREE bool *counted = xcalloc(targets->count + 1, sizeof(bool));

	for (size_t i = 0; i < targets->count; i++) {
		const struct target *first = targets->all[i];

		if (counted[i] || !target_grows(first))
			continue;

		AUTO_FREE char *folder = folder_of(first->real);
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

/* Probes the devices that have been claimed and have no consent yet. */
static void probe_devices(const struct targets *targets, const struct targets *earlier)
{
	AUTO_FREE struct target **devices = xcalloc(targets->count + 1, sizeof(*devices));
	size_t count = 0;

	for (size_t i = 0; i < targets->count; i++)
		if (targets->all[i]->claim_fd >= 0 && !passed_before(targets->all[i], earlier))
			devices[count++] = targets->all[i];
	probe_in_parallel(devices, count);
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
					       data_at_risk(usage, targets->all[i]);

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

/* Makes the checks that --destroy-data cannot override. */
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
		AUTO_FREE char *what = refused[i] ? NULL : data_at_risk(&usage, targets->all[i]);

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
