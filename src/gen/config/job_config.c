/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/config/job_config.h"

#include <errno.h>
#include <string.h>

#include "model/job.h"

int job_config_add_section(struct job_config *job_config, const char *name, bool global,
			   const char *origin, struct error *err)
{
	if ((global ? job_config->nr_sections - job_config->nr_jobs : job_config->nr_jobs) ==
	    MAX_JOBS)
		return fail(err, E2BIG, "%s: more than %d %s", origin, MAX_JOBS,
			    global ? "global sections" : "jobs");

	job_config->sections = xreallocarray(job_config->sections, job_config->nr_sections + 1,
					     sizeof(struct section));
	job_config->sections[job_config->nr_sections++] = (struct section){
		.name = xstrdup(name),
		.origin = xstrdup(origin),
		.global = global,
		.source = job_config->nr_sources,
		.first_setting = job_config->nr_settings,
	};
	job_config->nr_jobs += !global;
	return 0;
}

static int add_to(struct job_config *job_config, struct section *section, const char *key,
		  const char *value, const char *origin, struct error *err)
{
	size_t count = job_config->nr_settings;

	if (count == MAX_SETTINGS)
		return fail(err, E2BIG, "%s: more than %d options", origin, MAX_SETTINGS);
	if (count % 64 == 0)
		job_config->settings =
			xreallocarray(job_config->settings, count + 64, sizeof(struct job_setting));
	job_config->settings[job_config->nr_settings++] = (struct job_setting){
		.key = xstrdup(key),
		.value = value ? xstrdup(value) : NULL,
		.origin = xstrdup(origin),
	};
	section->nr_settings++;
	return 0;
}

int job_config_add_setting(struct job_config *job_config, const char *key, const char *value,
			   const char *origin, struct error *err)
{
	return add_to(job_config, &job_config->sections[job_config->nr_sections - 1], key, value,
		      origin, err);
}

int job_config_add_override(struct job_config *job_config, const char *key, const char *value,
			    struct error *err)
{
	job_config->overrides.first_setting =
		job_config->nr_settings - job_config->overrides.nr_settings;
	return add_to(job_config, &job_config->overrides, key, value, "--vary", err);
}

char *job_config_trim(char *text)
{
	static const char space[] = " \t\r\n\v\f";

	text += strspn(text, space);
	for (size_t len = strlen(text); len && strchr(space, text[len - 1]); len--)
		text[len - 1] = '\0';
	return text;
}

void job_config_free(struct job_config *job_config)
{
	for (size_t i = 0; i < job_config->nr_sections; i++) {
		free(job_config->sections[i].name);
		free(job_config->sections[i].origin);
	}
	for (size_t i = 0; i < job_config->nr_settings; i++) {
		free(job_config->settings[i].key);
		free(job_config->settings[i].value);
		free(job_config->settings[i].origin);
	}
	free(job_config->sections);
	free(job_config->settings);
	*job_config = (struct job_config){ 0 };
}
