/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of the text report. Each writes nothing if it has nothing to say. */
#pragma once

#include "report/text/text_writer.h"

/* trust.c */
void text_capture(struct text_writer *writer, const struct input_info *input);
void text_trust(struct text_writer *writer);
void text_unfinished(struct text_writer *writer, const struct device_summary *dev);
void text_faults(struct text_writer *writer, const struct device_summary *dev);
void text_iostat(struct text_writer *writer, const struct device_summary *dev);

/* latency.c */
void text_layers(struct text_writer *writer);
void text_tables(struct text_writer *writer, const struct device_summary *dev, bool with_jobs);
void text_histograms(struct text_writer *writer, const struct device_summary *dev);
void text_depth(struct text_writer *writer, const struct device_summary *dev);

/* ios.c */
void text_merges(struct text_writer *writer, const struct device_summary *dev);
void text_trigger(struct text_writer *writer);
void text_slowest(struct text_writer *writer, const struct device_summary *dev);
void text_kinds(struct text_writer *writer, const struct device_summary *dev);
void text_position(struct text_writer *writer, const struct device_summary *dev);
void text_owner(struct text_writer *writer, const struct owner *owner, const char *cgroup);

/* jobs.c */
void text_budgets(struct text_writer *writer);
void text_jobs(struct text_writer *writer);
bool text_jobs_have(const struct text_writer *writer, enum op_class op_class);
void text_job_rows(struct text_writer *writer, enum op_class op_class);
void text_job_details(struct text_writer *writer);

/* report/owners.c */
void text_owners(struct text_writer *writer, const struct device_summary *dev);

/* Adds a row to the sum of those that are not shown. */
void owners_add_to_rest(struct owners_row *rest, const struct owners_row *row);

/* A name such as "postgres (812)", not yet escaped. The caller frees it. */
char *owners_process_name(const struct summary *summary, const struct owners_row *row);

/* report/waits.c */
void text_waits(struct text_writer *writer);
void text_slow_calls(struct text_writer *writer);

/* Whether the waits say more than the block layer's figures, and so go before them. */
bool text_waits_lead(const struct summary *summary);

/* A kernel thread's waits are shown only where a cgroup's limit causes them. */
bool waits_row_is_shown(const struct wait_row *row);
char *waits_process_name(const struct summary *summary, const struct wait_row *row);
