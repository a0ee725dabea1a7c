/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the kernel's records into events that mean the same on every kernel. */
#pragma once

#include "loader/backend.h"
#include "loader/merge.h"

/* Checks that a constant of the BPF programs has the same value as its twin in user space. */
#define SAME(a, b) _Static_assert((int)(a) == (int)(b), #a " is not " #b)

/* The request flags that have a name. They have had the same bits since before 5.10. */
#define OPF_SYNC BIT(11)
#define OPF_META BIT(12)
#define OPF_FUA BIT(17)
#define OPF_PREFLUSH BIT(18)
#define OPF_READAHEAD BIT(19)
#define OPF_NAMED (OPF_SYNC | OPF_META | OPF_FUA | OPF_PREFLUSH | OPF_READAHEAD)

/* Converts the op and flags of a struct wire_event to enum io_flag. */
uint8_t decode_flags(const struct kernel *kernel, uint8_t op, uint16_t flags);

static inline uint8_t decode_completion_error(const struct kernel *kernel, uint8_t status)
{
	return kernel->config.complete_has_errno ? status : kernel->error[status];
}

/* Runs the merge, and sends each record as an event. */
void decode_records(struct loader *loader, struct merge *merge);
