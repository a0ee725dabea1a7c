/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/replay.h"

#include "model/event.h"

const struct omission_def omission_defs[NR_OMISSIONS] = {
	[OMITTED_COMMANDS] = { "commands", "passthrough, zone or other special commands" },
	[OMITTED_NO_START] = { "no_start", "requests whose Q is not in the trace" },
	[OMITTED_TOO_LARGE] = { "too_large", "reads or writes of more than 256 MiB" },
	[OMITTED_UNSUPPORTED] = { "unsupported",
				  "discards or write-zeroes that the target cannot do" },
};

const char *const fit_names[NR_FITS] = { "none", "scale", "wrap" };
const char *const lane_names[NR_LANES] = { "foreground", "writeback", "discard" };

struct replay_latency replay_latency_of(const struct hist *hist)
{
	return (struct replay_latency){ hist->count, hist->count ? hist->sum / hist->count : 0,
					hist_quantile(hist, 50, 100),
					hist_quantile(hist, 99, 100) };
}

uint64_t replay_at_speed(uint64_t ns, uint64_t speed)
{
	return MIN((unsigned __int128)ns * SPEED_SCALE / speed, MAX_FILE_TIME_NS);
}
