/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each rule on a simulated disk: a load that has the fault, and one that nearly has. */
#include <errno.h>

#include "diagnose/rules.h"
#include "story.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define MAX_CLIENTS 64
#define CGROUP 7

/* Clients that each keep one I/O going. What is left out does not happen, or has a default. */
struct load {
	const char *name;
	const char *finding; /* the first, or NULL for none at all */
	const char *setting;
	const char *scheduler;
	uint64_t service_ns;
	uint64_t late_ns;  /* one I/O in 100 takes this much longer */
	uint64_t pause_ns; /* the machine stops for so long at every 200th I/O */
	uint64_t held_ns;
	uint64_t retry_ns; /* every tenth I/O is requeued for so long */
	uint64_t hang_ns;  /* the last I/O is this old at the end */
	uint32_t clients, ios, bytes;
	uint32_t pool, tags; /* requests, and of those in flight */
	uint32_t dispatched; /* the scheduler's own limit */
	uint32_t rewrites;   /* each block is written so often, synchronously */
	uint32_t region;     /* synchronous writes keep within so many blocks */
	uint32_t limit_iops;
	int error;
	bool sequential, nomerges, strict, rotational, probe;
};

enum step {
	TO_QUEUE,
	TO_GET,
	TO_ISSUE,
	TO_COMPLETE,
};

struct client {
	struct event ev;
	uint64_t due_ns;
	uint32_t number;
	enum step step;
	bool retried;
};

struct simulation {
	const struct load *load;
	struct event_sink sink;
	struct client clients[MAX_CLIENTS];
	uint64_t now_ns, seed;
	uint32_t begun, allocated, in_flight;
};

static void tell(struct simulation *sim, struct client *client, enum event_type type)
{
	struct owner owner = { .pid = client->ev.bio, .cgroup = CGROUP };
	struct event ev = client->ev;

	ev.type = type;
	ev.time_ns = ++sim->now_ns;
	ev.owner = &owner;
	if (type == EV_INSERT || type == EV_ISSUE || type == EV_REQUEUE || type == EV_COMPLETE) {
		ev.rq = ev.bio + MAX_CLIENTS;
		ev.bios = &ev.bio;
		ev.nr_bios = type != EV_COMPLETE;
	}
	if (type == EV_COMPLETE) {
		ev.done_bytes = ev.bytes;
		ev.error = client->number == 5 ? sim->load->error : 0;
	}
	event_send(&sim->sink, &ev);
}

static void begin(struct simulation *sim, struct client *client)
{
	const struct load *load = sim->load;
	uint64_t block = random_below(&sim->seed, 1 << 20);

	client->number = ++sim->begun;
	if (load->sequential || load->rewrites)
		block = client->number / (load->rewrites ?: 1);
	block %= load->region ?: UINT32_MAX;
	client->ev.bytes = load->bytes ?: 4096;
	client->ev.sector = block * client->ev.bytes / SECTOR_BYTES;
	client->ev.op = load->rewrites || load->region ? OP_WRITE : OP_READ;
	client->ev.flags = client->ev.op == OP_WRITE ? IO_SYNC | IO_OUT : 0;
	client->step = TO_QUEUE;
	client->retried = false;
	client->due_ns = client->number > load->ios ? UINT64_MAX : sim->now_ns + load->held_ns;
	if (load->probe && load->held_ns && client->number <= load->ios)
		tell(sim, client, EV_THROTTLE);
}

static bool is_blocked(const struct simulation *sim, const struct client *client)
{
	const struct load *load = sim->load;

	if (client->step == TO_GET)
		return sim->allocated >= load->pool;
	return client->step == TO_ISSUE && sim->in_flight >= (load->dispatched ?: load->tags);
}

static void issue(struct simulation *sim, struct client *client)
{
	const struct load *load = sim->load;

	tell(sim, client, EV_ISSUE);
	if (load->retry_ns && client->number % 10 == 0 && !client->retried) {
		tell(sim, client, EV_REQUEUE);
		client->retried = true;
		client->due_ns += load->retry_ns;
		return;
	}
	sim->in_flight++;
	client->step = TO_COMPLETE;
	client->due_ns += load->service_ns + (client->number % 100 ? 0 : load->late_ns);
	if (client->number % 200 == 0)
		sim->now_ns += load->pause_ns;
	if (load->hang_ns && client->number == load->ios)
		client->due_ns = UINT64_MAX;
}

static void take_step(struct simulation *sim, struct client *client)
{
	client->due_ns = sim->now_ns = MAX(sim->now_ns, client->due_ns);
	switch (client->step) {
	case TO_QUEUE:
		tell(sim, client, EV_QUEUE);
		client->step = TO_GET;
		break;
	case TO_GET:
		sim->allocated++;
		tell(sim, client, EV_GETRQ);
		if (sim->load->scheduler)
			tell(sim, client, EV_INSERT);
		client->step = TO_ISSUE;
		break;
	case TO_ISSUE:
		issue(sim, client);
		break;
	case TO_COMPLETE:
		tell(sim, client, EV_COMPLETE);
		sim->allocated--;
		sim->in_flight--;
		begin(sim, client);
	}
}

