/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers in fio's notation. */
#pragma once

#include "util/base.h"

#define MAX_VALUE_NESTING 16

struct value_units {
	unsigned int kb_base; /* 1024 or 1000: what "k" means; "KiB" means the other */
	bool met_decimal_iec; /* set when "KiB" or its like was read as a power of 1000 */
};

/* "4096", "0x1000", "4k", "1.5m", "10*$mb_memory", "(2g - 4k) / 2". At most INT64_MAX. */
bool value_number(const char *text, struct value_units *units, uint64_t *out);

/* "4k-16k" or "4k:16k", either way round; one number is a range too. */
bool value_range(const char *text, struct value_units *units, uint64_t *low, uint64_t *high);

/* "50%", for 0 to 100. Templates leave "50%%" behind, which fio takes too. */
bool value_percent(const char *text, unsigned int *percent);

/* The bytes of 0xdeadbeef, "text" or 255, or of several in a row. Returns their number, or 0. */
size_t value_bytes(const char *text, uint8_t *out, size_t room);
