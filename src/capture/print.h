/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints records as blkparse does, but for escaping the names and messages in them. */
#pragma once

#include "capture/record.h"
#include "util/error.h"

#define BLK_MAX_FIELD_WIDTH 999
#define BLK_FIELD_LETTERS "acCdDegmMnNpPsStTU"

struct blk_field {
	int width;
	bool left;
	char letter; /* 0 at the end of the format */
};

/* Takes what follows a percent sign. */
struct blk_field blk_parse_field(const char **format);

/* In blkparse's -f language; NULL gives an action its default line. */
struct blk_formats {
	const char *by_action[NR_BLK_ACTIONS];
};

/* blkparse's -f FORMAT, and -F ACTION,FORMAT. The text must outlive the formats. */
int blk_formats_set_all(struct blk_formats *formats, const char *format, struct error *err);
int blk_formats_set_one(struct blk_formats *formats, const char *option, struct error *err);

/* An event or a message. comm is the name of its pid, or empty. */
void blk_print(FILE *out, const struct blk_formats *formats, const struct blk_record *record,
	       const char *comm);
