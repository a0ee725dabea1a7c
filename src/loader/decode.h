/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the kernel's records into events that mean the same on every kernel. */
#pragma once

#include "loader/kernel.h"
#include "loader/rings.h"
#include "loader/topology.h"
#include "util/table.h"

struct decoder {
	const struct kernel *kernel;
	const struct topology *topo;
	struct event_sink sink;
	bool partition_by_sector;
	int cgroup_root_fd;
	uint64_t searched_until_ns; /* a token bucket for the time spent searching for cgroups */
	struct table cgroups;	    /* those met in the stream */
	struct met_cgroup *last_cgroup;
	size_t forget_at; /* the number of cgroups at which the idle ones are next forgotten */
};

void decoder_init(struct decoder *decoder, const struct kernel *kernel,
		  const struct topology *topo);
void decoder_close(struct decoder *decoder);

/* The request flags that have a name. They have had the same bits since before 5.10. */
#define OPF_SYNC BIT(11)
#define OPF_META BIT(12)
#define OPF_FUA BIT(17)
#define OPF_PREFLUSH BIT(18)
#define OPF_READAHEAD BIT(19)
#define OPF_NAMED (OPF_SYNC | OPF_META | OPF_FUA | OPF_PREFLUSH | OPF_READAHEAD)

/* From the op and flags of a struct wire_event to enum io_flag. */
uint8_t decode_flags(const struct kernel *kernel, uint8_t op, uint16_t flags);

static inline uint8_t decode_completion_error(const struct kernel *kernel, uint8_t status)
{
	return kernel->config.complete_has_errno ? status : kernel->error[status];
}

/* A ring_record_fn. */
void decoder_feed(void *ctx, const struct ring_record *record);
