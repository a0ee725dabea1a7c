/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cmd/option_defs.h"

const char *const command_names[NR_COMMANDS] = {
	[CMD_DEMO] = "demo",	 [CMD_CHECK] = "check", [CMD_REPORT] = "report",
	[CMD_EVENTS] = "events", [CMD_IOS] = "ios",	[CMD_EXPORT] = "export",
	[CMD_DIFF] = "diff",	 [CMD_SWEEP] = "sweep", [CMD_TOP] = "top",
	[CMD_REPLAY] = "replay",
};

#define FIELD(name) offsetof(struct options, name)
#define FLAG(field) NULL, VALUE_NONE, FIELD(field)
#define TEXT(field, shown) shown, VALUE_TEXT, FIELD(field)
#define WORDS(field, shown) shown, VALUE_WORDS, FIELD(field)
#define NAMES(field, shown) shown, VALUE_NAMES, FIELD(field)
#define TIME(field) "T", VALUE_DURATION, FIELD(field)
#define SIZE(field) "SIZE", VALUE_BYTES, FIELD(field)
#define COUNT(field) "N", VALUE_COUNT, FIELD(field)

#define TRACE BIT(CMD_TRACE)
#define DEMO BIT(CMD_DEMO)
#define REPORT BIT(CMD_REPORT)
#define EVENTS BIT(CMD_EVENTS)
#define IOS BIT(CMD_IOS)
#define EXPORT BIT(CMD_EXPORT)
#define DIFF BIT(CMD_DIFF)
#define SWEEP BIT(CMD_SWEEP)
#define TOP BIT(CMD_TOP)
#define REPLAY BIT(CMD_REPLAY)
#define REPLAYS (REPLAY | SWEEP)
#define LIVE (TRACE | DEMO)
#define LISTS (EVENTS | IOS)
#define READS (REPORT | LISTS | EXPORT)
#define LOADS (TRACE | LISTS | SWEEP | TOP)
#define ANY (BIT(NR_COMMANDS) - 1)

