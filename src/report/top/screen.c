/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Draws the board, and reads the keys. */
#include "report/top/board.h"

#include <curses.h>
#include <inttypes.h>
#include <langinfo.h>
#include <math.h>
#include <stdarg.h>
#include <wchar.h>

#include "report/text/text_writer.h"

#define MIN_LINES 16
#define MIN_COLUMNS 40
#define FIXED_LINES 8 /* the title, the keys, the phases and the heads */
#define MIN_HEAT_ROWS 3
#define AXIS_COLUMNS 10
#define NR_SHADES 4
#define DEVICE_ROW "%c %-10s %6s %6s %10s %6s %6s %8s %8s %8s"

bool screen_read_keys(struct view *view, const struct board *board)
{
	bool any = false;

	for (int key; (key = getch()) != ERR; any = true) {
		if (key == 'q' || key == 'Q')
			view->quit = true;
		else if (key == 'p' || key == ' ')
			view->paused = !view->paused;
		else if (key == 'h')
			view->phase = (view->phase + 1) % NR_HEAT_PHASES;
		else if ((key == KEY_UP || key == 'k') && view->device)
			view->device--;
		else if ((key == KEY_DOWN || key == 'j') && view->device + 1 < board->nr_devices)
			view->device++;
	}
	return any;
}

/* Writes as much as fits in `room` columns, and returns the rest. */
static const char *put_clipped(const char *text, int room)
{
	mbstate_t state = { 0 };

	while (*text) {
		wchar_t wide;
		size_t size = mbrtowc(&wide, text, strlen(text), &state);
		int width = size < MB_LEN_MAX ? wcwidth(wide) : -1;

		room -= width < 0 ? 1 : width;
		if (room < 0)
			break;
		if (width < 0) {
			addch('?');
			memset(&state, 0, sizeof(state));
		} else {
			addnstr(text, (int)size);
		}
		text += size < MB_LEN_MAX ? size : 1;
	}
	return text;
}

static void put_line(int *line, attr_t look, const char *fmt, ...) PRINTF(3, 4);

static void put_line(int *line, attr_t look, const char *fmt, ...)
{
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	move((*line)++, 0);
	attrset(look);
	put_clipped(text, COLS);
	attrset(A_NORMAL);
}

static void draw_devices(int *line, const struct board *board, size_t chosen, size_t rows)
{
	size_t first = chosen < rows ? 0 : chosen + 1 - rows;

	put_line(line, A_BOLD, DEVICE_ROW, ' ', "device", "r/s", "w/s", "per second", "flight",
		 "queued", "D2C p50", "D2C p99", "Q2C p99");
	for (size_t i = first; i < first + rows; i++) {
		const struct board_device *device = board->devices[i];
		const struct device_summary *dev = device->latest;
		const struct op_summary *reads = &dev->ops[CLASS_READ],
					*writes = &dev->ops[CLASS_WRITE];
		const struct dist *d2c = &dev->phases[PHASE_D2C], *q2c = &dev->phases[PHASE_Q2C];

		put_line(line, i == chosen ? A_REVERSE : A_NORMAL, DEVICE_ROW,
			 i == chosen ? '>' : ' ', device->name,
			 text_rate(summary_rate(board->interval, reads->ios)).s,
			 text_rate(summary_rate(board->interval, writes->ios)).s,
			 text_bytes(summary_rate(board->interval, reads->bytes + writes->bytes)).s,
			 text_decimal(dev->mean_in_flight).s, text_decimal(dev->mean_queued).s,
			 brief_figure(d2c, d2c->p50).s, brief_figure(d2c, d2c->p99).s,
			 brief_figure(q2c, q2c->p99).s);
	}
}

