/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rules that start from a program's calls: a frozen file system, the journal, the page cache.
 */
#include "diagnose/chain.h"
#include "diagnose/rules.h"

#define LONG_WAIT_NS NS_PER_S
#define MIN_RUN_SHARE 0.02

/* noisy-neighbour */
#define MIN_USUAL 5 /* calls without the neighbour, to compare with */
#define MIN_DELAYED 3
#define MIN_SLOWDOWN 3
#define MIN_DELAY_NS (5 * NS_PER_MS)
#define COMMIT_SERVICE_TIMES 8 /* a commit takes up to so many I/Os, one after another */
#define MIN_LOST_SHARE 0.1     /* of the victim's waiting */
#define MUCH_BYTES (1U << 20)
#define MORE_BYTES 4

/* dirty-throttled and journal-wait */
#define MIN_HELD_NS (250 * NS_PER_MS)
#define MIN_HELD_SHARE 0.1 /* of the time from the program's first sleep to its last */
#define MIN_UNASKED_SHARE 0.25
#define JOURNAL_STALL_NS (500 * NS_PER_MS)
#define JOURNAL_STALL_OVER_USUAL 10
#define SLOW_COMMIT_NS (25 * NS_PER_MS)
#define SLOW_COMMIT_OVER_DISK 10

#define MIN_TOLD_SHARE                                                                             \
	0.05 /* of the run, for a healthy verdict to begin with a program's calls                  \
	      */

bool row_is_on(const struct subject *s, const struct wait_row *row)
{
	const struct device_summary *dev = summary_device(s->summary, row->dev);

	return dev && (dev == s->dev || dev->disk == s->dev);
}

struct party party_of_row(const struct subject *s, const struct wait_row *row)
{
	return (struct party){ row->task, row->cgroup, title_of(&s->summary->titles, &row->task) };
}

/* The row on this device with the highest score above 0, or NULL. */
static const struct wait_row *worst_row(const struct subject *s,
					double (*score)(const struct subject *s,
							const struct wait_row *row))
{
	const struct wait_row *worst = NULL;
	double highest = 0;

	FOR_EACH_PROGRAM(row, s->summary)
	{
		double value = row->role == TASK_PROCESS && row_is_on(s, row) ? score(s, row) : 0;

		worst = value > highest ? row : worst;
		highest = MAX(highest, value);
	}
	return worst;
}

static double total_for(const struct subject *s, enum wait_cause cause)
{
	double ns = 0;

	FOR_EACH_PROGRAM(row, s->summary)
	if (row->role == TASK_PROCESS && row_is_on(s, row))
		ns += row->sums.causes[cause];
	return ns;
}

/* Makes one call the finding's first line. */
static void begin_with_call(const struct subject *s, struct finding *f, const struct wait_row *row,
			    const struct call *call)
{
	AUTO_FREE char *chain = call_chain(s->summary, call);

	f->summary = call_story(s->summary, call, false);
	f->about_calls = true;
	f->victim = party_of_row(s, row);
	f->victim.owner = call->task;
	f->victim.title = title_of(&s->summary->titles, &call->task);
	f->from_ns = call->from_ns;
	f->until_ns = call->until_ns;
	if (*chain)
		add_evidence(f, "%s", chain);
}

static bool has_usual(const struct wait_row *row)
{
	return row->sums.count >= row->sums.delayed_count + MIN_USUAL;
}

static void tell_usual(struct finding *f, const struct wait_row *row)
{
	if (has_usual(row))
		add_evidence(f, "A typical %s of %s waits %s.", call_noun(row->call),
			     row->task.comm, text_ns(wait_usual_ns(&row->sums)).s);
}

/* sync() waits for everybody's data by design, and so does the call that freezes or unmounts. */
static bool waits_for_all(const struct wait_row *row)
{
	return row->call == CALL_SYNC || row->call == CALL_IOCTL || row->call == CALL_OTHER;
}

static bool moved_own_data(const struct call *call)
{
	return (double)call->own_bytes * OWN_NS_PER_BYTE >= call->slept_ns;
}

static double frozen_ns(const struct subject *s, const struct wait_row *row)
{
	const struct call *call = row->examples[CAUSE_FROZEN];

	return call && call->causes[CAUSE_FROZEN] >= STALL_MIN_NS ? row->sums.causes[CAUSE_FROZEN] :
								    0;
}

