/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the join adds to the JSON report's jobs. */
#include "report/json/json.h"
#include "report/names.h"

static void put_budget(json_t *direction, const struct budget *budget)
{
	json_t *parts = json_object(), *in_slat = json_object(), *slat_ends = json_object();
	json_t *tail = json_object();

	for (int part = 0; part < NR_BUDGET_PARTS; part++) {
		const char *name = budget_defs[part].name;

		json_put(parts, name, json_stat(&budget->parts[part]));
		json_put(in_slat, name, json_real(budget->in_slat_ns[part]));
		json_put_count(slat_ends, name, budget->slat_ends_in[part]);
		json_put(tail, name, json_real(budget->tail_ns[part]));
	}
	json_put_count(direction, "joined", budget->outcomes[JOIN_FOUND]);
	json_put_count(direction, "cached", budget->outcomes[JOIN_CACHED]);
	json_put_count(direction, "unjoined", budget->outcomes[JOIN_MISSED]);
	json_put_count(direction, "device_bytes", budget->claimed.data_bytes);
	json_put_count(direction, "metadata_bytes", budget->claimed.metadata_bytes);
	json_put(direction, "budget", parts);
	json_put(direction, "budget_in_slat_ns", in_slat);
	json_put(direction, "slat_ends_in", slat_ends);
	json_put_count(direction, "tail_count", budget->tail_count);
	json_put(direction, "tail_budget_ns", tail);
}

void json_add_budgets(json_t *root, const struct summary *summary)
{
	static const struct budget untraced;
	const struct budget_summary *budgets = &summary->budgets;
	json_t *other = json_object();

	for (size_t i = 0; i < summary->jobs.count; i++) {
		json_t *job = json_array_get(json_object_get(root, "jobs"), i);

		for (int op_class = 0; op_class < NR_JOB_DIRECTIONS; op_class++)
			put_budget(json_object_get(job, class_names[op_class]),
				   i < budgets->count ? &budgets->jobs[i][op_class] : &untraced);
	}
	json_put_count(other, "bios", budgets->other_bios);
	json_put_count(other, "bytes", budgets->other_bytes);
	json_put(root, "other_io", other);
	json_put(root, "tracing_cost", json_competition(&summary->jobs.competition));
}