static void draw_phases(int *line, const struct board_device *device)
{
	static const enum phase shown[] = { PHASE_Q2G, PHASE_G2I, PHASE_I2D, PHASE_G2D,
					    PHASE_D2C, PHASE_I2C, PHASE_Q2C };

	for (int row = 0; row < 3; row++) {
		char text[128];
		int at = snprintf(text, sizeof(text), "  %-10.10s",
				  (const char *[]){ device->name, "p50", "p99" }[row]);

		for (size_t i = 0; i < ARRAY_SIZE(shown); i++) {
			const struct dist *dist = &device->latest->phases[shown[i]];

			at += snprintf(
				text + at, sizeof(text) - at, " %8.8s",
				row ? brief_figure(dist, row == 1 ? dist->p50 : dist->p99).s :
				      phase_defs[shown[i]].label);
		}
		put_line(line, row ? A_NORMAL : A_BOLD, "%s", text);
	}
}

struct heat {
	const struct board_device *device;
	enum heat_phase phase;
	int ages; /* intervals shown */
	int first_bin, per_row;
	double most;
};

static double heat_count(const struct heat *heat, int age, int bin, int nr_bins)
{
	const uint32_t *bins =
		heat->device->heat[(heat->device->round - age) % BOARD_HISTORY][heat->phase];
	double count = 0;

	for (int end = MIN(bin + nr_bins, BOARD_BINS); bin < end; bin++)
		count += bins[bin];
	return count;
}

/* Fits the latencies on the screen into the rows. Returns false if there are none. */
static bool fit_heat(struct heat *heat, int rows)
{
	int low = BOARD_BINS, high = -1;

	for (int age = 0; age < heat->ages; age++) {
		heat->most = MAX(heat->most, heat_count(heat, age, 0, BOARD_BINS));
		for (int bin = 0; bin < BOARD_BINS; bin++) {
			if (!heat_count(heat, age, bin, 1))
				continue;
			low = MIN(low, bin);
			high = MAX(high, bin);
		}
	}
	heat->per_row = MAX(howmany(high - low + 1, rows), 1);
	heat->first_bin = high < 0 ? 0 : low;
	return high >= 0;
}

static const char *shade(double count, double most)
{
	static const char *const blocks[NR_SHADES] = { "\u2591", "\u2592", "\u2593", "\u2588" };
	static const char *const ascii[NR_SHADES] = { ".", "+", "*", "#" };
	int level = MIN((int)(NR_SHADES * log(MAX(count, 1.0)) / log(most + 1)), NR_SHADES - 1);

	return !count ? " " : !strcmp(nl_langinfo(CODESET), "UTF-8") ? blocks[level] : ascii[level];
}

static void draw_heat(int *line, const struct board_device *device, enum heat_phase phase, int rows)
{
	struct heat heat = { .device = device, .phase = phase };

	heat.ages = MIN(MIN(COLS - AXIS_COLUMNS, BOARD_HISTORY), (int64_t)device->round);

	bool any = fit_heat(&heat, rows);

	put_line(line, A_BOLD, "  %s of %s over time, newest at the right%s",
		 phase_defs[heat_phases[phase]].label, device->name, any ? "" : ": none; try h");
	for (int row = rows - 1; row >= 0; row--) {
		int bin = heat.first_bin + row * heat.per_row;

		put_line(line, A_NORMAL, "%8s |",
			 any && bin < BOARD_BINS ? text_ns(bin ? board_bin_ns(bin) : 0).s : "");
		for (int age = 0; any && age < heat.ages; age++)
			mvaddstr(*line - 1, COLS - 1 - age,
				 shade(heat_count(&heat, age, bin, heat.per_row), heat.most));
	}
}

#define ROW_FIGURES_COLUMNS 39

/* Paths differ in their last characters, so one that does not fit is cut at its start. */
static void draw_row(int *line, const struct board_row *row)
{
	const char *name = row->name ?: "(others)";
	size_t room = MAX(COLS - ROW_FIGURES_COLUMNS, 4), length = strlen(name);
	bool cut = (*name == '/' || !strncmp(name, ">= /", 4)) && length > room;

	if (cut)
		name += length - room + strlen("...");
	while ((*name & 0xc0) == 0x80)
		name++;
	put_line(line, A_NORMAL, "  %7s %10s %7s %8s  %s%s", text_rate(row->ios_per_s).s,
		 text_bytes(row->bytes_per_s).s, text_percent(row->wait_share, 1).s,
		 row->name ? text_ns(row->p99_ns).s : "-", cut ? "..." : "", name);
}

