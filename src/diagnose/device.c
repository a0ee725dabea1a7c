/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Time in the device, in its cache flushes, and in the layers above it. */
#include "diagnose/rules.h"

#define SLOW_NVME_NS (2 * NS_PER_MS)
#define SLOW_NS (8 * NS_PER_MS)
#define SLOW_ROTATING_NS (15 * NS_PER_MS)
#define SLOW_SHARE 0.1 /* of the time in the device, that the slow operation must have */

#define MIN_FLUSHES 10
#define FLUSH_SHARE 0.5
#define FLUSH_RATIO 3 /* to the service time of a write */
#define MIN_FLUSH_NS (250 * NS_PER_US)
#define LAYER_SHARE 0.5

static double limit_ns(const struct subject *s, const struct service *service)
{
	const struct device_info *info = &s->dev->info;
	double transfer_ns =
		size_class(service->usual_bytes) ? service->usual_bytes * TRANSFER_NS_PER_BYTE : 0;

	/* A capture does not name the driver, but its file is usually named after the disk. */
	if (info->driver == DRIVER_NVME || !strncmp(info->name, "nvme", strlen("nvme")))
		return SLOW_NVME_NS + transfer_ns;
	return (info->settings[SETTING_ROTATIONAL] > 0 ? SLOW_ROTATING_NS : SLOW_NS) + transfer_ns;
}

/*
 * A light trace has no samples, and only its histogram and its mean depth bound the service time.
 */
static struct service service_from_totals(const struct subject *s, enum op_class op_class)
{
	const struct op_summary *op = &s->dev->ops[op_class];
	const struct dist *d2c = &op->phases[PHASE_D2C];
	const struct depth_hist *in_flight = &s->dev->in_flight;
	double busy_ns = s->summary->duration_ns - (in_flight->capacity ? in_flight->ns_at[0] : 0);
	double depth = MAX(s->dev->mean_in_flight * s->summary->duration_ns / MAX(busy_ns, 1), 1);

	/* The first I/O was then alone, so if none was fast, the depth adds nothing. */
	bool began_idle = !s->dev->diskstats.first.field[DS_IN_FLIGHT] && !s->dev->raw->early_bios;

	return (struct service){
		.min_ns = began_idle && d2c->min * 2 >= d2c->p50 && depth > 2 ? d2c->p50 :
										d2c->p50 / depth,
		.max_ns = d2c->p50,
		.usual_ns = d2c->p50,
		.usual_depth = depth,
		.usual_bytes = (double)op->bytes / MAX(op->requests, 1U),
		.count = d2c->count,
	};
}

struct service smallest_common(const struct subject *s, enum op_class op_class)
{
	const struct service *sizes = &s->service.of_kind[kind_of(op_class, 0)];

	if (summary_is_light(s->summary))
		return service_from_totals(s, op_class);
	for (int size = 0; size < NR_SIZE_CLASSES; size++)
		if (sizes[size].count >= MIN_SAMPLES)
			return sizes[size];
	return (struct service){ 0 };
}

bool exceeds_limit(const struct subject *s, const struct service *service, double ns)
{
	return service->count >= MIN_SAMPLES && ns >= limit_ns(s, service);
}

bool rule_slow_device(const struct subject *s, struct finding *f)
{
	double all_ns = 0;
	struct service slow = { 0 };
	enum op_class slow_class = CLASS_READ;

	/* Under dm or md, the devices below speak for it. */
	for (int op_class = CLASS_READ; op_class <= CLASS_WRITE && !s->dev->info.nr_lower;
	     op_class++) {
		struct service service = smallest_common(s, op_class);
		double cost_ns = service.usual_ns * service.count;

		all_ns += cost_ns;
		if (cost_ns <= f->cost_ns || !exceeds_limit(s, &service, service.min_ns))
			continue;
		f->cost_ns = cost_ns;
		slow = service;
		slow_class = op_class;
	}
	if (!slow.count || f->cost_ns < SLOW_SHARE * all_ns)
		return false;
	f->op_class = slow_class;
	f->summary = xasprintf("The device is slow: a %s of %s takes it %s%s.",
			       class_names[slow_class], text_bytes(slow.usual_bytes).s,
			       service_is_known(&slow) ? "" : "at least ", text_ns(slow.min_ns).s);
	add_evidence(
		f,
		"That is its own service time, without the wait behind other I/Os; the limit "
		"for this size and this kind of device is %s. With %.0f in flight, the median took %s.",
		text_ns(limit_ns(s, &slow)).s, slow.usual_depth, text_ns(slow.usual_ns).s);
	if (s->shares->count)
		add_evidence(f, "The device has %s of the time.",
			     percent(share_fraction(s->shares, SHARE_DEVICE)).s);
	if (setting_of(s, SETTING_ROTATIONAL) == SETTING_UNKNOWN && slow.min_ns < SLOW_ROTATING_NS)
		add_evidence(
			f,
			"The input does not say whether the disk rotates. If it does, this is within its limit of %s.",
			text_ns(SLOW_ROTATING_NS).s);
	f->next = xasprintf("iolat --gen randread,bs=4k,qd=1 %s", s->node);
	return true;
}

