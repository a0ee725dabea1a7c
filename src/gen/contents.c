/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/contents.h"

#include <blkid/blkid.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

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

/* The first signature, even one with a bad checksum; unlike a "safe" probe, whatever follows it. */
static char *device_contents(const struct target *t)
{
	AUTO_CLOSE int fd = target_open(t, O_RDONLY, &(struct error){ 0 });
	blkid_probe probe = blkid_new_probe();
	char *found = NULL;
	int ret = -1;

	/* Another path may have written to the disk. */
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

struct batch {
	struct target *const *devices;
	size_t count;
	atomic_size_t next;
};

static void *probe_until_done(void *ctx)
{
	struct batch *batch = ctx;

	for (size_t i; (i = batch->next++) < batch->count;)
		batch->devices[i]->contents = device_contents(batch->devices[i]);
	return NULL;
}

/* A probe is some 60 reads, one after another, so many devices are probed at once. */
void contents_probe(struct target *const *devices, size_t count)
{
	struct batch batch = { devices, count, 0 };
	pthread_t threads[MAX_THREADS];
	size_t started = 0;

	if (count)
		blkid_init_debug(0); /* libblkid's one global, which a new probe would set */
	while (started + 1 < MIN(count, MAX_THREADS) &&
	       !pthread_create(&threads[started], NULL, probe_until_done, &batch))
		started++;
	probe_until_done(&batch);
	while (started)
		pthread_join(threads[--started], NULL);
}
