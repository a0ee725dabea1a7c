/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Does with a file's bytes what the commands do. `choice` picks the command and its filter. */
#pragma once

#include <assert.h>

#include "capture/capture.h"
#include "capture/from_events.h"
#include "capture/print.h"
#include "report.h"
#include "report/ios.h"
#include "session/analysis.h"
#include "session/input.h"
#include "stats/btt.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Holds a reader to the rules of model/event.h. */
struct stream_check {
	struct event_sink next;
	uint64_t now_ns;
	size_t nr_devices;
	bool started, ended;
};

static void check_event(void *ctx, const struct event *ev)
{
	struct stream_check *check = ctx;

	assert(!check->ended);
	if (ev->type == EV_DEVICE) {
		assert(ev->dev == check->nr_devices);
		check->nr_devices++;
	} else {
		assert(check->started != (ev->type == EV_START));
		check->started = true;
	}
	if (ev->type < NR_BLOCK_EVENTS || ev->type == EV_START) {
		assert(ev->time_ns && ev->time_ns >= check->now_ns);
		check->now_ns = ev->time_ns;
	}
	if (ev->type < NR_BLOCK_EVENTS)
		assert(ev->dev < check->nr_devices && ev->op < NR_OPS &&
		       (ev->type != EV_QUEUE || ev->owner));
	check->ended = ev->type == EV_END;
	event_send(&check->next, ev);
}

static bool read_checked(struct input *input, struct event_sink next)
{
	struct stream_check check = { .next = next };
	struct error err;
	int ret = input_read_events(input, &(struct event_sink){ check_event, &check }, &err);

	assert(ret ? !check.started : check.ended);
	return !ret;
}

static void run_report(struct input *input, const struct filter_spec *spec, FILE *out)
{
	CLEANUP(analysis_free) struct analysis analysis = { 0 };

	analysis_init(&analysis, &(struct analysis_options){ .selection = spec });
	if (!read_checked(input, analysis_sink(&analysis)))
		return;

	struct summary *summary = summary_new(analysis.stats);

	report_write(REPORT_TEXT, summary, out, false);
	report_write(REPORT_JSON, summary, out, false);
	report_write(REPORT_FIO_JSON, summary, out, false);
	summary_free(summary);
}

static void run_btt(struct input *input, const struct filter_spec *spec, FILE *out)
{
	CLEANUP(analysis_free) struct analysis analysis = { 0 };

	analysis_init(&analysis, &(struct analysis_options){ spec, .follower_selects = true });

	struct btt *btt = btt_new(analysis.filter);

	analysis_follow(&analysis,
			&(struct follower){ .io = btt_observer(btt), .events = btt_sink(btt) });
	if (read_checked(input, analysis_sink(&analysis))) {
		analysis.stats->btt = btt;

		CLEANUP(summary_cleanup) struct summary *summary = summary_new(analysis.stats);

		report_write(REPORT_BTT, summary, out, false);
	}
	btt_free(btt);
}

static void feed_printer(void *printer, const struct event *ev)
{
	ios_printer_feed(printer, ev);
}

static void run_ios(struct input *input, const struct filter_spec *spec, enum ios_form form,
		    FILE *out)
{
	CLEANUP(analysis_free) struct analysis analysis = { 0 };

	analysis_init(&analysis, &(struct analysis_options){ spec, .follower_selects = true });

	CLEANUP(ios_printer_free)
	struct ios_printer printer = { .out = out, .form = form, .filter = analysis.filter };

	analysis_follow(&analysis, &(struct follower){ .io = ios_observer(&printer),
						       .events = { feed_printer, &printer } });
	read_checked(input, analysis_sink(&analysis));
}

static void print_and_export(void *out, const struct blk_record *record)
{
	static const struct blk_formats defaults;

	if (record->action <= BLK_MESSAGE)
		blk_print(out, &defaults, record, "name");
	blk_binary_write(out, record);
}

static void run_events(struct input *input, FILE *out)
{
	struct blk_sink records = { print_and_export, out };
	struct to_blk *converter = to_blk_new(&records);
	struct error err;

	if (input->is_recording)
		read_checked(input, to_blk_sink(converter));
	else
		input_read_records(input, &records, &err);
	to_blk_free(converter);
}

static void read_input(const void *data, size_t size, size_t choice, const char *text_format)
{
	static const struct filter_spec specs[] = {
		{ .text = "" },
		{ .since_ns = 1000, .until_ns = NS_PER_MS, .text = "a window" },
		{ .slower_than_ns = 1000, .classes = BIT(CLASS_WRITE), .text = "slow writes" },
	};
	static FILE *out;
	const struct filter_spec *spec = &specs[choice / 4 % ARRAY_SIZE(specs)];
	CLEANUP(input_free) struct input *input = NULL;
	struct error err;

	out = out ?: fopen("/dev/null", "w");
	if (!out || input_open_memory(data, size, &input, &err) ||
	    input_set_format(input, text_format, &err))
		return;
	if (choice % 4 == 0)
		run_report(input, spec, out);
	else if (choice % 4 == 1)
		run_btt(input, spec, out);
	else if (choice % 4 == 2)
		run_ios(input, spec, choice / 12 % (IOS_JSON + 1), out);
	else
		run_events(input, out);
}
