/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <math.h>

#include "report/comparison.h"
#include "report/json/json.h"

static const char *const figure_keys[NR_SWEEP_FIGURES] = {
	[FIGURE_IOPS] = "iops",
	[FIGURE_BANDWIDTH] = "bytes_per_s",
	[FIGURE_LAT] = "lat_mean_ns",
	[FIGURE_Q2G] = "q2g_mean_ns",
	[FIGURE_QUEUED] = "queued_mean_ns",
	[FIGURE_D2C] = "d2c_mean_ns",
	[FIGURE_Q2C] = "q2c_mean_ns",
	[FIGURE_Q2C_P99] = "q2c_p99_ns",
	[FIGURE_IN_FLIGHT] = "in_flight_mean",
	[FIGURE_OUTSTANDING] = "outstanding",
};

static json_t *json_value(const struct sweep *sweep, size_t point, enum sweep_key key)
{
	const struct sweep_value *value = sweep_value_at(sweep, point, key);

	return sweep_key_is_name(key) ? json_string(value->text) :
					json_integer((json_int_t)value->number);
}

static json_t *json_settings(const struct sweep *sweep, size_t point, enum sweep_key end)
{
	json_t *settings = json_object();

	for (enum sweep_key key = 0; key < end; key++)
		if (sweep->axes[key].count)
			json_put(settings, sweep_key_names[key], json_value(sweep, point, key));
	return settings;
}

static json_t *json_point(const struct sweep *sweep, size_t index, const struct sweep_point *point)
{
	json_t *object =
		json_pack("{so sb ss?}", "value", json_value(sweep, index, sweep->inner), "exact",
			  point->exact, "finding", *point->finding ? point->finding : NULL);

	for (int i = 0; i < NR_SWEEP_FIGURES; i++)
		json_put(object, figure_keys[i],
			 isnan(point->figures[i]) ? json_null() : json_real(point->figures[i]));
	return object;
}

static json_t *json_model(const struct depth_model *model)
{
	return json_pack("{sb sf sf sf sf sf}", "fits", model->fits, "t_issue_ns",
			 model->times_ns[T_ISSUE], "t_delay_ns", model->times_ns[T_DELAY],
			 "t_move_ns", model->times_ns[T_MOVE], "rms_error", model->rms_error,
			 "worst_error", model->worst_error);
}

static json_t *json_curve(const struct sweep *sweep, const struct sweep_curve *curve)
{
	json_t *points = json_array();

	for (size_t i = curve->first; i < curve->first + curve->count; i++)
		json_array_append_new(points, json_point(sweep, i, &sweep->points[i]));
	return json_pack("{so so so sb so}", "settings",
			 json_settings(sweep, curve->first, sweep->inner), "points", points, "knee",
			 json_value(sweep, curve->first + curve->knee, sweep->inner),
			 "still_rising", curve->still_rising, "model",
			 curve->has_model ? json_model(&curve->model) : json_null());
}

json_t *json_sweep(const struct sweep *sweep)
{
	json_t *curves = json_array();

	for (size_t i = 0; i < sweep_count_curves(sweep); i++) {
		struct sweep_curve curve = sweep_curve(sweep, i);

		json_array_append_new(curves, json_curve(sweep, &curve));
	}
	return json_pack("{si ss sb so so? sb}", "schema", 1, "varies",
			 sweep_key_names[sweep->inner], "complete",
			 sweep->nr_measured == sweep->nr_points, "curves", curves, "repeat",
			 sweep->has_repeat ? json_point(sweep, 0, &sweep->repeat) : NULL, "drifted",
			 sweep_has_drifted(sweep));
}
