/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rows of the tables of options, and the parsers of the kinds of value that many of them take.
 */
#pragma once

#include "gen/config/options.h"
#include "gen/config/value.h"

/* The context in which one setting is parsed and stored in a job. */
struct setting_input {
	const struct option_def *def;
	const struct job_setting *setting;
	char *text; /* a copy of the value, free to be cut up */
	struct job_options *job;
	void *field;
	enum direction dir; /* the one that text is for, if the option has a value for each */
	struct value_units units;
	struct notes *notes;
	struct error *err;
};

/* What an option takes as its value. */
enum value_form {
	VALUE_REQUIRED,
	/* Up to three values, for reads, writes and trims. parse() gets one at a time. */
	VALUE_PER_DIRECTION,
	/* It may stand alone. */
	VALUE_OPTIONAL,
	/* It may stand alone, and on a command line the next word is never its value. */
	VALUE_FLAG,
};

struct choice {
	const char *names;
	uint64_t value;
};

struct option_def {
	const char *names; /* each followed by a space */
	int (*parse)(struct setting_input *in);
	size_t offset;
	uint64_t min, max; /* of a number; no max means any */
	uint64_t unit_ns;  /* of a bare time */
	enum value_form form;
	bool fixed;
	const struct choice *choices;
};

#define AT(field) .offset = offsetof(struct job_options, field)

/* Each table ends with a row of zeros. */
extern const struct option_def load_options[], run_options[], place_options[];

/* These refuse the setting. `names` are the values that iolat has, each followed by a space. */
int setting_expected(const struct setting_input *in, const char *what);
int setting_not_among(const struct setting_input *in, const char *names);

/* These are a row's parse(). They store the value in the row's field. */
int setting_number(struct setting_input *in);
int setting_boolean(struct setting_input *in);
int setting_choice(struct setting_input *in);
int setting_time(struct setting_input *in);
int setting_amount(struct setting_input *in);
int setting_string(struct setting_input *in);

/* These read a part of a value, within the row's bounds and in its unit. */
int setting_read_number(struct setting_input *in, const char *text, uint64_t *out);
int setting_read_range(struct setting_input *in, const char *text, uint64_t *low, uint64_t *high);
int setting_read_time(struct setting_input *in, const char *text, uint64_t *ns);

/* A number such as 0.25, with no sign or unit. */
bool setting_read_decimal(const char *text, double *out);

int setting_each_direction(struct setting_input *in, int (*parse)(struct setting_input *in));
