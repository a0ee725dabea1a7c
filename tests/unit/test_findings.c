/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each rule on a simulated disk: a load that has the fault, and one that nearly has. */
#include <errno.h>

#include "diagnose/rules.h"
#include "simulator.h"
#include "story.h"

#define US NS_PER_US
#define MS NS_PER_MS

/* Without a name or a limit, one program does 2,000 I/Os. */
struct load {
	const char *name;
	const char *finding; /* the first, or NULL for none at all */
	const char *setting;
	const char *says; /* somewhere in the verdict or the first finding's evidence */
	struct simulation sim;
};

#define MODEL(...) .sim.disk = { .service_ns = __VA_ARGS__ }
#define PROGRAM(...) .sim.programs[0] = { __VA_ARGS__ }
#define OTHER(...) .sim.programs[1] = { .name = __VA_ARGS__ }
#define SYNC_WRITES .op = OP_WRITE, .flags = IO_SYNC

static const struct load loads[] = {
	{ "a fast disk", .says = "Examined: 2000 I/Os on sda", MODEL(100 * US) },
	{ "a fast disk, deep", MODEL(MS, .scheduler = "bfq"), PROGRAM(.depth = 64) },

	{ "slow", "slow-device", MODEL(10 * MS), PROGRAM(.depth = 4) },
	{ "slow at any depth", "slow-device", MODEL(20 * MS), PROGRAM(.depth = 64) },
	{ "slow, but too few samples", MODEL(50 * MS), .sim.ios = MIN_SAMPLES - 1 },
	{ "slow, but it rotates", MODEL(10 * MS, .rotational = true) },
	{ "slow, but the transfers are large", MODEL(12 * MS), PROGRAM(.bytes = 1 << 20) },
	{ "slow for NVMe", "slow-device", MODEL(5 * MS, .nvme = true), PROGRAM(.depth = 4) },
	{ "as slow, but no NVMe", MODEL(5 * MS), PROGRAM(.depth = 4) },
	{ "slow only by its depth", .says = "Healthy", MODEL(2 * MS, .servers = 1),
	  PROGRAM(.depth = 64) },
	{ "deep since before the trace", .says = "cannot tell",
	  MODEL(2 * MS, .noise = 0.3, .servers = 8), PROGRAM(.depth = 64),
	  .sim.attach_ns = 100 * MS },
	{ "slow, and busy since before the trace", "slow-device", MODEL(20 * MS, .noise = 0.02),
	  PROGRAM(.depth = 4), .sim.attach_ns = 1000 * MS },

	{ "a long tail", "device-tail", MODEL(MS, .late_share = 0.01, .late_ns = 50 * MS) },
	{ "a short tail that is overtaken", "device-tail",
	  MODEL(50 * US, .late_share = 0.01, .late_ns = 5 * MS), PROGRAM(.depth = 4) },
	{ "the machine pauses as long", MODEL(50 * US), PROGRAM(.depth = 4),
	  .sim.pause_ns = 5 * MS },
	{ "a tail of ten medians", MODEL(MS, .late_share = 0.01, .late_ns = 10 * MS),
	  PROGRAM(.depth = 4) },
	{ "a tail that came twice", MODEL(MS, .stall_ns = 50 * MS, .stall_every_ns = 130 * MS),
	  .sim.ios = 250 },
	{ "one stall of seconds", "device-tail",
	  MODEL(MS, .slowdown = 3000, .slow_from_ns = 100 * MS, .slow_until_ns = 110 * MS),
	  .sim.ios = 150 },
	{ "one stall", .says = "No finding, but a stall",
	  MODEL(MS, .slowdown = 300, .slow_from_ns = 100 * MS, .slow_until_ns = 110 * MS) },

	{ "the small end of a large copy", .says = "Healthy",
	  MODEL(200 * US, .ns_per_byte = 25, .servers = 1),
	  PROGRAM(SYNC_WRITES, .until_ns = 500 * MS),
	  OTHER("dd", SYNC_WRITES, .bytes = 1 << 20, .depth = 40, .from_ns = 600 * MS,
		.until_ns = 610 * MS),
	  .sim.programs[2] = { .name = "dd",
			       SYNC_WRITES,
			       .from_ns = 605 * MS,
			       .until_ns = 610 * MS } },
	{ "the journal behind a large copy", .says = "Healthy",
	  MODEL(200 * US, .ns_per_byte = 25, .servers = 1),
	  PROGRAM(SYNC_WRITES, .until_ns = 500 * MS),
	  OTHER("dd", SYNC_WRITES, .bytes = 1 << 20, .depth = 10, .from_ns = 600 * MS,
		.until_ns = 610 * MS),
	  .sim.programs[2] = { .name = "jbd2/sda-8",
			       SYNC_WRITES,
			       .file = FILE_JOURNAL,
			       .from_ns = 605 * MS,
			       .until_ns = 610 * MS } },
	{ "another program's data behind a large copy", .says = "but a stall",
	  MODEL(200 * US, .ns_per_byte = 25, .servers = 1),
	  PROGRAM(SYNC_WRITES, .until_ns = 500 * MS),
	  OTHER("dd", SYNC_WRITES, .bytes = 1 << 20, .depth = 10, .from_ns = 600 * MS,
		.until_ns = 610 * MS),
	  .sim.programs[2] = { .name = "web",
			       SYNC_WRITES,
			       .file = FILE_DATA,
			       .from_ns = 605 * MS,
			       .until_ns = 610 * MS } },
	{ "one stall behind a deep queue", .says = "answered nothing for 80",
	  MODEL(MS, .servers = 1, .stall_ns = 800 * MS, .stall_every_ns = 1500 * MS),
	  PROGRAM(.depth = 32) },
	{ "a stall of seconds", "device-tail", .says = "The device stalled: a read took it 5.0",
	  MODEL(MS, .stall_ns = 5000 * MS, .stall_every_ns = 6000 * MS), .sim.run_ns = 11500 * MS },
	{ "a tail at depth", "device-tail", MODEL(300 * US, .late_share = 0.02, .late_ns = 30 * MS),
	  PROGRAM(.depth = 32), .sim.ios = 20000 },

	{ "even stalls", "periodic-stall", .says = "every 500 ms, for 81",
	  MODEL(MS, .stall_ns = 80 * MS, .stall_every_ns = 500 * MS), PROGRAM(.depth = 2),
	  .sim.run_ns = 3000 * MS },
	{ "even stalls of the whole disk", "periodic-stall", .says = "The whole disk stopped",
	  MODEL(MS, .servers = 1, .stall_ns = 80 * MS, .stall_every_ns = 500 * MS),
	  PROGRAM(.depth = 32), .sim.run_ns = 3000 * MS },
	{ "even stalls beside another program", "periodic-stall",
	  MODEL(MS, .stall_ns = 80 * MS, .stall_every_ns = 500 * MS), OTHER("backup", .depth = 16),
	  .sim.run_ns = 3000 * MS },
	{ "rare stalls in an hour", "periodic-stall", .says = "every 300 s",
	  MODEL(MS, .noise = 0.2, .stall_ns = 500 * MS, .stall_every_ns = 300000 * MS),
	  PROGRAM(.think_ns = 30 * MS, .depth = 2), .sim.run_ns = 3600000 * MS },

	{ "a step", "degraded", .says = "after 2.00 s",
	  MODEL(MS, .slowdown = 10, .slow_from_ns = 2000 * MS), .sim.run_ns = 3000 * MS },
	{ "a burst", "degraded", .says = "was slower for 1.0",
	  MODEL(MS, .slowdown = 10, .slow_from_ns = 1000 * MS, .slow_until_ns = 2000 * MS),
	  .sim.run_ns = 3000 * MS },
	{ "a collapse", "degraded", MODEL(MS, .slowdown = 500, .slow_from_ns = 1000 * MS),
	  .sim.run_ns = 7000 * MS },
	{ "larger I/O at the same bandwidth", MODEL(US, .ns_per_byte = 8, .servers = 1),
	  PROGRAM(.depth = 4, .until_ns = 300 * MS),
	  OTHER("db", .depth = 4, .bytes = 16384, .from_ns = 300 * MS), .sim.run_ns = 1200 * MS },
	{ "a small step", MODEL(MS, .slowdown = 2, .slow_from_ns = 2000 * MS),
	  .sim.run_ns = 3000 * MS },
	{ "a step beside another program", "degraded",
	  MODEL(MS, .slowdown = 15, .slow_from_ns = 500 * MS), OTHER("backup", .depth = 16),
	  .sim.run_ns = 5000 * MS },
	{ "flushes that are slower, and still cost nothing", .says = "Healthy",
	  MODEL(4 * MS, .flush_ns = 40 * US, .slowdown = 4, .slow_from_ns = 2000 * MS,
		.slows_only_flushes = true),
	  PROGRAM(SYNC_WRITES, .flush_every = 1, .think_ns = 10 * MS), .sim.run_ns = 4000 * MS },
	{ "flushes that are slower, and now take as long as writes", "degraded",
	  MODEL(4 * MS, .flush_ns = 40 * US, .slowdown = 100, .slow_from_ns = 2000 * MS,
		.slows_only_flushes = true),
	  PROGRAM(SYNC_WRITES, .flush_every = 1, .think_ns = 10 * MS), .sim.run_ns = 4000 * MS },
	{ "a long tail throughout, and a small burst", "device-tail",
	  MODEL(MS, .late_share = 0.05, .late_ns = 50 * MS, .slowdown = 3.5,
		.slow_from_ns = 1000 * MS, .slow_until_ns = 2000 * MS),
	  PROGRAM(.depth = 2), .sim.run_ns = 2500 * MS },
	{ "a rare tail throughout, and a large step", "degraded",
	  MODEL(MS, .late_share = 0.01, .late_ns = 50 * MS, .slowdown = 8,
		.slow_from_ns = 2000 * MS),
	  PROGRAM(.depth = 2), .sim.run_ns = 6000 * MS },
	{ "slow flushes throughout, and a small burst", "flush-bound",
	  MODEL(300 * US, .flush_ns = 8 * MS, .slowdown = 4, .slow_from_ns = 1000 * MS,
		.slow_until_ns = 2000 * MS, .spares_flushes = true),
	  PROGRAM(SYNC_WRITES, .flush_every = 1), .sim.run_ns = 3000 * MS },
	{ "a slow start", .says = "No finding, but a slowdown",
	  MODEL(MS, .slowdown = 6, .slow_until_ns = 1000 * MS), .sim.run_ns = 3000 * MS },

	{ "a neighbour", "noisy-neighbour",
	  .says = "backup (PID 2000) delays db: a read takes 33.0 ms beside it, and 1.00 ms without",
	  MODEL(MS, .servers = 1), OTHER("backup", .depth = 32, .from_ns = 500 * MS) },
	{ "a neighbour, with room to spare", MODEL(MS),
	  OTHER("backup", .depth = 32, .from_ns = 100 * MS) },
	{ "two that are alike", MODEL(MS, .servers = 1), PROGRAM(.depth = 8),
	  OTHER("backup", .depth = 8, .from_ns = 500 * MS) },
	{ "a neighbour of background writes", MODEL(MS, .servers = 1), PROGRAM(.op = OP_WRITE),
	  OTHER("backup", .depth = 32, .from_ns = 500 * MS) },

	{ "a neighbour of the kernel's housekeeping", MODEL(MS, .servers = 1),
	  PROGRAM(.name = "ext4lazyinit"), OTHER("backup", .depth = 32, .from_ns = 500 * MS) },
	{ "the kernel's housekeeping as the neighbour", "noisy-neighbour",
	  .says = "ext4lazyinit (PID 2000) delays db", MODEL(MS, .servers = 1),
	  OTHER("ext4lazyinit", .depth = 32, .from_ns = 500 * MS) },

	{ "two neighbours", "noisy-neighbour", .says = "and others delay db",
	  MODEL(MS, .servers = 1), OTHER("backup", .depth = 16, .from_ns = 500 * MS),
	  .sim.programs[2] = { .name = "rsync", .depth = 16, .from_ns = 500 * MS } },
	{ "neighbours with the victim's name", "noisy-neighbour",
	  .says = "a read takes 33.0 ms beside", MODEL(MS, .servers = 1),
	  OTHER("db", .depth = 16, .from_ns = 500 * MS),
	  .sim.programs[2] = { .name = "db", .depth = 16, .from_ns = 500 * MS } },
	{ "four programs that are alike", MODEL(MS, .servers = 1), OTHER("a"),
	  .sim.programs[2] = { .name = "b" }, .sim.programs[3] = { .name = "c" } },
	{ "a neighbour on a disk whose latency varies widely", MODEL(400 * US, .noise = 0.9),
	  OTHER("web", .depth = 16), .sim.ios = 20000 },

	{ "a slow member", "slow-member", MODEL(MS), .sim.members = 2, .sim.last_member = 6 },
	{ "members that differ a little", MODEL(MS, .servers = 1), PROGRAM(.depth = 8, SYNC_WRITES),
	  .sim.members = 2, .sim.last_member = 1.2 },

	{ "slow flushes", "flush-bound", MODEL(50 * US, .flush_ns = MS),
	  PROGRAM(SYNC_WRITES, .flush_every = 1) },
	{ "slow flushes among background writes", "flush-bound", MODEL(MS, .flush_ns = 10 * MS),
	  PROGRAM(SYNC_WRITES, .flush_every = 1), OTHER("bulk", .op = OP_WRITE, .depth = 8),
	  .sim.run_ns = 500 * MS },
	{ "flushes like writes", MODEL(5 * MS, .flush_ns = 8 * MS),
	  PROGRAM(SYNC_WRITES, .flush_every = 1) },

	{ "a full device", "queue-wait", "hw_depth",
	  MODEL(MS, .scheduler = "mq-deadline", .tags = 4), PROGRAM(.depth = 32) },
	{ "a device full of background writes", MODEL(MS, .scheduler = "mq-deadline", .tags = 4),
	  PROGRAM(.depth = 32, .op = OP_WRITE) },
	{ "a nearly full device", MODEL(MS, .scheduler = "mq-deadline", .tags = 4),
	  PROGRAM(.depth = 6) },
	{ "a device with one tag", "queue-wait", "hw_depth",
	  MODEL(MS, .scheduler = "bfq", .tags = 1), PROGRAM(.depth = 4) },
	{ "a scheduler that holds back", "queue-wait", "scheduler",
	  MODEL(MS, .scheduler = "kyber", .dispatched = 4), PROGRAM(.depth = 32) },
	{ "a scheduler that holds a fast disk back", "queue-wait", "scheduler",
	  MODEL(50 * US, .scheduler = "kyber", .dispatched = 4), PROGRAM(.depth = 64) },

	{ "idling", "scheduler-serializes", "slice_idle",
	  MODEL(2 * MS, .scheduler = "bfq", .dispatched = 1),
	  PROGRAM(.depth = 4, .many_pids = true) },
	{ "strict, on a fast disk", "scheduler-serializes", "strict_guarantees",
	  MODEL(100 * US, .scheduler = "bfq", .dispatched = 1, .strict = true),
	  PROGRAM(.depth = 4, .many_pids = true) },
	{ "strict, with one client",
	  MODEL(2 * MS, .scheduler = "bfq", .dispatched = 1, .strict = true) },

	{ "few tags", "request-starvation", "nr_requests", MODEL(5 * MS, .tags = 4),
	  PROGRAM(.depth = 16) },
	{ "few requests", "request-starvation", "nr_requests",
	  MODEL(MS, .scheduler = "mq-deadline", .pool = 8), PROGRAM(.depth = 32) },
	{ "enough tags", MODEL(5 * MS, .tags = 16), PROGRAM(.depth = 16) },
	{ "a zone's write plug", "request-starvation", .says = "a zoned disk",
	  MODEL(MS, .zones = 100, .one_at_a_time = true), PROGRAM(.depth = 16, SYNC_WRITES) },

	{ "merging is off", "missed-merges", "nomerges",
	  MODEL(2 * MS, .scheduler = "mq-deadline", .tags = 4, .nomerges = true),
	  PROGRAM(.depth = 32, .sequential = true) },
	{ "merging is off, for random I/O", "queue-wait", "hw_depth",
	  MODEL(2 * MS, .scheduler = "mq-deadline", .tags = 4, .nomerges = true),
	  PROGRAM(.depth = 32) },
	{ "merging is off, but nothing waits", MODEL(2 * MS, .nomerges = true),
	  PROGRAM(.sequential = true) },

	{ "appends", "write-amplification", MODEL(MS),
	  PROGRAM(SYNC_WRITES, .rewrites = 16, .bytes = 65536) },
	{ "appends that make a file grow", "write-amplification", MODEL(MS),
	  PROGRAM(SYNC_WRITES, .rewrites = 8), OTHER("jbd2/sda-8", SYNC_WRITES) },
	{ "a database's log", MODEL(MS), PROGRAM(SYNC_WRITES, .rewrites = 16, .bytes = 8192) },
	{ "appends of whole blocks", MODEL(MS), PROGRAM(SYNC_WRITES, .rewrites = 1) },
	{ "one block, overwritten", MODEL(MS), PROGRAM(SYNC_WRITES, .region = 1) },
	{ "a few blocks, at random", MODEL(MS), PROGRAM(SYNC_WRITES, .region = 16) },
	{ "a few large blocks, at random", MODEL(MS),
	  PROGRAM(SYNC_WRITES, .region = 16, .bytes = 65536, .flush_every = 1) },
	{ "more blocks, at random", MODEL(MS), PROGRAM(SYNC_WRITES, .region = 64) },
	{ "a few blocks, round and round", MODEL(MS),
	  PROGRAM(SYNC_WRITES, .region = 8, .sequential = true) },

	{ "faults in a mapped file", "read-amplification", "read_ahead_kb",
	  MODEL(MS, .read_ahead_kb = 2048), PROGRAM(.flags = IO_READAHEAD, .bytes = 2 << 20) },
	{ "a sequential reader", MODEL(MS, .read_ahead_kb = 2048),
	  PROGRAM(.flags = IO_READAHEAD, .bytes = 2 << 20, .sequential = true) },
	{ "pages that are read to be written", "read-amplification", MODEL(MS),
	  PROGRAM(.sequential = true, .until_ns = 500 * MS),
	  OTHER("kworker/u4:1", .op = OP_WRITE, .sequential = true, .from_ns = 600 * MS) },

	{ "writes at offset 512", "misaligned", "physical_block_size",
	  MODEL(MS, .physical_block = 4096), PROGRAM(SYNC_WRITES, .offset = 1) },
	{ "writes at offset 512, on small blocks", MODEL(MS), PROGRAM(SYNC_WRITES, .offset = 1) },
	{ "reads at offset 512", MODEL(MS, .physical_block = 4096), PROGRAM(.offset = 1) },

	{ "held", "throttled", "io.max riops of /tenant", MODEL(MS), PROGRAM(.held_ns = 9 * MS),
	  .sim.limit_iops = 100, .sim.probe = true },
	{ "held, by an unknown limit", "throttled", MODEL(MS), PROGRAM(.held_ns = 9 * MS),
	  .sim.probe = true },
	{ "at the limit, with no probe", "throttled", "io.max riops of /tenant", MODEL(MS),
	  PROGRAM(.held_ns = 9 * MS), .sim.limit_iops = 100 },
	{ "at the limit, but never held", MODEL(MS), .sim.limit_iops = 1000, .sim.probe = true },
	{ "far from the limit", MODEL(MS), PROGRAM(.held_ns = 9 * MS), .sim.limit_iops = 200 },

	{ "retries", "requeues", MODEL(MS, .retry_ns = 50 * MS) },
	{ "quick retries", MODEL(MS, .retry_ns = 50 * US) },

	{ "one error on a slow disk", "errors", MODEL(20 * MS, .error = EIO) },
	{ "a try that would have blocked", MODEL(MS, .error = EAGAIN) },

	{ "a hang", "stuck-io", MODEL(MS), .sim.hang_ns = 1500 * MS },
	{ "a hang of the only I/O", "stuck-io", .sim.ios = 1, .sim.hang_ns = 1500 * MS },
	{ "young I/O at the end", MODEL(MS), .sim.hang_ns = 500 * MS },
};

