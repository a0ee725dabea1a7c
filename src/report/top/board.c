/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/top/board.h"

#include "diagnose/chain.h"
#include "diagnose/diagnose.h"
#include "report/files.h"
#include "report/text/sections.h"

/* The processes and the findings cover up to this much time, and then start afresh. */
#define RECENT_NS (5 * NS_PER_S)

const enum phase heat_phases[NR_HEAT_PHASES] = { PHASE_Q2C, PHASE_D2C, PHASE_I2C };

static void clear_table(struct board_table *table)
{
	while (table->count)
		free(table->rows[--table->count].name);
	table->others = (struct board_row){ 0 };
}

static void clear_tables(struct board_device *device)
{
	clear_table(&device->processes);
	clear_table(&device->files);
}

static void clear_findings(struct board *board)
{
	while (board->nr_findings)
		free(board->findings[--board->nr_findings]);
}

static void clear_waits(struct board *board)
{
	while (board->nr_waits)
		free(board->waits[--board->nr_waits]);
}

void board_free(struct board *board)
{
	for (size_t i = 0; i < board->nr_devices; i++) {
		clear_tables(board->devices[i]);
		free(board->devices[i]->name);
		free(board->devices[i]);
	}
	clear_findings(board);
	clear_waits(board);
	summary_free(board->interval);
	summary_free(board->previous);
	summary_free(board->recent_start);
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

static void take_device(struct board *board, const struct device_summary *dev)
{
	struct board_device *device = board->by_index[dev->index];

	if (!device && !dev->loaded && !board->shows_idle)
		return;
	if (!device) {
		device = board->by_index[dev->index] = xcalloc(1, sizeof(*device));
		board->devices[board->nr_devices++] = device;
		device->name = text_escape(dev->info.name);
		device->index = dev->index;
	}
	device->round = board->rounds;
	device->latest = dev;
	for (int i = 0; i < NR_HEAT_PHASES; i++)
		fill_bins(device->heat[device->round % BOARD_HISTORY][i],
			  &dev->phases[heat_phases[i]]);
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
		clear_tables(device);
		free(device->name);
		free(device);
	}
	board->nr_devices = kept;
}

static void add_row(struct board_row *sum, const struct board_row *row)
{
	sum->ios_per_s += row->ios_per_s;
	sum->bytes_per_s += row->bytes_per_s;
	sum->wait_share += row->wait_share;
}

struct board_row board_others(const struct board_table *table, size_t shown)
{
	struct board_row others = table->others;

	for (size_t i = shown; i < table->count; i++)
		add_row(&others, &table->rows[i]);
	return others;
}

static void take_table(struct board_table *table, const struct summary *summary,
		       const struct device_summary *dev, enum owners_view view)
{
	const struct owners_rows *rows = &dev->owners[view];
	double seconds = MAX((double)summary->duration_ns, 1.0) / NS_PER_S;

	for (const struct owners_row *row = rows->row; row < rows->row + rows->count; row++) {
		struct board_row shown = {
			NULL,	      row->bios / seconds, row->bytes / seconds, row->wait_share,
			row->q2c.p99,
		};

		if (table->count == BOARD_ROWS ||
		    (!row->owner.pid && !*row->owner.comm && !row->owner.file)) {
			add_row(&table->others, &shown);
			continue;
		}

		AUTO_FREE char *name = view == OWNERS_BY_FILE ? files_row_name(row) :
								owners_process_name(summary, row);
		AUTO_FREE char *marked = xasprintf("%s%s", row->missed_bios ? ">= " : "", name);

		shown.name = text_escape(marked);
		table->rows[table->count++] = shown;
	}
}

static void take_tables(struct board_device *device, const struct summary *summary)
{
	const struct device_summary *dev = summary_device(summary, device->index);

	clear_tables(device);
	take_table(&device->processes, summary, dev, OWNERS_BY_PROCESS);
	if (files_tell_something(&dev->owners[OWNERS_BY_FILE]))
		take_table(&device->files, summary, dev, OWNERS_BY_FILE);
}

static void take_waits(struct board *board, const struct summary *summary)
{
	const struct wait_rows *rows = &summary->waits.processes;

	clear_waits(board);
	for (size_t i = 0; i < rows->count && board->nr_waits < BOARD_ROWS; i++) {
		const struct wait_row *row = &rows->row[i];

		if (!waits_row_is_shown(row))
			continue;

		AUTO_FREE char *name = waits_process_name(summary, row);
		AUTO_FREE char *causes = causes_in_words(row->sums.causes, 2);
		AUTO_FREE char *line = xasprintf(
			BOARD_WAIT_ROW, text_rate(summary_rate(summary, row->sums.count)).s,
			text_ns((double)row->sums.ns / row->sums.count).s,
			wait_call_names[row->call], causes, name);

		board->waits[board->nr_waits++] = text_escape(line);
	}
}

/* The earlier findings stay on the screen unless `replace` is set or there are new ones. */
static void take_recent(struct board *board, const struct summary *summary, bool replace)
{
	struct diagnosis diagnosis = diagnose(summary);

	for (size_t i = 0; i < board->nr_devices; i++)
		take_tables(board->devices[i], summary);
	take_waits(board, summary);
	if (replace || diagnosis.count)
		clear_findings(board);
	for (size_t i = 0; i < MIN(diagnosis.count, (size_t)BOARD_FINDINGS); i++) {
		const struct finding *finding = &diagnosis.findings[i];
		AUTO_FREE char *line = xasprintf("%s: %s", finding->id, finding->summary);

		board->findings[board->nr_findings++] = text_escape(line);
	}
	diagnosis_free(&diagnosis);
}

void board_add(struct board *board, const struct summary *summary)
{
	summary_free(board->interval);

	struct summary *interval = board->interval = summary_between(board->previous, summary);
	CLEANUP(summary_cleanup)
	struct summary *recent = summary_between(board->recent_start, summary);
	bool is_old = recent->duration_ns >= RECENT_NS;

	board->rounds++;
	board->elapsed_ns = interval->end_ns - interval->trace_start_ns;
	board->lost_events += summary_lost_events(interval);
	for (size_t i = 0; i < interval->nr_indexes; i++)
		if (summary_covers(interval, interval->by_index[i]))
			take_device(board, interval->by_index[i]);
	drop_removed(board);
	take_recent(board, recent, is_old);
	summary_free(board->previous);
	board->previous = summary_ref(summary);
	if (is_old) {
		summary_free(board->recent_start);
		board->recent_start = summary_ref(summary);
	}
}
