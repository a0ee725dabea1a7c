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
#define SPEC_ORIGIN "--gen"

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

/* Whether the text starts with a dash, or with "fio " after any prompt. */
bool job_config_is_command_line(const char *text);

/* The value of an option in a command line, or NULL. It reads no file. The caller frees it. */
char *job_config_pasted_value(const char *text, const char *key);

/* Each adds a source. The first takes a command line too, and that may name job files. */
int job_config_read_spec(struct job_config *config, const char *text, struct error *err);
int job_config_read_command_line(struct job_config *config, const char *text, struct error *err);
int job_config_read_job_file(struct job_config *config, const char *path, struct error *err);

void job_config_free(struct job_config *config);

/* These two are for the parsers, and copy their strings. A setting joins the last section. */
int job_config_add_section(struct job_config *config, const char *name, bool global,
			   const char *origin, struct error *err);
int job_config_add_setting(struct job_config *config, const char *key, const char *value,
			   const char *origin, struct error *err);

/* Removes the job in sections[index]. */
void job_config_drop_job(struct job_config *config, size_t index);

/* Call this only after every source has been read. */
int job_config_add_override(struct job_config *config, const char *key, const char *value,
			    struct error *err);

/* Cuts white space from both ends, in place. */
char *job_config_trim(char *text);
