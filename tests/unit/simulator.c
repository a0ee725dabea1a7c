/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "simulator.h"

#include <math.h>

#include "unit.h"

#define MAX_CLIENTS 256
#define MAX_SERVERS 64
#define NEVER UINT64_MAX
#define ORIGIN_NS NS_PER_S /* the stream's time at the simulation's time 0 */

enum step {
	TO_BEGIN,
	TO_QUEUE,
	TO_GET,
	TO_ISSUE,
	TO_COMPLETE,
	DONE,
};

/* One bio on one disk, with its request. */
struct leg {
	enum step step;
	uint64_t due_ns;
	uint64_t id;
	uint16_t dev;
	bool retried;
	struct client *client;
};

/* Keeps one I/O going. On a mirror, a write has a leg for each member. */
struct client {
	const struct sim_program *program;
	struct owner owner;
	struct event io;
	uint32_t number; /* of the I/O, over all clients */
	uint32_t open_legs, unflushed;
	struct leg *legs;
};

struct disk {
	uint64_t free_ns[MAX_SERVERS];
	uint64_t cached_bytes;
	uint32_t allocated, in_flight;
};

struct world {
	const struct simulation *sim;
	const struct event_sink *sink;
	uint64_t now_ns, seed;
	uint32_t nr_disks, nr_clients, begun, pool, tags;
	uint64_t blocks_done[SIM_MAX_PROGRAMS];
	bool attached;
	struct disk disks[SIM_MAX_MEMBERS];
	struct client clients[MAX_CLIENTS];
	struct leg legs[MAX_CLIENTS * SIM_MAX_MEMBERS];
};

double random_fraction(uint64_t *seed)
{
	return ldexp(random_u64(seed) >> 11, -53);
}

static double random_normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log1p(-random_fraction(seed)));

	return radius * cos(2 * M_PI * random_fraction(seed));
}

static void emit(struct world *world, struct event ev)
{
	ev.time_ns = ORIGIN_NS + ++world->now_ns;
	if (world->attached)
		event_send(world->sink, &ev);
}

static bool is_mirror(const struct world *world)
{
	return world->nr_disks > 1;
}

static void describe_disk(struct world *world, uint16_t dev)
{
	const struct sim_disk *disk = &world->sim->disk;
	struct device_info info = {
		.major = 8,
		.minor = 16 * dev,
		.disk = dev,
		.role = is_mirror(world) ? ROLE_LOWER : ROLE_TARGET,
		.driver = disk->nvme ? DRIVER_NVME : DRIVER_OTHER,
	};

	snprintf(info.name, sizeof(info.name), "sd%c", 'a' + dev);
	snprintf(info.scheduler, sizeof(info.scheduler), "%s", disk->scheduler ?: "none");
	info.settings[SETTING_NR_REQUESTS] = world->pool;
	info.settings[SETTING_HW_DEPTH] = world->tags;
	info.settings[SETTING_NOMERGES] = disk->nomerges ? 2 : 0;
	info.settings[SETTING_STRICT_GUARANTEES] = disk->strict;
	info.settings[SETTING_SLICE_IDLE] = strcmp(info.scheduler, "bfq") ? SETTING_UNKNOWN : 8;
	info.settings[SETTING_ROTATIONAL] = disk->rotational;
	info.settings[SETTING_PHYSICAL_BLOCK] = disk->physical_block ?: SECTOR_BYTES;
	info.settings[SETTING_READ_AHEAD_KB] = disk->read_ahead_kb ?: 128;
	info.settings[SETTING_NR_ZONES] = disk->zones;
	emit(world, (struct event){ .type = EV_DEVICE, .dev = dev, .device = &info });
}