bool rule_fs_frozen(const struct subject *s, struct finding *f)
{
	const struct wait_row *row = worst_row(s, frozen_ns);

	if (!row)
		return false;

	const struct call *call = row->examples[CAUSE_FROZEN];

	begin_with_call(s, f, row, call);
	f->cost_ns = total_for(s, CAUSE_FROZEN);
	if (f->cost_ns < MIN(LONG_WAIT_NS, MIN_RUN_SHARE * s->summary->duration_ns) &&
	    !call->unfinished)
		f->rank = RANK_SYMPTOM;
	if (call->links->task.pid && call->links->ended == CAUSE_FROZEN)
		f->culprit = party_of(s, call->links->task);
	add_evidence(f,
		     "Programs lost %s to this in all. A freeze stops every write above the disk; "
		     "fsfreeze, snapshots and dmsetup suspend ask for one.",
		     text_ns(f->cost_ns).s);
	f->next = xstrdup("pgrep -a 'fsfreeze|xfs_freeze|dmsetup|lvcreate|qemu-ga'");
	return true;
}

static double bytes_of_program(const struct subject *s, const struct owner *owner)
{
	static const enum owners_view views[] = { OWNERS_BY_PROCESS, OWNERS_NEIGHBOURS };
	double bytes = 0;

	for (size_t view = 0; view < ARRAY_SIZE(views); view++) {
		const struct owners_rows *rows = &s->dev->owners[views[view]];

		for (size_t i = 0; i < rows->count; i++)
			if (!strcmp(rows->row[i].owner.comm, owner->comm))
				bytes += rows->row[i].bytes;
	}
	return bytes;
}

static double waited_by_program(const struct subject *s, const struct owner *task)
{
	double ns = 0;

	FOR_EACH_PROGRAM(row, s->summary)
	if (owner_same_program(&row->task, task))
		ns += row->sums.ns;
	return ns;
}

/* A neighbour that is merely there during a call has not delayed it. */
static bool is_slower_beside(const struct subject *s, const struct wait_row *row)
{
	const struct call *call = row->examples[EXAMPLE_DELAYED];
	double beside_ns = (double)row->sums.delayed_ns / row->sums.delayed_count;
	bool stalled = beside_ns >= MAX(STALL_MIN_NS, MIN_SLOWDOWN * s->service_ns) &&
		       load_bytes(&call->ahead) >= MUCH_BYTES;

	if (has_usual(row) && beside_ns < MIN_SLOWDOWN * wait_usual_ns(&row->sums))
		return false;
	return stalled || (has_usual(row) &&
			   beside_ns >= MAX(MIN_DELAY_NS, COMMIT_SERVICE_TIMES * s->service_ns));
}

static double lost_to_neighbour_ns(const struct subject *s, const struct wait_row *row)
{
	const struct call *call = row->examples[EXAMPLE_DELAYED];
	const struct wait_sums *sums = &row->sums;

	/* The block layer's rule judges reads and direct writes better, since it sees each I/O. */
	if (!call || !sums->delayed_count || waits_for_all(row) || waits_are_plain(row) ||
	    !is_slower_beside(s, row))
		return 0;
	/* Writeback serves the files in turns, so each of two heavy writers waits for the other. */
	if (!call_is_sync(row->call) &&
	    bytes_of_program(s, &call->ahead.owner) < MORE_BYTES * bytes_of_program(s, &call->task))
		return 0;

	double lost_ns =
		sums->delayed_ns - (has_usual(row) ? sums->delayed_count * wait_usual_ns(sums) : 0);
	bool adds_up = lost_ns >= MIN_RUN_SHARE * s->summary->duration_ns &&
		       lost_ns >= MIN_LOST_SHARE * waited_by_program(s, &row->task) &&
		       (sums->delayed_count >= MIN_DELAYED || call->slept_ns >= STALL_MIN_NS);

	return adds_up || call->slept_ns >= LONG_WAIT_NS ? lost_ns : 0;
}

bool neighbour_delays_calls(const struct subject *s, uint64_t from_ns, uint64_t until_ns)
{
	const struct wait_row *row = worst_row(s, lost_to_neighbour_ns);

	return row && row->first_delayed_ns < until_ns && row->last_delayed_ns > from_ns;
}

