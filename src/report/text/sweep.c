/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <math.h>

#include "report/comparison.h"
#include "report/text/text_writer.h"

#define ROW "%-11s %7s %10s %8s %8s %8s %8s %8s %9s%s%s"

static struct short_text time_text(double ns)
{
	return isnan(ns) ? (struct short_text){ "-" } : text_ns(ns);
}

static void show_point(struct text_writer *writer, const struct sweep *sweep, size_t index,
		       const char *mark)
{
	const struct sweep_point *point = &sweep->points[index];
	const double *figures = point->figures;
	struct short_text in_flight = { "-" };

	if (!isnan(figures[FIGURE_IN_FLIGHT]))
		in_flight = text_decimal(figures[FIGURE_IN_FLIGHT]);
	writer_line(writer, ROW, sweep_value_at(sweep, index, sweep->inner)->text,
		    text_rate(figures[FIGURE_IOPS]).s, text_bytes(figures[FIGURE_BANDWIDTH]).s,
		    time_text(figures[FIGURE_LAT]).s, time_text(figures[FIGURE_Q2G]).s,
		    time_text(figures[FIGURE_QUEUED]).s, time_text(figures[FIGURE_D2C]).s,
		    time_text(figures[FIGURE_Q2C_P99]).s, in_flight.s, mark,
		    point->exact ? "" : " (loss)");
}

static void show_knee(struct text_writer *writer, const struct sweep *sweep,
		      const struct sweep_curve *curve)
{
	const char *key = sweep_key_names[sweep->inner];
	const char *knee = sweep_value_at(sweep, curve->first + curve->knee, sweep->inner)->text;
	const char *what = sweep_throughput(sweep) == FIGURE_IOPS ? "IOPS" : "bandwidth";
	const char *margin = curve->is_close ? ", but by less than 10%" : "";

	if (sweep_key_is_name(sweep->inner))
		writer_phrase(writer, "", "%s gave the most IOPS%s.", knee, margin);
	else if (!sweep_key_is_load(sweep->inner))
		writer_phrase(writer, "", "%s=%s gave the most IOPS%s.", key, knee, margin);
	else if (curve->still_rising)
		writer_phrase(writer, "", "No knee: %s is still rising at %s=%s.", what, key, knee);
	else
		writer_phrase(writer, "",
			      "The knee is at %s=%s, the least to give 90%% of the best %s.", key,
			      knee, what);
	writer_end(writer);
}

static void show_model(struct text_writer *writer, const struct sweep_curve *curve)
{
	const struct depth_model *model = &curve->model;

	if (!curve->has_model) {
		writer_line(writer, "The model of depth needs %d points with I/O.",
			    MODEL_MIN_SAMPLES);
		return;
	}
	writer_line(
		writer,
		"IOPS(n) = n / (n*T_issue + T_delay + n(n-1)/2*T_move), with n I/Os outstanding:");
	writer_line(writer,
		    "  T_issue %s, T_delay %s, T_move %s; error %.1f%% RMS, %.1f%% at worst",
		    text_ns(model->times_ns[T_ISSUE]).s, text_ns(model->times_ns[T_DELAY]).s,
		    text_ns(model->times_ns[T_MOVE]).s, 100 * model->rms_error,
		    100 * model->worst_error);
	if (!model->fits)
		writer_alert(writer,
			     "  The model does not fit these points; its times mean little here.");
}

static void show_findings(struct text_writer *writer, const struct sweep *sweep,
			  const struct sweep_curve *curve)
{
	for (size_t i = curve->first; i < curve->first + curve->count; i++)
		if (*sweep->points[i].finding)
			writer_phrase(writer, ", ", "%s%s at %s=%s",
				      writer->column ? "" : "Findings: ", sweep->points[i].finding,
				      sweep_key_names[sweep->inner],
				      sweep_value_at(sweep, i, sweep->inner)->text);
	writer_end(writer);
}

static void show_curve(struct text_writer *writer, const struct sweep *sweep,
		       const struct sweep_curve *curve)
{
	AUTO_FREE char *settings = sweep_describe(sweep, curve->first, sweep->inner);
	const char *mark = sweep_key_is_load(sweep->inner) ? " <- knee" : " <- best";
	bool judged = !sweep_has_drifted(sweep);

	if (*settings)
		writer_line(writer, "With %s:", settings);
	writer_line(writer, ROW, sweep_key_names[sweep->inner], "IOPS", "per second", "lat", "Q2G",
		    "queued", "D2C", "Q2C p99", "in flight", "", "");
	for (size_t i = 0; i < curve->count; i++)
		show_point(writer, sweep, curve->first + i,
			   judged && i == curve->knee && !curve->still_rising ? mark : "");
	if (judged && curve->count > 1)
		show_knee(writer, sweep, curve);
	if (judged && (sweep->inner == VARY_QD || sweep->inner == VARY_NUMJOBS))
		show_model(writer, curve);
	show_findings(writer, sweep, curve);
}

static void show_repeat(struct text_writer *writer, const struct sweep *sweep)
{
	AUTO_FREE char *settings = sweep_describe(sweep, 0, NR_SWEEP_KEYS);
	const double *first = sweep->points[0].figures, *again = sweep->repeat.figures;

	writer_phrase(writer, "",
		      "Run again at the end, %s gave %s IOPS at %s; at first, %s at %s.", settings,
		      text_rate(again[FIGURE_IOPS]).s, time_text(again[FIGURE_LAT]).s,
		      text_rate(first[FIGURE_IOPS]).s, time_text(first[FIGURE_LAT]).s);
	writer_end(writer);
	if (!sweep_has_drifted(sweep))
		return;
	writer_alert(writer, "The speed changed during the sweep, so no point is named as the %s.",
		     sweep_key_is_load(sweep->inner) ? "knee" : "best");
	writer_line(
		writer,
		"A cache or burst credits may have run out, or other work came and went. Try longer runs.");
}

void report_sweep_text(const struct sweep *sweep, FILE *out, bool colour)
{
	struct text_writer writer = { .out = out, .colour = colour };

	for (size_t i = 0; i < sweep_count_curves(sweep); i++) {
		struct sweep_curve curve = sweep_curve(sweep, i);

		if (i)
			writer_line(&writer, "%s", "");
		show_curve(&writer, sweep, &curve);
	}
	if (sweep->has_repeat)
		show_repeat(&writer, sweep);
	if (sweep->nr_measured < sweep->nr_points)
		writer_alert(&writer, "The sweep stopped after %zu of its %zu points.",
			     sweep->nr_measured, sweep->nr_points);
}