static void assert_adds_up(const struct share_means *means)
{
	unsigned int thousandths[NR_SHARES], sum = 0;

	share_thousandths(means, thousandths);
	for (int share = 0; share < NR_SHARES; share++)
		sum += thousandths[share];
	assert_int_equal(sum, means->count ? 1000 : 0);
}

static void check_load(void **state)
{
	const struct load *load = *state;
	CLEANUP(analysis_free) struct analysis analysis;

	analysis_init(&analysis, NULL);
	struct simulation sim = load->sim;
	struct event_sink sink = analysis_sink(&analysis);

	sim.programs[0].name = sim.programs[0].name ?: "db";
	sim.ios = sim.ios ?: sim.run_ns ? 0 : 2000;
	simulate(&sim, &sink);

	struct summary *summary = summary_new(analysis.stats);
	struct diagnosis diagnosis = diagnose(summary);
	const struct finding *first = diagnosis.findings;
	double held_ns = summary->shares.all.ns[SHARE_THROTTLED];

	assert_true(summary->exact);
	assert_string_equal(first ? first->id : "", load->finding ?: "");
	assert_string_equal(first && first->setting ? first->setting : "", load->setting ?: "");
	assert_true(!first || (first->summary && first->evidence && first->next));
	if (load->says && !strstr(diagnosis.verdict, load->says) &&
	    !(first && strstr(first->evidence, load->says)))
		fail_msg("the verdict is: %s %s", diagnosis.verdict, first ? first->evidence : "");
	assert_adds_up(&summary->shares.all);
	assert_adds_up(&summary->shares.tail);
	assert_int_equal((uint64_t)held_ns / US, sim.probe ? sim.programs[0].held_ns / US : 0);
	assert_int_equal((uint64_t)(summary->shares.all.total_ns - held_ns + 0.5),
			 (uint64_t)(summary->devices->phases[PHASE_Q2C].mean + 0.5));
	diagnosis_free(&diagnosis);
	summary_free(summary);
}

