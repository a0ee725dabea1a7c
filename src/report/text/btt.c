/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables of report --btt, in btt's own layout, because scripts read it. */
#include <inttypes.h>

#include "report/renderers.h"
#include "util/text.h"

#define D7 "-------"
#define D8 D7 "-"
#define D9 D8 "-"
#define D10 D9 "-"
#define D13 D10 "---"
#define D15 D13 "--"

#define FOR_EACH_ROW(dev, btt)                                                                     \
	for (const struct btt_device *(dev) = (btt)->devices;                                      \
	     (dev) < (btt)->devices + (btt)->nr_devices; (dev)++)

static const char *const phase_names[NR_BTT_PHASES] = {
	"Q2Qdm", "Q2Cdm", "Q2Q", "Q2G", "G2I", "Q2M", "I2D", "M2D", "D2C", "Q2C",
};

static struct short_text device_label(const struct btt_device *dev)
{
	struct short_text text;

	snprintf(text.s, sizeof(text.s), "(%3u,%3u)", dev->major, dev->minor);
	return text;
}

static double ratio(double part, double whole)
{
	return whole ? part / whole : 0;
}

static void section(FILE *out, const char *title)
{
	fprintf(out, "==================== %s ====================\n\n", title);
}

static void average_head(FILE *out, const char *title)
{
	fprintf(out, "%15s %13s %13s %13s %11s\n", title, "MIN", "AVG", "MAX", "N");
	fputs(D15 " " D13 " " D13 " " D13 " " D10 "-\n", out);
}

static void average_line(FILE *out, const char *name, const struct btt_average *average)
{
	if (average->count)
		fprintf(out, "%-15s %13.9f %13.9f %13.9f %11" PRIu64 "\n", name,
			(double)average->min / NS_PER_S,
			(double)average->sum / NS_PER_S / average->count,
			(double)average->max / NS_PER_S, average->count);
}

static void phase_tables(const struct btt_tables *btt, FILE *out, bool by_process)
{
	section(out, by_process ? "Per Process" : "Per Device");
	for (int phase = 0; phase < NR_BTT_PHASES; phase++) {
		if (phase < BTT_Q2Q && !btt->all.phases[phase].count)
			continue;
		average_head(out, phase_names[phase]);
		for (size_t i = 0; by_process && i < btt->nr_processes; i++) {
			AUTO_FREE char *name = text_escape(btt->processes[i].name);

			average_line(out, name, &btt->processes[i].row.phases[phase]);
		}
		FOR_EACH_ROW(dev, btt)
			if (!by_process)
				average_line(out, device_label(dev).s, &dev->row.phases[phase]);
		fputc('\n', out);
	}
}

static void all_devices(const struct btt_tables *btt, FILE *out)
{
	section(out, "All Devices");
	average_head(out, "ALL");
	for (int phase = 0; phase < NR_BTT_PHASES; phase++) {
		if (phase == BTT_Q2Q)
			fputc('\n', out);
		average_line(out, phase_names[phase], &btt->all.phases[phase]);
	}
	fputc('\n', out);
}

static void overhead_line(FILE *out, const char *name, const struct btt_row *row)
{
	static const enum btt_phase columns[] = { BTT_Q2G, BTT_G2I, BTT_Q2M, BTT_I2D, BTT_D2C };
	/* The time from Q to C, in which each piece of a split bio counts. */
	double whole_ns = (double)row->phases[BTT_Q2C].sum + row->pieces_ns;

	if (!row->phases[BTT_Q2C].count)
		return;
	fprintf(out, "%10s |", name);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		fprintf(out, " %8.4f%%",
			ratio(100 * (double)row->phases[columns[i]].sum, whole_ns));
	fputc('\n', out);
}

static void overhead(const struct btt_tables *btt, FILE *out)
{
	static const char rule[] = D10 " | " D9 " " D9 " " D9 " " D9 " " D9 "\n";

	section(out, "Device Overhead");
	fprintf(out, "%10s | %9s %9s %9s %9s %9s\n%s", "DEV", "Q2G", "G2I", "Q2M", "I2D", "D2C",
		rule);
	FOR_EACH_ROW(dev, btt)
		overhead_line(out, device_label(dev).s, &dev->row);
	if (btt->all.phases[BTT_Q2C].count)
		fputs(rule, out);
	overhead_line(out, "Overall", &btt->all);
	fputc('\n', out);
}

