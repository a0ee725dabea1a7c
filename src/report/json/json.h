/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Helpers for the parts of the JSON report. A function that is named put_ or json_put_ fills in the
 * object or array that it is given. Keys are written in the order in which they were added.
 */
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

/* Each of these three adds an empty container, and returns it to be filled. The parent owns it. */
json_t *json_put_object(json_t *object, const char *key);
json_t *json_put_array(json_t *object, const char *key);
json_t *json_append_object(json_t *array);

/* The functions below that return a value return a new reference. */
json_t *json_whole(double number);	      /* rounded to an integer */
json_t *json_name_or_null(const char *bytes); /* null if it is empty */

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
void json_put_device(json_t *object, const struct summary *summary,
		     const struct device_summary *dev);
void json_put_waits(json_t *root, const struct summary *summary);
void json_put_generator(json_t *root, const struct summary *summary);

void json_put_owners(json_t *owners, const struct summary *summary,
		     const struct device_summary *dev);
json_t *json_series(const struct series *series); /* JSON's null if the device did nothing */