/* The command of the finding, when bios of 16 MiB are cut at this limit and served one by one. */
static char *advice_on_splits(uint32_t limit_kb, uint32_t hardware_kb)
{
	CLEANUP(analysis_free) struct analysis analysis;
	struct device_info disk = { .name = "sda" };
	struct trace_info trace = { .features = 0 };
	struct owner owner = { .pid = 1 };
	const uint32_t bio_bytes = 16 << 20, piece_bytes = limit_kb << 10;
	const uint64_t rest = 1, front = 2;
	uint64_t now_ns = 1;

	analysis_init(&analysis, NULL);

	struct event_sink sink = analysis_sink(&analysis);

	disk.settings[SETTING_MAX_SECTORS_KB] = limit_kb;
	disk.settings[SETTING_MAX_HW_SECTORS_KB] = hardware_kb;
	event_send(&sink, &(struct event){ .type = EV_DEVICE, .device = &disk });
	event_send(&sink, &(struct event){ .type = EV_START, .time_ns = now_ns, .trace = &trace });
	for (int i = 0; i < 30; i++) {
		event_send(&sink, &(struct event){ .type = EV_QUEUE,
						   .time_ns = ++now_ns,
						   .bio = rest,
						   .bytes = bio_bytes,
						   .owner = &owner });
		for (uint32_t at = 0; at < bio_bytes; at += piece_bytes) {
			static const enum event_type steps[] = { EV_SPLIT, EV_GETRQ, EV_ISSUE,
								 EV_COMPLETE };
			bool is_last = at + piece_bytes == bio_bytes;
			const uint64_t *bio = is_last ? &rest : &front;

			for (size_t step = is_last; step < ARRAY_SIZE(steps); step++) {
				now_ns += steps[step] == EV_COMPLETE ? MS : 1;
				event_send(&sink,
					   &(struct event){ .type = steps[step],
							    .time_ns = now_ns,
							    .bio = *bio,
							    .parent = rest,
							    .rq = 3,
							    .bios = bio,
							    .nr_bios = steps[step] == EV_ISSUE,
							    .sector = at / SECTOR_BYTES,
							    .bytes = piece_bytes,
							    .done_bytes = piece_bytes });
			}
		}
	}
	event_send(&sink, &(struct event){ .type = EV_END, .time_ns = now_ns });

	CLEANUP(summary_cleanup) struct summary *summary = summary_new(analysis.stats);
	CLEANUP(diagnosis_free) struct diagnosis diagnosis = diagnose(summary);

	assert_true(summary->exact && diagnosis.count);
	assert_string_equal(diagnosis.findings->id, "splits");
	return xstrdup(diagnosis.findings->next);
}

static void advice_on_splits_raises_the_limit_or_changes_nothing(void **state)
{
	AUTO_FREE char *to_the_bio = advice_on_splits(2048, 32767);
	AUTO_FREE char *to_the_hardware = advice_on_splits(128, 1024);
	AUTO_FREE char *no_room = advice_on_splits(2048, 2048);

	assert_string_equal(to_the_bio, "echo 16384 >/sys/block/sda/queue/max_sectors_kb");
	assert_string_equal(to_the_hardware, "echo 1024 >/sys/block/sda/queue/max_sectors_kb");
	assert_null(strstr(no_room, "echo"));
}

static void names_cannot_add_to_a_command(void **state)
{
	AUTO_FREE char *word = shell_word("/a b;rm -rf $(x)'\n\xff/app@1.service");

	assert_string_equal(word, "/a*b*rm*-rf*x*/app@1.service");
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(loads) + 2] = {
		cmocka_unit_test(advice_on_splits_raises_the_limit_or_changes_nothing),
		cmocka_unit_test(names_cannot_add_to_a_command),
	};

	for (size_t i = 0; i < ARRAY_SIZE(loads); i++)
		tests[i + 2] = (struct CMUnitTest){ loads[i].name, check_load,
						    .initial_state = (void *)&loads[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
