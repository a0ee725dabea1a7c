/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The verdict, the latency budget and the findings. */
#include "report/json/json.h"

static json_t *json_means(const struct share_means *means)
{
	json_t *object = json_object();

	json_put_count(object, "count", means->count);
	if (!means->count)
		return object;

	json_t *parts = json_object();
	for (int share = 0; share < NR_SHARES; share++)
		json_put(parts, share_defs[share].name, json_real(means->ns[share]));
	json_put(object, "mean_ns", json_real(means->total_ns));
	json_put(object, "parts_ns", parts);
	return object;
}

json_t *json_shares(const struct shares *shares)
{
	return json_pack("{so so}", "all", json_means(&shares->all), "slowest",
			 json_means(&shares->tail));
}

static json_t *json_finding(const struct finding *finding)
{
	json_t *object = json_object();

	json_put(object, "id", json_string(finding->id));
	json_put(object, "device", json_name(finding->device->info.name));
	json_put(object, "summary", json_name(finding->summary));
	json_put(object, "evidence", json_name(finding->evidence));
	json_put(object, "setting",
		 finding->setting ? json_pack("{so so}", "name", json_name(finding->setting),
					      "value", json_name(finding->value)) :
				    json_null());
	json_put(object, "next", json_name(finding->next));
	return object;
}

void json_add_verdict(json_t *root, const struct summary *summary,
		      const struct diagnosis *diagnosis)
{
	json_t *budget = json_shares(&summary->shares), *findings = json_array();
	bool of_device = summary->busiest && !summary->shares_of_jobs;

	json_put(budget, "device",
		 of_device ? json_name(summary->busiest->info.name) : json_null());
	for (size_t i = 0; i < diagnosis->count; i++)
		json_array_append_new(findings, json_finding(&diagnosis->findings[i]));
	json_put(root, "verdict", json_name(diagnosis->verdict));
	json_put(root, "budget", budget);
	json_put(root, "findings", findings);
}