bool find_neighbour_of_calls(const struct subject *s, struct finding *f, const struct owner *victim,
			     double lost_ns)
{
	const struct wait_row *row = worst_row(s, lost_to_neighbour_ns);

	if (!row || (victim && strcmp(victim->comm, row->task.comm) != 0 &&
		     lost_ns > 2 * lost_to_neighbour_ns(s, row)))
		return false;

	const struct call *call = row->examples[EXAMPLE_DELAYED];
	uint64_t count = row->sums.delayed_count;

	begin_with_call(s, f, row, call);
	f->culprit = party_of(s, call->ahead.owner);
	f->cost_ns = lost_to_neighbour_ns(s, row);
	f->from_ns = row->first_delayed_ns;
	f->until_ns = row->last_delayed_ns;
	add_evidence(f,
		     "%" PRIu64 " of %s's %" PRIu64 " %s calls waited behind the I/O of others, "
		     "which cost it %s.",
		     count, row->task.comm, row->sums.count, wait_call_names[row->call],
		     text_ns(f->cost_ns).s);
	if (has_usual(row))
		add_evidence(f, "A typical one of the rest waits %s.",
			     text_ns(wait_usual_ns(&row->sums)).s);
	f->next = command_to_watch(s, &f->culprit.owner);
	return true;
}

static double span_ns(const struct wait_row *row)
{
	return row->last_ns - MIN(row->first_ns, row->last_ns);
}

static bool is_held(const struct subject *s, const struct wait_row *row, enum wait_cause cause,
		    double share)
{
	uint64_t ns = row->sums.causes[cause];

	return ns >= MAX(MIN_HELD_NS, MIN_RUN_SHARE * s->summary->duration_ns) &&
	       ns >= share * span_ns(row);
}

static double dirty_throttled_ns(const struct subject *s, const struct wait_row *row)
{
	const struct call *call = row->examples[CAUSE_DIRTY_THROTTLE];

	return is_held(s, row, CAUSE_DIRTY_THROTTLE, MIN_HELD_SHARE) ||
			       (call && call->slept_ns >= LONG_WAIT_NS) ?
		       row->sums.causes[CAUSE_DIRTY_THROTTLE] :
		       0;
}

static void blame_dirty_limit(struct finding *f, const struct subject *s)
{
	const char *name = "vm.dirty_bytes";
	const char *value = waits_tunable(&s->summary->waits, NO_DEVICE, name, "");

	if (!value || !strcmp(value, "0"))
		value = waits_tunable(&s->summary->waits, NO_DEVICE, name = "vm.dirty_ratio", "");
	if (!value)
		return;
	f->setting = xstrdup(name);
	f->value = xstrdup(value);
}

bool rule_dirty_throttled(const struct subject *s, struct finding *f)
{
	const struct wait_row *row = worst_row(s, dirty_throttled_ns);

	if (!row)
		return false;
	f->about_calls = true;
	f->victim = party_of_row(s, row);
	f->cost_ns = total_for(s, CAUSE_DIRTY_THROTTLE);
	f->op_class = CLASS_WRITE;
	f->from_ns = row->first_ns;
	f->until_ns = row->last_ns;
	f->summary = xasprintf("%s is held to the pace of %s: its %s calls waited %s at the limit "
			       "on dirty pages.",
			       row->task.comm, s->dev->info.name, wait_call_names[row->call],
			       text_ns(row->sums.causes[CAUSE_DIRTY_THROTTLE]).s);
	add_evidence(f,
		     "Pages were dirtied faster than they were written, which was at %s/s over the "
		     "trace. The longest call waited %s. This is normal for a large copy. A higher "
		     "limit absorbs a longer burst, and does not make the disk faster.",
		     text_bytes(s->dev->ops[CLASS_WRITE].bytes_per_s).s, text_ns(row->max_ns).s);
	if (strlen(row->cgroup) > 1)
		add_evidence(f, "A limit on the memory of cgroup %s would lower it.", row->cgroup);
	blame_dirty_limit(f, s);
	f->next = xstrdup("grep -E '^nr_(dirty|writeback|dirty_threshold) ' /proc/vmstat");
	return true;
}

/* A write to a file that was opened with O_SYNC asks for a commit, as an fsync does. */
static bool asks_for_commits(const struct subject *s, const struct wait_row *row)
{
	if (row->call != CALL_WRITE && row->call != CALL_IO_SUBMIT && row->call != CALL_IO_URING)
		return call_is_sync(row->call) || waits_for_all(row);
	return SAMPLES_SUM(&s->all_samples, io->synchronous && io->op_class == CLASS_WRITE &&
						    file_kind_of(io->owner.file) != FILE_JOURNAL &&
						    !strcmp(io->owner.comm, row->task.comm)) >=
	       row->sums.sleeps[CAUSE_JOURNAL] / 2.0;
}

static bool journal_stalled(const struct wait_row *row)
{
	return row->examples[CAUSE_JOURNAL]->causes[CAUSE_JOURNAL] >=
	       MAX(JOURNAL_STALL_NS,
		   has_usual(row) ? JOURNAL_STALL_OVER_USUAL * wait_usual_ns(&row->sums) : 0);
}

