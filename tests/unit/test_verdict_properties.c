/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Random disks and programs, healthy or with one planted cause. Service times run from 20 us to
 * 20 ms. The first finding must be the cause in 95% of the cases, and at most 2% of the healthy
 * ones may get any finding. IOLAT_SEED gives other cases, and IOLAT_VERBOSE prints each verdict.
 */
#include <math.h>

#include "diagnose/rules.h"
#include "simulator.h"
#include "story.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define CASES_PER_KIND 24
#define IOS_PER_CASE 4000 /* about; a fast disk's programs pause, to keep it so */

struct want {
	const char *id, *culprit, *victim, *device;
};

static double between(uint64_t *seed, double low, double high)
{
	return low * pow(high / low, random_fraction(seed));
}

static double limit_ns(const struct sim_disk *disk)
{
	return disk->nvme ? 2 * MS : disk->rotational ? 15 * MS : 8 * MS;
}

/* A disk of any kind, within that kind's limit. */
static struct sim_disk good_disk(uint64_t *seed)
{
	static const uint32_t servers[] = { 1, 1, 2, 4, 8, 0 };
	struct sim_disk disk = {
		.service_ns = between(seed, 20 * US, 13 * MS),
		.noise = between(seed, 0.03, 0.5),
		.servers = servers[random_below(seed, ARRAY_SIZE(servers))],
		.ns_per_byte = between(seed, 0.3, 6),
	};

	disk.rotational = disk.service_ns > 7 * MS;
	disk.nvme = disk.service_ns < 1700 * US && one_in(seed, 2);
	if (disk.rotational)
		disk.servers = 1;
	return disk;
}

/* A program that does small synchronous I/O for the whole run, which this sets the length of. */
static void add_database(struct simulation *sim, uint32_t most_depth, uint64_t least_run_ns)
{
	uint64_t *seed = &sim->seed;
	struct sim_program *db = sim->programs;
	const struct sim_disk *disk = &sim->disk;

	*db = (struct sim_program){
		.name = "db",
		.op = one_in(seed, 2) ? OP_READ : OP_WRITE,
		.flags = IO_SYNC,
		.bytes = 4096 << random_below(seed, 3),
		.depth = between(seed, 1, most_depth + 1),
		.many_pids = one_in(seed, 2),
	};

	double each_ns = disk->service_ns + db->bytes * disk->ns_per_byte;
	double pace_ns = each_ns / MIN(db->depth, disk->servers ?: db->depth);

	sim->run_ns = MAX(pace_ns * IOS_PER_CASE * between(seed, 0.3, 1), least_run_ns);
	if (sim->run_ns > pace_ns * IOS_PER_CASE)
		db->think_ns = (double)sim->run_ns / IOS_PER_CASE * db->depth;
	/* Half of the traces begin beside a running load, as they do in production. */
	sim->attach_ns = one_in(seed, 2) ? sim->run_ns / 50 : 0;
}

static struct want healthy_alone(struct simulation *sim)
{
	add_database(sim, 64, 0);
	return (struct want){ 0 };
}

static struct want healthy_with_flushes(struct simulation *sim)
{
	add_database(sim, 4, 0);
	sim->programs[0].op = OP_WRITE;
	sim->programs[0].flush_every = between(&sim->seed, 1, 8);
	sim->disk.flush_ns = sim->disk.service_ns * between(&sim->seed, 0.3, 2);
	return (struct want){ 0 };
}

/* The program's own depth or size changes, and its latency with it. */
static struct want healthy_change_of_load(struct simulation *sim)
{
	struct sim_program *db = sim->programs;

	add_database(sim, 2, 2 * NS_PER_S);
	db[1] = db[0];
	db[0].until_ns = db[1].from_ns = sim->run_ns * between(&sim->seed, 0.3, 0.7);
	if (one_in(&sim->seed, 2) && !db->think_ns && sim->disk.servers)
		db[1].depth = between(&sim->seed, 8, 32);
	else
		db[1].bytes <<= 4 + random_below(&sim->seed, 3);
	return (struct want){ 0 };
}

/* Two programs on a disk with room for both. */
static struct want healthy_sharing(struct simulation *sim)
{
	struct sim_program *other = &sim->programs[1];
	bool parallel = !sim->disk.rotational && one_in(&sim->seed, 2);

	if (parallel)
		sim->disk.servers = 0;
	add_database(sim, parallel ? 4 : 1, 0);
	*other = (struct sim_program){
		.name = "backup",
		.op = one_in(&sim->seed, 2) ? OP_READ : OP_WRITE,
		.depth = parallel ? between(&sim->seed, 2, 32) : 1,
		.think_ns = parallel ? 0 : sim->disk.service_ns * between(&sim->seed, 1, 20),
		.from_ns = sim->run_ns * between(&sim->seed, 0.01, 0.5),
	};
	other->until_ns = other->from_ns + sim->run_ns / other->depth;
	return (struct want){ 0 };
}

