/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parsers of text share. Each looks at one line, and keeps nothing from one to the next.
 */
#pragma once

#include "capture/text/scan.h"

enum line_kind {
	LINE_OTHER, /* a prompt, a title, a summary, a frame of a stack, or another kind of event */
	LINE_EVENT,
	LINE_BROKEN, /* it resembles an event, but cannot be read */
};

/* The layouts of an event. All events of a file must have the same one. */
enum syntax {
	SYNTAX_UNKNOWN,
	SYNTAX_BLKPARSE,
	SYNTAX_BLK_TRACER,
	SYNTAX_TRACEPOINT, /* ftrace's and trace-cmd's */
	SYNTAX_PERF,
	SYNTAX_CUSTOM,
	NR_SYNTAXES
};

#define NO_CPU UINT32_MAX

/* What a line says. Zero it before parsing. The scans point into the line. */
struct line {
	struct blk_record record;
	struct scan comm;
	struct scan payload; /* a message, or a SCSI command in hexadecimal */
	uint32_t tgid;	     /* 0 if the line does not give it */
	uint32_t tick_ns;
	enum syntax syntax;
	bool numbered;	   /* record.sequence is the kernel's */
	bool before_zero;  /* record.time_ns is that long before the time 0 */
	bool is_short;	   /* its last column, the process or the error, is cut off */
	bool is_padded;	   /* trace-cmd lines up what follows the name of an event */
	const char *fault; /* of a broken line, if more is known: "has no time" */
};

/* A tracer's own word that events are missing. */
struct line_loss {
	uint64_t count; /* 0 if it did not count them */
	uint32_t cpu;	/* or NO_CPU */
	bool oldest;	/* they came before all that the file holds */
};

/* columns.c: what several layouts print alike. */
bool take_action(struct scan *s, struct blk_record *record);
bool take_rwbs(struct scan *s, struct blk_record *record, char *op_letter);
bool take_command(struct scan *s, struct scan *hex);
bool take_blocks(struct scan *s, struct blk_record *record);
bool take_split(struct scan *s, struct blk_record *record);
bool take_origin(struct scan *s, struct blk_record *record);
bool take_last_column(struct scan *s, struct line *line);
void set_blkparse_time(struct line *line, uint64_t time_ns);
void set_command(struct blk_record *record, uint32_t bytes);

/* blkparse.c */
enum line_kind parse_blkparse(struct scan s, struct line *line);
bool take_blkparse_event(struct scan *s, struct line *line); /* from the action on */
bool starts_inside_major(struct scan text);

/* tracers.c: ftrace, perf script and trace-cmd report. */
enum line_kind parse_tracer(struct scan s, struct line *line);
bool parse_loss(struct scan s, struct line_loss *loss);

/* tracepoints.c: what follows the name of the event. */
const struct tracepoint *tracepoint_named(struct scan name);
enum line_kind parse_tracepoint(const struct tracepoint *tracepoint, struct scan s,
				struct line *line);

/* custom.c. The format has passed blk_text_check_format(). */
enum line_kind parse_custom(const char *format, struct scan s, struct line *line);
