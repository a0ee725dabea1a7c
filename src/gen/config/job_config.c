/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/config/job_config.h"

#include <errno.h>
#include <string.h>

#include "model/job.h"

int job_config_add_section(struct job_config *config, const char *name, bool global,
			   const char *origin, struct error *err)
{
	if ((global ? config->nr_sections - config->nr_jobs : config->nr_jobs) == MAX_JOBS)
		return fail(err, E2BIG, "%s: more than %d %s", origin, MAX_JOBS,
			    global ? "global sections" : "jobs");

	config->sections =
		xreallocarray(config->sections, config->nr_sections + 1, sizeof(struct section));
	config->sections[config->nr_sections++] = (struct section){
		.name = xstrdup(name),
		.origin = xstrdup(origin),
		.global = global,
		.source = config->nr_sources,
		.first_setting = config->nr_settings,
	};
	config->nr_jobs += !global;
	return 0;
}

void job_config_drop_job(struct job_config *config, size_t index)
{
	struct section *job = &config->sections[index];
	size_t nr_later = --config->nr_sections - index, next = 1;

	while (next <= nr_later && job[next].global)
		next++;
	if (next <= nr_later)
		job[next].waits |= job->waits;
	free(job->name);
	free(job->origin);
	memmove(job, job + 1, nr_later * sizeof(*job));
	config->nr_jobs--;
}

static int add_to(struct job_config *config, struct section *section, const char *key,
		  const char *value, const char *origin, struct error *err)
{
	size_t count = config->nr_settings;

	if (count == MAX_SETTINGS)
		return fail(err, E2BIG, "%s: more than %d options", origin, MAX_SETTINGS);
	if (count % 64 == 0)
		config->settings =
			xreallocarray(config->settings, count + 64, sizeof(struct job_setting));
	config->settings[config->nr_settings++] = (struct job_setting){
		.key = xstrdup(key),
		.value = value ? xstrdup(value) : NULL,
		.origin = xstrdup(origin),
	};
	section->nr_settings++;
	return 0;
}

int job_config_add_setting(struct job_config *config, const char *key, const char *value,
			   const char *origin, struct error *err)
{
	return add_to(config, &config->sections[config->nr_sections - 1], key, value, origin, err);
}

int job_config_add_override(struct job_config *config, const char *key, const char *value,
			    struct error *err)
{
	config->overrides.first_setting = config->nr_settings - config->overrides.nr_settings;
	return add_to(config, &config->overrides, key, value, "--vary", err);
}

char *job_config_trim(char *text)
{
	static const char space[] = " \t\r\n\v\f";

	text += strspn(text, space);
	for (size_t len = strlen(text); len && strchr(space, text[len - 1]); len--)
		text[len - 1] = '\0';
	return text;
}

void job_config_free(struct job_config *config)
{
	for (size_t i = 0; i < config->nr_sections; i++) {
		free(config->sections[i].name);
		free(config->sections[i].origin);
	}
	for (size_t i = 0; i < config->nr_settings; i++) {
		free(config->settings[i].key);
		free(config->settings[i].value);
		free(config->settings[i].origin);
	}
	free(config->sections);
	free(config->settings);
	*config = (struct job_config){ 0 };
}
