/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/top/board.h"

#include "diagnose/diagnose.h"
#include "report/owners.h"

const enum phase heat_phases[NR_HEAT_PHASES] = { PHASE_Q2C, PHASE_D2C, PHASE_I2C };

static void clear_processes(struct board_device *device)
{
	while (device->nr_processes)
		free(device->processes[--device->nr_processes].name);
}

static void clear_findings(struct board *board)
{
	while (board->nr_findings)
		free(board->findings[--board->nr_findings]);
}

void board_free(struct board *board)
{
	for (size_t i = 0; i < board->nr_devices; i++) {
		clear_processes(board->devices[i]);
		free(board->devices[i]->name);
		free(board->devices[i]);
	}
	clear_findings(board);
	window_totals_free(&board->totals);
}

static void fill_bins(uint32_t *bins, const struct dist *dist)
{
	memset(bins, 0, BOARD_BINS * sizeof(*bins));
	for (size_t i = 0, bin = 0; i < dist->nr_buckets; i++) {
		while (bin + 1 < BOARD_BINS && dist->buckets[i].low >= board_bin_ns(bin + 1))
			bin++;
		bins[bin] += dist->buckets[i].count;
	}
}

static void take_phases(struct board_device *device, const struct window *window)
{
	for (enum phase phase = 0; phase < NR_PHASES; phase++) {
		CLEANUP(hist_free) struct hist all = window_phase(window, phase);
		CLEANUP(dist_free) struct dist dist = hist_dist(&all);

		for (int i = 0; i < NR_HEAT_PHASES; i++)
			if (heat_phases[i] == phase)
				fill_bins(device->heat[device->round % BOARD_HISTORY][i], &dist);
		device->phases[phase] = dist;
		device->phases[phase].buckets = NULL;
		device->phases[phase].nr_buckets = 0;
	}
}

static void take_window(void *ctx, uint16_t index, const struct window *window)
{
	struct board *board = ctx;
	const struct device_info *info = &board->stats->devices[index]->info;
	const struct window_op *reads = &window->ops[CLASS_READ],
			       *writes = &window->ops[CLASS_WRITE];
	struct board_device *device = board->by_index[index];

	if (!device && window_is_idle(window) && !board->shows_idle)
		return;
	if (!device) {
		device = board->by_index[index] = xcalloc(1, sizeof(*device));
		board->devices[board->nr_devices++] = device;
		device->name = text_escape(info->name);
		device->index = index;
	}
	device->round = board->rounds;
	device->reads_per_s = window_rate(window, window_ios(reads));
	device->writes_per_s = window_rate(window, window_ios(writes));
	device->bytes_per_s = window_rate(window, reads->bytes + writes->bytes);
	device->in_flight = window_depth(window, window->in_flight_ns);
	device->queued = window_depth(window, window->queued_ns);
	take_phases(device, window);
}

static void drop_removed(struct board *board)
{
	size_t kept = 0;

	for (size_t i = 0; i < board->nr_devices; i++) {
		struct board_device *device = board->devices[i];

		if (device->round == board->rounds) {
			board->devices[kept++] = device;
			continue;
		}
		board->by_index[device->index] = NULL;
		clear_processes(device);
		free(device->name);
		free(device);
	}
	board->nr_devices = kept;
}

void board_add_round(struct board *board, const struct stats *stats, uint64_t now_ns)
{
	board->stats = stats;
	board->rounds++;
	board->elapsed_ns = now_ns - stats->start_ns;
	board->lost_events = stats_progress(stats).lost_events;
	window_round(&board->totals, stats, now_ns, take_window, board);
	drop_removed(board);
}

static void add_process(struct board_process *sum, const struct board_process *process)
{
	sum->ios_per_s += process->ios_per_s;
	sum->bytes_per_s += process->bytes_per_s;
	sum->wait_share += process->wait_share;
}

struct board_process board_others(const struct board_device *device, size_t shown)
{
	struct board_process others = device->others;

	for (size_t i = shown; i < device->nr_processes; i++)
		add_process(&others, &device->processes[i]);
	return others;
}

static void take_processes(struct board_device *device, const struct summary *summary)
{
	const struct device_summary *dev = summary_device(summary, device->index);
	const struct owners_rows *rows = &dev->owners[OWNERS_BY_PROCESS];
	double seconds = MAX((double)summary->duration_ns, 1.0) / NS_PER_S;

	clear_processes(device);
	device->others = (struct board_process){ 0 };
	for (const struct owners_row *row = rows->row; row < rows->row + rows->count; row++) {
		struct board_process process = {
			NULL,	      row->bios / seconds, row->bytes / seconds, row->wait_share,
			row->q2c.p99,
		};

		if (device->nr_processes == BOARD_PROCESSES ||
		    (!row->owner.pid && !*row->owner.comm)) {
			add_process(&device->others, &process);
			continue;
		}

		AUTO_FREE char *name = owners_process_name(row);
		AUTO_FREE char *marked = xasprintf("%s%s", row->missed_bios ? ">= " : "", name);

		process.name = text_escape(marked);
		device->processes[device->nr_processes++] = process;
	}
}

void board_take_rolling(struct board *board, const struct stats *rolling, bool replace)
{
	struct summary *summary = summary_new(rolling);
	struct diagnosis diagnosis = diagnose(summary);

	for (size_t i = 0; i < board->nr_devices; i++)
		take_processes(board->devices[i], summary);
	if (replace || diagnosis.count)
		clear_findings(board);
	for (size_t i = 0; i < MIN(diagnosis.count, (size_t)BOARD_FINDINGS); i++) {
		const struct finding *finding = &diagnosis.findings[i];
		AUTO_FREE char *line = xasprintf("%s: %s", finding->id, finding->summary);

		board->findings[board->nr_findings++] = text_escape(line);
	}
	diagnosis_free(&diagnosis);
	summary_free(summary);
}
