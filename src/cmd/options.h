/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line. */
#pragma once

#include "os/sysfs.h"
#include "session/outputs.h"

enum command {
	CMD_TRACE, /* has no name: it is what iolat does by default */
	CMD_DEMO,
	CMD_CHECK,
	CMD_REPORT,
	CMD_EVENTS,
	CMD_IOS,
	CMD_EXPORT,
	CMD_DIFF,
	CMD_SWEEP,
	CMD_TOP,
	CMD_REPLAY,
	NR_COMMANDS
};

struct words {
	const char **word;
	size_t count;
};

struct replay_options {
	struct words files; /* of sweep --replay */
	const char *speed, *fit, *device;
	uint64_t depth, max_idle_ns;
	const struct replay_inputs *inputs; /* set once the trace has been read */
};

/* The command line as it was typed. A command gives each part of the program its own options. */
struct options {
	enum command command;
	struct words operands; /* the TARGETs or FILEs */
	char **child_argv;     /* after "--", or NULL */
	struct words specs;
	struct words job_files;
	uint64_t duration_ns;
	uint64_t buffer_bytes;
	const char *output;
	char *pasted_output; /* owned; `output` may point to it */
	const char *output_format;
	const char *html;
	bool json;
	bool fio_json; /* json is set too */
	bool plugs;
	bool light;
	bool block_only;
	bool no_paths;
	bool dry_run;
	bool no_trace;
	bool destroy_data;
	bool help;
	bool verbose;
	bool version;

	/* Writing and reading files. */
	const char *record;
	const char *input_format;
	const char *export_to;
	const char *since, *until, *slower_than;
	struct words ops, pids, comms, cgroups, files;
	struct paths file_paths; /* each of `files`, and the other paths that lead to it */
	const char *line_format, *hex_mask;
	struct words action_formats, masks;
	bool overwrite;
	bool btt;
	bool csv;

	/* Long runs. */
	uint64_t interval_ns;
	const char *prom;
	struct flight_options flight;

	/* Comparing runs. */
	bool gate, strict;
	const char *tolerance;
	struct words vary;

	struct replay_options replay;
};

/* Call options_free() whatever the result. */
int options_parse(struct options *options, int argc, char **argv, struct error *err);
void options_free(struct options *options);

/* For options_parse(): takes over --output and --output-format from fio's command lines. */
int options_take_pasted(struct options *options, struct error *err);

struct live_options options_for_live(const struct options *options);
struct results_options options_for_results(const struct options *options);

/* Makes the paths of --file absolute, and fills in file_paths. */
int selection_resolve_files(struct options *options, struct error *err);

/* Makes a filter's spec from the options that choose I/O. The spec points into the options. */
int selection_parse(const struct options *options, struct filter_spec *spec, struct error *err);

/* For a live trace: warns of each chosen cgroup to which this machine will charge no I/O. */
void selection_warn_of_cgroups(const struct filter_spec *spec);

void options_print_help(FILE *out);

static inline bool options_replay(const struct options *options)
{
	return options->command == CMD_REPLAY || options->replay.files.count;
}

static inline bool options_generate(const struct options *options)
{
	return options->specs.count || options->job_files.count;
}
