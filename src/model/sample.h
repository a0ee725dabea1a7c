/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One I/O out of a device's sample, with what the device was doing while it waited. The rules that
 * judge time, peers and neighbours read these. stats/sampler.h says how they are chosen.
 *
 * An I/O is a request here, or a bio on a device that has no requests.
 */
#pragma once

#include "model/io.h"

/* The other program or process whose I/O kept the device busy for longest during a wait. */
struct blocker {
	struct owner owner;
	uint64_t busy_ns; /* for how long; 0 if there was no other */
	uint64_t bytes;	  /* of its I/Os that went to the device first */
	uint32_t count;	  /* of those I/Os */
	/* Of the one that took longest; a flush stands for the writes before it. */
	uint8_t op_class;
};

struct sample {
	uint64_t queue_ns, end_ns;
	uint64_t
		issue_ns; /* 0 if it never went to the device itself, like an fsync's empty write */
	uint64_t device_ns; /* from issue_ns to the device's answer */
	uint64_t silent_ns; /* the last part of that, in which the device answered nothing else */
	/*
	 * Of the I/Os that were in the device before it. For a flush: written since the last one.
	 */
	uint64_t bytes_ahead;
	uint32_t bytes;
	uint32_t depth;		/* I/Os in the device once it was issued, itself included */
	uint32_t nr_ahead;	/* of those, the ones that finished before it */
	uint32_t nr_overtaking; /* I/Os that were issued later and finished first */
	uint8_t op_class;
	/* BIT(enum op_class) for each I/O that was in the device before it. */
	uint8_t classes_ahead;
	bool synchronous;   /* see op_is_synchronous() */
	bool sequential;    /* it begins where the device's previous I/O ended */
	float weight;	    /* the number of I/Os that it stands for: 1 or more */
	struct owner owner; /* zeroed if unknown, as for the kernel's own flush command */
	/*
	 * For how much of its wait the device was busy with other processes, and how much of that
	 * was for other processes of its own program.
	 */
	uint64_t others_ns, siblings_ns;
	uint64_t fastest_overtaking_ns; /* the shortest time in the device among nr_overtaking */
	struct blocker blocker;
};

static inline bool owner_is_kworker(const struct owner *owner)
{
	return !memcmp(owner->comm, "kworker/", strlen("kworker/"));
}

/* These write a journal or an array on behalf of every program, the victim included. */
static inline bool owner_works_for_all(const struct owner *owner)
{
	const char *comm = owner->comm;

	return !strncmp(comm, "jbd2/", strlen("jbd2/")) ||
	       !strncmp(comm, "xfsaild/", strlen("xfsaild/")) ||
	       !strncmp(comm, "btrfs-transa", strlen("btrfs-transa")) ||
	       !strncmp(comm, "dmcrypt_write", strlen("dmcrypt_write")) ||
	       (!strncmp(comm, "md", strlen("md")) && strstr(comm, "_raid"));
}

/* A program is a name in a cgroup. The kernel's workers have many names, and count as one. */
static inline bool owner_same_program(const struct owner *a, const struct owner *b)
{
	return a->cgroup == b->cgroup && (!memcmp(a->comm, b->comm, sizeof(a->comm)) ||
					  !strncmp(a->comm, b->comm, sizeof(a->comm)) ||
					  (owner_is_kworker(a) && owner_is_kworker(b)));
}

/* Threads of one process that have names of their own, such as a compactor, count apart. */
static inline bool owner_same_process(const struct owner *a, const struct owner *b)
{
	return a->pid == b->pid && owner_same_program(a, b);
}