static struct want healthy_mirror(struct simulation *sim)
{
	add_database(sim, 8, 0);
	sim->members = 2 + random_below(&sim->seed, 3);
	sim->last_member = between(&sim->seed, 0.5, 1);
	sim->run_ns /= sim->members;
	return (struct want){ 0 };
}

static struct want healthy_on_a_busy_machine(struct simulation *sim)
{
	add_database(sim, 8, 0);
	sim->pause_ns = between(&sim->seed, 100 * US, 900 * US);
	return (struct want){ 0 };
}

static struct want slow_device(struct simulation *sim)
{
	struct sim_disk *disk = &sim->disk;

	disk->service_ns = between(&sim->seed, limit_ns(disk) * 1.25, 20 * MS);
	add_database(sim, 16, 0);
	sim->attach_ns = sim->programs[0].depth > 1 ? 0 : sim->attach_ns;
	return (struct want){ .id = "slow-device" };
}

static struct want slow_flushes(struct simulation *sim)
{
	healthy_with_flushes(sim);
	sim->programs[0].flush_every = between(&sim->seed, 1, 4);
	sim->disk.flush_ns = MAX(sim->disk.service_ns, 50 * US) * between(&sim->seed, 12, 100);
	/* A flush leaves room for writes, which otherwise would wait for it in the device. */
	sim->disk.servers = sim->programs[0].depth > 1 ? 0 : sim->disk.servers;
	sim->run_ns *= 4;
	return (struct want){ .id = "flush-bound" };
}

static struct sim_program *add_neighbour(struct simulation *sim, const char *name)
{
	struct sim_program *other = &sim->programs[1];

	sim->disk.servers = sim->disk.servers ?: 2;
	add_database(sim, 2, 0);
	other->name = name;
	other->from_ns = one_in(&sim->seed, 4) ? 0 : sim->run_ns * between(&sim->seed, 0.1, 0.6);
	other->until_ns = other->from_ns + sim->run_ns * between(&sim->seed, 0.2, 0.5);
	return other;
}

static struct want deep_neighbour(struct simulation *sim)
{
	struct sim_program *other = add_neighbour(sim, "backup");

	other->op = one_in(&sim->seed, 2) ? OP_READ : OP_WRITE;
	other->bytes = 4096 << random_below(&sim->seed, 7);
	other->depth = MIN(sim->disk.servers * between(&sim->seed, 10, 48), 128);
	other->many_pids = one_in(&sim->seed, 3);
	if (one_in(&sim->seed, 3)) {
		sim->disk.scheduler = "mq-deadline";
		sim->disk.tags = 2 * sim->disk.servers;
	}
	return (struct want){ "noisy-neighbour", "backup", "db", NULL };
}

/* One process of the database fills the disk's cache, and the others' flushes must empty it. */
static struct want checkpoint(struct simulation *sim)
{
	struct sim_program *other = add_neighbour(sim, "db");
	struct sim_disk *disk = &sim->disk;

	sim->programs[0].op = other->op = OP_WRITE;
	sim->programs[0].flush_every = 1;
	other->from_ns += sim->run_ns / 10;
	other->bytes = 256 << 10;
	other->depth = sim->programs[0].depth;
	other->until_ns = other->from_ns + sim->run_ns / 3;
	disk->servers = 0;
	disk->flush_ns_per_byte =
		(disk->service_ns + other->bytes * disk->ns_per_byte) / other->bytes * 0.9;
	return (struct want){ "noisy-neighbour", "db", "db", NULL };
}

static struct want trimming_neighbour(struct simulation *sim)
{
	struct sim_program *other;

	sim->disk.servers = 1;
	other = add_neighbour(sim, "fstrim");
	other->op = OP_DISCARD;
	other->bytes = 1 << 28;
	sim->disk.discard_ns = sim->disk.service_ns * between(&sim->seed, 10, 40);
	other->think_ns = one_in(&sim->seed, 2) ? sim->disk.discard_ns : 0;
	return (struct want){ "noisy-neighbour", "fstrim", "db", NULL };
}

static struct want degrades(struct simulation *sim)
{
	struct sim_disk *disk = &sim->disk;

	add_database(sim, 16, 4 * NS_PER_S);
	disk->slowdown = between(&sim->seed, 5, 30);
	disk->slow_from_ns = sim->run_ns * between(&sim->seed, 0.2, 0.7);
	disk->slow_until_ns = one_in(&sim->seed, 3) ? disk->slow_from_ns + sim->run_ns / 4 : 0;
	return (struct want){ .id = "degraded" };
}

