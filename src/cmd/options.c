/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cmd/options.h"

#include <ctype.h>
#include <getopt.h>

#include "cmd/option_defs.h"
#include "cmd/replay_input.h"
#include "util/text.h"

#define MIN_BUFFER_BYTES (128ULL << 10)
#define MAX_BUFFER_BYTES (1ULL << 30)
#define MIN_INTERVAL_NS (100 * NS_PER_MS)
#define FIRST_LONG_ONLY 256

static void add_word(struct words *words, const char *word)
{
	words->word = xreallocarray(words->word, words->count + 1, sizeof(*words->word));
	words->word[words->count++] = word;
}

/*
 * Reports escape names, so a name that is spelt exactly as a report would spell it is unescaped.
 * Any other is taken as it is. systemd's a\x2db.slice therefore matches both as systemd writes it
 * and with the doubled backslash of a report, and never matches a-b.slice. The caller frees it.
 */
static char *parse_name(const char *text)
{
	AUTO_FREE char *bytes = text_unescape(text);
	AUTO_FREE char *as_reported = text_escape(bytes);

	return xstrdup(strcmp(as_reported, text) == 0 ? bytes : text);
}

static bool parse_count(const char *text, uint64_t *count)
{
	char *end;

	*count = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !*end && *count;
}

static int set_option(struct options *options, const struct option_def *def, const char *value,
		      struct error *err)
{
	void *field = (char *)options + def->field;
	const char *expected = NULL;

	if (!(def->commands & BIT(options->command)))
		return fail(err, EINVAL, "--%s does not go with %s", def->name,
			    command_names[options->command] ?: "a live trace");
	switch (def->kind) {
	case VALUE_NONE:
		*(bool *)field = true;
		break;
	case VALUE_TEXT:
		*(const char **)field = value;
		break;
	case VALUE_WORDS:
		add_word(field, value);
		break;
	case VALUE_NAMES:
		add_word(field, parse_name(value));
		break;
	case VALUE_DURATION:
		if (!parse_duration(value, NS_PER_S, field) || !*(uint64_t *)field)
			expected = "a time above zero, such as 30, 500ms or 5m";
		break;
	case VALUE_BYTES:
		if (!parse_bytes(value, field) || !*(uint64_t *)field)
			expected = "a size above zero, such as 512k or 16m";
		break;
	case VALUE_COUNT:
		if (!parse_count(value, field))
			expected = "a number above zero";
		break;
	}
	return expected ? fail(err, EINVAL, "--%s: '%s' is not %s", def->name, value, expected) : 0;
}

static int code_of(size_t index)
{
	return option_defs[index].letter ?: FIRST_LONG_ONLY + (int)index;
}

static const struct option_def *find_option(int code)
{
	for (size_t i = 0; i < nr_option_defs; i++)
		if (code_of(i) == code)
			return &option_defs[i];
	return NULL;
}

static int bad_option(int code, const char *word, struct error *err)
{
	const struct option_def *def = find_option(optopt);

	if (def)
		return fail(err, EINVAL, code == ':' ? "--%s needs a value" : "--%s takes no value",
			    def->name);
	if (optopt)
		return fail(err, EINVAL, "unknown option -%c; see iolat --help", optopt);
	return fail(err, EINVAL, "unknown option %s; see iolat --help", word);
}

static int parse_words(struct options *options, int argc, char **argv, struct error *err)
{
	AUTO_FREE struct option *longs = xcalloc(nr_option_defs + 1, sizeof(*longs));
	AUTO_FREE char *shorts = xcalloc(2 * nr_option_defs + 3, 1);
	char *next = stpcpy(shorts, "-:");

	for (size_t i = 0; i < nr_option_defs; i++) {
		const struct option_def *def = &option_defs[i];

		longs[i] = (struct option){ def->name, def->kind != VALUE_NONE, NULL, code_of(i) };
		if (def->letter)
			next += sprintf(next, def->kind == VALUE_NONE ? "%c" : "%c:", def->letter);
	}
	optind = 0;
	for (int code, ret; (code = getopt_long(argc, argv, shorts, longs, NULL)) != -1;) {
		const struct option_def *def = find_option(code);

		if (code == 1)
			add_word(&options->operands, optarg);
		else if (!def)
			return bad_option(code, argv[optind - 1], err);
		else if ((ret = set_option(options, def, optarg, err)))
			return ret;
	}
	return 0;
}

