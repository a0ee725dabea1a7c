/* SPDX-License-Identifier: GPL-2.0-or-later */
/* noisy-neighbour: one program's synchronous I/O waits behind the I/O of another. */
#include <math.h>

#include "diagnose/rules.h"

#define MAX_PAIRS 64   /* of a culprit and a victim, that are listed */
#define MAX_JUDGED 8   /* of those, the ones with the most waiting */
#define MIN_SLOWDOWN 3 /* of the victim's median I/O beside the culprit */
#define MIN_DELAYED 3
#define MIN_WITHOUT 10	    /* samples, to give the victim's latency without the culprit */
#define MIN_LOST_SHARE 0.25 /* of the victim's waiting while the culprit is at work */
#define MIN_RUN_SHARE 0.02
#define MAJOR_SHARE 0.05 /* of the victim's waiting in the whole run */
#define MUCH_BYTES (128U << 10)
#define MANY_IOS 4
#define LONG_LOSS_NS NS_PER_S
#define WORK_SLACK 8 /* the wait may be this many times the service time of what was ahead */

/* One side of a pair. */
struct side {
	struct owner owner;
	enum {
		WHOLE_PROGRAM,
		ONE_PROCESS,
		REST_OF_PROGRAM, /* all its processes but owner.pid */
	} extent;
};

struct pair {
	struct side culprit, victim;
	double behind_ns;
};

/* What the culprit costs the victim. */
struct harm {
	double slowdown; /* the median, of the I/Os that found the culprit's work ahead */
	double lost_ns;
	double share, run_share; /* of the victim's waiting: in that stretch, and in the run */
	struct samples beside, delayed;
};

static void harm_free(struct harm *harm)
{
	samples_free(&harm->beside);
	samples_free(&harm->delayed);
}

static bool belongs(const struct owner *owner, const struct side *side)
{
	if (!owner->pid || !owner_same_program(owner, &side->owner))
		return false;
	return side->extent == WHOLE_PROGRAM ||
	       (owner->pid == side->owner.pid) == (side->extent == ONE_PROCESS);
}

/* These write a journal or an array on behalf of every program, the victim included. */
static bool works_for_all(const struct owner *owner)
{
	const char *comm = owner->comm;

	return !strncmp(comm, "jbd2/", strlen("jbd2/")) ||
	       !strncmp(comm, "xfsaild/", strlen("xfsaild/")) ||
	       !strncmp(comm, "btrfs-transa", strlen("btrfs-transa")) ||
	       !strncmp(comm, "dmcrypt_write", strlen("dmcrypt_write")) ||
	       (!strncmp(comm, "md", strlen("md")) && strstr(comm, "_raid"));
}

static bool can_be_victim(const struct sample *io)
{
	return io->synchronous && io->op_class != CLASS_DISCARD && io->op_class != CLASS_OTHER &&
	       io->owner.pid && !owner_is_kworker(&io->owner) && !works_for_all(&io->owner);
}

static int by_waiting(const void *a, const void *b)
{
	const struct pair *x = a, *y = b;

	return (x->behind_ns < y->behind_ns) - (x->behind_ns > y->behind_ns);
}

/* The pairs in which one spent most of some wait behind the other, most waiting first. */
static size_t list_pairs(const struct samples *all, struct pair pairs[MAX_PAIRS])
{
	size_t count = 0;

	FOR_EACH_SAMPLE(io, all)
	{
		const struct owner *other = &io->blocker.owner;
		struct pair *pair = pairs, *smallest = pairs;

		if (!can_be_victim(io) || io->blocker.busy_ns * 2 <= sample_wait_ns(io) ||
		    works_for_all(other))
			continue;
		for (; pair < pairs + count; pair++) {
			if (belongs(other, &pair->culprit) && belongs(&io->owner, &pair->victim))
				break;
			smallest = pair->behind_ns < smallest->behind_ns ? pair : smallest;
		}
		if (pair == pairs + count) {
			bool related = owner_same_program(other, &io->owner);

			pair = count < MAX_PAIRS ? &pairs[count++] : smallest;
			*pair = (struct pair){
				.culprit = { *other, related ? ONE_PROCESS : WHOLE_PROGRAM },
				.victim = { related ? *other : io->owner,
					    related ? REST_OF_PROGRAM : WHOLE_PROGRAM },
			};
		}
		pair->behind_ns += io->weight * io->blocker.busy_ns;
	}
	qsort(pairs, count, sizeof(*pairs), by_waiting);
	return count;
}