bool rule_flush(const struct subject *s, struct finding *f)
{
	const struct dist *flush = &s->dev->ops[CLASS_FLUSH].phases[PHASE_D2C];
	const struct dist *write = &s->dev->ops[CLASS_WRITE].phases[PHASE_D2C];
	double fraction = share_fraction(s->shares, SHARE_FLUSH);
	double write_ns = smallest_common(s, CLASS_WRITE).max_ns ?: write->p50;

	double flush_ns = s->service.of_kind[kind_of(CLASS_FLUSH, 0)].max_ns ?: flush->p50;

	/* A mean that is far above the median may come from a few pauses of the machine. */
	if (flush->count < MIN_FLUSHES || fraction < FLUSH_SHARE ||
	    MAX(flush_ns, flush->mean / 10) < MAX(FLUSH_RATIO * write_ns, MIN_FLUSH_NS))
		return false;
	f->cost_ns = share_cost_ns(s, SHARE_FLUSH);
	f->op_class = CLASS_FLUSH;
	f->summary = xasprintf("I/O waits for cache flushes, which take %s of the time.",
			       percent(fraction).s);
	add_evidence(f, "The device took %s for each of %" PRIu64 " flushes.",
		     text_ns(flush->mean).s, flush->count);
	if (write->count)
		add_evidence(f,
			     "It serves a write in %s, and there were %.1f writes for each flush.",
			     text_ns(write_ns).s, (double)write->count / flush->count);
	if (*s->dev->info.write_cache) {
		f->setting = xstrdup("write_cache");
		f->value = xstrdup(s->dev->info.write_cache);
	}
	/* Writing to write_cache would drop the flushes, and with them the safety of the data. */
	f->next = xasprintf("iolat ios --op flush %s", s->node);
	return true;
}

bool lies_below(const struct summary *summary, const struct device_summary *lower,
		const struct device_summary *upper)
{
	/* A breadth-first search. A damaged recording may describe a cycle. */
	AUTO_FREE const struct device_summary **found =
		xcalloc(summary->nr_devices + 1, sizeof(void *));
	AUTO_FREE bool *seen = xcalloc(summary->nr_devices, sizeof(*seen));
	size_t count = 0;

	found[count++] = upper;
	for (size_t next = 0; next < count; next++) {
		const struct device_info *info = &found[next]->info;

		for (size_t i = 0; i < info->nr_lower; i++) {
			const struct device_summary *dev = summary_device(summary, info->lower[i]);

			if (dev == lower)
				return true;
			if (dev && !seen[dev - summary->devices]) {
				seen[dev - summary->devices] = true;
				found[count++] = dev;
			}
		}
	}
	return false;
}

bool reads_before_writing(const struct summary *summary, const struct device_summary *array)
{
	const struct device_info *info = &array->info;
	double extra_bytes = -(double)array->ops[CLASS_READ].bytes;

	for (size_t i = 0; i < info->nr_lower; i++) {
		const struct device_summary *member = summary_device(summary, info->lower[i]);

		extra_bytes += member ? member->ops[CLASS_READ].bytes : 0;
	}
	return device_has_parity(info) && array->ops[CLASS_WRITE].requests >= MIN_SAMPLES &&
	       extra_bytes * 2 >= array->ops[CLASS_WRITE].bytes;
}

bool layer_holds_io(const struct subject *s)
{
	const struct device_summary *dev = s->dev;
	double below_ns = dev->total_ns - dev->layer_ns;
	double usual_ns = dev->phases[PHASE_LAYER].count ? dev->phases[PHASE_LAYER].p50 : 0;

	/* A short hold counts if the usual I/O has it, and it is long beside the devices below. */
	return s->dev->info.nr_lower && dev->phases[PHASE_Q2C].count >= MIN_SAMPLES &&
	       dev->layer_ns >= LAYER_SHARE * dev->total_ns &&
	       (dev->layer_ns >= NS_PER_MS || usual_ns >= MAX(5 * below_ns, 250 * NS_PER_US));
}

bool rule_stacked(const struct subject *s, struct finding *f)
{
	const struct device_summary *dev = s->dev;
	const struct device_info *info = &s->dev->info;
	uint64_t count = dev->phases[PHASE_Q2C].count;

	if (!layer_holds_io(s))
		return false;
	f->cost_ns = dev->layer_ns * count;
	f->summary =
		xasprintf("This layer holds each I/O for %s, which is %s of the time.",
			  text_ns(dev->layer_ns).s, text_percent(dev->layer_ns, dev->total_ns).s);
	add_evidence(f, "An I/O took %s here, and only %s of that on the devices below%s.",
		     text_ns(dev->total_ns).s, text_ns(dev->total_ns - dev->layer_ns).s,
		     dev->layer_method == LAYER_EXACT ? "" : ", as far as can be inferred");
	if (!strncmp(info->name, "dm-", 3))
		f->next = xasprintf("dmsetup table -j %u -m %u", info->major, info->minor);
	else
		f->next = xasprintf("cat /proc/mdstat; lsblk -st %s", s->node);
	return true;
}
