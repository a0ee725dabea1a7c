/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/op.h"

const struct op_def op_defs[NR_OPS] = {
	[OP_READ] = { "read", CLASS_READ },
	[OP_WRITE] = { "write", CLASS_WRITE },
	[OP_FLUSH] = { "flush", CLASS_FLUSH },
	[OP_DISCARD] = { "discard", CLASS_DISCARD },
	[OP_SECURE_ERASE] = { "secure-erase", CLASS_DISCARD },
	[OP_WRITE_ZEROES] = { "write-zeroes", CLASS_WRITE },
	[OP_WRITE_SAME] = { "write-same", CLASS_WRITE },
	[OP_ZONE_APPEND] = { "zone-append", CLASS_WRITE },
	[OP_ZONE_MANAGE] = { "zone-manage", CLASS_OTHER },
	[OP_PASSTHROUGH] = { "passthrough", CLASS_OTHER },
	[OP_UNKNOWN] = { "unknown", CLASS_OTHER },
};

const char *const class_names[NR_CLASSES] = { "read", "write", "discard", "flush", "other" };

const char *const flag_names[NR_NAMED_FLAGS] = {
	"sync", "meta", "fua", "preflush", "readahead", "polled",
};

struct op_label op_label(enum io_op op, unsigned int flags, bool has_bytes)
{
	struct op_label label = { 0 };
	char *s = label.s;

	if ((flags & IO_PREFLUSH) || op == OP_FLUSH)
		*s++ = 'F';
	if (op_defs[op].op_class == CLASS_DISCARD)
		*s++ = 'D';
	else if (flags & IO_OUT)
		*s++ = 'W';
	else
		*s++ = has_bytes ? 'R' : 'N';
	if (flags & IO_FUA)
		*s++ = 'F';
	if (flags & IO_READAHEAD)
		*s++ = 'A';
	if (flags & IO_SYNC)
		*s++ = 'S';
	if (flags & IO_META)
		*s = 'M';
	return label;
}