/* A commit needs a few writes and a cache flush, so waiting for those is no finding. */
static bool commits_are_slow(const struct subject *s, const struct wait_row *row)
{
	const struct wait_sums *sums = &row->sums;
	const struct op_summary *flushes = &s->dev->ops[CLASS_FLUSH];
	double disk_ns = s->service_ns +
			 MAX(flushes->phases[PHASE_D2C].mean, flushes->phases[PHASE_Q2C].mean);

	return s->service_ns && sums->sleeps[CAUSE_JOURNAL] >= MIN_SAMPLES &&
	       sums->causes[CAUSE_JOURNAL] > sums->ns / 2 &&
	       wait_usual_ns(sums) >= MAX(SLOW_COMMIT_NS, SLOW_COMMIT_OVER_DISK * disk_ns);
}

static double journal_wait_ns(const struct subject *s, const struct wait_row *row)
{
	const struct call *call = row->examples[CAUSE_JOURNAL];

	if (!call || waits_for_all(row) || moved_own_data(call))
		return 0;
	if (journal_stalled(row) || commits_are_slow(s, row) ||
	    (is_held(s, row, CAUSE_JOURNAL, MIN_UNASKED_SHARE) && !asks_for_commits(s, row)))
		return row->sums.causes[CAUSE_JOURNAL];
	return 0;
}

bool rule_journal_wait(const struct subject *s, struct finding *f)
{
	const struct wait_row *row = worst_row(s, journal_wait_ns);

	if (!row)
		return false;

	AUTO_FREE char *passed_on = causes_in_words(row->sums.journal_causes, 3);
	const struct call *call = row->examples[CAUSE_JOURNAL];

	begin_with_call(s, f, row, call);
	f->cost_ns = journal_stalled(row) ? call->slept_ns : row->sums.causes[CAUSE_JOURNAL];
	if (!journal_stalled(row)) {
		f->from_ns = row->first_ns;
		f->until_ns = row->last_ns;
	}
	add_evidence(f, "In all, its %s calls waited %s for the journal.",
		     wait_call_names[row->call], text_ns(row->sums.causes[CAUSE_JOURNAL]).s);
	tell_usual(f, row);
	if (call->began_earlier)
		add_evidence(
			f,
			"The call began before the trace, so it may have been behind I/O whose owner is not known.");
	if (*passed_on)
		add_evidence(f, "The journal's own waits were: %s.", passed_on);
	if (!asks_for_commits(s, row))
		add_evidence(f, "These calls ask for no commit, so they waited for room in the "
				"journal, or for a commit that was under way.");
	f->next = xasprintf("iolat ios --slower-than %lluus %s",
			    call->causes[CAUSE_JOURNAL] / NS_PER_US / 4 + 1, s->node);
	return true;
}

static bool is_stall(const struct wait_row *row, const struct call *call)
{
	if (!call || moved_own_data(call))
		return false;
	if (row->sums.count < MIN_SAMPLES || !has_usual(row))
		return call->slept_ns >= LONG_WAIT_NS;
	return call->slept_ns >= MAX(STALL_MIN_NS, STALL_OVER_P50 * wait_usual_ns(&row->sums));
}

char *describe_stalled_call(const struct subject *s)
{
	const struct call *longest = NULL;

	FOR_EACH_PROGRAM(row, s->summary)
	{
		if (row->role != TASK_PROCESS || !row_is_on(s, row) || waits_for_all(row) ||
		    waits_are_plain(row))
			continue;
		for (int i = 0; i <= EXAMPLE_DELAYED; i++)
			if (i != CAUSE_DIRTY_THROTTLE && is_stall(row, row->examples[i]) &&
			    (!longest || row->examples[i]->slept_ns > longest->slept_ns))
				longest = row->examples[i];
	}

	AUTO_FREE char *story = longest ? call_story(s->summary, longest, false) : NULL;

	return story ? xasprintf("No finding, but a stall: %s", story) : NULL;
}

char *describe_main_calls(const struct summary *summary)
{
	FOR_EACH_PROGRAM(row, summary)
	{
		const struct wait_sums *sums = &row->sums;
		enum wait_cause cause = main_cause(sums->causes);

		if (row->role != TASK_PROCESS || !row->task.pid)
			continue;
		if (waits_are_plain(row) || sums->ns < MIN_TOLD_SHARE * summary->duration_ns)
			break;
		return xasprintf("%s's %s waits %s, %s of that %s.", row->task.comm,
				 call_noun(row->call), text_ns((double)sums->ns / sums->count).s,
				 text_percent(sums->causes[cause], sums->ns).s,
				 cause_defs[cause].phrase);
	}
	return NULL;
}
