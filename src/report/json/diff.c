/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/comparison.h"
#include "report/json/json.h"

static const char *const outcome_names[] = {
	[OUTCOME_INCOMPARABLE] = "incomparable",
	[OUTCOME_NO_CHANGE] = "no-change",
	[OUTCOME_IMPROVEMENT] = "improvement",
	[OUTCOME_REGRESSION] = "regression",
};

static const char *const movement_names[] = {
	[MOVE_UNKNOWN] = NULL,
	[MOVE_NONE] = "same",
	[MOVE_BETTER] = "better",
	[MOVE_WORSE] = "worse",
};

/* The value of a run whose count is 0 is null. */
static json_t *json_change(const struct change *change, const double count[NR_SIDES])
{
	return json_pack("{so so sf ss?}", "before",
			 count[BEFORE] ? json_real(change->value[BEFORE]) : json_null(), "after",
			 count[AFTER] ? json_real(change->value[AFTER]) : json_null(), "margin",
			 change->margin, "moved", movement_names[change->movement]);
}

static json_t *json_row(const struct diff_row *row)
{
	json_t *object = json_pack("{s{sI sI}}", "count", "before", (json_int_t)row->count[BEFORE],
				   "after", (json_int_t)row->count[AFTER]);

	for (int i = 0; i < NR_STATISTICS; i++) {
		const double *judged = row->stats[i].judged;
		json_t *change = json_change(&row->stats[i], row->count);

		if (row->is_part)
			json_put(change, "over_all",
				 json_pack("{sf sf}", "before", judged[BEFORE], "after",
					   judged[AFTER]));
		json_put(object, statistic_defs[i].key, change);
	}
	return object;
}

static json_t *json_table(const struct diff_table *table)
{
	json_t *phases = json_object();

	for (size_t i = 0; i < table->nr_rows; i++)
		json_put(phases, table->rows[i].name, json_row(&table->rows[i]));
	return json_pack("{ss ss ss ss sb ss so so}", "kind", table->is_job ? "job" : "device",
			 "before", table->owner[BEFORE]->name, "after", table->owner[AFTER]->name,
			 "op", class_names[table->op], "gates", table->gates, "whole",
			 table->rows[0].name, "iops",
			 json_change(&table->iops, (const double[]){ 1, 1 }), "phases", phases);
}

static json_t *json_differences(const struct differences *list)
{
	json_t *array = json_array();

	for (size_t i = 0; i < list->count; i++) {
		const struct difference *item = &list->item[i];

		json_array_append_new(array, json_pack("{ss? ss ss ss}", "where",
						       *item->where ? item->where : NULL, "name",
						       item->name, "before", item->value[BEFORE],
						       "after", item->value[AFTER]));
	}
	return array;
}

static json_t *json_run(const struct diff *diff, enum side side)
{
	const struct run *run = diff->run[side];

	return json_pack("{ss ss sI sb}", "file", diff->label[side], "kernel", run->kernel,
			 "duration_ns", (json_int_t)MIN(run->duration_ns, 9e18), "exact",
			 run->exact);
}

static json_t *json_outcome(const struct diff_verdict *verdict)
{
	const struct diff_table *table = verdict->table, *blamed = verdict->blamed;

	return json_pack("{ss sb ss ss? ss? ss? ss? ss?}", "outcome",
			 outcome_names[verdict->outcome], "inconclusive", verdict->inconclusive,
			 "summary", verdict->summary, "name",
			 table ? table->owner[AFTER]->name : NULL, "op",
			 table ? class_names[table->op] : NULL, "statistic", verdict->statistic,
			 "phase", blamed ? verdict->part->name : NULL, "phase_of",
			 blamed ? blamed->owner[AFTER]->name : NULL);
}

json_t *json_diff(const struct diff *diff)
{
	json_t *measures = json_array();

	for (size_t i = 0; i < diff->nr_tables; i++)
		json_array_append_new(measures, json_table(&diff->tables[i]));
	return json_pack("{si so so so sf so so so}", "schema", 1, "verdict",
			 json_outcome(&diff->verdict), "before", json_run(diff, BEFORE), "after",
			 json_run(diff, AFTER), "tolerance", diff->tolerance, "settings",
			 json_differences(&diff->settings), "load", json_differences(&diff->load),
			 "measures", measures);
}