static int check_combination(const struct options *options, struct error *err)
{
	bool generate = options_generate(options);

	if ((options->command == CMD_DEMO || options->command == CMD_CHECK) &&
	    (options->operands.count || options->child_argv))
		return fail(err, EINVAL, "%s takes no TARGET or COMMAND",
			    command_names[options->command]);
	if (options->child_argv && !options->child_argv[0])
		return fail(err, EINVAL, "a COMMAND must follow --");
	if (generate && options->child_argv)
		return fail(err, EINVAL, "give a generated load or a COMMAND, not both");
	if (generate && options->operands.count > 1)
		return fail(err, EINVAL, "a generated load takes one TARGET, not %zu",
			    options->operands.count);
	if (!generate && !options_replay(options) &&
	    (options->dry_run || options->no_trace || options->destroy_data))
		return fail(err, EINVAL, "--%s needs a generated load; add --gen SPEC",
			    options->dry_run  ? "dry-run" :
			    options->no_trace ? "no-trace" :
						"destroy-data");
	if (options->buffer_bytes &&
	    (options->buffer_bytes < MIN_BUFFER_BYTES || options->buffer_bytes > MAX_BUFFER_BYTES))
		return fail(err, EINVAL, "--buffer must be from 128k to 1g");
	return 0;
}

/* In a replay, the options that choose I/O apply to the trace that it reads. */
static int check_replay(const struct options *options, struct error *err)
{
	const struct replay_options *replay = &options->replay;

	if (options_replay(options) && (options_generate(options) || options->child_argv))
		return fail(err, EINVAL,
			    "a replay is the whole load; it takes no --gen, --job or COMMAND");
	if (options->command == CMD_SWEEP && !replay->files.count &&
	    (replay->speed || replay->fit || replay->device || replay->depth ||
	     replay->max_idle_ns || options->since || options->until || options->ops.count ||
	     options->pids.count || options->comms.count || options->cgroups.count ||
	     options->files.count))
		return fail(
			err, EINVAL,
			"in a sweep, the options that shape a replay or choose its I/O need --replay FILE");
	return 0;
}

/* The first option given that needs every I/O to be seen, or NULL. */
static const char *needs_events(const struct options *options)
{
	return options->pids.count    ? "pid" :
	       options->comms.count   ? "comm" :
	       options->cgroups.count ? "cgroup" :
	       options->files.count   ? "file" :
	       options->ops.count     ? "op" :
	       options->plugs	      ? "plugs" :
					NULL;
}

static int check_tracing_mode(const struct options *options, struct error *err)
{
	const char *name = options_replay(options) ? NULL : needs_events(options);

	if (name && options->light)
		return fail(err, EINVAL, "--%s needs each I/O, and --light keeps only their sums",
			    name);
	if (!name)
		name = options->light	    ? "light" :
		       options->prom	    ? "prom" :
		       options->interval_ns ? "interval" :
					      NULL;
	if (name && options->no_trace)
		return fail(err, EINVAL, "--%s needs a trace; it does not go with --no-trace",
			    name);
	return 0;
}

static int check_long_run(const struct options *options, struct error *err)
{
	uint64_t min_ns = options->command == CMD_REPORT ? NS_PER_MS : MIN_INTERVAL_NS;

	if (options->interval_ns && options->interval_ns < min_ns)
		return fail(err, EINVAL, "--interval must be %llums or more", min_ns / NS_PER_MS);
	if (options->interval_ns && options->btt)
		return fail(err, EINVAL, "--interval does not go with --btt");
	if (options->interval_ns && options->fio_json)
		return fail(err, EINVAL,
			    "--interval does not go with fio-json; --json prints lines");
	if (!options->flight.dir &&
	    (options->flight.trigger_ns || options->flight.before_ns || options->flight.after_ns ||
	     options->flight.max_files || options->flight.max_bytes))
		return fail(err, EINVAL, "--trigger and the --flight options need --flight DIR");
	if (options->light && options->flight.before_ns)
		return fail(err, EINVAL,
			    "--light has no events from before a slow request; use --flight-after");
	if (!options->light && options->flight.after_ns)
		return fail(err, EINVAL, "--flight-after needs --light");
	return 0;
}

