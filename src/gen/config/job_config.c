/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/config/job_config.h"

#include <errno.h>
#include <string.h>

#include "model/job.h"

int script_add_section(struct script *script, const char *name, bool global, const char *origin,
		       struct error *err)
{
	if ((global ? script->nr_sections - script->nr_jobs : script->nr_jobs) == MAX_JOBS)
		return fail(err, E2BIG, "%s: more than %d %s", origin, MAX_JOBS,
			    global ? "global sections" : "jobs");

	script->sections =
		xreallocarray(script->sections, script->nr_sections + 1, sizeof(struct section));
	script->sections[script->nr_sections++] = (struct section){
		.name = xstrdup(name),
		.origin = xstrdup(origin),
		.global = global,
		.source = script->nr_sources,
		.first_setting = script->nr_settings,
	};
	script->nr_jobs += !global;
	return 0;
}

static int add_to(struct script *script, struct section *section, const char *key,
		  const char *value, const char *origin, struct error *err)
{
	size_t count = script->nr_settings;

	if (count == MAX_SETTINGS)
		return fail(err, E2BIG, "%s: more than %d options", origin, MAX_SETTINGS);
	if (count % 64 == 0)
		script->settings =
			xreallocarray(script->settings, count + 64, sizeof(struct job_setting));
	script->settings[script->nr_settings++] = (struct job_setting){
		.key = xstrdup(key),
		.value = value ? xstrdup(value) : NULL,
		.origin = xstrdup(origin),
	};
	section->nr_settings++;
	return 0;
}

int script_add_setting(struct script *script, const char *key, const char *value,
		       const char *origin, struct error *err)
{
	return add_to(script, &script->sections[script->nr_sections - 1], key, value, origin, err);
}

int script_add_override(struct script *script, const char *key, const char *value,
			struct error *err)
{
	script->overrides.first_setting = script->nr_settings - script->overrides.nr_settings;
	return add_to(script, &script->overrides, key, value, "--vary", err);
}

char *script_trim(char *text)
{
	static const char space[] = " \t\r\n\v\f";

	text += strspn(text, space);
	for (size_t len = strlen(text); len && strchr(space, text[len - 1]); len--)
		text[len - 1] = '\0';
	return text;
}

void script_free(struct script *script)
{
	for (size_t i = 0; i < script->nr_sections; i++) {
		free(script->sections[i].name);
		free(script->sections[i].origin);
	}
	for (size_t i = 0; i < script->nr_settings; i++) {
		free(script->settings[i].key);
		free(script->settings[i].value);
		free(script->settings[i].origin);
	}
	free(script->sections);
	free(script->settings);
	*script = (struct script){ 0 };
}