static void tell_fact(struct simulation *sim, struct event ev)
{
	ev.time_ns = sim->now_ns;
	event_send(&sim->sink, &ev);
}

static void describe(struct simulation *sim)
{
	const struct load *load = sim->load;
	struct device_info disk = { .name = "sda", .major = 8 };
	struct io_limit limit = { .cgroup = "/tenant", .ios[CLASS_READ] = load->limit_iops };
	struct trace_info trace = { .features = load->probe ? FEATURE_THROTTLE : 0 };

	snprintf(disk.scheduler, sizeof(disk.scheduler), "%s", load->scheduler ?: "none");
	disk.settings[SETTING_NR_REQUESTS] = load->pool;
	disk.settings[SETTING_HW_DEPTH] = load->tags;
	disk.settings[SETTING_NOMERGES] = load->nomerges ? 2 : 0;
	disk.settings[SETTING_STRICT_GUARANTEES] = load->strict;
	disk.settings[SETTING_SLICE_IDLE] = strcmp(disk.scheduler, "bfq") ? SETTING_UNKNOWN : 8;
	disk.settings[SETTING_ROTATIONAL] = load->rotational;
	tell_fact(sim, (struct event){ .type = EV_DEVICE, .device = &disk });
	tell_fact(sim, (struct event){ .type = EV_START, .trace = &trace });
	tell_fact(sim, (struct event){ .type = EV_CGROUP,
				       .cgroup = &(struct cgroup_name){ CGROUP, "/tenant/a" } });
	if (load->limit_iops)
		tell_fact(sim, (struct event){ .type = EV_LIMIT, .limit = &limit });
}

static void simulate(struct load load, struct analysis *analysis)
{
	struct simulation sim = { .load = &load, .sink = analysis_sink(analysis), .now_ns = 1 };

	load.clients = load.clients ?: 1;
	load.ios = load.ios ?: 2000;
	load.tags = load.tags ?: 128;
	load.pool = load.pool ?: load.scheduler ? 256 : load.tags;
	describe(&sim);
	for (uint32_t i = 0; i < load.clients; i++) {
		sim.clients[i].ev.bio = i + 1;
		begin(&sim, &sim.clients[i]);
	}
	for (;;) {
		struct client *next = NULL;

		for (struct client *c = sim.clients; c < sim.clients + load.clients; c++)
			if (!is_blocked(&sim, c) && c->due_ns < (next ? next->due_ns : UINT64_MAX))
				next = c;
		if (!next)
			break;
		take_step(&sim, next);
	}
	sim.now_ns += load.hang_ns;
	tell_fact(&sim, (struct event){ .type = EV_END });
}

