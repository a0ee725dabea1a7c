/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/io.h"

#include <errno.h>

#define UNUSUAL_PHASES                                                                             \
	(BIT(PHASE_REQUEUE) | BIT(PHASE_D2S) | BIT(PHASE_SCSI) | BIT(PHASE_NVME) | BIT(PHASE_S2C))

const char *const stage_names[NR_STAGES] = {
	"queue",	"getrq",       "insert", "first_try", "issue",
	"driver_start", "driver_done", "answer", "complete",
};

const struct phase_def phase_defs[NR_PHASES] = {
	[PHASE_Q2G] = { "q2g", "Q2G", "getting a request", STAGE_QUEUE, STAGE_GETRQ },
	[PHASE_G2I] = { "g2i", "G2I", "plugged, until queued", STAGE_GETRQ, STAGE_INSERT },
	[PHASE_I2D] = { "i2d", "I2D", "queued for dispatch", STAGE_INSERT, STAGE_ISSUE },
	[PHASE_G2D] = { "g2d", "G2D", "until direct issue", STAGE_GETRQ, STAGE_ISSUE },
	[PHASE_REQUEUE] = { "requeue", "retry", "first try to last D", STAGE_FIRST_TRY,
			    STAGE_ISSUE },
	[PHASE_Q2D] = { "q2d", "Q2D", "before the driver", STAGE_QUEUE, STAGE_ISSUE },
	[PHASE_D2C] = { "d2c", "D2C", "driver and device", STAGE_ISSUE, STAGE_ANSWER },
	[PHASE_D2S] = { "d2s", "D2S", "  D to SCSI dispatch", STAGE_ISSUE, STAGE_DRIVER_START },
	[PHASE_SCSI] = { "scsi", "SCSI", "  adapter and device", STAGE_DRIVER_START,
			 STAGE_DRIVER_DONE },
	[PHASE_NVME] = { "nvme", "NVMe", "  D to completion entry", STAGE_ISSUE,
			 STAGE_DRIVER_DONE },
	[PHASE_S2C] = { "s2c", "S2C", "  device's answer to C", STAGE_DRIVER_DONE, STAGE_ANSWER },
	[PHASE_POSTFLUSH] = { "postflush", "flush", "after the data, for FUA", STAGE_ANSWER,
			      STAGE_COMPLETE },
	[PHASE_I2C] = { "i2c", "I2C", "queue and device", STAGE_INSERT, STAGE_COMPLETE },
	[PHASE_Q2C] = { "q2c", "Q2C", "block layer, per bio", STAGE_QUEUE, STAGE_COMPLETE },
	[PHASE_LAYER] = { "layer", "layer", "  less the layers below", STAGE_QUEUE,
			  STAGE_COMPLETE },
};

uint32_t io_request_phases(const struct io_request *rq, uint64_t ns[NR_REQUEST_PHASES])
{
	const uint64_t *at = rq->at;
	uint32_t happened = 0;

	if (rq->completeness == IO_INCOMPLETE)
		return 0;

	/* Most requests have none of the stages that the other phases need. */
	bool is_plain = !(at[STAGE_FIRST_TRY] | at[STAGE_DRIVER_START] | at[STAGE_DRIVER_DONE]);

#pragma GCC unroll 16
	for (int phase = 0; phase < NR_REQUEST_PHASES; phase++) {
		if (is_plain && UNUSUAL_PHASES & BIT(phase))
			continue;

		uint64_t from = at[phase_defs[phase].from], to = at[phase_defs[phase].to];

		ns[phase] = to - from;
		happened |= from && to >= from ? BIT(phase) : 0;
	}
	if (at[STAGE_INSERT])
		happened &= ~BIT(PHASE_G2D);
	if (at[STAGE_DRIVER_START])
		happened &= ~BIT(PHASE_NVME);
	if (at[STAGE_ANSWER] == at[STAGE_COMPLETE])
		happened &= ~BIT(PHASE_POSTFLUSH);
	return happened;
}

const char *error_name(int code)
{
	return strerrorname_np(code) ?: "unknown";
}

const char *error_meaning(int code)
{
	static const char *const meanings[] = {
		[ENODATA] = "medium error",
		[EREMOTEIO] = "target error",
		[ENOLINK] = "transport error",
		[EBADE] = "reservation conflict",
		[EILSEQ] = "protection error",
		[ETIMEDOUT] = "timeout",
		[EAGAIN] = "would have had to wait",
		[ENODEV] = "device offline",
		[EIO] = "I/O error",
	};

	return (size_t)code < ARRAY_SIZE(meanings) && meanings[code] ? meanings[code] :
								       strerror(code);
}

const char *open_stage_name(enum event_type last_event)
{
	static const char *const names[] = {
		[EV_QUEUE] = "submitted",	    [EV_GETRQ] = "allocated",
		[EV_INSERT] = "inserted",	    [EV_REQUEUE] = "requeued",
		[EV_DRIVER_START] = "dispatched",   [EV_DRIVER_DONE] = "answered",
		[EV_COMPLETE] = "partly completed",
	};

	return last_event < ARRAY_SIZE(names) && names[last_event] ? names[last_event] : "issued";
}