const struct option_def option_defs[] = {
	{ "duration", 'd', TIME(duration_ns), LIVE | LISTS | SWEEP | TOP | REPLAY,
	  .help = "stop after T: 30, 30s, 5m", .heading = "Tracing" },
	{ "light", 0, FLAG(light), LIVE | TOP | REPLAY,
	  .help = "keep only counts, D2C and I2C, in the kernel" },
	{ "block-only", 0, FLAG(block_only), LIVE | LISTS | SWEEP | TOP | REPLAY,
	  .help = "trace the block layer alone: no files, dirtiers or waits" },
	{ "plugs", 0, FLAG(plugs), LIVE, .help = "count plugs and unplugs too; they add events" },
	{ "buffer", 0, SIZE(buffer_bytes), LIVE | LISTS | SWEEP | TOP | REPLAY,
	  .help = "shared event buffer, for each CPU: 128k to 1g; 8m by default" },

	{ "json", 0, FLAG(json), LIVE | REPORT | IOS | DIFF | SWEEP | REPLAY,
	  .help = "print the report as JSON", .heading = "Output" },
	{ "output-format", 0, TEXT(output_format, "F"), LIVE | REPORT | REPLAY,
	  .help = "text, json, or fio-json for the jobs in fio's layout" },
	{ "output", 'o', TEXT(output, "FILE"), LIVE | READS | DIFF | SWEEP | REPLAY,
	  .help = "write the report to FILE" },
	{ "html", 0, TEXT(html, "FILE"), LIVE | REPORT | DIFF | SWEEP | REPLAY,
	  .help = "draw the report in FILE as well, as one page" },
	{ "write", 'w', TEXT(record, "FILE"), LIVE | REPLAY,
	  .help = "record the trace in FILE as well" },
	{ "no-paths", 0, FLAG(no_paths), LIVE | REPORT | IOS | EXPORT | TOP | REPLAY,
	  .help = "inode numbers in place of paths, in reports and recordings" },
	{ "overwrite", 0, FLAG(overwrite), LIVE | READS | DIFF | SWEEP | REPLAY,
	  .help = "let an output replace a recording, or other data" },

	{ "interval", 'i', TIME(interval_ns), LIVE | REPORT | TOP | REPLAY,
	  .help = "print a line for each device every T; top: refresh", .heading = "Long runs" },
	{ "prom", 0, TEXT(prom, "FILE"), LIVE, .help = "keep Prometheus metrics in FILE" },
	{ "flight", 0, TEXT(flight.dir, "DIR"), LIVE,
	  .help = "save a recording in DIR around each slow or hung I/O" },
	{ "trigger", 0, TIME(flight.trigger_ns), LIVE,
	  .help = "flight: what is slow; 100ms by default" },
	{ "flight-before", 0, TIME(flight.before_ns), LIVE,
	  .help = "flight: how far back a recording goes; 5s by default" },
	{ "flight-after", 0, TIME(flight.after_ns), LIVE,
	  .help = "flight with --light: how long to trace in full; 10s by default" },
	{ "flight-files", 0, COUNT(flight.max_files), LIVE,
	  .help = "flight: the most recordings in DIR; 10 by default" },
	{ "flight-size", 0, SIZE(flight.max_bytes), LIVE,
	  .help = "flight: the most events in memory and in a file; 64m by default" },

	{ "gen", 0, WORDS(specs, "SPEC"), LOADS, .help = "each SPEC is one job",
	  .heading = "Generating load" },
	{ "job", 0, WORDS(job_files, "FILE"), LOADS, .help = "the jobs of a fio job file" },
	{ "destroy-data", 0, FLAG(destroy_data), LOADS | REPLAY,
	  .help = "consent to write over existing data" },
	{ "dry-run", 0, FLAG(dry_run), TRACE | SWEEP | REPLAY,
	  .help = "print the resolved jobs and touch nothing" },
	{ "no-trace", 0, FLAG(no_trace), TRACE | REPLAY,
	  .help = "generate without BPF or privileges" },

	{ "pid", 0, WORDS(pids, "PID,..."), LIVE | REPORT | LISTS | TOP | REPLAYS,
	  .help = "only the I/O of these processes or threads", .heading = "Choosing I/O" },
	{ "comm", 0, NAMES(comms, "NAME"), LIVE | REPORT | LISTS | TOP | REPLAYS,
	  .help = "only the I/O of programs of this name" },
	{ "cgroup", 0, NAMES(cgroups, "PATH"), LIVE | REPORT | IOS | TOP | REPLAYS,
	  .help = "only the I/O of this cgroup and those below it" },
	{ "file", 0, NAMES(files, "PATH"), LIVE | REPORT | IOS | TOP | REPLAYS,
	  .help = "only the I/O of this file, or of those below this folder" },
	{ "op", 0, WORDS(ops, "OP,..."), LIVE | READS | TOP | REPLAYS,
	  .help = "only read, write, discard, flush or other" },
	{ "since", 0, TEXT(since, "T"), READS | DIFF | REPLAYS,
	  .help = "files: only I/O that ended at T or later: 2.5s, 14:03:07, @1766757787" },
	{ "until", 0, TEXT(until, "T"), READS | DIFF | REPLAYS,
	  .help = "files: only I/O that ended by T; both take dates and time zones too" },
	{ "slower-than", 0, TEXT(slower_than, "T"), REPORT | IOS,
	  .help = "report, ios: only I/O that took longer than T: 10ms" },

	{ "speed", 0, TEXT(replay.speed, "X"), REPLAYS,
	  .help = "2 is twice as fast; max keeps the depths and not the times",
	  .heading = "Replaying a trace" },
	{ "fit", 0, TEXT(replay.fit, "HOW"), REPLAYS,
	  .help = "scale or wrap the offsets that lie beyond the TARGET" },
	{ "device", 0, TEXT(replay.device, "NAME"), REPLAYS,
	  .help = "the device of the trace, or the file of an iolog, to replay" },
	{ "iodepth", 0, COUNT(replay.depth), REPLAYS,
	  .help = "the most I/Os that a stream keeps in flight" },
	{ "max-idle", 0, TIME(replay.max_idle_ns), REPLAYS,
	  .help = "cut longer pauses in the trace to T" },
	{ "replay", 0, WORDS(replay.files, "FILE"), SWEEP,
	  .help = "sweep: replay FILE under each scheduler" },

	{ "input-format", 0, TEXT(input_format, "F"), READS | DIFF | REPLAYS,
	  .help = "files: the text was printed by blkparse -f F", .heading = "Reading files" },

	{ "btt", 0, FLAG(btt), REPORT, .help = "report: print btt's tables",
	  .heading = "For one command" },
	{ "csv", 0, FLAG(csv), IOS, .help = "ios: print CSV; --json prints JSON Lines" },
	{ "format-spec", 'f', TEXT(line_format, "F"), EVENTS,
	  .help = "events: blkparse's format for every line" },
	{ "format", 'F', WORDS(action_formats, "A,F"), EVENTS,
	  .help = "events: the format for action A" },
	{ "act-mask", 'a', WORDS(masks, "MASK"), EVENTS,
	  .help = "events: only read, write, issue, complete, ..." },
	{ "set-mask", 'A', TEXT(hex_mask, "HEX"), EVENTS, .help = "events: the same, as a number" },
	{ "to", 0, TEXT(export_to, "FORMAT"), EXPORT, .help = "export: blktrace" },
	{ "gate", 0, FLAG(gate), DIFF, .help = "diff: exit with 4 on a regression" },
	{ "strict", 0, FLAG(strict), DIFF,
	  .help = "diff --gate: exit with 125 if the runs are too noisy to tell" },
	{ "tolerance", 0, TEXT(tolerance, "PERCENT"), DIFF,
	  .help = "diff: the least change of a mean that counts; 10 by default" },
	{ "vary", 0, WORDS(vary, "KEY=V,..."), SWEEP,
	  .help = "sweep: qd, bs, numjobs, rate_iops, rw, rwmixread or scheduler" },

	{ "help", 'h', FLAG(help), ANY, .help = "print this help", .heading = "About iolat" },
	{ "verbose", 'v', FLAG(verbose), ANY,
	  .help = "say what was probed, loaded and attached, for a bug report" },
	{ "version", 'V', FLAG(version), ANY, .help = "print the version" },
};

