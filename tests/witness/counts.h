/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the witness counts for each disk. */
#pragma once

#include <linux/types.h>

#define NAME_BYTES 16

enum group {
	READ,
	WRITE,
	DISCARD,
	FLUSH,
	NR_GROUPS
};

struct counts {
	/* As the disk's stat has them, but only of the completions for which a program ran. */
	__u64 ios[NR_GROUPS], merges[NR_GROUPS], sectors[NR_GROUPS];
	/* Issues less completions. This serves a disk that keeps no stat, or has been removed. */
	__s64 open;
	/*
	 * The same for the data of writes in a flush sequence, which stat counts only at its end.
	 */
	__s64 open_in_sequence;
};
