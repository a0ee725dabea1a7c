/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Renders a finished summary. The caller checks the stream for write errors. */
#pragma once

#include <stdio.h>

#include "diagnose/diagnose.h"

enum report_format {
	REPORT_TEXT,	 /* within 100 columns */
	REPORT_JSON,	 /* one line, in the form that docs/json.md gives */
	REPORT_FIO_JSON, /* the generator's jobs, in the layout of fio's JSON */
	REPORT_HTML,	 /* one self-contained page; spans must have been kept */
	REPORT_BTT,	 /* btt's figures must have been counted */
	REPORT_PROM,	 /* the running totals, in Prometheus's text format */
	NR_REPORT_FORMATS
};

/* The parts that summary_take() must copy for this format. */
unsigned int report_parts(enum report_format format);

/* Diagnoses the summary if the format shows findings. Only the text has colour. */
void report_write(enum report_format format, const struct summary *summary, FILE *out, bool colour);

#define PROM_FIRST_WORDS "# HELP iolat_"
#define PROM_MAX_DEVICES 256

/*
 * The lines of -i. `interval` comes from summary_between(). unix_ns is the wall clock at its end,
 * or 0 if that is not known.
 */
void report_interval_head(FILE *out);
void report_interval_text(const struct summary *interval, const struct device_summary *dev,
			  uint64_t unix_ns, FILE *out);
void report_interval_json(const struct summary *interval, const struct device_summary *dev,
			  uint64_t unix_ns, FILE *out);