static struct want stalls(struct simulation *sim)
{
	struct sim_disk *disk = &sim->disk;

	add_database(sim, 32, 6 * NS_PER_S);
	disk->stall_every_ns = sim->run_ns / between(&sim->seed, 4.5, 12);
	disk->stall_ns = MIN(MAX(disk->service_ns, 2 * MS) * between(&sim->seed, 20, 100),
			     disk->stall_every_ns / 3.0);
	return (struct want){ .id = "periodic-stall" };
}

static struct want slow_member(struct simulation *sim)
{
	static const char *const names[] = { "sda", "sdb", "sdc", "sdd" };

	healthy_mirror(sim);
	sim->last_member = between(&sim->seed, 5, 20);
	sim->run_ns *= 3;
	return (struct want){ .id = "slow-member", .device = names[sim->members - 1] };
}

static struct want tail(struct simulation *sim)
{
	struct sim_disk *disk = &sim->disk;

	add_database(sim, 4, 0);
	disk->late_share = between(&sim->seed, 0.008, 0.04);
	disk->late_ns = (disk->service_ns + sim->programs[0].bytes * disk->ns_per_byte) *
			between(&sim->seed, 70, 300);
	sim->run_ns *= 3;
	return (struct want){ .id = "device-tail" };
}

/* clang-format off */
#define KIND(plant) { #plant, plant }
/* clang-format on */

static const struct kind {
	const char *name;
	struct want (*plant)(struct simulation *sim);
} healthy_kinds[] = {
	KIND(healthy_alone),   KIND(healthy_with_flushes), KIND(healthy_change_of_load),
	KIND(healthy_sharing), KIND(healthy_mirror),	   KIND(healthy_on_a_busy_machine),
}, faulty_kinds[] = {
	KIND(slow_device), KIND(slow_flushes), KIND(deep_neighbour),
	KIND(checkpoint),  KIND(trimming_neighbour), KIND(degrades),
	KIND(stalls),	   KIND(slow_member),  KIND(tail),
};

static bool same(const char *wanted, const char *got)
{
	return !wanted || !strcmp(wanted, got);
}

static bool is_right(const struct diagnosis *diagnosis, const struct want *want)
{
	const struct finding *first = diagnosis->findings;

	if (!want->id || !diagnosis->count)
		return !want->id && !diagnosis->count;
	return same(want->id, first->id) && same(want->culprit, first->culprit.owner.comm) &&
	       same(want->victim, first->victim.owner.comm) &&
	       same(want->device, first->device->info.name);
}

static bool run_case(const struct kind *kind, uint64_t seed)
{
	struct simulation sim = { .seed = seed };
	CLEANUP(analysis_free) struct analysis analysis;

	sim.disk = good_disk(&sim.seed);

	struct want want = kind->plant(&sim);

	analysis_init(&analysis, NULL);

	struct event_sink sink = analysis_sink(&analysis);

	simulate(&sim, &sink);

	struct summary *summary = summary_new(analysis.stats);
	struct diagnosis diagnosis = diagnose(summary);
	bool right = is_right(&diagnosis, &want);

	assert_true(summary->exact);
	if (!right || getenv("IOLAT_VERBOSE"))
		print_message("%s %s: %s, %u servers, noise %.2f, depth %u, %s%s: %s\n",
			      right ? "right" : "wrong", kind->name, text_ns(sim.disk.service_ns).s,
			      sim.disk.servers, sim.disk.noise, sim.programs[0].depth,
			      text_ns(sim.run_ns).s, sim.attach_ns ? ", attached late" : "",
			      diagnosis.verdict);
	diagnosis_free(&diagnosis);
	summary_free(summary);
	return right;
}

static void assert_right(const struct kind *kinds, size_t nr_kinds, size_t percent_right)
{
	uint64_t seed = strtoull(getenv("IOLAT_SEED") ?: "1", NULL, 0);
	size_t right = 0, total = nr_kinds * CASES_PER_KIND;

	for (size_t i = 0; i < total; i++)
		right += run_case(&kinds[i / CASES_PER_KIND], random_u64(&seed));
	print_message("%zu of %zu are right\n", right, total);
	assert_true(right * 100 >= total * percent_right);
}

static void healthy_disks_get_no_finding(void **state)
{
	assert_right(healthy_kinds, ARRAY_SIZE(healthy_kinds), 98);
}

static void the_first_finding_is_the_planted_cause(void **state)
{
	assert_right(faulty_kinds, ARRAY_SIZE(faulty_kinds), 95);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(healthy_disks_get_no_finding),
		cmocka_unit_test(the_first_finding_is_the_planted_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