/* The time that the device would need for the blocker's I/Os ahead, one after another. */
static double work_ahead_ns(const struct subject *s, const struct blocker *blocker)
{
	/* A flush of little data takes what any flush takes. */
	if (!blocker->count || (blocker->op_class == CLASS_FLUSH && blocker->bytes < MUCH_BYTES))
		return 0;
	/* A discard or a flush has no usual time. */
	if (blocker->op_class > CLASS_WRITE)
		return blocker->busy_ns;

	unsigned int kind = kind_of(blocker->op_class, blocker->bytes / blocker->count);
	double each_ns = s->service.of_kind[kind].max_ns ?: s->service_ns;

	return MAX(blocker->count * each_ns, (double)blocker->bytes * TRANSFER_NS_PER_BYTE);
}

/* The processes of one program take turns in the device, and a turn alone is no one's fault. */
static bool stands_out(const struct sample *io, const struct side *culprit)
{
	return culprit->extent == WHOLE_PROGRAM || io->blocker.count >= MANY_IOS ||
	       io->blocker.bytes >= MUCH_BYTES;
}

static bool waited_for_nobody(const struct sample *io)
{
	return io->blocker.busy_ns * 4 < sample_wait_ns(io);
}

/* The victim's wait for each kind of I/O when it has the device to itself; 0 if unknown. */
static void learn_baseline(const struct subject *s, const struct samples *victim,
			   double baseline_ns[NR_KINDS])
{
	for (unsigned int kind = 0; kind < NR_KINDS; kind++) {
		SAMPLES without =
			SAMPLES_WHERE(victim, sample_kind(io) == kind && waited_for_nobody(io));

		const struct service *service = &s->service.of_kind[kind];

		if (without.count >= MIN_WITHOUT)
			baseline_ns[kind] = SAMPLES_MEDIAN(&without, sample_wait_ns(io));
		else if (kind == kind_of(CLASS_FLUSH, 0))
			baseline_ns[kind] = service->usual_ns; /* a flush has no time of its own */
		else
			baseline_ns[kind] = service->max_ns;
	}
}

/* What an I/O would have taken without its blocker: it still waits for the others ahead. */
static double unhindered_ns(const struct sample *io, const double baseline_ns[NR_KINDS])
{
	double wait_ns = sample_wait_ns(io);

	return MAX(MAX(baseline_ns[sample_kind(io)] ?: wait_ns, wait_ns - io->blocker.busy_ns), 1);
}

/*
 * The I/Os beside the culprit are chosen by the work that was ahead of them, and never by how long
 * they took. Otherwise a stall of the whole device would be laid on whoever else was using it.
 */
static struct harm measure(const struct subject *s, const struct side *culprit,
			   const struct side *victim)
{
	SAMPLES own = SAMPLES_WHERE(&s->samples, can_be_victim(io) && belongs(&io->owner, victim));
	double baseline_ns[NR_KINDS];
	struct harm harm = { 0 };

	if (SAMPLES_SUM(&own, 1) < MIN_SAMPLES)
		return harm;
	learn_baseline(s, &own, baseline_ns);
	harm.beside = SAMPLES_WHERE(
		&own, belongs(&io->blocker.owner, culprit) && stands_out(io, culprit) &&
			      work_ahead_ns(s, &io->blocker) >= 2 * baseline_ns[sample_kind(io)]);
	harm.slowdown =
		SAMPLES_MEDIAN(&harm.beside, sample_wait_ns(io) / unhindered_ns(io, baseline_ns));
	harm.delayed = SAMPLES_WHERE(&harm.beside,
				     sample_wait_ns(io) >= 2 * unhindered_ns(io, baseline_ns) &&
					     io->blocker.busy_ns <=
						     WORK_SLACK * work_ahead_ns(s, &io->blocker));
	if (!harm.delayed.count)
		return harm;

	uint64_t from_ns = samples_from_ns(&harm.delayed);
	uint64_t until_ns = samples_until_ns(&harm.delayed);
	SAMPLES meanwhile = SAMPLES_WHERE(&own, io->end_ns >= from_ns && io->end_ns <= until_ns);

	harm.lost_ns =
		SAMPLES_SUM(&harm.delayed, sample_wait_ns(io) - unhindered_ns(io, baseline_ns));
	harm.share = harm.lost_ns / SAMPLES_SUM(&meanwhile, sample_wait_ns(io));
	harm.run_share = harm.lost_ns / SAMPLES_SUM(&own, sample_wait_ns(io));
	return harm;
}