static const struct load loads[] = {
	{ "a fast disk", .service_ns = 100 * US },
	{ "a fast disk, deep", .service_ns = MS, .clients = 64, .scheduler = "bfq" },

	{ "slow", "slow-device", .service_ns = 10 * MS, .clients = 4 },
	{ "slow at any depth", "slow-device", .service_ns = 20 * MS, .clients = 64 },
	{ "slow, but too few samples", .service_ns = 50 * MS, .ios = MIN_SAMPLES - 1 },
	{ "slow, but it rotates", .service_ns = 10 * MS, .rotational = true },
	{ "slow, but the transfers are large", .service_ns = 12 * MS, .bytes = 1 << 20 },

	{ "a long tail", "device-tail", .service_ns = MS, .late_ns = 50 * MS },
	{ "a short tail that is overtaken", "device-tail", .service_ns = 50 * US, .late_ns = 5 * MS,
	  .clients = 4 },
	{ "the machine pauses as long", .service_ns = 50 * US, .pause_ns = 5 * MS, .clients = 4 },
	{ "a tail of ten medians", .service_ns = MS, .late_ns = 10 * MS, .clients = 4 },
	{ "a tail that came twice", .service_ns = MS, .late_ns = 50 * MS, .ios = 250 },
	{ "one stall of seconds", "device-tail", .service_ns = MS, .late_ns = 3000 * MS,
	  .ios = 150 },

	{ "a full device", "queue-wait", "hw_depth", "mq-deadline", MS, .clients = 32, .tags = 4 },
	{ "a nearly full device", NULL, NULL, "mq-deadline", MS, .clients = 6, .tags = 4 },
	{ "a device with one tag", "queue-wait", "hw_depth", "bfq", MS, .clients = 4, .tags = 1 },
	{ "a scheduler that holds back", "queue-wait", "scheduler", "kyber", MS, .clients = 32,
	  .dispatched = 4 },

	{ "idling", "scheduler-serializes", "slice_idle", "bfq", 2 * MS, .clients = 4,
	  .dispatched = 1 },
	{ "strict, on a fast disk", "scheduler-serializes", "strict_guarantees", "bfq", 100 * US,
	  .clients = 4, .dispatched = 1, .strict = true },
	{ "strict, with one client", NULL, NULL, "bfq", 2 * MS, .dispatched = 1, .strict = true },

	{ "few tags", "request-starvation", "nr_requests", .service_ns = 5 * MS, .clients = 16,
	  .tags = 4 },
	{ "few requests", "request-starvation", "nr_requests", "mq-deadline", MS, .clients = 32,
	  .pool = 8 },
	{ "enough tags", .service_ns = 5 * MS, .clients = 16, .tags = 16 },

	{ "merging is off", "missed-merges", "nomerges", "mq-deadline", 2 * MS, .clients = 32,
	  .tags = 4, .sequential = true, .nomerges = true },
	{ "merging is off, for random I/O", "queue-wait", "hw_depth", "mq-deadline", 2 * MS,
	  .clients = 32, .tags = 4, .nomerges = true },
	{ "merging is off, but nothing waits", .service_ns = 2 * MS, .sequential = true,
	  .nomerges = true },

	{ "appends", "write-amplification", .service_ns = MS, .rewrites = 16, .bytes = 65536 },
	{ "appends of whole blocks", .service_ns = MS, .rewrites = 1 },
	{ "one block, overwritten", .service_ns = MS, .region = 1 },
	{ "a few blocks, at random", .service_ns = MS, .region = 16 },
	{ "more blocks, at random", .service_ns = MS, .region = 64 },
	{ "a few blocks, round and round", .service_ns = MS, .region = 8, .sequential = true },

	{ "held", "throttled", "io.max riops of /tenant", .service_ns = MS, .held_ns = 9 * MS,
	  .limit_iops = 100, .probe = true },
	{ "held, by an unknown limit", "throttled", .service_ns = MS, .held_ns = 9 * MS,
	  .probe = true },
	{ "at the limit, with no probe", "throttled", "io.max riops of /tenant", .service_ns = MS,
	  .held_ns = 9 * MS, .limit_iops = 100 },
	{ "at the limit, but never held", .service_ns = MS, .limit_iops = 1000, .probe = true },
	{ "far from the limit", .service_ns = MS, .held_ns = 9 * MS, .limit_iops = 200 },

	{ "retries", "requeues", .service_ns = MS, .retry_ns = 50 * MS },
	{ "quick retries", .service_ns = MS, .retry_ns = 50 * US },

	{ "one error on a slow disk", "errors", .service_ns = 20 * MS, .error = EIO },
	{ "a try that would have blocked", .service_ns = MS, .error = EAGAIN },

	{ "a hang", "stuck-io", .service_ns = MS, .hang_ns = 1500 * MS },
	{ "a hang of the only I/O", "stuck-io", .ios = 1, .hang_ns = 1500 * MS },
	{ "young I/O at the end", .service_ns = MS, .hang_ns = 500 * MS },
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
	simulate(*load, &analysis);

	struct summary *summary = summary_new(analysis.stats);
	struct diagnosis diagnosis = diagnose(summary);
	const struct finding *first = diagnosis.findings;
	double held_ns = summary->shares.all.ns[SHARE_THROTTLED];

	assert_true(summary->exact);
	assert_string_equal(first ? first->id : "", load->finding ?: "");
	assert_string_equal(first && first->setting ? first->setting : "", load->setting ?: "");
	assert_true(!first || (first->summary && first->evidence && first->next));
	assert_adds_up(&summary->shares.all);
	assert_adds_up(&summary->shares.tail);
	assert_int_equal((uint64_t)held_ns / US, load->probe ? load->held_ns / US : 0);
	assert_int_equal((uint64_t)(summary->shares.all.total_ns - held_ns + 0.5),
			 (uint64_t)(summary->devices->phases[PHASE_Q2C].mean + 0.5));
	diagnosis_free(&diagnosis);
	summary_free(summary);
}

static void names_cannot_add_to_a_command(void **state)
{
	AUTO_FREE char *word = shell_word("/a b;rm -rf $(x)'\n\xff/app@1.service");

	assert_string_equal(word, "/a*b*rm*-rf*x*/app@1.service");
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(loads) + 1] = {
		cmocka_unit_test(names_cannot_add_to_a_command),
	};

	for (size_t i = 0; i < ARRAY_SIZE(loads); i++)
		tests[i + 1] = (struct CMUnitTest){ loads[i].name, check_load,
						    .initial_state = (void *)&loads[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