const size_t nr_option_defs = ARRAY_SIZE(option_defs);

static const char usage[] =
	"iolat follows each block I/O through the kernel and says where the time went.\n"
	"\n"
	"  iolat [OPTIONS] [TARGET...]              trace until Ctrl-C or -d; all disks by default\n"
	"  iolat [OPTIONS] TARGET... -- COMMAND...  trace while COMMAND runs\n"
	"  iolat --gen SPEC [--gen SPEC]... TARGET  generate load and trace it\n"
	"  iolat --job FILE.fio [TARGET]            the same from a fio job file\n"
	"  iolat top [OPTIONS] [TARGET...]          a live view of disks, or of a generated load\n"
	"  iolat demo                               a generated load on a scratch loop device\n"
	"  iolat report FILE...                     analyse a recording, or blktrace, ftrace or perf output\n"
	"  iolat events FILE...|TARGET              one line for each event, as blkparse prints it\n"
	"  iolat ios FILE...|TARGET                 one line for each request, with its stages\n"
	"  iolat export --to blktrace -o OUT FILE   for blkparse, btt and fio --read_iolog\n"
	"  iolat diff BEFORE AFTER                  what moved between two recordings or JSON reports\n"
	"  iolat sweep --vary KEY=V,... --gen SPEC TARGET\n"
	"                                           one job over several depths, sizes or schedulers\n"
	"  iolat replay FILE... TARGET              issue the I/O of a trace again, and trace that\n"
	"  iolat check                              what this kernel and this user allow\n"
	"\n"
	"A TARGET is a disk, a partition, a dm or md device, or a file or folder on one.\n"
	"A SPEC is a pattern (read, write, randread, randwrite, rw, randrw) and fio's options, such as\n"
	"bs, qd, numjobs, rwmixread, size, offset, runtime, number_ios, direct and ioengine.\n";

static const char examples[] =
	"\n"
	"Examples:\n"
	"  iolat --gen randwrite,bs=4k,qd=4 /dev/sdb    write to a blank, unused disk for 10 s\n"
	"  iolat --gen randread,qd=32,runtime=30 /dev/nvme0n1\n"
	"  iolat -d 60 /var/lib/postgresql              watch the disks behind a folder\n"
	"  iolat --json /dev/sdb -- fio job.fio >report.json\n"
	"  iolat -d 60 -w sdb.iolat /dev/sdb            record, then: iolat report sdb.iolat\n"
	"  iolat report --btt sdb.blktrace.*\n"
	"  iolat report -i 1 --since 14:03 sdb.iolat    a line for each second since that time of day\n"
	"  iolat -i 1 --flight /var/tmp /dev/sdb        a line each second, a recording of each stall\n"
	"  iolat diff --gate old.iolat new.iolat\n"
	"  iolat sweep --vary qd=1,2,4,8,16,32 --gen randread /dev/sdb\n"
	"  iolat replay --op read --speed 2 sdb.iolat /dev/sdc\n"
	"  iolat sweep --replay sdb.iolat --vary scheduler=none,mq-deadline,bfq /dev/sdc\n"
	"\n"
	"Exit status: 0 done; 1 failed, or COMMAND failed; 2 bad usage or refused, nothing touched;\n"
	"3 reported, but the input was damaged or more than 0.1% of the I/Os were lost;\n"
	"4 diff --gate found a regression; 125 diff --gate --strict was inconclusive.\n";

void options_print_help(FILE *out)
{
	fputs(usage, out);
	for (size_t i = 0; i < nr_option_defs; i++) {
		const struct option_def *def = &option_defs[i];
		AUTO_FREE char *name = xasprintf("--%s %s", def->name, def->value_name ?: "");

		if (def->heading)
			fprintf(out, "\n%s:\n", def->heading);
		if (def->letter)
			fprintf(out, "  -%c, %-20s %s\n", def->letter, name, def->help);
		else
			fprintf(out, "      %-20s %s\n", name, def->help);
	}
	fputs(examples, out);
}