static bool is_serious(const struct subject *s, const struct harm *harm)
{
	double delayed = SAMPLES_SUM(&harm->delayed, 1);

	if (harm->slowdown < MIN_SLOWDOWN || harm->lost_ns < delayed * MIN_RISE_NS)
		return false;

	bool stalled = harm->lost_ns >= delayed * STALL_MIN_NS;

	if (harm->lost_ns >= LONG_LOSS_NS)
		return harm->share >= MIN_LOST_SHARE || stalled;
	return harm->share >= MIN_LOST_SHARE && (delayed >= MIN_DELAYED || stalled) &&
	       harm->lost_ns >= MIN_RUN_SHARE * s->summary->duration_ns;
}

/* Programs that delay each other alike are sharing a full device, and neither is to blame. */
static bool is_mutual(const struct subject *s, const struct pair *pair, const struct harm *harm)
{
	CLEANUP(harm_free) struct harm back = measure(s, &pair->victim, &pair->culprit);

	return back.slowdown * 2 > harm->slowdown && back.run_share * 2 > harm->run_share;
}

/* Of a program with several processes, the one that has most to do with the delays. */
static struct owner foremost(const struct samples *delayed, bool of_blockers)
{
	struct owner best = { 0 };
	double best_ns = 0;

	/* Trying a few is enough, since a process that matters is among any few. */
	for (size_t i = 0; i < delayed->count; i += delayed->count / 16 + 1) {
		const struct sample *one = delayed->at[i];
		const struct owner *owner = of_blockers ? &one->blocker.owner : &one->owner;
		double ns = SAMPLES_SUM(
			delayed, (of_blockers ? io->blocker.owner : io->owner).pid == owner->pid ?
					 io->blocker.busy_ns :
					 0);

		if (ns > best_ns) {
			best = *owner;
			best_ns = ns;
		}
	}
	return best;
}

static enum op_class costliest_class(const struct samples *delayed, bool of_blockers)
{
	double ns[NR_CLASSES] = { 0 };
	enum op_class costliest = CLASS_READ;

	FOR_EACH_SAMPLE(io, delayed)
	ns[of_blockers ? io->blocker.op_class : io->op_class] += io->weight * io->blocker.busy_ns;
	for (int i = 0; i < NR_CLASSES; i++)
		costliest = ns[i] > ns[costliest] ? (enum op_class)i : costliest;
	return costliest;
}

/* An fsync's empty write never goes to the device, so only its Q2C shows its wait. */
static enum phase costliest_phase(const struct samples *set)
{
	double half_ns = SAMPLES_SUM(set, sample_wait_ns(io)) / 2;

	if (SAMPLES_SUM(set, io->device_ns) > half_ns)
		return PHASE_D2C;
	return SAMPLES_SUM(set, io->issue_ns ? io->issue_ns - io->queue_ns : 0) > half_ns ?
		       PHASE_Q2D :
		       PHASE_Q2C;
}

