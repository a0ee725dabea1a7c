/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A call and what it waited for, in words. Names are not escaped. The caller frees each result. */
#pragma once

#include "summary/summary.h"

/* "fdatasync", "page fault": the kind of call as a noun. */
const char *call_noun(enum wait_call call);

/* "db's fdatasync of /data/app.db", or with the process's title and id. */
char *call_subject(const struct summary *summary, const struct call *call, bool with_pid);

/* "For 2.4 s it waited for the journal, whose write was behind 58 MiB that bulk ..." */
char *call_main_wait(const struct summary *summary, const struct call *call);

/* Sentences on the threads that the call waited for; empty if there were none. */
char *call_chain(const struct summary *summary, const struct call *call);

/* The subject, how long it took, and the main wait. */
char *call_story(const struct summary *summary, const struct call *call, bool with_pid);

/* "journal 71%, writeback 22%": at most `max_causes`, the largest first. */
char *causes_in_words(const uint64_t causes[NR_CAUSES], int max_causes);

/* Whether the calls are plain reads or direct writes, which the block layer's figures cover. */
bool waits_are_plain(const struct wait_row *row);
