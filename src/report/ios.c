/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/ios.h"

#include <inttypes.h>
#include <string.h>

#include "util/text.h"

/* A request, a bio or something unfinished, in the form of a request. */
struct line {
	struct io_request rq;
	const char *state;
	uint64_t first_ns;
	uint64_t ns[NR_PHASES];
	uint32_t phases; /* BIT(phase) for each that it has */
};

static const enum phase text_phases[] = {
	PHASE_Q2G, PHASE_G2I, PHASE_I2D, PHASE_Q2D, PHASE_D2C, PHASE_Q2C,
};

static const char *const completeness_names[] = { "whole", "early", "incomplete" };

/* Writes a CSV header, a CSV row or a JSON object from the same calls. */
struct cells {
	FILE *out;
	enum ios_form form;
	bool names_only;
	bool begun;
};

/* Returns whether the value is wanted. */
static bool begin_cell(struct cells *cells, const char *name, const char *suffix, bool present)
{
	if (cells->begun)
		putc_unlocked(',', cells->out);
	cells->begun = true;
	if (cells->form == IOS_JSON)
		fprintf(cells->out, "\"%s%s\":%s", name, suffix, present ? "" : "null");
	else if (cells->names_only)
		fprintf(cells->out, "%s%s", name, suffix);
	return present && !cells->names_only;
}

static void number_cell(struct cells *cells, const char *name, const char *suffix, uint64_t value,
			bool present)
{
	if (begin_cell(cells, name, suffix, present))
		fprintf(cells->out, "%" PRIu64, value);
}

static void text_cell(struct cells *cells, const char *name, const char *bytes)
{
	if (!begin_cell(cells, name, "", bytes && *bytes))
		return;

	AUTO_FREE char *text = text_escape(bytes);
	bool json = cells->form == IOS_JSON;
	const char *quote = json || strpbrk(text, "\",; ") ? "\"" : "";

	fputs_unlocked(quote, cells->out);
	/* A leading apostrophe keeps a spreadsheet from taking the name for a formula. */
	if (!json && strchr("=+-@", *text))
		putc_unlocked('\'', cells->out);
	for (const char *c = text; *c; c++) {
		if (*c == '"' || (*c == '\\' && json))
			putc_unlocked(json ? '\\' : '"', cells->out);
		putc_unlocked(*c, cells->out);
	}
	fputs_unlocked(quote, cells->out);
}

static struct op_label label_of(const struct io_request *rq)
{
	return op_label(rq->op, rq->flags, rq->bytes);
}

static bool has_sector(const struct io_request *rq)
{
	return rq->op != OP_FLUSH && rq->op != OP_PASSTHROUGH &&
	       !op_is_empty_flush(rq->op, rq->flags, rq->bytes);
}

