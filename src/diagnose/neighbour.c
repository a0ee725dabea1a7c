/* SPDX-License-Identifier: GPL-2.0-or-later */
/* noisy-neighbour: one program's synchronous I/O waits behind the I/O of another. */
#include <math.h>

#include "diagnose/rules.h"

#define MAX_PAIRS 64   /* that are listed */
#define MAX_JUDGED 8   /* of those, the ones with the most waiting */
#define MIN_SLOWDOWN 3 /* of the victim's median I/O beside the culprit */
#define MIN_DELAYED 3
#define MIN_WITHOUT 10	    /* samples, to give the victim's latency without the culprit */
#define MIN_LOST_SHARE 0.25 /* of the victim's waiting while the culprit is at work */
#define MIN_RUN_SHARE 0.02
#define MAJOR_SHARE 0.05	/* of the victim's waiting in the whole run */
#define SOLE_CULPRIT_SHARE 0.75 /* of the time behind others; below it there are several */
#define MAX_OWN_SHARE 0.6
#define MUCH_BYTES (128U << 10)
#define MANY_IOS 4
#define LONG_LOSS_NS NS_PER_S
#define WORK_SLACK 8 /* the wait may be this many times the service time of what was ahead */

/* A program, or a part of one. */
struct side {
	struct owner owner;
	enum {
		WHOLE_PROGRAM,
		ONE_PROCESS,
		REST_OF_PROGRAM, /* all its processes but owner.pid */
	} extent;
};

/* A victim, and the others that it waited behind. */
struct pair {
	struct side victim;
	bool within_program; /* the others are processes of its own program */
	double behind_ns;
};