static void merge_line(FILE *out, const char *name, uint64_t bios, const struct btt_average *sizes)
{
	fprintf(out,
		"%10s | %8" PRIu64 " %8" PRIu64 " %7.1f | %8" PRIu64 " %8" PRIu64 " %8" PRIu64
		" %8" PRIu64 "\n",
		name, bios, sizes->count, ratio(bios, sizes->count), sizes->min,
		(uint64_t)(sizes->sum / sizes->count), sizes->max, (uint64_t)sizes->sum);
}

static void merges(const struct btt_tables *btt, FILE *out)
{
	static const char rule[] = D10 " | " D8 " " D8 " " D7 " | " D8 " " D8 " " D8 " " D8 "\n";
	static const char head[] =
		"       DEV |       #Q       #D   Ratio |   BLKmin   BLKavg   BLKmax    Total\n";
	struct btt_average all = { .min = UINT64_MAX };
	uint64_t bios = 0, rows = 0;

	section(out, "Device Merge Information");
	fprintf(out, "%s%s", head, rule);
	FOR_EACH_ROW(dev, btt) {
		if (!dev->sectors.count)
			continue;
		merge_line(out, device_label(dev).s, dev->data_bios, &dev->sectors);
		rows++;
		bios += dev->data_bios;
		all.count += dev->sectors.count;
		all.sum += dev->sectors.sum;
		all.min = MIN(all.min, dev->sectors.min);
		all.max = MAX(all.max, dev->sectors.max);
	}
	if (rows > 1) {
		fprintf(out, "%s%s", rule, head);
		merge_line(out, "TOTAL", bios, &all);
	}
	fputc('\n', out);
}

static void seek_line(FILE *out, const char *name, const struct seek_figures *seeks, bool is_device)
{
	const char *about = seeks->estimated ? "~" : "";
	AUTO_FREE char *median = xasprintf("%s%" PRIu64, about, seeks->median);

	fprintf(out, "%10s | %15" PRIu64 " %15.1f %15s | %s%" PRIu64 "(%" PRIu64 ")", name,
		seeks->count, seeks->mean, median, about, seeks->mode, seeks->mode_count);
	if (seeks->other_modes > 1)
		fprintf(out, "\n%63s...(%" PRIu64 " more)", "", seeks->other_modes);
	else if (seeks->other_modes && is_device)
		fprintf(out, " %" PRIu64, seeks->second_mode);
	fputc('\n', out);
}

static void seeks(const struct btt_tables *btt, FILE *out, bool at_issue)
{
	static const char rule[] = D10 " | " D15 " " D15 " " D15 " | " D15 "\n";
	static const char head[] =
		" |          NSEEKS            MEAN          MEDIAN | MODE           \n";
	const struct seek_figures *all = &btt->seeks[at_issue];

	section(out, at_issue ? "Device D2D Seek Information" : "Device Q2Q Seek Information");
	fprintf(out, "%10s%s%s", "DEV", head, rule);
	FOR_EACH_ROW(dev, btt)
		if (dev->seeks[at_issue].count)
			seek_line(out, device_label(dev).s, &dev->seeks[at_issue], true);
	if (all->count) {
		fprintf(out, "%s%10s%s", rule, "Overall", head);
		seek_line(out, "Average", all, false);
	}
	fputs(all->other_modes > 1 ? "\n\n" : "\n", out);
}

static void plug_times(const struct btt_tables *btt, FILE *out)
{
	static const char rule[] = D10 " | " D10 " " D10 "  | " D15 "-\n";
	static const char head[] = " |    # Plugs # Timer Us  | % Time Q Plugged\n";
	uint64_t rows = 0, ended[2] = { 0 };
	double percents = 0;

	fprintf(out, "%10s%s%s", "DEV", head, rule);
	FOR_EACH_ROW(dev, btt) {
		const struct btt_plugs *plugs = &dev->plugs;
		double percent = 100 * ratio(plugs->plugged_ns, dev->last_ns - dev->first_ns);

		if (!plugs->ended[0] && !plugs->ended[1])
			continue;
		fprintf(out, "%10s | %10" PRIu64 "(%10" PRIu64 ") | %13.9f%%\n",
			device_label(dev).s, plugs->ended[0], plugs->ended[1], percent);
		rows++;
		ended[0] += plugs->ended[0];
		ended[1] += plugs->ended[1];
		percents += percent;
	}
	if (rows > 1)
		fprintf(out, "%s%10s%s%10s | %10" PRIu64 "(%10" PRIu64 ") | %13.9f%%\n", rule,
			"Overall", head, "Average", ended[0] / rows, ended[1] / rows,
			percents / rows);
	fputc('\n', out);
}

