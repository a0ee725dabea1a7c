/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "diagnose/chain.h"

#include "util/text.h"

#define SOLE_FILE_SHARE 0.75 /* of the bytes; below it there are other files too */
#define MIN_LINK_SHARE 0.1   /* of a wait, for the waker's own wait to be told */
#define PLAIN_SHARE 0.9

const char *call_noun(enum wait_call call)
{
	if (call == CALL_OTHER || call == CALL_KERNEL)
		return "call";
	return call == CALL_FAULT ? "page fault" : wait_call_names[call];
}

static char *task_name(const struct summary *summary, const struct owner *task)
{
	return xasprintf("%s (PID %u)", title_or_comm(&summary->titles, task), task->pid);
}

char *call_subject(const struct summary *summary, const struct call *call, bool with_pid)
{
	AUTO_FREE char *file = call->file ? file_label(call->task.file, call->file) : NULL;
	AUTO_FREE char *what =
		xasprintf("%s%s%s", call_noun(call->call), file ? " of " : "", file ?: "");
	AUTO_FREE char *task = task_name(summary, &call->task);

	return with_pid ? xasprintf("%s by %s", what, task) :
			  xasprintf("%s's %s", call->task.comm, what);
}

/* "58 MiB that bulk (PID 812) had written to /data/big" */
static char *describe_ahead(const struct summary *summary, const struct call *call)
{
	const struct load_ahead *ahead = &call->ahead;
	struct short_text bytes = text_bytes(load_bytes(ahead));
	AUTO_FREE char *who = task_name(summary, &ahead->owner);
	AUTO_FREE char *file =
		call->ahead_file ? file_label(ahead->owner.file, call->ahead_file) : NULL;
	AUTO_FREE char *where =
		file ? xasprintf(" %s %s%s", ahead->reads ? "from" : "to", file,
				 ahead->file_bytes < SOLE_FILE_SHARE *
							     (ahead->bytes + ahead->flushed_bytes) ?
					 " and other files" :
					 "") :
		       xstrdup("");

	if (owner_is_kworker(&ahead->owner) && !ahead->reads)
		return xasprintf("%s that the kernel was writing back%s", bytes.s, where);
	return xasprintf("%s that %s %s%s", bytes.s, who,
			 ahead->reads ? "was reading" : "had written", where);
}

static bool waited_for_journal_write(const struct call *call)
{
	return call->journal_write_ns > call->causes[CAUSE_JOURNAL] / 2;
}

static const char *link_to_ahead(const struct call *call, enum wait_cause cause)
{
	if (cause == CAUSE_JOURNAL)
		return waited_for_journal_write(call) ? ", whose write was behind" :
							", whose commit was behind";
	if (cause == CAUSE_DIRTY_THROTTLE || cause == CAUSE_LOCK)
		return ", while the disk was busy with";
	return ", behind";
}

char *call_main_wait(const struct summary *summary, const struct call *call)
{
	enum wait_cause cause = main_cause(call->causes);
	bool has_frame = (cause == CAUSE_OTHER || cause == CAUSE_LOCK) && *call->frame;
	AUTO_FREE char *ahead = call_is_delayed(call) ? describe_ahead(summary, call) : NULL;
	AUTO_FREE char *rest =
		ahead ? xasprintf("%s %s", link_to_ahead(call, cause), ahead) :
		cause == CAUSE_JOURNAL && waited_for_journal_write(call) ?
			xasprintf(", whose own writes took %s", text_ns(call->journal_write_ns).s) :
		call->own_bytes >= 1U << 20 ? xasprintf(", while the disk moved %s of its own data",
							text_bytes(call->own_bytes).s) :
					      xstrdup("");
	AUTO_FREE char *why =
		cause == CAUSE_OTHER && has_frame ?
			xasprintf("in %s", call->frame) :
			xasprintf("%s%s%s", cause_defs[cause].phrase, has_frame ? " in " : "",
				  has_frame ? call->frame : "");

	return xasprintf("For %s it waited %s%s.", text_ns(call->causes[cause]).s, why, rest);
}

static char *describe_link(const struct summary *summary, const struct chain_link *link)
{
	enum wait_cause cause = main_cause(link->causes);
	AUTO_FREE char *who = task_name(summary, &link->task);
	const char *did = link->ended == CAUSE_JOURNAL ? "committed the journal" :
			  link->ended == CAUSE_FROZEN  ? "thawed the file system" :
			  link->ended == CAUSE_LOCK    ? "released the lock" :
							 "woke it";

	if (link->ended == CAUSE_FROZEN || link->causes[cause] < MIN_LINK_SHARE * link->ended_ns)
		return xasprintf("%s %s.", who, did);
	return xasprintf("%s %s, after waiting %s %s.", who, did, text_ns(link->causes[cause]).s,
			 cause_defs[cause].phrase);
}

char *call_chain(const struct summary *summary, const struct call *call)
{
	char *text = xstrdup("");

	for (const struct chain_link *link = call->links;
	     link < call->links + NR_CHAIN_LINKS && link->task.tid &&
	     link->ended_ns > call->slept_ns / 3;
	     link++) {
		AUTO_FREE char *before = text, *sentence = describe_link(summary, link);

		text = xasprintf("%s%s%s", before, *before ? " " : "", sentence);
	}
	return text;
}

char *call_story(const struct summary *summary, const struct call *call, bool with_pid)
{
	AUTO_FREE char *subject = call_subject(summary, call, with_pid);
	AUTO_FREE char *wait = call_main_wait(summary, call);
	struct short_text took = text_ns(call_took_ns(call));

	if (call->unfinished)
		return xasprintf("%s had not returned after %s. %s", subject, took.s, wait);
	return xasprintf("%s took %s%s. %s", subject, call->began_earlier ? "at least " : "",
			 took.s, wait);
}

char *causes_in_words(const uint64_t causes[NR_CAUSES], int max_causes)
{
	uint64_t left[NR_CAUSES];
	double total_ns = 0;
	char *text = xstrdup("");

	for (int cause = 0; cause < NR_CAUSES; cause++)
		total_ns += left[cause] = causes[cause];
	for (int i = 0; i < max_causes; i++) {
		enum wait_cause cause = main_cause(left);

		if (!left[cause] || left[cause] < total_ns / 100)
			break;

		AUTO_FREE char *before = text;

		text = xasprintf("%s%s%s %.0f%%", before, i ? ", " : "", cause_defs[cause].label,
				 100.0 * left[cause] / total_ns);
		left[cause] = 0;
	}
	return text;
}

bool waits_are_plain(const struct wait_row *row)
{
	const uint64_t *causes = row->sums.causes;

	return (double)causes[CAUSE_READ] + causes[CAUSE_WRITE] + causes[CAUSE_TAGS] >=
	       PLAIN_SHARE * row->sums.ns;
}