/* What the others cost the victim. */
struct harm {
	double slowdown; /* the median, of the I/Os that found their work ahead */
	double lost_ns;
	double share, run_share; /* of the victim's waiting: in that stretch, and in the run */
	bool seen_alone;	 /* the trace shows that the victim is several times faster alone */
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

/* No program waits for these kernel threads, though their I/O may be in a program's way. */
static bool is_housekeeper(const struct owner *owner)
{
	static const char *const prefixes[] = { "ext4lazyinit", "kmmpd-", "btrfs-cleaner" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(owner->comm, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

static bool can_be_victim(const struct sample *io)
{
	return io->synchronous && io->op_class != CLASS_DISCARD && io->op_class != CLASS_OTHER &&
	       io->owner.pid && !owner_is_kworker(&io->owner) && !owner_works_for_all(&io->owner) &&
	       !is_housekeeper(&io->owner);
}

static int by_waiting(const void *a, const void *b)
{
	const struct pair *x = a, *y = b;

	return (x->behind_ns < y->behind_ns) - (x->behind_ns > y->behind_ns);
}

/* The processes of one program take turns in the device, and a turn is no one's fault. */
static bool is_heavy(const struct blocker *blocker)
{
	return blocker->count >= MANY_IOS || blocker->bytes >= MUCH_BYTES;
}

struct pairs {
	struct pair at[MAX_PAIRS];
	size_t count;
};

static void add_to_pair(struct pairs *pairs, struct side victim, const struct sample *io)
{
	struct pair *pair = pairs->at, *smallest = pair;

	for (; pair < pairs->at + pairs->count; pair++) {
		if (pair->victim.extent == victim.extent &&
		    owner_same_program(&pair->victim.owner, &victim.owner) &&
		    (victim.extent == WHOLE_PROGRAM || pair->victim.owner.pid == victim.owner.pid))
			break;
		smallest = pair->behind_ns < smallest->behind_ns ? pair : smallest;
	}
	if (pair == pairs->at + pairs->count) {
		pair = pairs->count < MAX_PAIRS ? &pairs->at[pairs->count++] : smallest;
		*pair = (struct pair){ victim, victim.extent != WHOLE_PROGRAM, 0 };
	}
	pair->behind_ns += io->weight * io->blocker.busy_ns;
}

/* The victims that spent most of some wait behind others, most waiting first. */
static struct pairs list_pairs(const struct samples *all)
{
	struct pairs pairs = { 0 };

	FOR_EACH_SAMPLE(io, all) {
		const struct owner *other = &io->blocker.owner;

		if (!can_be_victim(io) || io->others_ns * 2 <= sample_wait_ns(io) ||
		    owner_works_for_all(other))
			continue;
		if (!owner_same_program(other, &io->owner)) {
			add_to_pair(&pairs, (struct side){ io->owner, WHOLE_PROGRAM }, io);
		} else if (is_heavy(&io->blocker)) {
			add_to_pair(&pairs, (struct side){ *other, REST_OF_PROGRAM }, io);
			add_to_pair(&pairs, (struct side){ io->owner, ONE_PROCESS }, io);
		}
	}
	qsort(pairs.at, pairs.count, sizeof(*pairs.at), by_waiting);
	return pairs;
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

static bool waited_for_nobody(const struct sample *io)
{
	return io->others_ns * 4 < sample_wait_ns(io) && io->depth <= io->nr_ahead + 1;
}

/* What is known of one kind of the victim's I/O. */
struct baseline {
	double ns; /* its wait when it has the device to itself; 0 if unknown */
	/* It is several times as fast when nothing else is in the device. */
	bool faster_alone;
};

static struct baseline learn_baseline(const struct subject *s, const struct samples *victim,
				      unsigned int kind)
{
	const struct service *service = &s->service.of_kind[kind];
	SAMPLES own = SAMPLES_WHERE(victim, sample_kind(io) == kind);
	SAMPLES without = SAMPLES_WHERE(&own, waited_for_nobody(io));
	SAMPLES alone = SAMPLES_WHERE(&without, io->depth == 1);
	SAMPLES crowded = SAMPLES_WHERE(&own, io->depth > 1);
	/* A flush has no service time of its own, since that depends on what was written. */
	struct baseline baseline = { kind == kind_of(CLASS_FLUSH, 0) ? service->usual_ns :
								       service->max_ns,
				     false };

	if (without.count >= MIN_WITHOUT)
		baseline.ns = SAMPLES_MEDIAN(&without, sample_wait_ns(io));
	baseline.faster_alone = alone.count >= MIN_WITHOUT && crowded.count >= MIN_WITHOUT &&
				SAMPLES_MEDIAN(&crowded, io->device_ns) >=
					MIN_SLOWDOWN * SAMPLES_MEDIAN(&alone, io->device_ns);
	return baseline;
}

/* What the measurement of one victim goes by. */
struct measurement {
	const struct subject *s;
	bool within_program;
	struct baseline baselines[NR_KINDS];
};

/*
 * The part of an I/O's wait that the others caused. If later requests overtook it, the queue in
 * the device was no longer than their latency, and the rest was its own service. That does
 * not hold for a device that is known to serve some I/O at the expense of other I/O.
 */
static double behind_ns(const struct measurement *measurement, const struct sample *io)
{
	double ns = io->others_ns - (measurement->within_program ? 0 : io->siblings_ns);

	if (io->nr_overtaking * 8 <= io->nr_ahead || io->blocker.op_class > CLASS_WRITE ||
	    measurement->baselines[sample_kind(io)].faster_alone)
		return ns;
	return MIN(ns, sample_wait_ns(io) - io->device_ns + io->fastest_overtaking_ns);
}

/* What an I/O would have taken without the others: it still waits for its own program's I/O. */
static double unhindered_ns(const struct measurement *measurement, const struct sample *io)
{
	const struct baseline *baseline = &measurement->baselines[sample_kind(io)];
	double wait_ns = sample_wait_ns(io), own_ns = wait_ns - behind_ns(measurement, io);

	/* A program with a fixed rate has a queue of its own only because the others slow it. */
	if (baseline->faster_alone && own_ns <= MAX_OWN_SHARE * wait_ns)
		own_ns = 0;
	return MAX(MAX(baseline->ns ?: wait_ns, own_ns), 1);
}

/* The work of all the others, taking them to be like the blocker. */
static double others_work_ns(const struct measurement *measurement, const struct sample *io)
{
	return work_ahead_ns(measurement->s, &io->blocker) * io->others_ns /
	       MAX(io->blocker.busy_ns, 1U);
}

/*
 * The I/Os beside a neighbour are chosen by the work that was ahead of them, and not by how long
 * they took. Otherwise a stall of the whole device would be laid on whoever else was using it.
 */
static bool is_beside(const struct measurement *measurement, const struct sample *io)
{
	const struct blocker *blocker = &io->blocker;
	const struct baseline *baseline = &measurement->baselines[sample_kind(io)];

	if (!blocker->owner.pid || owner_works_for_all(&blocker->owner) ||
	    owner_same_program(&blocker->owner, &io->owner) != measurement->within_program)
		return false;
	if (measurement->within_program && !is_heavy(blocker))
		return false;
	return baseline->faster_alone || others_work_ns(measurement, io) >= 2 * baseline->ns;
}

static bool is_delayed(const struct measurement *measurement, const struct sample *io)
{
	return sample_wait_ns(io) >= 2 * unhindered_ns(measurement, io) &&
	       (measurement->baselines[sample_kind(io)].faster_alone ||
		behind_ns(measurement, io) <= WORK_SLACK * others_work_ns(measurement, io));
}

static struct harm measure(const struct subject *s, const struct side *victim, bool within_program)
{
	SAMPLES own = SAMPLES_WHERE(&s->samples, can_be_victim(io) && belongs(&io->owner, victim));
	struct measurement measurement = { .s = s, .within_program = within_program };
	struct harm harm = { 0 };

	if (SAMPLES_SUM(&own, 1) < MIN_SAMPLES)
		return harm;
	for (unsigned int kind = 0; kind < NR_KINDS; kind++)
		if (s->service.of_kind[kind].count)
			measurement.baselines[kind] = learn_baseline(s, &own, kind);
	harm.beside = SAMPLES_WHERE(&own, is_beside(&measurement, io));
	harm.slowdown =
		SAMPLES_MEDIAN(&harm.beside, sample_wait_ns(io) / unhindered_ns(&measurement, io));
	harm.delayed = SAMPLES_WHERE(&harm.beside, is_delayed(&measurement, io));
	if (!harm.delayed.count)
		return harm;

	uint64_t from_ns = samples_from_ns(&harm.delayed);
	uint64_t until_ns = samples_until_ns(&harm.delayed);
	SAMPLES meanwhile = SAMPLES_WHERE(&own, io->end_ns >= from_ns && io->end_ns <= until_ns);

	harm.lost_ns =
		SAMPLES_SUM(&harm.delayed, sample_wait_ns(io) - unhindered_ns(&measurement, io));
	harm.seen_alone =
		SAMPLES_MEDIAN(&harm.delayed, measurement.baselines[sample_kind(io)].faster_alone);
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

static const struct owner *owner_of(const struct sample *io, bool of_blockers)
{
	return of_blockers ? &io->blocker.owner : &io->owner;
}

/* The process that has most to do with the delays, in the program that has most to do with them. */
static struct owner heaviest_owner(const struct samples *delayed, bool of_blockers)
{
	struct owner best = { 0 };
	double best_ns = 0;

	/* Trying a few is enough, since a process that matters is among any few. */
	for (size_t i = 0; i < delayed->count; i += delayed->count / 16 + 1) {
		const struct owner *owner = owner_of(delayed->at[i], of_blockers);
		double ns = SAMPLES_SUM(
			delayed,
			io->blocker.busy_ns *
				(owner_same_program(owner_of(io, of_blockers), owner) +
				 0.01 * owner_same_process(owner_of(io, of_blockers), owner)));

		if (ns > best_ns) {
			best = *owner;
			best_ns = ns;
		}
	}
	return best;
}

/* Programs that are delayed alike are sharing a full device, and none of them is to blame. */
static bool is_mutual(const struct subject *s, const struct pair *pair, const struct harm *harm)
{
	struct side culprit = { heaviest_owner(&harm->delayed, true),
				pair->within_program ? ONE_PROCESS : WHOLE_PROGRAM };
	CLEANUP(harm_free) struct harm back = measure(s, &culprit, pair->within_program);

	/* The one that was there first, and did well alone, is the victim of the one that came. */
	if (harm->seen_alone && !back.seen_alone)
		return false;
	return back.slowdown * 2 > harm->slowdown && back.run_share * 2 > harm->run_share;
}

static enum op_class costliest_class(const struct samples *delayed, bool of_blockers)
{
	double ns[NR_CLASSES] = { 0 };
	enum op_class costliest = CLASS_READ;

	FOR_EACH_SAMPLE(io, delayed)
		ns[of_blockers ? io->blocker.op_class : io->op_class] +=
			io->weight * io->blocker.busy_ns;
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
			     const struct side *side)
{
	AUTO_FREE char *culprit = party_name(&f->culprit, side->extent == ONE_PROCESS);
	enum op_class op_class = costliest_class(&harm->delayed, true);
	SAMPLES behind = SAMPLES_WHERE(
		&harm->delayed, io->blocker.op_class == op_class &&
					owner_same_program(&io->blocker.owner, &side->owner));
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
	if (owner_is_kworker(&f->culprit.owner))
		add_evidence(f, "The kernel's workers write back what programs have left in the "
				"page cache.");
	f->next = command_to_watch(s, &f->culprit.owner);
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

	f->culprit = party_of(s, heaviest_owner(&harm->delayed, true));
	f->victim = party_of(s, heaviest_owner(&harm->delayed, false));
	f->cost_ns = harm->lost_ns;
	f->op_class = op_class;
	f->phase = costliest_phase(&beside);
	f->from_ns = samples_from_ns(&harm->delayed);
	f->until_ns = samples_until_ns(&harm->delayed);
	if (harm->run_share < MAJOR_SHARE)
		f->rank = RANK_SYMPTOM;

	struct side side = { f->culprit.owner, pair->within_program ? ONE_PROCESS : WHOLE_PROGRAM };
	double culprit_share =
		SAMPLES_SUM(&harm->delayed,
			    belongs(&io->blocker.owner, &side) ? io->blocker.busy_ns : 0) /
		SAMPLES_SUM(&harm->delayed,
			    io->others_ns - (pair->within_program ? 0 : io->siblings_ns));
	bool several = culprit_share < SOLE_CULPRIT_SHARE;
	AUTO_FREE char *name = party_name(&f->culprit, true);
	AUTO_FREE char *culprit = xasprintf("%s %s", name, several ? "and others delay" : "delays");
	AUTO_FREE char *victim = party_name(&f->victim, pair->victim.extent == ONE_PROCESS);
	double delayed = round(SAMPLES_SUM(&harm->delayed, 1));
	const char *rest = pair->victim.extent == REST_OF_PROGRAM ? "the other processes of " : "";

	if (*rest) {
		free(victim);
		victim = xstrdup(f->victim.owner.comm);
	}
	if (without.count >= MIN_WITHOUT)
		f->summary = xasprintf("%s %s%s: a %s takes %s beside %s, and %s without.", culprit,
				       rest, victim, class_names[op_class], beside_text.s,
				       several ? "them" : "it",
				       text_ns(SAMPLES_MEDIAN(&without, sample_wait_ns(io))).s);
	else
		f->summary = xasprintf("%s %s%s: a %s takes %s, mostly behind %s I/O.", culprit,
				       rest, victim, class_names[op_class], beside_text.s,
				       several ? "their" : "its");
	add_evidence(
		f,
		"That cost %s about %s in %.0f synchronous I/O%s, which is %s of %s waiting in that stretch.",
		*rest ? "them" : victim, text_ns(harm->lost_ns).s, delayed, delayed == 1 ? "" : "s",
		percent(harm->share).s, *rest ? "their" : "its");
	describe_culprit(s, f, harm, &side);
	if (without.count < MIN_WITHOUT)
		add_evidence(f, "The trace has too few of its I/Os without that to compare.");
}

/*
 * A program that keeps much in flight waits much in all, and yet is hurt less than a light one. One
 * process of a program is named only if it is hurt far more than its fellows.
 */
static double severity(const struct pair *pair, const struct harm *harm)
{
	return harm->slowdown * harm->run_share / (pair->victim.extent == ONE_PROCESS ? 10 : 1);
}

bool rule_noisy_neighbour(const struct subject *s, struct finding *f)
{
	struct pairs pairs = list_pairs(&s->samples);
	CLEANUP(harm_free) struct harm worst = { 0 };
	const struct pair *worst_pair = NULL;

	for (const struct pair *pair = pairs.at;
	     pair < pairs.at + MIN(pairs.count, (size_t)MAX_JUDGED); pair++) {
		struct harm harm = measure(s, &pair->victim, pair->within_program);

		if (severity(pair, &harm) > (worst_pair ? severity(worst_pair, &worst) : 0) &&
		    is_serious(s, &harm) && !is_mutual(s, pair, &harm)) {
			harm_free(&worst);
			worst = harm;
			worst_pair = pair;
		} else {
			harm_free(&harm);
		}
	}
	/* A whole call says more than one of its I/Os does. */
	if (find_neighbour_of_calls(s, f, worst_pair ? &worst_pair->victim.owner : NULL,
				    worst.lost_ns))
		return true;
	if (worst_pair)
		describe(s, f, worst_pair, &worst);
	return worst_pair;
}