static void unplug_line(FILE *out, const char *name, const struct btt_plugs *plugs)
{
	fprintf(out, "%10s | %10.1f   %10.1f\n", name, ratio(plugs->released[0], plugs->unplugs[0]),
		ratio(plugs->released[1], plugs->unplugs[1]));
}

static void unplugs(const struct btt_tables *btt, FILE *out)
{
	static const char rule[] = D10 " | " D10 "   " D10 "\n";
	static const char head[] = " |    IOs/Unp   IOs/Unp(to)\n";
	struct btt_plugs all = { 0 };

	fprintf(out, "%10s%s%s", "DEV", head, rule);
	FOR_EACH_ROW(dev, btt) {
		if (dev->first_ns)
			unplug_line(out, device_label(dev).s, &dev->plugs);
		for (int timer = 0; timer < 2; timer++) {
			all.unplugs[timer] += dev->plugs.unplugs[timer];
			all.released[timer] += dev->plugs.released[timer];
		}
	}
	if (all.unplugs[0] || all.unplugs[1]) {
		fprintf(out, "%s%10s%s", rule, "Overall", head);
		unplug_line(out, "Average", &all);
	}
	fputc('\n', out);
}

static void active_requests(const struct btt_tables *btt, FILE *out)
{
	static const char rule[] = D10 " | " D13 "\n";
	uint64_t rows = 0, queued = 0, waiting = 0;

	section(out, "Active Requests At Q Information");
	fprintf(out, "%10s | %13s\n%s", "DEV", "Avg Reqs @ Q", rule);
	FOR_EACH_ROW(dev, btt) {
		if (!dev->nr_queued || dev->bio_based)
			continue;
		fprintf(out, "%10s | %13.1f\n", device_label(dev).s,
			ratio(dev->waiting_sum, dev->nr_queued));
		rows++;
		queued += dev->nr_queued;
		waiting += dev->waiting_sum;
	}
	if (rows > 1)
		fprintf(out, "%s%10s | %13s\n%10s | %13.1f\n", rule, "Overall", "Avgs Reqs @ Q",
			"Average", ratio(waiting, queued));
	fputc('\n', out);
}

static void period_line(FILE *out, const char *name, const struct btt_periods *periods)
{
	fprintf(out, "%10s | %10" PRIu64 " %13.9f %13.9f %6.2f\n", name, periods->count,
		periods->mean_live_s, periods->mean_lull_s, periods->live_percent);
}

static void active_periods(const struct btt_tables *btt, FILE *out)
{
	static const char rule[] = D10 " | " D10 " " D13 " " D13 " ------\n";

	section(out, "I/O Active Period Information");
	fprintf(out, "%10s | %10s %13s %13s %6s\n%s", "DEV", "# Live", "Avg. Act", "Avg. !Act",
		"% Live", rule);
	FOR_EACH_ROW(dev, btt)
		if (dev->first_ns)
			period_line(out, device_label(dev).s, &dev->periods);
	fputs(rule, out);
	period_line(out, "Total Sys", &btt->periods);
	fputc('\n', out);
}

void render_btt(const struct report *report)
{
	const struct btt_tables *btt = report->summary->btt;
	FILE *out = report->out;

	phase_tables(btt, out, true);
	phase_tables(btt, out, false);
	all_devices(btt, out);
	overhead(btt, out);
	merges(btt, out);
	seeks(btt, out, false);
	seeks(btt, out, true);
	section(out, "Plug Information");
	plug_times(btt, out);
	unplugs(btt, out);
	active_requests(btt, out);
	active_periods(btt, out);
}