static void attach(struct world *world)
{
	const struct simulation *sim = world->sim;
	struct device_info mirror = {
		.name = "md0",
		.alias = "raid1",
		.major = 9,
		.disk = world->nr_disks,
		.bio_based = true,
		.nr_lower = world->nr_disks,
		.lower = { 0, 1, 2, 3 },
	};
	struct trace_info trace = { .features = sim->probe ? FEATURE_THROTTLE : 0 };
	struct cgroup_name cgroup = { SIM_CGROUP, "/tenant/a" };
	struct io_limit limit = { .cgroup = "/tenant", .ios[CLASS_READ] = sim->limit_iops };

	world->attached = true;
	for (uint32_t dev = 0; dev < world->nr_disks; dev++)
		describe_disk(world, dev);
	if (is_mirror(world))
		emit(world,
		     (struct event){ .type = EV_DEVICE, .dev = mirror.disk, .device = &mirror });
	emit(world, (struct event){ .type = EV_START, .trace = &trace });
	emit(world, (struct event){ .type = EV_CGROUP, .cgroup = &cgroup });
	if (sim->limit_iops)
		emit(world, (struct event){ .type = EV_LIMIT, .limit = &limit });
}

static void tell_mirror(struct world *world, const struct client *client, enum event_type type)
{
	struct event ev = client->io;

	ev.type = type;
	ev.dev = world->nr_disks;
	ev.bio = (uintptr_t)client;
	if (is_mirror(world))
		emit(world, ev);
}

static void tell(struct world *world, const struct leg *leg, enum event_type type)
{
	struct event ev = leg->client->io;

	ev.type = type;
	ev.dev = leg->dev;
	ev.bio = leg->id;
	if (type == EV_INSERT || type == EV_ISSUE || type == EV_REQUEUE || type == EV_COMPLETE) {
		ev.rq = leg->id + 1;
		ev.bios = &leg->id;
		ev.nr_bios = type != EV_COMPLETE;
	}
	if (type == EV_REMAP) {
		ev.from_dev = world->nr_disks;
		ev.from_sector = ev.sector;
	}
	if (type == EV_COMPLETE) {
		ev.done_bytes = ev.bytes;
		ev.error = leg->client->number == 5 ? world->sim->disk.error : 0;
	}
	/* The kernel sends a flush command of its own, and never issues the empty write. */
	if (op_is_empty_flush(ev.op, ev.flags, ev.bytes) &&
	    (type == EV_ISSUE || type == EV_COMPLETE)) {
		emit(world, (struct event){
				    .type = type, .op = OP_FLUSH, .dev = ev.dev, .rq = ev.rq + 1 });
		if (type == EV_ISSUE)
			return;
		ev.marks = MARK_NEVER_ISSUED;
		ev.nr_bios = 1;
	}
	emit(world, ev);
}

static void choose_io(struct world *world, struct client *client)
{
	const struct sim_program *program = client->program;
	uint64_t *done = &world->blocks_done[program - world->sim->programs];
	uint64_t block = random_below(&world->seed, 1 << 20);
	struct event *io = &client->io;

	*io = (struct event){ .op = program->op, .flags = program->flags, .owner = &client->owner };
	io->flags |= io->op == OP_READ ? 0 : IO_OUT;
	if (program->flush_every && client->unflushed++ == program->flush_every) {
		client->unflushed = 0;
		io->flags |= IO_PREFLUSH;
		return;
	}
	if (program->sequential || program->rewrites)
		block = ++*done / (program->rewrites ?: 1);
	io->bytes = program->bytes ?: 4096;
	io->sector = block % (program->region ?: UINT32_MAX) * (io->bytes / SECTOR_BYTES) +
		     program->offset;
}

/* A client's first leg takes the steps that belong to the I/O as a whole. */
static void begin(struct world *world, struct leg *leg)
{
	const struct simulation *sim = world->sim;
	const struct sim_program *program = leg->client->program;

	if (world->now_ns >= MIN(sim->run_ns ?: NEVER, program->until_ns ?: NEVER) ||
	    (sim->ios && world->begun == sim->ios)) {
		leg->due_ns = NEVER;
		return;
	}
	leg->client->number = ++world->begun;
	choose_io(world, leg->client);
	if (sim->probe && program->held_ns)
		tell(world, leg, EV_THROTTLE);
	leg->step = TO_QUEUE;
	leg->due_ns += program->held_ns;
}

