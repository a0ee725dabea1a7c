/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat export: any input as one sorted blktrace file, like the one that blkparse -d writes. */

#include "capture/capture.h"
#include "cmd/reading.h"

struct exporter {
	struct reading *reading;
	/* The names and sequence numbers that the file has given so far. */
	struct table names, sequences;
	int cpu; /* that all records must claim, or -1 */
};

static void write_record(void *ctx, const struct blk_record *record, const char *comm)
{
	struct exporter *exporter = ctx;
	FILE *out = reading_output(exporter->reading);
	struct blk_record copy = *record;

	/*
	 * When it reads a pipe, blkparse treats a first time of 0 as unset, and would start its
	 * clock at a later event.
	 */
	copy.time_ns++;
	if (exporter->cpu >= 0)
		copy.cpu = exporter->cpu;
	if (*comm && blk_names_set(&exporter->names, record->pid, comm)) {
		struct blk_record name = blk_name_record(&copy, comm);

		blk_binary_write(out, &name);
	}
	/* At a gap in the sequence numbers, blkparse would wait for the missing events. */
	if (blk_is_event(record))
		copy.sequence = ++blk_sequence_of(&exporter->sequences, &copy)->last;
	blk_binary_write(out, &copy);
}

/* blkparse takes NAME.blktrace.0 for the file of CPU 0, and throws away the events of any other. */
static int cpu_for(const char *path)
{
	static const char suffix[] = ".blktrace.0";
	size_t len = path ? strlen(path) : 0;

	if (len < strlen(suffix) || strcmp(path + len - strlen(suffix), suffix) != 0)
		return -1;
	notice("%s is named as the file of CPU 0, so all its events say CPU 0", path);
	return 0;
}

static int check_request(const struct options *options, struct error *err)
{
	if (!options->export_to)
		return fail(err, EINVAL, "export needs a format: --to blktrace");
	if (strcmp(options->export_to, "blktrace") != 0)
		return fail(err, EINVAL, "--to: the only format is blktrace, not '%s'",
			    options->export_to);
	if (output_is_standard(options->output) && isatty(STDOUT_FILENO))
		return fail(err, EINVAL, "the export is binary; give -o FILE or a pipe");
	return 0;
}

enum exit_status cmd_export(const struct options *options)
{
	CLEANUP(reading_free) struct reading reading = { 0 };
	struct error err;

	if (check_request(options, &err) || reading_open(&reading, options, &err) ||
	    output_check_empty(options->output, options->overwrite, &err))
		return exit_with(EXIT_REFUSED, &err);

	struct exporter exporter = { &reading, .cpu = cpu_for(options->output) };

	table_init(&exporter.names, sizeof(struct blk_name));
	table_init(&exporter.sequences, sizeof(struct blk_sequence));

	enum exit_status status = reading_send_records(&reading, write_record, &exporter);

	table_destroy(&exporter.names);
	table_destroy(&exporter.sequences);
	return status;
}