static void describe_culprit(const struct subject *s, struct finding *f, const struct harm *harm,
			     const char *culprit)
{
	enum op_class op_class = costliest_class(&harm->delayed, true);
	SAMPLES behind = SAMPLES_WHERE(&harm->delayed, io->blocker.op_class == op_class);
	double count = SAMPLES_MEDIAN(&behind, io->blocker.count);
	struct short_text bytes = text_bytes(SAMPLES_MEDIAN(&behind, io->blocker.bytes));

	if (op_class == CLASS_FLUSH)
		add_evidence(
			f,
			"A typical one waited for a cache flush of %s, most of it written by %s.",
			bytes.s, culprit);
	else
		add_evidence(f, "A typical one was behind %.0f %s%s (%s) of %s.", count,
			     class_names[op_class], count == 1 ? "" : "s", bytes.s, culprit);
	if (owner_is_kworker(&f->culprit.owner)) {
		add_evidence(f, "The kernel's workers write back what programs have left in the "
				"page cache.");
		f->next = xstrdup("pidstat -d 1 5; grep . /proc/sys/vm/dirty_*");
	} else {
		/* This changes nothing, whereas stopping the culprit might harm a service. */
		f->next = xasprintf("iolat -i 1 --pid %u %s", f->culprit.owner.pid, s->node);
	}
}

static void describe(const struct subject *s, struct finding *f, const struct pair *pair,
		     const struct harm *harm)
{
	enum op_class op_class = costliest_class(&harm->delayed, false);
	SAMPLES beside = SAMPLES_WHERE(&harm->delayed, io->op_class == op_class);
	SAMPLES without = SAMPLES_WHERE(&s->samples,
					can_be_victim(io) && belongs(&io->owner, &pair->victim) &&
						io->op_class == op_class && waited_for_nobody(io));
	struct short_text beside_text = text_ns(SAMPLES_MEDIAN(&beside, sample_wait_ns(io)));

	f->culprit = party_of(s, foremost(&harm->delayed, true));
	f->victim = party_of(s, foremost(&harm->delayed, false));
	f->cost_ns = harm->lost_ns;
	f->op_class = op_class;
	f->phase = costliest_phase(&beside);
	f->from_ns = samples_from_ns(&harm->delayed);
	f->until_ns = samples_until_ns(&harm->delayed);
	if (harm->run_share < MAJOR_SHARE)
		f->rank = RANK_SYMPTOM;

	AUTO_FREE char *culprit = party_name(&f->culprit, true);
	AUTO_FREE char *victim = party_name(&f->victim, false);
	double delayed = round(SAMPLES_SUM(&harm->delayed, 1));
	const char *rest = pair->victim.extent == REST_OF_PROGRAM ? "the other processes of " : "";

	if (*rest) {
		free(victim);
		victim = xstrdup(f->victim.owner.comm);
	}
	if (without.count >= MIN_WITHOUT)
		f->summary = xasprintf("%s delays %s%s: a %s takes %s beside it, and %s without.",
				       culprit, rest, victim, class_names[op_class], beside_text.s,
				       text_ns(SAMPLES_MEDIAN(&without, sample_wait_ns(io))).s);
	else
		f->summary = xasprintf("%s delays %s%s: a %s takes %s, mostly behind its I/O.",
				       culprit, rest, victim, class_names[op_class], beside_text.s);
	add_evidence(
		f,
		"That cost %s about %s in %.0f synchronous I/O%s, which is %s of %s waiting in that stretch.",
		*rest ? "them" : victim, text_ns(harm->lost_ns).s, delayed, delayed == 1 ? "" : "s",
		percent(harm->share).s, *rest ? "their" : "its");
	describe_culprit(s, f, harm, culprit);
	if (without.count < MIN_WITHOUT)
		add_evidence(f, "The trace has too few of its I/Os without that to compare.");
}

bool rule_noisy_neighbour(const struct subject *s, struct finding *f)
{
	struct pair pairs[MAX_PAIRS];
	size_t count = list_pairs(&s->samples, pairs);
	CLEANUP(harm_free) struct harm worst = { 0 };
	const struct pair *worst_pair = NULL;

	for (const struct pair *pair = pairs; pair < pairs + MIN(count, (size_t)MAX_JUDGED);
	     pair++) {
		struct harm harm = measure(s, &pair->culprit, &pair->victim);

		if (harm.lost_ns > worst.lost_ns && is_serious(s, &harm) &&
		    !is_mutual(s, pair, &harm)) {
			harm_free(&worst);
			worst = harm;
			worst_pair = pair;
		} else {
			harm_free(&harm);
		}
	}
	if (worst_pair)
		describe(s, f, worst_pair, &worst);
	return worst_pair;
}