static int choose_format(struct options *options, struct error *err)
{
	const char *format = options->output_format ?: "text";

	options->fio_json = !strcmp(format, "fio-json");
	if (options->fio_json && options->command == CMD_TRACE && !options_generate(options))
		return fail(err, EINVAL, "--output-format=fio-json needs --gen or --job");
	if (options->fio_json || !strcmp(format, "json"))
		options->json = true;
	else if (strcmp(format, "text") != 0)
		return fail(err, EINVAL, "--output-format is text, json or fio-json, not '%s'",
			    format);
	return 0;
}

int options_parse(struct options *options, int argc, char **argv, struct error *err)
{
	*options = (struct options){ .command = CMD_TRACE };
	for (int command = 0; command < NR_COMMANDS && argc > 1; command++)
		if (command_names[command] && !strcmp(argv[1], command_names[command]))
			options->command = command;
	if (options->command != CMD_TRACE) {
		argc--;
		argv++;
	}
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--")) {
			options->child_argv = &argv[i + 1];
			argc = i;
		}
	}

	int ret = parse_words(options, argc, argv, err)	    ?:
			  options_take_pasted(options, err) ?:
							      choose_format(options, err);

	if (ret || options->help || options->version)
		return ret;
	ret = check_replay(options, err)	      ?:
		      check_combination(options, err) ?:
							check_tracing_mode(options, err);
	ret = ret ?: selection_resolve_files(options, err);
	return ret ?: check_long_run(options, err);
}

void options_free(struct options *options)
{
	free(options->pasted_output);
	free(options->operands.word);
	paths_free(&options->file_paths);
	for (const struct option_def *def = option_defs; def < option_defs + nr_option_defs;
	     def++) {
		if (def->kind != VALUE_WORDS && def->kind != VALUE_NAMES)
			continue;

		struct words *words = (struct words *)((char *)options + def->field);

		for (size_t i = 0; def->kind == VALUE_NAMES && i < words->count; i++)
			free((char *)words->word[i]);
		free(words->word);
	}
}

struct live_options options_for_live(const struct options *options)
{
	struct gen_options gen = {
		.specs = options->specs.word,
		.nr_specs = options->specs.count,
		.job_files = options->job_files.word,
		.nr_job_files = options->job_files.count,
		.target = options->operands.count ? options->operands.word[0] : NULL,
		.duration_ns = options->duration_ns,
		.replay = options->replay.inputs ?: &replay_inputs_of_jobs,
		.destroy_data = options->destroy_data,
		.dry_run = options->dry_run,
	};
	struct loader_options loader = {
		.buffer_bytes = options->buffer_bytes,
		.plugs = options->plugs || options->command == CMD_EVENTS,
		.light = options->light,
		.block_only =
			options->block_only || options->light || options->command == CMD_EVENTS,
		.no_paths = options->no_paths,
		.every_owner = options->command == CMD_EVENTS,
	};

	return (struct live_options){
		.targets = options->operands.word,
		.nr_targets = options->operands.count,
		.duration_ns = options->duration_ns,
		.interval_ns = options->interval_ns,
		.gen = gen,
		.replays = options->replay.inputs,
		.loader = loader,
		.no_trace = options->no_trace,
		.command = options->child_argv,
		.command_to_stderr = options->json || options->command != CMD_TRACE,
	};
}

struct results_options options_for_results(const struct options *options)
{
	enum report_format json = options->fio_json ? REPORT_FIO_JSON : REPORT_JSON;

	/* An export is not text, so that command makes its own check of an existing file. */
	return (struct results_options){ options->output, options->html,
					 options->json ? json : REPORT_TEXT,
					 options->overwrite || options->command == CMD_EXPORT };
}
