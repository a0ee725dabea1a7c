/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A distribution in few words, for output that has many of them. */
#pragma once

#include "report/json/json.h"
#include "util/text.h"

/* One of its figures, or a dash if it has no samples. */
static inline struct short_text brief_figure(const struct dist *dist, double ns)
{
	return dist->count ? text_ns(ns) : (struct short_text){ "-" };
}

/* A STAT without its buckets. */
static inline json_t *brief_stat(const struct dist *dist)
{
	struct dist figures = *dist;

	figures.nr_buckets = 0;

	json_t *stat = json_stat(&figures);

	json_object_del(stat, "buckets");
	return stat;
}