static void queue(struct world *world, struct client *client)
{
	uint32_t only = random_below(&world->seed, world->nr_disks);

	tell_mirror(world, client, EV_QUEUE);
	for (struct leg *leg = client->legs; leg < client->legs + world->nr_disks; leg++) {
		bool used = client->io.op != OP_READ || leg->dev == only;

		leg->step = used ? TO_GET : DONE;
		leg->due_ns = used ? world->now_ns : NEVER;
		leg->retried = false;
		client->open_legs += used;
		if (used && is_mirror(world))
			tell(world, leg, EV_REMAP);
		if (used)
			tell(world, leg, EV_QUEUE);
	}
}

static double service_ns(struct world *world, const struct leg *leg, uint64_t start_ns)
{
	const struct sim_disk *model = &world->sim->disk;
	const struct event *io = &leg->client->io;
	struct disk *disk = &world->disks[leg->dev];
	double ns = model->service_ns + io->bytes * model->ns_per_byte;

	if (io->op == OP_DISCARD) {
		ns = model->discard_ns;
	} else if (!io->bytes) {
		ns = (model->flush_ns ?: model->service_ns) +
		     disk->cached_bytes * model->flush_ns_per_byte;
		disk->cached_bytes = 0;
	} else if (io->op == OP_WRITE) {
		disk->cached_bytes += io->bytes;
	}
	ns *= exp(model->noise * random_normal(&world->seed));
	if (model->slowdown && start_ns >= model->slow_from_ns &&
	    start_ns < (model->slow_until_ns ?: NEVER) &&
	    !(io->bytes ? model->slows_only_flushes : model->spares_flushes))
		ns *= model->slowdown;
	if (leg->dev == world->nr_disks - 1 && world->sim->last_member)
		ns *= world->sim->last_member;
	return ns + (random_fraction(&world->seed) < model->late_share ? model->late_ns : 0);
}

static uint64_t serve(struct world *world, const struct leg *leg)
{
	const struct sim_disk *model = &world->sim->disk;
	uint64_t *servers = world->disks[leg->dev].free_ns, *server = servers;

	for (uint32_t i = 1; i < model->servers; i++)
		server = servers[i] < *server ? &servers[i] : server;

	uint64_t start_ns = model->servers ? MAX(*server, world->now_ns) : world->now_ns;
	uint64_t end_ns = start_ns + (uint64_t)service_ns(world, leg, start_ns);

	if (model->stall_ns) {
		uint64_t stall_ns = end_ns / model->stall_every_ns * model->stall_every_ns;

		if (stall_ns && start_ns < stall_ns + model->stall_ns)
			end_ns += stall_ns + model->stall_ns - MAX(start_ns, stall_ns);
	}
	return *server = end_ns;
}

static void issue(struct world *world, struct leg *leg)
{
	const struct simulation *sim = world->sim;

	tell(world, leg, EV_ISSUE);
	if (sim->disk.retry_ns && leg->client->number % 10 == 0 && !leg->retried) {
		tell(world, leg, EV_REQUEUE);
		leg->retried = true;
		leg->due_ns += sim->disk.retry_ns;
		return;
	}
	world->disks[leg->dev].in_flight++;
	leg->step = TO_COMPLETE;
	leg->due_ns = sim->hang_ns && leg->client->number == sim->ios ? NEVER : serve(world, leg);
	if (sim->pause_ns && !random_below(&world->seed, 200))
		world->now_ns += sim->pause_ns;
}

static void complete(struct world *world, struct leg *leg)
{
	struct client *client = leg->client;

	tell(world, leg, EV_COMPLETE);
	world->disks[leg->dev].allocated--;
	world->disks[leg->dev].in_flight--;
	leg->step = DONE;
	leg->due_ns = NEVER;
	if (--client->open_legs)
		return;
	tell_mirror(world, client, EV_BIO_DONE);
	client->legs->step = TO_BEGIN;
	client->legs->due_ns = world->now_ns + (uint64_t)(-log1p(-random_fraction(&world->seed)) *
							  client->program->think_ns);
}