static void put_cells(const struct ios_printer *printer, const struct line *line, bool names_only)
{
	static const struct owner nobody;
	struct cells cells = { printer->out, printer->form, names_only, false };
	const struct io_request *rq = &line->rq;
	const struct owner *owner = rq->owner ?: &nobody;
	bool empty_flush = op_is_empty_flush(rq->op, rq->flags, rq->bytes);

	fputs_unlocked(printer->form == IOS_JSON ? "{" : "", printer->out);
	number_cell(&cells, "time", "_ns", filter_clock(printer->filter, line->first_ns), true);
	text_cell(&cells, "device", names_only ? NULL : printer->device_names[rq->dev]);
	text_cell(&cells, "op", empty_flush ? "empty-flush" : op_defs[rq->op].name);
	text_cell(&cells, "rwbs", label_of(rq).s);
	number_cell(&cells, "sector", "", rq->sector, has_sector(rq));
	number_cell(&cells, "bytes", "", rq->bytes, true);
	number_cell(&cells, "bios", "", rq->nr_bios, rq->nr_bios);
	number_cell(&cells, "depth", "", rq->depth, rq->depth);
	number_cell(&cells, "requeues", "", rq->nr_requeues, true);
	text_cell(&cells, "error", rq->error ? error_name(rq->error) : NULL);
	text_cell(&cells, "state", line->state);
	number_cell(&cells, "pid", "", owner->pid, rq->owner);
	number_cell(&cells, "tid", "", owner->tid, rq->owner);
	text_cell(&cells, "comm", owner->comm);
	text_cell(&cells, "cgroup", cgroup_name_of(&printer->cgroups, owner->cgroup));
	for (int stage = 0; stage < NR_STAGES; stage++)
		number_cell(&cells, stage_names[stage], "_at_ns",
			    filter_clock(printer->filter, rq->at[stage]), rq->at[stage]);
	for (int phase = 0; phase <= PHASE_Q2C; phase++)
		number_cell(&cells, phase_defs[phase].name, "_ns", line->ns[phase],
			    line->phases & BIT(phase));

	const struct file *file = file_names_find(&printer->files, owner->file);

	text_cell(&cells, "file_kind",
		  owner->file ? file_kind_names[file_kind_of(owner->file)] : NULL);
	number_cell(&cells, "inode", "", file ? file->name.inode : 0, file);
	text_cell(&cells, "path", file ? file->path : NULL);
	fputs_unlocked(printer->form == IOS_JSON ? "}\n" : "\n", printer->out);
}

static void put_count(FILE *out, int width, uint64_t value, bool present)
{
	if (present)
		fprintf(out, " %*" PRIu64, width, value);
	else
		fprintf(out, " %*s", width, "-");
}

static void put_text(const struct ios_printer *printer, const struct line *line)
{
	const struct io_request *rq = &line->rq;
	uint64_t time_ns = filter_clock(printer->filter, line->first_ns);
	AUTO_FREE char *device = text_escape(printer->device_names[rq->dev]);
	AUTO_FREE char *comm = text_escape(rq->owner && *rq->owner->comm ? rq->owner->comm : "-");
	FILE *out = printer->out;

	fprintf(out, "%5llu.%09llu %-8s %-4s", time_ns / NS_PER_S, time_ns % NS_PER_S, device,
		label_of(rq).s);
	put_count(out, 11, rq->sector, has_sector(rq));
	put_count(out, 8, rq->bytes, true);
	put_count(out, 4, rq->nr_bios, rq->nr_bios);
	put_count(out, 5, rq->depth, rq->depth);
	put_count(out, 3, rq->nr_requeues, true);
	for (size_t i = 0; i < ARRAY_SIZE(text_phases); i++) {
		uint64_t ns = line->ns[text_phases[i]];

		if (line->phases & BIT(text_phases[i]))
			fprintf(out, " %6llu.%03llu", ns / NS_PER_US, ns % NS_PER_US);
		else
			fprintf(out, " %10s", "-");
	}
	fprintf(out, " %-10s", rq->error ? error_name(rq->error) : line->state);
	put_count(out, 7, rq->owner ? rq->owner->pid : 0, rq->owner);
	if (!printer->has_files) {
		fprintf(out, " %s\n", comm);
		return;
	}

	uint64_t id = rq->owner && rq->owner->file != FILE_NO_DATA ? rq->owner->file : 0;
	AUTO_FREE char *label = file_label(id, file_names_find(&printer->files, id));
	AUTO_FREE char *file = text_escape(id ? label : "-");

	fprintf(out, " %-15s %s\n", comm, file);
}

void ios_print_head(const struct ios_printer *printer)
{
	if (printer->form == IOS_CSV)
		put_cells(printer, &(struct line){ 0 }, true);
	if (printer->form != IOS_TEXT)
		return;
	fprintf(printer->out, "%15s %-8s %-4s %11s %8s %4s %5s %3s", "TIME_s", "DEVICE", "RWBS",
		"SECTOR", "BYTES", "BIOS", "DEPTH", "REQ");
	for (size_t i = 0; i < ARRAY_SIZE(text_phases); i++)
		fprintf(printer->out, " %7s_us", phase_defs[text_phases[i]].label);
	fprintf(printer->out, " %-10s %7s %s\n", "STATE", "PID",
		printer->has_files ? "COMM            FILE" : "COMM");
}

