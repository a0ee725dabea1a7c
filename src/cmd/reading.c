/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cmd/reading.h"

#include <signal.h>
#include <sys/stat.h>

#include "capture/from_events.h"
#include "cmd/window.h"

static bool is_live(const struct options *options)
{
	if (options->command != CMD_EVENTS && options->command != CMD_IOS)
		return false;
	if (options_generate(options) || options->child_argv)
		return true;
	for (size_t i = 0; i < options->operands.count; i++)
		if (input_exists(options->operands.word[i]))
			return false;
	return options->operands.count;
}

static void ignore_signal(int signal)
{
}

/*
 * Ctrl-C also ends the blktrace that writes to the pipe. iolat survives the first Ctrl-C, so that
 * it can read to the end of the pipe and report. A second one ends it.
 */
static void survive_first_interrupt(const struct words *operands)
{
	struct sigaction once = { .sa_handler = ignore_signal, .sa_flags = SA_RESETHAND };
	struct stat st;

	if (operands->count == 1 && !strcmp(operands->word[0], "-") && !fstat(STDIN_FILENO, &st) &&
	    S_ISFIFO(st.st_mode))
		sigaction(SIGINT, &once, NULL);
}

static int open_files(struct reading *reading, const struct options *options, struct error *err)
{
	static const char *standard_input = "-";
	struct words operands = options->operands;

	if (options->child_argv)
		return fail(err, EINVAL, "a COMMAND goes with a live trace, not with files");
	if (options->duration_ns || options->buffer_bytes)
		return fail(err, EINVAL, "--%s is for a live trace, and these are files",
			    options->duration_ns ? "duration" : "buffer");
	if (!operands.count && !isatty(STDIN_FILENO))
		operands = (struct words){ &standard_input, 1 };
	survive_first_interrupt(&operands);
	return input_open(operands.word, operands.count, &reading->input, err) ?:
		       input_set_format(reading->input, options->input_format, err);
}

int reading_open(struct reading *reading, const struct options *options, struct error *err)
{
	struct session *session = &reading->session;
	int ret = selection_parse(options, &session->selection, err);

	if (ret)
		return ret;
	if (is_live(options) && options->input_format)
		return fail(err, EINVAL, "--input-format is for files, and this is a live trace");
	if (is_live(options) && window_needs_clock(&session->selection))
		return fail(err, EINVAL, "--since and --until take the wall clock only for files");
	ret = is_live(options) ? live_open(options_for_live(options), &session->live, err) :
				 open_files(reading, options, err);
	ret = ret ?: results_open(&session->results, options_for_results(options), err);
	if (ret)
		return ret;
	reading->no_paths = options->no_paths;
	if (session->live)
		reading->lines = lines_open(session);
	else if (options->command != CMD_REPORT || options->btt || *session->selection.text)
		reading->input->needs_ios = true;
	return 0;
}

void reading_free(struct reading *reading)
{
	session_free(&reading->session);
	input_free(&reading->input);
}

FILE *reading_output(struct reading *reading)
{
	FILE *direct = output_begin(&reading->session.results.output);

	return reading->lines ?: direct;
}

static void drop_paths(void *next, const struct event *ev)
{
	struct event bare = *ev;
	struct file_name name;

	if (ev->type == EV_FILE) {
		name = (struct file_name){ ev->file->id, ev->file->inode, "",
					   .deleted = ev->file->deleted };
		bare.file = &name;
	}
	event_send(next, &bare);
}

int reading_send_events(struct reading *reading, struct event_sink next, struct error *err)
{
	struct event_sink sink =
		reading->no_paths ? (struct event_sink){ drop_paths, &next } : next;
	int ret = reading->input ? window_read_events(&reading->session.selection, reading->input,
						      &sink, err) :
				   session_run(&reading->session, sink, err);

	reading->delivered = reading->input ? !ret : reading->session.live->started;
	return ret;
}

struct record_filter {
	const struct filter_spec *spec;
	struct table names; /* of struct blk_name */
	void (*take)(void *ctx, const struct blk_record *record, const char *comm);
	void *ctx;
	uint64_t nr_events;
	/* Only for a capture that is narrowed by the wall clock. */
	struct window window;
	const struct input_info *capture;
};

static bool takes_class(const struct filter_spec *spec, const struct blk_record *record)
{
	enum io_op op = blk_op(record);
	bool is_io = blk_is_event(record) && record->action != BLK_PLUG &&
		     record->action != BLK_UNPLUG && record->action != BLK_TIMER_UNPLUG;
	/* The C of an empty flush has lost the flag. */
	bool ends_flush = op == OP_WRITE && !record->bytes && !record->sector;

	if (!is_io)
		return !spec->classes;
	return filter_spec_takes_class(
		spec, ends_flush ? CLASS_FLUSH : op_classify(op, blk_flags(record), record->bytes));
}

static void filter_record(void *ctx, const struct blk_record *record)
{
	struct record_filter *filter = ctx;
	struct owner running = { .pid = record->pid, .tid = record->pid };

	if (record->action == BLK_NAME)
		blk_names_set(&filter->names, record->pid, record->comm);
	if (record->action == BLK_NAME || record->action == BLK_GAP)
		return;
	filter->nr_events++;
	if (filter->capture) {
		if (!filter->window.begun && blk_is_event(record))
			window_begin(&filter->window, filter->capture->zero_unix_ns,
				     record->time_ns);
		filter->window.last_ns = record->time_ns;
		if (!filter->window.placed)
			return;
	}
	memcpy(running.comm, blk_names_get(&filter->names, record->pid), sizeof(running.comm));
	if (filter_spec_takes_time(filter->spec, record->time_ns) &&
	    takes_class(filter->spec, record) && filter_spec_takes_owner(filter->spec, &running))
		filter->take(filter->ctx, record, running.comm);
}

static int read_capture(struct reading *reading, struct record_filter *filter, struct error *err)
{
	filter->window.spec = &reading->session.selection;
	if (window_needs_clock(filter->spec))
		filter->capture = &reading->input->info;

	int ret = input_read_records(reading->input, &(struct blk_sink){ filter_record, filter },
				     err);

	return ret || !filter->capture ? ret : window_check(&filter->window, err);
}

enum exit_status reading_send_records(struct reading *reading,
				      void (*take)(void *ctx, const struct blk_record *record,
						   const char *comm),
				      void *ctx)
{
	struct record_filter filter = { &reading->session.selection, .take = take, .ctx = ctx };
	struct blk_sink records = { filter_record, &filter };
	struct to_blk *converter = to_blk_new(&records);
	struct error err;

	table_init(&filter.names, sizeof(struct blk_name));

	int ret = !reading->input || reading->input->is_recording ?
			  reading_send_events(reading, to_blk_sink(converter), &err) :
			  read_capture(reading, &filter, &err);
	const struct input_info *input = reading->input ? &reading->input->info : NULL;
	uint64_t lost = converter->lost_events;
	bool damaged = !ret && input && input->damaged;
	bool serious = damaged || (!ret && input && (input->lacks_cpu_0 || input->losses)) ||
		       lost * 1000 > filter.nr_events;

	to_blk_free(converter);
	table_destroy(&filter.names);
	if (!ret)
		reading_output(reading);
	if (lost)
		notice("the trace is not exact: %" PRIu64 " events were lost", lost);
	if (!ret && input)
		input_warn_of_gaps(input);
	if (damaged)
		notice("the input is damaged: %s", input->first_fault);
	return session_close(&reading->session, serious ? EXIT_LOSSY : EXIT_DONE, ret, &err);
}