static void take_step(struct world *world, struct leg *leg)
{
	leg->due_ns = world->now_ns = MAX(world->now_ns, leg->due_ns);
	switch (leg->step) {
	case TO_BEGIN:
		begin(world, leg);
		break;
	case TO_QUEUE:
		queue(world, leg->client);
		break;
	case TO_GET:
		world->disks[leg->dev].allocated++;
		tell(world, leg, EV_GETRQ);
		if (world->sim->disk.scheduler && leg->client->io.bytes)
			tell(world, leg, EV_INSERT);
		leg->step = TO_ISSUE;
		break;
	case TO_ISSUE:
		issue(world, leg);
		break;
	default:
		complete(world, leg);
	}
}

static bool is_blocked(const struct world *world, const struct leg *leg)
{
	const struct disk *disk = &world->disks[leg->dev];

	if (leg->step == TO_GET)
		return disk->allocated >= (world->sim->disk.one_at_a_time ? 1 : world->pool);
	return leg->step == TO_ISSUE &&
	       disk->in_flight >= (world->sim->disk.dispatched ?: world->tags);
}

/* Steps that take no time follow one another without a new search. */
static void run_next(struct world *world, struct leg *leg)
{
	do
		take_step(world, leg);
	while (leg->due_ns <= world->now_ns && leg->step != TO_GET && leg->step != TO_ISSUE);
}

static struct leg *next_leg(struct world *world)
{
	struct leg *next = NULL;
	uint64_t next_ns = NEVER;

	for (struct leg *leg = world->legs,
			*end = leg + (size_t)world->nr_clients * world->nr_disks;
	     leg < end; leg++) {
		if (leg->due_ns < next_ns && !is_blocked(world, leg)) {
			next = leg;
			next_ns = leg->due_ns;
		}
	}
	return next;
}

static void add_client(struct world *world, const struct sim_program *program, uint32_t pid)
{
	struct client *client = &world->clients[world->nr_clients];

	*client = (struct client){
		.program = program,
		.owner = { .pid = pid, .tid = pid, .cgroup = SIM_CGROUP },
		.legs = &world->legs[(size_t)world->nr_clients++ * world->nr_disks],
	};
	client->owner.file = program->file;
	snprintf(client->owner.comm, sizeof(client->owner.comm), "%s", program->name);
	for (uint32_t dev = 0; dev < world->nr_disks; dev++)
		client->legs[dev] = (struct leg){
			.due_ns = dev ? NEVER : program->from_ns,
			.id = 4 * (client->legs - world->legs + dev + 1),
			.dev = dev,
			.client = client,
		};
}

void simulate(const struct simulation *sim, const struct event_sink *sink)
{
	AUTO_FREE struct world *world = xcalloc(1, sizeof(*world));

	world->sim = sim;
	world->sink = sink;
	world->seed = sim->seed;
	world->nr_disks = sim->members ?: 1;
	world->tags = sim->disk.tags ?: 256;
	world->pool = sim->disk.pool ?: sim->disk.scheduler ? 256 : world->tags;
	for (uint32_t i = 0; i < SIM_MAX_PROGRAMS && sim->programs[i].name; i++)
		for (uint32_t n = 0; n < (sim->programs[i].depth ?: 1); n++)
			add_client(world, &sim->programs[i],
				   1000 * (i + 1) + (sim->programs[i].many_pids ? n : 0));
	for (struct leg *leg; (leg = next_leg(world));) {
		if (!world->attached && leg->due_ns >= sim->attach_ns)
			attach(world);
		run_next(world, leg);
	}
	world->now_ns += sim->hang_ns;
	emit(world, (struct event){ .type = EV_END });
}
