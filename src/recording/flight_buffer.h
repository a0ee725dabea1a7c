/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The latest block events of a stream, in bounded memory, from which a recording can be cut. */
#pragma once

#include "recording/chunks.h"
#include "stats/stats.h"

struct backlog;

/* The stream must hold no kernel addresses. */
struct backlog *backlog_new(uint64_t most_bytes);
void backlog_free(struct backlog *backlog); /* accepts NULL; free its excerpts first */

void backlog_add(struct backlog *backlog, const struct event *ev);

/* Call it often. All before now_ns has been added, and what ended before keep_from_ns may go. */
void backlog_tick(struct backlog *backlog, uint64_t now_ns, uint64_t keep_from_ns);

/* Whether it is so full that the events of this time will soon be pushed out. */
bool backlog_is_losing(const struct backlog *backlog, uint64_t time_ns);

/* A whole recording. It shares chunks with the backlog. */
struct excerpt;

/* `stats` has followed the same stream, and knows its devices and names. */
struct excerpt *backlog_excerpt(struct backlog *backlog, const struct stats *stats,
				uint64_t now_ns);
void excerpt_free(struct excerpt *excerpt); /* accepts NULL */

/* This alone may be called from another thread. Returns 0 or a negative errno. */
int excerpt_write(const struct excerpt *excerpt, int fd);
