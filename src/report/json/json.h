/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the JSON report build with. Each returns a new reference. */
#pragma once

#include <jansson.h>

#include "diagnose/diagnose.h"

/* Takes over the value. */
static inline void json_put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, value);
}

static inline void json_put_count(json_t *object, const char *key, uint64_t count)
{
	json_put(object, key, json_integer(MIN(count, (uint64_t)INT64_MAX)));
}

/* A name of any bytes, escaped as in the text report. */
json_t *json_name(const char *bytes);
json_t *json_unix_ms(uint64_t unix_ns);					      /* null for 0 */
json_t *json_title(const struct summary *summary, const struct owner *owner); /* or null */
json_t *json_stat(const struct dist *dist);
json_t *json_brief_stat(const struct dist *dist); /* without the buckets */

void json_write_line(const json_t *value, FILE *out);

/* The whole report. */
json_t *json_report(const struct summary *summary, const struct diagnosis *diagnosis);

json_t *json_shares(const struct shares *shares);
json_t *json_trigger(const struct summary *summary);
json_t *json_device(const struct summary *summary, const struct device_summary *dev);
void json_add_budgets(json_t *root, const struct summary *summary); /* once it has its jobs */
json_t *json_jobs(const struct jobs_summary *jobs);
json_t *json_groups(const struct jobs_summary *jobs);

json_t *json_owners(const struct summary *summary, const struct device_summary *dev);
json_t *json_series(const struct series *series); /* JSON's null if the device did nothing */
