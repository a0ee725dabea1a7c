/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of the text report. Each writes nothing if it has nothing to say. */
#pragma once

#include "diagnose/diagnose.h"
#include "report/text/text_writer.h"

/* text_verdict.c */
void text_verdict(struct page *page, const struct diagnosis *diagnosis);

/* text_trust.c */
void text_trust(struct page *page);
void text_unfinished(struct page *page, const struct device_summary *dev);
void text_faults(struct page *page, const struct device_summary *dev);
void text_iostat(struct page *page, const struct device_summary *dev);

/* text_input.c */
void text_input(struct page *page);

/* text_latency.c */
void text_layers(struct page *page);
void text_tables(struct page *page, const struct device_summary *dev, bool with_jobs);
void text_histograms(struct page *page, const struct device_summary *dev);
void text_depth(struct page *page, const struct device_summary *dev);

/* text_ios.c */
void text_merges(struct page *page, const struct device_summary *dev);
void text_slowest(struct page *page, const struct device_summary *dev);
void text_kinds(struct page *page, const struct device_summary *dev);
void text_position(struct page *page, const struct device_summary *dev);
void text_owner(struct page *page, const struct owner *owner, const char *cgroup);

/* budget_text.c */
void text_budgets(struct page *page);

/* jobs_text.c */
void text_jobs(struct page *page);
bool text_jobs_have(const struct page *page, enum op_class class);
void text_job_rows(struct page *page, enum op_class class);
void text_job_details(struct page *page);
