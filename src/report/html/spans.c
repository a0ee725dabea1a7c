/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/html/spans.h"

static json_int_t as_integer(uint64_t number)
{
	return (json_int_t)number;
}

static json_int_t since(uint64_t time_ns, uint64_t start_ns)
{
	return as_integer(time_ns - start_ns);
}

/* Each is [queued at, Q2C, offset, bytes, kind]: 0 a read, 1 a write, 2 a write over a recent one.
 */
static json_t *json_spot_list(const struct spot *spots, size_t count, uint64_t start_ns)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		const struct spot *spot = &spots[i];

		json_array_append_new(list, json_pack("[IIIIi]", since(spot->queue_ns, start_ns),
						      (json_int_t)spot->q2c_ns,
						      as_integer(spot->sector * SECTOR_BYTES),
						      (json_int_t)spot->bytes,
						      spot->write + spot->again));
	}
	return list;
}

json_t *json_spots(const struct spots *spots, uint64_t start_ns)
{
	if (!spots)
		return json_null();
	return json_pack("{sI so so}", "seen", (json_int_t)spots->seen, "samples",
			 json_spot_list(spots->samples, spots->nr_samples, start_ns), "burst",
			 json_spot_list(spots->burst, spots->nr_burst, start_ns));
}

static json_t *json_journey(const struct journey *journey, const struct stats *stats)
{
	json_t *legs = json_array();
	uint64_t at = journey->start_ns;

	for (int leg = 0; leg < NR_LEGS; at = journey->until_ns[leg++])
		if (journey->until_ns[leg] > at)
			json_array_append_new(legs, json_pack("[sI]", leg_names[leg],
							      since(journey->until_ns[leg], at)));
	return json_pack("{sI so so ss sI sI so sI}", "start_ns",
			 since(journey->start_ns, stats->start_ns), "legs", legs, "device",
			 json_name(stats->devices[journey->dev]->info.name), "op",
			 op_label(journey->op, journey->flags, journey->bytes).s, "sector",
			 (json_int_t)journey->sector, "bytes", (json_int_t)journey->bytes, "comm",
			 json_name(journey->comm), "pid", (json_int_t)journey->pid);
}

json_t *json_stragglers(const struct stragglers *stragglers, const struct stats *stats)
{
	json_t *list = json_array();

	for (size_t i = 0; i < stragglers->count; i++) {
		const struct straggler *slow = &stragglers->all[i];
		json_t *object = json_journey(&slow->own, stats), *neighbours = json_array();

		for (size_t n = 0; n < MIN(slow->nr_overlapping, (uint64_t)CLOSEUP_NEIGHBOURS); n++)
			json_array_append_new(neighbours,
					      json_journey(&slow->neighbours[n], stats));
		json_put(object, "neighbours", neighbours);
		json_put_count(object, "overlapping", slow->nr_overlapping);
		json_put(object, "undercounted", json_boolean(slow->undercounted));
		json_array_append_new(list, object);
	}
	return json_pack("{sb so}", "of_jobs", stragglers->of_jobs, "ios", list);
}
