/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options that give a job's threads their CPUs, their memory and their priorities. */
#include <errno.h>
#include <numa.h>
#include <numaif.h>
#include <string.h>

#include "gen/config/setting.h"

static bool read_list(struct setting_input *in, char *list, cpu_set_t *set)
{
	CPU_ZERO(set);
	for (char *piece; (piece = strsep(&list, ","));) {
		uint64_t low, high;

		if (!value_range(piece, &in->units, &low, &high) || high >= CPU_SETSIZE)
			return false;
		for (; low <= high; low++)
			CPU_SET(low, set);
	}
	return true;
}

static int parse_cpu_list(struct setting_input *in)
{
	if (!read_list(in, in->text, &in->job->cpus))
		return setting_expected(in, "CPUs below 1024, such as 0,2,8-15");
	return 0;
}

static int parse_cpu_mask(struct setting_input *in)
{
	uint64_t mask = 0;
	int ret = setting_read_number(in, in->text, &mask);

	CPU_ZERO(&in->job->cpus);
	for (int cpu = 0; mask; cpu++, mask >>= 1)
		if (mask & 1)
			CPU_SET(cpu, &in->job->cpus);
	return ret;
}

/* libnuma's own parser is not used, since it also takes names of hosts and looks them up. */
static int read_nodes(struct setting_input *in, char *list, cpu_set_t *nodes)
{
	bool all = !strcmp(list, "all");

	CPU_ZERO(nodes);
	if (!all && !read_list(in, list, nodes))
		return setting_expected(in, "NUMA nodes, such as 0 or 0-1 or all");
	if (numa_available() < 0)
		return fail(in->err, ENOSYS,
			    "%s: %s: the kernel or the container allows no NUMA policy",
			    in->setting->origin, in->setting->key);
	for (int node = 0; node < CPU_SETSIZE; node++) {
		bool exists = numa_bitmask_isbitset(numa_nodes_ptr, node);

		if (all && exists)
			CPU_SET(node, nodes);
		if (!exists && CPU_ISSET(node, nodes))
			return fail(
				in->err, EINVAL,
				"%s: %s asks for NUMA node %d, which this machine lacks; its last is %d",
				in->setting->origin, in->setting->key, node, numa_max_node());
	}
	return 0;
}

static int parse_cpu_nodes(struct setting_input *in)
{
	cpu_set_t nodes, *cpus = &in->job->node_cpus;
	int ret = read_nodes(in, in->text, &nodes);

	if (ret)
		return ret;

	struct bitmask *of_node = numa_allocate_cpumask();

	CPU_ZERO(cpus);
	for (int node = 0; node < CPU_SETSIZE; node++) {
		if (!CPU_ISSET(node, &nodes) || numa_node_to_cpus(node, of_node))
			continue;
		for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
			if (numa_bitmask_isbitset(of_node, cpu))
				CPU_SET(cpu, cpus);
	}
	numa_free_cpumask(of_node);
	return CPU_COUNT(cpus) ? 0 : setting_expected(in, "a node that has CPUs below 1024");
}

static int parse_memory_policy(struct setting_input *in)
{
	struct job_options *job = in->job;
	char *list = in->text;

	strsep(&list, ":");
	CPU_ZERO(&job->memory_nodes);

	int ret = setting_choice(in);

	if (ret || job->memory_policy == MPOL_DEFAULT || job->memory_policy == MPOL_LOCAL)
		return ret;
	if (!list)
		return setting_expected(in, "nodes after the policy, as in bind:0");
	ret = read_nodes(in, list, &job->memory_nodes);
	if (!ret && job->memory_policy == MPOL_PREFERRED && CPU_COUNT(&job->memory_nodes) != 1)
		return setting_expected(in, "one node to prefer");
	return ret;
}

static int parse_io_level(struct setting_input *in)
{
	in->job->io_class = in->job->io_class ?: IO_CLASS_BEST_EFFORT;
	return setting_number(in);
}

static int parse_io_class(struct setting_input *in)
{
	int ret = setting_number(in);

	in->job->io_class = in->job->io_class ?: IO_CLASS_BEST_EFFORT;
	return ret;
}

static int parse_nice(struct setting_input *in)
{
	char *end;
	long nice = strtol(in->text, &end, 10);

	if (*end || nice < -20 || nice > 19)
		return setting_expected(in, "-20 to 19");
	in->job->nice = nice;
	return 0;
}

static const struct choice cpu_policies[] = { { "shared ", false }, { "split ", true }, { 0 } };
static const struct choice memory_policies[] = {
	{ "default ", MPOL_DEFAULT },	    { "prefer ", MPOL_PREFERRED }, { "bind ", MPOL_BIND },
	{ "interleave ", MPOL_INTERLEAVE }, { "local ", MPOL_LOCAL },	   { 0 },
};

const struct option_def place_options[] = {
	{ "cpus_allowed ", .parse = parse_cpu_list },
	{ "cpumask ", .parse = parse_cpu_mask },
	{ "cpus_allowed_policy ", setting_choice, AT(split_cpus), .choices = cpu_policies },
	{ "numa_cpu_nodes ", .parse = parse_cpu_nodes },
	{ "numa_mem_policy ", parse_memory_policy, AT(memory_policy), .choices = memory_policies },
	{ "lockmem ", setting_number, AT(lockmem) },
	{ "prio ", parse_io_level, AT(io_level), .max = 7 },
	{ "prioclass ", parse_io_class, AT(io_class), .max = IO_CLASS_IDLE },
	{ "nice ", .parse = parse_nice },
	{ 0 },
};
