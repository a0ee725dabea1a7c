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
static json_t *json_position_list(const struct position *positions, size_t count, uint64_t start_ns)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		const struct position *position = &positions[i];

		json_array_append_new(list,
				      json_pack("[IIIIi]", since(position->queue_ns, start_ns),
						(json_int_t)position->q2c_ns,
						as_integer(position->sector * SECTOR_BYTES),
						(json_int_t)position->bytes,
						position->write + position->again));
	}
	return list;
}

json_t *json_positions(const struct positions *positions, uint64_t start_ns)
{
	if (!positions)
		return json_null();
	return json_pack("{sI so so}", "seen", (json_int_t)positions->seen, "samples",
			 json_position_list(positions->samples, positions->nr_samples, start_ns),
			 "burst",
			 json_position_list(positions->burst, positions->nr_burst, start_ns));
}

static json_t *json_span(const struct span *span, const struct summary *summary)
{
	json_t *legs = json_array();
	uint64_t at = span->start_ns;

	for (int leg = 0; leg < NR_LEGS; at = span->until_ns[leg++])
		if (span->until_ns[leg] > at)
			json_array_append_new(legs, json_pack("[sI]", leg_names[leg],
							      since(span->until_ns[leg], at)));
	return json_pack("{sI so so ss sI sI so sI}", "start_ns",
			 since(span->start_ns, summary->start_ns), "legs", legs, "device",
			 json_name(summary->by_index[span->dev]->info.name), "op",
			 op_label(span->op, span->flags, span->bytes).s, "sector",
			 (json_int_t)span->sector, "bytes", (json_int_t)span->bytes, "comm",
			 json_name(span->comm), "pid", (json_int_t)span->pid);
}

json_t *json_slow_spans(const struct slow_spans *slow_spans, const struct summary *summary)
{
	json_t *list = json_array();

	for (size_t i = 0; i < slow_spans->count; i++) {
		const struct slow_span *slow = &slow_spans->all[i];
		json_t *object = json_span(&slow->own, summary), *neighbours = json_array();

		for (size_t n = 0; n < MIN(slow->nr_overlapping, (uint64_t)SPANS_NEIGHBOURS); n++)
			json_array_append_new(neighbours, json_span(&slow->neighbours[n], summary));
		json_put(object, "neighbours", neighbours);
		json_put_count(object, "overlapping", slow->nr_overlapping);
		json_put(object, "undercounted", json_boolean(slow->undercounted));
		json_array_append_new(list, object);
	}
	return json_pack("{sb so}", "of_jobs", slow_spans->of_jobs, "ios", list);
}
