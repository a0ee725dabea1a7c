/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Jobs as they were written: sections of settings that have not been interpreted yet. A SPEC, a fio
 * command line and a job file are all parsed into this form.
 */
#pragma once

#include "util/error.h"

#define MAX_SETTINGS 8192
#define MAX_TEXT_BYTES (1U << 20) /* of a job file with all that it includes, or of a SPEC */
#define MAX_INCLUDE_DEPTH 8

struct job_setting {
	char *key;
	char *value;  /* NULL if the key stood alone */
	char *origin; /* "--gen" or "FILE:LINE" */
};

struct section {
	char *name, *origin;
	bool global; /* defaults for the later sections of the same source */
	bool spec;   /* it takes a SPEC's defaults, not fio's */
	/* It waits for all earlier jobs, as the first job of a second job file does. */
	bool waits;
	size_t source;
	size_t first_setting, nr_settings;
};

/* Starts zeroed. */
struct job_config {
	struct section *sections;
	struct job_setting *settings;
	struct section overrides; /* its settings come last in every job */
	size_t nr_sections, nr_settings, nr_jobs, nr_sources, nr_job_files;
};

/* Each reads one source. A text that starts with a dash or "fio " is taken as a command line. */
int job_config_read_spec(struct job_config *config, const char *text, struct error *err);
int job_config_read_job_file(struct job_config *config, const char *path, struct error *err);

void job_config_free(struct job_config *config);

/* These two are for the parsers, and copy their strings. A setting joins the last section. */
int job_config_add_section(struct job_config *config, const char *name, bool global,
			   const char *origin, struct error *err);
int job_config_add_setting(struct job_config *config, const char *key, const char *value,
			   const char *origin, struct error *err);

/* Call this only after every source has been read. */
int job_config_add_override(struct job_config *config, const char *key, const char *value,
			    struct error *err);

/* Cuts white space from both ends, in place. */
char *job_config_trim(char *text);
