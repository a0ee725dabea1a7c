/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What can be typed: the commands and options, from which both the parser and --help work. */
#pragma once

#include "cmd/options.h"

enum value_kind {
	VALUE_NONE,
	VALUE_TEXT,
	VALUE_WORDS,
	VALUE_NAMES, /* words that may have been pasted from a report */
	VALUE_DURATION,
	VALUE_BYTES,
	VALUE_COUNT,
};

/* In the order in which a row is written. */
struct option_def { // NOLINT(clang-analyzer-optin.performance.Padding)
	const char *name;
	char letter;
	const char *value_name;
	enum value_kind kind;
	size_t field;	   /* in struct options */
	uint32_t commands; /* BIT(enum command) for each that takes it */
	const char *help;
	const char *heading; /* of the group that it opens in the help */
};

extern const struct option_def option_defs[];
extern const size_t nr_option_defs;
extern const char *const command_names[NR_COMMANDS];