static void print_line(const struct ios_printer *printer, struct line *line)
{
	uint64_t *at = line->rq.at;

	for (int stage = 0; !line->first_ns && stage < NR_STAGES; stage++)
		line->first_ns = at[stage];
	if (line->rq.completeness == IO_INCOMPLETE)
		memset(line->rq.at, 0, sizeof(line->rq.at));
	line->phases = io_request_phases(&line->rq, line->ns);
	if (at[STAGE_QUEUE] && at[STAGE_COMPLETE]) {
		line->ns[PHASE_Q2C] = at[STAGE_COMPLETE] - at[STAGE_QUEUE];
		line->phases |= BIT(PHASE_Q2C);
	}
	if (printer->form == IOS_TEXT)
		put_text(printer, line);
	else
		put_cells(printer, line, false);
}

static void on_request(void *ctx, const struct io_request *rq)
{
	const struct ios_printer *printer = ctx;

	if (filter_takes_request(printer->filter, rq))
		print_line(
			printer,
			&(struct line){ .rq = *rq, .state = completeness_names[rq->completeness] });
}

/* Prints the bios that have no request: those of bio-based devices, and early failures. */
static void on_bio(void *ctx, const struct io_bio *bio, const struct io_request *last)
{
	const struct ios_printer *printer = ctx;

	if (bio->had_request || !bio->queue_ns || !filter_takes_bio(printer->filter, bio))
		return;

	struct io_request rq = {
		.at = { [STAGE_QUEUE] = bio->queue_ns, [STAGE_COMPLETE] = bio->end_ns },
		.sector = bio->sector,
		.bytes = bio->bytes,
		.nr_bios = 1,
		.error = bio->error,
		.dev = bio->dev,
		.op = bio->op,
		.flags = bio->flags,
		.completeness = bio->completeness,
		.owner = &bio->owner,
	};

	print_line(printer,
		   &(struct line){ .rq = rq, .state = completeness_names[bio->completeness] });
}

static void on_unfinished(void *ctx, const struct io_open *io)
{
	const struct ios_printer *printer = ctx;
	struct io_request rq = {
		.sector = io->sector,
		.bytes = io->bytes,
		.dev = io->dev,
		.op = io->op,
		.flags = io->flags,
		.owner = io->owner.tid || *io->owner.comm ? &io->owner : NULL,
	};

	if (filter_takes_open(printer->filter, io))
		print_line(printer, &(struct line){ .rq = rq,
						    .state = "unfinished",
						    .first_ns = io->since_ns });
}

struct io_observer ios_observer(struct ios_printer *printer)
{
	return (struct io_observer){
		.ctx = printer,
		.request = on_request,
		.bio = on_bio,
		.unfinished = on_unfinished,
	};
}

void ios_printer_feed(struct ios_printer *printer, const struct event *ev)
{
	if (ev->type == EV_DEVICE)
		printer->device_names[ev->dev] = xstrdup(ev->device->name);
	else if (ev->type == EV_CGROUP)
		cgroup_names_set(&printer->cgroups, ev->cgroup);
	else if (ev->type == EV_FILE)
		file_names_set(&printer->files, ev->file, ev->time_ns);
	else if (ev->type == EV_START)
		printer->has_files = ev->trace->features & FEATURE_FILES;
}

void ios_printer_free(struct ios_printer *printer)
{
	for (size_t i = 0; i < MAX_DEVICES; i++)
		free(printer->device_names[i]);
	cgroup_names_free(&printer->cgroups);
	file_names_free(&printer->files);
}
