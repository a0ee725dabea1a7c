/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "input/damage.h"

#include <stdarg.h>

void damage_note(struct input_info *input, const char *fmt, ...)
{
	va_list args;

	if (input->damaged++)
		return;
	va_start(args, fmt);
	vsnprintf(input->first_fault, sizeof(input->first_fault), fmt, args);
	va_end(args);
}

bool damage_note_end(struct input_info *input, const struct source *src, bool incomplete)
{
	bool cut = src->fault == SOURCE_CUT || (!src->fault && incomplete);

	input->cut |= cut;
	if (cut)
		damage_note(input, "%s is cut off after byte %" PRIu64, src->name, src->produced);
	else if (src->fault == SOURCE_CORRUPT)
		damage_note(input, "%s cannot be unpacked beyond byte %" PRIu64, src->name,
			    src->produced);
	else if (src->fault == SOURCE_UNREADABLE)
		damage_note(input, "%s cannot be read beyond byte %" PRIu64 ": %s", src->name,
			    src->produced, strerror(src->read_errno));
	return cut || src->fault;
}

void damage_send_loss(const struct event_sink *sink, uint32_t types, uint64_t now_ns,
		      uint64_t until_ns)
{
	struct loss loss = { .until_ns = until_ns, .types = types };

	event_send(sink, &(struct event){ .type = EV_LOSS, .time_ns = now_ns, .loss = &loss });
}