/* The last row sums those that do not fit, unless it is the only one. */
static void draw_table(int *line, const struct board_table *table, const char *title, size_t rows)
{
	bool needs_sum = rows > 1 && board_others(table, rows).ios_per_s;
	size_t shown = MIN(table->count, rows - needs_sum);
	struct board_row others = board_others(table, shown);

	put_line(line, A_BOLD, "  %7s %10s %7s %8s  %s", "bios/s", "per second", "of wait",
		 "Q2C p99", title);
	for (size_t i = 0; i < shown; i++)
		draw_row(line, &table->rows[i]);
	if (needs_sum)
		draw_row(line, &others);
	*line += (int)(rows - shown - needs_sum);
}

/* `rows` includes the head. */
static void draw_waits(int *line, const struct board *board, int rows)
{
	put_line(line, A_BOLD, BOARD_WAIT_ROW, "calls/s", "mean wait", "call", "for", "process");
	for (int i = 0; i < MIN(rows - 1, (int)board->nr_waits); i++)
		put_line(line, A_NORMAL, "%s", board->waits[i]);
}

/* The first goes on into the lines that the others leave free. */
static void draw_findings(int line, const struct board *board, int rows)
{
	int end = line + rows;

	if (!board->nr_findings)
		put_line(&line, A_NORMAL, "No finding in the last few seconds.");
	attrset(A_BOLD);
	for (int i = 0; i < (int)board->nr_findings; i++) {
		const char *text = board->findings[i];
		int others = (int)board->nr_findings - 1 - i;

		for (bool first = true; *text && line < end - (first ? 0 : others); first = false) {
			move(line++, 0);
			text = put_clipped(text, COLS);
		}
	}
	attrset(A_NORMAL);
}

static void draw_body(int line, const struct view *view, const struct board *board)
{
	size_t chosen = MIN(view->device, board->nr_devices - 1);
	const struct board_device *device = board->devices[chosen];
	int spare = LINES - FIXED_LINES, devices = MIN((int)board->nr_devices, spare / 4);
	int processes = MIN(spare / 5, BOARD_ROWS);
	int files = device->files.count ? processes + 1 : 0; /* with their head */
	int findings = MIN(MAX(spare / 6, 1), BOARD_FINDINGS);
	int heat = spare - devices - processes - files - findings;
	int waits = MIN(MIN((int)board->nr_waits, processes) + 1, heat - MIN_HEAT_ROWS);

	waits = waits > 1 ? waits : 0;
	draw_devices(&line, board, chosen, devices);
	draw_phases(&line, device);
	draw_heat(&line, device, view->phase, MIN(heat - waits, BOARD_BINS / 2));
	draw_table(&line, &device->processes, "process", processes);
	if (files)
		draw_table(&line, &device->files, "file", files - 1);
	if (waits)
		draw_waits(&line, board, waits);
	draw_findings(line, board, findings);
}

/* Processes can wait while every disk is idle. */
static void draw_idle(int line, const struct board *board)
{
	put_line(&line, A_NORMAL, "No I/O yet.");
	if (!board->nr_waits)
		return;
	draw_waits(&line, board, LINES - FIXED_LINES);
	draw_findings(line, board, BOARD_FINDINGS);
}

void screen_draw(const struct view *view, const struct board *board)
{
	AUTO_FREE char *loss = xasprintf(", %" PRIu64 " EVENTS LOST", board->lost_events);
	int line = 0, last = LINES - 1;

	erase();
	put_line(&line, A_BOLD, "iolat top: %" PRIu64 " s%s%s",
		 (uint64_t)(board->elapsed_ns / NS_PER_S), board->lost_events ? loss : "",
		 view->paused ? ", PAUSED" : "");
	if (LINES < MIN_LINES || COLS < MIN_COLUMNS)
		put_line(&line, A_NORMAL, "Too small: it needs %dx%d.", MIN_COLUMNS, MIN_LINES);
	else if (!board->nr_devices)
		draw_idle(line, board);
	else
		draw_body(line, view, board);
	put_line(&last, A_DIM, "up/down device   h phase of the heat map   p pause   q quit");
	refresh();
}
