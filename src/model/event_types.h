/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of event types: what each is called, what its loss means, and how it is saved. */
#pragma once

#include "model/event.h"

enum event_class {
	/* The number is unused, or belongs to a later release. Readers skip the event. */
	EVENT_UNKNOWN,
	/* A step in the life of a bio or a request, in the plain fields of struct event. */
	EVENT_BLOCK,
	/* Anything else. The union in struct event points to the fact's own struct. */
	EVENT_FACT,
	/* A fact that a light trace has in place of block events. These come in time order. */
	EVENT_LIGHT_FACT,
};

/* What follows when block events of one type are known to be missing. */
enum loss_effect {
	/* Any I/O that was open at the time may be wrong without showing it. */
	LOSS_HIDDEN,
	/* If no other type is missing, the I/O that lost the event fails a consistency check. */
	LOSS_DETECTABLE,
	/* Timelines lack a detail, but are not wrong. */
	LOSS_HARMLESS,
};

/* How a member of a fact's struct is saved. docs/recordings.md defines the bytes. */
enum field_kind {
	FIELD_NUMBER,
	FIELD_BOOL,
	/* A time, as its difference from the event's. */
	FIELD_EARLIER,
	/* As its difference from the same field of the previous job_io. */
	FIELD_CHANGE,
	/* The same, with the nine lowest bits moved to the top, where zeroes take no room. */
	FIELD_STRIDE,
	/* A time, as its difference from the start of this job_io. */
	FIELD_ELAPSED,

	/* Arrays of fixed size: a string; several strings, each with its NUL; numbers. */
	FIELD_TEXT,
	FIELD_TEXTS,
	FIELD_NUMBERS,
	/* Numbers, each plus 1, so that 0 is SETTING_UNKNOWN. */
	FIELD_SETTINGS,

	/* Of variable length: a const char *, such as a path, cut to PATH_MAX - 1 bytes. */
	FIELD_STRING,
	/* Of variable length: a struct number_list, such as a stack, cut to MAX_LIST_ITEMS. */
	FIELD_LIST,
};

#define MAX_LIST_ITEMS 512
#define MAX_VARIABLE_FIELDS 4 /* in one fact */
#define MAX_FACT_BYTES 8192   /* of a fact's struct */

struct field_def {
	uint16_t offset;
	uint16_t count; /* of elements, each of `size` bytes */
	uint8_t size;
	uint8_t kind;
};

struct event_def {
	/* For a block event, the tracepoint's name without its prefix: "rq_issue". */
	const char *name;
	enum event_class class;
	enum loss_effect loss;
	/* The fact is about the device ev->dev, which must have been announced. */
	bool of_device;
	/* The fact still holds in a report that options such as --pid have narrowed. */
	bool kept_by_filter;
	/* The flight buffer stores the fact among the block events. */
	bool kept_in_flight;
	/* The size of the fact's struct, and its members in the order in which they are saved. */
	size_t size;
	const struct field_def *fields;
	size_t nr_fields;
	/* Checks a fact from a file, after nr_jobs EV_JOBs. NULL if any values will do. */
	bool (*is_valid)(const struct event *ev, size_t nr_jobs);
};

extern const struct event_def event_defs[UINT8_MAX + 1];
